"""A site whose tables are files in one folder."""

from pathlib import Path
from typing import ClassVar

import pandas as pd

from windexp.data.assembling import assembled
from windexp.data.omissions import Omission
from windexp.data.providers.copernicus import CREDIT, PREFIX, Copernicus
from windexp.data.providers.http import RetryPolicy
from windexp.data.readers.layout import Layout, local_timezone
from windexp.data.readers.table_files import find_files, read_table
from windexp.data.source import Source
from windexp.data.tables import Tables, check_table
from windexp.data.terrain.elevation import Terrain, TerrainSettings


class Files(Source):
    locating_settings: ClassVar[set[str]] = {"path", "folder_name", "copernicus", "http"}

    path: Path
    folder_name: str | None = None  # in place of the folder's own, where another site's folder has that
    station: str | None = None  # for files without a station column
    height: float | None = None
    observations: Layout = Layout()
    forecasts: Layout = Layout()
    terrain: TerrainSettings = TerrainSettings()
    copernicus: Copernicus = Copernicus()
    http: RetryPolicy = RetryPolicy()

    @property
    def folder(self) -> Path:
        return self.path.expanduser()

    def default_name(self) -> str:
        return self.folder_name or self.location().name

    def location(self) -> Path:
        return self.folder.resolve()

    @property
    def local_timezone(self) -> str | None:
        return local_timezone(self.observations, self.forecasts)

    @property
    def credits(self) -> tuple[str, ...]:
        return (CREDIT,) if self.terrain.use and any(self.folder.glob(f"elevation/{PREFIX}*")) else ()

    def rasters(self) -> Terrain | None:
        return self.terrain.in_folder(self.folder)

    def fetch_terrain(self) -> bool:
        users_rasters = [file for file in self.terrain.files(self.folder, "elevation") if PREFIX not in file]
        if users_rasters or not self.terrain.use:
            return False
        self.copernicus.fetch(self.folder / "elevation", self.listed_stations(), self.http)
        return True

    def listed_stations(self) -> pd.DataFrame:
        return check_table("stations", read_table(self.path, "stations", Layout(), None))

    def read_forecasts(self, height: float | None, omissions: list[Omission]) -> pd.DataFrame:
        return read_table(self.path, "forecasts", self.forecasts, height, omissions)

    def read(self) -> Tables:
        omissions: list[Omission] = []
        observations = read_table(self.path, "observations", self.observations, self.height, omissions)
        stations = read_table(self.path, "stations", Layout(), None) if find_files(self.path, "stations") else None
        height = self.height or (stations.height.max() if stations is not None and "height" in stations else None)
        forecasts = self.read_forecasts(height, omissions)
        tables = assembled(observations, forecasts, stations, self.default_name(), omissions, self.station, self.height)
        return self.with_terrain(tables)
