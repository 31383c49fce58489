"""From tables to what is trusted in them. Each verdict on an input uses only what was published before it."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from pydantic import BaseModel

from windexp.data.hours import hourly_observations, to_hours
from windexp.data.quality import meters, readings, rescaling, runs
from windexp.data.quality.faults import (
    MARKED,
    NOT_TARGETS,
    BadRun,
    DateRange,
    FaultKind,
    SensorFault,
    between,
    covered,
    joined,
    spells,
    within,
)
from windexp.data.quality.readings import ReadingLimits
from windexp.data.quality.rescaling import Blocks, UsualRatio
from windexp.data.quality.runs import RunIndex, RunJudge, UsualSpeeds
from windexp.data.tables import Tables
from windexp.data.targets import POWER, WIND_SPEED

MEMORY_HOURS = max(readings.MAX_STUCK_HOURS, rescaling.MEMORY_HOURS, runs.MEMORY_HOURS)
LONG_GAP_HOURS = 72
MAX_FORECAST_AGE_HOURS = 48  # since the run was published
FROST = 1.0  # °C
LEAST_TRAINING_DAYS = 28


class StationReference(BaseModel, frozen=True):
    """What was normal at a station in training. What is missing here is not checked."""

    limits: ReadingLimits = ReadingLimits()
    mean_speed: float | None = None
    ratio: UsualRatio | None = None
    working_speed: float | None = None  # of the forecast, above which a farm is expected to produce
    weather_models: dict[str, UsualSpeeds] = {}


class QualityRules(BaseModel, frozen=True):
    target: str = "wind_speed"  # the column of the observations that is judged
    references: dict[str, StationReference] = {}
    exclude: tuple[DateRange, ...] = ()  # observations that the user knows to be wrong
    accept: tuple[DateRange, ...] = ()  # data that the user knows to be right

    def rulings(self) -> dict[str, list[str]]:
        return {"exclude": list(map(str, self.exclude)), "accept": list(map(str, self.accept))}

    def with_rulings(self, rulings: Mapping[str, list[str]]) -> QualityRules:
        return QualityRules.model_validate(dict(self) | dict(rulings))

    def reference(self, station: str) -> StationReference:
        return self.references.get(station) or StationReference()


@dataclass(frozen=True)
class Quality:
    sensor_faults: list[SensorFault]
    bad_runs: list[BadRun]
    trusted_rows: np.ndarray  # of the forecasts table
    reading_hours: dict[str, np.ndarray]  # by station: the hours that have a value of the target, trusted or not
    target: str = WIND_SPEED.name

    def faulty_readings(self, kinds: Collection[FaultKind] = NOT_TARGETS) -> pd.DataFrame:
        """The `station`, `epoch_hour` and `kind` of each reading within a fault of these kinds."""
        rows = [
            (fault.station, hour, fault.kind)
            for fault in self.sensor_faults
            if fault.kind in kinds
            for hour in between(self.reading_hours[fault.station], fault.first, fault.last)
        ]
        return pd.DataFrame(rows, columns=["station", "epoch_hour", "kind"]).drop_duplicates(["station", "epoch_hour"])

    def has_clear_fault(self, tables: Tables) -> bool:
        """More than a passing doubt: readings that are no targets, a clear rescaling, or a day of bad runs."""
        if any(fault.kind in NOT_TARGETS or fault.is_clear_rescaling for fault in joined(self.sensor_faults)):
            return True
        days = [tables.forecasts.station, tables.forecasts.model, tables.forecasts.init_time.dt.floor("D")]
        return bool((pd.Series(self.trusted_rows, tables.forecasts.index).groupby(days).mean() < 0.5).any())

    def trusted_tables(self, tables: Tables, newest_observed_hour: int) -> Tables:
        """Without the bad runs, and without the wind or the power of the sensor faults that are known by this hour."""
        observations = tables.observations.copy()
        hours = np.ceil(to_hours(observations.time))
        known = [fault for fault in self.sensor_faults if fault.known_from <= newest_observed_hour]
        faulty = np.zeros(len(hours), bool)
        for station, rows in observations.groupby("station").indices.items():
            faulty[rows] = covered(hours[rows], [fault for fault in known if fault.station == station])
        observations.loc[faulty, [column for column in observations if is_judged(column, self.target)]] = np.nan
        return replace(tables, observations=observations, forecasts=tables.forecasts[self.trusted_rows])


def is_judged(column: str, target: str) -> bool:
    """Whether a fault of the target spoils this column of the observations."""
    return column == POWER.name if target == POWER.name else column.startswith("wind_")


def assess(
    tables: Tables, rules: QualityRules, delay_hours: float, observation_delay_hours: float, reads_observations: bool
) -> Quality:
    """Without `reads_observations`, no observation has a say in which runs are trusted."""
    stations = dict(_hourly_readings(tables.observations, tables.stations, rules.target))
    faults = {name: list(_reading_faults(name, table, rules)) for name, table in stations.items()}
    # A verdict must not wait for later readings, so a stuck sensor's first day still counts here.
    anemometers = stations if rules.target == WIND_SPEED.name else {}
    speeds = {name: _without(table.wind_speed, faults[name], in_hindsight=False) for name, table in anemometers.items()}
    levels = _daily_levels(speeds if reads_observations else {}, rules)
    bad_runs, trusted_rows = _judge_runs(tables.forecasts, rules, levels, math.ceil(observation_delay_hours / 24))
    if reads_observations and rules.references:
        for name, forecast in mean_forecasts(tables.forecasts, trusted_rows, delay_hours, rules):
            if name in stations:
                values = _without(stations[name][rules.target], faults[name], in_hindsight=False)
                found = _faults_against_forecasts(name, values, forecast, rules)
                faults[name] += [piece for fault in found for piece in _unless_accepted(fault, values, rules)]
    hours = {name: table.index.to_numpy() for name, table in stations.items()}
    return Quality([fault for name in faults for fault in faults[name]], bad_runs, trusted_rows, hours, rules.target)


def learn_references(tables: Tables, rules: QualityRules, delay_hours: float, until: int) -> QualityRules:
    """The rules with each station's reference, from the hours before `until`."""
    observations = tables.observations[to_hours(tables.observations.time) < until]
    in_training = to_hours(tables.forecasts.valid_time) < until
    usual_speeds = _usual_speeds(tables.forecasts, in_training)
    references = {name: StationReference(weather_models=models) for name, models in usual_speeds.items()}
    rules = rules.model_copy(update={"references": references})
    stations = _hourly_readings(observations, tables.stations, rules.target)
    forecasts = dict(mean_forecasts(tables.forecasts, in_training, delay_hours, rules))
    if rules.target == POWER.name:  # it has no usual ratio to the forecast speed
        for name, table in stations:
            references[name] = rules.reference(name).model_copy(update={"limits": meters.learned_limits(table)})
            shares = _without(table.power, list(_reading_faults(name, table, rules)), in_hindsight=True)
            if len(shares) >= 12 * LEAST_TRAINING_DAYS and name in forecasts:
                speed = meters.working_speed(shares, forecasts[name])
                references[name] = references[name].model_copy(update={"working_speed": speed})
        return rules
    for name, table in stations:
        limits = ReadingLimits.learned(table.index.to_numpy(), table.wind_speed.to_numpy())
        references[name] = rules.reference(name).model_copy(update={"limits": limits})
        speeds = _without(table.wind_speed, list(_reading_faults(name, table, rules)), in_hindsight=True)
        if len(speeds) >= 12 * LEAST_TRAINING_DAYS and name in forecasts:
            learned = {
                "mean_speed": float(speeds.mean()),
                "ratio": UsualRatio.learned(_blocks(speeds, forecasts[name])),
            }
            references[name] = references[name].model_copy(update=learned)
    return rules


def mean_forecasts(
    forecasts: pd.DataFrame, usable: np.ndarray, delay_hours: float, rules: QualityRules
) -> Iterator[tuple[str, pd.Series]]:
    """For each station, by hour: the mean of the weather models' newest runs that were published by that hour.

    Each model counts relative to its mean in training, so that one that comes or goes changes little. The last
    days of a run before an outage are too far off to judge a sensor by.
    """
    for station, rows in forecasts.groupby("station", sort=False).indices.items():
        means = pd.Series({model: usual.mean for model, usual in rules.reference(station).weather_models.items()})
        if means.empty:
            continue
        table = forecasts[["model", "init_time", "valid_time", "wind_speed"]].iloc[rows[usable[rows]]]
        table = table.assign(hour=np.ceil(to_hours(table.valid_time)).astype(int))
        age = table.hour - to_hours(table.init_time) - delay_hours
        table = table[(age >= 0) & (age <= MAX_FORECAST_AGE_HOURS)]
        newest = table.groupby(["hour", "model"]).wind_speed.last().unstack()
        yield station, (newest / means).mean(axis=1) * means.mean()


def _hourly_readings(
    observations: pd.DataFrame, stations: pd.DataFrame, target: str
) -> Iterator[tuple[str, pd.DataFrame]]:
    if target == POWER.name:
        hourly = meters.hourly_shares(observations, stations)
    else:
        columns = observations.reindex(columns=["station", "time", "wind_speed", "temperature"])
        hourly = hourly_observations(columns).dropna(subset="wind_speed")
    yield from hourly.set_index("epoch_hour").groupby("station", sort=False)


def _reading_faults(station: str, table: pd.DataFrame, rules: QualityRules) -> Iterator[SensorFault]:
    """What the user has ruled out, which nothing undoes, and then what the other readings show."""
    hours = table.index.to_numpy()
    ruled_out: dict[FaultKind, np.ndarray] = {"excluded": within(rules.exclude, station, hours)}
    ruled_out |= {kind: table[kind].to_numpy() for kind in MARKED if kind in table}
    for kind, flags in ruled_out.items():
        for first, last in spells(flags):
            yield SensorFault(
                station, kind, int(hours[first]), int(hours[last]), int(hours[first]), target=rules.target
            )
    others, limits = table[~np.any(list(ruled_out.values()), axis=0)], rules.reference(station).limits
    if rules.target == POWER.name:
        found = meters.meter_faults(station, others, limits)
    else:
        found = _anemometer_faults(station, others.wind_speed, table.temperature, limits)
    for fault in found:
        yield from _unless_accepted(fault._replace(target=rules.target), table[rules.target], rules)


def _faults_against_forecasts(
    station: str, values: pd.Series, forecast: pd.Series, rules: QualityRules
) -> Iterator[SensorFault]:
    reference, values = rules.reference(station), values[~within(rules.accept, station, values.index.to_numpy())]
    if reference.ratio:
        yield from rescaling.rescaled_spells(station, _blocks(values, forecast), reference.ratio)
    if reference.working_speed:
        yield from meters.idle_spells(station, values, forecast, reference.working_speed)


def _anemometer_faults(
    station: str, speed: pd.Series, temperature: pd.Series, limits: ReadingLimits
) -> Iterator[SensorFault]:
    hours, speeds = speed.index.to_numpy(), speed.to_numpy()
    for fault in (
        *readings.stuck_spells(station, hours, speeds, readings.STUCK_RULES, limits.stuck_readings),
        *readings.flickering_spells(station, hours, speeds, limits),
        *readings.spikes(station, hours, speeds, limits),
    ):
        is_frozen = fault.kind == "stuck" and temperature.loc[fault.first : fault.last].quantile(0.9) <= FROST
        yield fault._replace(kind="frozen") if is_frozen else fault


def _unless_accepted(fault: SensorFault, values: pd.Series, rules: QualityRules) -> Iterator[SensorFault]:
    """The pieces of the fault that the user has not accepted, each from a reading to a reading."""
    hours = between(values.index.to_numpy(), fault.first, fault.last)
    for piece in np.split(hours, np.flatnonzero(np.diff(hours) > LONG_GAP_HOURS) + 1):
        for first, last in spells(~within(rules.accept, fault.station, piece)):
            yield fault._replace(first=int(piece[first]), last=int(piece[last]))


def _without(speeds: pd.Series, faults: list[SensorFault], in_hindsight: bool) -> pd.Series:
    kept = pd.Series(True, speeds.index)
    for fault in faults:
        if not in_hindsight:
            kept.loc[max(fault.first, fault.known_from) : fault.last] = False
        elif fault.kind in NOT_TARGETS:
            kept.loc[fault.first : fault.last] = False
    return speeds[kept]


def _blocks(speeds: pd.Series, forecast: pd.Series) -> Blocks:
    return Blocks.of(speeds.index.to_numpy(), speeds.to_numpy(), forecast.reindex(speeds.index).to_numpy())


def _daily_levels(speeds: dict[str, pd.Series], rules: QualityRules) -> pd.DataFrame:
    means = {name: mean for name in speeds if (mean := rules.reference(name).mean_speed)}
    return pd.DataFrame({name: speeds[name].groupby(speeds[name].index // 24).mean() / means[name] for name in means})


def _judge_runs(
    forecasts: pd.DataFrame, rules: QualityRules, observed_levels: pd.DataFrame, observation_delay_days: int
) -> tuple[list[BadRun], np.ndarray]:
    trusted_rows = np.ones(len(forecasts), bool)
    if forecasts.empty:
        return [], trusted_rows
    usual = {station: reference.weather_models for station, reference in rules.references.items()}
    judge = RunJudge(forecasts, usual, observed_levels, observation_delay_days)
    keys, accepted = judge.index.keys, np.zeros(len(judge.init), bool)
    for dates in rules.accept:
        is_meant = (keys.station == dates.station).to_numpy() | (dates.station is None)
        accepted |= is_meant & (judge.init >= dates.first) & (judge.init <= dates.last)
    reasons = judge.bad_runs(accepted)
    bad = np.array(sorted(reasons), int)
    trusted_rows[judge.index.rows(bad)[0]] = False
    return [
        BadRun(key.station, key.model, key.init_time, reasons[key.Index]) for key in keys.iloc[bad].itertuples()
    ], trusted_rows


def _usual_speeds(forecasts: pd.DataFrame, in_training: np.ndarray) -> dict[str, dict[str, UsualSpeeds]]:
    index = RunIndex.of(forecasts)
    known = in_training & forecasts.wind_speed.notna().to_numpy()
    count = np.add.reduceat(known, index.first_row)
    total = np.add.reduceat(np.where(known, forecasts.wind_speed, 0), index.first_row)
    table = index.keys.assign(speed=total / np.maximum(count, 1))[count > 0]
    usual: dict[str, dict[str, UsualSpeeds]] = {}
    for (station, model), series in table.groupby(["station", "model"]):
        daily = series.speed.groupby(series.init_time.dt.floor("D")).mean()
        if len(daily) >= LEAST_TRAINING_DAYS and daily.median() > 0:
            # Quantiles, so that some bad runs in training do not make such runs usual.
            low, high = daily.rolling(14).mean().quantile([0.1, 0.9])
            mean = daily.clip(upper=3 * daily.median()).mean()
            speeds = UsualSpeeds(
                mean=mean, low=low, high=high, highest_run=series.speed.quantile(0.99), days=len(daily)
            )
            usual.setdefault(station, {})[model] = speeds
    return usual
