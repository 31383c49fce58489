"""The forecasts table, from the fields of any number of files. A run's u and v may come from different ones."""

import logging
from collections.abc import Sequence

import numpy as np
import pandas as pd

from windexp.counts import counted
from windexp.data.places import CELL_VARIABLES, CELLS
from windexp.data.readers.grids.fields import HEADING, NO_LEVEL, TURN, WIND, Fields
from windexp.data.readers.grids.points import Points
from windexp.data.wind import direction_from
from windexp.errors import WindexpError

log = logging.getLogger(__name__)

ROW = ["init_time", "valid_time", "member"]
OTHERS = ("wind_gust", "temperature", "pressure", "humidity")
SAME_WITHIN = 0.1  # two packings of one field differ a little


def forecasts_table(parts: Sequence[Fields], points: Points, heights: np.ndarray, level: float | None) -> pd.DataFrame:
    rows, fields = _aligned(np.concatenate([p.keys for p in parts]), np.concatenate([p.values for p in parts]))
    winds = {at: wind for at in sorted({at for _, at in fields}) if (wind := _wind(fields, at))}
    if len(winds) > 1:
        winds.pop(NO_LEVEL, None)
    if not winds:
        contents = sorted({str(name) for part in parts for name in part.contents})
        has = "gusts only, and no mean wind" if ("wind_gust", NO_LEVEL) in fields else "no wind"
        raise WindexpError(
            f"The forecasts have {has} at a height above the ground. They hold {', '.join(contents[:20])}. "
            "Download both u and v, or the speed, or name a NetCDF file's own in site.grids.variables."
        )
    count = len(points.stations)
    chosen = _levels(list(winds), heights, level)
    of_point = np.resize(chosen, len(points.latitude))
    speed, direction = (np.select([of_point == at for at in winds], [w[k] for w in winds.values()]) for k in (0, 1))
    has_wind = ~np.isnan(speed[:, :count])
    if empty := points.named(~has_wind.any(axis=0)):
        raise WindexpError(f"The grid has only missing winds at {empty}. Check the latitude and longitude.")
    if (lacking := ~has_wind.any(axis=1)).any():
        at = ", ".join(f"{one:g}" for one in np.unique(chosen))
        log.warning(f"Left out {lacking.sum():,} of {counted(len(rows), 'forecast step')}, with no wind at {at} m.")
    columns = {"wind_speed": speed} | ({} if np.isnan(direction).all() else {"wind_direction": direction})
    columns |= {name: fields[name, NO_LEVEL] for name in OTHERS if (name, NO_LEVEL) in fields}
    columns |= {f"wind_speed_{at:g}m": wind[0] for at, wind in winds.items() if (chosen != at).any()}
    for number, cell in enumerate(CELLS if len(points.latitude) > count else (), 1):
        columns |= {f"{v}_cell_{cell}": columns[v][:, number * count :] for v in CELL_VARIABLES if v in columns}
    row, station = np.nonzero(has_wind)
    table = pd.DataFrame({"station": pd.Index(points.stations)[station]})
    for name in ROW[:2]:
        table[name] = pd.DatetimeIndex(rows[name][row], tz="UTC").as_unit("us")
    if rows["member"].any():
        table["member"] = rows["member"][row]
    return table.assign(**{name: values[row, station].astype(float) for name, values in columns.items()})


def _aligned(keys: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, dict[tuple[str, float], np.ndarray]]:
    """The rows, and each field's values by row and point."""
    rows, row_of = np.unique(keys[ROW], return_inverse=True)
    fields = {}
    for (name, level), at in pd.DataFrame({k: keys[k].tolist() for k in ("name", "level")}).groupby(["name", "level"]):
        own, where = values[at.index], row_of[at.index]
        field = np.full((len(rows), values.shape[1]), np.nan, np.float32)
        np.fmax.at(field, where, own)
        if (differs := (field[where] - own > SAME_WITHIN).any(axis=1)).any():
            first = rows[where[differs][0]]
            raise WindexpError(
                f"The forecasts hold two different fields of {name.decode()} for the run of {first['init_time']}, "
                f"valid at {first['valid_time']}. Narrow the pattern to the files of one weather model and grid."
            )
        fields[name.decode(), level] = field
    return rows, fields


def _wind(fields: dict[tuple[str, float], np.ndarray], level: float) -> tuple[np.ndarray, np.ndarray] | None:
    """Speed and direction: from the components where there are both, or else as the file gives them."""
    own = {name: values for (name, at), values in fields.items() if at == level}
    if "wind_speed" not in own and not (WIND[0] in own and WIND[1] in own):
        return None
    nothing = np.full_like(next(iter(own.values())), np.nan)
    u, v, given_speed, *heading, turn = (own.get(name, nothing) for name in (*WIND[:3], *HEADING, TURN))
    speed, direction = np.hypot(u, v), (direction_from(u, v) - np.rad2deg(np.nan_to_num(turn))) % 360
    has_both = ~np.isnan(speed)
    return np.where(has_both, speed, given_speed), np.where(has_both, direction, direction_from(*heading))


def _levels(levels: list[float], heights: np.ndarray, asked: float | None) -> np.ndarray:
    """For each station. Wind grows about with the logarithm of the height, so that is the distance."""
    if asked is not None and asked not in levels:
        found = ", ".join(f"{level:g} m" if level else "an unstated height" for level in levels)
        raise WindexpError(f"The forecasts have no wind at {asked:g} m, only at {found}. Correct site.grids.level.")
    if asked is not None or len(levels) == 1:
        return np.full(len(heights), asked or levels[0])
    offered = np.array(levels)
    ratios = offered / heights[:, None]
    distances = abs(np.log(ratios))
    return offered[distances.argmin(axis=1)]
