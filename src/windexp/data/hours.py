"""Time as whole hours since 1970, and the tables on that grid."""

from datetime import datetime

import numpy as np
import pandas as pd

from windexp.data.tables import value_columns
from windexp.data.wind import with_components

EPOCH = pd.Timestamp("1970-01-01", tz="UTC")
HOUR = pd.Timedelta(hours=1)
MAX_STEP_HOURS = 6


def to_hours(times: pd.Series) -> np.ndarray:
    """Hours since 1970, with their fraction."""
    return ((times - EPOCH) / HOUR).to_numpy(float)


def hour_of(time: datetime) -> int:
    return int((time - EPOCH) // HOUR)


def to_times(hours: np.ndarray) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(np.asarray(hours).astype("datetime64[h]").astype("datetime64[us]"), tz="UTC")


def hourly_observations(observations: pd.DataFrame) -> pd.DataFrame:
    """Means (the gust's maximum) by station and hour. Readings of 10:10 to 11:00 count as 11:00, never earlier."""
    table = with_components(observations)
    hour = pd.Series(np.ceil(to_hours(table.time)).astype(np.int64), table.index, name="epoch_hour")
    how = {column: "max" if column == "wind_gust" else "mean" for column in value_columns(table)}
    return table.groupby([table.station, hour]).agg(how).reset_index()


def hourly_runs(run: np.ndarray, valid: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Interpolate within each run to whole hours, across steps of at most six hours.

    Rows are sorted by run and valid time. Returns, for each whole hour, the row at or before it, the hour and the
    values. Steps at 12:00 and 15:00 give 13:00 and 14:00; steps a day apart give nothing between them.
    """
    step = np.append(np.diff(valid), np.inf)
    bridged = np.append(np.diff(run) == 0, False) & (step <= MAX_STEP_HOURS)
    first = np.ceil(valid)
    counts = np.where(bridged, np.ceil(np.roll(valid, -1)) - first, first == valid).astype(np.int64)
    row = np.repeat(np.arange(len(valid)), counts)
    hour = first[row] + np.arange(len(row)) - np.repeat(np.cumsum(counts) - counts, counts)
    result = values[row]
    between = np.flatnonzero(hour > valid[row])
    before = row[between]
    weight = ((hour[between] - valid[before]) / step[before]).astype(values.dtype)
    result[between] += weight[:, None] * (values[before + 1] - values[before])
    return row, hour.astype(np.int64), result
