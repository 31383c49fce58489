"""One job as one MLflow run."""

import json
import re
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import pandas as pd
from omegaconf import OmegaConf

from windexp.models.base import CurvePoint, find_class
from windexp.samples.dataset import observed_table
from windexp.tracking.bundle import training_fingerprint
from windexp.tracking.runs import StoredRun
from windexp.verification.scores import score
from windexp.workflow.config import Job
from windexp.workflow.fitting import Fit, fit_job
from windexp.workflow.outputs import VALIDATION_PREDICTIONS
from windexp.workflow.study import Study


class Trained(NamedTuple):
    run: StoredRun
    line: str  # for the user


def job_tags(study: Study, job: Job) -> dict[str, Any]:
    """What makes two runs the same."""
    identity = {"config": job.config_key, "code": training_fingerprint(job.model.forecaster_class), "seed": job.seed}
    return study.tags | identity


def train(study: Study, job: Job, rerun: bool = False) -> Trained:
    """The job's finished run: the stored one if nothing has changed, or else a new one."""
    started = time.perf_counter()
    run = None if rerun else study.site.runs.newest_finished(kind="train", **job_tags(study, job))
    outcome = "finished earlier"
    if run is None:
        run = run_job(study, job, job.name, {"kind": "train"})
        outcome = f"{time.perf_counter() - started:.1f} s"
    errors = " / ".join(f"{run.metrics[f'val_mae_{hours}h']:.3f}" for hours in job.horizon.hours)
    return Trained(run, f"{job.name}: validation MAE {errors} m/s ({outcome})")


def run_job(
    study: Study, job: Job, name: str, tags: Mapping[str, str], watch: Callable[[CurvePoint], None] = lambda point: None
) -> StoredRun:
    runs = study.site.runs
    with runs.start(name, job_tags(study, job) | dict(tags), _params(study, job)) as run_id:
        with runs.store.upload(run_id) as folder:
            OmegaConf.save(_resolved_config(study, job), folder / "config.yaml")
        fit = fit_job(study.dataset, job, watch)
        scores = score(with_observed(fit.validation, study), ["horizon"])
        runs.log_metrics(run_id, [*score_metrics("val", scores), *_curve_metrics(fit.curve)])
        with runs.store.upload(run_id) as folder:
            fit.validation.assign(simulated=study.site.simulated).to_parquet(folder / VALIDATION_PREDICTIONS)
            if fit.reconstruction is not None:
                from windexp.report.maps import reconstruction_png

                (folder / "reconstruction.png").write_bytes(
                    reconstruction_png(fit.reconstruction, study.site.simulated)
                )
            record = {"job": job.model_dump(mode="json"), "sizes": fit.sizes, "inputs": fit.inputs, "curve": fit.curve}
            (folder / "fit.json").write_text(json.dumps(record), encoding="utf-8")
    return runs.get(run_id)


def trained_by_this_code(study: Study, run: StoredRun) -> bool:
    """Raises if the run's model class cannot be imported."""
    model_class = find_class(study.site.runs.read_json(run.id, "fit.json")["job"]["model"]["_target_"])
    return run.tags["code"] == training_fingerprint(model_class)


def read_run(study: Study, run: StoredRun) -> tuple[Job, Fit]:
    record = study.site.runs.read_json(run.id, "fit.json")
    validation = study.site.runs.read_table(run.id, VALIDATION_PREDICTIONS)
    return Job.model_validate(record["job"]), Fit(
        record["sizes"], record["inputs"], [CurvePoint(*p) for p in record["curve"]], validation
    )


def with_observed(validation: pd.DataFrame, study: Study) -> pd.DataFrame:
    return validation.merge(observed_table(study.dataset.samples("validation", validation.horizon.unique().tolist())))


def score_metrics(prefix: str, scores: pd.DataFrame) -> Iterator[tuple[str, float, int]]:
    """`val_mae_24h` for each horizon, and `val_mae` for their mean."""
    for name, values in scores.set_index("horizon").select_dtypes("number").items():
        yield from ((f"{prefix}_{name}_{horizon}h", value, 0) for horizon, value in values.items())
        yield f"{prefix}_{name}", values.mean(), 0


def _curve_metrics(curve: list[CurvePoint]) -> Iterator[tuple[str, float, int]]:
    for point in curve:
        # The speed's curve of a one-part model has the same name in every family.
        part = re.sub(r"^/all|/wind_speed$", "", f"/{point.part}").replace("/", "_")
        yield f"curve_train_loss{part}", point.train_loss, point.step
        yield f"curve_val_loss{part}", point.validation_loss, point.step


def _params(study: Study, job: Job) -> Mapping[str, object]:
    schema = study.dataset.asof.schema
    return {
        "model": job.model.name,
        "horizon": job.horizon.describe(),
        "horizon.train": job.horizon.train,
        "seed": job.seed,
        "site": study.site.name,
        "site.delay_hours": f"{schema.delay_hours:g}",
        "site.observation_delay_hours": f"{schema.observation_delay_hours:g}",
        "split": study.pinned.number,
        **{f"model.{key}": value for key, value in job.model.settings.items()},
    }


def _resolved_config(study: Study, job: Job) -> dict[str, Any]:
    site = study.site.config.site
    pinned = {"number": study.pinned.number, "snapshot": study.pinned.snapshot}
    return job.model_dump(mode="json") | {
        # The source's own form of its settings, which hides secrets.
        "site": site.model_dump(mode="json", exclude=set(site.settings)) | site.source.model_dump(mode="json"),
        "split": study.pinned.split.model_dump(mode="json") | pinned,
    }
