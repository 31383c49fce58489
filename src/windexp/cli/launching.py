"""Running jobs through Hydra's launchers, with its job folders and callbacks, where the config asks for them."""

import logging
import re
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from hydra._internal.callbacks import Callbacks
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, OmegaConf

from windexp.api.composing import Overrides, config_errors, group_of, key_of
from windexp.cli.arguments import Arguments
from windexp.cli.process import prepare_process
from windexp.counts import counted
from windexp.errors import WindexpError

log = logging.getLogger(__name__)


class Launcher:
    """One for a whole command, so that the jobs of several sites are numbered on."""

    def __init__(self, arguments: Arguments, command: str) -> None:
        self.arguments, self.command, self.launched = arguments, command, 0
        # A setting may be for only some models of a sweep, or for sites that are not the default one.
        sweeps_sites = any(key_of(one) == "site" and re.search("[,(]", one) for one in arguments.typed)
        left_out = ("model.", "site.") if sweeps_sites else ("model.",)
        overrides = arguments.overrides.only([one for one in arguments.typed if not key_of(one).startswith(left_out)])
        with config_errors():
            # As for any sweep, the values that are swept play no part yet.
            self.config = overrides.loader().load_configuration(
                overrides.config_name, overrides.for_hydra(), RunMode.MULTIRUN
            )
        hydra = self.config.hydra
        if not hydra.sweeper._target_.endswith(".BasicSweeper"):
            raise WindexpError("Only Hydra's basic sweeper is taken. To search a model's settings, use `windexp tune`.")
        self.swept = [
            f"{key}={value}"
            for key, value in (hydra.sweeper.params or {}).items()
            if key not in arguments.overrides.keys
        ]
        self.is_sweep = bool(arguments.flags.multirun or hydra.mode == RunMode.MULTIRUN)
        is_plain = hydra.launcher._target_.endswith(".BasicLauncher") and not hydra.callbacks
        self.is_needed = not is_plain or bool(hydra.sweep.dir or hydra.run.dir)

    def launch[Returned](
        self, tasks: Sequence[Callable[[], Returned]], overrides: Sequence[Overrides]
    ) -> list[Returned]:
        """Each task as the Hydra job that its overrides compose. Without a sweep.dir, job folders are temporary."""
        if not self.is_needed:
            return [task() for task in tasks]
        with tempfile.TemporaryDirectory() as scratch:
            if len(tasks) == 1 and not self.is_sweep and self.config.hydra.run.dir:
                job = self.arguments.hydra(self.command).run(
                    overrides[0].config_name, lambda _: tasks[0](), overrides[0].for_hydra()
                )
                return [job.return_value]
            return self._multirun(tasks, overrides, scratch)

    def _multirun[Returned](
        self, tasks: Sequence[Callable[[], Returned]], overrides: Sequence[Overrides], scratch: str
    ) -> list[Returned]:
        log.info(f"Launching {counted(len(tasks), 'job')}.")
        config = self.config.copy()
        config.hydra.job.name = self.command
        config.hydra.sweep.dir = config.hydra.sweep.dir or scratch
        # Jobs are composed anew from their overrides and these.
        config.hydra.overrides.hydra.append(f"hydra.sweep.dir='{config.hydra.sweep.dir}'")
        if OmegaConf.select(config, "hydra.launcher.ray.init.address"):
            # Ray refuses the default for a running cluster.
            OmegaConf.update(config, "hydra.launcher.ray.init.object_store_memory", None, force_add=True)
        Path(config.hydra.sweep.dir).mkdir(parents=True, exist_ok=True)
        OmegaConf.save(config, Path(config.hydra.sweep.dir, "multirun.yaml"))

        callbacks, first = Callbacks(config), self.launched
        context = HydraContext(config_loader=self.arguments.overrides.loader(), callbacks=callbacks)
        launcher = Plugins.instance().instantiate_launcher(context, partial(_run_task, list(tasks), first), config)
        of_jobs = [
            one.only([typed for typed in one.typed if group_of(typed) != "hydra"]).for_hydra() for one in overrides
        ]
        callbacks.on_multirun_start(config=config, config_name=overrides[0].config_name)
        jobs = launcher.launch(of_jobs, initial_job_idx=first)
        callbacks.on_multirun_end(config=config, config_name=overrides[0].config_name)
        self.launched += len(tasks)
        return [job.return_value for job in jobs]


def _run_task[Returned](tasks: list[Callable[[], Returned]], first: int, composed: DictConfig) -> Returned:
    prepare_process()
    return tasks[int(HydraConfig.get().job.num) - first]()
