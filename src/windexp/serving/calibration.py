"""Calibration of the bands. A baseline's median never moves, so the raw forecast stays the raw forecast.

Each quantile is shifted by a multiple of the forecast's own 80% width. The multiple is the one that would have given
that quantile its nominal level: over the calibration period at first, then more and more over the recent errors that
were verified by the issue time.
"""

import numpy as np
import pandas as pd
from pydantic import BaseModel

from windexp.data.targets import Target
from windexp.models.base import Array
from windexp.models.quantiles import LEVELS, LOWER, MEDIAN, UPPER, uncrossed

# The calibration period counts as this many recent errors; for more in the tails, which a window shows poorly.
PRIOR_ERRORS = 10 / (LEVELS * (1 - LEVELS))
# A recent bias is half noise: in backtests, half of the shift did better than all of it or none.
LEARNED_MEDIAN_SHARE = 0.5
# What the median does not take is also withheld, fading, inside the 80% band, which keeps the shape smooth.
NEAR_MEDIAN = np.clip(1 - np.abs(LEVELS - 0.5) / 0.4, 0, 1)


class Calibration(BaseModel):
    horizons: list[int]
    median_share: float  # how much of its own shift the median takes
    shifts: dict[str, Array]  # by target: [horizon, level]


def _width(quantiles: np.ndarray, target: Target) -> np.ndarray:
    return np.maximum(quantiles[:, UPPER] - quantiles[:, LOWER], target.least_band)[:, None]


def misses(quantiles: np.ndarray, observed: np.ndarray, target: Target) -> np.ndarray:
    """How far the observation lay above each quantile, in widths: [row, level]."""
    return (observed[:, None] - quantiles) / _width(quantiles, target)


def fixed_shifts(missed: np.ndarray) -> np.ndarray:
    missed = missed[~np.isnan(missed[:, MEDIAN])]
    return np.diag(np.quantile(missed, LEVELS, axis=0)) if len(missed) else np.zeros(len(LEVELS))


def adapted_shifts(
    fixed: np.ndarray, hours: np.ndarray, missed: np.ndarray, expiry: np.ndarray, until: np.ndarray, window: int
) -> np.ndarray:
    """The shifts [until, level], each from the misses of the `window` hours up to and including its `until`.

    A miss counts until its `expiry`, the hour at which its reading turned out to be faulty.
    """
    changes = np.unique(expiry[expiry <= until.max()])
    stage = np.searchsorted(changes, until, side="right")
    shifts = np.empty((len(until), len(LEVELS)))
    for number in np.unique(stage):
        ends = until[stage == number]
        trusted = expiry > ends.min()
        shifts[stage == number] = _rolling_shifts(fixed, hours[trusted], missed[trusted], ends, window)
    return shifts


def _rolling_shifts(
    fixed: np.ndarray, hours: np.ndarray, missed: np.ndarray, until: np.ndarray, window: int
) -> np.ndarray:
    first = until.min() - window + 1
    series = np.full((until.max() - first + 1, len(LEVELS)), np.nan)
    within = (hours >= first) & (hours <= until.max())
    series[hours[within] - first] = missed[within]
    shifts = np.tile(fixed, (len(until), 1))
    for index, level in enumerate(LEVELS):
        recent = pd.Series(series[:, index]).rolling(window, min_periods=0)
        count, shift = (values.to_numpy()[until - first] for values in (recent.count(), recent.quantile(level)))
        shifts[:, index] += count / (count + PRIOR_ERRORS[index]) * np.nan_to_num(shift - fixed[index])
    return shifts


def shifted(quantiles: np.ndarray, shifts: np.ndarray, median_share: float, target: Target) -> np.ndarray:
    withheld = (1 - median_share) * shifts[:, MEDIAN, None] * NEAR_MEDIAN
    return uncrossed(quantiles + _width(quantiles, target) * (shifts - withheld))
