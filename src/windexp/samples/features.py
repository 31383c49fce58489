"""The named inputs of a sample, by role: past, known future and static."""

from collections.abc import Callable
from itertools import permutations

import numpy as np

from windexp.data.wind import COMPONENTS
from windexp.samples.asof import AsOf, Schema, mean_of_present
from windexp.samples.history import History
from windexp.samples.relief import Relief, towards
from windexp.samples.rows import Rows

Columns = dict[str, np.ndarray]

SPEED_LAGS = (1, 3, 6, 12, 24)
NEIGHBOUR_HOURS = (-12, -6, -3, -2, -1, 1, 2, 3, 6, 12)
SEASON = ("year_sin", "year_cos")
# Every input's name starts with one of these.
GROUPS = (
    "observed",
    "verified",
    "forecast",
    "context",
    "horizon",
    "horizon_log",
    "day",
    "half_day",
    "year",
    "station",
    "fleet",
    "terrain",
    "elevation",
    "state",
)
STATIC = ("latitude", "longitude", "elevation", "height")
# A ratio starts from its usual value, with the weight of this many hours of typical weather.
RATIO_PRIOR_HOURS = 10.0
MAX_FLEET = 30  # stations, up to which each has inputs of its own


def _ratio(history: History, sums: np.ndarray, prior: np.ndarray, hours: float = RATIO_PRIOR_HOURS) -> np.ndarray:
    weight = hours * history.asof.schema.target.typical
    return (sums[:, 0] + weight * prior) / (sums[:, 1] + weight)


def _monthly_ratio(history: History, rows: Rows) -> np.ndarray:
    sums = history.verified[30][rows.station, history.asof.slot(rows.issue)]
    return _ratio(history, sums, history.usual_ratio[rows.station])


def scaled_speeds(history: History, rows: Rows, speeds: np.ndarray) -> np.ndarray:
    """Each weather model's speed times its own observed-to-forecast ratio of the last month: [model, row]."""
    slot = history.asof.slot(rows.issue)
    overall = _monthly_ratio(history, rows)
    ratios = np.stack([_ratio(history, sums[rows.station, slot], overall) for sums in history.verified_by_model])
    return ratios * speeds


def observation_features(history: History, rows: Rows) -> Columns:
    """The state of the site at the issue time."""
    asof, slot = history.asof, history.asof.slot(rows.issue)
    newest, means = asof.observed(rows.station, rows.issue), history.daily_means[rows.station, slot]
    columns = {}
    for index, variable in enumerate(asof.observed_variables):
        columns[f"observed:{variable}"] = newest[:, index]
        columns[f"observed:{variable}:mean24"] = means[:, index]
    target = asof.schema.target.name
    for lag in SPEED_LAGS:
        earlier = asof.observed(rows.station, rows.issue, lag)
        columns[f"observed:{target}:lag{lag}"] = earlier[:, asof.observed_variables.index(target)]
    columns["observed:missing"] = np.isnan(history.speed[rows.station, slot])
    columns["observed:error"] = history.error[rows.station, slot]
    columns["observed:error:fading"] = _fading(columns["observed:error"], rows.horizon)
    return columns


def _fading(error: np.ndarray, horizon: np.ndarray) -> np.ndarray:
    """The newest error says much about the next hours and little about the next days."""
    return error * np.exp(-horizon / 4)


def as_if_at_horizon(columns: Columns, horizon: np.ndarray) -> Columns:
    """The same weather, with the inputs that tell how far ahead it lies set for another horizon."""
    changed = {"horizon": horizon, "horizon_log": np.log(horizon)}
    changed["forecast:lead"] = columns["forecast:lead"] - columns["horizon"] + horizon
    if "observed:error" in columns:
        changed["observed:error:fading"] = _fading(columns["observed:error"], horizon)
    return columns | {name: values.astype(np.float32) for name, values in changed.items()}


def verified_features(history: History, rows: Rows, speeds: np.ndarray) -> Columns:
    """How the raw forecast has compared with the observations lately, overall and at the target's hour of day."""
    asof, columns = history.asof, {}
    slot = asof.slot(rows.issue)
    monthly = _monthly_ratio(history, rows)
    raw = mean_of_present(speeds)
    summaries = {f"{days}d": sums[rows.station, slot] for days, sums in history.verified.items()}
    to_same_hour = asof.newest_observed_hour(rows.issue) - rows.valid
    for days, sums in history.verified_by_hour.items():
        around = [sums[rows.station, asof.slot(rows.issue, (to_same_hour + shift) % 24)] for shift in (-1, 0, 1)]
        summaries[f"hour{days}d"] = around[0] + around[1] + around[2]
    for name, sums in summaries.items():
        weight = sums[:, 3] + 1
        columns[f"verified:bias:{name}"] = (sums[:, 0] - sums[:, 1]) / weight
        columns[f"verified:scaled:{name}"] = raw * _ratio(history, sums, monthly, RATIO_PRIOR_HOURS / 4)
        columns[f"verified:mean:{name}"] = np.where(sums[:, 3] > 0, sums[:, 0] / weight, np.nan)
    week = summaries["7d"]
    columns["verified:error_size"] = np.where(week[:, 3] > 0, week[:, 2] / (week[:, 3] + 1), np.nan)
    columns["verified:ratio"] = monthly
    return columns


def scaled_features(history: History, rows: Rows, raw_speeds: np.ndarray) -> Columns:
    speeds = scaled_speeds(history, rows, raw_speeds)
    mean = mean_of_present(speeds)
    columns = {"verified:scaled": mean}
    if len(speeds) > 1:
        models = history.asof.schema.weather_models
        columns |= {f"verified:scaled:{model}": speed - mean for model, speed in zip(models, speeds, strict=True)}
        columns["verified:scaled:spread"] = np.sqrt(mean_of_present((speeds - mean) ** 2))
    return columns


def _is_central(asof: AsOf, variable: str) -> bool:
    return variable.startswith("wind_") or variable == asof.schema.target.first_guess


def nwp_features(asof: AsOf, values: np.ndarray, age: np.ndarray, horizon: np.ndarray) -> Columns:
    """The weather models' mean at the target hour, and how each departs from it, so that a missing one is neutral."""
    mean = mean_of_present(values)
    columns = {f"forecast:{variable}": mean[:, index] for index, variable in enumerate(asof.forecast_variables)}
    columns["forecast:lead"] = mean_of_present(age) + horizon
    # Shear and stability, as temperature_925hpa minus temperature: small differences that scaling would bury.
    for aloft, surface in permutations(asof.forecast_variables, 2):
        if aloft.startswith(f"{surface}_"):
            columns[f"forecast:{aloft}:difference"] = columns[f"forecast:{aloft}"] - columns[f"forecast:{surface}"]
    if "forecast:wind_east" in columns:
        angle = np.arctan2(columns["forecast:wind_east"], columns["forecast:wind_north"])
        for harmonic in (1, 2):
            columns[f"forecast:direction_sin{harmonic}"] = np.sin(harmonic * angle)
            columns[f"forecast:direction_cos{harmonic}"] = np.cos(harmonic * angle)
    if len(values) > 1:
        for index, variable in enumerate(asof.forecast_variables):
            if _is_central(asof, variable):
                departures = values[..., index] - mean[:, index]
                columns[f"forecast:{variable}:spread"] = np.sqrt(mean_of_present(departures**2))
                for model, departure in zip(asof.schema.weather_models, departures, strict=True):
                    columns[f"forecast:{variable}:{model}"] = departure
    return columns


def context_features(asof: AsOf, mean: Callable[[int, int], np.ndarray]) -> Columns:
    """The same runs around the target hour, and earlier runs for it, as departures from the NWP value.

    `mean` gives the weather models' mean with the issue time and the valid time moved by so many hours.
    """
    now = mean(0, 0)
    around = {shift: mean(0, shift) - now for shift in NEIGHBOUR_HOURS}
    earlier = mean(-24, 0) - now
    columns = {
        f"context:{variable}:{shift:+d}h": values[:, asof.forecast_variables.index(variable)]
        for variable in (asof.schema.target.first_guess, f"wind_speed{asof.schema.wind_level}")
        for shift, values in around.items()
    }
    for index, variable in enumerate(asof.forecast_variables):
        columns[f"context:{variable}:trend"] = around[3][:, index] - around[-3][:, index]
        columns[f"context:{variable}:anomaly"] = around[12][:, index] + around[-12][:, index]
        if _is_central(asof, variable):
            columns[f"context:{variable}:yesterday"] = earlier[:, index]
            for hours in (3, 6):
                columns[f"context:{variable}:peak{hours}"] = around[hours][:, index] + around[-hours][:, index]
    return columns


def calendar_features(rows: Rows) -> Columns:
    day, year = 2 * np.pi * (rows.valid % 24) / 24, 2 * np.pi * rows.valid / (24 * 365.2425)
    return {
        "horizon": rows.horizon,
        "horizon_log": np.log(rows.horizon),
        "day_sin": np.sin(day),
        "day_cos": np.cos(day),
        "half_day_sin": np.sin(2 * day),
        "half_day_cos": np.cos(2 * day),
        "year_sin": np.sin(year),
        "year_cos": np.cos(year),
    }


def fleet_of(schema: Schema) -> tuple[str, ...]:
    return schema.stations if 1 < len(schema.stations) <= MAX_FLEET else ()


def static_features(asof: AsOf, rows: Rows) -> Columns:
    columns = {name: asof.stations[name].to_numpy()[rows.station] for name in STATIC if name in asof.stations}
    columns |= {f"is:{name}": rows.station == asof.stations.index.get_loc(name) for name in fleet_of(asof.schema)}
    return {f"station:{name}": values for name, values in columns.items()}


def fleet_features(asof: AsOf, rows: Rows) -> Columns:
    """The raw forecast at each station of the fleet. Together they show where a front is, and how sharp."""
    if not (fleet := fleet_of(asof.schema)):
        return {}
    codes, of_row = np.unique(Rows(np.zeros_like(rows.station), rows.issue, rows.horizon).codes, return_inverse=True)
    times, columns = Rows.from_codes(codes), {}
    variables = [asof.schema.target.first_guess, *(component + asof.schema.wind_level for component in COMPONENTS)]
    for name in fleet:
        station = times.station + asof.stations.index.get_loc(name)
        values = mean_of_present(asof.nwp_values(station, times.issue, times.valid)[0])
        for variable in (variable for variable in variables if variable in asof.forecast_variables):
            columns[f"fleet:{variable}:{name}"] = values[of_row, asof.forecast_variables.index(variable)]
    return columns


def terrain_features(relief: Relief, channel: str, station: np.ndarray, direction: np.ndarray) -> Columns:
    """Without a forecast direction, the descriptors are averaged over all directions."""
    names, table = relief.descriptors[channel]
    values, unknown = towards(table, station, np.nan_to_num(direction)), np.isnan(direction)
    values[unknown] = table.mean(axis=1)[station[unknown]]
    return dict(zip(names, values.T, strict=True))


def elevation_features(asof: AsOf, relief: Relief, rows: Rows) -> Columns:
    """How far the station is from the height that the raster and the weather models give it."""
    columns = {"elevation:above_raster": np.arcsinh(relief.above_ground[rows.station] / 20)}
    if "model_elevation" in asof.forecast_variables:
        values, _ = asof.nwp_values(rows.station, rows.issue, rows.valid)
        modelled = mean_of_present(values[..., asof.forecast_variables.index("model_elevation")])
        columns["elevation:model_minus_true"] = np.arcsinh(
            (modelled - asof.stations.elevation.to_numpy()[rows.station]) / 20
        )
    return columns
