"""Faults of a farm's hourly power, as a share of its capacity.

A calm farm rests at 0 and a windy one on its plateau, for days. Only a value in between can be stuck, and it takes the
forecasts to tell a calm from a dead meter.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from windexp.data.hours import to_hours
from windexp.data.quality.faults import SensorFault, spells
from windexp.data.quality.readings import ReadingLimits, StuckRule, stuck_lengths, stuck_spells
from windexp.data.targets import CAPACITY, MARKS, POWER

LOWEST_SHARE, HIGHEST_SHARE = -0.2, 1.2
AT_REST = 0.02
STUCK_RULE = StuckRule(readings=12, tolerance=0.001, lowest=AT_REST, outlier_share=0, highest=0.9)
PEAK_QUANTILE, PLATEAU_OF_PEAK, LEAST_PLATEAU = 0.99, 0.9, 0.5
# After a change to kW the calms still read about 0, so the fault lasts until the farm is seen to produce in range.
LASTING_READINGS, LASTING_WINDOW, RECOVERY_READINGS, MAX_CALM_HOURS = 3, 12, 6, 7 * 24
WORKING_SHARE, IDLE_WINDY_HOURS = 0.25, 18
LONGEST_FORECAST_STEP = 6  # hours


def hourly_shares(observations: pd.DataFrame, stations: pd.DataFrame) -> pd.DataFrame:
    """By station and hour: the mean, lowest and highest share, and whether any reading has each mark."""
    table = observations.reindex(columns=["station", "time", POWER.name, *MARKS])
    capacities = stations.set_index("station").reindex(columns=[CAPACITY])[CAPACITY]
    hour = pd.Series(np.ceil(to_hours(table.time)).astype(np.int64), table.index, name="epoch_hour")
    shares = {POWER.name: "mean", "lowest": "min", "highest": "max"}
    columns = {name: (POWER.name, how) for name, how in shares.items()} | {mark: (mark, "max") for mark in MARKS}
    hourly = table.groupby([table.station, hour]).agg(**columns).dropna(subset=POWER.name).reset_index()
    capacity = capacities.reindex(hourly.station).to_numpy(float)
    return hourly.assign(**{name: hourly[name] / capacity for name in shares}, **(hourly[list(MARKS)] > 0))


def learned_limits(table: pd.DataFrame) -> ReadingLimits:
    """Losses or a grid connection can keep a farm's plateau well under its capacity."""
    shares = table[POWER.name][~table[list(MARKS)].any(axis=1) & ~_is_out_of_range(table)].dropna()
    if shares.empty:
        return ReadingLimits()
    plateau = float(np.clip(PLATEAU_OF_PEAK * shares.quantile(PEAK_QUANTILE), LEAST_PLATEAU, STUCK_RULE.highest))
    lengths = stuck_lengths(shares.index.to_numpy(), shares.to_numpy(), [STUCK_RULE._replace(highest=plateau)])
    return ReadingLimits(stuck_readings=lengths, plateau=plateau)


def meter_faults(station: str, table: pd.DataFrame, limits: ReadingLimits) -> Iterator[SensorFault]:
    """Of the hours that are neither marked nor excluded."""
    hours, shares, is_off = table.index.to_numpy(), table[POWER.name].to_numpy(), _is_out_of_range(table)
    extreme = np.where(table.lowest < LOWEST_SHARE, table.lowest, table.highest)
    for first, last in spells(is_off):
        start, end = int(hours[first]), int(hours[last])
        size = float(max(extreme[first : last + 1], key=abs))
        yield SensorFault(station, "spike" if first == last else "out-of-range", start, end, start, size)
    rule = STUCK_RULE._replace(highest=limits.plateau or STUCK_RULE.highest)
    yield from stuck_spells(station, hours[~is_off], shares[~is_off], [rule], limits.stuck_readings[:1])


def working_speed(shares: pd.Series, forecast: pd.Series) -> float | None:
    """The forecast speed that is exceeded as often as the farm gives a quarter of its capacity."""
    pairs = pd.DataFrame({"share": shares, "speed": forecast}).dropna()
    is_working = pairs.share > WORKING_SHARE
    return float(pairs.speed.quantile(1 - is_working.mean())) if is_working.any() else None


def idle_spells(station: str, shares: pd.Series, forecast: pd.Series, working_speed: float) -> Iterator[SensorFault]:
    """Rest that outlasts hours of forecast wind: a dead meter, a switch from kW to MW, or an unmarked outage."""
    hours = shares.index.to_numpy()
    speeds = forecast.dropna().reindex(hours, method="ffill", tolerance=LONGEST_FORECAST_STEP - 1)
    is_windy = (speeds > working_speed).to_numpy()
    for first, last in spells(shares.to_numpy() <= AT_REST):
        windy = hours[first : last + 1][is_windy[first : last + 1]]
        if len(windy) >= IDLE_WINDY_HOURS:
            known_from = int(windy[IDLE_WINDY_HOURS - 1])
            yield SensorFault(station, "idle", int(hours[first]), int(hours[last]), known_from, target=POWER.name)


def _is_out_of_range(table: pd.DataFrame) -> np.ndarray:
    is_high, hours = table.highest > HIGHEST_SHARE, table.index.to_series()
    is_lasting = is_high & (is_high.rolling(LASTING_WINDOW, min_periods=1).sum() >= LASTING_READINGS)
    producing = (~is_high & (table[POWER.name] > AT_REST)).cumsum()
    goes_on = producing - producing.where(is_lasting).ffill() < RECOVERY_READINGS
    is_recent = hours - hours.where(is_lasting).ffill() <= MAX_CALM_HOURS
    return (is_high | (goes_on & is_recent) | (table.lowest < LOWEST_SHARE)).to_numpy()
