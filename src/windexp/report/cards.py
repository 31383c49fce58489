"""The charts of pages. Each is as wide as a phone, and a wider screen sets them side by side.

Their margins are reckoned from the lengths of the texts, as Matplotlib's own layout would double the time of drawing.
"""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from windexp.report.canvas import RED, Canvas, data_uri

DPI = 150
WIDTH, LINE, LETTER = 3.9, 0.18, 0.074  # inches
TITLE_LETTERS, NAME_LETTERS, LEGEND_LETTERS = 42, 22, 54


@dataclass(frozen=True)
class Image:
    source: str
    description: str


class Card:
    """One panel, of the given height in inches."""

    def __init__(self, canvas: Canvas, title: str, x: str, y: str, height: float = 1.7, **options: Any) -> None:
        self.title, self.height, self.labels = title, height, canvas.labels
        self.left, self.above = 0.66, 0.16
        self.figure = Figure((WIDTH, height), dpi=DPI)
        self.panel: Axes = self.figure.add_axes((0, 0, 1, 1), xlabel=x, ylabel=y, **options)

    def name_rows(self, names: Iterable[str]) -> None:
        """For a chart with a named row at 0, 1, 2 and so on, from the top."""
        wrapped = [textwrap.wrap(name, NAME_LETTERS, max_lines=2, placeholder="…") or [""] for name in names]
        self.panel.set_yticks(range(len(wrapped)), ["\n".join(lines) for lines in wrapped], size=9, linespacing=0.9)
        self.panel.set_ylim(len(wrapped) - 0.5, -0.5)
        self.panel.grid(axis="y", visible=False)
        self.left = 0.42 + LETTER * max(len(line) for lines in wrapped for line in lines)

    def image(self, handles: list[Any] | None = None) -> Image:
        handles = handles or self.panel.get_legend_handles_labels()[0]
        longest = max((len(str(handle.get_label())) for handle in handles), default=0)
        columns = min(3, max(1, LEGEND_LETTERS // (longest + 6)))
        title = textwrap.wrap(self.title, TITLE_LETTERS)
        labels = textwrap.wrap(" · ".join(self.labels).upper(), TITLE_LETTERS)
        top = self.above + LINE * (len(title) + len(labels))
        below_legend = 0.06 + 1.1 * LINE * -(-len(handles) // columns)
        bottom, width = below_legend + 0.46, WIDTH - self.left - 0.16
        total = top + self.height + bottom

        self.figure.set_size_inches(WIDTH, total)
        self.panel.set_position((self.left / WIDTH, bottom / total, width / WIDTH, self.height / total))
        self.panel.set_title("", y=1)  # a fixed place spares measuring the ticks
        centre = min(self.left + width / 2, WIDTH - LETTER * len(self.panel.get_xlabel()) / 2)
        self.panel.xaxis.set_label_coords(centre, below_legend + LINE, self.figure.dpi_scale_trans)
        self.panel.yaxis.set_label_coords(LINE, bottom + self.height / 2, self.figure.dpi_scale_trans)
        self.figure.text(0.01, 1 - 0.05 / total, "\n".join(title), va="top", weight="bold")
        self.figure.text(0.01, 1 - (0.05 + LINE * len(title)) / total, "\n".join(labels), va="top", color=RED, size=8.5)
        if handles:
            self.figure.legend(
                handles=handles, loc="lower center", ncols=columns, fontsize=9, borderaxespad=0, columnspacing=1
            )
        return Image(data_uri(self.figure), self.title)
