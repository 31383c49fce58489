"""A site's elevation and surface models, and the patches that are cut from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import scipy
from pydantic import BaseModel, ConfigDict, Field

from windexp.data.patches import CENTRE, COLUMN, Patches
from windexp.data.places import named, positions
from windexp.data.tables import Tables
from windexp.errors import WindexpError

SUFFIXES = (".tif", ".tiff", ".vrt", ".hgt", ".asc", ".img", ".jp2", ".hgt.zip")
LOWEST_LAND, DEEPEST_SEA, HIGHEST_LAND = -500, -11_000, 9000  # metres. Values beyond are marks for a void.
MIN_FINE_METRES = 10
BRIDGED_CELLS = 2  # a point in a void is refused if the nearest value is further than this
CROSS = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]], bool)


class TerrainSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    elevation: str | None = None
    surface: str | None = None
    use: bool = True
    sea: Literal["zero", "below_zero", "void", "none"] = "zero"
    fine_metres: float | None = Field(None, ge=1, le=5000)
    wide_metres: float | None = Field(None, ge=1, le=20_000)

    def in_folder(self, folder: Path) -> "Terrain | None":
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
            found = [entry for entry in folder.glob("*") if entry.name.lower().partition(".")[0] == name]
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

    def added_to(self, tables: Tables) -> Tables:
        stations, faults = self.described(tables.stations)
        refuse(stations, faults)
        return replace(tables, stations=stations)

    def _cell_metres(self, places: pd.DataFrame) -> tuple[float, float]:
        from windexp.data.rasters import Rasters

        fine = self.settings.fine_metres
        if fine is None:
            pixel = Rasters(self.elevation, *positions(places)).pixel_metres() or MIN_FINE_METRES
            fine = max(float(f"{pixel:.2g}"), MIN_FINE_METRES)
        return fine, self.settings.wide_metres or max(min(16 * fine, 480), 4 * fine)

    def described(self, places: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
        """The places with their patches and elevations; and what is wrong with each, or an empty text."""
        from windexp.data.rasters import Rasters

        ground, surface = (Rasters(files, *positions(places)) for files in (self.elevation, self.surface))
        scales: list[np.ndarray] = []
        cell_metres, faults = self._cell_metres(places), np.full(len(places), "", object)
        for cell in cell_metres:
            layers, covered = ground.around(cell, self._ground_and_sea, 2)
            if not scales:
                close = slice(CENTRE - BRIDGED_CELLS, CENTRE + BRIDGED_CELLS + 1)
                faults[np.isnan(layers[:, 0, close, close]).all(axis=(1, 2))] = "in a void of the elevation raster"
                faults[~covered[:, CENTRE, CENTRE]] = "off the elevation raster"
            if self.surface:
                top, _ = surface.around(cell, lambda values: [_possible(values, LOWEST_LAND)], 1)
                above = np.nan_to_num(np.maximum(top - layers[:, :1], 0))
                layers = np.concatenate([layers, above], axis=1)
            scales.append(_filled(layers))
        layers = np.stack(scales, axis=1)
        level = layers[:, 0, 0, CENTRE, CENTRE].copy()
        layers[:, :, 0] -= level[:, None, None, None]
        elevation = places.reindex(columns=["elevation"]).elevation.fillna(pd.Series(level, places.index, float))
        return places.assign(elevation=elevation, **{COLUMN: Patches(cell_metres, level, layers).encoded()}), faults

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
        hint = " If the sea is a void in it, set site.terrain.sea=void." if "void" in fault else ""
        raise WindexpError(
            f"{named(places.station[faults == fault])}: {fault}. Check the latitude and longitude, "
            f"or supply a raster that covers the place.{hint}"
        )


def _possible(values: np.ndarray, lowest: float) -> np.ndarray:
    return np.where((values >= lowest) & (values <= HIGHEST_LAND), values, np.nan)


def _filled(layers: np.ndarray) -> np.ndarray:
    """Voids, and cells off the raster, repeat the nearest cell that has a value."""
    for own in layers[:, :2]:
        if (void := np.isnan(own[0])).any():
            rows, columns = scipy.ndimage.distance_transform_edt(void, return_distances=False, return_indices=True)
            own[:] = np.nan_to_num(own[:, rows, columns])
    return layers
