"""Boosted trees: for each target, one booster for the centre and one for the size of its error."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from pydantic import BaseModel

from windexp.data.wind import COMPONENTS
from windexp.models.base import Learner, Training
from windexp.models.corrector import Corrector
from windexp.models.design import Design, Examples
from windexp.models.openmp import load_lightgbm
from windexp.models.settings import LightGBMSettings, Strategy
from windexp.models.shapes import Shapes, around

if TYPE_CHECKING:
    import lightgbm

SPREAD_TREES = 40
MIN_SPREAD = 0.02
RECORD_EVERY = 10
THREADED_ROWS = 5000  # for fewer, waking the other cores costs more than it saves


class TreesPart(BaseModel):
    columns: list[str]
    centres: list[str]  # by output, in LightGBM's text format
    spreads: list[str]
    shapes: list[Shapes]  # by output: quantiles of the error over its predicted size

    @cached_property
    def boosters(self) -> list[list[lightgbm.Booster]]:
        load_lightgbm()
        import lightgbm

        return [[lightgbm.Booster(model_str=text) for text in texts] for texts in (self.centres, self.spreads)]


class LightGBM(LightGBMSettings, Corrector[TreesPart]):
    """Boosted trees.

    Parameters
    ----------
    max_trees, patience
        Validation chooses the number of trees, up to the limit.
    learning_rate, leaves, min_leaf_rows, feature_fraction, row_fraction, l2, huber_width, extra_trees
        As in LightGBM. ``model_fields`` has each one's meaning and default.
    strategy, step_hours, first_guess, without
        How it serves its horizons, what it corrects, and the inputs that it leaves out.

    Examples
    --------
    >>> windexp.models.LightGBM(leaves=8).leaves
    8
    """

    learner: ClassVar[Learner] = "trees"
    uses_seed: ClassVar[bool] = True
    strategies: ClassVar[tuple[Strategy, ...]] = ("direct", "recursive", "as_feature")

    def learn(self, name: str, train: Examples, validation: Examples | None, training: Training) -> TreesPart:
        load_lightgbm()
        import lightgbm

        columns = train.design.informative()
        x = train.design.matrix(columns)
        binned = lightgbm.Dataset(x, params=self._params(), free_raw_data=False).construct()
        held_out = validation.design.matrix(columns) if validation else None
        centres, spreads, shapes = [], [], []
        for output, target in enumerate(self.spreads_):
            y, part = train.residuals[:, output], f"{name}/{target}"
            known = np.flatnonzero(~np.isnan(y))
            data = binned.subset(known.tolist()).construct().set_label(y[known])
            centre = lightgbm.Booster(self._params(), data)
            if validation is None or held_out is None:
                fitted = _grown(centre, training.iterations[part])
            else:
                residuals = validation.residuals[:, output]
                fitted = self._grow(centre, data, held_out, residuals, part, training, is_main=output == 0)
            centres.append(centre.model_to_string(num_iteration=training.iterations[part]))
            errors = y[known] - fitted
            params = self._params() | {"objective": "l2", "learning_rate": 0.1, "num_leaves": 8}
            spread = lightgbm.Booster(params, data.set_label(np.abs(errors)))
            error_sizes = _grown(spread, 1 if target in COMPONENTS else SPREAD_TREES)  # components have no bands
            spreads.append(spread.model_to_string())
            strength = train.design.strength(np.zeros_like(train.residuals))[known, output] + fitted
            relative = errors / np.maximum(error_sizes, MIN_SPREAD)
            shapes.append(Shapes.fitted(strength, relative, len(x) / train.distinct))
        return TreesPart(columns=columns, centres=centres, spreads=spreads, shapes=shapes)

    def _grow(
        self,
        booster: lightgbm.Booster,
        data: lightgbm.Dataset,
        x: np.ndarray,
        y: np.ndarray,
        part: str,
        training: Training,
        is_main: bool,
    ) -> np.ndarray:
        """Add trees until the validation error has not fallen for `patience`. Returns the best fitted values."""
        known, least = ~np.isnan(y), np.inf
        if not known.any():
            training.iterations[part] = min(self.max_trees, self.patience)
            return _grown(booster, training.iterations[part])
        booster.add_valid(data.create_valid(x[known], y[known], params=self._params()), "validation")

        def mae(centres: np.ndarray, _: lightgbm.Dataset) -> tuple[str, float, bool]:
            return "mae", training.error_of(centres) if is_main else np.nan, False

        for trees in [*range(RECORD_EVERY, self.max_trees, RECORD_EVERY), self.max_trees]:
            fitted = _grown(booster, (trees - 1) % RECORD_EVERY + 1)
            error, in_users_unit = (result[2] for result in booster.eval_valid(mae))
            training.record(part, trees, np.abs(fitted - data.get_label()).mean(), error, in_users_unit)
            if error < least:
                least, training.iterations[part], best = error, trees, fitted
            elif trees - training.iterations[part] >= self.patience:
                break
        return best

    def apply(self, part: TreesPart, design: Design) -> np.ndarray:
        x = design.matrix(part.columns)
        threads = 1 if len(x) < THREADED_ROWS else 0
        centre, spread = (
            np.column_stack([booster.predict(x, num_threads=threads) for booster in group]) for group in part.boosters
        )
        return around(design, centre, np.maximum(spread, MIN_SPREAD), part.shapes)

    def _params(self) -> dict[str, Any]:
        return {
            "objective": "huber",
            "alpha": self.huber_width,
            "metric": "l1",
            "learning_rate": self.learning_rate,
            "num_leaves": self.leaves,
            "min_data_in_leaf": self.min_leaf_rows,
            "feature_fraction": self.feature_fraction,
            "bagging_fraction": self.row_fraction,
            "bagging_freq": 10,  # each new draw copies the rows
            "lambda_l2": self.l2,
            "extra_trees": self.extra_trees,
            "max_bin": 63,
            "bin_construct_sample_cnt": 10_000,
            "feature_pre_filter": False,
            "seed": self.seed,
            "deterministic": True,
            "force_col_wise": True,
            "verbosity": -1,
        }


def _grown(booster: lightgbm.Booster, trees: int) -> np.ndarray:
    """Add trees, and return the fitted values. The booster keeps them up to date, and shows them only to a metric.

    With `lightgbm.train` they would have to be predicted again, which makes a fit 1.4 times as long.
    """
    fitted = []

    def keep(values: np.ndarray, _: lightgbm.Dataset) -> list[Any]:
        fitted.append(values.copy())
        return []

    for _ in range(trees):
        booster.update()
    booster.eval_train(keep)
    return fitted[0]
