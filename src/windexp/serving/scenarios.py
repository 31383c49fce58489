"""Trajectories whose hours and stations err together as held-out errors did, and whose quantiles are the forecast's.

Each hour takes `count` evenly spaced quantiles of its forecast. The copula only decides which scenario gets which.
"""

from collections.abc import Iterator
from numbers import Integral

import numpy as np
import pandas as pd

from windexp.data.hours import hour_of
from windexp.data.targets import CAPACITY, GUST, POWER, WIND_SPEED, Target, main_target
from windexp.data.turbine import TurbineCurve
from windexp.errors import WindexpError
from windexp.models.quantiles import LEVELS, at_levels, quantile_columns
from windexp.serving.dependence import Dependence
from windexp.serving.predictions import KEYS
from windexp.settings import MAX_SCENARIOS

Draws = dict[str, np.ndarray]  # by variable: [row of a predictions table, scenario]

MAX_VALUES = 50_000_000


def check_scenarios(count: object, seed: object) -> None:
    if isinstance(count, bool) or not isinstance(count, Integral) or not 1 <= int(count) <= MAX_SCENARIOS:
        raise WindexpError(f"Ask for a whole number of scenarios from 1 to {MAX_SCENARIOS}, not {count!r}.")
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise WindexpError(f"The seed of the scenarios is a whole number of 0 or more, not {seed!r}.")


def draw(predictions: pd.DataFrame, dependence: Dependence, last_horizon: int, count: int, seed: int) -> Draws:
    """The ranks depend on the seed, the issue time, the station and the count, and not on the table's other rows."""
    check_scenarios(count, seed)
    targets = [main_target(predictions), *([GUST] if GUST.name in predictions else [])]
    # Each of these quantiles is a fixed mixture of two of the forecast's.
    mixtures = at_levels(np.eye(len(LEVELS)), (np.arange(count) + 0.5) / count)
    draws = {target.name: _sorted_values(predictions, target, mixtures) for target in targets}
    for rows, scores in _normal_scores(predictions, dependence, (len(targets), last_horizon, count), seed):
        for values, order in zip(draws.values(), scores.argsort(axis=-1), strict=True):
            values[rows[:, None], order] = values[rows]
    if GUST.name in draws:
        draws[GUST.name] = np.maximum(draws[GUST.name], draws[WIND_SPEED.name])
    return draws


def _sorted_values(predictions: pd.DataFrame, target: Target, mixtures: np.ndarray) -> np.ndarray:
    quantiles = predictions[quantile_columns(target.name)].to_numpy(float)
    # As steps from the lowest, so that quantiles which tie at 0 or at capacity give exactly that.
    values = quantiles[:, :1] + (quantiles - quantiles[:, :1]) @ mixtures
    if target is not POWER:
        return np.maximum(values, 0, out=values)
    capacity = predictions[[CAPACITY]].to_numpy()
    return np.where(values > capacity * (1 - 1e-9), capacity, np.maximum(values, 0))


def _normal_scores(
    predictions: pd.DataFrame, dependence: Dependence, shape: tuple[int, int, int], seed: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each curve's rows, and their scores [target, row, scenario]. `shape` is that of a curve with all its hours."""
    hours, horizon = np.arange(shape[1]), predictions.horizon.to_numpy()
    over_hours = np.linalg.cholesky(dependence.by_lag(np.abs(hours[:, None] - hours)))
    stations = predictions.station.to_numpy()
    for issue_time, of_issue in predictions.groupby("issue_time").indices.items():
        key = [int(seed), hour_of(issue_time)]
        factors = np.random.default_rng(key).standard_normal((len(dependence.usual_loadings), *shape), np.float32)
        for station, positions in pd.Series(of_issue).groupby(stations[of_issue]).indices.items():
            loadings = np.array(dependence.loadings.get(station, dependence.usual_loadings), np.float32)
            noise = np.tensordot(loadings, factors, 1)
            if (unshared := 1 - loadings @ loadings) > 1e-5:
                random = np.random.default_rng([*key, 1, *station.encode()])
                noise += np.sqrt(unshared) * random.standard_normal(shape, np.float32)
            scores, rows = over_hours @ noise, of_issue[positions]
            scores[1:] = dependence.with_gust * scores[0] + np.sqrt(1 - dependence.with_gust**2) * scores[1:]
            yield rows, scores[:, horizon[rows] - 1]


def with_turbine_draws(draws: Draws, curve: TurbineCurve | None) -> Draws:
    if curve is None or WIND_SPEED.name not in draws:
        return draws
    return draws | {POWER.name: curve.power(draws[WIND_SPEED.name])}


def check_size(predictions: pd.DataFrame, count: int) -> None:
    if len(predictions) * count > MAX_VALUES:
        raise WindexpError(
            f"{count} scenarios of {len(predictions):,} hours would be over {MAX_VALUES:,} rows. Ask for fewer "
            "scenarios, stations, issue times or horizons at a time."
        )


def scenario_table(predictions: pd.DataFrame, draws: Draws) -> pd.DataFrame:
    """A row for each row of the predictions and each scenario. The scenarios are numbered from 0."""
    rows, count = draws[main_target(draws).name].shape
    keys = predictions[KEYS].iloc[np.repeat(np.arange(rows), count)].reset_index(drop=True)
    values = {name: values.ravel() for name, values in draws.items()}
    return keys.assign(scenario=np.tile(np.arange(count), rows), **values)
