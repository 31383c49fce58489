"""The predictions table."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from windexp.data.wind import COMPONENTS, direction_from
from windexp.models.base import Quantiles
from windexp.models.quantiles import MEDIAN, exceedance, quantile_columns

KEYS = ["station", "issue_time", "valid_time", "horizon"]
SPEEDS = ("wind_speed", "wind_gust")


def predictions_table(keys: pd.DataFrame, quantiles: Quantiles) -> pd.DataFrame:
    columns = {}
    for target, values in quantiles.items():
        columns[target] = values[:, MEDIAN]
        if target in SPEEDS:
            columns |= dict(zip(quantile_columns(target), values.T, strict=True))
    return _with_direction(pd.concat([keys, pd.DataFrame(columns, keys.index)], axis=1))


def averaged(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The ensemble of tables with the same rows: each quantile and each component is their mean."""
    values = [column for column in tables[0] if column.startswith("wind_")]
    result = tables[0].copy()
    result[values] = np.mean([table[values].to_numpy() for table in tables], axis=0)
    return _with_direction(result)


def probability_column(threshold: float) -> str:
    return f"probability_above_{threshold:g}"


def with_probabilities(
    table: pd.DataFrame, thresholds: Iterable[float], per_metre_per_second: float = 1.0
) -> pd.DataFrame:
    """Add the probability that the mean wind exceeds each threshold, which may be in another unit than the table."""
    quantiles = table[quantile_columns("wind_speed")].to_numpy()
    return table.assign(**{probability_column(t): exceedance(quantiles, t / per_metre_per_second) for t in thresholds})


def _with_direction(table: pd.DataFrame) -> pd.DataFrame:
    if COMPONENTS[0] not in table:
        return table
    return table.assign(wind_direction=direction_from(*(table[name].to_numpy() for name in COMPONENTS)))
