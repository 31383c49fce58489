"""What all figures share: size, colours, the result's labels, and the way into a page."""

import base64
import io
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

import matplotlib
import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from windexp.counts import counted
from windexp.data.targets import CAPACITY, POWER, WIND_SPEED, Target, unit_factor
from windexp.models.methods import CHAMPION, LIGHTGBM, RAW, SELECTED

BLUE, ORANGE, GREEN, GREY, INK = "#0b62a4", "#d9730d", "#2a8c5a", "#98a2ad", "#1d2733"
RED = "#b3261e"
COLOURS = {SELECTED: BLUE, RAW: ORANGE, LIGHTGBM: GREEN, CHAMPION: "#8250c4"}
TEMPLATES = Environment(loader=PackageLoader("windexp.report"), autoescape=True, undefined=StrictUndefined)
TEMPLATES.filters["counted"] = counted
STYLE = {
    "font.size": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlesize": 10,
    "grid.color": "#e6e9ed",
    "legend.frameon": False,
    "text.parse_math": False,
    "date.converter": "concise",
}


@dataclass(frozen=True)
class Canvas:
    units: str
    labels: Sequence[str]
    target: Target = WIND_SPEED
    timezone: str = "UTC"

    @property
    def factor(self) -> float:
        return unit_factor(self.units)

    @property
    def axis_label(self) -> str:
        return f"{self.target.title} ({self.units})"

    @property
    def pooled_units(self) -> str:
        """Those in which stations are taken together, so that a large farm counts no more than a small one."""
        return "% of capacity" if self.target is POWER else self.units

    def pooled(self, table: pd.DataFrame, column: str) -> pd.Series:
        """A column in the `pooled_units`."""
        return table[column] * (100 / table[CAPACITY] if self.target is POWER else self.factor)

    def errors(self, table: pd.DataFrame) -> pd.Series:
        """The signed error of each row, in the `pooled_units`."""
        return self.pooled(table, self.target.name) - self.pooled(table, self.target.observed)

    def blank(self, height: float) -> Figure:
        figure = Figure((10, height), dpi=110, layout="constrained")
        if self.labels:
            figure.suptitle(" · ".join(self.labels).upper(), x=0.995, ha="right", color=RED, size=9, weight="bold")
        return figure

    def figure(self, height: float, panels: int = 1, columns: int = 0, **shared: bool) -> tuple[Figure, list[Axes]]:
        figure, columns = self.blank(height), columns or panels
        axes = list(np.ravel(figure.subplots(-(-panels // columns), columns, squeeze=False, **shared)))  # type: ignore[call-overload]
        for unused in axes[panels:]:
            unused.remove()
        return figure, axes[:panels]


def styled() -> AbstractContextManager[None]:
    return matplotlib.rc_context(STYLE)  # type: ignore[arg-type]


def png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png")
    return buffer.getvalue()


def data_uri(figure: Figure) -> str:
    return "data:image/png;base64," + base64.b64encode(png(figure)).decode()


def legend_below(figure: Figure, axes: Axes, columns: int = 6) -> None:
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=columns)
