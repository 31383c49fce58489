"""The commands on a site's data and on its registered model."""

import logging
from pathlib import Path
from typing import NamedTuple

from windexp.api.config import Config
from windexp.api.model import load
from windexp.api.site import Site
from windexp.cli import results, summaries, terminal
from windexp.cli.arguments import Arguments
from windexp.operation.forecast import IssuedForecast
from windexp.report.files import check_output

log = logging.getLogger(__name__)

ALARM = 3


class SiteResult(NamedTuple):
    site: str
    folder: str
    code: int
    cells: dict[str, str]


def _site(arguments: Arguments, config: Config | None = None, writes_files: bool = True) -> tuple[Site, Config]:
    config = config or arguments.config()
    if writes_files:
        check_output(config.output_folder(config.site.name))
    return Site.of(config.site, arguments.overrides), config


def _own_folder(config: Config, site: str) -> Path:
    return config.output_folder(site) / site if config.output else config.output_folder(site)


def fetch(arguments: Arguments) -> None:
    site, config = _site(arguments, writes_files=False)
    results.show_fetched(site.fetch(), config.site.source)
    terminal.say(f"Next: {arguments.next_command('inspect')}")


def inspect(arguments: Arguments) -> None:
    site, config = _site(arguments)
    inspection = site.inspect(config.horizon.hours, config.split, config.units)
    results.show_inspection(inspection, inspection.write(config.output_folder(inspection.record.site)))
    terminal.say(f"Next: {arguments.next_command('study', 'evaluate=false')}")


def _issue(arguments: Arguments, config: Config) -> tuple[str, IssuedForecast]:
    site, _ = _site(arguments, config)
    model = load(site, config.version)
    horizons = config.horizon.hours if arguments.names_horizons and not config.horizon.day_ahead else []
    return model.site, model.issue(
        config.issue_time, horizons, config.units, config.thresholds, config.scenarios, config.scenario_seed
    )


def forecast(arguments: Arguments) -> None:
    config = arguments.config()
    site, issued = _issue(arguments, config)
    results.show_forecast(issued, issued.write(config.output_folder(site)))
    terminal.say(f"Next, once observations have arrived: {arguments.next_command('verify')}")


def forecast_among_many(arguments: Arguments, config: Config) -> SiteResult:
    site, issued = _issue(arguments, config)
    issued.write(folder := _own_folder(config, site))
    return SiteResult(site, str(folder), 0, summaries.of_forecast(issued))


def downscale(arguments: Arguments) -> None:
    site, config = _site(arguments)
    model, horizons = load(site, config.version), config.horizon.hours if arguments.names_horizons else None
    downscaled = model.downscale(config.issue_time, horizons, config.units, config.thresholds, **dict(config.downscale))
    results.show_downscaled(downscaled, downscaled.write(config.output_folder(model.site)))


def explain(arguments: Arguments) -> None:
    site, config = _site(arguments)
    model = load(site, config.version)
    explanation = model.explain(config.issue_time, config.units, **dict(config.explain))
    results.show_explanation(explanation, explanation.write(config.output_folder(model.site)))


def verify(arguments: Arguments) -> int:
    site, config = _site(arguments)
    verification = site.verify(config.units, **dict(config.verify))
    champion = verification.champion
    results.show_verification(verification, verification.write(config.output_folder(champion.site)))
    for alarm in verification.alarms:
        log.error(alarm)
    by_station = champion.held_out["test"].held_out_stations
    retrain = ["split=stations", "split.new_snapshot=true", "evaluate=false"] if by_station else ["split=next"]
    if champion.unscored:
        retrain = []
    if champion.schedule.day_ahead:
        retrain += ["horizon=day_ahead", f"issue.times=[{','.join(champion.issue.times)}]"]
        retrain += [f"issue.timezone={champion.issue.timezone}"]
    elif champion.horizons != config.horizon.hours:
        retrain.append(f"horizon.hours=[{','.join(map(str, champion.horizons))}]")
    terminal.say(f"Next, to retrain: {arguments.next_command('study', *retrain)}")
    return ALARM if verification.alarms else 0


def verify_among_many(arguments: Arguments, config: Config) -> SiteResult:
    verification = _site(arguments, config)[0].verify(config.units, **dict(config.verify))
    site = verification.champion.site
    verification.write(folder := _own_folder(config, site))
    for alarm in verification.alarms:
        log.error(alarm)
    return SiteResult(site, str(folder), ALARM if verification.alarms else 0, summaries.of_verification(verification))


def promote(arguments: Arguments) -> None:
    site, config = _site(arguments, writes_files=False)
    site.promote(config.version, config.reason, config.allow_loss)
    terminal.say(f"Next: {arguments.next_command('forecast')}")
