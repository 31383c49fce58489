"""Sites whose forecasts come from Open-Meteo, and are kept in a folder with their observations."""

from abc import abstractmethod
from datetime import date
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd
from filelock import FileLock
from pydantic import Field

from windexp.data.omissions import Omission
from windexp.data.providers.archive import Archive
from windexp.data.providers.http import RetryPolicy
from windexp.data.providers.open_meteo import CREDIT, OpenMeteo
from windexp.data.readers.layout import Layout, local_timezone
from windexp.data.readers.table_files import read_table
from windexp.data.source import Source
from windexp.data.tables import DEFAULT_SENSOR_HEIGHT, Tables
from windexp.errors import WindexpError


class Fetched(Source):
    fetches: ClassVar[bool] = True
    observations_credit: ClassVar[tuple[str, ...]] = ()
    locating_settings: ClassVar[set[str]] = {"path", "http", "url", "files"}

    station: str
    path: Path | None = None
    start: date = date(2023, 10, 1)
    latitude: float | None = Field(None, ge=-90, le=90)
    longitude: float | None = Field(None, ge=-180, le=180)
    height: float = Field(DEFAULT_SENSOR_HEIGHT, gt=0)
    open_meteo: OpenMeteo = OpenMeteo()
    http: RetryPolicy = RetryPolicy()

    @abstractmethod
    def fetch_observations(self, archive: Archive) -> None:
        """Merge the observations into the archive, and the station's position where the provider gives it."""

    @property
    def credits(self) -> tuple[str, ...]:
        return (CREDIT, *self.observations_credit)

    def default_name(self) -> str:
        return self.station

    def read_settings(self) -> dict[str, Any]:
        return super().read_settings() | {"open_meteo": self.open_meteo.asked()}

    @property
    def folder(self) -> Path:
        return (self.path or Path("data", self.station.replace("/", "-"))).expanduser()

    def _archive(self) -> Archive:
        return Archive(
            self.folder, self.model_dump(mode="json", include={"station", "latitude", "longitude", "height"})
        )

    def _wanted(self) -> str:
        return repr(self.read_settings())

    def needs_fetch(self) -> bool:
        return self._archive().mark("complete") != self._wanted()

    def fetch(self, delay_hours: float) -> None:
        """A provider that fails does not keep the other from being asked."""
        self._archive()
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / ".lock"):
            archive, fault = self._archive(), None
            try:
                self.fetch_observations(archive)
            except WindexpError as error:
                if archive.table("forecasts") is None:
                    raise
                fault = error
            given = {
                "station": self.station,
                "latitude": self.latitude,
                "longitude": self.longitude,
                "height": self.height,
            }
            archive.merge("stations", pd.DataFrame([{key: value for key, value in given.items() if value is not None}]))
            station = pd.DataFrame(archive.table("stations")).iloc[0]
            if station.reindex(["latitude", "longitude"]).isna().any():
                raise WindexpError(
                    f"The position of {self.station} is not known. Set site.latitude and site.longitude."
                )
            self.open_meteo.fetch(archive, station, self.start, delay_hours, self.open_meteo.client(self.http))
            if fault:
                raise fault
            archive.set_mark("complete", self._wanted())

    def read_observations(self, archive: Archive, omissions: list[Omission]) -> pd.DataFrame | None:
        return archive.table("observations")

    def read(self) -> Tables:
        archive, omissions = self._archive(), list[Omission]()
        observations, forecasts = self.read_observations(archive, omissions), archive.table("forecasts")
        if observations is None or forecasts is None:
            lacking = "observations" if observations is None else "forecasts"
            raise WindexpError(
                f"{self.folder} holds no {lacking}. Run `windexp fetch`, and check the station and its models."
            )
        return Tables.checked(observations, self.open_meteo.chosen(forecasts), archive.table("stations"), omissions)


class Mast(Fetched):
    """A user's own observations, which are read where they are."""

    observations: Layout

    @property
    def local_timezone(self) -> str | None:
        return local_timezone(self.observations)

    def fetch_observations(self, archive: Archive) -> None:
        self.read_observations(archive, [])

    def read_observations(self, archive: Archive, omissions: list[Omission]) -> pd.DataFrame:
        table = read_table(Path.cwd(), "observations", self.observations, None, omissions)
        if "station" in table and table.station.nunique() > 1:
            table = table[table.station == self.station]
        return table.assign(station=self.station)
