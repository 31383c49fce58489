"""Results in sentences."""

from typing import Any

from windexp.data.quality.left_out import LeftOut
from windexp.data.wind import PER_METRE_PER_SECOND
from windexp.models.predictor import SELECTED

Record = dict[str, Any]

NAMES = {"raw": "the raw forecast", "lightgbm": "LightGBM", "champion": "the current champion"}


def labels(metrics: Record) -> list[str]:
    """What must stand on every page and chart of a result."""
    found = {
        "simulated data": metrics["simulated"],
        "retrospective": metrics.get("retrospective"),
        "validation, not a test": metrics["period"] == "validation",
    }
    return [label for label, applies in found.items() if applies]


def compared(gain: Record) -> str:
    """As in '12.1% below that of LightGBM (95% interval 9.0% to 14.8%)'."""
    name = NAMES.get(gain["against"], gain["against"])
    if gain["gain"] == gain["low"] == gain["high"] == 0:
        return f"the same as that of {name}"
    low, high = (gain["low"], gain["high"]) if gain["gain"] > 0 else (-gain["high"], -gain["low"])
    doubt = ", so within the noise" if low <= 0 else ""
    side = "below" if gain["gain"] > 0 else "above"
    return f"{abs(gain['gain']):.1%} {side} that of {name} (95% interval {low:.1%} to {high:.1%}{doubt})"


def overall_gains(metrics: Record) -> dict[str, Record]:
    """The selected model's gain in MAE at all horizons together, by the method that it is compared with."""
    own = (g for g in metrics["gains"] if (g["method"], g["score"], g["horizon"]) == (SELECTED, "mae", "all"))
    return {gain["against"]: gain for gain in own}


def verdict(metrics: Record, units: str) -> str:
    own = [row for row in metrics["scores"] if row["method"] == SELECTED]
    errors = " / ".join(f"{row['mae'] * PER_METRE_PER_SECOND[units]:.2f}" for row in own)
    horizons = " / ".join(f"+{row['horizon']}" for row in own)
    comparisons = [compared(gain) for against, gain in overall_gains(metrics).items() if against in NAMES]
    where = "the backtest" if metrics["period"] == "backtest" else f"the {metrics['period']} period"
    if metrics.get("retrospective"):
        where = "a retrospective look at the test period"
    if count := metrics.get("held_out_stations"):
        where = where.replace(f"the {metrics['period']} period", f"{count} held-out {metrics['period']} stations")
    where += " of simulated data" * metrics["simulated"]
    where += "" if metrics.get("held_out_time", True) else " (in the weather of training)"
    return (
        f"On {where}, the selected model's mean absolute error is "
        f"{errors} {units} at {horizons} h{': ' * bool(comparisons)}{', and '.join(comparisons)}."
    )


def left_out(metrics: Record) -> str:
    """What the quality step kept out of the scored period, or nothing."""
    record = LeftOut(**metrics.get("left_out", {}))
    return " ".join([record.sentence(), *record.notes]).strip()


def answer(row: Record) -> str:
    word = "Yes" if row["low"] > 0 else "No" if row["high"] < 0 else "No clear difference"
    return f"{word}: the error of {row['method']} is {compared(row)}."


def answers_by_question(metrics: Record) -> dict[str, list[str]]:
    answers: dict[str, list[str]] = {}
    for row in metrics["answers"]:
        answers.setdefault(row["question"], []).append(answer(row))
    return answers
