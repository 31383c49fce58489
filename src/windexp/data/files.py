"""A site whose tables are files in one folder."""

from pathlib import Path
from typing import ClassVar

import pandas as pd
from pydantic import Field

from windexp.data.assembling import assembled, placed
from windexp.data.omissions import Omission
from windexp.data.providers.copernicus import CREDIT, PREFIX, Copernicus
from windexp.data.providers.http import RetryPolicy
from windexp.data.readers.grids.reading import grid_files, read_grids, with_runs
from windexp.data.readers.grids.settings import GridSettings
from windexp.data.readers.layout import Layout, local_timezone
from windexp.data.readers.power_units import usual_column
from windexp.data.readers.table_files import find_files, read_table
from windexp.data.source import Source
from windexp.data.tables import Tables, check_table
from windexp.data.targets import CAPACITY
from windexp.data.terrain.elevation import Terrain, TerrainSettings
from windexp.errors import WindexpError


class Files(Source):
    locating_settings: ClassVar[set[str]] = {"path", "folder_name", "copernicus", "http"}

    path: Path
    folder_name: str | None = None  # in place of the folder's own, where another site's folder has that
    station: str | None = None  # for files without a station column
    height: float | None = None
    capacity: float | None = Field(None, gt=0, allow_inf_nan=False)  # of a site with one station, in its power's unit
    latitude: float | None = Field(None, ge=-90, le=90)  # of a site with one station
    longitude: float | None = Field(None, ge=-180, le=360)
    observations: Layout = Layout()
    forecasts: Layout = Layout()
    grids: GridSettings = GridSettings()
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

    @property
    def position(self) -> dict[str, float]:
        position = self.model_dump(include={"latitude", "longitude"}, exclude_none=True)
        if len(position) == 1:
            raise WindexpError("A position needs both site.latitude and site.longitude. Set the other too.")
        return position

    def listed_stations(self) -> pd.DataFrame:
        if not self.position:
            return check_table("stations", read_table(self.path, "stations", Layout(), None))
        return check_table("stations", self._placed(self.read_observations([]), self._stations_table()))

    def has_capacity(self) -> bool:
        if self.capacity:
            return True
        stations = self._stations_table()
        return stations is not None and usual_column(CAPACITY, stations.columns) is not None

    def read_observations(self, omissions: list[Omission]) -> pd.DataFrame:
        return read_table(self.path, "observations", self.observations, self.height, omissions, self.has_capacity())

    def _stations_table(self) -> pd.DataFrame | None:
        return read_table(self.path, "stations", Layout(), None) if find_files(self.path, "stations") else None

    def _placed(self, observations: pd.DataFrame, stations: pd.DataFrame | None) -> pd.DataFrame:
        return placed(observations, stations, self.station or self.default_name(), self.position)

    def grid_files(self) -> list[Path]:
        """Those of the forecasts, if they are GRIB or NetCDF."""
        files = find_files(self.path, "forecasts", self.forecasts.file)
        return grid_files(files if files or self.forecasts.file else sorted(self.folder.glob("forecasts.*")))

    def forecasts_at(self, places: pd.DataFrame, stations: pd.DataFrame, starts: pd.Series) -> pd.DataFrame:
        """The runs with these init times, read from the grids at other places than the stations."""
        files = with_runs(self.grid_files(), stations, self.grids, starts)
        # A sensor of each height goes along, as the heights decide which levels are predictors.
        sensors = stations.drop_duplicates("height").assign(station=lambda table: "station " + table.station)
        table = read_grids(files, pd.concat([places, sensors]), self.forecasts, self.grids, use_cache=False)
        return check_table("forecasts", table[table.station.isin(places.station) & table.init_time.isin(starts)], [])

    def read_forecasts(self, height: float | None, omissions: list[Omission]) -> pd.DataFrame:
        return read_table(self.path, "forecasts", self.forecasts, height, omissions)

    def read_grid_forecasts(self, files: list[Path], stations: pd.DataFrame) -> pd.DataFrame:
        sensors = stations.assign(height=self.height) if self.height else stations
        return read_grids(files, sensors, self.forecasts, self.grids)

    def read(self) -> Tables:
        omissions: list[Omission] = []
        observations = self.read_observations(omissions)
        stations = self._stations_table()
        grids = self.grid_files()
        if grids or self.position:
            stations = self._placed(observations, stations)
        height = self.height or (stations.height.max() if stations is not None and "height" in stations else None)
        if grids:
            forecasts = self.read_grid_forecasts(grids, check_table("stations", stations))
        else:
            forecasts = self.read_forecasts(height, omissions)
        tables = assembled(
            observations, forecasts, stations, self.default_name(), omissions, self.station, self.height, self.capacity
        )
        return self.with_terrain(tables)
