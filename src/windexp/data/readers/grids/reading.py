"""Reading a weather model's files at the stations."""

import hashlib
import logging
from collections.abc import Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd

from windexp.data.readers.grids import grid_format, is_grid
from windexp.data.readers.grids.cache import cached
from windexp.data.readers.grids.fields import Fields
from windexp.data.readers.grids.points import Points
from windexp.data.readers.grids.settings import GridSettings
from windexp.data.readers.layout import Layout
from windexp.data.tables import DEFAULT_SENSOR_HEIGHT
from windexp.errors import WindexpError
from windexp.progress import progress

log = logging.getLogger(__name__)

DEFAULT_MODEL = "nwp"
LIBRARIES = ("eccodes", "netCDF4", "pyproj")
INDEX_SUFFIXES = (".idx", ".index")


def grid_files(files: Sequence[Path]) -> list[Path]:
    """None of them if they are tables. Services and cfgrib put index files beside the grids."""
    grids = {file: is_grid(file) for file in files if file.suffix not in INDEX_SUFFIXES}
    if any(grids.values()) and not all(grids.values()):
        other = next(file for file, is_one in grids.items() if not is_one)
        raise WindexpError(f"{other} is neither GRIB nor NetCDF, unlike the other forecasts. Narrow the pattern.")
    return [file for file, is_one in grids.items() if is_one]


def read_grids(
    files: Sequence[Path], stations: pd.DataFrame, layout: Layout, settings: GridSettings, use_cache: bool = True
) -> pd.DataFrame:
    """The forecasts table at the stations' positions, with the wind nearest to their heights."""
    if not all(map(find_spec, LIBRARIES)):
        raise WindexpError(
            f"{files[0]} is a {grid_format(files[0])} file, which needs the grids extra. "
            "In windexp's folder, run: pip install '.[grids]'"
        )
    from windexp.data.readers.grids.table import forecasts_table

    if unused := [key for key in ("columns", "units", "timezone") if getattr(layout, key, None)]:
        log.warning(f"site.forecasts.{unused[0]} is for tables. GRIB and NetCDF are read by site.grids.")
    points = Points.around(stations, settings.cells_km)
    heights = stations.reindex(columns=["height"]).height.fillna(DEFAULT_SENSOR_HEIGHT).to_numpy(float)
    table = forecasts_table(list(_fields(files, points, settings, use_cache)), points, heights, settings.level)
    table.insert(1, "model", layout.model or DEFAULT_MODEL)
    return table


def with_runs(files: Sequence[Path], stations: pd.DataFrame, settings: GridSettings, starts: pd.Series) -> list[Path]:
    """The files that hold one of these runs. The stations' cached points tell, so that none is opened."""
    wanted = starts.dt.tz_localize(None).unique().to_numpy("M8[s]")
    parts = _fields(files, Points.around(stations, settings.cells_km), settings, True)
    return [file for file, part in zip(files, parts, strict=True) if np.isin(part.keys["init_time"], wanted).any()]


def _fields(files: Sequence[Path], points: Points, settings: GridSettings, use_cache: bool) -> Iterator[Fields]:
    request = hashlib.sha256(f"{points} {settings.model_dump_json(exclude={'level'})}".encode()).hexdigest()
    extract = partial(_extracted, points=points, settings=settings)
    for number, file in enumerate(files, 1):
        if number % 50 == 0:
            progress(f"Reading grids: {number:,} of {len(files):,} files")
        try:
            yield cached(file, request, extract) if use_cache else extract(file)
        except (WindexpError, OSError) as error:
            raise WindexpError(f"{file}: {error}") from None


def _extracted(file: Path, points: Points, settings: GridSettings) -> Fields:
    if grid_format(file) == "GRIB":
        from windexp.data.readers.grids.grib import read_grib

        return read_grib(file, points)
    from windexp.data.readers.grids.netcdf import read_netcdf

    return read_netcdf(file, points, settings)
