"""Scores as losses per target, so that any grouping is a mean."""

import numpy as np
import pandas as pd

from windexp.data.targets import CAPACITY, GUST, POWER, main_target, unit_factor
from windexp.data.wind import CALM
from windexp.models.quantiles import DECILES, LEVELS, LOWER, UPPER, quantile_columns
from windexp.serving.events import TOLERANCE

NOMINAL_COVERAGE = 0.8


def crps(deciles: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """Twice the mean pinball loss of the nine deciles: max(t(y - q), (t - 1)(y - q)) at each level t.

    Gneiting and Ranjan (2011), Journal of Business & Economic Statistics 29, 411-422. Nine levels give about a tenth
    more than the integral over all levels.
    """
    miss = observed[:, None] - deciles
    return 2 * (miss * (LEVELS[DECILES] - (miss < 0))).mean(axis=1)


def angle_between(predicted: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """Degrees the short way round: 350 and 10 are 20 apart."""
    return np.abs((predicted - observed + 180) % 360 - 180)


def exceeds(observed: pd.Series, threshold: float, units: str) -> pd.Series:
    """As for events: a reading that equals the threshold is not above it, however it was rounded on its way to m/s."""
    return observed > threshold / unit_factor(units) * (1 + TOLERANCE)


def brier(probability: np.ndarray, happened: np.ndarray) -> np.ndarray:
    """(p - o)², with o = 1 where it happened. Brier (1950), Monthly Weather Review 78, 1-3."""
    return (probability - happened) ** 2


def losses(table: pd.DataFrame) -> pd.DataFrame:
    """For a predictions table with its `observed_` columns. A loss is missing where its target was not observed.

    Those of power are also given in percent of each station's capacity.
    """
    target = main_target(table)
    observed, quantiles = table[target.observed].to_numpy(), table[quantile_columns(target.name)].to_numpy()
    error = table[target.name].to_numpy() - observed
    known = {
        "mae": np.abs(error),
        "rmse": error**2,
        "bias": error,
        "crps": crps(quantiles[:, DECILES], observed),
        "coverage80": (quantiles[:, LOWER] <= observed) & (observed <= quantiles[:, UPPER]),
        "width80": quantiles[:, UPPER] - quantiles[:, LOWER],
    }
    columns = {name: known[name] for name in target.scores}
    if target is POWER:
        percent = 100 / table[CAPACITY].to_numpy()
        columns |= {f"{name}_percent": known[name] * percent for name in ("mae", "bias", "crps")}
        columns["rmse_percent"] = (error * percent) ** 2
    if GUST.observed in table and GUST.name in table:
        columns["gust_mae"] = (table[GUST.name] - table[GUST.observed]).abs().to_numpy()
    if "observed_wind_direction" in table and "wind_direction" in table:
        angle = angle_between(table.wind_direction.to_numpy(), table.observed_wind_direction.to_numpy())
        columns["direction_mae"] = np.where(observed >= CALM, angle, np.nan)
    return pd.DataFrame(columns, table.index, dtype=float)


def score(table: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    groups = losses(table).groupby([table[column] for column in by], observed=True)
    means = groups.mean()
    return means.assign(**np.sqrt(means.filter(like="rmse")), targets=groups.size()).reset_index()
