"""Reading a weather model's files at the stations."""

import hashlib
import logging
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import pandas as pd

from windexp.data.readers.grids import grid_format, is_grid
from windexp.data.readers.grids.cache import cached
from windexp.data.readers.grids.fields import Fields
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
    files: Sequence[Path], stations: pd.DataFrame, layout: Layout, settings: GridSettings, height: float | None = None
) -> pd.DataFrame:
    """The forecasts table. `height` is that of all sensors, in place of the stations' own."""
    if not all(map(find_spec, LIBRARIES)):
        raise WindexpError(
            f"{files[0]} is a {grid_format(files[0])} file, which needs the grids extra. "
            "In windexp's folder, run: pip install '.[grids]'"
        )
    from windexp.data.readers.grids.geometry import Points
    from windexp.data.readers.grids.table import forecasts_table

    if unused := [key for key in ("columns", "units", "timezone") if getattr(layout, key, None)]:
        log.warning(f"site.forecasts.{unused[0]} is for tables. GRIB and NetCDF are read by site.grids.")
    points = Points.around(stations, settings.cells_km)

    def extract(file: Path) -> Fields:
        if grid_format(file) == "GRIB":
            from windexp.data.readers.grids.grib import read_grib

            return read_grib(file, points)
        from windexp.data.readers.grids.netcdf import read_netcdf

        return read_netcdf(file, points, settings)

    request = hashlib.sha256(f"{points} {settings.model_dump_json(exclude={'level'})}".encode()).hexdigest()
    parts = []
    for number, file in enumerate(files):
        if number % 50 == 49:
            progress(f"Reading grids: {number + 1:,} of {len(files):,} files")
        try:
            parts.append(cached(file, request, extract))
        except (WindexpError, OSError) as error:
            raise WindexpError(f"{file}: {error}") from None
    sensors = stations.assign(height=height) if height else stations.reindex(columns=["height"])
    heights = sensors.height.fillna(DEFAULT_SENSOR_HEIGHT).to_numpy(float)
    table = forecasts_table(parts, points, heights, settings.level)
    table.insert(1, "model", layout.model or DEFAULT_MODEL)
    return table
