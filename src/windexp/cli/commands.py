"""What each command does. Heavy modules are imported only after the config has been checked."""

import logging
import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from omegaconf import OmegaConf

from windexp.cli import terminal
from windexp.cli.configuration import JOB_GROUPS, Arguments, group_of, key_of, study_jobs, train_jobs
from windexp.cli.main import COMMANDS
from windexp.errors import WindexpError

if TYPE_CHECKING:
    from windexp.workflow.config import Config
    from windexp.workflow.outputs import Published
    from windexp.workflow.site import Site

log = logging.getLogger(__name__)

DROPPED = 3
GROUPS = ("site", "split", "model", "horizon", "seed", "experiment")


def run(command: str, words: Sequence[str]) -> int | None:
    if command == "ui":
        ui(words)
        return 0
    arguments = Arguments.parse(words)
    if arguments.help:
        terminal.say(f"windexp {command} [key=value ...]\n\n{COMMANDS[command]}.\n\nGroups, chosen as group=option:")
        for group in GROUPS:
            terminal.say(f"  {group}: {', '.join(arguments.options(group))}")
        terminal.say("\nSettings, changed as key.subkey=value (`--cfg job` shows them all):")
    if arguments.help or arguments.show_config:
        values = arguments.compose()
        hidden = ("baselines", "questions") if arguments.help else ()
        terminal.say(OmegaConf.to_yaml(OmegaConf.masked_copy(values, [str(k) for k in values if k not in hidden])))
        return 0
    return STEPS[command](arguments)


@contextmanager
def opened(config: "Config") -> Iterator["Site"]:
    from windexp.tracking.store import Store, store_errors
    from windexp.workflow.site import Site

    with store_errors():
        yield Site(config, Store())


def study(arguments: Arguments) -> None:
    plans = [(own, own.config_for_sweep()) for own in arguments.by_site()]
    plans_with_jobs = [(own, config, study_jobs(own, config)) for own, config in plans]
    from windexp.cli import results
    from windexp.cli.launching import train_all
    from windexp.tracking.store import store_errors
    from windexp.workflow import evaluate, outputs, select, site

    published: list[Published] = []
    failed: list[str] = []
    for own, config, jobs in plans_with_jobs:
        if len(plans) > 1 and config.output:
            config.output /= config.site.label
        horizons = sorted({hours for job in jobs for hours in job.horizon.hours})
        with _going_on(config.site.label, failed, len(plans) > 1), store_errors():
            outputs.check_output(config.output_folder)
            current = site.start_study(config, horizons)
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
    from windexp.workflow.site import start_study

    failed = []
    for own, config, jobs in plans:
        with store_errors():
            current = start_study(config, sorted({hours for job in jobs for hours in job.horizon.hours}))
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
    from windexp.workflow import site, tune

    tune.check_space(config.model)
    with store_errors():
        current = site.start_study(config, config.horizon.hours)
        log.info(tune.tune(current, config.job).line)
    terminal.say(
        f"\nThe trials and the best run are in {current.site.runs.experiment}.\nNext: {arguments.repeated('select')}"
    )


def select(arguments: Arguments) -> None:
    config = arguments.config()
    from windexp.cli import results
    from windexp.workflow import evaluate, outputs, select, site

    outputs.check_output(config.output_folder)
    with opened(config) as current:
        selection = select.select(site.resume_study(current), arguments.chosen_hours(config))
        results.show_selection(selection)
        evaluation = evaluate.stored_evaluation(current, selection.version)
        results.show_result(outputs.publish(current, selection.version, evaluation), current, arguments)


def evaluate(arguments: Arguments) -> None:
    config = arguments.config()
    from windexp.cli import results
    from windexp.workflow import evaluate, outputs

    outputs.check_output(config.output_folder)
    with opened(config) as site:
        version = evaluate.newest_selection(site)
        results.show_result(outputs.publish(site, version, evaluate.evaluate(site, version)), site, arguments)


def backtest(arguments: Arguments) -> None:
    config = arguments.config_for_sweep()
    jobs = study_jobs(arguments, config)
    from windexp.cli import results
    from windexp.tracking.store import store_errors
    from windexp.workflow import backtest, outputs, site

    outputs.check_output(config.output_folder)
    with store_errors():
        current = site.start_study(config, sorted({hours for job in jobs for hours in job.horizon.hours}))
        results.show_backtest(backtest.backtest(current, jobs), config.units)
    terminal.say(f"Next: {arguments.repeated('study', *(o for o in arguments.typed if group_of(o) in JOB_GROUPS))}")


def forecast(arguments: Arguments) -> None:
    config = arguments.config()
    from windexp.cli import results
    from windexp.workflow import forecast

    with opened(config) as site:
        results.show_forecast(forecast.forecast(site), config.units)
    terminal.say(f"Next, once observations have arrived: {arguments.repeated('verify')}")


def downscale(arguments: Arguments) -> None:
    config = arguments.config()
    from windexp.cli import results
    from windexp.workflow import downscale

    with opened(config) as site:
        results.show_downscaled(downscale.downscale(site, arguments.chosen_hours(config)), config.units)


def explain(arguments: Arguments) -> None:
    # A registered version holds its models by name, so `model=a,b` needs no config of theirs.
    typed = [f"explain.models=[{o.partition('=')[2]}]" if key_of(o) == "model" else o for o in arguments.typed]
    config = arguments.with_overrides(typed).config()
    from windexp.cli import results
    from windexp.workflow import explain

    with opened(config) as site:
        results.show_explanation(explain.explain(site), config.units)


def fetch(arguments: Arguments) -> None:
    for own in arguments.by_site():
        config = own.config()
        source = config.site.source
        if not source.fetch_terrain() and not source.fetches:
            raise WindexpError("This site has nothing to fetch. Choose site=meteofrance, airport, mast or network.")
        source.fetch(config.site.delay_hours)
        tables = source.read()
        seen, runs = tables.observations.dropna(subset="wind_speed"), tables.forecasts
        spans = [("observations", seen.time), *runs.groupby("model").valid_time]
        rows = [(name, f"{len(t):,}", f"{t.min():%Y-%m-%d}", f"{t.max():%Y-%m-%d %H:%M}") for name, t in spans]
        terminal.show_table(
            f"The tables in {getattr(source, 'folder', 'the source')}", ["source", "rows", "from", "to (UTC)"], rows
        )
        terminal.say(f"{' '.join(source.credits)}\nNext: {own.repeated('inspect')}")


def inspect(arguments: Arguments) -> None:
    config = arguments.config()
    from windexp.cli import results
    from windexp.tracking.store import store_errors
    from windexp.workflow import inspect

    with store_errors():
        results.show_inspection(inspect.inspect(config))
    terminal.say(f"Next: {arguments.repeated('study', 'evaluate=false')}")


def verify(arguments: Arguments) -> int:
    config = arguments.config()
    from windexp.cli import results
    from windexp.workflow import verify

    with opened(config) as site:
        verification = verify.verify(site)
    results.show_verification(verification, config.units)
    for alarm in verification.record["alarms"]:
        log.error(alarm)
    terminal.say(f"Next, to retrain: {arguments.repeated('study', 'split=next')}")
    return DROPPED if verification.record["alarms"] else 0


def promote(arguments: Arguments) -> None:
    config = arguments.config()
    from windexp.workflow import promote

    with opened(config) as site:
        promote.promote(site)
    terminal.say(f"Next: {arguments.repeated('forecast')}")


def migrate(arguments: Arguments) -> None:
    from windexp.tracking import migration
    from windexp.tracking.store import Store, local_uri, store_errors, store_uri

    if arguments.typed or store_uri() == local_uri():
        raise WindexpError(
            "Set MLFLOW_TRACKING_URI to the store to copy to, and run `windexp migrate` with no settings."
        )
    with store_errors():
        migration.migrate(Store(local_uri()), Store(create=True))
    terminal.say("The local store is as it was. Keep MLFLOW_TRACKING_URI set from now on.\nNext: windexp ui")


def ui(options: Sequence[str]) -> None:
    from windexp.tracking.store import Store, store_errors

    with store_errors():
        store = Store()
    if store.uri.startswith(("http://", "https://")):
        return terminal.say(f"That server has its own UI: open {store.shown}")
    terminal.say("Starting MLflow, by default on http://127.0.0.1:5000. Stop it with Ctrl+C.")
    # The address goes by environment, as a password in it would show in the list of processes.
    quiet = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    environment = quiet | dict(os.environ) | {"MLFLOW_BACKEND_STORE_URI": store.uri}
    folder = store.file.parent if store.file else None
    sys.stdout.flush()
    if subprocess.call(
        [sys.executable, "-m", "mlflow", "server", "--workers", "1", *options], env=environment, cwd=folder
    ):
        raise WindexpError("MLflow stopped with an error. If the port is taken, add --port 5001.")
    return None


STEPS: dict[str, Callable[[Arguments], int | None]] = {
    step.__name__: step
    for step in (
        fetch,
        inspect,
        study,
        train,
        tune,
        select,
        evaluate,
        backtest,
        forecast,
        downscale,
        explain,
        verify,
        promote,
        migrate,
    )
}
