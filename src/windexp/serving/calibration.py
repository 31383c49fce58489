"""Calibration of the bands. A baseline's median never moves, so the raw forecast stays the raw forecast.

Each quantile is shifted by a multiple of the forecast's own 80% width. The multiple is the one that would have given
that quantile its nominal level. One part of it depends on the horizon: it comes from held-out errors at first, then
more and more from the recent errors that were verified by the issue time. The other depends on the forecast's strength.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from pydantic import BaseModel

from windexp.data.targets import Target
from windexp.models.base import Array
from windexp.models.quantiles import LEVELS, LOWER, MEDIAN, NORMAL_SCORES, UPPER, uncrossed
from windexp.models.shapes import Shapes, quantiles_of, shrunk
from windexp.samples.horizons import nearest

# A recent bias is half noise: in backtests, half of the shift did better than all of it or none.
LEARNED_MEDIAN_SHARE = 0.5
# What the median does not take is also withheld, fading, inside the 80% band, which keeps the shape smooth.
NEAR_MEDIAN = np.clip(1 - np.abs(LEVELS - 0.5) / 0.4, 0, 1)
HELD_OUT_WEIGHT = 4  # no shift at all is a weaker prior for them than they are for recent errors
STRENGTH_WEIGHT = 1 / 4  # how held-out errors went with the strength carries over poorly to another season
# Until recent errors say otherwise, a band that is to follow them starts this much wider: the season may have changed.
UNVERIFIED_WIDENING = 0.1
STRONGEST = 0.99  # the share of held-out forecasts that the strongest known one lies above


class HeldOutErrors(NamedTuple):
    quantiles: np.ndarray
    observed: np.ndarray
    horizon: np.ndarray
    rows_per_observation: float


class Shifts(BaseModel):
    """Of one target."""

    by_horizon: Array  # [horizon, level]
    by_strength: Shapes
    strongest: float

    @classmethod
    def fitted(cls, errors: HeldOutErrors, horizons: list[int], target: Target, is_refitted: bool) -> Shifts:
        """The overall bias of a model that has since been refitted on those very hours is not carried over."""
        known = ~np.isnan(errors.observed)
        quantiles, anchor = errors.quantiles[known], nearest(horizons, errors.horizon[known])
        missed, by_horizon = _misses(quantiles, errors.observed[known], target), np.zeros((len(horizons), len(LEVELS)))
        for position in np.unique(anchor):
            rows = anchor == position
            by_horizon[position] = shrunk(quantiles_of(missed[rows]), HELD_OUT_WEIGHT * rows.sum(), 0)
        rows_per_error = errors.rows_per_observation / STRENGTH_WEIGHT
        by_strength = Shapes.fitted(quantiles[:, MEDIAN], missed - by_horizon[anchor], rows_per_error)
        if is_refitted:
            by_horizon = by_horizon - by_horizon[:, MEDIAN, None]
        strongest = np.quantile(quantiles[:, MEDIAN], STRONGEST) if known.any() else np.inf
        return cls(by_horizon=by_horizon, by_strength=by_strength, strongest=max(strongest, target.typical))

    def before_recent_errors(self) -> Shifts:
        wider = UNVERIFIED_WIDENING * NORMAL_SCORES / (NORMAL_SCORES[UPPER] - NORMAL_SCORES[LOWER])
        return self.model_copy(update={"by_horizon": self.by_horizon + wider})

    def widened(self, quantiles: np.ndarray) -> np.ndarray:
        """Beyond the forecasts that were seen, no model knows its error. It is taken to grow in proportion."""
        median = quantiles[:, MEDIAN, None]
        return median + (quantiles - median) * np.maximum(median / self.strongest, 1)

    def misses(self, quantiles: np.ndarray, observed: np.ndarray, target: Target) -> np.ndarray:
        """What the forecasts' strength leaves unexplained of `_misses`."""
        return _misses(quantiles, observed, target) - self.by_strength.at(quantiles[:, MEDIAN])

    def applied(
        self, quantiles: np.ndarray, shifts: np.ndarray, trends: np.ndarray, median_share: float, target: Target
    ) -> np.ndarray:
        """`shifts` are those for each row's horizon. The `trends` of recent errors are taken whole."""
        shifts = shifts + self.by_strength.at(quantiles[:, MEDIAN])
        withheld = (1 - median_share) * shifts[:, MEDIAN, None] * NEAR_MEDIAN
        return uncrossed(quantiles + _width(quantiles, target) * (shifts - withheld + trends))


class Calibration(BaseModel):
    horizons: list[int]
    median_share: float  # how much of its own shift the median takes
    shifts: dict[str, Shifts]  # by target


def _width(quantiles: np.ndarray, target: Target) -> np.ndarray:
    width = quantiles[:, UPPER] - quantiles[:, LOWER]
    return width.clip(min=target.least_band)[:, None]


def _misses(quantiles: np.ndarray, observed: np.ndarray, target: Target) -> np.ndarray:
    """How far the observation lay above each quantile, in widths: [row, level]."""
    return (observed[:, None] - quantiles) / _width(quantiles, target)


class RecentErrors(NamedTuple):
    """Of one station and horizon. A miss counts until its `expiry`, the hour at which its reading proved faulty."""

    hours: np.ndarray
    missed: np.ndarray
    expiry: np.ndarray
    hours_each: int  # how many hours one miss stands for


def adapted_shifts(fixed: np.ndarray, errors: RecentErrors, until: np.ndarray, window: int) -> np.ndarray:
    """The shifts [until, level], each from the misses of the `window` hours up to and including its `until`."""
    changes = np.unique(errors.expiry[errors.expiry <= until.max()])
    stage = np.searchsorted(changes, until, side="right")
    shifts = np.empty((len(until), len(LEVELS)))
    # The next error exceeds the largest of n earlier ones once in n + 1 times, so their quantiles lie further out.
    most = window / errors.hours_each
    levels = np.clip((LEVELS * (most + 1) - 1) / (most - 1), 0, 1)
    for number in np.unique(stage):
        ends = until[stage == number]
        trusted = errors.expiry > ends.min()
        recent, count = _rolling_quantiles(errors.hours[trusted], errors.missed[trusted], ends, window, levels)
        shifts[stage == number] = shrunk(recent, errors.hours_each * count[:, None], fixed)
    return shifts


def _rolling_quantiles(
    hours: np.ndarray, missed: np.ndarray, until: np.ndarray, window: int, levels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each level's own quantile of its misses [until, level], and how many misses it is of."""
    first = until.min() - window + 1
    series = np.full((until.max() - first + 1, len(LEVELS)), np.nan)
    within = (hours >= first) & (hours <= until.max())
    series[hours[within] - first] = missed[within]
    if len(series) == window:  # one issue time, for which there is nothing to roll
        known = series[~np.isnan(series[:, MEDIAN])]
        return np.tile(quantiles_of(known, levels) if len(known) else series[0], (len(until), 1)), np.full(
            len(until), len(known)
        )
    windows = [pd.Series(column).rolling(window, min_periods=0) for column in series.T]
    quantiles = np.column_stack([recent.quantile(level) for recent, level in zip(windows, levels, strict=True)])
    return quantiles[until - first], windows[0].count().to_numpy()[until - first]
