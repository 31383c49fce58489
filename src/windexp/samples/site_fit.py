"""What the inputs themselves take from the training period: power curves, and the usual ratio to the raw forecast."""

import re

import numpy as np

from windexp.data.tables import Tables
from windexp.data.targets import POWER
from windexp.samples.asof import ALL_STATIONS, AsOf, Schema, mean_of_present
from windexp.samples.history import History
from windexp.samples.power_curve import PowerCurve, best_curves
from windexp.samples.split import Periods

WIND_LEVEL = re.compile(r"wind_speed(_\d+(m|hpa))?")
LEAST_RATIO_PAIRS = 24 * 28


def fitted_history(tables: Tables, schema: Schema, split: Periods | None) -> History:
    """Without a split, the whole record counts as training."""
    asof = AsOf(tables, schema)
    names, training = asof.stations.index, np.ones(asof.grid.shape[:2], bool)
    if split:
        training = split.stations("refit", names)[:, None] & (asof.hours < split.hours("train")[1])
    if not split or split.by == "time":
        asof.schema = asof.schema.model_copy(update={"stations": tuple(names)})
    station, hour = np.nonzero(training)
    hour = hour + asof.start
    observed = asof.truth(schema.target.name, station, hour)
    if schema.target is POWER:
        asof.use_power_curves(_power_curves(asof, station, hour, observed))
    if schema.reads_observations:
        asof.schema = asof.schema.model_copy(update={"usual_ratios": _usual_ratios(asof, station, hour, observed)})
    return History(asof)


def _power_curves(
    asof: AsOf, station: np.ndarray, hour: np.ndarray, share: np.ndarray
) -> dict[str, dict[str, list[PowerCurve]]]:
    levels = {name: column for column, name in enumerate(asof.forecast_variables) if WIND_LEVEL.fullmatch(name)}
    groups = {name: station == asof.stations.index.get_loc(name) for name in asof.schema.stations}
    groups[ALL_STATIONS] = np.ones(len(station), bool)
    return {
        model: {
            name: best_curves({level: values[rows, column] for level, column in levels.items()}, share[rows])
            for name, rows in groups.items()
        }
        for model, values in zip(asof.schema.weather_models, asof.nwp_values(station, hour, hour)[0], strict=True)
    }


def _usual_ratios(asof: AsOf, station: np.ndarray, hour: np.ndarray, observed: np.ndarray) -> dict[str, float]:
    raw = mean_of_present(asof.speeds(station, hour, hour))
    known = ~np.isnan(observed + raw)
    count, seen, forecast = (
        np.bincount(station[known], weights, len(asof.stations)) for weights in (None, observed[known], raw[known])
    )
    enough = (count >= LEAST_RATIO_PAIRS) & (forecast > 0)
    return dict(zip(asof.stations.index[enough], (seen[enough] / forecast[enough]).tolist(), strict=True))
