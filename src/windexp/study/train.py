"""One job as one MLflow run."""

import logging
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from omegaconf import OmegaConf
from pydantic import BaseModel, ConfigDict

from windexp.data.targets import main_target
from windexp.errors import WindexpError
from windexp.models.base import CurvePoint
from windexp.models.methods import RAW, SELECTED
from windexp.samples.dataset import observed_table
from windexp.samples.horizons import FEW_HORIZONS
from windexp.selection.fitting import Fit, Watcher, fit_job
from windexp.selection.jobs import Job
from windexp.serving.predictions import KEYS
from windexp.study.preparation import StudyData
from windexp.tracking import descriptions, formats
from windexp.tracking.bundle import training_fingerprint
from windexp.tracking.lineage import snapshot_input
from windexp.tracking.runs import StoredRun
from windexp.tracking.store import STORE_FAULTS, without_secrets
from windexp.verification.scores import score

log = logging.getLogger(__name__)


class FitRecord(BaseModel):
    """A run's `fit.json`."""

    model_config = ConfigDict(ser_json_inf_nan="constants")

    format: int = 2
    job: Job
    iterations: dict[str, int] = {}
    inputs: dict[str, list[str]] = {}
    curve: list[CurvePoint]


@dataclass(frozen=True)
class Outcome:
    job: Job
    run: StoredRun | None  # none if the job failed
    summary: str

    def report(self) -> Outcome:
        log.log(logging.INFO if self.run else logging.ERROR, self.summary)
        return self


def job_tags(study: StudyData, job: Job) -> dict[str, Any]:
    """What makes two runs the same."""
    code = training_fingerprint(job.model.forecaster_class)
    return study.tags | {"config": job.config_key, "code": code, "seed": job.seed}


def train(study: StudyData, job: Job, rerun: bool = False) -> Outcome:
    """The job's finished run: the stored one if nothing has changed, or else a new one."""
    started = time.perf_counter()
    stored = None if rerun else study.runs.newest_finished(kind="train", **job_tags(study, job))
    run = stored or run_job(study, job, job.name, {"kind": "train", "setup": study.setup})
    when = "finished earlier" if stored else f"{time.perf_counter() - started:.1f} s"
    names = (
        [f"val_mae_{hours}h" for hours in job.horizon.hours] if len(job.horizon.hours) <= FEW_HORIZONS else ["val_mae"]
    )
    errors = " / ".join(f"{run.metrics[name]:.3f}" for name in names)
    return Outcome(job, run, f"{job.name}: validation MAE {errors} {study.site.unit} ({when})")


def try_to_train(study: StudyData, job: Job, rerun: bool) -> Outcome:
    """A fault of the store ends the sweep. Any other ends only its job."""
    try:
        return train(study, job, rerun)
    except (*STORE_FAULTS, PermissionError):
        raise
    except Exception as error:
        cause = error if isinstance(error, WindexpError) else f"{type(error).__name__}: {error}"
        return Outcome(job, None, without_secrets(f"{job.name} failed: {cause}"))


def run_job(study: StudyData, job: Job, name: str, tags: Mapping[str, str], watch: Watcher | None = None) -> StoredRun:
    runs, simulated = study.runs, study.site.source.simulated
    what = f"A trial in the tuning of {job.model.name}" if tags["kind"] == "trial" else f"The model {job.model.name}"
    description = descriptions.training_run(what, job.horizon.hours, study.site.unit, simulated)
    data = [snapshot_input(study.pinned, "training")]
    with runs.start(name, job_tags(study, job) | dict(tags), _params(study, job), description, data) as run_id:
        with runs.store.upload(run_id) as folder:
            OmegaConf.save(_resolved_config(study, job), folder / "config.yaml")
        fit = fit_job(study.dataset, job, watch)
        curves = _curve_metrics(fit.curve, job, study.dataset.target.name)
        runs.log_metrics(run_id, [*_validation_metrics(study, job, fit), *curves])
        with runs.store.upload(run_id) as folder:
            fit.validation.assign(simulated=simulated).to_parquet(folder / formats.VALIDATION_PREDICTIONS)
            fit.calibration.to_parquet(folder / formats.CALIBRATION_PREDICTIONS)
            record = FitRecord(job=job, iterations=fit.iterations, inputs=fit.inputs, curve=fit.curve)
            (folder / formats.FIT).write_text(record.model_dump_json(), encoding="utf-8")
            if fit.reconstruction is not None:
                from windexp.report.maps import reconstruction_png

                (folder / "reconstruction.png").write_bytes(reconstruction_png(fit.reconstruction, simulated))
    return runs.get(run_id)


def read_fit(study: StudyData, run: StoredRun) -> tuple[Job, Fit] | None:
    """None if other code trained the run. Raises if its model's class cannot be imported."""
    record = study.runs.read(run.id, formats.FIT, FitRecord)
    if run.tags["code"] != training_fingerprint(record.job.model.forecaster_class):
        return None
    validation = study.runs.read_table(run.id, formats.VALIDATION_PREDICTIONS)
    calibration = study.runs.read_table(run.id, formats.CALIBRATION_PREDICTIONS)
    return record.job, Fit(
        record.iterations,
        record.inputs,
        record.curve,
        validation,
        calibration.assign(simulated=validation.simulated.any()),
    )


def score_metrics(prefix: str, scores: pd.DataFrame) -> Iterator[tuple[str, float, int]]:
    """`val_mae_24h` for each horizon, and `val_mae` for their mean."""
    scores = scores.set_index("horizon")
    # The 25th hour of a day ahead has one target a year, and would make the mean of the others noisy.
    is_usual = scores.targets > scores.targets.max() / 10
    for name, values in scores.select_dtypes("number").items():
        yield from ((f"{prefix}_{name}_{horizon}h", value, 0) for horizon, value in values.items())
        yield f"{prefix}_{name}", values[is_usual].mean(), 0


def selected_metrics(prefix: str, comparison: pd.DataFrame) -> dict[str, float]:
    """The selected model's scores in a table of all methods, with its gain if the raw forecast is among them."""
    selected, raw = (comparison[comparison.method == method] for method in (SELECTED, RAW))
    metrics = {name: value for name, value, _ in score_metrics(prefix, score(selected, ["horizon"]))}
    if len(raw) == len(selected):
        target = main_target(raw)
        raw_error = (raw[target.name] - raw[target.observed]).abs().mean()
        metrics |= _gain(prefix, metrics[f"{prefix}_mae"], raw_error)
    return metrics


def _validation_metrics(study: StudyData, job: Job, fit: Fit) -> Iterator[tuple[str, float, int]]:
    samples, target = study.dataset.samples("validation", job.horizon.hours), study.dataset.target
    raw = np.clip(samples.inputs.raw(target.name), *target.bounds) * samples.inputs.scale
    table = fit.validation.merge(observed_table(samples).assign(**{target.raw: raw}), on=KEYS)
    yield from score_metrics("val", score(table, ["horizon"]))
    error, raw_error = ((table[name] - table[target.observed]).abs().mean() for name in (target.name, target.raw))
    yield from ((name, value, 0) for name, value in _gain("val", error, raw_error).items())


def _gain(prefix: str, error: float, raw_error: float) -> dict[str, float]:
    """The share of the raw forecast's error that is removed. Unlike the error, it compares between horizons."""
    return {f"{prefix}_gain": 1 - error / raw_error} if raw_error > 0 else {}


def _curve_metrics(curve: list[CurvePoint], job: Job, target: str) -> Iterator[tuple[str, float, int]]:
    """The main target's. MLflow draws all curves of one name in one chart, so a name holds only one quantity."""
    family, settings = job.model.forecaster_class.__name__.lower(), job.model.settings
    # A recursive model is validated on its one step, and the parts of a direct one on their own horizons.
    step = f"_{settings['step_hours']}h" if settings.get("strategy") == "recursive" and "step_hours" in settings else ""
    for point in curve:
        part, _, part_target = point.part.partition("/")
        if part_target in ("", target):
            suffix = step if part == "all" else f"_{part}"
            yield f"curve_val_mae{suffix}", point.validation_mae, point.step
            yield f"loss_{family}/train{suffix}", point.train_loss, point.step
            yield f"loss_{family}/val{suffix}", point.validation_loss, point.step


def _params(study: StudyData, job: Job) -> Mapping[str, object]:
    return {
        "model": job.model.name,
        "horizon": job.horizon.describe(),
        "horizon.train": job.horizon.train,
        "seed": job.seed,
        "site": study.site.name,
        "target": study.site.target,
        "issue": study.site.schedule.describe(),
        "site.live_observations": study.site.live_observations,
        "site.delay_hours": f"{study.site.delay_hours:g}",
        "site.observation_delay_hours": f"{study.site.observation_delay_hours:g}",
        "split": study.pinned.number,
        **{f"model.{key}": value for key, value in job.model.settings.items()},
    }


def _resolved_config(study: StudyData, job: Job) -> dict[str, Any]:
    site, pinned, source_class = study.site, study.pinned, type(study.site.source)
    settings = site.model_dump(
        mode="json", exclude={"source", "given_name", "stated_keys", "target", "issue", "day_ahead"}
    )
    # The source's own form of its settings hides secrets.
    source = {"_target_": f"{source_class.__module__}.{source_class.__name__}", **site.source.model_dump(mode="json")}
    return job.model_dump(mode="json") | {
        **site.model_dump(mode="json", include={"target", "issue"}),
        "site": source | settings | {"name": site.name},
        "split": pinned.split.model_dump(mode="json") | {"number": pinned.number, "snapshot": pinned.snapshot},
    }
