"""A forecast distribution, held as quantiles at fixed levels."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
import scipy


def normal_scores(levels: Sequence[float] | np.ndarray) -> np.ndarray:
    return np.array([NormalDist().inv_cdf(level) for level in levels])


LEVELS = np.array([0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99])
MEDIAN = 6
LOWER, UPPER = 2, 10  # the 80% interval
DECILES = slice(LOWER, UPPER + 1)
NORMAL_SCORES = normal_scores(LEVELS)
FINE_LEVELS = (np.arange(400) + 0.5) / 400


def quantile_columns(variable: str) -> list[str]:
    return [f"{variable}_q{round(100 * level):02d}" for level in LEVELS]


def uncrossed(quantiles: np.ndarray) -> np.ndarray:
    """Sort each side, and keep it on its side of the median, which does not move."""
    median = quantiles[..., MEDIAN : MEDIAN + 1]
    below = np.sort(np.minimum(quantiles[..., :MEDIAN], median), axis=-1)
    above = np.sort(np.maximum(quantiles[..., MEDIAN + 1 :], median), axis=-1)
    return np.concatenate([below, median, above], axis=-1)


def at_levels(quantiles: np.ndarray, levels: Sequence[float] | np.ndarray) -> np.ndarray:
    """Any other quantiles: linear in the normal score, which is exact for a normal distribution, tails included."""
    scores = normal_scores(levels)
    left = np.clip(np.searchsorted(NORMAL_SCORES, scores, side="right") - 1, 0, len(LEVELS) - 2)
    weight = (scores - NORMAL_SCORES[left]) / np.diff(NORMAL_SCORES)[left]
    return quantiles[:, left] + weight * (quantiles[:, left + 1] - quantiles[:, left])


def mean_of(quantiles: np.ndarray) -> np.ndarray:
    """The distribution's mean, which is the mean of all its quantiles."""
    return np.clip(quantiles @ _MEAN_WEIGHTS, quantiles[:, 0], quantiles[:, -1])


_MEAN_WEIGHTS = at_levels(np.eye(len(LEVELS)), FINE_LEVELS).mean(axis=1)


def exceedance(quantiles: np.ndarray, threshold: float) -> np.ndarray:
    """The probability of a value above the threshold: the inverse of `at_levels`."""
    left = np.clip((quantiles <= threshold).sum(axis=1) - 1, 0, len(LEVELS) - 2)
    low, high = (np.take_along_axis(quantiles, index[:, None], axis=1)[:, 0] for index in (left, left + 1))
    weight = (threshold - low) / np.maximum(high - low, 1e-9)
    return scipy.special.ndtr(-(NORMAL_SCORES[left] + weight * np.diff(NORMAL_SCORES)[left]))


def centred_offsets(errors: np.ndarray) -> np.ndarray:
    """Quantiles of the errors about their median: a band for a point forecast that leaves the point where it is."""
    errors = errors[~np.isnan(errors)]
    if not len(errors):
        return np.zeros(len(LEVELS))
    offsets = np.quantile(errors, LEVELS)
    return offsets - offsets[MEDIAN]
