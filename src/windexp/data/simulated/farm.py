"""Simulated wind farms: power from the simulated weather, with curtailments that the operator has marked."""

from datetime import date

import numpy as np
import pandas as pd
from pydantic import Field

from windexp.data.simulated.weather import LEADS, WEATHER_MODELS, Simulation, model_runs, red_noise, true_weather
from windexp.data.tables import Tables, check_extent

CUT_IN, RATED = 3.0, 11.0  # m/s at the hub
CURTAILED_SHARE = 0.3  # of the capacity


class SimulatedFarms(Simulation):
    end: date = date(2025, 1, 1)
    stations: int = Field(3, ge=1, le=100)

    def default_name(self) -> str:
        return "simulated_farms"

    def read(self) -> Tables:
        check_extent(pd.Timestamp(self.start), pd.Timestamp(self.end), self.stations)
        days, names = (self.end - self.start).days, [f"farm-{number:02d}" for number in range(self.stations)]
        times = pd.date_range(self.start, periods=days * 24 + LEADS, freq="h", tz="UTC")
        capacities = 20.0 + 15 * np.arange(self.stations)
        regional = true_weather(times, np.random.default_rng(self.seed))
        observations, forecasts = [], []
        for number, name in enumerate(names):
            streams = np.random.default_rng([self.seed, number + 1])
            local = true_weather(times, streams)
            weather = regional.assign(**{name: 0.8 * regional[name] + 0.35 * local[name] for name in ("east", "north")})
            power = _metered(weather, 1.8 + 0.1 * (number % 4), capacities[number], streams)
            observations.append(power.iloc[: days * 24].assign(station=name))
            forecasts += [runs.assign(station=name) for runs in model_runs(weather, days, streams, WEATHER_MODELS[:2])]
        return Tables.checked(
            pd.concat(observations, ignore_index=True),
            pd.concat(forecasts, ignore_index=True),
            pd.DataFrame({"station": names, "capacity": capacities, "height": 100.0}),
        )


def _metered(weather: pd.DataFrame, shear: float, capacity: float, streams: np.random.Generator) -> pd.DataFrame:
    speed = np.hypot(weather.east, weather.north).to_numpy()
    wake = 1 - 0.15 * (weather.north.to_numpy() / np.maximum(speed, 0.1)) ** 2
    at_hub = shear * wake * speed * np.exp(0.08 * red_noise(streams, len(speed), 3))
    share = np.clip((at_hub**2 - CUT_IN**2) / (RATED**2 - CUT_IN**2), 0, 1)
    curtailed = red_noise(streams, len(speed), 12) > 2
    power = capacity * np.where(curtailed, np.minimum(share, CURTAILED_SHARE), share)
    return pd.DataFrame({"time": weather.index, "power": power.round(2), "curtailed": curtailed.astype(float)})
