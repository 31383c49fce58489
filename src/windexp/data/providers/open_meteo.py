"""Archived forecasts from Open-Meteo's Previous Runs API."""

import logging
import math
import os
from datetime import date
from typing import Any

import pandas as pd
from pydantic import BaseModel, ConfigDict, Field

from windexp.data.places import METRES_PER_DEGREE
from windexp.data.providers.archive import Archive
from windexp.data.providers.http import Client, Refused, RetryPolicy
from windexp.data.publication import check_delay, previous_runs_delay
from windexp.data.readers import previous_runs
from windexp.errors import WindexpError
from windexp.progress import progress

log = logging.getLogger(__name__)

CREDIT = "Weather data by Open-Meteo.com (https://open-meteo.com), CC BY 4.0."
FREE_URL = "https://previous-runs-api.open-meteo.com/v1/forecast"
FREE_LIMITS = ((60, 600), (3600, 5000))
ARCHIVE_START = date(2024, 1, 1)
FINAL_AFTER = pd.Timedelta(days=2)
PIECE_DAYS = 120
LEVELS = {"ifs": (10, 100), "gfs": (10, 80, 100), "icon": (10, 80, 120, 180)}
LAST_DAY = {"icon_eu": 4, "icon_global": 6, "arpege": 3, "arome": 1}
CELLS = {"north": (1, 0), "east": (0, 1), "south": (-1, 0), "west": (0, -1)}
CELL_VARIABLES = ("wind_speed", "pressure")


def _for_model(table: dict[str, Any], model: str, default: Any) -> Any:
    return next((value for part, value in table.items() if part in model), default)


def _value_counts(stored: pd.DataFrame | None, model: str) -> pd.Series:
    return pd.Series() if stored is None else stored[stored.model == model].set_index("valid_time").count(axis=1)


def _store(archive: Archive, rows: pd.DataFrame, model: str) -> None:
    """A day that the answer has values for is replaced whole. One that it lacks is an outage, and keeps its rows."""

    def days_by_lead(table: pd.DataFrame) -> pd.MultiIndex:
        return pd.MultiIndex.from_arrays([table.valid_time.dt.floor("D"), table.valid_time - table.init_time])

    archive.replace(
        "forecasts", rows, lambda stored: (stored.model == model) & days_by_lead(stored).isin(days_by_lead(rows))
    )


class OpenMeteo(BaseModel):
    model_config = ConfigDict(extra="forbid")

    models: list[str] = Field(["ecmwf_ifs025", "dwd_icon_global", "dwd_icon_eu", "ncep_gfs_global"], min_length=1)
    days: int = Field(5, ge=1, le=7)
    cells_km: float | None = Field(None, gt=0, le=200)
    url: str = FREE_URL

    def asked(self) -> dict[str, Any]:
        return self.model_dump(exclude={"url"})

    def client(self, retry_policy: RetryPolicy) -> Client:
        key = os.environ.get("OPEN_METEO_API_KEY", "")
        return Client("Open-Meteo", retry_policy, () if key else FREE_LIMITS, key)

    def columns(self, model: str, height: float) -> list[str]:
        levels = _for_model(LEVELS, model, (10, 100))
        level = previous_runs.nearest_level(levels, height)
        speeds = sorted({10, level, previous_runs.nearest_level(levels, 100)})
        variables = [
            *(f"wind_speed_{metres}m" for metres in speeds),
            f"wind_direction_{level}m",
            *previous_runs.VARIABLES,
        ]
        days = range(1, min(self.days, _for_model(LAST_DAY, model, 7)) + 1)
        return [f"{variable}_previous_day{day}" for variable in variables for day in days]

    def fetch(self, archive: Archive, station: pd.Series, start: date, delay_hours: float, client: Client) -> None:
        check_delay({model: previous_runs_delay(model) for model in self.models}, delay_hours)
        now = pd.Timestamp.now("UTC")
        first, today = pd.Timestamp(max(start, ARCHIVE_START), tz="UTC"), now.normalize()
        faults, stored = [], archive.table("forecasts")
        end = today + pd.Timedelta(days=self.days + 1)
        # One model a request: the service drops a model that misses the point without a word.
        for model in self.models:
            mark = f"open-meteo/{model}/{self.days}/{self.cells_km}"
            try:
                for since, until in archive.pending(mark, first, end, PIECE_DAYS, _value_counts(stored, model)):
                    progress(f"Fetching {model} for {station.station} from {since:%Y-%m-%d}")
                    rows = self._with_cells(client, station, model, since, until)
                    if len(rows):
                        # Until a run is published, an older one stands in its place.
                        published = rows.init_time + pd.Timedelta(hours=delay_hours) <= now
                        _store(archive, rows[published].assign(station=station.station), model)
                    archive.set_final(
                        mark, first, min(until, today - FINAL_AFTER - pd.Timedelta(hours=delay_hours)).normalize()
                    )
            except WindexpError as error:
                if isinstance(error, Refused) and "location" in str(error).lower():
                    log.warning(f"{model} does not cover this station, and is left out.")
                elif "daily limit" in str(error):
                    raise
                else:
                    faults.append(f"{model}: {error}")
        if faults:
            raise WindexpError(faults[0])

    def _with_cells(
        self, client: Client, station: pd.Series, model: str, since: pd.Timestamp, until: pd.Timestamp
    ) -> pd.DataFrame:
        """The forecast at the station and, as further columns, the speed and pressure in the cells around it."""
        url = self.url.replace("https://", "https://customer-") if client.secret and self.url == FREE_URL else self.url
        query = {"models": model, "wind_speed_unit": "ms", "timezone": "GMT"}
        query |= {"start_date": f"{since:%Y-%m-%d}", "end_date": f"{until - pd.Timedelta(days=1):%Y-%m-%d}"}
        query |= {"apikey": client.secret} if client.secret else {}

        def ask(columns: list[str], **place: object) -> pd.DataFrame:
            return client.get(
                url,
                lambda response: previous_runs.from_json(response.json(), model, station.height),
                query | place | {"hourly": ",".join(columns)},
                cost=max(1, len(columns) / 10 * max(1, (until - since).days / 14)),
            )

        columns = self.columns(model, station.height)
        rows = ask(columns, latitude=station.latitude, longitude=station.longitude, cell_selection="land")
        if self.cells_km is None or rows.empty:
            return rows
        columns = [column for column in columns if column.startswith(CELL_VARIABLES)]
        tall = 1000 * self.cells_km / METRES_PER_DEGREE
        for name, (north, east) in CELLS.items():
            longitude = (station.longitude + east * tall / math.cos(math.radians(station.latitude)) + 180) % 360 - 180
            cell = ask(columns, latitude=station.latitude + north * tall, longitude=longitude, cell_selection="nearest")
            if len(cell):
                values = cell.set_index(["init_time", "valid_time"]).filter(CELL_VARIABLES).add_suffix(f"_cell_{name}")
                rows = rows.join(values, on=["init_time", "valid_time"])
        return rows
