"""What is missing or odd in the inputs of a forecast. The model forecasts all the same, but less well."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from windexp.samples.asof import FILL_HOURS
from windexp.samples.history import History
from windexp.samples.hours import HOUR

if TYPE_CHECKING:
    from windexp.models.predictor import Predictor

STALE_HOURS = 24
MEAN_HOURS = 14 * 24
UNUSUAL_FACTOR = 1.5

SpeedRanges = dict[str, tuple[float, float]]


def usual_speeds(history: History, until: int) -> SpeedRanges:
    """The lowest and highest two-week mean at any station, in the observations and in any weather model."""
    earlier, ranges, sources = history.asof.hours < until, {}, {"forecasts": history.forecast_speeds}
    if history.asof.schema.reads_observations:
        sources["observations"] = history.speed
    for name, speeds in sources.items():
        series = pd.DataFrame(speeds.reshape(-1, len(earlier))[:, earlier].T)
        fortnights = series.groupby(np.arange(len(series)) // MEAN_HOURS)
        means = fortnights.mean().where(fortnights.count() >= MEAN_HOURS / 2).stack().dropna()
        if len(means):
            ranges[name] = means.min(), means.max()
    return ranges


def input_notes(
    predictor: "Predictor",
    observations: pd.DataFrame,
    forecasts: pd.DataFrame,
    stations: Sequence[str],
    issue_time: pd.Timestamp,
) -> list[str]:
    schema = predictor.tables
    published = issue_time - schema.delay_hours * HOUR
    runs = forecasts[forecasts.init_time <= published].dropna(subset="wind_speed")
    notes = [
        *_weather_models(schema.weather_models, runs[runs.valid_time > issue_time], published),
        *_lacking("forecasts", forecasts, schema.forecast),
        *_unusual("forecasts", runs.set_index("valid_time"), predictor.usual_speeds, issue_time),
    ]
    if schema.reads_observations:
        expected = issue_time - schema.observation_delay_hours * HOUR
        known = observations[observations.time <= expected].dropna(subset="wind_speed")
        notes += [
            *_silent(stations, known, expected),
            *_lacking("observations", observations, schema.observed),
            *_unusual("observations", known.set_index("time"), predictor.usual_speeds, expected),
        ]
    return notes


def _weather_models(models: Sequence[str], runs: pd.DataFrame, published: pd.Timestamp) -> Iterator[str]:
    newest = runs.groupby("model").init_time.max()
    for model in models:
        if model not in newest:
            yield f"The weather model {model} is missing."
        elif newest[model] <= published - STALE_HOURS * HOUR:
            yield f"The weather model {model} is late: its newest run is of {newest[model]:%Y-%m-%d %H:%M} UTC."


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


def _unusual(name: str, rows: pd.DataFrame, ranges: SpeedRanges, now: pd.Timestamp) -> Iterator[str]:
    recent = rows.wind_speed[rows.index > now - MEAN_HOURS * HOUR]
    if name in ranges and len(recent) and recent.index.max() - recent.index.min() >= MEAN_HOURS / 2 * HOUR:
        low, high = ranges[name]
        if not low / UNUSUAL_FACTOR <= recent.mean() <= high * UNUSUAL_FACTOR:
            yield (
                f"The {name} of the last two weeks average {recent.mean():.1f} m/s, against {low:.1f} to {high:.1f} "
                "in training. Check their unit."
            )
