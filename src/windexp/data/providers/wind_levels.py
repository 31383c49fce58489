"""The heights at which Open-Meteo's Previous Runs have a weather model's wind."""

import logging

import pandas as pd

from windexp.data.providers.archive import Archive
from windexp.data.providers.point import Point
from windexp.data.readers.previous_runs import hourly_columns, nearest_level

log = logging.getLogger(__name__)

FAMILY_LEVELS = {"ifs": [10, 100], "gfs": [10, 80, 100], "icon": [10, 80, 120, 180]}
DOCUMENTED = (
    "ecmwf_ifs025",
    "ncep_gfs_global",
    "gfs_global",
    "dwd_icon_global",
    "icon_global",
    "dwd_icon_eu",
    "icon_eu",
)
POSSIBLE_LEVELS = [10, 80, 100, 120, 180]


def family_levels(model: str) -> list[int]:
    return next((levels for part, levels in FAMILY_LEVELS.items() if part in model), [10, 100])


def wind_levels(archive: Archive, point: Point, first: pd.Timestamp, has_rows: bool) -> list[int]:
    """Settled once for a folder, as a series must not change its height. Empty while the model has no wind at all."""
    mark = f"open-meteo/{point.model}/levels"
    if levels := archive.mark(mark):
        return list(levels)
    # Rows without the mark were fetched at the family's levels.
    if point.model in DOCUMENTED or has_rows:
        return family_levels(point.model)
    if levels := _levels_with_values(point, first):
        archive.set_mark(mark, levels)
        log.info(f"The raw forecast of {point.model} is its wind at {nearest_level(levels, point.station.height)} m.")
    return levels


def _levels_with_values(point: Point, first: pd.Timestamp) -> list[int]:
    """Over the whole period, as a level that was added or dropped midway would leave little to train on."""
    today = pd.Timestamp.now("UTC").normalize()
    columns = [f"wind_speed_{level}m_previous_day1" for level in POSSIBLE_LEVELS]
    dates = {"start_date": f"{min(first, today):%Y-%m-%d}", "end_date": f"{today:%Y-%m-%d}"}
    wide = point.ask(columns, dates, (today - first).days + 1, lambda response: hourly_columns(response.json())[0])
    counts = {level: wide.filter(like=f"_{level}m_").count().sum() for level in POSSIBLE_LEVELS}
    return [level for level, count in counts.items() if count > max(counts.values()) / 2]
