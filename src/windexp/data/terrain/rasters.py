"""Values of a raster or a tile set on square grids around points, in any projection and read by window."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pandas as pd
import rasterio
from rasterio import warp
from rasterio._err import CPLE_BaseError
from rasterio.enums import Resampling
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import MemoryFile
from rasterio.transform import from_bounds
from rasterio.windows import Window
from scipy.ndimage import map_coordinates

from windexp.data.places import METRES_PER_DEGREE
from windexp.data.terrain.patches import CENTRE, SIZE
from windexp.errors import WindexpError

BLOCK_PIXELS = 128  # points within one block share a read
STEPS = np.arange(SIZE) - CENTRE

Prepare = Callable[[np.ndarray], Sequence[np.ndarray]]  # from a window's values to the layers to sample


@contextmanager
def opened(file: str) -> Iterator[rasterio.DatasetReader]:
    try:
        with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning), rasterio.open(file) as raster:
            if raster.crs is None:
                raise WindexpError(f"{file} does not say its projection. Assign one, as with `rio edit-info --crs`.")
            yield raster
    except RasterioError as error:
        cause = str(error.__cause__ or error).rstrip(".")
        raise WindexpError(f"{file} is not a readable raster ({cause}). Export it again as a GeoTIFF.") from None


@dataclass(frozen=True)
class Tile:
    file: str
    crs: str
    to_pixels: np.ndarray  # an affine matrix
    size: np.ndarray  # width and height

    @classmethod
    def of(cls, file: str) -> Tile:
        with opened(file) as raster:
            return cls(file, raster.crs.to_wkt(), np.reshape(~raster.transform, (3, 3)), np.array(raster.shape[::-1]))


class Rasters:
    """Where tiles overlap, the first that has a value gives it."""

    def __init__(self, tiles: Sequence[Tile], latitude: np.ndarray, longitude: np.ndarray) -> None:
        self.tiles, self.latitude, self.longitude = tiles, latitude, longitude
        self._projected: dict[str, np.ndarray] = {}

    def _frames(self, tile: Tile) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each point in pixels, and the pixels in a metre east and a metre north of it: three of [point, (x, y)]."""
        if (crs := tile.crs) not in self._projected:
            # Steps go towards Greenwich and the equator, so that they never leave the map.
            east, north = (np.where(values > 0, -1, 1) for values in (self.longitude, self.latitude))
            degree = 1 / METRES_PER_DEGREE
            longitudes = [self.longitude, self.longitude + east * degree / np.cos(np.deg2rad(self.latitude))]
            latitudes = [self.latitude, self.latitude, self.latitude + north * degree]
            try:
                flat = warp.transform("EPSG:4326", crs, np.ravel([*longitudes, self.longitude]), np.ravel(latitudes))
            except CPLE_BaseError:
                raise WindexpError(
                    f"The positions do not all fit the projection of {tile.file}. Look for a wrong latitude or "
                    "longitude, and check that the raster is in a map projection."
                ) from None
            at, *steps = np.nan_to_num(flat, nan=1e12, posinf=1e12).T.reshape(3, -1, 2)
            self._projected[crs] = np.stack([at, (steps[0] - at) * east[:, None], (steps[1] - at) * north[:, None]])
        at, east, north = self._projected[crs] @ tile.to_pixels[:2, :2].T
        return at + tile.to_pixels[:2, 2], east, north

    def pixel_metres(self) -> float | None:
        """The typical size of a pixel under the points, or None if no tile lies under any."""
        sizes = []
        for tile in self.tiles:
            at, east, north = self._frames(tile)
            inside = ((at >= 0) & (at <= tile.size)).all(axis=1)
            sizes += list(1 / np.sqrt(np.hypot(*east[inside].T) * np.hypot(*north[inside].T)))
        return float(np.median(sizes)) if sizes else None

    def around(self, cell_metres: float, prepare: Prepare, layers: int) -> tuple[np.ndarray, np.ndarray]:
        """Values [point, layer, y, x], missing in voids and off the tiles; and which cells are on a tile."""
        values = np.full((len(self.latitude), layers, SIZE, SIZE), np.nan, np.float32)
        covered = np.zeros((len(self.latitude), SIZE, SIZE), bool)
        for tile in self.tiles:
            for points, inside, found in self._of_tile(tile, cell_metres, prepare):
                values[points] = np.where(np.isnan(values[points]) & inside[:, None], found, values[points])
                covered[points] |= inside
        return values, covered

    def _of_tile(self, tile: Tile, cell_metres: float, prepare: Prepare) -> Iterator[tuple[np.ndarray, ...]]:
        at, east, north = self._frames(tile)
        east, north = east * cell_metres, north * cell_metres
        reach = CENTRE * (np.abs(east) + np.abs(north))
        if not len(near := np.flatnonzero(((at + reach >= 0) & (at - reach <= tile.size)).all(axis=1))):
            return
        # Pixels are averaged to about the cells' size, on a grid that is the same whichever points are asked for.
        merged = np.maximum(np.floor(np.hypot(east, north)[near]), 1)
        blocks = pd.DataFrame(np.hstack([merged, at[near] // (merged * BLOCK_PIXELS)]))
        with opened(tile.file) as raster:
            for in_block in blocks.groupby(list(blocks)).indices.values():
                points, shape = near[in_block], np.maximum(np.round(tile.size / merged[in_block[0]]), 1)
                scale = shape / tile.size
                middle, right, up, extent = (values[points] * scale for values in (at, east, north, reach))
                x, y = (
                    middle[:, i, None, None] + STEPS * right[:, i, None, None] - STEPS[:, None] * up[:, i, None, None]
                    for i in (0, 1)
                )
                inside = (x >= 0) & (x <= shape[0]) & (y >= 0) & (y <= shape[1])
                if inside.any():
                    first = np.maximum(np.floor((middle - extent).min(axis=0)) - 2, 0)
                    count = np.minimum(np.ceil((middle + extent).max(axis=0)) + 2, shape) - first
                    layers = prepare(_read(raster, Window(*(first / scale), *(count / scale)), count))
                    coordinates = np.stack([y - (first[1] + 0.5), x - (first[0] + 0.5)])
                    yield points, inside, np.stack([_bilinear(layer, coordinates) for layer in layers], axis=1)


def _read(raster: rasterio.DatasetReader, window: Window, count: np.ndarray) -> np.ndarray:
    shape = (int(count[1]), int(count[0]))
    values = raster.read(1, window=window, out_shape=shape, masked=True, resampling=Resampling.average, out_dtype="f4")
    return values.filled(np.nan) * raster.scales[0] + raster.offsets[0]


def _bilinear(values: np.ndarray, coordinates: np.ndarray) -> np.ndarray:
    """From the neighbours that have a value."""
    if not values.any():  # as the sea is, inland
        return np.zeros(coordinates.shape[1:], values.dtype)
    present = ~np.isnan(values)
    total = map_coordinates(np.where(present, values, 0), coordinates, order=1, mode="nearest")
    if present.all():
        return total
    weight = map_coordinates(present.astype(np.float32), coordinates, order=1, mode="nearest")
    return total / np.where(weight > 0.25, weight, np.nan)


def geotiff(bands: Mapping[str, np.ndarray], bounds: Sequence[float], unit: str = "m", **tags: str) -> bytes:
    """Named bands, north up, over (west, south, east, north) in degrees."""
    values = np.array(list(bands.values()), np.float32)
    count, height, width = values.shape
    transform = from_bounds(*bounds, width, height)
    with MemoryFile() as memory:
        with memory.open(
            "GTiff", width, height, count, "EPSG:4326", transform, "float32", np.nan, compress="deflate"
        ) as raster:
            raster.write(values)
            raster.descriptions = tuple(bands)
            raster.units = [
                "degrees" if "direction" in name else "" if "probability" in name else unit for name in bands
            ]
            raster.update_tags(**tags)
        return memory.read()
