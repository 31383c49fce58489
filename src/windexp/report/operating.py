"""The charts of `forecast` and `verify`."""

import textwrap
from collections.abc import Sequence
from itertools import islice

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from windexp.report import event_words, words
from windexp.report.canvas import BLUE, INK, ORANGE, Canvas, legend_below
from windexp.report.series import draw_bands, draw_directions
from windexp.serving.events import EventRule
from windexp.serving.totals import TOTAL

MAX_FANS = 4
# None of them is that of the forecast, or of a threshold.
EVENT_COLOURS = ("#2a8c5a", "#8250c4", "#b3261e", "#7a5c1e", "#d1499b")


def fan(
    canvas: Canvas,
    table: pd.DataFrame,
    title: str,
    thresholds: Sequence[float],
    footnote: str,
    rules: Sequence[EventRule],
    windows: pd.DataFrame,
) -> Figure:
    stations = list(islice(table.groupby("station", sort=False), MAX_FANS))
    rules_at = {station: [rule for rule in rules if rule.total == (station == TOTAL)] for station, _ in stations}
    with_direction = "wind_direction" in table and len(stations) == 1
    panels = len(stations) + sum(map(bool, rules_at.values())) + with_direction
    figure, axes = canvas.figure(1.6 + 2.2 * panels, panels, 1, sharex=True)
    unused = iter(axes)
    for station, rows in stations:
        panel = next(unused)
        rows = rows.set_index("valid_time").tz_convert(canvas.timezone)
        draw_bands(canvas, panel, rows.asfreq("h"), canvas.target.name)
        panel.plot(rows.loc[rows.scored, canvas.target.name] * canvas.factor, "o", color=BLUE, label="scored horizon")
        if "wind_gust" in rows:
            panel.plot(rows.asfreq("h").wind_gust * canvas.factor, color=INK, linewidth=1, linestyle=":", label="gust")
        for number, threshold in enumerate([] if station == TOTAL else thresholds):
            panel.axhline(threshold, color=ORANGE, linewidth=1, label=None if number else "threshold")
        panel.set(title=f"{station}: {words.issued(title, rows)}", ylim=(0, None))
        if rules_at[station]:
            _draw_events(next(unused), rows.asfreq("h"), rules_at[station], windows[windows.station == station], rules)
        if with_direction:
            draw_directions(axes[-1], rows.wind_direction, BLUE)
    axes[-1].xaxis_date(canvas.timezone)
    footnote = textwrap.fill(f"Times in {canvas.timezone}. {footnote}", 150)
    axes[-1].set_xlabel(footnote, size=8)
    legend_below(figure, panel)
    _set_margins(figure, top=0.5, bottom=0.9 + 0.14 * footnote.count("\n"), between=0.14 if with_direction else 0.4)
    return figure


def _draw_events(
    panel: Axes, rows: pd.DataFrame, shown: Sequence[EventRule], windows: pd.DataFrame, rules: Sequence[EventRule]
) -> None:
    """An event's place among all the `rules` sets its colour."""
    for rule in shown:
        round_, colour = divmod(rules.index(rule), len(EVENT_COLOURS))
        style = {"color": EVENT_COLOURS[colour], "linestyle": "--" if round_ else "-"}
        panel.plot(100 * rows[rule.column], label=event_words.heading(rule), **style)  # type: ignore[arg-type]
        for window in windows[(windows.event == rule.name) & windows.likely].itertuples():
            hours, height = [window.first_hour, window.last_hour], [100 * window.probability] * 2
            panel.plot(hours, height, "o-", markevery=[0], linewidth=6, alpha=0.5, color=style["color"])
    if windows.likely.any():
        panel.plot([], [], linewidth=6, alpha=0.5, color=INK, label="first window that is likely enough")
    lines = (len(panel.get_legend_handles_labels()[1]) + 1) // 2
    panel.set(ylabel="Event starts (%)", ylim=(-4, 108 + 17 * lines), yticks=range(0, 101, 25))
    panel.legend(loc="upper left", ncols=2, fontsize=8.5, borderaxespad=0.1, labelspacing=0.2)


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
