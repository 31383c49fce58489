"""Quantiles of errors that depend on how strong the forecast is.

A calm can only be exceeded, a gale is often underestimated, and a farm near its capacity can only fall short.
"""

import numpy as np
from pydantic import BaseModel

from windexp.models.base import Array, interpolation_weights
from windexp.models.design import Design
from windexp.models.quantiles import LEVELS

# Shares of the forecasts. The classes are narrower at both ends, where errors change fastest.
CLASS_EDGES = np.array([0.04, 0.12, 0.25, 0.42, 0.58, 0.75, 0.88, 0.96])
# The quantiles of all errors count as this many in a class; for more in the tails, which few errors show poorly.
PRIOR_ERRORS = 10 / (LEVELS * (1 - LEVELS))


def quantiles_of(errors: np.ndarray, levels: np.ndarray = LEVELS) -> np.ndarray:
    """Of errors [row], or of a column of errors for each level."""
    if errors.ndim == 1:
        return np.quantile(errors, levels)
    ranks, ordered = np.arange(len(errors)), np.sort(errors, axis=0)
    return np.array(
        [np.interp(level * ranks[-1], ranks, column) for column, level in zip(ordered.T, levels, strict=True)]
    )


def shrunk(estimate: np.ndarray, count: np.ndarray | float, prior: np.ndarray | float) -> np.ndarray:
    """Quantiles from `count` errors, drawn towards a prior."""
    return prior + count / (count + PRIOR_ERRORS) * np.nan_to_num(estimate - prior)


class Shapes(BaseModel):
    strengths: Array  # [class]: the median forecast of each
    quantiles: Array  # [class, level]

    @classmethod
    def fitted(cls, strength: np.ndarray, errors: np.ndarray, rows_per_error: float = 1) -> Shapes:
        """Where several rows repeat one observation, `rows_per_error` says how many."""
        known = ~np.isnan(errors.reshape(len(errors), -1)[:, 0])
        if not known.any():
            return cls(strengths=np.zeros(1), quantiles=np.zeros((1, len(LEVELS))))
        strength, errors = strength[known], errors[known]
        member = np.searchsorted(np.quantile(strength, CLASS_EDGES), strength)
        classes, overall = [member == number for number in np.unique(member)], quantiles_of(errors)
        return cls(
            strengths=np.array([np.median(strength[rows]) for rows in classes]),
            quantiles=np.array(
                [shrunk(quantiles_of(errors[rows]), rows.sum() / rows_per_error, overall) for rows in classes]
            ),
        )

    def at(self, strength: np.ndarray) -> np.ndarray:
        """[row, level]"""
        return interpolation_weights(self.strengths, strength) @ self.quantiles


def around(design: Design, centre: np.ndarray, spread: np.ndarray, shapes: list[Shapes]) -> np.ndarray:
    """Residual quantiles [row, output, level], from each output's centre, the size of its error and their shapes."""
    relative = [shape.at(strength) for shape, strength in zip(shapes, design.strength(centre).T, strict=True)]
    return centre[..., None] + spread[..., None] * np.stack(relative, axis=1)
