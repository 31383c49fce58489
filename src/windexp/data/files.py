"""A site whose tables are files in one folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import ClassVar

import pandas as pd
import pyarrow

from windexp.data import previous_runs
from windexp.data.delimited import column_name, read_delimited, read_text
from windexp.data.layout import Layout
from windexp.data.omissions import Omission, usual_names
from windexp.data.providers.copernicus import CREDIT, PREFIX, Copernicus
from windexp.data.providers.http import Patience
from windexp.data.source import Source
from windexp.data.tables import KEYS, Tables, check_table
from windexp.data.terrain import Terrain, TerrainSettings
from windexp.errors import WindexpError

SUFFIXES = (".parquet", ".csv", ".json")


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
    http: Patience = Patience()

    @property
    def folder(self) -> Path:
        return self.path.expanduser()

    def default_name(self) -> str:
        return self.folder_name or self.location().name

    def location(self) -> Path:
        return self.folder.resolve()

    @property
    def local_timezone(self) -> str | None:
        return next((layout.timezone for layout in (self.observations, self.forecasts) if layout.is_local), None)

    @property
    def credits(self) -> tuple[str, ...]:
        return (CREDIT,) if self.terrain.use and any(self.folder.glob(f"elevation/{PREFIX}*")) else ()

    def rasters(self) -> Terrain | None:
        return self.terrain.in_folder(self.folder)

    def fetch_terrain(self) -> bool:
        own = [file for file in self.terrain.files(self.folder, "elevation") if PREFIX not in file]
        if own or not self.terrain.use:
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
        tables = [table for table in (stations, observations, forecasts) if table is not None]
        if any("station" not in table for table in tables):
            for table in tables:
                if "station" not in table:
                    table["station"] = self._only_station(tables)
        if stations is None:
            stations = pd.DataFrame({"station": list(usual_names(observations) | usual_names(forecasts))})
        stations = stations.assign(height=self.height) if self.height else stations
        return self.with_terrain(Tables.checked(observations, forecasts, stations, omissions))

    def _only_station(self, tables: list[pd.DataFrame]) -> str:
        named = {str(name) for table in tables if "station" in table for name in usual_names(table)}
        if len(named) > 1 and not self.station:
            raise WindexpError(
                f"One table lacks the column station, and the others name {len(named)} stations. "
                "Add the column, or say with site.station which one it is for."
            )
        return self.station or min(named, default=self.default_name())


def find_files(folder: Path, name: str, pattern: str | None = None) -> list[Path]:
    folder = folder.expanduser()
    if not folder.is_dir():
        raise WindexpError(f"{folder} is not a folder. Set site.path to the folder that holds the tables.")
    if pattern:
        path = folder / Path(pattern).expanduser()
        return [path] if path.is_file() else sorted(path.parent.glob(path.name))
    files = sorted(file for file in folder.iterdir() if file.stem.lower() == name and file.suffix.lower() in SUFFIXES)
    if len(files) > 1:
        raise WindexpError(f"{folder} has both {files[0].name} and {files[1].name}. Keep only one.")
    return files


def read_table(
    folder: Path, name: str, layout: Layout, height: float | None, omissions: list[Omission] | None = None
) -> pd.DataFrame:
    """Given `omissions` to count them in, a few bad rows and cells are left out. Otherwise they are refused."""
    if not (files := find_files(folder, name, layout.file)):
        wanted = layout.file or f"{name}.parquet or {name}.csv"
        raise WindexpError(f"{folder} has no {wanted}. Add it, or name your file with site.{name}.file.")
    parts = []
    for file in files:
        skipped: list[Omission] = []
        with naming(file):
            parts.append(_read_file(file, name, layout, height, None if omissions is None else skipped))
        if omissions is not None:
            omissions += [omission._replace(subject=file.name) for omission in skipped]
    table = pd.concat(parts, ignore_index=True)
    # Exports of adjoining periods often share their first and last rows.
    return table.drop_duplicates() if len(parts) > 1 else table


@contextmanager
def naming(file: Path) -> Iterator[None]:
    try:
        yield
    except WindexpError as error:
        raise WindexpError(f"{file}: {error}") from None


def _read_file(
    file: Path, name: str, layout: Layout, height: float | None, omissions: list[Omission] | None
) -> pd.DataFrame:
    if file.suffix.lower() == ".parquet":
        table = _read_parquet(file)
    else:
        text, expected = read_text(file), layout.header_names(name)
        if name == "forecasts" and (file.suffix.lower() == ".json" or previous_runs.is_export(text)):
            return previous_runs.read_export(text, layout, file.stem, height, omissions)
        mapping = f", or map your own names, as in site.{name}.columns.wind_speed=NAME" * (name != "stations")
        table = read_delimited(text, expected.__contains__, ", ".join(expected), mapping, omissions)
    table = layout.apply(name, table, omissions)
    return table.assign(model=layout.model) if layout.model and "model" in KEYS[name] else table


def _read_parquet(file: Path) -> pd.DataFrame:
    try:
        table = pd.read_parquet(file)
    except (pyarrow.ArrowException, OSError) as error:
        raise WindexpError(f"not a readable Parquet file ({error}). Export it again.") from None
    table = table.reset_index(drop=not any(table.index.names))
    return table.rename(columns=column_name).set_axis(pd.RangeIndex(1, len(table) + 1, name="row"))
