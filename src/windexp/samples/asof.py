"""The as-of lookup: what had been published by an issue time. Every input of every model comes through it.

With a delay of 6 h, a forecast issued on 2 June at 17:00 cannot use that day's 12:00 run, which is published at 18:00.
It uses the run of 1 June. With an observation delay of 2 h, its newest observation is that of 15:00.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd
from pydantic import BaseModel

from windexp.data.hours import hourly_observations, hourly_runs, to_hours
from windexp.data.quality.assessment import QualityRules, assess, is_judged
from windexp.data.quality.faults import LAST_HOUR, NOT_TARGETS, SensorFault
from windexp.data.tables import CHUNK_ROWS, Tables, value_columns
from windexp.data.targets import CAPACITY, MAIN_TARGETS, MARKS, POWER, Target
from windexp.data.terrain import patches
from windexp.data.wind import with_components
from windexp.samples.power_curve import PowerCurve, shares_from
from windexp.samples.relief import Relief
from windexp.samples.rows import HOUR_SPAN, Rows
from windexp.samples.schedule import Schedule

MAX_RUN_AGE_HOURS = 168
FILL_HOURS = 3
ALL_STATIONS = ""  # the key of a power curve that pools them


class Schema(BaseModel, frozen=True):
    """What a site's tables held at training time, and how late they are published."""

    delay_hours: float
    observation_delay_hours: float
    observed: tuple[str, ...]
    forecast: tuple[str, ...]
    weather_models: tuple[str, ...]
    reads_observations: bool  # false where nothing is measured, or not in time
    quality: QualityRules = QualityRules()  # it names the target too
    schedule: Schedule = Schedule()
    stations: tuple[str, ...] = ()  # that a model may tell apart: none, if it is for unseen ones
    power_curves: dict[str, dict[str, list[PowerCurve]]] = {}  # by weather model and station
    usual_ratios: dict[str, float] = {}  # by station: the observations over the raw forecast

    @property
    def target(self) -> Target:
        return MAIN_TARGETS[self.quality.target]

    @property
    def wind_level(self) -> str:
        """The suffix of the forecast wind that tells most about the target, such as `_100m`."""
        pooled = [curves[ALL_STATIONS][0] for curves in self.power_curves.values() if curves[ALL_STATIONS]]
        return pooled[0].variable.removeprefix("wind_speed") if pooled else ""

    def only_target(self) -> Schema:
        return self.model_copy(update={"observed": (self.target.name,), "forecast": ("wind_speed",)})

    @classmethod
    def of(
        cls,
        tables: Tables,
        delay_hours: float,
        observation_delay_hours: float,
        reads_observations: bool = True,
        quality: QualityRules | None = None,
        schedule: Schedule | None = None,
    ) -> Schema:
        observed, forecast = (
            tuple(column for column in value_columns(table) if table[column].notna().any())
            for table in (tables.observations, tables.forecasts)
        )
        if quality and quality.target == POWER.name:
            # The quality step judges the power alone, and no reading is an input unjudged.
            observed = (POWER.name, *(mark for mark in MARKS if mark in tables.observations))
        return cls(
            delay_hours=delay_hours,
            observation_delay_hours=observation_delay_hours,
            observed=observed,
            forecast=forecast,
            weather_models=tuple(sorted(tables.forecasts.model.unique())),
            reads_observations=reads_observations,
            quality=quality or QualityRules(),
            schedule=schedule or Schedule(),
        )


@dataclass(frozen=True)
class Runs:
    """One weather model's hourly values, sorted by station, valid hour and publication hour."""

    keys: np.ndarray
    values: np.ndarray

    def newest(self, station: np.ndarray, issue: np.ndarray, valid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The row of the newest published run, or the last row (all missing) without one; and the run's age."""
        wanted = _pack(station, valid, issue)
        row = np.searchsorted(self.keys, wanted, side="right") - 1
        age = wanted - self.keys[row]
        usable = (row >= 0) & (age <= MAX_RUN_AGE_HOURS)
        return np.where(usable, row, -1), np.where(usable, age, np.nan)


class AsOf:
    """A site's tables on an hourly grid of whole days. Stations are positions in `stations`; times are hours.

    A station with a `forecast_station` takes its forecasts from the rows of that name.
    Only what the quality step trusts is in it: `grid` has the readings that were trusted when they arrived, and
    `expiry` the grid position from which each one's wind, or power, is no longer trusted.

    Power is a share of the station's capacity here, and the forecasts gain a `power` from the schema's curves.
    """

    def __init__(self, tables: Tables, schema: Schema, until: int | None = None) -> None:
        self.schema = schema
        self.stations = tables.stations.set_index("station")
        self.scale = np.ones(len(self.stations))  # from the target as it is held here to the user's unit
        read = [column for column in schema.observed if column not in MARKS]
        observations = hourly_observations(tables.observations.reindex(columns=["station", "time", *read]))
        if schema.target is POWER:
            self.scale = self.stations[CAPACITY].to_numpy()
            observations[POWER.name] = (observations.power / self.scale[self.positions(observations.station)]).clip(
                0, 1
            )
        self.observed_variables = [column for column in observations if column not in ("station", "epoch_hour")]
        edges = [*observations.epoch_hour.agg(["min", "max"]).dropna(), *([] if until is None else [until])]
        # The first day stays empty: look-ups before the grid land in it.
        self.start = int(min(edges)) // 24 * 24 - 24
        self.hours = np.arange(self.start, int(max(edges)) // 24 * 24 + 24)
        self.grid = np.full((len(self.stations), len(self.hours), len(self.observed_variables)), np.nan)
        self.grid[self.positions(observations.station), observations.epoch_hour - self.start] = observations[
            self.observed_variables
        ]
        self.is_judged = np.array([is_judged(name, schema.target.name) for name in self.observed_variables])
        delays = schema.delay_hours, schema.observation_delay_hours
        self.quality = assess(tables, schema.quality, *delays, schema.reads_observations)
        self._apply_sensor_faults()
        forecasts = tables.forecasts.reindex(columns=["station", "model", "init_time", "valid_time", *schema.forecast])
        if schema.target is POWER:  # a forecast of power from elsewhere is one more predictor
            forecasts = forecasts.rename(columns={POWER.name: "supplied_power"}).assign(power=np.float32(0))
        self.forecast_variables = value_columns(with_components(forecasts.head(0)))
        served_by = self.stations.get("forecast_station", self.stations.index)
        self._source, self._sources = pd.factorize(pd.Index(served_by), sort=True)
        self.runs = [self._runs(forecasts, model) for model in schema.weather_models]
        if schema.target is POWER:
            self.use_power_curves(schema.power_curves)

    def use_power_curves(self, curves: dict[str, dict[str, list[PowerCurve]]]) -> None:
        self.schema = self.schema.model_copy(update={"power_curves": curves})
        column = self.forecast_variables.index(POWER.name)
        for model, runs in zip(self.schema.weather_models, self.runs, strict=True):
            edges = np.searchsorted(runs.keys, np.arange(len(self._sources) + 1) * HOUR_SPAN**2)
            for station, (start, end) in zip(self._sources, pairwise(edges), strict=True):
                usable = [curve for key in (station, ALL_STATIONS) for curve in curves.get(model, {}).get(key, [])]
                runs.values[start:end, column] = shares_from(usable, runs.values[start:end], self.forecast_variables)

    def _apply_sensor_faults(self) -> None:
        faults = self.quality.sensor_faults
        self.expiry = np.full(self.grid.shape[:2], LAST_HOUR, np.int32)
        for fault in faults:
            expiry = self.expiry[self._cells(fault)]
            np.minimum(expiry, fault.known_from - self.start, out=expiry)
        self._targets = self.grid
        if faults:
            self._targets = self.grid.copy()
            self._targets[self.within(f for f in faults if f.kind in NOT_TARGETS)[..., None] & self.is_judged] = np.nan
            self.grid[(self.lifetime == 0)[..., None] & self.is_judged] = np.nan

    def _cells(self, fault: SensorFault) -> tuple[int, slice]:
        return self.stations.index.get_loc(fault.station), slice(fault.first - self.start, fault.last - self.start + 1)

    def within(self, faults: Iterable[SensorFault]) -> np.ndarray:
        """[station, hour]"""
        inside = np.zeros(self.grid.shape[:2], bool)
        for fault in faults:
            inside[self._cells(fault)] = True
        return inside

    @cached_property
    def lifetime(self) -> np.ndarray:
        """For how many hours each reading's wind is trusted: [station, hour]."""
        return np.maximum(self.expiry - np.arange(len(self.hours), dtype=np.int32), 0)

    def positions(self, stations: pd.Series) -> np.ndarray:
        return _positions(stations, self.stations.index)

    def rows_of(self, keys: pd.DataFrame) -> Rows:
        """From `station`, `issue_time` and `horizon`."""
        issue = np.floor(to_hours(keys.issue_time)).astype(np.int64)
        return Rows(self.positions(keys.station), issue, keys.horizon.to_numpy())

    @cached_property
    def relief(self) -> Relief | None:
        if patches.COLUMN not in self.stations:
            return None
        return Relief(patches.Patches.decoded(self.stations[patches.COLUMN]), self.stations.elevation.to_numpy())

    def _runs(self, forecasts: pd.DataFrame, model: str) -> Runs:
        of_model = np.flatnonzero((forecasts.model == model) & forecasts.wind_speed.notna() & self.quality.trusted_rows)
        # Pieces end where a station does, so that they stay in order.
        station_starts = np.flatnonzero(forecasts.station.array[1:] != forecasts.station.array[:-1]) + 1
        cuts = np.searchsorted(of_model, station_starts)
        cuts = cuts[np.diff(cuts // CHUNK_ROWS, prepend=0) > 0]
        pieces = [self._hourly(with_components(forecasts.iloc[rows])) for rows in np.split(of_model, cuts)]
        nothing = np.full((1, len(self.forecast_variables)), np.nan, np.float32)
        pieces.append(Runs(np.array([np.iinfo(np.int64).max]), nothing))
        return Runs(
            np.concatenate([piece.keys for piece in pieces]), np.concatenate([piece.values for piece in pieces])
        )

    def _hourly(self, rows: pd.DataFrame) -> Runs:
        station, init = _positions(rows.station, self._sources), to_hours(rows.init_time)
        run = np.cumsum((np.diff(station, prepend=-1) != 0) | (np.diff(init, prepend=-1) != 0))
        row, valid, values = hourly_runs(run, to_hours(rows.valid_time), rows[self.forecast_variables].to_numpy("f4"))
        keys = _pack(station[row], valid, np.ceil(init[row] + self.schema.delay_hours).astype(np.int64))
        order = np.argsort(keys, kind="stable")
        return Runs(keys[order], values[order])

    def nwp_values(self, station: np.ndarray, issue: np.ndarray, valid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each weather model's newest published values [model, row, variable], and their age in hours [model, row]."""
        found = [runs.newest(self._source[station], issue, valid) for runs in self.runs]
        values = [runs.values[row] for runs, (row, _) in zip(self.runs, found, strict=True)]
        return np.stack(values), np.stack([age for _, age in found])

    def speeds(self, station: np.ndarray, issue: np.ndarray, valid: np.ndarray) -> np.ndarray:
        """The first guess alone of `nwp_values`, which is the wind speed or the power: [model, row]."""
        column = self.forecast_variables.index(self.schema.target.first_guess)
        return np.stack(
            [runs.values[runs.newest(self._source[station], issue, valid)[0], column] for runs in self.runs]
        )

    def newest_observed_hour(self, issue: np.ndarray) -> np.ndarray:
        return issue - math.ceil(self.schema.observation_delay_hours)

    def slot(self, issue: np.ndarray, hours_back: np.ndarray | int = 0) -> np.ndarray:
        """The grid position of the newest published observation, or of one that many hours older."""
        return np.maximum(self.newest_observed_hour(issue) - hours_back - self.start, 0)

    @cached_property
    def filled(self) -> np.ndarray:
        """The grid, with each value carried forward over at most three missing hours."""
        filled = self.grid.copy()
        for hours in range(1, FILL_HOURS + 1):
            np.copyto(filled[:, hours:], self.grid[:, :-hours], where=np.isnan(filled[:, hours:]))
        return filled

    @cached_property
    def filled_expiry(self) -> np.ndarray:
        """The expiry of the readings that `filled` holds."""
        speed = self.grid[..., self.observed_variables.index(self.schema.target.name)]
        expiry = pd.DataFrame(np.where(np.isnan(speed), np.nan, self.expiry).T).ffill(limit=FILL_HOURS)
        return expiry.fillna(LAST_HOUR).to_numpy(np.int32).T

    def observed(self, station: np.ndarray, issue: np.ndarray, hours_back: int = 0) -> np.ndarray:
        """The newest published observations that are trusted at the issue time, or older ones: [row, variable]."""
        slot = self.slot(issue, hours_back)
        expired = self.filled_expiry[station, slot] <= self.slot(issue)
        return np.where(expired[:, None] & self.is_judged, np.nan, self.filled[station, slot])

    def _slot_of_valid(self, valid: np.ndarray) -> np.ndarray:
        slot = valid - self.start
        return np.where((slot >= 0) & (slot < len(self.hours)), slot, 0)

    def verified(self, variable: str, station: np.ndarray, valid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Readings to check earlier forecasts against, and the hour from which each is no longer trusted."""
        slot = self._slot_of_valid(valid)
        return self.grid[station, slot, self.observed_variables.index(variable)], self.expiry[
            station, slot
        ] + self.start

    def truth(self, variable: str, station: np.ndarray, valid: np.ndarray) -> np.ndarray:
        """What was observed, published yet or not, never filled and judged in hindsight. For targets, not inputs."""
        return self._targets[station, self._slot_of_valid(valid), self.observed_variables.index(variable)]


def _positions(names: pd.Series, among: pd.Index) -> np.ndarray:
    codes, distinct = names.factorize()
    return among.get_indexer(distinct).astype(np.int64)[codes]


def _pack(station: np.ndarray, valid: np.ndarray, published: np.ndarray) -> np.ndarray:
    return (station * HOUR_SPAN + valid) * HOUR_SPAN + published


def mean_of_present(values: np.ndarray) -> np.ndarray:
    """The mean over the first axis, missing where every value is."""
    present = ~np.isnan(values)
    count = present.sum(axis=0, dtype=values.dtype)
    return np.where(present, values, 0).sum(axis=0) / np.where(count > 0, count, np.nan)
