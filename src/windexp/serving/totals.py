"""The power of a fleet. Its quantiles are not the sums of the farms', as the farms do not all err the same way."""

import numpy as np
import pandas as pd
import scipy

from windexp.data.targets import CAPACITY, POWER
from windexp.models.quantiles import LEVELS, MEDIAN, quantile_columns
from windexp.serving.predictions import KEYS

TOTAL = "fleet total"  # in place of a station's name


def summed(table: pd.DataFrame, values: np.ndarray, stations: int) -> tuple[pd.DataFrame, np.ndarray]:
    """The keys of the hours that all of so many stations have, and there the sums of `values` [row, column]."""
    groups = table.groupby(KEYS[1:])
    hours, rows = groups.size(), np.arange(len(table))
    membership = scipy.sparse.csr_array((np.ones(len(rows)), (groups.ngroup(), rows)), (len(hours), len(rows)))
    is_whole = (hours == stations).to_numpy()
    return hours.index[is_whole].to_frame(index=False).assign(station=TOTAL)[KEYS], (membership @ values)[is_whole]


def total_power(predictions: pd.DataFrame, power: np.ndarray) -> pd.DataFrame:
    """A predictions table for the sum of the stations, from their scenarios [row, scenario]."""
    stations = predictions.station.nunique()
    keys, totals = summed(predictions, power, stations)
    quantiles = np.quantile(totals, LEVELS, axis=1)
    table = keys.assign(
        stations=stations,
        capacity=predictions.groupby("station")[CAPACITY].first().sum(),
        power=quantiles[MEDIAN],
        **dict(zip(quantile_columns(POWER.name), quantiles, strict=True)),
        **{POWER.mean: totals.mean(axis=1)},
    )
    return table.merge(predictions[[*KEYS[1:], "scored", "simulated"]].drop_duplicates(KEYS[1:]))
