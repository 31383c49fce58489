"""A simulated site: one true weather, four imperfect models of it, and a sensor with local effects."""

from collections.abc import Sequence
from datetime import date
from typing import ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
import scipy
from pydantic import Field, model_validator

from windexp.data.source import Source
from windexp.data.tables import Tables, check_extent
from windexp.data.wind import direction_from


class WeatherModel(NamedTuple):
    name: str
    step_hours: int
    last_lead: int
    speed_factor: float
    error_size: float
    first_day: int = 0


WEATHER_MODELS = (
    WeatherModel("sim_a", step_hours=3, last_lead=132, speed_factor=1.0, error_size=0.8),
    WeatherModel("sim_b", step_hours=6, last_lead=132, speed_factor=1.2, error_size=1.1),
    WeatherModel("sim_c", step_hours=1, last_lead=78, speed_factor=0.9, error_size=0.7),
    WeatherModel("sim_d", step_hours=3, last_lead=132, speed_factor=1.1, error_size=1.0, first_day=45),
)
LEADS = max(model.last_lead for model in WEATHER_MODELS) + 1


class Simulation(Source):
    simulated: ClassVar[bool] = True
    locating_settings: ClassVar[set[str]] = {"end", "shift_from", "shift_factor"}

    seed: int = Field(0, ge=0)
    start: date = date(2024, 1, 1)
    end: date = date(2026, 3, 1)

    @model_validator(mode="after")
    def _runs_forwards(self) -> Self:
        if self.end <= self.start:
            raise ValueError("end must come after start")
        return self

    def now(self) -> pd.Timestamp:
        return pd.Timestamp(self.end, tz="UTC") - pd.Timedelta(hours=1)


class Simulated(Simulation):
    stations: int = Field(1, ge=1)
    shift_from: date | None = None
    shift_factor: float = Field(1.0, gt=0)

    def default_name(self) -> str:
        return "simulated"

    def read(self) -> Tables:
        check_extent(pd.Timestamp(self.start), pd.Timestamp(self.end), self.stations)
        days = (self.end - self.start).days
        times = pd.date_range(self.start, periods=days * 24 + LEADS, freq="h", tz="UTC")
        names = [f"simulated-{self.seed}-{number}" for number in range(self.stations)]
        observations, forecasts = [], []
        for name, number in sorted(zip(names, range(self.stations), strict=True)):
            # Each series has its own stream, so a later end only appends rows.
            streams = np.random.default_rng([self.seed, number])
            weather = true_weather(times, streams)
            shifted = times >= pd.Timestamp(self.shift_from or self.end, tz="UTC")
            sensor = observe(weather, streams, np.where(shifted, self.shift_factor, 1))
            observations.append(sensor.iloc[: days * 24].dropna(thresh=2).assign(station=name))
            # As categories, the names take little memory until the pieces are joined.
            forecasts += [
                runs.assign(station=_repeated(name, names, len(runs)))
                for runs in model_runs(weather, days, streams, WEATHER_MODELS)
            ]
        stations = pd.DataFrame({"station": names, "latitude": 45 + 0.01 * np.arange(self.stations)})
        return Tables.checked(
            pd.concat(observations, ignore_index=True),
            pd.concat(forecasts, ignore_index=True),
            stations.assign(longitude=4.0, elevation=400.0),
        )


def _repeated(name: str, names: list[str], count: int) -> pd.Categorical:
    return pd.Categorical.from_codes(np.full(count, names.index(name)), names)


def red_noise(streams: np.random.Generator, shape: int | tuple[int, int], memory_hours: float) -> np.ndarray:
    keep = np.exp(-1 / memory_hours)
    return scipy.signal.lfilter([np.sqrt(1 - keep**2)], [1, -keep], streams.spawn(1)[0].standard_normal(shape))


def true_weather(times: pd.DatetimeIndex, streams: np.random.Generator) -> pd.DataFrame:
    winter = np.cos(2 * np.pi * times.day_of_year.to_numpy() / 365.25)
    afternoon = np.cos(2 * np.pi * (times.hour.to_numpy() - 14) / 24)
    east, north, warmth, pressure = (red_noise(streams, len(times), hours) for hours in (30, 30, 60, 80))
    return pd.DataFrame(
        {
            "east": (1.2 + 3.2 * east) * (1 + 0.15 * winter),
            "north": 3.2 * north * (1 + 0.15 * winter),
            "temperature": 12 - 9 * winter + 4 * afternoon + 3 * warmth,
            "pressure": 1015 + 8 * pressure,
            "afternoon": afternoon,
        },
        times,
    )


def observe(weather: pd.DataFrame, streams: np.random.Generator, shift: np.ndarray) -> pd.DataFrame:
    hours = len(weather)
    direction = direction_from(weather.east.to_numpy(), weather.north.to_numpy())
    exposure = 0.8 + 0.25 * np.cos(2 * np.deg2rad(direction - 20)) + 0.06 * red_noise(streams, hours, 700)
    speed = np.hypot(weather.east, weather.north).to_numpy() * exposure * (1 + 0.2 * weather.afternoon.to_numpy())
    speed = shift * np.maximum(0, speed + (0.3 + 0.08 * speed) * red_noise(streams, hours, 2))
    table = pd.DataFrame(
        {
            "wind_speed": speed,
            "wind_gust": speed * (1.35 + 0.2 * np.abs(red_noise(streams, hours, 2))) + 0.4,
            "wind_direction": (direction - 18 + 10 * red_noise(streams, hours, 2)) % 360,
            "temperature": weather.temperature.to_numpy() + 0.5 * red_noise(streams, hours, 3),
        }
    ).round(2)
    table[red_noise(streams, hours, 40) > 2.2] = np.nan
    table.loc[red_noise(streams, hours, 0.1) > 2.4, "wind_speed"] = np.nan
    return table.assign(time=weather.index)


def model_runs(
    weather: pd.DataFrame, days: int, streams: np.random.Generator, models: Sequence[WeatherModel]
) -> list[pd.DataFrame]:
    """One run a day from each model. Part of the error is common to all models, as in real ones."""
    common = [red_noise(streams, (days, LEADS), 18) for _ in range(4)]
    tables = []
    for model in models:
        run, lead = np.mgrid[:days, : model.last_lead + 1 : model.step_hours].reshape(2, -1)
        truth = weather.iloc[run * 24 + lead]
        east, north, temperature, pressure = (
            truth[name].to_numpy()
            + (0.4 + lead / 90) * (0.7 * shared + model.error_size * red_noise(streams, (days, LEADS), 18))[run, lead]
            for name, shared in zip(("east", "north", "temperature", "pressure"), common, strict=True)
        )
        speed = model.speed_factor * np.hypot(east, north)
        table = pd.DataFrame(
            {
                "wind_speed": speed,
                "wind_gust": 1.7 * speed,
                "wind_direction": direction_from(east, north),
                "temperature": temperature,
                "pressure": pressure,
            }
        ).round(2)
        table = table.assign(
            model=_repeated(model.name, [m.name for m in models], len(table)),
            init_time=weather.index[run * 24],
            valid_time=truth.index,
        )
        archived = (red_noise(streams, days, 0.1) < 2.1)[run] & (run >= model.first_day)
        tables.append(table[archived])
    return tables
