"""Inputs with named groups taken from other samples, which is how an explanation removes a group."""

from dataclasses import dataclass

import numpy as np

from windexp.samples.features import fleet_of
from windexp.samples.history import History
from windexp.samples.inputs import ERRORS, FLEET, OBSERVATIONS, POSITION, TIME, Inputs
from windexp.samples.rows import Rows


def forecast_groups(history: History) -> list[list[str]]:
    """The group of each value of the NWP values: [model][variable]. `temperature_925hpa` goes with `temperature`."""
    variables, guess = history.asof.forecast_variables, history.asof.schema.target.first_guess

    def group(model: str, variable: str) -> str:
        root = min((other for other in variables if f"{variable}_".startswith(f"{other}_")), key=len)
        return (
            f"{model} wind"
            if variable.startswith("wind_") or variable == guess
            else f"forecast {root.replace('_', ' ')}"
        )

    return [[group(model, variable) for variable in variables] for model in history.asof.schema.weather_models]


def input_groups(history: History) -> list[str]:
    asof = history.asof
    groups = sorted(
        {group for of_model in forecast_groups(history) for group in of_model}, key=lambda g: (g[-4:] != "wind", g)
    )
    groups += [OBSERVATIONS, ERRORS, TIME] if asof.schema.reads_observations else [TIME]
    if len(asof.stations) > 1:
        groups += [POSITION, *(asof.relief.channels if asof.relief else ())]
    return [*groups, FLEET] if fleet_of(asof.schema) else groups


@dataclass(frozen=True)
class Swaps:
    recipient: Rows
    donor: Rows  # of the same horizons
    taken: dict[str, np.ndarray]  # by group: which samples take it from their donor


class Swapped(Inputs):
    """A row's `station` is the number of its sample here, so that subsets and other horizons keep their donors."""

    def __init__(self, history: History, swaps: Swaps, rows: Rows | None = None) -> None:
        numbered = Rows(np.arange(len(swaps.recipient)), swaps.recipient.issue, swaps.recipient.horizon)
        super().__init__(history, numbered if rows is None else rows)
        self._swaps = swaps

    def at(self, rows: Rows) -> Swapped:
        return Swapped(self._history, self._swaps, rows)

    def _taken(self, group: str) -> np.ndarray:
        taken = self._swaps.taken.get(group)
        return np.zeros(len(self), bool) if taken is None else taken[self.rows.station]

    def _mixed(self, taken: np.ndarray | bool) -> Rows:
        recipient, donor = self._swaps.recipient[self.rows.station], self._swaps.donor[self.rows.station]
        later = np.where(taken, donor.issue - recipient.issue, 0)
        return Rows(np.where(taken, donor.station, recipient.station), self.rows.issue + later, self.rows.horizon)

    def rows_for(self, group: str) -> Rows:
        return self._mixed(self._taken(group))

    def nwp_values(self, issue_shift: int = 0, valid_shift: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """A value stays where either sample lacks it, so that no weather model comes or goes."""
        (original, age), (donated, _) = (
            Inputs(self._history, self._mixed(taken)).nwp_values(issue_shift, valid_shift) for taken in (False, True)
        )
        taken = np.array([[self._taken(group) for group in groups] for groups in forecast_groups(self._history)])
        return np.where(taken.swapaxes(1, 2) & ~np.isnan(original + donated), donated, original), age

    def _speeds(self) -> np.ndarray:
        return self.nwp_values()[0][..., self._asof.forecast_variables.index(self.target.first_guess)]
