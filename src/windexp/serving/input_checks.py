"""What is missing or left out in the inputs of a forecast. The model forecasts all the same, but less well."""

from collections.abc import Iterator, Sequence

import pandas as pd

from windexp.data.hours import HOUR, hour_of
from windexp.data.quality.assessment import Quality
from windexp.data.quality.faults import SensorFault
from windexp.data.quality.left_out import run_notes, sensor_notes, shortened
from windexp.data.tables import Tables
from windexp.samples.asof import FILL_HOURS, MAX_RUN_AGE_HOURS, Schema

STALE_HOURS = 24


def input_notes(tables: Tables, schema: Schema, quality: Quality, issue_time: pd.Timestamp) -> list[str]:
    published = issue_time - schema.delay_hours * HOUR
    runs = tables.forecasts[(tables.forecasts.init_time <= published) & (tables.forecasts.valid_time > issue_time)]
    notes = [
        *_weather_models(schema.weather_models, runs.dropna(subset="wind_speed"), published),
        *_lacking("forecasts", tables.forecasts, schema.forecast),
    ]
    if schema.reads_observations:
        expected = issue_time - schema.observation_delay_hours * HOUR
        known = tables.observations[tables.observations.time <= expected].dropna(subset="wind_speed")
        notes += [
            *shortened(list(_silent(tables.stations.station, known, expected))),
            *_lacking("observations", tables.observations, schema.observed),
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
