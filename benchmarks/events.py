"""Six-hour windows and ramps on real data: the scenarios against independent hours, the raw forecast and climatology.

    python benchmarks/events.py SHARED [--test] [key=value ...]

SHARED holds data/<set>/ with its protocol.json. Without --test, all is done on earlier dates, before its test period.
"""

import json
import sys
import tempfile
from pathlib import Path

import pandas as pd
from harness import site_arguments, windexp

from windexp.models.methods import CHAMPION, SELECTED
from windexp.models.quantiles import exceedance, quantile_columns
from windexp.protocol.records import SiteRecords
from windexp.serving.events import EventRule
from windexp.serving.predictions import KEYS
from windexp.study.event_scores import forecast_curves, observed_windows
from windexp.tracking.store import Store
from windexp.verification.uncertainty import gain_on

EARLIER_STARTS = {
    "bondville": ("2015-01-01", "2015-10-01", "2016-01-01"),
    "champaign": ("2016-05-15", "2016-07-15", "2016-09-01"),
}
EVENTS = [("below", 4, 6), ("below", 6, 6), ("below", 8, 6), ("above", 3, 6), ("above", 5, 6), ("change", 3, 3)]
RULES = [
    EventRule(
        name=f"{kind} {amount}",
        variable="wind_speed",
        kind=kind,
        amount=amount,
        units="m/s",
        hours=hours,
        probability=0.8,
    )
    for kind, amount, hours in EVENTS
]


def one_hour(rule: EventRule) -> EventRule:
    """It shows how much of a window's bias is that of the hourly quantiles."""
    return rule.model_copy(update={"name": f"{rule.name} for an hour", "hours": 1})


def independent_hours(rule: EventRule, predictions: pd.DataFrame) -> pd.DataFrame:
    """The product of the hours' probabilities."""
    above = exceedance(predictions[quantile_columns(rule.variable)].to_numpy(), rule.amount)
    hourly = predictions.assign(hour=above if rule.kind == "above" else 1 - above).groupby(KEYS[:2]).hour
    product = pd.concat([hourly.shift(-offset) for offset in range(rule.hours)], axis=1).prod(axis=1)
    return predictions[KEYS].assign(independent=product)


def scores(rule: EventRule, by_rule: dict[EventRule, pd.DataFrame], predictions: pd.DataFrame) -> dict[str, object]:
    windows, hourly_bias = by_rule[rule], None
    if not rule.is_ramp:
        windows, hours = windows.merge(independent_hours(rule, predictions)), by_rule[one_hour(rule)]
        hourly_bias = round(100 * (hours.probability - hours.happened).mean(), 1)
    losses = windows.filter(["probability", "independent", "raw", "climatology"]).sub(windows.happened, axis=0) ** 2
    skills = {
        f"over {name}": "{:.1%} ({:.1%} to {:.1%})".format(
            *gain_on(windows, losses.probability.to_numpy(), losses[name].to_numpy(), "time")
        )
        for name in losses.columns[1:]
    }
    means = (100 * windows.filter(["happened", "probability", "independent"]).mean()).round(1)
    return {
        "windows": len(windows),
        **means,
        "one hour off by": hourly_bias,
        "Brier": round(losses.probability.mean(), 4),
        **skills,
    }


def measure(folder: Path, on_test: bool, overrides: list[str]) -> pd.DataFrame:
    arguments = site_arguments(folder)
    if not on_test:
        end = json.loads((folder / "protocol.json").read_text())["test_start"]
        keys = ("validation_start", "calibration_start", "test_start", "test_end")
        arguments += [f"split.{key}={day}" for key, day in zip(keys, (*EARLIER_STARTS[folder.name], end), strict=True)]
    with tempfile.TemporaryDirectory() as scratch:
        windexp(scratch, "study", *arguments, *overrides)
        records = SiteRecords(Store(f"sqlite:///{scratch}/mlflow.db"), folder.name)
        version = records.registry.get(CHAMPION)
        model = records.load(version)
        curves = forecast_curves(records, version, model, records.evaluation_run(version))
        windows = observed_windows([*RULES, *map(one_hour, RULES)], curves, model, None)
    return pd.DataFrame(
        [scores(rule, windows, curves.predictions[SELECTED]) for rule in RULES],
        [rule.describe() for rule in RULES],
    )


if __name__ == "__main__":
    data, settings = Path(sys.argv[1]).resolve() / "data", [word for word in sys.argv[2:] if word != "--test"]
    for name in EARLIER_STARTS:
        print(name, measure(data / name, "--test" in sys.argv, settings).to_string(na_rep=""), sep="\n", flush=True)
