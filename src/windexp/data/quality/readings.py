"""Faults that one sensor's hourly readings show by themselves: a speed that stands still or flickers, and spikes.

The functions take the hours that have a reading and their speeds, so a missing hour does not hide a stuck sensor.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import BaseModel

from windexp.data.quality.faults import SensorFault, spells


class StuckRule(NamedTuple):
    readings: int  # at least; more at a site where still spells are common
    tolerance: float  # between the lowest and the highest reading
    lowest: float  # of the values that can be stuck
    outlier_share: float  # of the readings, at each end, which may lie outside the tolerance
    highest: float = np.inf


STUCK_RULES = (
    StuckRule(readings=12, tolerance=0.21, lowest=0.3, outlier_share=0),
    StuckRule(readings=24, tolerance=0.31, lowest=0, outlier_share=0),
    StuckRule(readings=72, tolerance=0.55, lowest=0, outlier_share=0.07),
)
ONSET_READINGS, MAX_STUCK_READINGS = 6, 192
MAX_STUCK_HOURS = 3 * MAX_STUCK_READINGS  # readings that lie further apart are not judged together
# Wind resembles the hour before it. The noise of a dead sensor does not, and stays in a narrow band.
FLICKER_READINGS, FLICKER_BAND, LEAST_CHANGING_SHARE = (60, 120), 2.6, 0.25
NOISE_CORRELATION = 0.25
COMMON_EVERY_HOURS = 30 * 24
SPIKE_STEPS = 15  # a spike is so many times the mean change from one hour to the next
LEAST_SPIKE, USUAL_SPIKE, MOST_SPIKE = 8.0, 15.0, 25.0  # m/s
SPIKE_NEIGHBOUR_HOURS = 5


class ReadingLimits(BaseModel, frozen=True):
    stuck_readings: tuple[int, ...] = tuple(rule.readings for rule in STUCK_RULES)
    spike: float = USUAL_SPIKE
    flicker_readings: int | None = None  # none where the site's calms look like noise, or are not known
    plateau: float | None = None  # the share of its capacity from which a farm may be at full power

    @classmethod
    def learned(cls, hours: np.ndarray, speeds: np.ndarray) -> ReadingLimits:
        if len(speeds) < COMMON_EVERY_HOURS:
            return cls()
        common = _common_count(speeds)
        spike = np.clip(SPIKE_STEPS * np.abs(np.diff(speeds)).mean(), LEAST_SPIKE, MOST_SPIKE)
        rare = (length for length in FLICKER_READINGS if _count_flickers(hours, speeds, length // 2) <= common)
        return cls(
            stuck_readings=stuck_lengths(hours, speeds, STUCK_RULES), spike=spike, flicker_readings=next(rare, None)
        )


def stuck_lengths(hours: np.ndarray, values: np.ndarray, rules: Sequence[StuckRule]) -> tuple[int, ...]:
    """A sheltered or coarse sensor often stands still for half a day, so there it takes longer to be stuck."""
    lengths, common = [], _common_count(values)
    for rule in rules:
        length = rule.readings
        while 2 * length <= MAX_STUCK_READINGS and _count_still(hours, values, rule, length // 2) > common:
            length *= 2
        lengths.append(length)
    return tuple(lengths)


def _common_count(values: np.ndarray) -> float:
    return max(3, len(values) / COMMON_EVERY_HOURS)


def _count_still(hours: np.ndarray, values: np.ndarray, rule: StuckRule, length: int) -> int:
    """Spells that go on to four times the length are faults, and say nothing of the site's calms."""
    return sum(last - first < 3 * length for first, last in spells(_ends_still_spell(hours, values, rule, length)))


def _ends_still_spell(hours: np.ndarray, values: np.ndarray, rule: StuckRule, length: int) -> np.ndarray:
    """Whether each reading is the last of `length` that stay within the rule's tolerance."""
    still = np.zeros(len(values), bool)
    if len(values) >= length:
        outliers = int(rule.outlier_share * length)
        low, high = (
            scipy.ndimage.rank_filter(values, rank, length, origin=(length - 1) // 2)[length - 1 :]
            for rank in (outliers, length - 1 - outliers)
        )
        close = hours[length - 1 :] - hours[: len(hours) - length + 1] <= MAX_STUCK_HOURS
        is_one_of_them = np.abs(values[length - 1 :] - low) <= rule.tolerance
        can_stick = (low >= rule.lowest) & (high <= rule.highest)
        still[length - 1 :] = (high - low <= rule.tolerance) & can_stick & close & is_one_of_them
    return still


def stuck_spells(
    station: str, hours: np.ndarray, values: np.ndarray, rules: Sequence[StuckRule], lengths: Sequence[int]
) -> Iterator[SensorFault]:
    for rule, length in zip(rules, lengths, strict=True):
        for known, last in spells(_ends_still_spell(hours, values, rule, length)):
            window = values[known - length + 1 : known + 1]
            level = float(np.median(window))
            # The outliers that a rule allows may be sound readings from before the fault.
            is_still = np.abs(window - level) <= rule.tolerance
            first = known - length + 1 + int(sliding_window_view(is_still, ONSET_READINGS).all(axis=1).argmax())
            yield SensorFault(station, "stuck", int(hours[first]), int(hours[last]), int(hours[known]), level)


def _count_flickers(hours: np.ndarray, speeds: np.ndarray, length: int) -> int:
    return sum(last - known < 3 * length for known, last in _flickers(hours, speeds, length))


def _flickers(hours: np.ndarray, speeds: np.ndarray, length: int) -> Iterator[tuple[int, int]]:
    """For each spell, the positions of the first and the last reading that end `length` readings of noise."""
    if len(speeds) < length:
        return
    window = pd.Series(speeds).rolling(length)
    steps = pd.Series(speeds).diff()
    correlation = (1 - (steps**2).rolling(length - 1).mean() / (2 * window.var().clip(lower=1e-6))).to_numpy()
    is_narrow = (window.max() - window.min() <= FLICKER_BAND) & (pd.Series(hours).diff(length - 1) <= MAX_STUCK_HOURS)
    # A speed that hardly ever changes is for the stuck rules, which date it more closely.
    changes = (steps != 0).rolling(length - 1).mean() >= LEAST_CHANGING_SHARE
    for first, last in spells((is_narrow & changes).to_numpy()):
        if (is_noise := correlation[first : last + 1] < NOISE_CORRELATION).any():
            yield first + int(is_noise.argmax()), last


def flickering_spells(
    station: str, hours: np.ndarray, speeds: np.ndarray, limits: ReadingLimits
) -> Iterator[SensorFault]:
    if length := limits.flicker_readings:
        for known, last in _flickers(hours, speeds, length):
            first = known - length + 1
            level = float(speeds[first : known + 1].mean())
            yield SensorFault(station, "stuck", int(hours[first]), int(hours[last]), int(hours[known]), level)


def spikes(station: str, hours: np.ndarray, speeds: np.ndarray, limits: ReadingLimits) -> Iterator[SensorFault]:
    """A reading far above those before it is a `jump`, and no input. It is a `spike` if those after it are low too."""
    high = np.flatnonzero(speeds > limits.spike)
    if not len(high):
        return
    series, steps = pd.Series(speeds, hours), np.arange(1, SPIKE_NEIGHBOUR_HOURS + 1)

    def stands_out(offsets: np.ndarray, without_neighbours: float) -> np.ndarray:
        neighbours = series.reindex((hours[high, None] + offsets).ravel()).to_numpy().reshape(len(high), -1)
        usual = pd.DataFrame(neighbours).median(axis=1).fillna(without_neighbours).to_numpy()
        return (speeds[high] > usual + limits.spike) & (speeds[high] > 2 * usual)

    # A logger's first reading can be a spike too. One with nothing after it has yet to be shown to be one.
    rises, falls = stands_out(-steps, 0), stands_out(steps, np.inf)
    for index, is_spike in zip(high[rises], falls[rises], strict=True):
        hour = int(hours[index])
        yield SensorFault(station, "spike" if is_spike else "jump", hour, hour, hour, float(speeds[index]))
