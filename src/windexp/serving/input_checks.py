"""What is missing or left out in the inputs of a forecast. The model forecasts all the same, but less well."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from windexp.data.hours import HOUR, hour_of
from windexp.data.places import named
from windexp.data.quality.assessment import Quality
from windexp.data.quality.faults import SensorFault, within
from windexp.data.quality.left_out import run_notes, sensor_notes, shortened
from windexp.data.tables import Tables
from windexp.data.targets import MARKS
from windexp.errors import WindexpError
from windexp.samples.asof import FILL_HOURS, MAX_RUN_AGE_HOURS, Schema
from windexp.samples.features import fleet_of

STALE_HOURS = 24
LEVEL_DAYS, LEAST_LEVEL_DAYS = 28, 14
# Times the windiest, or calmest, fortnights of training. A short training has not seen every season.
BEYOND_A_YEAR, BEYOND_A_SEASON, YEAR_DAYS = 1.6, 2.4, 330


def check_level(tables: Tables, schema: Schema, quality: Quality, issue_time: pd.Timestamp) -> None:
    """Refuse tables that are in another unit throughout. The quality step passes them, as the two agree."""
    runs, published = tables.forecasts[quality.trusted_rows], issue_time - schema.delay_hours * HOUR
    runs = runs[runs.init_time.between(published - 24 * LEVEL_DAYS * HOUR, published)]
    ratios, excesses = [], []
    for (station, model), series in runs.groupby(["station", "model"]):
        usual, speed = schema.quality.reference(station).weather_models.get(model), series.wind_speed.mean()
        if usual is None or series.init_time.dt.floor("D").nunique() < LEAST_LEVEL_DAYS:
            continue
        if not within(schema.quality.accept, station, np.array([hour_of(series.init_time.max())])).any():
            ratios.append(speed / usual.mean)
            limit = BEYOND_A_YEAR if usual.days >= YEAR_DAYS else BEYOND_A_SEASON
            excesses.append(max(speed / usual.high, usual.low / max(speed, 0.01)) / limit)
    if ratios and np.median(excesses) > 1:
        raise WindexpError(
            f"For weeks the forecasts have read {np.median(ratios):.1f} times the mean of training. Check the unit of "
            "both tables or, if they are right, put these dates in site.accept."
        )


def input_notes(tables: Tables, schema: Schema, quality: Quality, issue_time: pd.Timestamp) -> list[str]:
    published = issue_time - schema.delay_hours * HOUR
    runs = tables.forecasts[(tables.forecasts.init_time <= published) & (tables.forecasts.valid_time > issue_time)]
    runs = runs.dropna(subset="wind_speed")
    notes = [
        *_weather_models(schema.weather_models, runs, published),
        *shortened(list(_stations_runs(schema, runs[runs.model.isin(schema.weather_models)], published))),
        *_lacking("forecasts", tables.forecasts, schema.forecast),
    ]
    if not schema.schedule.is_issue(np.array([hour_of(issue_time)]))[0]:
        notes.append(f"The model was trained and scored only for forecasts issued {schema.schedule.describe()}.")
    if schema.reads_observations:
        expected = issue_time - schema.observation_delay_hours * HOUR
        known = tables.observations[tables.observations.time <= expected]
        known = known[known.reindex(columns=[schema.target.name]).notna().any(axis=1)]
        notes += [
            *shortened(list(_silent(tables.stations.station, known, expected))),
            *_lacking("observations", tables.observations, [name for name in schema.observed if name not in MARKS]),
        ]
    return quality_notes(quality, issue_time, schema.delay_hours, schema.observation_delay_hours) + notes


def quality_notes(
    quality: Quality, issue_time: pd.Timestamp, delay_hours: float, observation_delay_hours: float
) -> list[str]:
    """On the faults of the last day before the issue time."""
    published, observed = issue_time - delay_hours * HOUR, hour_of(issue_time - observation_delay_hours * HOUR)
    runs = [run for run in quality.bad_runs if published - MAX_RUN_AGE_HOURS * HOUR <= run.init_time <= published]
    current = {(run.station, run.model) for run in runs if run.init_time >= published - STALE_HOURS * HOUR}
    faults = [
        fault._replace(last=min(fault.last, observed))
        for fault in quality.sensor_faults
        if _is_current(fault, observed)
    ]
    return shortened(
        [
            *run_notes([run for run in runs if (run.station, run.model) in current]),
            *(f"{note} Those readings are left out." for note in sensor_notes(faults)),
        ]
    )


def _is_current(fault: SensorFault, newest_hour: int) -> bool:
    return fault.known_from <= newest_hour <= fault.last + STALE_HOURS


def _weather_models(models: Sequence[str], runs: pd.DataFrame, published: pd.Timestamp) -> Iterator[str]:
    newest = runs.groupby("model").init_time.max()
    for model in models:
        if model not in newest:
            yield f"The weather model {model} is missing."
        elif newest[model] <= published - STALE_HOURS * HOUR:
            yield f"The weather model {model} is late: its newest run is of {newest[model]:%Y-%m-%d %H:%M} UTC."
    if unknown := sorted(set(newest.index) - set(models)):
        yield f"The runs of {', '.join(unknown[:5])} are not used: the model was trained without them."


def _stations_runs(schema: Schema, runs: pd.DataFrame, published: pd.Timestamp) -> Iterator[str]:
    """Where the feed fails for some stations only."""
    newest = runs.groupby("station").init_time.max()
    if not (is_late := newest <= published - STALE_HOURS * HOUR).all():
        for station, time in newest[is_late].items():
            yield f"The runs for {station} are late: its newest is of {time:%Y-%m-%d %H:%M} UTC."
    if lacking := [station for station in fleet_of(schema) if station not in newest]:
        yield f"There is no run for {named(pd.Series(lacking))}, which the other stations' forecasts read too."


def _silent(stations: Sequence[str], observations: pd.DataFrame, expected: pd.Timestamp) -> Iterator[str]:
    newest = observations.groupby("station").time.max()
    for station in stations:
        if station not in newest:
            yield f"The station {station} is silent: it has no observations."
        elif newest[station] < expected - FILL_HOURS * HOUR:
            yield f"The station {station} is silent since {newest[station]:%Y-%m-%d %H:%M} UTC."


def _lacking(name: str, table: pd.DataFrame, variables: Sequence[str]) -> Iterator[str]:
    if len(table) and (lacking := [v for v in variables if v not in table or table[v].isna().all()]):
        yield f"The {name} lack {', '.join(lacking)}."
