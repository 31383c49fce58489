"""Running a sweep's jobs: here in sequence, or through a Hydra launcher on local cores or a cluster."""

import logging
import tempfile
from collections.abc import Sequence
from functools import lru_cache, partial

from hydra import initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from omegaconf import DictConfig

from windexp.cli.configuration import CONF, Arguments, config_errors, group_of, key_of
from windexp.cli.main import prepare_process
from windexp.errors import WindexpError
from windexp.tracking.store import STORE_FAULTS, Store, store_errors
from windexp.workflow.config import Config, Job
from windexp.workflow.site import Site
from windexp.workflow.study import Study, on_snapshot
from windexp.workflow.train import train

log = logging.getLogger(__name__)

Outcome = tuple[bool, str]  # whether the job finished, and a line about it


def train_all(study: Study, jobs: Sequence[Job], arguments: Arguments) -> list[str]:
    """Returns the names of the jobs that failed. The others go on."""
    launcher = [override for override in arguments.typed if group_of(override) == "hydra"]
    outcomes = (
        _launch(study, jobs, arguments.with_overrides(launcher)) if launcher else (_attempt(study, job) for job in jobs)
    )
    failed = []
    for job, (finished, line) in zip(jobs, outcomes, strict=True):
        log.log(logging.INFO if finished else logging.ERROR, line)
        if not finished:
            failed.append(job.name)
    return failed


def _attempt(study: Study, job: Job) -> Outcome:
    """A fault of the store ends the sweep. Any other ends only its job."""
    with store_errors():
        try:
            return True, train(study, job, study.site.config.rerun).line
        except STORE_FAULTS:
            raise
        except Exception as error:
            cause = error if isinstance(error, WindexpError) else f"{type(error).__name__}: {error}"
            return False, f"{job.name} failed: {cause}"


def _launch(study: Study, jobs: Sequence[Job], launcher: Arguments) -> list[Outcome]:
    """The jobs are composed and checked already, so Hydra sweeps only their numbers."""
    log.info(f"Launching {len(jobs)} jobs.")
    site = study.site
    task = partial(_work, site.config.model_dump_json(), site.store.uri, study.pinned.number, list(jobs))
    with tempfile.TemporaryDirectory() as scratch, initialize_config_dir(str(CONF), version_base="1.3"):
        overrides = [*launcher.overrides(), f"+job=range({len(jobs)})", f"hydra.sweep.dir='{scratch}'"]
        if "hydra.launcher.ray.init.address" in map(key_of, overrides):
            # The launcher's default for this is one that Ray refuses for a running cluster.
            overrides.append("++hydra.launcher.ray.init.object_store_memory=null")
        hydra = GlobalHydra.instance().hydra
        assert hydra is not None
        with config_errors():
            batches = hydra.multirun("config", task, overrides, with_log_configuration=False)
    return [result.return_value for batch in batches for result in batch]


def _work(config: str, uri: str, split: int, jobs: list[Job], composed: DictConfig) -> Outcome:
    job = jobs[composed.job]
    try:
        with store_errors():
            return _attempt(_worker_study(config, uri, split), job)
    except WindexpError as error:
        return False, f"{job.name} failed: {error}"


@lru_cache(maxsize=1)
def _worker_study(config: str, uri: str, split: int) -> Study:
    """A worker needs only the store: it reads the snapshot from there, once for all its jobs."""
    prepare_process()
    site = Site(Config.model_validate_json(config), Store(uri))
    return on_snapshot(site, site.splits.all()[split - 1], None)
