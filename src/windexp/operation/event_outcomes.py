"""Forecast windows beside what happened in them, and beside how often that had happened before."""

import numpy as np
import pandas as pd

from windexp.data.hours import to_times
from windexp.data.targets import POWER, WIND_SPEED, WITH_QUANTILES
from windexp.data.turbine import TurbineCurve
from windexp.operation.events import as_curves
from windexp.samples.dataset import Dataset
from windexp.samples.rows import Rows
from windexp.serving.events import EventRule, shares
from windexp.serving.predictions import KEYS
from windexp.verification.events import climatology


def trusted_readings(dataset: Dataset, rows: Rows) -> dict[str, np.ndarray]:
    asof, names = dataset.asof, [name for name in dataset.targets if name in WITH_QUANTILES]
    return {name: asof.truth(name, rows.station, rows.valid) * asof.scale[rows.station] for name in names}


def readings_before_test(dataset: Dataset) -> pd.DataFrame:
    """All that the model learned from, as one long curve for each station."""
    asof, split = dataset.asof, dataset.split
    stations = np.flatnonzero(split.stations("refit", asof.stations.index))
    hours = asof.hours[asof.hours < split.hours("refit")[1]]
    rows = Rows.product(stations, np.zeros_like(stations), hours)
    keys = asof.stations.index[rows.station], to_times(rows.issue), to_times(rows.valid), rows.horizon
    return pd.DataFrame(dict(zip(KEYS, keys, strict=True)) | trusted_readings(dataset, rows))


def with_outcomes(
    rule: EventRule,
    windows: pd.DataFrame,
    observed: pd.DataFrame,
    past: pd.DataFrame,
    curve: TurbineCurve | None,
    fleet: int,
) -> pd.DataFrame:
    """The windows all of whose hours are among the `observed`, with `happened` and `climatology`."""
    # A turbine's power is not observed. It is judged by what the curve makes of the observed wind.
    variable = WIND_SPEED.name if curve and rule.variable == POWER.name else rule.variable

    def outcomes(readings: pd.DataFrame) -> pd.DataFrame:
        readings = readings.reindex(columns=[*KEYS, variable]).sort_values(KEYS)
        return shares(rule, readings, as_curves(readings, curve), fleet).rename(columns={"share": "happened"})

    windows = windows.merge(outcomes(observed), on=KEYS)
    return windows.assign(climatology=climatology(outcomes(past), windows))
