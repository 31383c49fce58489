"""A site's events on a test period that has been opened.

The stored result has only the scored horizons, so the same version forecasts whole curves again, on the same data.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from math import gcd
from typing import NamedTuple

import numpy as np
import pandas as pd

from windexp.data.quality.assessment import QualityRules
from windexp.data.turbine import TurbineCurve
from windexp.models.methods import RAW, SELECTED
from windexp.operation.event_outcomes import readings_before_test, trusted_readings, with_outcomes
from windexp.operation.events import SCENARIOS, event_probabilities, turbine_of, version_rules
from windexp.progress import progress
from windexp.protocol.records import SiteRecords
from windexp.protocol.site import SiteSettings
from windexp.serving.events import EventRule
from windexp.serving.predictions import KEYS
from windexp.tracking import formats
from windexp.tracking.loading import NO_SCENARIOS, LoadedModel
from windexp.tracking.registry import Version
from windexp.verification.events import EventScore, score_event
from windexp.verification.metrics import TestOpening

MAX_ISSUES, MAX_CURVES, LEAST_ISSUES = 500, 2000, 8
PIECE_ROWS = 5000


class Curves(NamedTuple):
    predictions: dict[str, pd.DataFrame]  # by method
    observed: pd.DataFrame
    past: pd.DataFrame


@dataclass(frozen=True)
class SiteEvents:
    """A site's events as they apply to one version."""

    rules: Sequence[EventRule] = ()
    turbine: TurbineCurve | None = None

    @classmethod
    def of(cls, site: SiteSettings, records: SiteRecords, version: Version, units: str) -> SiteEvents:
        if not site.events:
            return cls()
        selection = records.selection(version)
        rules = version_rules(site.events, units, site, selection, records.load(version))
        return cls(rules, turbine_of(site, selection))


def score_events(
    records: SiteRecords, version: Version, evaluation_run: str, events: SiteEvents
) -> tuple[list[EventScore], list[str]]:
    """The scores, and notes on the events that have none."""
    model = records.load(version)
    if not model.draws_scenarios:
        return [], [f"The events are not scored. {NO_SCENARIOS}"]
    curves = forecast_curves(records, version, model, evaluation_run)
    windows, split = observed_windows(events.rules, curves, model, events.turbine), records.split_of(version).split
    scores = [score_event(rule, table, split.by) for rule, table in windows.items() if len(table)]
    lacking = [rule.name for rule, table in windows.items() if table.empty]
    return scores, [f"The event {name} is not scored: no window of the test was observed in full." for name in lacking]


def forecast_curves(records: SiteRecords, version: Version, model: LoadedModel, evaluation_run: str) -> Curves:
    """It takes the run of the version's test result, so it cannot be the first to look at a test."""
    progress("Forecasting the test period hour by hour, for the events")
    runs = records.runs()
    issues = _thinned(runs.read_table(evaluation_run, formats.COMPARISON)[KEYS[:2]].drop_duplicates())
    # Dates that were excluded after the test was seen must not improve its scores.
    rulings = runs.read(evaluation_run, formats.OPENING, TestOpening).rulings
    rules = records.rulings() if rulings is None else QualityRules(**rulings)
    tables = records.splits.snapshot(records.split_of(version))
    methods = [method for method in (SELECTED, RAW) if method in model.methods]
    predictions = model.forecast(tables, rules, issues, model.horizons, methods).predictions
    dataset, keys = records.dataset(version, tables, rules), predictions[SELECTED][KEYS]
    rows = dataset.asof.rows_of(keys)
    is_tested = dataset.split.holds("test", rows.issue, rows.valid) & dataset.schedule.covers(rows)
    return Curves(predictions, keys.assign(**trusted_readings(dataset, rows))[is_tested], readings_before_test(dataset))


def _thinned(issues: pd.DataFrame) -> pd.DataFrame:
    """Every few issue times, at a step by which the hours of the day take turns."""
    times = issues.issue_time.drop_duplicates().sort_values()
    wanted = int(np.clip(MAX_CURVES // issues.station.nunique(), LEAST_ISSUES, MAX_ISSUES))
    each_day = int(times.dt.floor("D").value_counts().max())
    step = next(step for step in count(-(-len(times) // wanted)) if gcd(step, each_day) == 1)
    return issues[issues.issue_time.isin(times.iloc[::step])]


def observed_windows(
    rules: Sequence[EventRule], curves: Curves, model: LoadedModel, turbine: TurbineCurve | None
) -> dict[EventRule, pd.DataFrame]:
    selected, raw, fleet = curves.predictions[SELECTED], curves.predictions.get(RAW), len(model.stations)
    issue, pieces = selected.groupby("issue_time").ngroup(), []
    for _, piece in selected.groupby(issue // max(PIECE_ROWS * issue.nunique() // len(selected), 1)):
        draws = model.draws(piece, SCENARIOS, 0, turbine)
        raw_piece = None if raw is None else raw[raw.issue_time.isin(piece.issue_time)]
        pieces.append(event_probabilities(rules, piece, draws, raw_piece, turbine, fleet))
    table = pd.concat(pieces, ignore_index=True)
    return {
        rule: with_outcomes(rule, table[table.event == rule.name], curves.observed, curves.past, turbine, fleet)
        for rule in rules
    }
