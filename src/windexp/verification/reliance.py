"""How far the selected model can be relied on: whether its bands hold, and how it does in its strongest hours."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from windexp.data.targets import CAPACITY, POWER, main_target
from windexp.models.methods import RAW, SELECTED
from windexp.models.quantiles import LEVELS, LOWER, UPPER, quantile_columns
from windexp.samples.split import SplitBy
from windexp.serving.predictions import KEYS
from windexp.verification.scores import NOMINAL_COVERAGE
from windexp.verification.uncertainty import Gain, gain_on

COVERAGE_TOLERANCE = 0.03
STRONG_QUANTILE = 0.9
MIN_STRONG_TARGETS = 30
MIN_GROUPS = 5  # days or stations: resampling fewer would claim a certainty that is not there


@dataclass(frozen=True)
class Band:
    coverage: float
    state: Literal["holds", "narrow", "wide"]
    is_clear: bool  # whether its 95% interval excludes the nominal coverage
    rests_at_bound: bool  # it covers more only because observations lie on its very edge


@dataclass(frozen=True)
class Hours:
    """Some of the targets. For power, values are in percent of capacity."""

    least: float
    share: float
    targets: int
    mae: float
    bias: float
    band: Band
    raw_mae: float | None
    gain: Gain | None  # over the raw forecast


@dataclass(frozen=True)
class Strongest:
    by_forecast: Hours
    by_observation: Hours
    peak: float  # the highest observation


def band(rows: pd.DataFrame, split_by: SplitBy) -> Band:
    """Of one method's rows."""
    target = main_target(rows)
    quantiles, observed = rows[quantile_columns(target.name)].to_numpy(), rows[target.observed].to_numpy()
    inside = ((quantiles[:, LOWER] <= observed) & (observed <= quantiles[:, UPPER])).astype(float)
    fair = _shared_out(inside, quantiles == observed[:, None])
    coverage, can_tell = float(inside.mean()), _has_groups(rows, split_by)
    if coverage < NOMINAL_COVERAGE - COVERAGE_TOLERANCE:
        return Band(coverage, "narrow", can_tell and _mean(rows, inside, split_by).high < NOMINAL_COVERAGE, False)
    if fair.mean() > NOMINAL_COVERAGE + COVERAGE_TOLERANCE:
        return Band(coverage, "wide", can_tell and _mean(rows, fair, split_by).low > NOMINAL_COVERAGE, False)
    return Band(coverage, "holds", False, coverage > NOMINAL_COVERAGE + COVERAGE_TOLERANCE)


def _shared_out(inside: np.ndarray, equal: np.ndarray) -> np.ndarray:
    """An observation that equals several quantiles counts by the share of their levels that lies in the band.

    If power is 0, and so is every quantile up to the median, it stands for the levels 0 to 0.5, and counts as 0.8.
    """
    levels = np.concatenate([[0], LEVELS[1:-1], [1]])
    low, high = np.where(equal, levels, 1).min(axis=1), np.where(equal, levels, 0).max(axis=1)
    overlap = np.clip(np.minimum(high, LEVELS[UPPER]) - np.maximum(low, LEVELS[LOWER]), 0, None)
    return np.divide(overlap, high - low, out=inside.copy(), where=high > low)


def _mean(rows: pd.DataFrame, shares: np.ndarray, split_by: SplitBy) -> Gain:
    """With its interval: a mean share is the gain of its complement over a loss of 1."""
    return gain_on(rows, 1 - shares, np.ones(len(rows)), split_by)


def _has_groups(rows: pd.DataFrame, split_by: SplitBy) -> bool:
    groups = rows.station if split_by == "station" else rows.valid_time.dt.floor("D")
    return bool(groups.nunique() >= MIN_GROUPS)


def strongest(table: pd.DataFrame, split_by: SplitBy) -> Strongest | None:
    """The top tenth of the selected model's forecasts, and that of the observations. None if there are too few.

    Only the first is a fair score: picking hours by their outcome rewards a forecast that always exaggerates.
    Lerch et al. (2017), Statistical Science 32, 106-127, call this the forecaster's dilemma.
    """
    target = main_target(table)
    raw = table.loc[table.method == RAW, [*KEYS, target.name]].rename(columns={target.name: target.raw})
    rows = table[table.method == SELECTED].merge(raw, how="left", on=KEYS)
    rows["scale"] = 100 / rows[CAPACITY] if target is POWER else 1.0
    if len(rows) * (1 - STRONG_QUANTILE) < MIN_STRONG_TARGETS:
        return None
    forecast, observed = rows[target.name] * rows.scale, rows[target.observed] * rows.scale
    return Strongest(_top(rows, forecast, split_by), _top(rows, observed, split_by), float(observed.max()))


def _top(rows: pd.DataFrame, strength: pd.Series, split_by: SplitBy) -> Hours:
    target, least = main_target(rows), float(strength.quantile(STRONG_QUANTILE))
    top = rows[strength >= least]
    error, raw_error = ((top[column] - top[target.observed]) * top.scale for column in (target.name, target.raw))
    raw_mae = float(raw_error.abs().mean()) if raw_error.notna().all() else None
    gain = None
    if raw_mae and _has_groups(top, split_by):
        gain = gain_on(top, error.abs().to_numpy(), raw_error.abs().to_numpy(), split_by)
    mae, bias = float(error.abs().mean()), float(error.mean())
    return Hours(least, len(top) / len(rows), len(top), mae, bias, band(top, split_by), raw_mae, gain)
