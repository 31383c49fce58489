"""What a site's data holds, and what looks wrong in it. No forecast is scored."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from windexp.data.hours import HOUR
from windexp.data.quality.faults import LAST_HOUR
from windexp.data.quality.left_out import LeftOut
from windexp.data.tables import Tables
from windexp.errors import WindexpError
from windexp.tracking.store import Store, store_exists
from windexp.verification.faults import Suspicion, find_faults
from windexp.workflow.config import Config
from windexp.workflow.outputs import staged, write_json
from windexp.workflow.recognition import open_site
from windexp.workflow.site import history_of, read_source
from windexp.workflow.splitting import new_split


@dataclass
class Inspection:
    by_month: pd.DataFrame  # the share of station-hours that have a speed, by source and month
    by_lead: pd.DataFrame  # the same over the forecasts' whole span, by weather model and day ahead
    suspicions: list[Suspicion]
    simulated: bool
    files: list[Path]


def inspect(config: Config) -> Inspection:
    from windexp.report.inspection import render_inspection

    site = open_site(config, Store(), for_training=True) if store_exists() else None
    config = site.config if site else config
    tables, source = read_source(config), config.site.source
    splits = [pinned.split for pinned in site.splits.all()[-1:]] if site else []
    if not splits or config.split.kind in ("dates", "stations"):
        with suppress(WindexpError):
            splits.append(new_split(config, tables))
    history = history_of(tables, config, splits[-1] if splits else None)
    suspicions = find_faults(tables, history, splits) + _short_runs(tables, config) + _early_runs(tables, config)
    by_month, by_lead = _coverage(tables)
    record = {
        "format": 1,
        "site": config.site.label,
        "simulated": source.simulated,
        "suspicions": [suspicion._asdict() for suspicion in suspicions],
        "left_out": LeftOut.of(history.asof.quality, tables.stations.station, 0, LAST_HOUR).model_dump(),
        "coverage_by_month": by_month.round(3).to_dict("index"),
        "coverage_by_day_ahead": by_lead.round(3).to_dict("index"),
        "credits": source.credits,
    }
    with staged(config.output_folder) as folder:
        write_json(folder / "inspect.json", record)
        page = render_inspection(record, by_month, by_lead, tables.observations, config.units)
        (folder / "inspect.html").write_text(page, encoding="utf-8")
    files = [config.output_folder / name for name in ("inspect.html", "inspect.json")]
    return Inspection(by_month, by_lead, suspicions, source.simulated, files)


def _short_runs(tables: Tables, config: Config) -> list[Suspicion]:
    leads = (tables.forecasts.valid_time - tables.forecasts.init_time).groupby(tables.forecasts.model).max()
    delay = config.site.delay_hours
    if (reach := leads.max() / HOUR - delay) >= max(config.horizon.hours):
        return []
    text = (
        f"reaches only +{reach:g} h after site.delay_hours={delay:g}: give the study 'horizon.hours=[...]' up to that"
    )
    return [Suspicion("short", leads.idxmax(), text)]


def _early_runs(tables: Tables, config: Config) -> list[Suspicion]:
    early = {model: hours for model, hours in tables.least_delays.items() if hours > config.site.delay_hours}
    return [Suspicion("delay", model, f"needs site.delay_hours of {hours:g} or more") for model, hours in early.items()]


def _coverage(tables: Tables) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Counted in steps of six hours, the longest that is interpolated, so that a 3-hourly model can be complete."""
    observations, forecasts = (table.dropna(subset="wind_speed") for table in (tables.observations, tables.forecasts))
    stations = len(tables.stations)
    observed = pd.DataFrame(
        {"station": observations.station, "step": observations.time.dt.ceil("h"), "source": "observations"}
    )
    day = (forecasts.valid_time - forecasts.init_time).dt.days
    forecast = pd.DataFrame(
        {"station": forecasts.station, "step": forecasts.valid_time.dt.floor("6h"), "source": forecasts.model}
    )
    first, last = min(observed.step.min(), forecast.step.min()), max(observed.step.max(), forecast.step.max())
    hours = _month(pd.Series(pd.date_range(first, last, freq="h"))).value_counts().sort_index()
    rows = [steps.drop_duplicates() for steps in (observed, forecast)]
    counts = [
        steps.groupby(["source", _month(steps.step)]).size().unstack() * size
        for steps, size in zip(rows, (1, 6), strict=True)
    ]
    by_month = pd.concat(counts).reindex(columns=hours.index).fillna(0) / hours / stations
    steps = forecast.assign(day=day).drop_duplicates().groupby(["source", "day"]).size().unstack(fill_value=0)
    return by_month.clip(upper=1), steps / forecast.step.nunique() / stations


def _month(times: pd.Series) -> pd.Series:
    return pd.Series(times.dt.tz_localize(None).to_numpy("datetime64[M]").astype(str), times.index)
