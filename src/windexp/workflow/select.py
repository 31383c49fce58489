"""Choose on validation, freeze the choice and register it, all before any test score exists."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from windexp.errors import WindexpError
from windexp.samples.dataset import observed_table
from windexp.samples.horizons import Horizons
from windexp.tracking.registry import Version
from windexp.tracking.runs import StoredRun
from windexp.workflow.config import Job, scored_hours
from windexp.workflow.fitting import Fit
from windexp.workflow.ranking import group_seeds, rank
from windexp.workflow.registering import register, selection_record
from windexp.workflow.study import Study
from windexp.workflow.train import read_run, train, trained_by_this_code

log = logging.getLogger(__name__)


@dataclass
class Selection:
    version: Version
    alias: str
    record: dict[str, Any]
    is_new: bool


def select(study: Study, hours: Sequence[int] | None = None) -> Selection:
    """Rank at the given horizons, or at all that the runs were scored on."""
    config, site = study.site.config, study.site
    stored, left_out = _usable_runs(study)
    hours = sorted(hours or scored_hours(job for job, _ in stored.values()))
    for job in missing_baselines(study, [job for job, _ in stored.values()], hours):
        run, line = train(study, job)
        log.info(line)
        stored[run.id] = read_run(study, run)
    candidates = [c for c in group_seeds(stored.values()) if set(c.job.horizon.hours) & set(hours)]
    ranking = rank(candidates, observed_table(study.dataset.samples("validation", hours)), config.selection)
    record = selection_record(study, candidates, ranking)
    version = next((v for v in site.registry.versions() if v.tags.get("selection") == record["hash"]), None)
    is_new = version is None
    if version is None:
        run_ids = {(job.config_key, job.seed): run_id for run_id, (job, _) in stored.items()}
        for candidate, described in zip(candidates, record["candidates"], strict=True):
            described["runs"] = [run_ids[candidate.key, seed] for seed in described["seeds"]]
        version = register(study, candidates, ranking, record | {"left_out": left_out})
    alias = site.registry.announce(version)
    site.runs.set_newest_selection(version.number)
    return Selection(version, alias, record, is_new)


def missing_baselines(study: Study, jobs: Sequence[Job], hours: Sequence[int]) -> list[Job]:
    config, missing = study.site.config, []
    for model in config.baselines.values():
        if model.forecaster_class.needs_observations and not study.dataset.asof.schema.reads_observations:
            continue
        covered = scored_hours(job for job in jobs if job.model.name == model.name)
        if lacking := [h for h in hours if h not in covered]:
            train_on = "hourly" if config.horizon.train == "hourly" else "scored"
            missing.append(Job(model=model, horizon=Horizons(hours=lacking, train=train_on), seed=config.seed.value))
    return missing


def _usable_runs(study: Study) -> tuple[dict[str, tuple[Job, Fit]], dict[str, int]]:
    """The newest finished run of each config and seed, by run id; and how many others were left out, and why."""
    left_out: Counter[str] = Counter()
    usable: dict[str, tuple[Job, Fit]] = {}
    seen = set()
    for run in reversed(study.site.runs.find(kind="train")):
        identity = (run.tags["config"], run.tags["seed"])
        if reason := _reason_to_leave_out(study, run):
            left_out[reason] += 1
        elif identity not in seen:
            usable[run.id] = read_run(study, run)
            seen.add(identity)
    summary = ", ".join(f"{count} {reason}" for reason, count in left_out.items())
    if not usable:
        others = f" (left out: {summary})" if summary else ""
        raise WindexpError(
            f"There are no runs to select from in {study.site.runs.experiment}{others}. "
            "Run `windexp train` first, and give `select` the same site, delays, split and name."
        )
    if summary:
        log.info(f"Runs left out: {summary}.")
    return usable, dict(left_out)


def _reason_to_leave_out(study: Study, run: StoredRun) -> str | None:
    if not run.finished:
        return "failed or unfinished"
    if run.tags["split"] != study.split_key:
        return "of another split"
    if run.tags["data"] != study.data_key:
        return "of other data or delays"
    try:
        return None if trained_by_this_code(study, run) else "trained by other code"
    except WindexpError as error:
        log.warning(error)
        return "whose model cannot be imported"
