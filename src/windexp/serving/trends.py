"""How recent errors have gone with the forecast's strength and with the time of day.

A model that has seen few seasons may, in a new one, make its light winds too light or its afternoons too windy. A ridge
regression over the recent errors finds that, both for the error and for its size.
"""

import numpy as np

from windexp.data.targets import Target
from windexp.models.quantiles import MEDIAN, NORMAL_SCORES
from windexp.serving.calibration import RecentErrors

# No trend at all counts as this many hours of errors.
ERROR_PRIOR_HOURS, SIZE_PRIOR_HOURS = 1500, 500
LARGEST_MISS = 1  # in widths of the band, so that one storm makes no trend
# Ordinary days say little of a storm. From this many standard deviations off the recent conditions, a trend fades, and
# at twice as many it is gone.
FURTHEST = 2.5
DEVIATION_PER_SIZE = (np.pi / 2) ** 0.5  # of a normal distribution


def conditions_of(quantiles: np.ndarray, valid: np.ndarray, target: Target) -> np.ndarray:
    """[row, condition]"""
    angle = 2 * np.pi * (valid % 24) / 24
    return np.column_stack([quantiles[:, MEDIAN] / target.typical, np.sin(angle), np.cos(angle)])


class Trends:
    """One regression for each hour of `until`, which is sorted, on the errors of the `window` hours up to it."""

    def __init__(self, errors: RecentErrors, conditions: np.ndarray, until: np.ndarray, window: int) -> None:
        miss, count = errors.missed[:, MEDIAN].clip(-LARGEST_MISS, LARGEST_MISS), conditions.shape[1]
        values = np.column_stack([np.ones(len(miss)), conditions, miss, np.abs(miss)])
        sums = _window_sums(values[:, :, None] * values[:, None, :], errors, until, window)
        rows = np.maximum(sums[:, :1, :1], 1)
        means = sums[:, :1, 1:] / rows
        covariances = sums[:, 1:, 1:] / rows - means * means.swapaxes(1, 2)
        among, with_errors = covariances[:, :count, :count], covariances[:, :count, count:]
        variances = np.diagonal(among, axis1=1, axis2=2) + 1e-3  # a condition may not have varied
        self._mean, self._reach = means[:, 0, :count], FURTHEST * np.sqrt(variances)
        penalty = variances[:, None] * np.eye(count) / (errors.hours_each * rows)
        self._error_slopes = np.linalg.solve(among + ERROR_PRIOR_HOURS * penalty, with_errors)[..., 0]
        self._size_slopes = np.linalg.solve(among + SIZE_PRIOR_HOURS * penalty, with_errors)[..., 1]

    def shifts(self, conditions: np.ndarray, position: np.ndarray, moves_median: bool) -> np.ndarray:
        """[row, level], in widths of the band. `position` is that of each row's hour in `until`."""
        departures = conditions - self._mean[position]
        followed = np.maximum(2 * self._reach[position] - np.abs(departures), 0)
        departures = departures.clip(-followed, followed)
        error, size = (
            (departures * slopes[position]).sum(axis=1, keepdims=True)
            for slopes in (self._error_slopes, self._size_slopes)
        )
        return moves_median * error + DEVIATION_PER_SIZE * size * NORMAL_SCORES


def _window_sums(values: np.ndarray, errors: RecentErrors, until: np.ndarray, window: int) -> np.ndarray:
    """A value counts from its own hour until it leaves the window or its reading proves faulty."""
    counts = ~np.isnan(errors.missed[:, MEDIAN]) & (errors.expiry > errors.hours)
    first, end = errors.hours[counts], np.minimum(errors.hours + window, errors.expiry)[counts]
    changes = np.zeros((len(until) + 1, *values.shape[1:]))
    np.add.at(changes, np.searchsorted(until, first), values[counts])
    np.subtract.at(changes, np.searchsorted(until, end), values[counts])
    return changes.cumsum(axis=0)[:-1]
