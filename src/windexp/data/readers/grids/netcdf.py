"""The fields of a NetCDF file. Only the part of the grid around the points is read."""

import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import netCDF4
import numpy as np

from windexp.data.readers.grids.cf import Variable, coordinates, find, numbers, spread, text
from windexp.data.readers.grids.cf_grids import METRES, located
from windexp.data.readers.grids.cf_times import run_times
from windexp.data.readers.grids.fields import KEY, NO_LEVEL, TURN, WIND, Fields, conversion, in_our_unit, interpolable
from windexp.data.readers.grids.geometry import Stencil
from windexp.data.readers.grids.points import Points
from windexp.data.readers.grids.settings import GridSettings
from windexp.errors import WindexpError

STANDARD_NAMES = {
    **dict.fromkeys(["eastward_wind", "x_wind", "grid_eastward_wind"], "wind_east"),
    **dict.fromkeys(["northward_wind", "y_wind", "grid_northward_wind"], "wind_north"),
    **dict.fromkeys(["air_pressure_at_sea_level", "air_pressure_at_mean_sea_level"], "pressure"),
    "wind_speed": "wind_speed",
    "wind_from_direction": "wind_direction",
    "wind_speed_of_gust": "wind_gust",
    "air_temperature": "temperature",
    "relative_humidity": "humidity",
}
LEVEL = r"(_?\d+m?(aboveground)?|_height_above_ground)?"
USUAL_NAMES = {
    "wind_east": rf"\d*(u|ugrd|u-component_of_wind|wind_east|x_wind){LEVEL}",
    "wind_north": rf"\d*(v|vgrd|v-component_of_wind|wind_north|y_wind){LEVEL}",
    "wind_speed": rf"\d*(si|ws|wind_speed){LEVEL}",
    "wind_direction": rf"\d*(wdir|wind_direction){LEVEL}",
    "wind_gust": r"i?10fg|fg10|gust|gust_surface|wind_gust|wind_speed_gust_surface",
    "temperature": r"t2m|2t|t_2m",
    "pressure": r"msl|prmsl",
    "humidity": r"r2|2r",
}
OTHER_SURFACES = r"isobaric|hybrid|sigma|pressure|plev|^lev|model_level|altitude|msl|sea|depth|\d\s*(hpa|mb)"
METRES_IN_NAME = r"(\d+(?:\.\d+)?)[ _-]?(?:m\b|m_|met|mabove)"
SHORT_NAME_WITH_LEVEL = r"[a-z_]*([1-9]0|1[0-8]0)[a-z]* "  # u10, but not u850
MAX_VALUES_AT_ONCE = 4_000_000


def read_netcdf(file: Path, points: Points, settings: GridSettings) -> Fields:
    keys, values = [np.empty(0, KEY)], [np.empty((0, len(points.latitude)))]
    axes: dict[tuple, tuple] = {}  # variables on the same coordinates share the work of reading them
    try:
        with netCDF4.Dataset(file) as dataset:
            contents, taken = np.array(list(dataset.variables), str), set()
            for variable in dataset.variables.values():
                if (quantity := _quantity(variable, settings)) and quantity not in taken:
                    for found, at_points in _at_points(variable, quantity, file.name, points, settings, axes):
                        keys.append(found)
                        values.append(at_points)
                        taken |= {quantity} - set(WIND)
    except (OSError, RuntimeError) as error:
        raise WindexpError(f"not a readable NetCDF file ({error}). Download it again.") from None
    return Fields(np.concatenate(keys), np.concatenate(values, dtype=np.float32), contents)


def _quantity(variable: Variable, settings: GridSettings) -> str | None:
    if mapped := [ours for ours, theirs in settings.variables.items() if theirs == variable.name]:
        return mapped[0]
    if (standard_name := text(variable, "standard_name")) not in ("", "unknown"):
        quantity = STANDARD_NAMES.get(standard_name)
    else:
        quantity = next((ours for ours, names in USUAL_NAMES.items() if re.fullmatch(names, variable.name, re.I)), None)
    if quantity in settings.variables or variable.name in variable.dimensions:
        return None
    described = f"{variable.name} {text(variable, 'cell_methods')} {text(variable, 'GRIB_stepType')}".lower()
    if quantity != "wind_gust" and re.search(r"max|min(?!ute)|gust|deviation|variance|spread|percentile", described):
        return None
    # A further predictor in an unknown unit is no reason to refuse the wind.
    is_usable = quantity in WIND or (quantity and conversion(quantity, text(variable, "units") or settings.units or ""))
    return quantity if is_usable else None


def _at_points(
    variable: Variable, quantity: str, file_name: str, points: Points, settings: GridSettings, axes: dict[tuple, tuple]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    among, dimensions = coordinates(variable), variable.dimensions
    level = np.zeros(()) if quantity == "pressure" else _level(variable, among)
    if level is None or (quantity not in WIND and not _is_usual_level(quantity, level)):
        return
    key = (dimensions, text(variable, "coordinates"), text(variable, "grid_mapping"))
    if key not in axes:
        axes[key] = (*located(variable, among, points), *run_times(among, dimensions, file_name, settings))
    horizontal, stencil, init, valid = axes[key]
    labels = np.broadcast_arrays(
        init, valid, _member(variable, among), level if quantity in WIND else NO_LEVEL, np.zeros([1] * variable.ndim)
    )[:4]
    shape = tuple(1 if name in horizontal else size for name, size in zip(dimensions, variable.shape, strict=True))
    if unknown := [name for name, a, b in zip(dimensions, shape, labels[0].shape, strict=True) if a != b]:
        if quantity not in WIND:
            return
        raise WindexpError(
            f"the dimension {unknown[0]} of {variable.name} is no known time, height, member or position. "
            "Give its coordinate a CF standard name, or select one value of it."
        )
    unit = text(variable, "units") or ("degrees" if quantity == "wind_direction" else settings.units or "")
    corners = in_our_unit(quantity, _corners(variable, horizontal, stencil.corners), unit, variable.name)
    parts = {part: stencil.interpolate(values) for part, values in interpolable(quantity, corners).items()}
    if quantity == WIND[0] and (turn := _turn(variable, stencil, len(horizontal), settings)) is not None:
        parts[TURN] = np.broadcast_to(turn, parts[quantity].shape)
    for part, values in parts.items():
        keys = np.empty(labels[0].size, KEY)
        keys["init_time"], keys["valid_time"], keys["member"], keys["level"] = (label.ravel() for label in labels)
        keys["name"] = part
        is_dated = ~np.isnat(keys["init_time"]) & ~np.isnat(keys["valid_time"])
        yield keys[is_dated], values[is_dated]


def _level(variable: Variable, among: Sequence[Variable]) -> np.ndarray | None:
    """Metres above the ground, NO_LEVEL where the file does not say, and None on any other kind of surface."""
    own = [one for one in among if one.name in (*variable.dimensions, *text(variable, "coordinates").split())]
    heights = [one for one in own if _is_height(one)]
    if axes := [one for one in heights if one.ndim]:
        return spread(numbers(axes[0]) * METRES[text(axes[0], "units")], axes[0].dimensions, variable.dimensions)
    # Before scalar coordinates, which xarray attaches to every variable of a file.
    names = f"{variable.name} {text(variable, 'long_name')}".lower()
    if found := re.search(METRES_IN_NAME, names) or re.match(SHORT_NAME_WITH_LEVEL, names):
        return np.array(float(found[1]))
    if len(heights) == 1:
        return numbers(heights[0]) * METRES[text(heights[0], "units")]
    surfaces = [*variable.dimensions, *(one.name for one in own), names, text(variable, "GRIB_typeOfLevel")]
    is_aloft = any(re.search(OTHER_SURFACES, name.lower()) for name in surfaces) or re.search(r"\d{3}", variable.name)
    return None if is_aloft or any(text(one, "positive") for one in own) else np.array(NO_LEVEL)


def _is_height(coordinate: Variable) -> bool:
    name = f"{coordinate.name} {text(coordinate, 'standard_name')}".lower()
    return "height" in name and text(coordinate, "units") in METRES and not re.search("msl|sea|geopot|alti", name)


def _is_usual_level(quantity: str, level: np.ndarray) -> bool:
    return level.size == 1 and (
        1 <= level.item() <= 3 if quantity in ("temperature", "humidity") else level.item() <= 10
    )


def _member(variable: Variable, among: Sequence[Variable]) -> np.ndarray:
    names = ("member", "number", "realization", "ensemble_member", "ensemble", "ens")
    if (member := find(among, "realization", *names)) is not None and np.dtype(member.dtype).kind in "iuf":
        return spread(numbers(member), member.dimensions, variable.dimensions)
    for name, size in zip(variable.dimensions, variable.shape, strict=True):
        if name.lower() in names:
            return spread(np.arange(size), [name], variable.dimensions)
    return np.array(0)


def _turn(
    variable: Variable, stencil: Stencil, horizontal_dimensions: int, settings: GridSettings
) -> np.ndarray | None:
    """None where the components are east and north already."""
    if stencil.turn is not None and not stencil.turn.any():
        return None
    by_name = {"eastward_wind": "earth", "x_wind": "grid", "grid_eastward_wind": "grid"}
    # cfgrib calls every u eastward, so the flag that it copies from the GRIB message counts first.
    by_flag = {"0": "earth", "1": "grid"}.get(text(variable, "GRIB_uvRelativeToGrid"))
    winds = settings.winds or by_flag or by_name.get(text(variable, "standard_name"))
    if winds is None and horizontal_dimensions == 2:
        raise WindexpError(
            f"it does not say whether {variable.name} is along the grid or to the east. "
            "Set site.grids.winds to grid or earth."
        )
    if winds == "grid" and stencil.turn is None:
        raise WindexpError(
            f"{variable.name} is along a grid whose axes the file does not give. Keep the grid and its grid_mapping "
            "in the file or, if the winds are east and north already, set site.grids.winds=earth."
        )
    return stencil.turn if winds == "grid" else None


def _corners(variable: Variable, horizontal: Sequence[str], index: np.ndarray) -> np.ndarray:
    """By field, point and corner."""
    sizes = dict(zip(variable.dimensions, variable.shape, strict=True))
    others = [name for name in sizes if name not in horizontal]
    places = np.unravel_index(index, [sizes[name] for name in horizontal]) if horizontal else ()
    box = {name: slice(at.min(), at.max() + 1) for name, at in zip(horizontal, places, strict=True)}
    box_shape = [part.stop - part.start for part in box.values()]
    in_box = np.ravel_multi_index([at - at.min() for at in places], box_shape) if horizontal else index
    looped = 0
    while (
        looped < len(others) and math.prod([*box_shape, *map(sizes.__getitem__, others[looped:])]) > MAX_VALUES_AT_ONCE
    ):
        looped += 1
    order, pieces = [variable.dimensions.index(name) for name in (*others, *horizontal)], []
    for position in np.ndindex(*(sizes[name] for name in others[:looped])):
        where = box | {name: slice(at, at + 1) for name, at in zip(others, position, strict=False)}
        piece = numbers(variable, tuple(where.get(name, slice(None)) for name in sizes) or ...)
        pieces.append(piece.transpose(order).reshape(-1, math.prod(box_shape))[:, in_box])
    return np.concatenate(pieces)
