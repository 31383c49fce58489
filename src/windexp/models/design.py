"""Inputs as one matrix, and the scaling that is learned for it on training data."""

from dataclasses import dataclass, replace

import numpy as np
from pydantic import BaseModel

from windexp.models.base import Array
from windexp.samples.asof import mean_of_present
from windexp.samples.features import Columns
from windexp.samples.inputs import Windows
from windexp.samples.relief import Rays

MAX_DEVIATIONS = 5.0
MOSTLY_PRESENT = 0.98

Surroundings = Windows | Rays


@dataclass(frozen=True)
class Design:
    """What a learner sees: named columns, with missing values, and the past hours or the terrain if it reads them."""

    columns: Columns
    surroundings: Surroundings | None = None
    guess: np.ndarray | None = None  # [row, output]: what the residuals are measured from, in their units

    def matrix(self, names: list[str]) -> np.ndarray:
        rows = len(next(iter(self.columns.values())))
        absent = np.full(rows, np.nan, np.float32)
        return np.stack([self.columns.get(name, absent) for name in names], dtype=np.float32).T

    def only(self, names: list[str]) -> Design:
        return replace(self, columns={name: self.columns[name] for name in names if name in self.columns})

    def rows(self, mask: np.ndarray) -> Design:
        if mask.all():
            return self
        columns = {name: values[mask] for name, values in self.columns.items()}
        guess = None if self.guess is None else self.guess[mask]
        return Design(columns, self.surroundings[mask] if self.surroundings else None, guess)

    def strength(self, residuals: np.ndarray) -> np.ndarray:
        """The forecast that these residuals stand for: [row, output]."""
        return residuals if self.guess is None else self.guess + residuals

    def informative(self) -> list[str]:
        return [name for name, values in self.columns.items() if np.fmax.reduce(values) > np.fmin.reduce(values)]


@dataclass(frozen=True)
class Examples:
    design: Design
    residuals: np.ndarray  # [row, output], in units of their training spread; missing where not observed
    distinct: int  # how many rows differ in their target: stacked horizons repeat each observation
    days: int  # that the rows span
    at_bound: np.ndarray | None = None  # [row, output]: -1 where the observation is at its lower bound, 1 at its upper


class Scaler(BaseModel):
    """Standardises and clips. A missing value becomes the mean, with a flag if that was common in training."""

    mean: Array
    deviation: Array
    flagged: list[int]

    @classmethod
    def fitted(cls, matrix: np.ndarray) -> Scaler:
        sample = matrix[:: max(1, len(matrix) // 20_011)]
        missing = np.isnan(sample)
        patterns = {missing[:, i].tobytes(): i for i in np.flatnonzero(missing.mean(axis=0) > 1 - MOSTLY_PRESENT)}
        mean = mean_of_present(sample.astype(float))
        deviation = np.sqrt(mean_of_present((sample - mean) ** 2))
        return cls(
            mean=np.nan_to_num(mean),
            deviation=np.where(deviation > 1e-6, deviation, 1),
            flagged=sorted(map(int, patterns.values())),
        )

    @property
    def width(self) -> int:
        return len(self.mean) + len(self.flagged)

    def apply(self, matrix: np.ndarray) -> np.ndarray:
        width = matrix.shape[-1]
        result = np.empty((*matrix.shape[:-1], width + len(self.flagged)), np.float32)
        result[..., width:] = np.isnan(matrix[..., self.flagged])
        scaled = np.subtract(matrix, self.mean.astype(np.float32), out=result[..., :width])
        scaled /= self.deviation.astype(np.float32)
        scaled[np.isnan(scaled)] = 0
        return np.clip(result, -MAX_DEVIATIONS, MAX_DEVIATIONS, out=result)
