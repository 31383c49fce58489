"""Faults that a run shows without a ratio to other runs: filled hours, a lone peak, or a copy of an earlier run.

The functions take the values of a forecasts table that is sorted by its key, and give positions of runs.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

FLAT_VALUES, ZERO_HOURS = 8, 24
FILLED_VALUES, FILLED_HOURS, FILLED_CHANCE = 4, 12, 1e-6
PEAK, PEAK_NEIGHBOUR_HOURS = 20.0, 6  # m/s above the neighbours, and twice that where they lie further away
COPY_HOURS = 28 * 24


class RunValues(NamedTuple):
    """The known speeds, each with its run and its hour."""

    run: np.ndarray
    hour: np.ndarray
    speed: np.ndarray

    @property
    def continues(self) -> np.ndarray:
        """Whether each value is of the same run as the one before it."""
        return np.diff(self.run, prepend=-1) == 0


def flat_runs(values: RunValues) -> np.ndarray:
    run, hour, speed = values
    changes = np.bincount(run, values.continues & (speed != np.roll(speed, 1)))
    still_zero = values.continues & (speed == 0) & (np.roll(speed, 1) == 0)
    zero_hours = np.bincount(run, still_zero * np.diff(hour, prepend=0))
    return np.flatnonzero(((changes == 0) & (np.bincount(run) >= FLAT_VALUES)) | (zero_hours >= ZERO_HOURS))


def filled_runs(values: RunValues) -> np.ndarray:
    """Those that hold one value for longer than their rounding explains, which the rest of the run shows."""
    repeats = values.continues & (values.speed == np.roll(values.speed, 1))
    edges = np.flatnonzero(np.diff(repeats, append=False))
    first, last = edges[::2], edges[1::2]
    run, steps = values.run[first], last - first
    other_repeats, other_steps = (np.bincount(values.run, flags)[run] - steps for flags in (repeats, values.continues))
    chance = ((other_repeats + 1) / (other_steps + 2)) ** steps
    is_long = (steps + 1 >= FILLED_VALUES) & (values.hour[last] - values.hour[first] >= FILLED_HOURS)
    return np.unique(run[is_long & (chance < FILLED_CHANCE)])


def peaked_runs(values: RunValues, series: np.ndarray) -> dict[int, float]:
    """With the speed of the peak. One that an earlier run of the series had at the same hour is weather."""
    run, hour, speed = values
    high = np.flatnonzero(speed > PEAK)
    sides = high + np.array([[-1], [1]])
    inside = sides.clip(0, len(run) - 1)
    is_neighbour = (sides == inside) & (run[inside] == run[high])
    neighbours = np.where(is_neighbour, speed[inside], 0).max(axis=0)
    is_near = (~is_neighbour | (np.abs(hour[inside] - hour[high]) <= PEAK_NEIGHBOUR_HOURS)).all(axis=0)
    stands_out = speed[high] - neighbours > np.maximum(np.where(is_near, PEAK, 2 * PEAK), neighbours)
    earlier = pd.Series(speed[high]).groupby([series[run[high]], hour[high]]).shift().to_numpy()
    peaks = high[stands_out & is_neighbour.any(axis=0) & ~(earlier > speed[high] / 2)]
    return dict(zip(run[peaks].tolist(), speed[peaks].tolist(), strict=True))


def copied_runs(values: RunValues, series: np.ndarray, init: np.ndarray) -> np.ndarray:
    """Those with the very values of an earlier run of their series, in the same order."""
    size = np.bincount(values.run)
    runs, ends = np.flatnonzero(size >= FLAT_VALUES), np.cumsum(size)
    contents = np.array([values.speed[ends[run] - size[run] : ends[run]].tobytes() for run in runs], object)
    age = pd.Series(init[runs]).groupby([series[runs], contents], sort=False).diff()
    return runs[(age <= COPY_HOURS).to_numpy()]


def misshapen_runs(values: RunValues, series: np.ndarray, init: np.ndarray) -> dict[int, str]:
    """The reason for each. `series` and `init` are by run."""
    if not len(values.run):
        return {}
    return {
        **dict.fromkeys(copied_runs(values, series, init).tolist(), "is a copy of an earlier run"),
        **{run: f"jumps to {speed:.1f} m/s for one value" for run, speed in peaked_runs(values, series).items()},
        **dict.fromkeys(filled_runs(values).tolist(), "is partly filled with one value"),
        **dict.fromkeys(flat_runs(values).tolist(), "is filled with one value"),
    }
