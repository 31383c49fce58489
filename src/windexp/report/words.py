"""Results in sentences."""

from collections.abc import Callable, Sequence
from itertools import groupby

import pandas as pd

from windexp.counts import counted
from windexp.data.targets import unit_factor
from windexp.models.methods import CHAMPION, LIGHTGBM, RAW, SELECTED
from windexp.samples.split import MIN_DAYS
from windexp.selection.record import SelectionRecord
from windexp.verification.metrics import BacktestMetrics, GainRow, Metrics, Scores

NAMES = {RAW: "the raw forecast", LIGHTGBM: "LightGBM", CHAMPION: "the current champion"}

UNSCORED = (
    f"It is unscored: with under {MIN_DAYS} days of data, none can be held out. It is the raw forecast, scaled by its "
    "ratio to the observations, with bands from its errors so far."
)


def winners(selection: SelectionRecord, name: Callable[[str], str] = str) -> str:
    """As in 'mlp at +1 to +6 h; lightgbm + mlp at +24 h'."""
    parts = []
    for label, group in groupby(selection.winners.items(), key=lambda pair: pair[1]):
        hours = [hour for hour, _ in group]
        parts.append(f"{name(label)} at {hours_ahead(hours)}")
    return "; ".join(parts)


def hours_ahead(hours: Sequence[int]) -> str:
    return f"+{hours[0]} to +{hours[-1]} h" if len(hours) > 3 else " / ".join(f"+{hour}" for hour in hours) + " h"


def labels(
    simulated: bool, retrospective: bool = False, period: str | None = None, unscored: bool = False
) -> list[str]:
    """What must stand on every page and chart of a result."""
    applies = {
        "simulated data": simulated,
        "unscored": unscored,
        "retrospective": retrospective,
        "validation, not a test": period == "validation",
    }
    return [label for label in applies if applies[label]]


def labels_of(metrics: Metrics | BacktestMetrics) -> list[str]:
    return labels(metrics.simulated, isinstance(metrics, Metrics) and metrics.retrospective, metrics.period)


def titled(title: str, result_labels: list[str]) -> str:
    return f"{title} [{', '.join(result_labels)}]" if result_labels else title


def dates(start: str, end: str) -> str:
    """Of a stored period, which excludes its end: one that ends at 2025-01-01T00:00Z runs to 2024-12-31."""
    return f"{pd.Timestamp(start):%Y-%m-%d} to {pd.Timestamp(end) - pd.Timedelta(seconds=1):%Y-%m-%d}"


def listed(items: Sequence[str]) -> str:
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)


def issued(version: object, predictions: pd.DataFrame) -> str:
    return f"{version}, issued {predictions.issue_time.iloc[0]:%Y-%m-%d %H:%M} UTC"


def ranked(rows: pd.DataFrame, index: str, columns: str, score: str = "mae") -> pd.DataFrame:
    """A score side by side, with the best row first."""
    table = rows.pivot_table(score, index, columns, sort=False, observed=True)
    table.columns = pd.Index(list(table.columns), name=columns)
    return table.loc[(table / table.min()).mean(axis=1).sort_values(kind="stable").index]


def compared(row: GainRow, named: Callable[[str], str] = str) -> str:
    """As in '12.1% below that of LightGBM (95% interval 9.0% to 14.8%)'."""
    name = NAMES.get(row.against) or named(row.against)
    if row.gain == row.low == row.high == 0:
        return f"the same as that of {name}"
    side, low, high = ("below", row.low, row.high) if row.gain > 0 else ("above", -row.high, -row.low)
    doubt = ", so within the noise" if low <= 0 else ""
    return f"{abs(row.gain):.1%} {side} that of {name} (95% interval {low:.1%} to {high:.1%}{doubt})"


def verdict(metrics: Metrics | BacktestMetrics, units: str) -> str:
    rows = metrics.by_lead().query(f"method == '{SELECTED}'")
    errors = (
        " / ".join(f"{mae * unit_factor(units):.{3 if rows.mae.max() < 0.3 else 2}f}" for mae in rows.mae) + f" {units}"
    )
    if "mae_percent" in rows:
        errors += f" ({' / '.join(f'{share:.1f}' for share in rows.mae_percent)}% of capacity)"
    ahead = "for the day ahead" if metrics.day_ahead else f"at {' / '.join(rows.ahead.str.removesuffix(' h'))} h"
    sentence = f"On {scored_data(metrics)}, the selected model's mean absolute error is {errors} {ahead}"
    comparisons = [compared(gain) for against, gain in metrics.overall_gains().items() if against in NAMES]
    return f"{sentence}: {', and '.join(comparisons)}." if comparisons else f"{sentence}."


def scored_data(metrics: Metrics | BacktestMetrics) -> str:
    origin = " of simulated data" if metrics.simulated else ""
    if isinstance(metrics, BacktestMetrics):
        return f"the backtest{origin}"
    look = "a retrospective look at " if metrics.retrospective else ""
    count = metrics.held_out_stations
    data = counted(count, f"held-out {metrics.period} station") if count else f"the {metrics.period} period"
    weather = "" if metrics.held_out_time else " (in the weather of training)"
    return f"{look}{data}{origin}{weather}"


def answer(row: GainRow, name: Callable[[str], str] = str) -> str:
    word = "Yes" if row.low > 0 else "No" if row.high < 0 else "No clear difference"
    return f"{word}: the error of {name(row.method)} is {compared(row, name)}."


def answers_by_question(metrics: Scores, name: Callable[[str], str] = str) -> dict[str, list[str]]:
    answers: dict[str, list[str]] = {}
    for row in metrics.answers:
        answers.setdefault(row.question, []).append(answer(row, name))
    return answers
