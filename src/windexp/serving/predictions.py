"""The predictions table."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from windexp.data.targets import WITH_QUANTILES, main_target
from windexp.data.wind import COMPONENTS, PER_METRE_PER_SECOND, direction_from
from windexp.models.base import Quantiles
from windexp.models.methods import SELECTED
from windexp.models.quantiles import MEDIAN, exceedance, quantile_columns

KEYS = ["station", "issue_time", "valid_time", "horizon"]


def predictions_table(keys: pd.DataFrame, quantiles: Quantiles) -> pd.DataFrame:
    columns = {}
    for target, values in quantiles.items():
        columns[target] = values[:, MEDIAN]
        if target in WITH_QUANTILES:
            columns |= dict(zip(quantile_columns(target), values.T, strict=True))
    return _with_direction(pd.concat([keys, pd.DataFrame(columns, keys.index)], axis=1))


def averaged(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The ensemble of tables with the same rows: each quantile and each component is their mean."""
    values = [column for column in tables[0] if column.startswith("wind_")]
    result = tables[0].copy()
    result[values] = np.mean([table[values].to_numpy() for table in tables], axis=0)
    return _with_direction(result)


def selected_predictions(comparison: pd.DataFrame) -> pd.DataFrame:
    """The selected model's rows of a table of all methods, without what was observed."""
    selected = comparison[comparison.method == SELECTED]
    selected = selected.drop(columns=["method", *selected.filter(like="observed_")])
    return selected.sort_values(["station", "issue_time", "horizon"], ignore_index=True)


def probability_column(threshold: float) -> str:
    return f"probability_above_{threshold:g}"


def with_probabilities(table: pd.DataFrame, thresholds: Iterable[float], units: str = "m/s") -> pd.DataFrame:
    """Add the probability that the mean wind exceeds each threshold, which may be in another unit than the table."""
    quantiles = table[quantile_columns(main_target(table).name)].to_numpy()
    return table.assign(
        **{probability_column(t): exceedance(quantiles, t / PER_METRE_PER_SECOND[units]) for t in thresholds}
    )


def _with_direction(table: pd.DataFrame) -> pd.DataFrame:
    if COMPONENTS[0] not in table:
        return table
    return table.assign(wind_direction=direction_from(*(table[name].to_numpy() for name in COMPONENTS)))
