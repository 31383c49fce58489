"""Learned models. Each corrects a first guess, and serves its horizons by one of four strategies."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar, Self

import numpy as np
from pydantic import BaseModel, field_validator, model_validator

from windexp.errors import WindexpError
from windexp.models.base import Forecaster, Quantiles, Training, interpolation_weights
from windexp.models.design import Design, Examples, Surroundings
from windexp.models.first_guess import FirstGuess
from windexp.models.quantiles import LEVELS, MEDIAN
from windexp.models.settings import CorrectorSettings, Strategy
from windexp.samples.features import GROUPS, SEASON, Columns, as_if_at_horizon
from windexp.samples.horizons import Horizons
from windexp.samples.inputs import Inputs, Samples
from windexp.samples.rows import Rows

SEASON_NEEDS_HOURS = 2 * 365 * 24
LEVELS_NEED_HOURS = 300 * 24
RUNNING_LEVELS = ("verified:mean", "verified:bias")
FED_BACK_STEPS = 2


class Corrector[Part: BaseModel](CorrectorSettings, Forecaster):
    """A family implements `learn` and `apply` for one part: a regression from a design to residual quantiles."""

    strategies: ClassVar[tuple[Strategy, ...]] = ("direct", "recursive", "multi_output", "as_feature")
    learns_outages: ClassVar[bool] = True

    horizons_: list[int] = []
    spreads_: dict[str, float] = {}
    guess_: FirstGuess = FirstGuess()
    parts_: dict[str, Part] = {}

    @abstractmethod
    def learn(self, name: str, train: Examples, validation: Examples | None, training: Training) -> Part: ...

    @abstractmethod
    def apply(self, part: Part, design: Design) -> np.ndarray:
        """Residual quantiles: [row, output, level]."""

    def surroundings(self, inputs: Inputs) -> Surroundings | None:
        """What the family reads beside the columns."""
        return None

    @field_validator("without")
    @classmethod
    def _names_inputs(cls, starts: list[str]) -> list[str]:
        for start in starts:
            if not start or not any(
                group.startswith(start) or start.startswith((f"{group}:", f"{group}_")) for group in GROUPS
            ):
                raise ValueError(f"no input's name starts with {start!r}: choose from {', '.join(GROUPS)}")
        return starts

    @model_validator(mode="after")
    def _family_allows_strategy(self) -> Self:
        if self.strategy not in self.strategies:
            raise ValueError(f"this family has no {self.strategy} strategy: choose {' or '.join(self.strategies)}")
        return self

    def training_horizons(self, horizons: Horizons) -> list[int]:
        if self.strategy == "as_feature":
            return horizons.offered
        if self.strategy == "recursive":
            if uneven := [hours for hours in horizons.hours if hours % self.step_hours]:
                raise WindexpError(
                    f"Steps of {self.step_hours} h do not reach +{uneven[0]} h. "
                    "Set model.step_hours to a divisor of every horizon."
                )
            return [self.step_hours]
        if unseen := [hours for hours in horizons.hours if hours not in horizons.listed]:
            raise WindexpError(
                f"The {self.strategy} strategy cannot predict +{unseen[0]} h without training on it. "
                "Add it to horizon.train, or use model.strategy=as_feature."
            )
        return horizons.hours if self.strategy == "direct" else horizons.listed

    def fit(self, train: Samples, validation: Samples | None, training: Training) -> None:
        rows = train.inputs.rows
        self.horizons_ = np.unique(rows.horizon).tolist()
        self._check_without(train.inputs)
        reads_newest = self.strategy != "recursive" and not any(map(_names_observations, self.without))
        self.guess_ = FirstGuess.fitted(train, self.first_guess == "scaled", reads_newest)
        guess = self.guess_.of(train.inputs, list(train.targets))
        spreads = np.nanstd(np.column_stack(list(train.targets.values())) - guess, axis=0)
        self.spreads_ = dict(zip(train.targets, np.maximum(spreads, 0.01).tolist(), strict=True))
        for name, mask in self._parts(rows).items():
            examples, held_out = self._examples(train.subset(mask)), None
            if validation is not None:
                samples = validation.subset(self._validating(rows[mask], validation.inputs.rows))
                held_out = self._examples(samples)
                training.error_of = self._error_in_users_unit(samples, held_out)
            # A refit reads what was validated, although its longer record may offer more.
            if name not in training.inputs:
                training.inputs[name] = _useful_inputs(examples.design, rows)
            examples = replace(examples, design=examples.design.only(training.inputs[name]))
            self.parts_[name] = self.learn(name, examples, held_out, training)

    def _error_in_users_unit(self, samples: Samples, examples: Examples) -> Callable[[np.ndarray], float]:
        """The MAE of predicted residuals of the main target, given in the order of the examples' rows and outputs."""
        inputs, spread = samples.inputs, self.spreads_[samples.inputs.target.name]
        observed, residuals = samples.targets[inputs.target.name], examples.residuals[:, :: len(self.spreads_)].ravel()
        cells = np.arange(len(observed))
        if self.strategy == "multi_output":
            issue = np.unique(inputs.rows.issue_codes, return_inverse=True)[1]
            cells = issue * len(self.horizons_) + np.searchsorted(self.horizons_, inputs.rows.horizon)
        guess, scale, bounds = observed - spread * residuals[cells], inputs.scale, inputs.target.bounds

        def error(centres: np.ndarray) -> float:
            predicted = np.clip(guess + spread * centres.ravel()[cells], *bounds)
            return float((np.abs(predicted - observed) * scale).mean()) if len(cells) else np.nan

        return error

    def _validating(self, trained: Rows, rows: Rows) -> np.ndarray:
        """The rows for one part. One whose horizon has none, as the 25th hour of a day, takes the nearest."""
        distance = np.abs(rows.horizon - trained.horizon[0]) * (self.strategy == "direct")
        return distance == distance.min()

    def _check_without(self, inputs: Inputs) -> None:
        """A whole group may be absent from a site. A name within one that matches nothing is mistyped."""
        for start in self.without:
            is_group = any(group.startswith(start.rstrip(":_")) for group in GROUPS) or start.startswith("state")
            if not is_group and not any(name.startswith(start) for name in _columns(inputs)):
                raise WindexpError(f"model.without names {start}, and no input starts so. Correct its spelling.")

    def quantiles(self, inputs: Inputs) -> Quantiles:
        if self.strategy == "recursive":
            values = self._recurse(inputs)
        elif self.strategy == "multi_output":
            design, issue = self._side_by_side(inputs)
            outputs = self.apply(self.parts_["all"], design)
            outputs = outputs.reshape(len(outputs), len(self.horizons_), -1, len(LEVELS))
            weights = interpolation_weights(self.horizons_, inputs.rows.horizon)
            values = self._corrected(inputs, np.einsum("rh,rhtl->rtl", weights, outputs[issue]))
        else:
            values = self._corrected(inputs, self._residuals(inputs))
        return {target: values[:, index] for index, target in enumerate(self.spreads_)}

    def _residuals(self, inputs: Inputs) -> np.ndarray:
        """An hour that was not trained on is corrected as the trained ones on either side would be in its weather."""
        horizon, trained = inputs.rows.horizon, np.array(self.horizons_)
        later = trained[np.searchsorted(trained, horizon).clip(max=len(trained) - 1)]
        earlier = trained[(np.searchsorted(trained, horizon, side="right") - 1).clip(min=0)]
        later_share = np.where(later > earlier, (horizon - earlier) / np.maximum(later - earlier, 1), 0)
        residuals = np.zeros((len(inputs), len(self.spreads_), len(LEVELS)))
        design_columns, guess = _columns(inputs), self._guess(inputs)
        for as_if, share in ((earlier, 1 - later_share), (later, later_share)):
            columns = design_columns if (as_if == horizon).all() else as_if_at_horizon(design_columns, as_if)
            design = Design(columns, self.surroundings(inputs), guess)
            for name, mask in self._parts(replace(inputs.rows, horizon=as_if)).items():
                if (rows := mask & (share > 0)).any():
                    residuals[rows] += share[rows, None, None] * self.apply(self.parts_[name], design.rows(rows))
        return residuals

    def _parts(self, rows: Rows) -> dict[str, np.ndarray]:
        if self.strategy == "direct":
            return {f"{horizon}h": rows.horizon == horizon for horizon in self.horizons_}
        return {"all": np.ones(len(rows), bool)}

    def _guess(self, inputs: Inputs) -> np.ndarray:
        """[row, target], in units of each target's spread."""
        return self.guess_.of(inputs, list(self.spreads_)) / list(self.spreads_.values())

    def _corrected(self, inputs: Inputs, residuals: np.ndarray) -> np.ndarray:
        spreads = np.array(list(self.spreads_.values()))
        return (self._guess(inputs)[..., None] + residuals) * spreads[:, None]

    def _design(self, inputs: Inputs, fed_back: list[np.ndarray] | None = None) -> Design:
        columns, left_out = _columns(inputs), tuple(self.without)
        if self.strategy == "recursive":
            # The step model sees of the recent past only what it can also predict.
            left_out += ("observed:", "horizon")
            for steps, state in enumerate(fed_back or self._observed_states(inputs)):
                columns |= {f"state:{target}:{steps}": state[:, i] for i, target in enumerate(self.spreads_)}
        kept: Columns = {name: values for name, values in columns.items() if not name.startswith(left_out)}
        return Design(kept, self.surroundings(inputs), self._guess(inputs))

    def _examples(self, samples: Samples) -> Examples:
        observed = np.column_stack([samples.targets[target] for target in self.spreads_])
        residuals = observed / list(self.spreads_.values()) - self._guess(samples.inputs)
        days = len(np.unique(samples.inputs.rows.valid // 24))
        if self.strategy != "multi_output":
            rows, (low, high) = samples.inputs.rows, samples.inputs.target.bounds
            distinct = len(np.unique(rows.issue_codes + rows.horizon))
            at_bound = np.zeros(observed.shape, np.float32)
            at_bound[:, 0] = (observed[:, 0] >= high).astype(int) - (observed[:, 0] <= low)
            return Examples(self._design(samples.inputs), residuals.astype(np.float32), distinct, days, at_bound)
        design, issue = self._side_by_side(samples.inputs)
        position = np.searchsorted(self.horizons_, samples.inputs.rows.horizon)
        wide = np.full((issue.max() + 1, len(self.horizons_), len(self.spreads_)), np.nan, np.float32)
        wide[issue, position] = residuals
        return Examples(design, wide.reshape(len(wide), -1), len(wide), days)

    def _side_by_side(self, inputs: Inputs) -> tuple[Design, np.ndarray]:
        """One row per issue time with the inputs of every horizon; and the one that each given row belongs to."""
        _, first, issue = np.unique(inputs.rows.issue_codes, return_index=True, return_inverse=True)
        rows, columns = inputs.rows[first], {}
        for horizon in self.horizons_:
            design = self._design(inputs.at(Rows.product(rows.station, rows.issue, [horizon])))
            for name, values in design.columns.items():
                columns[name if name.startswith(("observed:", "station:")) else f"{name}@{horizon}"] = values
        return Design(columns, design.surroundings), issue

    def _observed_states(self, inputs: Inputs) -> list[np.ndarray]:
        return [
            np.column_stack([inputs.observed(target, steps * self.step_hours) for target in self.spreads_])
            for steps in range(FED_BACK_STEPS)
        ]

    def _recurse(self, inputs: Inputs) -> np.ndarray:
        _, first, issue = np.unique(inputs.rows.issue_codes, return_index=True, return_inverse=True)
        rows = inputs.rows[first]
        states = self._observed_states(inputs.at(rows))
        values = np.full((len(inputs), len(self.spreads_), len(LEVELS)), np.nan)
        for done in range(0, inputs.rows.horizon.max(), self.step_hours):
            # An hour within a step is forecast from the same states as the step's end.
            within = (inputs.rows.horizon > done) & (inputs.rows.horizon < done + self.step_hours)
            if within.any():
                values[within] = self._step(inputs.subset(within), [state[issue[within]] for state in states])
            predicted = self._step(inputs.at(Rows.product(rows.station, rows.issue, [done + self.step_hours])), states)
            states = [predicted[..., MEDIAN], *states[:-1]]
            reached = inputs.rows.horizon == done + self.step_hours
            values[reached] = predicted[issue[reached]]
        return values

    def _step(self, inputs: Inputs, states: list[np.ndarray]) -> np.ndarray:
        return self._corrected(inputs, self.apply(self.parts_["all"], self._design(inputs, states)))


def _names_observations(start: str) -> bool:
    return "observed".startswith(start) or start.startswith("observed")


def _columns(inputs: Inputs) -> Columns:
    return inputs.past | inputs.future | inputs.static | inputs.terrain


def _useful_inputs(design: Design, rows: Rows) -> list[str]:
    """On a short record the date only names the weather of that week, and a running mean that of its season."""
    span = np.ptp(rows.valid)
    useless = (SEASON if span < SEASON_NEEDS_HOURS else ()) + (RUNNING_LEVELS if span < LEVELS_NEED_HOURS else ())
    return [name for name in design.informative() if not name.startswith(useless)]
