"""Archived forecasts from Open-Meteo's Previous Runs API."""

from datetime import date

import pandas as pd
import requests

from windexp.data.providers.archive import Archive
from windexp.data.providers.point import FINAL_AFTER, Point
from windexp.data.providers.wind_levels import family_levels, wind_levels
from windexp.data.readers.previous_runs import from_json
from windexp.progress import progress

ARCHIVE_START = date(2024, 1, 1)
PIECE_DAYS = 120
LAST_DAY = {"icon_eu": 4, "icon_global": 6, "arpege": 3, "arome": 1}


def fetch_previous_runs(archive: Archive, point: Point, start: date, days: int, delay_hours: float) -> None:
    model, now, delay = point.model, pd.Timestamp.now("UTC"), pd.Timedelta(hours=delay_hours)
    first, today = pd.Timestamp(max(start, ARCHIVE_START), tz="UTC"), now.normalize()
    counts = _value_counts(archive.table("forecasts"), model)
    if not (levels := wind_levels(archive, point, first, has_rows=len(counts) > 0)):
        return
    last_day = min([days, *(day for part, day in LAST_DAY.items() if part in model)])
    columns = [f"{name}_previous_day{day}" for name in point.variables(levels) for day in range(1, last_day + 1)]
    mark = f"open-meteo/{model}/{days}/{point.cells_km}" + ("" if levels == family_levels(model) else f"/{levels}")

    def parse(response: requests.Response) -> pd.DataFrame:
        return from_json(response.json(), model, point.station.height)

    for since, until in archive.pending(mark, first, today + pd.Timedelta(days=days + 1), PIECE_DAYS, counts):
        progress(f"Fetching {model} for {point.station.station} from {since:%Y-%m-%d}")
        dates = {"start_date": f"{since:%Y-%m-%d}", "end_date": f"{until - pd.Timedelta(days=1):%Y-%m-%d}"}
        rows = point.with_cells(columns, dates, (until - since).days, parse)
        if len(rows):
            # Until a run is published, an older one stands in its place.
            _store(archive, rows[rows.init_time + delay <= now].assign(station=point.station.station), model)
        archive.set_final(mark, first, min(until, today - FINAL_AFTER - delay).normalize())


def _value_counts(stored: pd.DataFrame | None, model: str) -> pd.Series:
    return pd.Series() if stored is None else stored[stored.model == model].set_index("valid_time").count(axis=1)


def _store(archive: Archive, rows: pd.DataFrame, model: str) -> None:
    """A day that the answer has values for is replaced whole. One that it lacks is an outage, and keeps its rows."""

    def days_by_lead(table: pd.DataFrame) -> pd.MultiIndex:
        return pd.MultiIndex.from_arrays([table.valid_time.dt.floor("D"), table.valid_time - table.init_time])

    archive.replace(
        "forecasts", rows, lambda stored: (stored.model == model) & days_by_lead(stored).isin(days_by_lead(rows))
    )
