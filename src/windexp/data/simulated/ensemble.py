"""A simulated site with one ensemble, whose spread tells how uncertain each run is."""

import numpy as np
import pandas as pd
from pydantic import Field

from windexp.data.simulated.weather import Simulation, observe, red_noise, true_weather
from windexp.data.tables import Tables, check_extent
from windexp.data.wind import direction_from

LEADS = np.arange(0, 121, 6)
UNDERDISPERSION = 0.7  # real ensembles spread less than they err


class SimulatedEnsemble(Simulation):
    members: int = Field(20, ge=2, le=100)

    def default_name(self) -> str:
        return "simulated_ensemble"

    def read(self) -> Tables:
        return Tables.checked(*self.with_members(), pd.DataFrame({"station": [self.default_name()]}))

    def with_members(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The observations, and the forecasts with a row for each member."""
        check_extent(pd.Timestamp(self.start), pd.Timestamp(self.end), 1)
        days, streams = (self.end - self.start).days, np.random.default_rng(self.seed)
        weather = true_weather(pd.date_range(self.start, periods=days * 24 + LEADS[-1], freq="h", tz="UTC"), streams)
        observations = observe(weather, streams, np.ones(len(weather))).iloc[: days * 24].dropna(thresh=2)
        run, member, step = np.mgrid[:days, : self.members, : len(LEADS)].reshape(3, -1)
        truth = weather.iloc[run * 24 + LEADS[step]]
        uncertainty = np.exp(0.6 * red_noise(streams, days, 0.1))[run] * (0.6 + LEADS[step] / 90)

        def component(name: str) -> np.ndarray:
            error = red_noise(streams, (days, len(LEADS)), 3)[run, step]
            perturbation = red_noise(streams, (days * self.members, len(LEADS)), 3).ravel()
            return truth[name].to_numpy() + uncertainty * (error + UNDERDISPERSION * perturbation)

        east, north = component("east"), component("north")
        keys = {
            "model": "sim_ensemble",
            "member": member,
            "init_time": weather.index[run * 24],
            "valid_time": truth.index,
        }
        forecasts = pd.DataFrame(
            keys | {"wind_speed": np.hypot(east, north), "wind_direction": direction_from(east, north)}
        )
        return observations.assign(station=self.default_name()), forecasts.assign(station=self.default_name())
