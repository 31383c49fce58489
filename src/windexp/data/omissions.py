"""Rows and cells that reading leaves out. A few are the wear of a live feed; many mean that the file is misread."""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

FEW_ROWS, FEW_SHARE = 10, 0.01
FAR_DAYS = 366
SPIKE_JUMP, SPIKE_FACTOR, SPIKE_SHARE = 20.0, 2.0, 1 / 3  # the jump is in m/s


class Omission(NamedTuple):
    kind: Literal["impossible", "unreadable", "duplicate", "conflict", "spike"]
    subject: str  # a file, a table, a station or a weather model
    rows: int
    text: str  # what follows the subject in a sentence

    def __str__(self) -> str:
        return f"{self.subject} {self.text}."


def are_few(count: int, total: int) -> bool:
    return count <= max(FEW_SHARE * total, min(FEW_ROWS, total // 10))


def usual_names(table: pd.DataFrame, column: str = "station") -> set[str]:
    """The names in a column, less those that only a few damaged rows have, such as ERR."""
    counts = table[column].value_counts().loc[lambda counts: counts > 0]
    most = counts.max()
    rare = [name for name, count in counts.items() if are_few(count, most)]
    time = "time" if "time" in table else "valid_time"
    if not rare or time not in table:
        return set(counts.index)
    rare_rows = table.loc[table[column].isin(rare), [column, time]]
    stray = [name for name, times in rare_rows.groupby(column)[time] if not _is_a_record(times)]
    return set(counts.index.drop(stray) if are_few(counts.loc[stray].sum(), len(table)) else counts.index)


def _is_a_record(times: pd.Series) -> bool:
    """However short it is, a real record has its rows close together. Damage is scattered."""
    return len(times) > FEW_ROWS and times.sort_values().diff().median() <= pd.Timedelta(days=1)


def spikes_within_hours(observations: pd.DataFrame) -> pd.Index:
    """The few readings of an hour that stand far above all its others, and that its mean would hide.

    A squall has readings in between, or lasts. No other hour has a say, so a verdict never waits for later readings.
    """
    hour = observations.time.dt.ceil("h")
    suspect_hours = hour[observations.wind_speed >= SPIKE_JUMP]
    speed = observations.wind_speed[hour.isin(suspect_hours)].dropna().sort_values(ascending=False)
    keys = [observations.station[speed.index], hour[speed.index]]
    by_hour = speed.groupby(keys)
    next_lower = by_hour.shift(-1)
    is_far_above = (speed >= next_lower + SPIKE_JUMP) & (speed >= SPIKE_FACTOR * next_lower)
    is_isolated = by_hour.cumcount() + 1 <= SPIKE_SHARE * by_hour.transform("size")
    lowest_spike = speed.where(is_far_above & is_isolated).groupby(keys).transform("min")
    return speed.index[speed >= lowest_spike]


def far_from_the_rest(observations: pd.DataFrame, forecasts: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """For each table, which rows are dated more than a year from the data, as after a clock was reset.

    Gaps of a year cut the time into stretches. One with runs in it is real however short: a feed may have resumed.
    """
    columns = (observations.time, forecasts.init_time, forecasts.valid_time)
    days = [times.to_numpy("datetime64[us]").astype("datetime64[D]").view(np.int64) for times in columns]
    distinct = np.unique(np.concatenate([pd.unique(column) for column in days]))
    starts = distinct[1:][np.diff(distinct) > FAR_DAYS]
    if not len(starts):
        return np.zeros(len(observations), bool), np.zeros(len(forecasts), bool)
    observed, started, valid = (np.searchsorted(starts, column, side="right") for column in days)
    real = [
        stretch
        for stretch in range(len(starts) + 1)
        if ((started == stretch) & (valid == stretch)).sum() > FEW_ROWS
        or not are_few((observed == stretch).sum(), len(observed))
    ]
    return ~np.isin(observed, real), ~np.isin(started, real) | (started != valid)
