"""Score the events' probabilities as they were issued."""

import logging

import pandas as pd

from windexp.data.targets import POWER
from windexp.operation.event_outcomes import readings_before_test, with_outcomes
from windexp.operation.events import turbine_of
from windexp.protocol.records import SiteRecords
from windexp.protocol.site import SiteSettings
from windexp.serving.events import EventRule
from windexp.tracking.forecast_log import ForecastLog
from windexp.tracking.registry import Version
from windexp.verification.events import EventScore, score_event

log = logging.getLogger(__name__)


def verify_events(
    site: SiteSettings, records: SiteRecords, champion: Version, observed: pd.DataFrame, days: int
) -> list[EventScore]:
    """`observed` has the readings of the forecast hours that may be scored, by the `identity` of their version.

    Of an event that was changed, only the forecasts that used its newest definition count.
    """
    logged = ForecastLog(records.store, records.site).read_events(days)
    scores = [] if logged is None else _scores(site, records, champion, logged, observed)
    if waiting := sorted(set(site.events) - {score.rule.name for score in scores}):
        log.info(f"No window of {', '.join(waiting)} has been both forecast and observed yet.")
    return scores


def _scores(
    site: SiteSettings, records: SiteRecords, champion: Version, logged: pd.DataFrame, observed: pd.DataFrame
) -> list[EventScore]:
    selection, snapshot = records.selection(champion), records.splits.snapshot(records.split_of(champion))
    dataset, turbine = records.dataset(champion, snapshot, site.rules), turbine_of(site, selection)
    past, fleet, scores = readings_before_test(dataset), len(dataset.asof.stations), []
    for definition in logged.sort_values("logged", kind="stable").groupby("event").rule.last():
        rule = EventRule.model_validate_json(definition)
        if rule.variable == POWER.name and selection.target != POWER.name and turbine is None:
            continue
        windows = pd.concat(
            with_outcomes(rule, issued, observed[observed.identity == identity], past, turbine, fleet)
            for identity, issued in logged[logged.rule == definition].groupby("identity")
        )
        if len(windows):
            scores.append(score_event(rule, windows.reset_index(drop=True)))
    return scores
