"""A site's elevation and surface models, and the patches that are cut from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd
import scipy
from pydantic import BaseModel, ConfigDict, Field

from windexp.data.places import POSITION, named, positions
from windexp.data.tables import Tables
from windexp.data.terrain.patches import CENTRE, COLUMN, Patches
from windexp.errors import WindexpError

if TYPE_CHECKING:
    from windexp.data.terrain.rasters import Rasters, Tile

SUFFIXES = (".tif", ".tiff", ".vrt", ".hgt", ".asc", ".img", ".jp2", ".hgt.zip")
LOWEST_LAND, DEEPEST_SEA, HIGHEST_LAND = -500, -11_000, 9000  # metres. Values beyond are marks for a void.
MIN_FINE_METRES = 10
BRIDGED_CELLS = 2  # a point in a void is refused if the nearest value is further than this
CROSS = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]], bool)
ELEVATION_SLACK, SURFACE_SLACK = 300, 10  # metres
FIXES = {
    "off the elevation raster": "Check the latitude and longitude, or supply a raster that covers the place",
    "in a void of the elevation raster": "Check the position. If the sea is a void there, set site.terrain.sea=void",
    "off the surface raster": "Supply one that covers every place, or take it out of the folder",
    "where the surface raster lies below the ground": "Give it heights above sea level, not above the ground",
    "far from the raster's elevation": "Check the position, and give the elevation in metres or leave it empty",
}
OFF_RASTER, IN_VOID, OFF_SURFACE, SUNKEN, MISPLACED = FIXES


class TerrainSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    elevation: str | None = None
    surface: str | None = None
    use: bool = True
    sea: Literal["zero", "below_zero", "void", "none"] = "zero"
    fine_metres: float | None = Field(None, ge=1, le=5000)
    wide_metres: float | None = Field(None, ge=1, le=20_000)

    def in_folder(self, folder: Path) -> Terrain | None:
        if not self.use:
            return None
        elevation, surface = (self.files(folder, name) for name in ("elevation", "surface"))
        if surface and not elevation:
            raise WindexpError(f"{surface[0]} needs the ground under it. Add elevation.tif, or run `windexp fetch`.")
        return Terrain(elevation, surface, self) if elevation else None

    def files(self, folder: Path, name: str) -> list[str]:
        """The rasters that the setting names, or else `name`.tif or those in the folder `name`."""
        if pattern := getattr(self, name):
            path = folder / Path(pattern).expanduser()
            if path.is_file():
                return [str(path)]
            found = [path] if path.is_dir() else list(path.parent.glob(path.name))
        else:
            found = [
                entry
                for entry in folder.glob("*")
                if entry.name.lower() in (name + suffix for suffix in ("", *SUFFIXES))
            ]
        files = [file for entry in found for file in (entry.rglob("[!.]*") if entry.is_dir() else [entry])]
        rasters = sorted(str(file) for file in files if file.name.lower().endswith(SUFFIXES))
        if pattern and not rasters:
            raise WindexpError(f"There is no raster at {folder / pattern}. Correct site.terrain.{name}.")
        return rasters


@dataclass(frozen=True)
class Terrain:
    elevation: Sequence[str]
    surface: Sequence[str]
    settings: TerrainSettings

    @cached_property
    def _tiles(self) -> list[list[Tile]]:
        from windexp.data.terrain.rasters import Tile

        return [[Tile.of(file) for file in files] for files in (self.elevation, self.surface)]

    def added_to(self, tables: Tables) -> Tables:
        if not set(POSITION) <= set(tables.stations):
            raise WindexpError(
                f"{self.elevation[0]} is of no use without the stations' positions. "
                "Add latitude and longitude to the stations table, or set site.terrain.use=false."
            )
        stations, faults = self.described(tables.stations)
        refuse(stations, faults)
        return replace(tables, stations=stations)

    def _cell_metres(self, ground: Rasters) -> tuple[float, float]:
        fine = self.settings.fine_metres or max(float(f"{ground.pixel_metres() or 0:.2g}"), MIN_FINE_METRES)
        return fine, self.settings.wide_metres or max(min(16 * fine, 480), 4 * fine)

    def described(self, places: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
        """The places with their patches and elevations; and what is wrong with each, or an empty text."""
        from windexp.data.terrain.rasters import Rasters

        ground, surface = (Rasters(tiles, *positions(places)) for tiles in self._tiles)
        cell_metres = self._cell_metres(ground)
        (fine, faults), (wide, _) = (self._layers(ground, surface, cell) for cell in cell_metres)
        layers, level = np.stack([fine, wide], axis=1), fine[:, 0, CENTRE, CENTRE]
        layers[:, :, 0] -= level[:, None, None, None]
        elevation = places.reindex(columns=["elevation"]).elevation.fillna(pd.Series(level, places.index, float))
        low, high = fine[:, 0].min(axis=(1, 2)), fine[:, 0].max(axis=(1, 2))
        faults[(faults == "") & ~elevation.between(low - ELEVATION_SLACK, high + ELEVATION_SLACK)] = MISPLACED
        return places.assign(elevation=elevation, **{COLUMN: Patches(cell_metres, level, layers).encoded()}), faults

    def _layers(self, ground: Rasters, surface: Rasters, cell_metres: float) -> tuple[np.ndarray, np.ndarray]:
        layers, covered = ground.around(cell_metres, self._ground_and_sea, 2)
        faults, close = np.full(len(layers), "", object), slice(CENTRE - BRIDGED_CELLS, CENTRE + BRIDGED_CELLS + 1)
        if self.surface:
            top, has_top = surface.around(cell_metres, lambda values: [_possible(values, LOWEST_LAND)], 1)
            above = top - layers[:, :1]
            above = np.nan_to_num(above)
            faults[np.median(above, axis=(1, 2, 3)) < -SURFACE_SLACK] = SUNKEN
            faults[~has_top[:, CENTRE, CENTRE]] = OFF_SURFACE
            layers = np.concatenate([layers, np.maximum(above, 0)], axis=1)
        faults[np.isnan(layers[:, 0, close, close]).all(axis=(1, 2))] = IN_VOID
        faults[~covered[:, CENTRE, CENTRE]] = OFF_RASTER
        return _filled(layers), faults

    def _ground_and_sea(self, values: np.ndarray) -> list[np.ndarray]:
        rule = self.settings.sea
        values = _possible(values, DEEPEST_SEA if rule == "below_zero" else LOWEST_LAND)
        values[values == -9999] = np.nan
        sea = {"zero": values == 0, "below_zero": values <= 0, "void": np.isnan(values)}.get(rule, values > np.inf)
        # One pixel of sea amid land is a fault of the raster.
        lone = sea & ~scipy.ndimage.binary_dilation(sea, CROSS, border_value=1)
        ground = np.where(lone, np.nan, np.where(sea, 0, values))
        return [ground, np.where(np.isnan(ground), np.nan, sea.astype(np.float32))]


def refuse(places: pd.DataFrame, faults: np.ndarray) -> None:
    if fault := next(filter(None, faults), None):
        raise WindexpError(f"{named(places.station[faults == fault])}: {fault}. {FIXES[fault]}.")


def _possible(values: np.ndarray, lowest: float) -> np.ndarray:
    return np.where((values >= lowest) & (values <= HIGHEST_LAND), values, np.nan)


def _filled(layers: np.ndarray) -> np.ndarray:
    """Voids, and cells off the raster, repeat the nearest cell that has a value."""
    for patch in layers[:, :2]:
        if (void := np.isnan(patch[0])).any():
            rows, columns = scipy.ndimage.distance_transform_edt(void, return_distances=False, return_indices=True)
            patch[:, void] = patch[:, rows[void], columns[void]]
    return np.nan_to_num(layers, copy=False)
