"""Open the test period, once, and score a selection with its comparison set."""

import logging
from typing import Any

import pandas as pd

from windexp.data.tables import Tables
from windexp.errors import WindexpError
from windexp.models.predictions import KEYS
from windexp.models.predictor import SELECTED
from windexp.progress import progress
from windexp.samples.asof import AsOf, Schema
from windexp.samples.dataset import Dataset, observed_table
from windexp.samples.history import History
from windexp.tracking.openings import check_opening, open_test
from windexp.tracking.registry import Version
from windexp.tracking.splits import PinnedSplit
from windexp.verification.scores import score
from windexp.workflow.outputs import COMPARISON, OPENING, write_json
from windexp.workflow.site import Site
from windexp.workflow.snapshots import current_tables, snapshot_tables
from windexp.workflow.train import score_metrics

log = logging.getLogger(__name__)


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
    progress("Forecasting the test period")
    table = _test_forecasts(
        site, version, selection, pinned, tables or snapshot_tables(site, pinned, current_tables(site))
    )
    notes = _notes(site, pinned, table)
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
            write_json(folder / OPENING, {"reasons": reasons, "notes": notes})
    return run_id


def dataset_of(selection: dict[str, Any], pinned: PinnedSplit, tables: Tables) -> Dataset:
    schema = Schema.of(tables, selection["delay_hours"], selection["observation_delay_hours"])
    return Dataset(History(AsOf(tables, schema)), pinned.split)


def _test_forecasts(
    site: Site, version: Version, selection: dict[str, Any], pinned: PinnedSplit, tables: Tables
) -> pd.DataFrame:
    """Made by the registered model itself, so what is scored is what users pull."""
    horizons = selection["horizons"]
    observed = observed_table(dataset_of(selection, pinned, tables).samples("test", horizons))
    issues = observed[["station", "issue_time"]].drop_duplicates()
    model = site.registry.load(version)
    forecasts = model.forecast(
        tables.observations, tables.forecasts, issues, horizons, list(selection["comparison_set"])
    )
    parts = [table.merge(observed, on=KEYS).assign(method=method) for method, table in forecasts.items()]
    return pd.concat(parts + _champion_forecasts(site, version, pinned, tables, observed), ignore_index=True)


def _champion_forecasts(
    site: Site, version: Version, pinned: PinnedSplit, tables: Tables, observed: pd.DataFrame
) -> list[pd.DataFrame]:
    """At each horizon where the champion serves all of the challenger's targets."""
    if site.registry.aliases().get("champion", version.number) == version.number:
        return []
    theirs = site.split_of(site.registry.get("champion"))
    if pinned.by_station and not (
        theirs.by_station and set(pinned.test_span.stations) <= set(theirs.test_span.stations)
    ):
        log.warning("The champion is left out of the comparison: it has learned from these test stations.")
        return []
    champion = site.registry.load(site.registry.get("champion"))
    horizons = sorted(set(observed.horizon) & set(champion.predictor.horizons))
    issues = observed[["station", "issue_time"]].drop_duplicates()
    try:
        table = champion.forecast(tables.observations, tables.forecasts, issues, horizons, [SELECTED])[SELECTED]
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
    return notes
