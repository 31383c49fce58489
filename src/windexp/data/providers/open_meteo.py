"""Archived forecasts from Open-Meteo's Previous Runs API."""

import logging
import os
from datetime import date
from typing import Any

import pandas as pd
from pydantic import BaseModel, ConfigDict, Field

from windexp.data import previous_runs
from windexp.data.providers.archive import Archive
from windexp.data.providers.http import Client, Patience, Refused
from windexp.errors import WindexpError
from windexp.progress import progress

log = logging.getLogger(__name__)

CREDIT = "Weather data by Open-Meteo.com (https://open-meteo.com), CC BY 4.0."
FREE_URL = "https://previous-runs-api.open-meteo.com/v1/forecast"
FREE_LIMITS = ((60, 600), (3600, 5000))
ARCHIVE_START = date(2024, 1, 1)
# A day-N value can mix in a run from 5 h after its bound, and that run takes up to 9 h to be published.
MIN_DELAY_HOURS = 14
FINAL_AFTER = pd.Timedelta(days=2)
PIECE_DAYS = 120
LEVELS = {"ifs": (10, 100), "gfs": (10, 80, 100), "icon": (10, 80, 120, 180)}
LAST_DAY = {"icon_eu": 4, "icon_global": 6, "arpege": 3, "arome": 1}


def _for_model(table: dict[str, Any], model: str, default: Any) -> Any:
    return next((value for part, value in table.items() if part in model), default)


class OpenMeteo(BaseModel):
    model_config = ConfigDict(extra="forbid")

    models: list[str] = Field(["ecmwf_ifs025", "dwd_icon_global", "dwd_icon_eu", "ncep_gfs_global"], min_length=1)
    days: int = Field(5, ge=1, le=7)
    url: str = FREE_URL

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

    def fetch(self, archive: Archive, station: pd.Series, start: date, delay_hours: float, patience: Patience) -> None:
        if delay_hours < MIN_DELAY_HOURS:
            raise WindexpError(
                f"Open-Meteo's previous runs are not published until {MIN_DELAY_HOURS} h after their stored start. "
                f"Set site.delay_hours to {MIN_DELAY_HOURS} or more."
            )
        key, now = os.environ.get("OPEN_METEO_API_KEY", ""), pd.Timestamp.now("UTC")
        url = self.url.replace("https://", "https://customer-") if key and self.url == FREE_URL else self.url
        client = Client("Open-Meteo", patience, () if key else FREE_LIMITS, key)
        first, today = pd.Timestamp(max(start, ARCHIVE_START), tz="UTC"), now.normalize()
        common = {
            "latitude": station.latitude,
            "longitude": station.longitude,
            "wind_speed_unit": "ms",
            "timezone": "GMT",
        }
        common |= {"cell_selection": "land"} | ({"apikey": key} if key else {})
        faults = []
        # One model a request: the service drops a model that misses the point without a word.
        for model in self.models:
            columns, mark = self.columns(model, station.height), f"open-meteo/{model}/{self.days}"
            try:
                for since, until in archive.pending(mark, first, today + pd.Timedelta(days=self.days + 1), PIECE_DAYS):
                    progress(f"Fetching {model} from {since:%Y-%m-%d}")
                    dates = {"start_date": f"{since:%Y-%m-%d}", "end_date": f"{until - pd.Timedelta(days=1):%Y-%m-%d}"}
                    rows = client.get(
                        url,
                        lambda response, model=model: previous_runs.from_json(response.json(), model, station.height),  # type: ignore[misc]
                        common | dates | {"models": model, "hourly": ",".join(columns)},
                        cost=max(1, len(columns) / 10 * max(1, (until - since).days / 14)),
                    )
                    if len(rows):
                        # Until a run is published, an older one stands in its place.
                        published = rows.init_time + pd.Timedelta(hours=delay_hours) <= now
                        archive.merge("forecasts", rows[published].assign(station=station.station))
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
