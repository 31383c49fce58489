"""Forecasts over time, with their bands."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import DateFormatter, DayLocator

from windexp.data.hours import HOUR
from windexp.data.targets import WITH_QUANTILES
from windexp.data.wind import CALM
from windexp.models.methods import RAW, SELECTED
from windexp.report.canvas import BLUE, INK, ORANGE, Canvas
from windexp.report.cards import LETTER, Card, Image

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


def week(canvas: Canvas, table: pd.DataFrame, is_scheduled: bool) -> list[Image]:
    """The first of the most completely observed weeks: skill plays no part in the choice.

    Forecasts that are issued at set times are joined: each hour shows the newest one that was scored for it.
    """
    table = table[table.method.isin([SELECTED, RAW]) & (is_scheduled | (table.horizon == table.horizon.min()))]
    variables = [name for name, target in WITH_QUANTILES.items() if name in table and target.observed in table]
    with_direction = "wind_direction" in table and "observed_wind_direction" in table
    counts = table.station.value_counts().sort_index()
    images = []
    for station in counts.nlargest(1 if len(variables) + with_direction > 1 else 2).index:
        selected, raw = _fullest_week(table[table.station == station], canvas.timezone)
        nearest, furthest = selected.horizon.min(), selected.horizon.max()
        title = f"{station}, {nearest:.0f}{f' to {furthest:.0f}' if furthest > nearest else ''} h ahead"
        images += [_week_of(canvas, title, selected, raw, variable) for variable in variables]
        if with_direction:
            images.append(_week_of_directions(canvas, title, selected, raw))
    return images


def _fullest_week(rows: pd.DataFrame, timezone: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    newest = rows.sort_values(["valid_time", "horizon"]).drop_duplicates(["method", "valid_time"])
    selected, raw = (newest[newest.method == m].set_index("valid_time").tz_convert(timezone) for m in (SELECTED, RAW))
    end = selected.horizon.rolling(WEEK).count().idxmax()
    selected = selected[end - WEEK : end]
    # Missing hours are shown as gaps, unless only some hours of each day are scored.
    if selected.index.diff().median() == HOUR:
        selected = selected.asfreq("h")
    return selected, raw.reindex(selected.index)


def _week_of(canvas: Canvas, title: str, selected: pd.DataFrame, raw: pd.DataFrame, variable: str) -> Image:
    target = WITH_QUANTILES[variable]
    card = _week_card(canvas, f"{target.title} at {title}", selected.index)
    draw_bands(canvas, card.panel, selected, variable)
    if raw[variable].notna().any():
        card.panel.plot(raw[variable] * canvas.factor, color=ORANGE, linewidth=0.8, label="raw forecast")
    card.panel.plot(selected[target.observed] * canvas.factor, ".", color=INK, markersize=3, label="observed")
    card.panel.set_ylim(bottom=0)
    card.left += LETTER * max(0, len(f"{card.panel.get_ylim()[1]:.0f}") - 3)
    return card.image()


def _week_of_directions(canvas: Canvas, title: str, selected: pd.DataFrame, raw: pd.DataFrame) -> Image:
    card = _week_card(canvas, f"Direction at {title}", selected.index)
    observed = selected.observed_wind_direction.where(selected[canvas.target.observed] >= CALM)
    for directions, colour, label in (
        (raw.wind_direction, ORANGE, "raw forecast"),
        (selected.wind_direction, BLUE, "forecast"),
        (observed, INK, "observed"),
    ):
        if directions.notna().any():
            draw_directions(card.panel, directions, colour)
            card.panel.lines[-1].set(label=label, markersize=3)
    return card.image()


def _week_card(canvas: Canvas, title: str, times: pd.DatetimeIndex) -> Card:
    card = Card(canvas, title, f"Date in {times[0]:%Y} ({canvas.timezone})", "", height=1.9, xmargin=0.01)
    card.panel.xaxis.set_major_locator(DayLocator(interval=2, tz=times.tz))
    card.panel.xaxis.set_major_formatter(DateFormatter("%d %b", tz=times.tz))
    return card
