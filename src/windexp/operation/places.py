"""The places that `downscale` is asked for: a list of points, or the cells of a box."""

from pathlib import Path

import numpy as np
import pandas as pd

from windexp.data.places import METRES_PER_DEGREE, POSITION, Grid, named, positions
from windexp.data.readers.layout import Layout
from windexp.data.readers.table_files import read_table
from windexp.data.tables import check_table
from windexp.data.terrain.patches import COLUMN, ground_of
from windexp.errors import WindexpError
from windexp.settings import DownscaleSettings

MAX_PLACES, CELLS_ACROSS = 250_000, 100
ELEVATION_SLACK = 20  # metres
COLUMNS = ["station", *POSITION, "elevation", "height"]


def asked_places(settings: DownscaleSettings) -> tuple[pd.DataFrame, Grid | None]:
    if settings.points and not settings.bbox:
        return _points(settings.points.expanduser()).reindex(columns=COLUMNS), None
    if settings.bbox and not settings.points:
        grid = _grid(settings.bbox, settings.cell_metres)
        return grid.cells().reindex(columns=COLUMNS), grid
    raise WindexpError("Give either downscale.points=FILE or 'downscale.bbox=[west,south,east,north]'.")


def _points(file: Path) -> pd.DataFrame:
    """In the file's order."""
    if not file.is_file():
        raise WindexpError(f"There is no file {file}. Correct downscale.points.")
    points = read_table(file.parent, "stations", Layout(file=file.name), None)
    if not 0 < len(points) <= MAX_PLACES:
        raise WindexpError(f"{file} has {len(points):,} points. Give 1 to {MAX_PLACES:,} at a time.")
    if (
        "station" not in points
        and "name" in points
        and points.name.dtype == "str"
        and points.name.nunique() == len(points)
    ):
        points["station"] = points.name
    names = points.station.astype(str) if "station" in points else "point-" + (points.index + 1).astype(str)
    points = check_table("stations", points.assign(station=names)).set_index("station").loc[names]
    points = points.reset_index(names="station")
    positions(points)
    return points


def _grid(box: tuple[float, float, float, float], cell_metres: float | None) -> Grid:
    west, south, east, north = box
    if not (-180 <= west < east <= 180 and -90 <= south < north <= 90):
        raise WindexpError("downscale.bbox is [west,south,east,north] in degrees. Put the smaller of each pair first.")
    metres = METRES_PER_DEGREE * np.array([north - south, (east - west) * np.cos(np.deg2rad((north + south) / 2))])
    rows, columns = np.maximum(np.round(metres / (cell_metres or metres.max() / CELLS_ACROSS)), 1)
    if rows * columns > MAX_PLACES:
        raise WindexpError(
            f"The box has {rows * columns:,.0f} cells, more than the limit of {MAX_PLACES:,}. "
            "Raise downscale.cell_metres, or take a smaller box."
        )
    return Grid(box, (int(rows), int(columns)))


def with_height(places: pd.DataFrame, known: pd.DataFrame, default: float | None) -> pd.DataFrame:
    height, (low, high) = places.height.fillna(default or known.height.mode()[0]), known.height.agg(["min", "max"])
    if (unseen := ~height.between(low, high)).any():
        raise WindexpError(
            f"The model cannot know the wind {height[unseen].iloc[0]:g} m above ground: its sensors stand at "
            f"{f'{low:g} to {high:g}' if high > low else f'{low:g}'} m. Ask for such a height."
        )
    return places.assign(height=height)


def check_elevations(places: pd.DataFrame, known: pd.DataFrame) -> None:
    """A model takes a point far above the raster's ground for a peak, and one far below it for a pit."""
    if COLUMN in known:
        mismatch, usual = (np.abs(table.elevation - ground_of(table[COLUMN])) for table in (places, known))
        if (unusual := mismatch > usual.max() + ELEVATION_SLACK).any():
            raise WindexpError(
                f"{named(places.station[unusual])}: the elevation is further from the raster's than at any station. "
                "Give it in metres above sea level, or leave it empty."
            )
