"""What a site's data holds, and what looks wrong in it. No forecast is scored."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from windexp.counts import counted
from windexp.data.hours import HOUR
from windexp.data.quality.faults import LAST_HOUR
from windexp.data.quality.left_out import LeftOut
from windexp.data.tables import Tables
from windexp.data.targets import POWER
from windexp.errors import WindexpError
from windexp.protocol.site import SiteSettings
from windexp.protocol.splitting import SplitSettings, new_split
from windexp.report import words
from windexp.report.display import Displayed
from windexp.report.files import as_json, write_files
from windexp.settings import Units
from windexp.study.preparation import recognise_for_training
from windexp.tracking.store import Store, store_exists
from windexp.verification.faults import InspectionRecord, Suspicion, find_faults


@dataclass(frozen=True, repr=False)
class Inspection(Displayed):
    record: InspectionRecord
    by_month: pd.DataFrame  # the share of station-hours that have a speed, by source and month
    by_lead: pd.DataFrame  # the same over the forecasts' whole span, by weather model and day ahead
    observations: pd.DataFrame
    units: str  # of the page

    @property
    def suspicions(self) -> pd.DataFrame:
        return pd.DataFrame(self.record.suspicions, columns=Suspicion._fields)

    def write(self, folder: str | Path) -> list[Path]:
        """`inspect.html` and `inspect.json`."""
        from windexp.report.inspection import render_inspection

        page = render_inspection(self.record, self.by_month, self.by_lead, self.observations, self.units)
        return write_files(folder, {"inspect.html": page, "inspect.json": as_json(self.record)})

    def _summary(self) -> tuple[list[str], pd.DataFrame]:
        count = counted(len(self.suspicions), "suspicion") if len(self.suspicions) else "no suspicions"
        title = words.titled(f"{self.record.site}: {count}", words.labels(self.record.simulated))
        found = [f"{row.subject} {row.text}." for row in self.suspicions.itertuples()]
        return [title, *found, "The share of hours that are covered, by month:"], self.by_month.T


def inspect(site: SiteSettings, uri: str, asked: SplitSettings, last_horizon: int, units: Units) -> Inspection:
    splits = []
    if store_exists(uri):
        site, records = recognise_for_training(site, Store(uri), asked)
        splits = [pinned.split for pinned in records.splits.all()[-1:]]
    tables = site.read()
    site = site.with_target(tables)
    target = site.rules.target
    if not splits or asked.kind in ("dates", "stations"):
        with suppress(WindexpError):
            splits.append(new_split(site, tables, asked))
    history = site.history(tables, splits[-1] if splits else None)
    suspicions = [
        *find_faults(tables, history, splits),
        *_short_runs(tables, site.delay_hours, last_horizon),
        *_early_runs(tables, site.delay_hours),
    ]
    by_month, by_lead = _coverage(tables, target)
    record = InspectionRecord(
        site=site.name,
        simulated=site.source.simulated,
        suspicions=[suspicion._asdict() for suspicion in suspicions],
        left_out=LeftOut.of(history.asof.quality, tables.stations.station, 0, LAST_HOUR),
        coverage_by_month=by_month.round(3).to_dict("index"),
        coverage_by_day_ahead=by_lead.round(3).to_dict("index"),
        credits=site.source.credits,
    )
    if target == POWER.name:
        return Inspection(record, by_month, by_lead, tables.observations[[target]], site.unit)
    return Inspection(record, by_month, by_lead, tables.observations, units)


def _short_runs(tables: Tables, delay: float, last_horizon: int) -> list[Suspicion]:
    leads = (tables.forecasts.valid_time - tables.forecasts.init_time).groupby(tables.forecasts.model).max()
    if (reach := leads.max() / HOUR - delay) >= last_horizon:
        return []
    text = (
        f"reaches only +{reach:g} h after site.delay_hours={delay:g}: give the study 'horizon.hours=[...]' up to that"
    )
    return [Suspicion("short", leads.idxmax(), text)]


def _early_runs(tables: Tables, delay: float) -> list[Suspicion]:
    early = {model: hours for model, hours in tables.least_delays.items() if hours > delay}
    return [Suspicion("delay", model, f"needs site.delay_hours of {hours:g} or more") for model, hours in early.items()]


def _coverage(tables: Tables, target: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Counted in steps of six hours, the longest that is interpolated, so that a 3-hourly model can be complete."""
    observations, forecasts = tables.observations.dropna(subset=target), tables.forecasts.dropna(subset="wind_speed")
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
