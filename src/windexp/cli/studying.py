"""The commands that make and score a model."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from windexp.cli import terminal
from windexp.cli.configuration import JOB_GROUPS, Arguments, group_of, study_jobs, train_jobs
from windexp.cli.stores import opened
from windexp.errors import WindexpError

if TYPE_CHECKING:
    from windexp.workflow.outputs import Published

log = logging.getLogger(__name__)


def study(arguments: Arguments) -> None:
    plans = [(own, own.config_for_sweep()) for own in arguments.by_site()]
    plans_with_jobs = [(own, config, study_jobs(own, config)) for own, config in plans]
    from windexp.cli import results
    from windexp.cli.launching import train_all
    from windexp.tracking.store import store_errors
    from windexp.workflow import evaluate, outputs, select
    from windexp.workflow.config import scored_hours
    from windexp.workflow.study import start_study

    published: list[Published] = []
    failed: list[str] = []
    for own, config, jobs in plans_with_jobs:
        horizons = scored_hours(jobs)
        with _going_on(config.site.label, failed, len(plans) > 1), store_errors():
            outputs.check_output(config.output_folder)
            current = start_study(config, horizons)
            config = current.site.config
            if len(plans) > 1 and config.output:
                config.output /= config.site.label
            if config.evaluate:
                evaluate.check_before_training(current)
            failed += (own_failures := train_all(current, jobs, own))
            if own_failures and config.evaluate:
                log.warning(
                    "A job failed, so the test stays closed. Mend it and repeat the study, or evaluate without it."
                )
                config.evaluate = False
            selection = select.select(current, horizons)
            results.show_selection(selection)
            evaluation = evaluate.evaluate(current.site, selection.version, current.tables) if config.evaluate else None
            published.append(outputs.publish(current.site, selection.version, evaluation))
            results.show_result(published[-1], current.site, own)
    if len(plans) > 1:
        results.show_sites(published)
    _raise_if_failed(failed)


@contextmanager
def _going_on(site: str, failed: list[str], others_follow: bool) -> Iterator[None]:
    try:
        yield
    except WindexpError as error:
        if not others_follow:
            raise
        log.error(f"{site}: {error}")
        failed.append(f"the study of {site}")


def _raise_if_failed(failed: list[str]) -> None:
    if failed:
        raise WindexpError(f"{len(failed)} failed: {', '.join(failed)}. The rest finished and is kept.")


def train(arguments: Arguments) -> None:
    if not arguments.multirun and len(arguments.expanded()) > 1:
        raise WindexpError("A list of values is a sweep. Add -m to run it.")
    plans = [(own, own.config_for_sweep(), train_jobs(own)) for own in arguments.by_site()]
    from windexp.cli.launching import train_all
    from windexp.tracking.store import store_errors
    from windexp.workflow.config import scored_hours
    from windexp.workflow.study import start_study

    failed = []
    for own, config, jobs in plans:
        with store_errors():
            current = start_study(config, scored_hours(jobs))
            own_failures = train_all(current, jobs, own)
        failed += own_failures
        terminal.say(
            f"\n{len(jobs) - len(own_failures)} of {len(jobs)} runs finished in {current.site.runs.experiment}."
        )
        terminal.say(f"Compare them with `windexp ui`.\nNext: {own.repeated('select')}")
    _raise_if_failed(failed)


def tune(arguments: Arguments) -> None:
    config = arguments.config()
    config.job.build()
    from windexp.tracking.store import store_errors
    from windexp.workflow import tune
    from windexp.workflow.study import start_study

    tune.check_space(config.model)
    with store_errors():
        current = start_study(config, config.horizon.hours)
        log.info(tune.tune(current, config.job).line)
    terminal.say(
        f"\nThe trials and the best run are in {current.site.runs.experiment}.\nNext: {arguments.repeated('select')}"
    )


def select(arguments: Arguments) -> None:
    config = arguments.config()
    from windexp.cli import results
    from windexp.workflow import evaluate, outputs, select
    from windexp.workflow.study import resume_study

    outputs.check_output(config.output_folder)
    with opened(config, for_training=True) as current:
        selection = select.select(resume_study(current), arguments.chosen_hours(config))
        results.show_selection(selection)
        evaluation = evaluate.stored_evaluation(current, selection.version)
        results.show_result(outputs.publish(current, selection.version, evaluation), current, arguments)


def evaluate(arguments: Arguments) -> None:
    config = arguments.config()
    from windexp.cli import results
    from windexp.workflow import evaluate, outputs

    outputs.check_output(config.output_folder)
    with opened(config, config.version) as site:
        version = evaluate.newest_selection(site)
        results.show_result(outputs.publish(site, version, evaluate.evaluate(site, version)), site, arguments)


def backtest(arguments: Arguments) -> None:
    config = arguments.config_for_sweep()
    jobs = study_jobs(arguments, config)
    if config.split.kind == "stations":
        raise WindexpError("A split by station is cross-validated already. Use `windexp study evaluate=false`.")
    from windexp.cli import results
    from windexp.tracking.store import store_errors
    from windexp.workflow import backtest, outputs
    from windexp.workflow.config import scored_hours
    from windexp.workflow.study import start_study

    outputs.check_output(config.output_folder)
    with store_errors():
        current = start_study(config, scored_hours(jobs))
        results.show_backtest(backtest.backtest(current, jobs), config.units)
    terminal.say(f"Next: {arguments.repeated('study', *(o for o in arguments.typed if group_of(o) in JOB_GROUPS))}")
