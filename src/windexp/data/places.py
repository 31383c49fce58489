"""Points on the Earth."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy

from windexp.errors import WindexpError

EARTH_RADIUS_KM = 6371.0
METRES_PER_DEGREE = 1000 * EARTH_RADIUS_KM * np.pi / 180
POSITION = ["latitude", "longitude"]
CELLS = {"north": (1, 0), "east": (0, 1), "south": (-1, 0), "west": (0, -1)}  # around a station: steps north and east
CELL_VARIABLES = ("wind_speed", "pressure")


@dataclass(frozen=True)
class Grid:
    """The cells of a box, row by row from its north-west corner. A cell's `station` is its number."""

    box: tuple[float, float, float, float]  # west, south, east, north
    shape: tuple[int, int]

    def cells(self) -> pd.DataFrame:
        west, south, east, north = self.box
        down, across = (np.indices(self.shape).reshape(2, -1) + 0.5) / np.array(self.shape)[:, None]
        cells = pd.DataFrame({"latitude": north - (north - south) * down, "longitude": west + (east - west) * across})
        return cells.assign(station=cells.index.astype(str))

    def filled(self, cells: pd.DataFrame, column: str) -> np.ndarray:
        values = np.full(self.shape, np.nan)
        values.flat[cells.station.to_numpy(int)] = cells[column]
        return values


def named(names: pd.Series) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def positions(places: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Latitudes and longitudes, which every place must have."""
    table = places.reindex(columns=POSITION)
    if (unknown := table.isna().any(axis=1)).any():
        raise WindexpError(
            f"There is no possible position for {named(places.station[unknown])}. "
            "Give each a latitude and a longitude in degrees."
        )
    return table.latitude.to_numpy(float), table.longitude.to_numpy(float)


def on_sphere(latitude: np.ndarray | float, longitude: np.ndarray | float) -> np.ndarray:
    north, east = np.deg2rad(latitude), np.deg2rad(longitude)
    return np.stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)], axis=-1)


def nearest_places(places: pd.DataFrame, among: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """For each place, the name of the closest one of `among` and its distance in km."""
    chord, closest = scipy.spatial.KDTree(on_sphere(*positions(among))).query(on_sphere(*positions(places)))
    return among.station.to_numpy()[closest], 2 * EARTH_RADIUS_KM * np.arcsin(chord / 2)
