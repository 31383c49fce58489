"""A forecast from the registered model and the site's current data."""

import logging
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from windexp.data.wind import PER_METRE_PER_SECOND
from windexp.models.predictions import with_probabilities
from windexp.models.predictor import SELECTED
from windexp.progress import progress
from windexp.tracking.registry import Version
from windexp.workflow.outputs import staged
from windexp.workflow.site import Site

log = logging.getLogger(__name__)


@dataclass
class Forecast:
    version: Version
    table: pd.DataFrame
    files: list[Path]


def forecast(site: Site) -> Forecast:
    config = site.config
    version = site.registry.get(config.version or "champion")
    progress("Reading the data")
    tables = config.site.source.read()
    progress(f"Loading {version}")
    model = site.registry.load(version)
    now = tables.observations.time.max() if site.simulated else pd.Timestamp.now("UTC")
    issue_time = pd.Timestamp(config.issue_time or now).floor("h")
    issues = pd.DataFrame(model.predictor.stations)[["station"]].assign(issue_time=issue_time)
    table = model.forecast(tables.observations, tables.forecasts, issues, (), [SELECTED])[SELECTED]
    table = with_probabilities(table, config.thresholds, PER_METRE_PER_SECOND[config.units])
    with staged(config.output_folder) as folder:
        table.to_csv(folder / "forecast.csv", index=False)
    return Forecast(version, table, [config.output_folder / "forecast.csv"])
