"""The commands that make and score a model."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from windexp.api.composing import Overrides, group_of, key_of
from windexp.api.config import Config
from windexp.api.jobs import study_jobs, swept_jobs
from windexp.api.results import Result, Selection
from windexp.api.site import Site
from windexp.api.study import Study
from windexp.cli import results, stores, terminal
from windexp.cli.arguments import JOB_GROUPS, Arguments
from windexp.cli.launching import Launcher
from windexp.counts import counted
from windexp.errors import WindexpError
from windexp.report.files import check_output
from windexp.selection.jobs import Job
from windexp.study.train import Outcome
from windexp.study.workers import Worker

log = logging.getLogger(__name__)

NAME_THE_SITE = ("site", "site.path", "site.station", "site.name", "name")  # their runs are in other experiments


@dataclass(frozen=True)
class SiteSweep:
    """One site's part of a command, checked before any part runs."""

    arguments: Arguments
    config: Config
    jobs: list[Job]
    overrides: list[Overrides]  # by job

    @classmethod
    def all_of(cls, arguments: Arguments, follows_sweep_lines: bool) -> list[SiteSweep]:
        sweeps = []
        for one in arguments.by_site():
            config = one.common_to_jobs().config()
            pairs = study_jobs(one.overrides, config.sweep) if follows_sweep_lines else swept_jobs(one.overrides)
            variant = ",".join(o for o in one.typed if o not in arguments.typed and key_of(o) not in NAME_THE_SITE)
            jobs = [job.model_copy(update={"variant": variant}) for job, _ in pairs]
            sweeps.append(cls(one, config, jobs, [overrides for _, overrides in pairs]))
        return sweeps

    def study(self) -> Study:
        return _study(self.arguments, self.config)

    def launch(self, launcher: Launcher, worker: Worker, jobs: Sequence[Job]) -> list[Outcome]:
        return launcher.launch([partial(worker.train, job) for job in jobs], self.overrides)

    def through(self, launcher: Launcher) -> partial[list[Outcome]] | None:
        return partial(self.launch, launcher) if launcher.is_needed else None


def _study(arguments: Arguments, config: Config) -> Study:
    return Study.of(
        Site.of(config.site, arguments.overrides), config, selects_all_horizons=not arguments.names_horizons
    )


def study(arguments: Arguments, launcher: Launcher) -> int:
    sweeps = SiteSweep.all_of(arguments, follows_sweep_lines=True)
    finished: list[Result] = []
    failed: list[str] = []
    for sweep in sweeps:
        config = sweep.config
        try:
            check_output(config.output_folder(config.site.name))
            one = sweep.study()
            trained, selection = one.run(sweep.jobs, None, config.evaluate, config.rerun, sweep.through(launcher))
        except WindexpError as error:
            if len(sweeps) == 1:
                raise
            log.error(f"{config.site.name}: {error}")
            failed.append(f"the study of {config.site.name}")
            continue
        failed += trained.failed
        finished += [selection.result] if selection.result else []
        folder = config.output_folder(selection.record.site)
        if len(sweeps) > 1 and config.output:
            folder /= selection.record.site
        results.show_selection(selection)
        stores.show_links(one.site.store, trained.experiment, selection.version)
        _show_result(selection, folder, sweep.arguments, config)
    if len(sweeps) > 1:
        results.show_sites(finished)
    return _exit_code(failed)


def train(arguments: Arguments, launcher: Launcher) -> int:
    failed = []
    for sweep in SiteSweep.all_of(arguments, follows_sweep_lines=False):
        one = sweep.study()
        trained = one.train(sweep.jobs, None, sweep.config.rerun, sweep.through(launcher))
        failed += trained.failed
        terminal.say(f"\n{len(trained.runs)} of {counted(len(sweep.jobs), 'run')} finished in {trained.experiment}.")
        stores.show_links(one.site.store, trained.experiment)
        terminal.say(f"Next: {sweep.arguments.next_command('select')}")
    return _exit_code(failed)


def _exit_code(failed: list[str]) -> int:
    if failed:
        log.error(f"{len(failed)} failed: {', '.join(failed)}. The rest finished and is kept.")
    return 1 if failed else 0


def tune(arguments: Arguments) -> None:
    config = arguments.config()
    one = _study(arguments, config)
    best = one.tune(config.job, None, **dict(config.tune))
    terminal.say(f"\nThe trials and the best run are in {best.experiment}.")
    stores.show_links(one.site.store, best.experiment)
    terminal.say(f"Next: {arguments.next_command('select')}")


def select(arguments: Arguments) -> None:
    config = arguments.config()
    check_output(config.output_folder(config.site.name))
    one = _study(arguments, config)
    selection = one.select()
    results.show_selection(selection)
    stores.show_links(one.site.store, version=selection.version)
    _show_result(selection, config.output_folder(selection.record.site), arguments, config)


def _show_result(selection: Selection, folder: Path, arguments: Arguments, config: Config) -> None:
    if selection.result:
        results.show_result(selection.result, selection.write(folder), arguments, config.site.source.fetches)
    else:
        results.show_unscored(selection, selection.write(folder), arguments)


def evaluate(arguments: Arguments) -> None:
    config = arguments.config()
    check_output(config.output_folder(config.site.name))
    one = _study(arguments, config)
    result = one.evaluate(config.version)
    stores.show_links(one.site.store, version=result.version)
    results.show_result(
        result, result.write(config.output_folder(result.metrics.site)), arguments, config.site.source.fetches
    )


def backtest(arguments: Arguments) -> None:
    (sweep,) = SiteSweep.all_of(arguments, follows_sweep_lines=True)
    config = sweep.config
    check_output(config.output_folder(config.site.name))
    result = sweep.study().backtest(sweep.jobs, folds=config.backtest.folds)
    results.show_backtest(result, result.write(config.output_folder(result.metrics.site)))
    of_jobs = (override for override in arguments.typed if group_of(override) in JOB_GROUPS)
    terminal.say(f"Next: {arguments.next_command('study', *of_jobs)}")
