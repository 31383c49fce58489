"""A forecast from the registered model and the site's current data."""

import logging
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from windexp.data.tables import Tables
from windexp.data.wind import PER_METRE_PER_SECOND
from windexp.errors import WindexpError
from windexp.models.input_checks import input_notes
from windexp.models.predictions import KEYS, with_probabilities
from windexp.models.predictor import SELECTED
from windexp.progress import progress
from windexp.samples.hours import hour_of
from windexp.tracking.forecast_log import ForecastLog
from windexp.tracking.registry import Version
from windexp.verification.comparison import records
from windexp.workflow.outputs import check_output, in_units, staged, write_csv, write_json
from windexp.workflow.site import Site, read_source, try_to_fetch

log = logging.getLogger(__name__)

FILES = ("forecast.csv", "forecast.json", "forecast.png")


@dataclass
class Forecast:
    version: Version
    table: pd.DataFrame  # in m/s
    files: list[Path]


def current_inputs(site: Site, version: Version) -> tuple[Tables, pd.Timestamp, list[str]]:
    """The site's data and the issue time; and what went wrong in updating the data, if anything."""
    config, source = site.config, site.config.site.source
    site.check_reading(version)
    issue_time = pd.Timestamp(config.issue_time or source.now()).floor("h")
    if issue_time > pd.Timestamp.now("UTC") and not source.simulated:
        raise WindexpError(
            f"The issue time {issue_time:%Y-%m-%d %H:%M} UTC has not come yet. Leave issue_time out for now."
        )
    faults = [] if config.issue_time else try_to_fetch(config)
    return read_source(config), issue_time, faults


def forecast(site: Site, wanted: list[int] | None = None) -> Forecast:
    """Every hour that the model serves, which has to include the `wanted` ones."""
    config = site.config
    check_output(config.output_folder)
    version = site.registry.get(config.version or "champion")
    tables, issue_time, missing = current_inputs(site, version)
    progress(f"Loading {version}")
    model = site.registry.load(version)
    issues = pd.DataFrame(model.predictor.stations)[["station"]].assign(issue_time=issue_time)
    if not issues.station.isin(tables.stations.station).any():
        raise WindexpError(
            f"{version} is for {', '.join(issues.station[:3])}, which this data lacks. Give `forecast` the "
            "site of its study."
        )
    if beyond := set(wanted or ()) - set(model.predictor.horizons):
        raise WindexpError(f"{version} has no +{min(beyond)} h. Leave the horizon out, or run a study with it.")
    methods = [method for method in (SELECTED, "raw") if method in model.predictor.methods]
    forecasts = model.forecast(tables.observations, tables.forecasts, issues, (), methods)
    table, raw = forecasts[SELECTED], forecasts.get("raw", forecasts[SELECTED].head(0))
    missing += input_notes(model.predictor, tables.observations, tables.forecasts, issues.station, issue_time)
    if unreached := len(issues) * len(model.predictor.horizons) - len(table):
        missing.append(f"No published run reaches {unreached} of the hours, which are left out.")
    for line in missing:
        log.warning(line)
    logged = table.merge(raw[[*KEYS, "wind_speed"]].rename(columns={"wind_speed": "raw_wind_speed"}), how="left")
    logged["out_of_sample"] = hour_of(issue_time) >= model.predictor.fitted_until
    ForecastLog(site.store, site.name).add(logged, version, live=not config.issue_time, missing=missing)
    table = with_probabilities(table, config.thresholds, PER_METRE_PER_SECOND[config.units])
    _write(site, version, table, missing)
    return Forecast(version, table, [config.output_folder / name for name in FILES])


def _write(site: Site, version: Version, table: pd.DataFrame, missing: list[str]) -> None:
    from windexp.report.canvas import Canvas, png, styled
    from windexp.report.series import fan

    config, simulated, credits = site.config, bool(table.simulated.any()), site.config.site.source.credits
    canvas = Canvas(config.units, ["simulated data"] * simulated)
    rows = in_units(table, config.units)
    about = {"format": 1, "model": version.name, "version": version.number, "issue_time": rows.issue_time.iloc[0]}
    about |= {"units": config.units, "simulated": simulated, "missing": missing, "credits": credits}
    with staged(config.output_folder) as folder, styled():
        write_csv(folder / FILES[0], rows)
        write_json(folder / FILES[1], about | {"predictions": records(rows.drop(columns=["units", "simulated"]))})
        footnote = " ".join([*missing[:2], *credits])
        (folder / FILES[2]).write_bytes(png(fan(canvas, table, str(version), config.thresholds, footnote)))
