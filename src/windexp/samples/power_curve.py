"""A farm's power curve, fitted to a weather model's wind: the raw forecast of power."""

from collections.abc import Mapping, Sequence

import numpy as np
import scipy
from pydantic import BaseModel

PAIRS_A_BIN, MAX_BINS = 60, 25
LEAST_PAIRS = 3 * PAIRS_A_BIN


class PowerCurve(BaseModel, frozen=True):
    """The median share of capacity by forecast speed. It never falls, and is level beyond the speeds that it saw."""

    variable: str
    speeds: tuple[float, ...]
    shares: tuple[float, ...]

    @classmethod
    def fitted(cls, variable: str, speed: np.ndarray, share: np.ndarray) -> PowerCurve:
        # The bins are narrower at the top, where few hours span many speeds.
        levels = 1 - np.linspace(1, 0, min(len(speed) // PAIRS_A_BIN, MAX_BINS) + 1)[1:-1] ** 1.3
        bins = np.split(np.argsort(speed, kind="stable"), (levels * len(speed)).astype(int))
        speeds, shares = ([np.median(values[rows]) for rows in bins] for values in (speed, share))
        rising = scipy.optimize.isotonic_regression(shares).x
        return cls(variable=variable, speeds=(0, *speeds), shares=(0, *rising))

    def __call__(self, speed: np.ndarray) -> np.ndarray:
        return np.interp(speed, self.speeds, self.shares)


# Until a curve has been fitted, and for a weather model that training did not see.
GENERIC = PowerCurve(variable="wind_speed", speeds=(2, 4, 7, 10, 12), shares=(0, 0.08, 0.45, 0.9, 1))


def best_curves(speeds: Mapping[str, np.ndarray], share: np.ndarray) -> list[PowerCurve]:
    """A curve for each level of the wind that has enough pairs, the one that fits best first."""
    errors = {}
    for variable, speed in speeds.items():
        if (known := ~np.isnan(speed + share)).sum() >= LEAST_PAIRS:
            curve = PowerCurve.fitted(variable, speed[known], share[known])
            errors[curve] = np.abs(curve(speed[known]) - share[known]).mean()
    return sorted(errors, key=errors.__getitem__)


def shares_from(curves: Sequence[PowerCurve], values: np.ndarray, variables: list[str]) -> np.ndarray:
    """For rows of NWP values, each by the first curve whose level of the wind it has."""
    shares = np.full(len(values), np.nan)
    for curve in (*curves, GENERIC):
        lacking = np.isnan(shares)
        shares[lacking] = curve(values[lacking, variables.index(curve.variable)])
    return shares
