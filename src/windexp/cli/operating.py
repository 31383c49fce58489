"""The commands on a site's data and on its registered model."""

import logging

from windexp.cli import terminal
from windexp.cli.configuration import Arguments, key_of
from windexp.cli.stores import opened
from windexp.errors import WindexpError

log = logging.getLogger(__name__)

DROPPED = 3


def forecast(arguments: Arguments) -> None:
    config = arguments.config()
    from windexp.cli import results
    from windexp.workflow import forecast

    with opened(config, config.version or "champion") as site:
        results.show_forecast(forecast.forecast(site, arguments.chosen_hours(config)), config.units)
    terminal.say(f"Next, once observations have arrived: {arguments.repeated('verify')}")


def downscale(arguments: Arguments) -> None:
    config = arguments.config()
    from windexp.cli import results
    from windexp.workflow import downscale

    with opened(config, config.version or "champion") as site:
        results.show_downscaled(downscale.downscale(site, arguments.chosen_hours(config)), config.units)


def explain(arguments: Arguments) -> None:
    # A registered version holds its models by name, so `model=a,b` needs no config of theirs.
    typed = [f"explain.models=[{o.partition('=')[2]}]" if key_of(o) == "model" else o for o in arguments.typed]
    config = arguments.with_overrides(typed).config()
    from windexp.cli import results
    from windexp.workflow import explain

    with opened(config, config.version or "champion") as site:
        results.show_explanation(explain.explain(site), config.units)


def fetch(arguments: Arguments) -> None:
    for own in arguments.by_site():
        config = own.config()
        from windexp.tracking.store import store_exists

        if store_exists():
            with opened(config) as site:
                config = site.config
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

    with opened(config, "champion") as site:
        verification = verify.verify(site)
        champion = site.registry.get("champion")
        by_station, horizons = site.split_of(champion).by_station, site.selection(champion)["horizons"]
    again = ["split=stations", "split.new_snapshot=true", "evaluate=false"] if by_station else ["split=next"]
    if horizons != config.horizon.hours:
        again.append(f"horizon.hours=[{','.join(map(str, horizons))}]")
    results.show_verification(verification, config.units)
    for alarm in verification.record["alarms"]:
        log.error(alarm)
    terminal.say(f"Next, to retrain: {arguments.repeated('study', *again)}")
    return DROPPED if verification.record["alarms"] else 0


def promote(arguments: Arguments) -> None:
    config = arguments.config()
    from windexp.workflow import promote

    with opened(config) as site:
        promote.promote(site)
    terminal.say(f"Next: {arguments.repeated('forecast')}")
