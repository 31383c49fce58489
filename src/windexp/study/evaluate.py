"""Open the test period, once, and score a selection with its comparison set."""

import logging

import pandas as pd

from windexp.data.publication import check_delay
from windexp.data.quality.faults import merged
from windexp.data.tables import Tables
from windexp.data.targets import POWER
from windexp.errors import WindexpError
from windexp.models.methods import CHAMPION, SELECTED
from windexp.progress import progress
from windexp.protocol.openings import check_opening, declare_seen, open_test
from windexp.protocol.records import SiteRecords
from windexp.protocol.site import SiteSettings
from windexp.protocol.snapshots import current_tables, snapshot_tables
from windexp.protocol.splitting import SplitSettings
from windexp.samples.dataset import Dataset, observed_table
from windexp.serving.predictions import KEYS
from windexp.study.evaluation_run import store_result
from windexp.study.preparation import StudyData
from windexp.tracking.entries import Opening, PinnedSplit, Verified
from windexp.tracking.ledger import of_kind
from windexp.tracking.registry import Version
from windexp.verification.faults import disagreements
from windexp.verification.metrics import TestOpening

log = logging.getLogger(__name__)

MOST_DOWNTIME = 1 / 3  # of a test of power; more is rather a wrong clock or meter


def newest_selection(records: SiteRecords, study: str) -> Version:
    runs = records.runs(study)
    if (number := runs.newest_selection()) is None:
        raise WindexpError(
            f"There is no registered model to evaluate in {runs.experiment}. "
            "Run `windexp select` first, and give `evaluate` the same site and name."
        )
    return records.registry.get(number)


def evaluate(
    site: SiteSettings,
    records: SiteRecords,
    version: Version,
    asked: SplitSettings,
    reuse_reason: str | None,
    study: StudyData | None = None,
) -> str:
    """The id of the run that holds the version's test result, which is computed only the first time.

    `study` is the one that has just selected the version, if its data is still at hand.
    """
    pinned, selection = records.split_of(version), records.selection(version)
    if selection.unscored:
        raise WindexpError(
            f"{version} is unscored, and has no test period. Issue forecasts with it: `windexp verify` scores them, "
            "and says when there is enough data for a study."
        )
    if not asked.allows(pinned.split):
        raise WindexpError(
            f"{version} was selected on another split ({pinned.split.describe()}). "
            "Leave the split out to evaluate it, or name another with version=N."
        )
    declare_seen(records.ledger, pinned.test, asked.seen_before)
    if stored := records.evaluation_run(version):
        log.info(f"{version} has been evaluated: this is the stored result.")
        return stored
    check_opening(records.ledger.entries(), pinned.test, version.identity, reuse_reason)
    if study:
        tables, dataset = study.snapshot(), study.dataset
    else:
        current = current_tables(site)
        check_delay(current.least_delays if current else {}, selection.delay_hours)
        tables = snapshot_tables(site, records, pinned, current)
        dataset = records.dataset(version, tables, site.rules)
    doubts = check_agreement(dataset)
    _check_targets(dataset, selection.horizons)

    progress("Forecasting the test period")
    observed = observed_table(dataset.samples("test", selection.horizons))
    parts = _test_forecasts(site, records, version, tables, observed)
    table = pd.concat(parts + _champion_forecasts(site, records, version, tables, observed), ignore_index=True)
    notes = [*_notes(site, records, pinned, table), *doubts]
    records.record_rulings(site.rules)
    reasons = open_test(records.ledger, pinned.test, version.identity, str(version), reuse_reason)
    opening = TestOpening(reasons=reasons, notes=notes, left_out=dataset.left_out("test"), rulings=site.rules.rulings())
    return store_result(records, version, table, opening)


def check_before_training(study: StudyData) -> None:
    """Spare the training where the test would be refused after it. A test that is open has been checked."""
    if not any(opening.overlaps(study.pinned.test) for opening in of_kind(Opening, study.records.ledger.entries())):
        check_agreement(study.dataset)


def check_agreement(dataset: Dataset) -> list[str]:
    """Raises where the observations of the test do not follow the forecasts. Returns notes on what a farm may keep."""
    names, (start, end) = dataset.asof.stations.index, dataset.split.hours("test")
    tested = set(names[dataset.split.stations("test", names)])
    stretches = [
        stretch
        for stretch in disagreements(dataset.history)
        if stretch.dates.station in tested and stretch.reaches_into(start, end)
    ]
    if not stretches:
        return []
    found = "; ".join(f"{stretch.dates.station} {stretch.describe()}" for stretch in stretches[:5])
    hours = sum(min(stretch.dates.last, end) - max(stretch.dates.first, start) for stretch in stretches)
    # Downtime that nobody marked is part of any farm's record, and scoring it flatters no model.
    if dataset.target is POWER and hours < MOST_DOWNTIME * len(tested) * (
        min(end, int(dataset.asof.hours[-1])) - start
    ):
        return [f"These hours are scored although they may be unmarked downtime: {found}."]
    rules, dates = dataset.asof.schema.quality, [stretch.dates for stretch in stretches]
    if len(names) == 1:
        dates = [days.model_copy(update={"station": None}) for days in dates]
    exclude, accept = (",".join(map(str, merged((*earlier, *dates)))) for earlier in (rules.exclude, rules.accept))
    raise WindexpError(
        f"The test stays closed: {found}. If those observations are wrong, add 'site.exclude=[{exclude}]'. "
        f"If they are right, add 'site.accept=[{accept}]'."
    )


def _check_targets(dataset: Dataset, horizons: list[int]) -> None:
    if scarce := dataset.scarce_horizon("test", horizons):
        raise WindexpError(
            f"Only {scarce.targets} test targets are left at +{scarce.horizon} h, and a score needs {scarce.least}. "
            f"{dataset.left_out('test').sentence()} Exclude fewer dates, or use a later period."
        )


def _test_forecasts(
    site: SiteSettings, records: SiteRecords, version: Version, tables: Tables, observed: pd.DataFrame
) -> list[pd.DataFrame]:
    """Made by the registered model itself, so what is scored is what users pull."""
    selection, issues = records.selection(version), observed[["station", "issue_time"]].drop_duplicates()
    forecasts = records.load(version).forecast(
        tables, site.rules, issues, selection.horizons, list(selection.comparison_set)
    )
    return [table.merge(observed, on=KEYS).assign(method=method) for method, table in forecasts.predictions.items()]


def _champion_forecasts(
    site: SiteSettings, records: SiteRecords, version: Version, tables: Tables, observed: pd.DataFrame
) -> list[pd.DataFrame]:
    """At each horizon where the champion serves all of the challenger's targets."""
    champion = records.registry.find(CHAMPION)
    if champion is None or champion.number == version.number:
        return []
    if records.selection(champion).target != records.selection(version).target:
        log.warning("The champion is left out of the comparison: it forecasts another target.")
        return []
    learned, test = records.split_of(champion), records.split_of(version).test
    if learned.overlaps(test) or (records.selection(champion).unscored and learned.end > test.start):
        log.warning("The champion is left out of the comparison: it has learned from this test's stations and days.")
        return []
    if not records.learned_alike(champion, version):
        log.warning("The champion is left out of the comparison: it learned from other readings of the same hours.")
        return []
    model, issues = records.load(champion), observed[["station", "issue_time"]].drop_duplicates()
    horizons = sorted(set(observed.horizon) & set(model.horizons))
    try:
        table = model.forecast(tables, site.rules, issues, horizons, [SELECTED]).predictions[SELECTED]
    except WindexpError as error:
        log.warning(f"The champion cannot forecast these targets: {error}")
        return []
    scored = table.merge(observed, on=KEYS).assign(method=CHAMPION).groupby("horizon")
    return [rows for horizon, rows in scored if len(rows) == (observed.horizon == horizon).sum()]


def _notes(site: SiteSettings, records: SiteRecords, pinned: PinnedSplit, table: pd.DataFrame) -> list[str]:
    notes = []
    if (table.method == CHAMPION).any():
        notes.append(f"The champion in this comparison is {records.registry.get(CHAMPION)}.")
    if any(entry.overlaps(pinned.test) for entry in of_kind(Verified, records.ledger.entries())):
        notes.append(
            "`windexp verify` had scored issued forecasts in this period. That does not count as a look at it."
        )
    start, end = pinned.split.hours("test")
    if accepted := [str(dates) for dates in site.accept if dates.first < end and dates.last >= start]:
        notes.append(f"These dates were accepted as right, and are scored unchecked: {', '.join(accepted)}.")
    return notes
