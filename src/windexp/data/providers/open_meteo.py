"""The settings of a site's forecasts from Open-Meteo, and the fetch of each of its weather models."""

import logging
import os
from datetime import date
from typing import Any, Self

import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, model_validator

from windexp.data.providers.archive import Archive
from windexp.data.providers.http import Client, DailyLimit, RetryPolicy
from windexp.data.providers.point import NotCovered, Point
from windexp.data.providers.previous_runs import fetch_previous_runs
from windexp.data.providers.single_runs import IFS, fetch_single_runs
from windexp.data.publication import (
    BACKDATED_DELAY_HOURS,
    SINGLE_RUNS_MODEL,
    check_delay,
    on_one_delay,
    previous_runs_delay,
)
from windexp.errors import WindexpError

log = logging.getLogger(__name__)

CREDIT = "Weather data by Open-Meteo.com (https://open-meteo.com), CC BY 4.0."
FREE_URL = "https://previous-runs-api.open-meteo.com/v1/forecast"
FREE_SINGLE_RUNS_URL = "https://single-runs-api.open-meteo.com/v1/forecast"
FREE_LIMITS = ((60, 600), (3600, 5000))


class OpenMeteo(BaseModel):
    model_config = ConfigDict(extra="forbid")

    models: list[str] = ["ecmwf_ifs025", "dwd_icon_global", "dwd_icon_eu", "ncep_gfs_global"]
    single_runs: bool = False
    days: int = Field(5, ge=1, le=7)
    cells_km: float | None = Field(None, gt=0, le=200)
    url: str = FREE_URL
    single_runs_url: str = FREE_SINGLE_RUNS_URL

    @model_validator(mode="after")
    def _has_a_model(self) -> Self:
        if not self.names or SINGLE_RUNS_MODEL in self.models:
            raise ValueError("list models of the Previous Runs API, or set site.open_meteo.single_runs=true")
        return self

    @property
    def names(self) -> list[str]:
        """Of the weather models in the forecasts table."""
        return [*self.models, SINGLE_RUNS_MODEL] if self.single_runs else self.models

    def asked(self) -> dict[str, Any]:
        """Splits remember this, so a choice that is off stays out: the same data must go on reading the same."""
        return self.model_dump(exclude={"url", "single_runs_url", *([] if self.single_runs else ["single_runs"])})

    def chosen(self, fetched: pd.DataFrame) -> pd.DataFrame:
        return on_one_delay(fetched[fetched.model.isin(self.names)])

    def client(self, retry_policy: RetryPolicy) -> Client:
        key = os.environ.get("OPEN_METEO_API_KEY", "")
        return Client("Open-Meteo", retry_policy, () if key else FREE_LIMITS, key)

    def fetch(self, archive: Archive, station: pd.Series, start: date, delay_hours: float, client: Client) -> None:
        least: dict[str, float] = {model: previous_runs_delay(model) for model in self.models}
        check_delay(least | ({SINGLE_RUNS_MODEL: BACKDATED_DELAY_HOURS} if self.single_runs else {}), delay_hours)
        faults = []
        # One model a request: the service drops a model that misses the point without a word.
        for name in self.names:
            try:
                if name == SINGLE_RUNS_MODEL:
                    point = Point(client, _address(self.single_runs_url, client), IFS, station, self.cells_km)
                    fetch_single_runs(archive, point, start, self.days)
                else:
                    point = Point(client, _address(self.url, client), name, station, self.cells_km)
                    fetch_previous_runs(archive, point, start, self.days, delay_hours)
            except NotCovered:
                log.warning(f"{name} does not cover this station, and is left out.")
            except DailyLimit:
                raise
            except WindexpError as error:
                faults.append(f"{name}: {error}")
        if faults:
            raise WindexpError(faults[0])


def _address(url: str, client: Client) -> str:
    is_paid = client.secret and url in (FREE_URL, FREE_SINGLE_RUNS_URL)
    return url.replace("https://", "https://customer-") if is_paid else url
