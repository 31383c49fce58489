"""Choose on validation and register the choice, all before any test score exists."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from windexp.data.ensembles import SPREAD
from windexp.data.targets import WIND_SPEED
from windexp.errors import WindexpError
from windexp.samples.dataset import Dataset, observed_table
from windexp.samples.horizons import Horizons
from windexp.selection.fitting import Fit
from windexp.selection.jobs import Job, scored_hours
from windexp.selection.ranking import Candidate, Ranking, group_seeds, rank
from windexp.selection.record import SelectionRecord
from windexp.settings import CalibrationSettings, Question, SelectionSettings
from windexp.study.preparation import StudyData
from windexp.study.registering import register, selection_record
from windexp.study.train import read_fit, train
from windexp.study.unscored import unscored_ranking
from windexp.tracking.registry import Version
from windexp.tracking.runs import StoredRun

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SelectionPlan:
    """How to go from fitted jobs to a calibrated model."""

    baselines: Sequence[Job]  # trained at each horizon where the sweep lacks them
    selection: SelectionSettings
    calibration: CalibrationSettings
    questions: Sequence[Question]

    def missing_baselines(self, dataset: Dataset, jobs: Sequence[Job], hours: Sequence[int]) -> list[Job]:
        missing = []
        for baseline in self.baselines:
            if baseline.model.forecaster_class.needs_observations and not dataset.asof.schema.reads_observations:
                continue
            has_members = SPREAD in dataset.asof.schema.forecast and dataset.target is WIND_SPEED
            if baseline.model.forecaster_class.needs_ensemble and not has_members:
                continue
            covered = scored_hours(job for job in jobs if job.model.name == baseline.model.name)
            if lacking := [hour for hour in hours if hour not in covered]:
                train_on: Literal["hourly", "scored"] = "hourly" if baseline.horizon.train == "hourly" else "scored"
                horizons = Horizons(hours=lacking, train=train_on, day_ahead=dataset.schedule.day_ahead)
                missing.append(baseline.model_copy(update={"horizon": horizons}))
        return missing


@dataclass(frozen=True)
class Selected:
    version: Version
    alias: str
    record: SelectionRecord
    is_new: bool


def select(study: StudyData, plan: SelectionPlan, hours: Sequence[int] | None) -> Selected:
    """Rank at the given horizons, or at all that the runs were scored on."""
    fits, left_out = _usable_runs(study)
    jobs = [job for job, _ in fits.values()]
    hours = sorted(hours or scored_hours(jobs))
    for baseline in plan.missing_baselines(study.dataset, jobs, hours):
        if (run := train(study, baseline).report().run) and (fitted := read_fit(study, run)):
            fits[run.id] = fitted

    candidates = [
        candidate for candidate in group_seeds(fits.values()) if set(candidate.job.horizon.hours) & set(hours)
    ]
    observed = observed_table(study.dataset.samples("validation", hours))
    ranking = rank(candidates, observed, plan.selection, study.pinned.split.by).extended_to(hours)
    run_ids = {(job.config_key, job.seed): run_id for run_id, (job, _) in fits.items()}
    record = selection_record(study, candidates, ranking, run_ids, plan.calibration, plan.questions, left_out)
    return _registered(study, candidates, ranking, record)


def select_unscored(study: StudyData, plan: SelectionPlan, hours: Sequence[int]) -> Selected:
    ranking = unscored_ranking(study, hours)
    return _registered(study, [], ranking, selection_record(study, [], ranking, {}, plan.calibration, [], {}))


def _registered(study: StudyData, candidates: list[Candidate], ranking: Ranking, record: SelectionRecord) -> Selected:
    registry = study.records.registry
    same = next((version for version in registry.versions() if version.tags.get("selection") == record.hash), None)
    version = same or register(study, candidates, ranking, record)
    alias = registry.assign_alias(version)
    study.runs.set_newest_selection(version.number)
    return Selected(version, alias, record, is_new=same is None)


def _usable_runs(study: StudyData) -> tuple[dict[str, tuple[Job, Fit]], dict[str, int]]:
    """The newest finished run of each config and seed, by run id; and how many others were left out, and why."""
    left_out: Counter[str] = Counter()
    usable: dict[str, tuple[Job, Fit]] = {}
    seen = set()
    for run in reversed(study.runs.find(kind="train")):
        identity = (run.tags["config"], run.tags["seed"])
        if reason := _reason_to_leave_out(study, run):
            left_out[reason] += 1
        elif identity not in seen:
            try:
                fitted = read_fit(study, run)
            except WindexpError as error:
                log.warning(error)
                left_out["whose model cannot be imported"] += 1
                continue
            if fitted:
                usable[run.id] = fitted
                seen.add(identity)
            else:
                left_out["trained by other code"] += 1
    summary = ", ".join(f"{count} {reason}" for reason, count in left_out.items())
    if not usable:
        others = f" (left out: {summary})" if summary else ""
        raise WindexpError(
            f"There are no runs to select from in {study.runs.experiment}{others}. "
            "Run `windexp train` first, and give `select` the same site, delays, target, issue times, split and name."
        )
    if summary:
        log.info(f"Runs left out: {summary}.")
    return usable, dict(left_out)


def _reason_to_leave_out(study: StudyData, run: StoredRun) -> str | None:
    if not run.finished:
        return "failed or unfinished"
    if run.tags["split"] != study.split_key:
        return "of another split"
    return "of other data or delays" if run.tags["data"] != study.data_key else None
