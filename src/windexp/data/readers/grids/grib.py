"""The fields of a GRIB file, message by message.

This uses ecCodes as cfgrib does, without building its index and data sets, which take most of cfgrib's time.
"""

import re
from collections.abc import Generator, Iterator
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Any

import eccodes
import numpy as np

from windexp.data.readers.grids import geometry
from windexp.data.readers.grids.fields import KEY, NO_LEVEL, TURN, WIND, Fields, in_our_unit, interpolable
from windexp.data.readers.grids.geometry import Stencil
from windexp.data.readers.grids.points import Points
from windexp.errors import WindexpError

WIND_NAMES = {"u": "wind_east", "v": "wind_north", "si": "wind_speed", "ws": "wind_speed", "wdir": "wind_direction"}
WIND_NAME = re.compile(rf"(\d*)({'|'.join(WIND_NAMES)})")
# Of two names for one quantity in a file, the first is taken.
OTHER_NAMES = {
    **dict.fromkeys(["10fg", "max_i10fg", "10fg3", "10fg6", "i10fg", "gust", "fg"], "wind_gust"),
    **dict.fromkeys(["msl", "prmsl"], "pressure"),
    "2t": "temperature",
    "2r": "humidity",
}
PROJECTED = ("lambert", "lambert_lam", "polar_stereographic", "mercator", "lambert_azimuthal_equal_area")
MAX_STENCILS = 8

_stencils: dict[tuple[str, str, Points], Stencil] = {}


def read_grib(file: Path, points: Points) -> Fields:
    found: list[tuple[str, tuple, np.ndarray]] = []
    contents = set()
    try:
        with closing(_messages(file)) as messages:
            for message in messages:
                name, surface = (eccodes.codes_get_string(message, key) for key in ("shortName", "typeOfLevel"))
                contents.add(f"{name} ({surface})")
                if meaning := _meaning(message, name, surface):
                    found += [(name, key, values) for key, values in _at_points(message, name, *meaning, points)]
    except eccodes.CodesInternalError as error:
        raise WindexpError(f"not a readable GRIB file ({error}). Download it again.") from None
    if not contents:
        raise WindexpError("it holds no GRIB message. Download it again.")
    names = {name for name, _, _ in found}
    first = {quantity: name for name, quantity in reversed(OTHER_NAMES.items()) if name in names}
    found = [field for field in found if field[0] not in OTHER_NAMES or field[0] in first.values()]
    values = np.array([values for _, _, values in found], np.float32).reshape(-1, len(points.latitude))
    return Fields(np.array([key for _, key, _ in found], KEY), values, np.array(sorted(contents)))


def _messages(file: Path) -> Generator[int]:
    eccodes.codes_grib_multi_support_on()  # NCEP packs u and v into one message
    with file.open("rb") as stream:
        try:
            while (message := eccodes.codes_grib_new_from_file(stream)) is not None:
                try:
                    yield message
                finally:
                    eccodes.codes_release(message)
        finally:
            eccodes.codes_grib_multi_support_reset_file(stream)
            eccodes.codes_grib_multi_support_off()


def _get(message: int, key: str, kind: type = float, default: Any = None) -> Any:
    try:
        return eccodes.codes_get(message, key, kind)
    except eccodes.KeyValueNotFoundError:
        return default


def _meaning(message: int, name: str, surface: str) -> tuple[str, float] | None:
    """The quantity and its level, if the message is one that we use."""
    if name in OTHER_NAMES:
        quantity, level = OTHER_NAMES[name], NO_LEVEL
        if surface == "heightAboveGround" and _get(message, "level") > 10:
            return None
    elif (wind := WIND_NAME.fullmatch(name)) and (wind[1] or surface == "heightAboveGround"):
        quantity, level = WIND_NAMES[wind[2]], float(wind[1] or _get(message, "level"))
    else:
        return None
    if quantity != "wind_gust" and _get(message, "stepType", str) != "instant":
        return None
    # An ensemble's spread, percentiles and probabilities go by the name of the quantity itself.
    is_statistic = (
        _get(message, "derivedForecast", int, 0) > 1
        or _get(message, "dataType", str) in ("es", "ses", "ep")
        or any(eccodes.codes_is_defined(message, key) for key in ("probabilityType", "percentileValue"))
    )
    return None if is_statistic else (quantity, level)


def _at_points(
    message: int, name: str, quantity: str, level: float, points: Points
) -> Iterator[tuple[tuple, np.ndarray]]:
    stencil = _stencil(message, points)
    run = (_time(message, "data"), _time(message, "validity"), _get(message, "number", int, 0))
    corners = in_our_unit(quantity, _values(message, stencil.corners), _get(message, "units", str), name)
    for part, values in interpolable(quantity, corners).items():
        yield (*run, part, level), stencil.interpolate(values)
    if quantity == WIND[0] and _is_along_grid(message):
        if stencil.turn is None:
            raise WindexpError("its winds are relative to a grid whose axes are unknown. Regrid it, as with CDO.")
        if stencil.turn.any():
            yield (*run, TURN, level), stencil.turn


def _is_along_grid(message: int) -> bool:
    """From the flags themselves, as ecCodes has no uvRelativeToGrid for some grids, such as polar ones in GRIB 2."""
    return bool(eccodes.codes_get_long(message, "resolutionAndComponentFlags") & 0b1000)


def _time(message: int, prefix: str) -> datetime:
    day, clock = (_get(message, prefix + part, int) for part in ("Date", "Time"))
    return datetime(day // 10_000, day // 100 % 100, day % 100, *divmod(clock, 100))


def _values(message: int, index: np.ndarray) -> np.ndarray:
    if _get(message, "packingType", str) == "grid_simple" and not _get(message, "bitmapPresent", int):
        return np.reshape(eccodes.codes_get_double_elements(message, "values", index.ravel().tolist()), index.shape)
    values = eccodes.codes_get_values(message)[index]
    return np.where(values == _get(message, "missingValue"), np.nan, values)


def _stencil(message: int, points: Points) -> Stencil:
    key = (_get(message, "md5GridSection", str), _get(message, "gridType", str), points)
    if key not in _stencils:
        if len(_stencils) >= MAX_STENCILS:
            _stencils.clear()
        _stencils[key] = _located(message, key[1], points)
    return _stencils[key]


def _located(message: int, kind: str, points: Points) -> Stencil:
    if kind in ("reduced_gg", "reduced_ll"):
        mesh = [eccodes.codes_get_array(message, key) for key in ("latitudes", "longitudes")]
        return geometry.on_mesh(points, mesh[0], mesh[1])._replace(turn=np.zeros(len(points.latitude)))
    if kind not in ("regular_ll", "regular_gg", "rotated_ll", *PROJECTED) or _get(message, "angleOfRotationInDegrees"):
        raise WindexpError(f"its {kind} grid cannot be read. Regrid it to latitude and longitude, as with CDO.")
    x, y, crs = _axes(message, kind)
    stencil = geometry.on_axes(points, x, y, crs)
    row, column = np.divmod(stencil.corners, len(x))
    slow, fast, length = (column, row, len(y)) if _get(message, "jPointsAreConsecutive") else (row, column, len(x))
    if _get(message, "alternativeRowScanning"):
        fast = np.where(slow % 2, length - 1 - fast, fast)
    return stencil._replace(corners=slow * length + fast)


def _axes(message: int, kind: str) -> tuple[np.ndarray, np.ndarray, str | None]:
    def position(of: str) -> tuple[float, float]:
        return _get(message, f"longitudeOf{of}InDegrees"), _get(message, f"latitudeOf{of}InDegrees")

    columns, rows = (_get(message, f"N{a}", int) or _get(message, f"N{b}", int) for a, b in ("ix", "jy"))
    x_sign = -1 if eccodes.codes_get_long(message, "iScansNegatively") else 1
    y_sign = 1 if eccodes.codes_get_long(message, "jScansPositively") else -1
    x0, y0 = position("FirstGridPoint")
    if kind in PROJECTED:
        crs = _get(message, "projString", str)
        x0, y0 = geometry.projection(crs).transform(x0, y0)
        dx, dy = (
            _get(message, f"D{a}InMetres")
            or _get(message, f"D{b}InMetres")
            or _get(message, f"{a}DirectionGridLengthInMillimetres") / 1000
            for a, b in ("xi", "yj")
        )
        return x0 + x_sign * dx * np.arange(columns), y0 + y_sign * dy * np.arange(rows), crs
    x1, y1 = position("LastGridPoint")
    x, y = x0 + x_sign * np.linspace(0, x_sign * (x1 - x0) % 360 or 360, columns), np.linspace(y0, y1, rows)
    if kind == "regular_gg":
        y = np.sort(eccodes.codes_get_array(message, "distinctLatitudes"))[:: 1 if y1 > y0 else -1]
    if kind != "rotated_ll":
        return x, y, None
    longitude, latitude = position("SouthernPole")
    return x, y, geometry.rotated_pole(-latitude, longitude - 180)
