"""A forecast from the registered model and the site's current data."""

import logging
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from windexp.data.hours import HOUR, hour_of
from windexp.data.places import named
from windexp.data.quality.assessment import assess
from windexp.data.quality.left_out import LeftOut
from windexp.data.tables import Tables
from windexp.data.wind import PER_METRE_PER_SECOND
from windexp.errors import WindexpError
from windexp.models.input_checks import quality_notes
from windexp.models.predictions import KEYS, with_probabilities
from windexp.models.predictor import SELECTED, Forecasts
from windexp.models.request import refuse_times_without_zone
from windexp.tracking.forecast_log import ForecastLog
from windexp.tracking.loading import LoadedModel
from windexp.tracking.registry import Version
from windexp.verification.comparison import records
from windexp.workflow.config import Config
from windexp.workflow.outputs import check_output, in_units, staged, write_csv, write_json
from windexp.workflow.site import Site, read_source, try_to_fetch

log = logging.getLogger(__name__)

FILES = ("forecast.csv", "forecast.json", "forecast.png")


@dataclass
class Forecast:
    version: Version
    table: pd.DataFrame  # in m/s
    files: list[Path]


def asked_issue_time(config: Config) -> pd.Timestamp | None:
    if config.issue_time is None:
        return None
    time = pd.Timestamp(config.issue_time)
    refuse_times_without_zone(pd.Series([time], name="issue_time"), config.site.source.local_timezone)
    return (time.tz_convert("UTC") if time.tz else time.tz_localize("UTC")).floor("h")


def current_inputs(site: Site, version: Version) -> tuple[Tables, pd.Timestamp, list[str]]:
    """The site's data and the issue time; and what went wrong in updating and reading the data, if anything."""
    config, source, delay_hours = site.config, site.config.site.source, site.selection(version)["delay_hours"]
    issue_time = asked_issue_time(config) or source.now().floor("h")
    if issue_time > pd.Timestamp.now("UTC") and not source.simulated:
        raise WindexpError(
            f"The issue time {issue_time:%Y-%m-%d %H:%M} UTC has not come yet. Leave issue_time out for now."
        )
    faults = [] if config.issue_time else try_to_fetch(config, delay_hours)
    tables = read_source(config)
    # Impossible values are as a rule a logger's marks for a gap.
    return (
        tables,
        issue_time,
        faults + [str(omission) for omission in tables.omissions if omission.kind != "impossible"],
    )


def forecast(site: Site, wanted: list[int] | None = None) -> Forecast:
    """Every hour that the model serves, which has to include the `wanted` ones."""
    config = site.config
    check_output(config.output_folder)
    version = site.registry.get(config.version or "champion")
    tables, issue_time, missing = current_inputs(site, version)
    model = site.load(version)
    issues = pd.DataFrame(model.stations)[["station"]].assign(issue_time=issue_time)
    if not issues.station.isin(tables.stations.station).any():
        raise WindexpError(
            f"{version} is for {', '.join(issues.station[:3])}, which this data lacks. Give `forecast` the "
            "site of its study."
        )
    if beyond := set(wanted or ()) - set(model.horizons):
        raise WindexpError(f"{version} has no +{min(beyond)} h. Leave the horizon out, or run a study with it.")
    methods = [method for method in (SELECTED, "raw") if method in model.methods]
    if unknown := sorted(set(tables.forecasts.station.unique()) - set(issues.station)):
        missing.append(
            f"{version} was not trained for {named(pd.Series(unknown))}: no forecast there until you retrain."
        )
    forecasts = _judged_forecasts(site, version, model, tables, issues, methods)
    table = forecasts.predictions[SELECTED]
    raw = forecasts.predictions.get("raw", table.head(0))
    missing = forecasts.notes + missing
    if unreached := len(issues) * len(model.horizons) - len(table):
        missing.append(f"No published run reaches {unreached} of the hours, which are left out.")
    for line in missing:
        log.warning(line)
    logged = table.merge(raw[[*KEYS, "wind_speed"]].rename(columns={"wind_speed": "raw_wind_speed"}), how="left")
    logged["out_of_sample"] = hour_of(issue_time) >= model.fitted_until
    ForecastLog(site.store, site.name).add(logged, version, live=not config.issue_time, missing=missing)
    table = with_probabilities(table, config.thresholds, PER_METRE_PER_SECOND[config.units])
    _write(site, version, table, missing, forecasts.left_out)
    return Forecast(version, table, [config.output_folder / name for name in FILES])


def _judged_forecasts(
    site: Site, version: Version, model: LoadedModel, tables: Tables, issues: pd.DataFrame, methods: list[str]
) -> Forecasts:
    """A version of format 1 judges no input itself, so that is done for it here.

    It gets other inputs only when they have a clear fault, so that on sound data it forecasts as it always has.
    """
    rules = site.config.site.quality_rules
    if model.judges_its_inputs:
        return model.forecast(tables, rules, issues, (), methods)
    selection, issue_time = site.selection(version), issues.issue_time.max()
    delays = selection["delay_hours"], selection["observation_delay_hours"]
    tables = tables.between(issue_time - model.history_hours * HOUR, issue_time)
    quality = assess(tables, site.quality_rules(version), *delays, not site.split_of(version).by_station)
    if not quality.has_clear_fault(tables):
        return model.forecast(tables, rules, issues, (), methods)
    notes = quality_notes(quality, issue_time, *delays)
    try:
        trusted = quality.trusted_tables(tables, hour_of(issue_time - delays[1] * HOUR))
        forecasts = model.forecast(trusted, rules, issues, (), methods)
    except WindexpError as error:
        raise WindexpError(" ".join([*notes, str(error)])) from None
    left_out = LeftOut.of(quality, issues.station, 0, hour_of(issue_time) + 1)
    return Forecasts(forecasts.predictions, notes + forecasts.notes, left_out)


def _write(site: Site, version: Version, table: pd.DataFrame, missing: list[str], left_out: LeftOut) -> None:
    from windexp.report.canvas import Canvas, png, styled
    from windexp.report.series import fan

    config, simulated, credits = site.config, bool(table.simulated.any()), site.config.site.source.credits
    canvas = Canvas(config.units, ["simulated data"] * simulated)
    rows = in_units(table, config.units)
    about = {"format": 1, "model": version.name, "version": version.number, "issue_time": rows.issue_time.iloc[0]}
    about |= {
        "units": config.units,
        "simulated": simulated,
        "missing": missing,
        "left_out": left_out.model_dump(),
        "credits": credits,
    }
    with staged(config.output_folder) as folder, styled():
        write_csv(folder / FILES[0], rows)
        write_json(folder / FILES[1], about | {"predictions": records(rows.drop(columns=["units", "simulated"]))})
        footnote = " ".join([*missing[:2], *credits])
        (folder / FILES[2]).write_bytes(png(fan(canvas, table, str(version), config.thresholds, footnote)))
