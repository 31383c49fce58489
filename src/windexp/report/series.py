"""Forecasts over time, with their bands."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from windexp.data.targets import WITH_QUANTILES
from windexp.data.wind import CALM
from windexp.models.methods import RAW, SELECTED
from windexp.report.canvas import BLUE, INK, ORANGE, Canvas, legend_below

WEEK = pd.Timedelta(days=7)


def draw_bands(canvas: Canvas, panel: Axes, rows: pd.DataFrame, variable: str) -> None:
    """For rows indexed by valid time."""
    for low, high, alpha, label in (("05", "95", 0.12, "90% band"), ("10", "90", 0.22, "80% band")):
        edges = (rows[f"{variable}_q{level}"] * canvas.factor for level in (low, high))
        panel.fill_between(rows.index, *edges, color=BLUE, alpha=alpha, linewidth=0, label=label)
    panel.plot(rows[variable] * canvas.factor, color=BLUE, label="forecast")
    panel.set(ylabel=f"{WITH_QUANTILES[variable].title} ({canvas.units})")


def draw_directions(panel: Axes, directions: pd.Series, colour: str) -> None:
    panel.plot(directions, ".", color=colour, markersize=4)
    panel.set(ylabel="Wind from", ylim=(-10, 370), yticks=range(0, 361, 90), yticklabels=list("NESWN"))


def week(canvas: Canvas, table: pd.DataFrame) -> Figure:
    """The first of the most completely observed weeks, at the shortest horizon: skill plays no part in the choice."""
    table = table[table.horizon == table.horizon.min()]
    station = table.station.value_counts().sort_index().idxmax()
    selected, raw = (
        table[(table.station == station) & (table.method == m)].set_index("valid_time") for m in (SELECTED, RAW)
    )
    end = selected[canvas.target.name].rolling(WEEK).count().idxmax()
    selected = selected[end - WEEK : end].asfreq("h")
    raw = raw.reindex(selected.index)
    speeds = [name for name, target in WITH_QUANTILES.items() if target.observed in selected]
    panels = len(speeds) + ("wind_direction" in selected)
    figure, axes = canvas.figure(1.2 + 2 * panels, panels, 1, sharex=True)
    for panel, variable in zip(axes, speeds, strict=False):
        draw_bands(canvas, panel, selected, variable)
        panel.plot(raw[variable] * canvas.factor, color=ORANGE, linewidth=1, label="raw forecast")
        panel.plot(selected[f"observed_{variable}"] * canvas.factor, ".", color=INK, markersize=4, label="observed")
        panel.set_ylim(bottom=0)
    if "wind_direction" in selected:
        observed = selected.observed_wind_direction.where(selected[canvas.target.observed] >= CALM)
        for directions, colour in ((raw.wind_direction, ORANGE), (selected.wind_direction, BLUE), (observed, INK)):
            draw_directions(axes[-1], directions, colour)
    axes[0].set_title(f"{station}, forecast {table.horizon.min()} h ahead (times in UTC)")
    legend_below(figure, axes[0])
    return figure
