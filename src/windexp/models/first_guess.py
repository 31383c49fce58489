"""What a learned model corrects: the raw forecast, scaled by its verified ratio and drawn to the newest observation."""

import numpy as np
from pydantic import BaseModel

from windexp.data.targets import GUST
from windexp.data.wind import COMPONENTS
from windexp.models.base import Array, interpolation_weights
from windexp.samples.horizons import anchors
from windexp.samples.inputs import Inputs, Samples

LAST_DRAWN_HOUR = 12
LEAST_ROWS = 100


class FirstGuess(BaseModel):
    is_scaled: bool = False
    gust_factor: float = 1.0
    hours: list[int] = []  # at which the pull of the newest observation was fitted; at the last it has none
    pulls: Array = np.zeros((0, 2))  # [hour, departure]

    @classmethod
    def fitted(cls, train: Samples, is_scaled: bool, reads_newest: bool) -> FirstGuess:
        guess, observed = cls(is_scaled=is_scaled), train.targets[train.inputs.target.name]
        if GUST.name in train.targets:
            gust = train.targets[GUST.name]
            guess.gust_factor = float(np.nansum(gust) / max(observed[~np.isnan(gust)].sum(), 1))
        if is_scaled and reads_newest and train.inputs.past:
            horizon, scaled = train.inputs.rows.horizon, guess._scaled(train.inputs)
            departures, pulls = _departures(train.inputs, scaled), {}
            for hour in anchors(np.unique(horizon).tolist()):
                if hour <= LAST_DRAWN_HOUR and (rows := horizon == hour).sum() >= LEAST_ROWS:
                    pulls[hour] = _least_absolute(departures[rows], (observed - scaled)[rows])
            if pulls:
                pulls[2 * max(pulls) + 3] = np.zeros(2)
                guess.hours, guess.pulls = list(pulls), np.array(list(pulls.values()))
        return guess

    def _scaled(self, inputs: Inputs) -> np.ndarray:
        raw = inputs.raw(inputs.target.name)
        return inputs.past.get("verified:scaled", raw).astype(float) if self.is_scaled else raw

    def of(self, inputs: Inputs, targets: list[str]) -> np.ndarray:
        """[row, target]"""
        main = self._scaled(inputs)
        if self.hours:
            pulls = interpolation_weights(self.hours, inputs.rows.horizon) @ self.pulls
            main = main + (pulls * _departures(inputs, main)).sum(axis=1)
        guesses = {inputs.target.name: main, GUST.name: self.gust_factor * main}
        for component in set(COMPONENTS) & set(targets):
            guesses[component] = np.nan_to_num(
                inputs.raw(component) * main / np.maximum(inputs.raw(inputs.target.name), 0.01)
            )
        return np.column_stack([guesses[target] for target in targets])


def _departures(inputs: Inputs, scaled: np.ndarray) -> np.ndarray:
    """How far the newest observation lies from the scaled forecast for its own hour, and for the target hour."""
    past = inputs.past
    newest = past[f"observed:{inputs.target.name}"]
    at_own_hour = past["verified:ratio"] * (newest - past["observed:error"])
    return np.nan_to_num(np.column_stack([newest - at_own_hour, newest - scaled]))


def _least_absolute(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Regression without an intercept, by reweighted least squares."""
    weights, least_error = np.ones(len(y)), 0.02 * np.abs(y).mean() + 1e-9
    for _ in range(12):
        coefficients = np.linalg.lstsq(x * weights[:, None], y * weights, rcond=1e-3)[0]
        weights = np.maximum(np.abs(y - x @ coefficients), least_error) ** -0.5
    return coefficients
