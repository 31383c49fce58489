"""How a model's errors go together: over the hours of a forecast, between stations, and between speed and gust.

It is a Gaussian copula. An error counts as its normal score, which says where in its forecast the observation fell.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import scipy
from pydantic import BaseModel

from windexp.data.targets import GUST, main_target
from windexp.models.quantiles import exceedance
from windexp.samples.horizons import MAX_HORIZON
from windexp.samples.rows import Rows

# An error is a sum of parts that fade in this many hours. A last part comes back at the same hour of each day.
LIFETIMES = np.array([0.01, 2, 6, 24, 120])
USUAL_SHARES = (0.1, 0.35, 0.35, 0.1, 0.05, 0.05)
USUAL_BETWEEN_STATIONS, USUAL_WITH_GUST = 0.3, 0.8
LAGS = np.arange(1, 73)
PRIOR_PAIRS, AMPLE_PAIRS, SAMPLED_ROWS = 20, 1000, 30_000
PRIOR_HOURS = 200  # about ten independent errors
MAX_FACTORS = 24
TIE = 1e-6


class Dependence(BaseModel):
    """The defaults are for a model that has no held-out errors."""

    shares: tuple[float, ...] = USUAL_SHARES  # of the variance, by part
    loadings: dict[str, list[float]] = {}  # by station: its weights on the factors that the stations share
    usual_loadings: list[float] = [USUAL_BETWEEN_STATIONS**0.5]  # of a station that has none
    with_gust: float = USUAL_WITH_GUST

    def by_lag(self, lags: np.ndarray) -> np.ndarray:
        """The correlation of two errors of one forecast that are so many hours apart."""
        return _parts(lags) @ np.array(self.shares)

    @classmethod
    def fitted(cls, rows: Rows, levels: Mapping[str, np.ndarray], stations: Sequence[str]) -> Dependence:
        """`levels` has each target's `observed_levels` of held-out forecasts."""
        known = np.flatnonzero(~np.isnan(levels[main_target(levels).name]))
        if not len(known):
            return cls()
        known = known[np.argsort(rows.codes[known])]
        rows = rows[known]
        scores = {name: _normal_scores(values[known], rows.horizon) for name, values in levels.items()}
        main = scores[main_target(scores).name]
        loadings = _loadings(rows, main)
        return cls(
            shares=tuple(_shares(rows, main)),
            loadings={stations[position]: weights.tolist() for position, weights in loadings.iterrows()},
            usual_loadings=loadings.mean().tolist(),
            with_gust=_correlation(main, scores.get(GUST.name, main * np.nan), USUAL_WITH_GUST),
        )


def observed_levels(quantiles: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """The level of the quantile that came true. Of several that tie, as at 0 or at capacity, it is the middle."""
    offsets = quantiles - observed[:, None]
    return 1 - (exceedance(offsets, -TIE) + exceedance(offsets, TIE)) / 2


def _normal_scores(levels: np.ndarray, horizon: np.ndarray) -> np.ndarray:
    """By rank, as held-out forecasts are not calibrated yet."""
    groups = pd.Series(levels).groupby(horizon)
    return scipy.special.ndtri(((groups.rank() - 0.5) / groups.transform("count")).to_numpy())


def _parts(lags: np.ndarray) -> np.ndarray:
    fading = np.exp(-lags[..., None] / LIFETIMES)
    return np.concatenate([fading, fading[..., -1:] * np.cos(2 * np.pi * lags[..., None] / 24)], axis=-1)


def _correlation(first: np.ndarray, second: np.ndarray, prior: float) -> float:
    both = ~np.isnan(first + second)
    first, second = first[both], second[both]
    spread = np.sqrt((first @ first + PRIOR_PAIRS) * (second @ second + PRIOR_PAIRS))
    return float((first @ second + PRIOR_PAIRS * prior) / spread)


def _shares(rows: Rows, scores: np.ndarray) -> np.ndarray:
    """Held-out forecasts are of few horizons, so most lags have no pair within one forecast.

    The same horizon of a slightly later issue stands in: +48 h from 09:00 knows little more than +51 h from 06:00.
    """
    codes = rows.codes
    sample = np.sort(np.random.default_rng(0).permutation(len(codes))[:SAMPLED_ROWS])
    horizon, correlations, pairs = rows.horizon[sample], [], []
    for lag, usual in zip(LAGS, _parts(LAGS) @ USUAL_SHARES, strict=True):
        same_issue, later_issue = sample[horizon + lag <= MAX_HORIZON], sample[horizon >= 4 * lag]
        wanted = np.concatenate([codes[same_issue] + lag, codes[later_issue] + lag * (MAX_HORIZON + 1)])
        second = np.minimum(np.searchsorted(codes, wanted), len(codes) - 1)
        found = codes[second] == wanted
        first = np.concatenate([same_issue, later_issue])[found]
        correlations.append(_correlation(scores[first], scores[second[found]], usual))
        pairs.append(found.sum())
    # Windows and ramps hang on the short lags. At lag 0 the shares have to add up to 1.
    weights = np.append(100, np.sqrt((np.array(pairs) + PRIOR_PAIRS) / (np.array(pairs) + AMPLE_PAIRS) / LAGS))
    shares, _ = scipy.optimize.nnls(weights[:, None] * _parts(np.append(0, LAGS)), weights * np.append(1, correlations))
    shares[0] += 1e-4  # keeps the matrix of correlations positive definite
    return shares / shares.sum()


def _loadings(rows: Rows, scores: np.ndarray) -> pd.DataFrame:
    """[station, factor]. A pair of stations with few shared hours takes the mean correlation of all pairs."""
    stations, station = np.unique(rows.station, return_inverse=True)
    forecasts, forecast = np.unique(rows.issue * (MAX_HORIZON + 1) + rows.horizon, return_inverse=True)
    rows_per_hour = len(forecasts) / len(np.unique(rows.valid))
    values, present = np.zeros((2, len(stations), len(forecasts)), np.float32)
    values[station, forecast], present[station, forecast] = scores, 1
    squares, hours = values**2 @ present.T, present @ present.T / rows_per_hour
    found = (values @ values.T / np.maximum(np.sqrt(squares * squares.T), 1e-9)).astype(float)
    np.fill_diagonal(hours, 0)
    usual = ((found * hours).sum() + PRIOR_HOURS * USUAL_BETWEEN_STATIONS) / (hours.sum() + PRIOR_HOURS)
    correlation = (hours * found + PRIOR_HOURS * usual) / (hours + PRIOR_HOURS)
    np.fill_diagonal(correlation, 1)
    variances, directions = np.linalg.eigh(correlation)
    loadings = (directions * np.sqrt(np.maximum(variances, 0)))[:, ::-1][:, :MAX_FACTORS]
    return pd.DataFrame(loadings / np.maximum(np.linalg.norm(loadings, axis=1, keepdims=True), 1), stations)
