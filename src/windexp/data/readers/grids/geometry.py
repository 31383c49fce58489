"""Where points lie on a grid: the grid points around each, their weights, and the way north."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyproj
import scipy

from windexp.data.places import EARTH_RADIUS_KM, on_sphere
from windexp.data.readers.grids.points import Points
from windexp.errors import WindexpError

EDGE = 1e-3  # of a cell: files round their coordinates
NEIGHBOURS = 16
MAX_POINT_KM = 10


class Stencil(NamedTuple):
    corners: np.ndarray  # by point, as indices into the flattened grid
    weights: np.ndarray  # NaN for a surrounding cell off the grid
    turn: np.ndarray | None  # in radians, clockwise from the grid's y axis to true north

    def interpolate(self, at_corners: np.ndarray) -> np.ndarray:
        return np.where(self.weights == 0, 0, at_corners * self.weights).sum(axis=-1)


@lru_cache(maxsize=16)
def projection(crs: str) -> pyproj.Transformer:
    """From longitude and latitude on the model's own Earth, which is how weather models place things."""
    target = pyproj.CRS(crs)
    source = target.source_crs if target.is_derived and target.is_geographic else target.geodetic_crs
    return pyproj.Transformer.from_crs(source, target, always_xy=True)


def rotated_pole(north_pole_latitude: float, north_pole_longitude: float, turned: float = 0) -> str:
    return (
        f"+proj=ob_tran +o_proj=longlat +o_lat_p={north_pole_latitude} +o_lon_p={turned} "
        f"+lon_0={north_pole_longitude + 180} +R=6371229 +type=crs"
    )


def on_axes(points: Points, x: np.ndarray, y: np.ndarray, crs: str | None = None) -> Stencil:
    """Bilinear in the grid's own coordinates, which without `crs` are longitude and latitude."""
    latitude, longitude = points.positions()
    across, up, turn, in_degrees = longitude, latitude, np.zeros(len(latitude)), True
    if crs:
        to_grid = projection(crs)
        in_degrees = to_grid.target_crs is not None and to_grid.target_crs.is_geographic
        across, up = to_grid.transform(longitude, latitude)
        with np.errstate(invalid="ignore"):
            dx, dy = np.array([across, up]) - to_grid.transform(longitude, latitude - 1e-4)
            turn = np.arctan2(((dx + 180) % 360 - 180) * np.cos(np.deg2rad(up)) if in_degrees else dx, dy)
    columns, column_weights = _between(x, across, in_degrees)
    rows, row_weights = _between(y, up, False)
    index = rows[:, :, None] * len(x) + columns[:, None, :]
    weights = row_weights[:, :, None] * column_weights[:, None, :]
    return _with_all_stations(points, Stencil(index.reshape(-1, 4), weights.reshape(-1, 4), turn))


def _between(axis: np.ndarray, at: np.ndarray, is_longitude: bool) -> tuple[np.ndarray, np.ndarray]:
    axis = np.unwrap(axis, period=360) if is_longitude else axis
    order = np.argsort(axis)
    axis = axis[order]
    if len(axis) < 2:
        raise WindexpError("the grid is one point wide. Download an area that surrounds the stations.")
    step = np.median(np.diff(axis))
    if is_longitude:
        at = (at - axis[0] + EDGE * step) % 360 + axis[0] - EDGE * step
        if 0.5 * step < axis[0] + 360 - axis[-1] < 1.5 * step:
            axis, order = np.append(axis, axis[0] + 360), np.append(order, order[0])
    low = np.clip(np.searchsorted(axis, at) - 1, 0, len(axis) - 2)
    width = axis[low + 1] - axis[low]
    share = (at - axis[low]) / width
    # An area cut across the seam of a global grid has the rest of the world as a gap between two columns.
    in_gap = is_longitude & (width > 3 * np.diff(axis).min()) & (share > 0) & (share < 1)
    share = np.where((share >= -EDGE) & (share <= 1 + EDGE) & ~in_gap, share.clip(0, 1), np.nan)
    return np.column_stack([order[low], order[low + 1]]), np.column_stack([1 - share, share])


def on_mesh(points: Points, latitude: np.ndarray, longitude: np.ndarray, has_rows: bool = False) -> Stencil:
    """Linear in the triangle around each point, for a grid that gives only the positions of its own points."""
    mesh = on_sphere(latitude.ravel(), longitude.ravel())
    north, east = points.positions()
    count = len(north)
    index, weights, turn = np.zeros((count, 3), int), np.full((count, 3), np.nan), np.zeros(count)
    tree = scipy.spatial.KDTree(mesh, balanced_tree=False)
    for number, near in enumerate(tree.query(on_sphere(north, east), min(NEIGHBOURS, len(mesh)))[1]):
        here = north[number], east[number]
        plane = np.column_stack([on_sphere(0, here[1] + 90), on_sphere(here[0] + 90, here[1])])
        if mesh[near[0]] @ on_sphere(*here) <= 0:
            continue
        try:
            triangles = scipy.spatial.Delaunay(mesh[near] @ plane)
        except scipy.spatial.QhullError:
            continue
        if (found := int(triangles.find_simplex(np.zeros(2), tol=EDGE))) < 0:
            continue
        shares = triangles.transform[found, :2] @ -triangles.transform[found, 2]
        index[number], weights[number] = near[triangles.simplices[found]], [*shares, 1 - shares.sum()]
        if has_rows:
            column, last = near[0] % latitude.shape[1], latitude.shape[1] - 1
            along = (mesh[near[0] + (column < last)] - mesh[near[0] - (column > 0)]) @ plane
            turn[number] = np.arctan2(along[1], along[0])
    return _with_all_stations(points, Stencil(index, weights, turn if has_rows else None))


def at_places(points: Points, latitude: np.ndarray, longitude: np.ndarray) -> Stencil:
    """For a file of series at places of its own, which may be unknown where there is one."""
    count, stations = len(points.latitude), len(points.stations)
    index, weights = np.zeros((count, 1), int), np.where(np.arange(count) < stations, 1, np.nan)[:, None]
    if stations == 1 and len(latitude) <= 1 and not (len(latitude) and points.are_placed):
        return Stencil(index, weights, None)
    if not len(latitude):
        raise WindexpError(f"it holds one series and no position, but there are {stations} stations. Give only one.")
    chord, index[:, 0] = scipy.spatial.KDTree(on_sphere(latitude, longitude)).query(on_sphere(*points.positions()))
    if far := points.named(chord * EARTH_RADIUS_KM > MAX_POINT_KM):
        raise WindexpError(f"none of its points is within {MAX_POINT_KM} km of {far}. Check the position.")
    return Stencil(index, weights, None)


def _with_all_stations(points: Points, stencil: Stencil) -> Stencil:
    if off := points.named(np.isnan(stencil.weights).any(axis=1)):
        raise WindexpError(
            f"the grid does not cover {off}. Check the latitude and longitude, or download a larger area."
        )
    return stencil
