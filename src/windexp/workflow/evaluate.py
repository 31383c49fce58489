"""Open the test period, once, and score a selection with its comparison set."""

import logging

import pandas as pd

from windexp.data.publication import check_delay
from windexp.data.tables import Tables
from windexp.errors import WindexpError
from windexp.models.predictions import KEYS
from windexp.models.predictor import SELECTED
from windexp.progress import progress
from windexp.samples.asof import AsOf, Schema
from windexp.samples.dataset import MIN_TARGETS, Dataset, observed_table
from windexp.samples.history import History
from windexp.tracking.openings import check_opening, open_test
from windexp.tracking.registry import Version
from windexp.tracking.splits import PinnedSplit
from windexp.verification.faults import disagreements
from windexp.verification.scores import score
from windexp.workflow.outputs import COMPARISON, OPENING, write_json
from windexp.workflow.site import Site
from windexp.workflow.snapshots import current_tables, snapshot_tables
from windexp.workflow.study import Study
from windexp.workflow.train import score_metrics

log = logging.getLogger(__name__)

LEAST_OVERLAP_HOURS = 4 * 24  # of a disagreement with the test. Its dates are known only to within some days


def newest_selection(site: Site) -> Version:
    if site.config.version:
        return site.registry.get(site.config.version)
    if (number := site.runs.newest_selection()) is None:
        raise WindexpError(
            f"There is no registered model to evaluate in {site.runs.experiment}. "
            "Run `windexp select` first, and give `evaluate` the same site and name."
        )
    return site.registry.get(number)


def stored_evaluation(site: Site, version: Version) -> str | None:
    run = site.runs.of_study(version.tags["study"]).newest_finished(kind="evaluation", evaluates=version.identity)
    return run.id if run else None


def evaluate(site: Site, version: Version, tables: Tables | None = None) -> str:
    """The id of the run that holds the version's test result, which is computed only the first time."""
    identity, reason, pinned = version.identity, site.config.reuse_reason, site.split_of(version)
    if not site.config.split.allows(pinned.split):
        raise WindexpError(
            f"{version} was selected on another split ({pinned.split.describe()}). "
            "Leave the split out to evaluate it, or name another with version=N."
        )
    site.declare_if_seen(pinned)
    if stored := stored_evaluation(site, version):
        log.info(f"{version} has been evaluated: this is the stored result.")
        return stored
    selection = site.selection(version)
    check_opening(site.ledger.entries(), pinned.test_span, identity, reason)
    if tables is None:
        current = current_tables(site)
        check_delay(current.least_delays if current else {}, selection["delay_hours"])
        tables = snapshot_tables(site, pinned, current)
    dataset = dataset_of(site, version, tables)
    check_agreement(dataset)
    for horizon, count in dataset.target_counts("test", selection["horizons"]).items():
        if count < MIN_TARGETS:
            raise WindexpError(
                f"Only {count} test targets are left at +{horizon} h, and a score needs {MIN_TARGETS}. "
                f"{dataset.left_out('test').sentence()} Exclude fewer dates, or use a later period."
            )
    progress("Forecasting the test period")
    table = _test_forecasts(site, version, dataset, tables)
    notes = _notes(site, pinned, table)
    site.record_rulings()
    reasons = open_test(site.ledger, pinned.test_span, identity, str(version), reason)
    status = "retrospective" if reasons else "first look"
    site.registry.tag(version, test=status, **({"retrospective": "; ".join(reasons)[:4000]} if reasons else {}))
    tags = {
        "kind": "evaluation",
        "evaluates": identity,
        "simulated": selection["simulated"],
        "retrospective": bool(reasons),
    }
    name = f"evaluation-v{version.number}{'-retrospective' * bool(reasons)}"
    with site.runs.of_study(version.tags["study"]).start(
        name, tags, {"site": site.name, "version": version.number}
    ) as run_id:
        site.runs.log_metrics(run_id, score_metrics("test", score(table[table.method == SELECTED], ["horizon"])))
        with site.store.upload(run_id) as folder:
            table.to_parquet(folder / COMPARISON)
            write_json(
                folder / OPENING,
                {"reasons": reasons, "notes": notes, "left_out": dataset.left_out("test").model_dump()},
            )
    return run_id


def check_before_training(study: Study) -> None:
    """Spare the training where the test would be refused after it. A test that is open has been checked."""
    if not study.pinned.test_span.overlapping(study.site.ledger.entries(), "opening"):
        check_agreement(study.dataset)


def check_agreement(dataset: Dataset) -> None:
    names, (start, end) = dataset.asof.stations.index, dataset.split.hours("test")
    tested = set(names[dataset.split.stations("test", names)])
    stretches = [
        stretch
        for stretch in disagreements(dataset.history)
        if stretch.dates.station in tested
        and min(stretch.dates.last, end) - max(stretch.dates.first, start) >= LEAST_OVERLAP_HOURS
    ]
    if stretches:
        rules = dataset.asof.schema.quality
        dates = [
            stretch.dates.model_copy(update={"station": None}) if len(names) == 1 else stretch.dates
            for stretch in stretches
        ]
        exclude, accept = (",".join(map(str, (*earlier, *dates))) for earlier in (rules.exclude, rules.accept))
        found = "; ".join(f"{stretch.dates.station} {stretch.describe()}" for stretch in stretches[:5])
        raise WindexpError(
            f"The test stays closed: {found}. If those observations are wrong, add 'site.exclude=[{exclude}]'. "
            f"If they are right, add 'site.accept=[{accept}]'."
        )


def dataset_of(site: Site, version: Version, tables: Tables) -> Dataset:
    selection, pinned = site.selection(version), site.split_of(version)
    delays = selection["delay_hours"], selection["observation_delay_hours"]
    schema = Schema.of(tables, *delays, not pinned.by_station, site.quality_rules(version))
    return Dataset(History(AsOf(tables, schema)), pinned.split)


def _test_forecasts(site: Site, version: Version, dataset: Dataset, tables: Tables) -> pd.DataFrame:
    """Made by the registered model itself, so what is scored is what users pull."""
    selection, rules = site.selection(version), site.config.site.quality_rules
    observed = observed_table(dataset.samples("test", selection["horizons"]))
    issues = observed[["station", "issue_time"]].drop_duplicates()
    forecasts = site.load(version).forecast(
        tables, rules, issues, selection["horizons"], list(selection["comparison_set"])
    )
    parts = [table.merge(observed, on=KEYS).assign(method=method) for method, table in forecasts.predictions.items()]
    return pd.concat(parts + _champion_forecasts(site, version, tables, observed), ignore_index=True)


def _champion_forecasts(site: Site, version: Version, tables: Tables, observed: pd.DataFrame) -> list[pd.DataFrame]:
    """At each horizon where the champion serves all of the challenger's targets."""
    if site.registry.aliases().get("champion", version.number) == version.number:
        return []
    champion_version = site.registry.get("champion")
    if site.split_of(champion_version).learned_span.overlaps(site.split_of(version).test_span):
        log.warning("The champion is left out of the comparison: it has learned from this test's stations and days.")
        return []
    champion = site.load(champion_version)
    horizons = sorted(set(observed.horizon) & set(champion.horizons))
    issues = observed[["station", "issue_time"]].drop_duplicates()
    try:
        table = champion.forecast(tables, site.config.site.quality_rules, issues, horizons, [SELECTED]).predictions[
            SELECTED
        ]
    except WindexpError as error:
        log.warning(f"The champion cannot forecast these targets: {error}")
        return []
    scored = table.merge(observed, on=KEYS).assign(method="champion").groupby("horizon")
    return [rows for horizon, rows in scored if len(rows) == (observed.horizon == horizon).sum()]


def _notes(site: Site, pinned: PinnedSplit, table: pd.DataFrame) -> list[str]:
    notes = []
    if (table.method == "champion").any():
        notes.append(f"The champion in this comparison is {site.registry.get('champion')}.")
    if pinned.test_span.overlapping(site.ledger.entries(), "verification"):
        notes.append(
            "`windexp verify` had scored issued forecasts in this period. That does not count as a look at it."
        )
    start, end = pinned.split.hours("test")
    if accepted := [str(dates) for dates in site.config.site.accept if dates.first < end and dates.last >= start]:
        notes.append(f"These dates were accepted as right, and are scored unchecked: {', '.join(accepted)}.")
    return notes
