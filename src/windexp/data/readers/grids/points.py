"""The positions at which a grid is read."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from windexp.data.places import CELLS, METRES_PER_DEGREE, POSITION, named
from windexp.errors import WindexpError


@dataclass(frozen=True)
class Points:
    """The stations, and then those of each surrounding cell in turn."""

    stations: tuple[str, ...]
    latitude: tuple[float, ...]
    longitude: tuple[float, ...]

    @classmethod
    def around(cls, stations: pd.DataFrame, cells_km: float | None) -> Points:
        latitude, longitude = stations.reindex(columns=POSITION).to_numpy(float).T
        north, east = np.array([(0, 0), *(CELLS.values() if cells_km else ())]).T[:, :, None]
        tall = 1000 * (cells_km or 0) / METRES_PER_DEGREE
        latitudes, longitudes = latitude + north * tall, longitude + east * tall / np.cos(np.deg2rad(latitude))
        return cls(tuple(stations.station), tuple(latitudes.ravel().tolist()), tuple(longitudes.ravel().tolist()))

    @property
    def are_placed(self) -> bool:
        return not np.isnan([self.latitude, self.longitude]).any()

    def positions(self) -> tuple[np.ndarray, np.ndarray]:
        latitude, longitude = np.array(self.latitude), np.array(self.longitude)
        if unknown := self.named(np.isnan(latitude + longitude)):
            raise WindexpError(
                f"a grid is read at each station's position, and there is none for {unknown}. Give a stations table "
                "with station, latitude and longitude or, for one station, set site.latitude and site.longitude."
            )
        return latitude, longitude

    def named(self, chosen: np.ndarray) -> str:
        names = [name for name, is_chosen in zip(self.stations, chosen, strict=False) if is_chosen]
        return named(pd.Series([name or "the station" for name in names])) if names else ""
