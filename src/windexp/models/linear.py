"""Ridge regression, with its penalty chosen on validation."""

from typing import ClassVar

import numpy as np
from pydantic import BaseModel

from windexp.models.base import Array, Training
from windexp.models.corrector import Corrector
from windexp.models.design import Design, Examples, Scaler
from windexp.models.settings import RidgeSettings, Strategy
from windexp.models.shapes import Shapes, around


class LinearPart(BaseModel):
    columns: list[str]
    scaler: Scaler
    weights: Array  # [output, input + 1]
    spread_weights: Array  # the same, for the size of the error
    shapes: list[Shapes]  # by output: quantiles of the error over its predicted size


class Ridge(RidgeSettings, Corrector[LinearPart]):
    """Ridge regression.

    Parameters
    ----------
    penalties
        Validation chooses one of them.
    strategy, step_hours, first_guess, without
        How it serves its horizons, what it corrects, and the inputs that it leaves out.

    Examples
    --------
    >>> windexp.models.Ridge(strategy="direct").strategy
    'direct'
    """

    strategies: ClassVar[tuple[Strategy, ...]] = ("direct", "recursive", "as_feature")

    def learn(self, name: str, train: Examples, validation: Examples | None, training: Training) -> LinearPart:
        columns = train.design.informative()
        matrix = train.design.matrix(columns)
        scaler = Scaler.fitted(matrix)
        x = scaler.apply(matrix)
        if validation is not None:
            held_out = scaler.apply(validation.design.matrix(columns))
            path = _solve(x, train.residuals[:, 0], self.penalties)
            centres = _predict(path, held_out)
            train_losses = abs(_predict(path, x) - train.residuals[:, :1]).mean(0)
            losses = abs(centres - validation.residuals[:, :1]).mean(0)
            for step, (train_loss, loss, centre) in enumerate(zip(train_losses, losses, centres.T, strict=True), 1):
                training.record(name, step, train_loss, loss, training.error_of(centre))
            training.iterations[name] = int(losses.argmin()) + 1
        penalty = self.penalties[training.iterations[name] - 1]
        weights = np.vstack([_solve(x, residuals, [penalty]) for residuals in train.residuals.T])
        errors = train.residuals - _predict(weights, x)
        spread_weights = np.vstack([_solve(x, np.abs(error), [max(penalty, 0.3)]) for error in errors.T])
        strengths, relative = train.design.strength(_predict(weights, x)), errors / _spread(spread_weights, x)
        shapes = [Shapes.fitted(*pair, len(x) / train.distinct) for pair in zip(strengths.T, relative.T, strict=True)]
        return LinearPart(columns=columns, scaler=scaler, weights=weights, spread_weights=spread_weights, shapes=shapes)

    def apply(self, part: LinearPart, design: Design) -> np.ndarray:
        x = part.scaler.apply(design.matrix(part.columns)).astype(float)
        return around(design, _predict(part.weights, x), _spread(part.spread_weights, x), part.shapes)


def _solve(x: np.ndarray, y: np.ndarray, penalties: list[float]) -> np.ndarray:
    """Weights and intercept for each penalty, which is per row so that it means the same in a refit."""
    from sklearn import linear_model

    known = ~np.isnan(y)
    model = linear_model.Ridge(alpha=np.array(penalties) * known.sum(), solver="cholesky", copy_X=False)
    model.fit(x[known], np.tile(y[known, None].astype(x.dtype), len(penalties)))
    return np.column_stack([np.atleast_2d(model.coef_), model.intercept_])


def _predict(weights: np.ndarray, x: np.ndarray) -> np.ndarray:
    return x @ weights[:, :-1].T + weights[:, -1]


def _spread(weights: np.ndarray, x: np.ndarray) -> np.ndarray:
    return np.maximum(_predict(weights, x), 0.3 * np.abs(weights[:, -1]) + 1e-3)
