"""The predictions table."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from windexp.data.targets import CAPACITY, MAIN_TARGETS, POWER, WIND_SPEED, WITH_QUANTILES, main_target, unit_factor
from windexp.data.turbine import TurbineCurve
from windexp.data.wind import COMPONENTS, direction_from
from windexp.models.base import Quantiles
from windexp.models.methods import RAW, SELECTED
from windexp.models.quantiles import FINE_LEVELS, LEVELS, MEDIAN, at_levels, exceedance, mean_of, quantile_columns
from windexp.samples.inputs import Inputs

KEYS = ["station", "issue_time", "valid_time", "horizon"]
PIECE_ROWS = 20_000


def predictions_table(inputs: Inputs, quantiles: Quantiles) -> pd.DataFrame:
    """In m/s, or in the unit of the capacity."""
    columns = {}
    for target, values in quantiles.items():
        if target == POWER.name:
            columns[CAPACITY], values = inputs.scale, values * inputs.scale[:, None]
        columns |= _columns(target, values, mean_of(values))
    return _with_direction(pd.concat([inputs.keys(), pd.DataFrame(columns)], axis=1))


def _columns(target: str, quantiles: np.ndarray, mean: np.ndarray) -> dict[str, np.ndarray]:
    columns = {target: quantiles[:, MEDIAN]}
    if target in WITH_QUANTILES:
        columns |= dict(zip(quantile_columns(target), quantiles.T, strict=True))
    if target in MAIN_TARGETS:
        columns[MAIN_TARGETS[target].mean] = mean
    return columns


def averaged(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The ensemble of tables with the same rows: each quantile and each component is their mean."""
    values = [column for column in tables[0] if column.startswith(("wind_", POWER.name))]
    result = tables[0].copy()
    result[values] = np.mean([table[values].to_numpy() for table in tables], axis=0)
    return _with_direction(result)


def with_turbine_power(table: pd.DataFrame, curve: TurbineCurve | None) -> pd.DataFrame:
    """Add power from the whole distribution of the wind. It is sorted anew, as a turbine stops in a storm."""
    if curve is None or WIND_SPEED.name not in table:
        return table
    wind, parts = table[quantile_columns(WIND_SPEED.name)].to_numpy(), []
    for piece in np.array_split(wind, len(wind) // PIECE_ROWS + 1):
        power = curve.power(at_levels(piece, FINE_LEVELS))
        parts.append(pd.DataFrame(_columns(POWER.name, np.quantile(power, LEVELS, axis=1).T, power.mean(axis=1))))
    return table.assign(**{CAPACITY: max(curve.powers)}, **pd.concat(parts).set_axis(table.index))


def selected_predictions(comparison: pd.DataFrame) -> pd.DataFrame:
    """The selected model's rows of a table of all methods, without what was observed."""
    selected = comparison[comparison.method == SELECTED]
    selected = selected.drop(columns=["method", *selected.filter(like="observed_")])
    return selected.sort_values(["station", "issue_time", "horizon"], ignore_index=True)


def with_references(predictions: pd.DataFrame, comparison: pd.DataFrame) -> pd.DataFrame:
    """Add what was observed and the raw forecast, from a table of all methods."""
    target, selected = main_target(predictions), comparison[comparison.method == SELECTED]
    raw = comparison.loc[comparison.method == RAW, [*KEYS, target.name]].rename(columns={target.name: target.raw})
    observed = selected[[*KEYS, *selected.filter(like="observed_")]]
    return predictions.merge(observed, how="left", on=KEYS).merge(raw, how="left", on=KEYS)


def probability_column(threshold: float) -> str:
    return f"probability_above_{threshold:g}"


def with_probabilities(table: pd.DataFrame, thresholds: Iterable[float], units: str = "m/s") -> pd.DataFrame:
    """Add the probability that the target exceeds each threshold, which for wind may be in another unit."""
    quantiles = table[quantile_columns(main_target(table).name)].to_numpy()
    return table.assign(**{probability_column(t): exceedance(quantiles, t / unit_factor(units)) for t in thresholds})


def _with_direction(table: pd.DataFrame) -> pd.DataFrame:
    if COMPONENTS[0] not in table:
        return table
    return table.assign(wind_direction=direction_from(*(table[name].to_numpy() for name in COMPONENTS)))
