"""A user's own stations and observations, with forecasts from Open-Meteo for each station."""

from datetime import date
from typing import Any, ClassVar
from urllib.parse import quote

import pandas as pd
from filelock import FileLock

from windexp.data.files import Files
from windexp.data.omissions import Omission
from windexp.data.places import POSITION, positions
from windexp.data.providers.archive import Archive
from windexp.data.providers.http import DailyLimit
from windexp.data.providers.open_meteo import CREDIT, OpenMeteo
from windexp.data.providers.previous_runs import ARCHIVE_START
from windexp.data.tables import DEFAULT_SENSOR_HEIGHT
from windexp.errors import WindexpError

MAX_FAILING_STATIONS = 3


class Network(Files):
    fetches: ClassVar[bool] = True

    start: date = ARCHIVE_START
    open_meteo: OpenMeteo = OpenMeteo()

    @property
    def credits(self) -> tuple[str, ...]:
        return (CREDIT, *super().credits)

    def read_settings(self) -> dict[str, Any]:
        return super().read_settings() | {"open_meteo": self.open_meteo.asked()}

    def _archives(self) -> list[tuple[pd.Series, Archive]]:
        """One for each station, so that the cost of an update does not grow with their number."""
        stations = self.listed_stations()
        positions(stations)
        stations = stations.reindex(columns=["station", *POSITION, "height"])
        stations["height"] = self.height or stations.height.fillna(DEFAULT_SENSOR_HEIGHT)
        return [
            (row, Archive(self.folder / "fetched" / f"station-{quote(row.station, safe='')}", row.to_dict()))
            for _, row in stations.iterrows()
        ]

    def needs_fetch(self) -> bool:
        return any(archive.mark("complete") != repr(self.open_meteo.asked()) for _, archive in self._archives())

    def fetch(self, delay_hours: float) -> None:
        """One station that fails does not hold up the others. Several mean that the service is down."""
        client, faults = self.open_meteo.client(self.http), []
        if self.needs_fetch():
            self.fetch_terrain()
        with FileLock(self.folder / "fetched" / ".lock"):
            for station, archive in self._archives():
                archive.folder.mkdir(parents=True, exist_ok=True)
                try:
                    self.open_meteo.fetch(archive, station, self.start, delay_hours, client)
                    archive.set_mark("complete", repr(self.open_meteo.asked()))
                except DailyLimit:
                    raise
                except WindexpError as error:
                    faults.append(f"{station.station}: {error}")
                    if len(faults) == MAX_FAILING_STATIONS:
                        break
        if faults:
            raise WindexpError(faults[0])

    def read_forecasts(self, height: float | None, omissions: list[Omission]) -> pd.DataFrame:
        tables = [table for _, archive in self._archives() if (table := archive.table("forecasts")) is not None]
        if not tables:
            raise WindexpError(f"{self.folder} holds no fetched forecasts. Run `windexp fetch`.")
        return self.open_meteo.chosen(pd.concat(tables, ignore_index=True))
