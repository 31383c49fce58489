"""Ensemble model output statistics: a normal censored at zero, fitted by CRPS per station and horizon.

After Gneiting, Raftery, Westveld and Goldman (2005), Monthly Weather Review 133, 1098-1118. The mean is linear in the
weather models' speeds and the daily cycle; the logarithm of the scale, in their mean and in
their spread, which includes that of an ensemble's members.
"""

import numpy as np
import scipy

from windexp.data.ensembles import SPREAD
from windexp.data.targets import POWER
from windexp.data.wind import COMPONENTS
from windexp.models.base import Array, Quantiles, Training
from windexp.models.baselines import Raw
from windexp.models.quantiles import NORMAL_SCORES
from windexp.samples.inputs import Inputs, Samples


def censored_normal_crps(mean: np.ndarray, scale: np.ndarray, observed: np.ndarray) -> tuple[np.ndarray, ...]:
    """The CRPS of max(0, N(mean, scale²)), and its derivatives by the mean and by the scale."""

    def density(z: np.ndarray) -> np.ndarray:
        return np.exp(-z * z / 2) / np.sqrt(2 * np.pi)

    z, zero = (observed - mean) / scale, -mean / scale
    below, calm, tail = map(scipy.special.ndtr, (z, zero, -np.sqrt(2) * zero))
    by_mean = 1 - 2 * below + calm**2
    by_scale = 2 * density(z) - 2 * density(zero) * calm - tail / np.sqrt(np.pi)
    return scale * (z * (2 * below - 1) - zero * calm**2 + by_scale), by_mean, by_scale


class Emos(Raw):
    """Corrects the speed and the gust. The direction is the raw forecast's."""

    coefficients_: dict[str, Array] = {}  # by target: [station, horizon, coefficient]

    def fit(self, train: Samples, validation: Samples | None, training: Training) -> None:
        super().fit(train, validation, training)
        location, spread = _predictors(train.inputs)
        for target, observed in train.targets.items():
            if target not in COMPONENTS:
                self.coefficients_[target] = self.fit_each(train.inputs, _fit, location, spread, observed)

    def quantiles(self, inputs: Inputs) -> Quantiles:
        result = super().quantiles(inputs)
        location, spread = _predictors(inputs)
        for target, coefficients in self.coefficients_.items():
            by_row = self.look_up(inputs, coefficients)
            mean = (location * by_row[:, : location.shape[1]]).sum(axis=1)
            scale = np.exp((spread * by_row[:, location.shape[1] :]).sum(axis=1))
            result[target] = mean[:, None] + scale[:, None] * NORMAL_SCORES
        return result


def _predictors(inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
    mean, day = inputs.raw(inputs.target.name), 2 * np.pi * inputs.hour_of_day / 24
    departures, one = np.nan_to_num(inputs.speeds - mean), np.ones(len(inputs))
    spread = np.sqrt((departures**2).sum(axis=0) / (~np.isnan(inputs.speeds)).sum(axis=0))
    spread = np.hypot(spread, np.nan_to_num(inputs.raw(SPREAD)))
    # Power is most uncertain halfway up its curve.
    level = np.sqrt(np.maximum(mean * (1 - mean), 0)) if inputs.target is POWER else np.log1p(mean)
    return (
        np.column_stack([one, mean, np.sin(day), np.cos(day), *departures]),
        np.column_stack([one, np.log1p(spread), level]),
    )


def _fit(location: np.ndarray, spread: np.ndarray, observed: np.ndarray) -> np.ndarray:
    count = location.shape[1]

    def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        scale = np.exp(np.clip(spread @ coefficients[count:], -8, 8))
        crps, by_mean, by_scale = censored_normal_crps(location @ coefficients[:count], scale, observed)
        return crps.mean(), np.concatenate([by_mean @ location, (by_scale * scale) @ spread]) / len(observed)

    start = np.zeros(count + spread.shape[1])
    start[1] = 1
    if not len(observed):
        return start
    return scipy.optimize.minimize(loss, start, jac=True, method="L-BFGS-B").x
