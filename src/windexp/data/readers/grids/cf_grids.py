"""The horizontal grid of a NetCDF variable."""

import json
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pyproj

from windexp.data.readers.grids import geometry
from windexp.data.readers.grids.cf import Variable, find, numbers, spread, text
from windexp.data.readers.grids.geometry import Stencil
from windexp.data.readers.grids.points import Points
from windexp.errors import WindexpError

METRES = {"m": 1, "meter": 1, "meters": 1, "metre": 1, "metres": 1, "km": 1000}


def located(variable: Variable, among: Sequence[Variable], points: Points) -> tuple[tuple[str, ...], Stencil]:
    """Its horizontal dimensions, and where the points lie in them."""
    mapping = variable.group().variables.get(text(variable, "grid_mapping").partition(":")[0])
    if (axes := _projected_axes(mapping, among)) is not None:
        x, y, crs = axes
        is_rotated = "ob_tran" in crs
        scales = [1 if is_rotated else METRES[text(axis, "units")] for axis in (x, y)]
        stencil = geometry.on_axes(points, numbers(x) * scales[0], numbers(y) * scales[1], crs)
        return (*y.dimensions, *x.dimensions), stencil
    # Some files call a rotated grid's own axes lat and lon.
    true = [one for one in among if not text(one, "standard_name").startswith("grid_")]
    latitude, longitude = find(true, "latitude", "latitude", "lat"), find(true, "longitude", "longitude", "lon")
    if latitude is None or longitude is None:
        return (), geometry.at_places(points, np.empty(0), np.empty(0))
    north, east = numbers(latitude), numbers(longitude)
    dimensions = tuple(dict.fromkeys([*latitude.dimensions, *longitude.dimensions]))
    if north.size == east.size == 1 or len(dimensions) == 1:
        north, east = np.broadcast_arrays(north.ravel(), east.ravel())
        return dimensions, geometry.at_places(points, north, east)
    if north.ndim == east.ndim == 1:
        if text(mapping, "grid_mapping_name") not in ("", "latitude_longitude"):
            raise WindexpError(f"the grid mapping {mapping.name} has no axes. Give them their CF standard names.")
        return dimensions, geometry.on_axes(points, east, north)
    x = find(among, "projection_x_coordinate", "x")
    runs_along_x = dimensions == ("y", "x") and text(variable, "GRIB_iScansNegatively") != "1"
    runs_along_x = runs_along_x and (x is None or bool((np.diff(numbers(x)) > 0).all()))
    return dimensions, geometry.on_mesh(points, north, spread(east, longitude.dimensions, dimensions), runs_along_x)


def _projected_axes(mapping: Variable | None, among: Sequence[Variable]) -> tuple[Variable, Variable, str] | None:
    if mapping is None or (kind := text(mapping, "grid_mapping_name")) == "latitude_longitude":
        return None
    axes = [one for one in among if one.ndim == 1 and one.size > 1]
    if kind == "rotated_latitude_longitude":
        x, y = find(axes, "grid_longitude", "rlon"), find(axes, "grid_latitude", "rlat")
        pole = float(mapping.grid_north_pole_latitude), float(mapping.grid_north_pole_longitude)
        crs: str | None = geometry.rotated_pole(*pole, float(getattr(mapping, "north_pole_grid_longitude", 0)))
    else:
        axes = [one for one in axes if text(one, "units") in METRES]
        x, y = find(axes, "projection_x_coordinate", "x"), find(axes, "projection_y_coordinate", "y")
        attributes = {name: np.asarray(mapping.getncattr(name)).tolist() for name in mapping.ncattrs()}
        if x is not None and text(x, "units") == "km":  # CF gives these in the unit of the axes
            attributes |= {key: 1000 * attributes.get(key, 0) for key in ("false_easting", "false_northing")}
        crs = _crs(json.dumps(attributes))
    return None if x is None or y is None or crs is None else (x, y, crs)


@lru_cache(maxsize=16)
def _crs(attributes: str) -> str | None:
    try:
        crs = pyproj.CRS.from_cf(json.loads(attributes))
    except pyproj.exceptions.CRSError, KeyError:
        return None
    return crs.to_wkt() if crs.is_projected and crs.axis_info[0].unit_conversion_factor == 1 else None
