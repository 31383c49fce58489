"""Simulated stations among hills, woods and a coast. The weather models see none of those."""

from datetime import date
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import scipy
from pydantic import Field

from windexp.data.simulated.weather import LEADS, WEATHER_MODELS, Simulation, model_runs, red_noise, true_weather
from windexp.data.tables import Tables, check_extent
from windexp.data.terrain.elevation import Terrain, TerrainSettings
from windexp.data.wind import direction_from

if TYPE_CHECKING:
    from rasterio.io import MemoryFile

BOUNDS = WEST, SOUTH, EAST, NORTH = (4.0, 45.0, 4.28, 45.2)
PIXELS, PIXEL_METRES = 220, 100
MARGIN = 15  # pixels along the edge that have no station
SHELTER_PIXELS = np.arange(1, 9)


@cache
def _landscape(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The ground, with the sea to its west, and the height of the woods."""
    random = np.random.default_rng([seed, 1])
    hills, knolls, woods = (
        scipy.ndimage.gaussian_filter(random.standard_normal((PIXELS, PIXELS)), size) for size in (12, 3, 3)
    )
    ground = 110 * hills / hills.std() + 20 * knolls / knolls.std() + np.linspace(-200, 300, PIXELS).clip(max=100) * 3
    return ground.clip(min=0), 18.0 * ((woods > 0.5 * woods.std()) & (ground > 0))


@cache
def _raster_files(seed: int) -> list[MemoryFile]:
    from rasterio.io import MemoryFile

    from windexp.data.terrain.rasters import geotiff

    ground, woods = _landscape(seed)
    return [MemoryFile(geotiff({"elevation": values}, BOUNDS)) for values in (ground, ground + woods)]


class SimulatedTerrain(Simulation):
    end: date = date(2024, 1, 25)
    stations: int = Field(60, ge=1, le=2000)
    terrain: TerrainSettings = TerrainSettings()

    def default_name(self) -> str:
        return "simulated_terrain"

    def rasters(self) -> Terrain | None:
        ground, surface = (file.name for file in _raster_files(self.seed))
        return Terrain([ground], [surface], self.terrain) if self.terrain.use else None

    def read(self) -> Tables:
        check_extent(pd.Timestamp(self.start), pd.Timestamp(self.end), self.stations)
        days, streams = (self.end - self.start).days, np.random.default_rng([self.seed, 2])
        weather = true_weather(pd.date_range(self.start, periods=days * 24 + LEADS, freq="h", tz="UTC"), streams)
        runs = pd.concat(model_runs(weather, days, streams, WEATHER_MODELS[:2])).drop(columns="wind_gust")
        land = np.argwhere(_landscape(self.seed)[0][MARGIN:-MARGIN, MARGIN:-MARGIN] > 0) + MARGIN
        pixels = streams.choice(land, self.stations, replace=False)
        names = [f"hill-{self.seed}-{number:03d}" for number in range(self.stations)]
        observations = [
            self._observe(weather.iloc[: days * 24], pixel, streams).assign(station=name)
            for name, pixel in zip(names, pixels, strict=True)
        ]
        south, east = (pixels.T + 0.5) / PIXELS
        stations = {
            "station": names,
            "latitude": NORTH - south * (NORTH - SOUTH),
            "longitude": WEST + east * (EAST - WEST),
        }
        forecasts = pd.concat([runs.assign(station=name) for name in names])
        return self.with_terrain(Tables.checked(pd.concat(observations), forecasts, pd.DataFrame(stations)))

    def _observe(self, weather: pd.DataFrame, pixel: np.ndarray, streams: np.random.Generator) -> pd.DataFrame:
        """Faster above the surroundings; slower in the lee of higher ground, and in woods."""
        (ground, woods), at = _landscape(self.seed), tuple(pixel)
        speed, hours = np.hypot(weather.east, weather.north).to_numpy(), len(weather)
        upwind = np.stack([weather.north, -weather.east]) / speed
        ahead = scipy.ndimage.map_coordinates(
            ground, pixel[:, None, None] + upwind[..., None] * SHELTER_PIXELS, order=1
        )
        shelter = ((ahead - ground[at]) / (SHELTER_PIXELS * PIXEL_METRES)).max(axis=1).clip(min=0)
        around = tuple(slice(index - MARGIN, index + MARGIN + 1) for index in pixel)
        speed = speed * np.exp((ground[at] - ground[around].mean()) / 250 - 2 * shelter - woods[at] / 50)
        direction = direction_from(weather.east.to_numpy(), weather.north.to_numpy())
        columns = {
            "wind_speed": np.maximum(0, speed + (0.2 + 0.06 * speed) * red_noise(streams, hours, 2)),
            "wind_direction": (direction - 10 + 10 * red_noise(streams, hours, 2)) % 360,
        }
        return pd.DataFrame(columns).round(2).assign(time=weather.index)
