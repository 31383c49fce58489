"""Forecasts over time, with their bands."""

import textwrap
from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from windexp.data.targets import WITH_QUANTILES
from windexp.data.wind import CALM
from windexp.models.methods import RAW, SELECTED
from windexp.report import words
from windexp.report.canvas import BLUE, INK, ORANGE, Canvas, legend_below

WEEK = pd.Timedelta(days=7)
MAX_FANS = 4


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


def fan(canvas: Canvas, table: pd.DataFrame, title: str, thresholds: Sequence[float], footnote: str) -> Figure:
    stations = list(table.groupby("station"))[:MAX_FANS]
    with_direction = "wind_direction" in table and len(stations) == 1
    panels = len(stations) + with_direction
    figure, axes = canvas.figure(1.6 + 2.2 * panels, panels, 1, sharex=True)
    for panel, (station, rows) in zip(axes, stations, strict=False):
        rows = rows.set_index("valid_time").tz_convert(canvas.timezone)
        draw_bands(canvas, panel, rows.asfreq("h"), canvas.target.name)
        panel.plot(rows.loc[rows.scored, canvas.target.name] * canvas.factor, "o", color=BLUE, label="scored horizon")
        if "wind_gust" in rows:
            panel.plot(rows.asfreq("h").wind_gust * canvas.factor, color=INK, linewidth=1, linestyle=":", label="gust")
        for number, threshold in enumerate(thresholds):
            panel.axhline(threshold, color=ORANGE, linewidth=1, label=None if number else "threshold")
        panel.set(title=f"{station}: {words.issued(title, rows)}", ylim=(0, None))
        if with_direction:
            draw_directions(axes[-1], rows.wind_direction, BLUE)
    axes[-1].xaxis_date(canvas.timezone)
    footnote = textwrap.fill(f"Times in {canvas.timezone}. {footnote}", 150)
    axes[-1].set_xlabel(footnote, size=8)
    legend_below(figure, axes[0])
    _set_margins(figure, top=0.5, bottom=0.9 + 0.14 * footnote.count("\n"), between=0.14 if with_direction else 0.4)
    return figure


def monitoring(canvas: Canvas, periods: pd.DataFrame, expected_gain: float) -> Figure:
    figure, (errors, skill, coverage) = canvas.figure(6.5, 3, 1, sharex=True)
    errors.plot(periods.mae * canvas.factor, "o-", color=BLUE, label="issued forecasts")
    errors.plot(periods.raw_mae * canvas.factor, "o-", color=ORANGE, label="raw forecast")
    errors.plot([], [], "--", color=INK, linewidth=1, label="expected")
    errors.set(ylabel=f"MAE ({canvas.units})", ylim=(0, None))
    for panel, values, expected, label in (
        (skill, periods.gain, expected_gain, "Gain over raw (%)"),
        (coverage, periods.coverage80, 0.8, "80% band covers (%)"),
    ):
        panel.plot(100 * values, "o-", color=BLUE)
        panel.axhline(100 * expected, color=INK, linestyle="--", linewidth=1)
        panel.set_ylabel(label)
    legend_below(figure, errors)
    _set_margins(figure, top=0.3, bottom=0.8, between=0.14)
    return figure


def _set_margins(figure: Figure, top: float, bottom: float, between: float) -> None:
    """In inches, around one column of panels. Matplotlib's own layout would double the time that drawing takes."""
    (width, height), panels = figure.get_size_inches(), len(figure.axes)
    panel = (height - top - bottom - between * (panels - 1)) / panels
    figure.set_layout_engine(None)
    figure.subplots_adjust(0.85 / width, bottom / height, 1 - 0.25 / width, 1 - top / height, hspace=between / panel)
