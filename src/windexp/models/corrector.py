"""Learned models. Each corrects a first guess, and serves its horizons by one of four strategies."""

from abc import abstractmethod
from typing import Any, ClassVar, Generic, Literal, TypeVar

import numpy as np
from pydantic import BaseModel, Field, model_validator

from windexp.data.wind import COMPONENTS
from windexp.errors import WindexpError
from windexp.models.base import Forecaster, Quantiles, Training
from windexp.models.design import Design, Examples, Surroundings
from windexp.models.quantiles import LEVELS, MEDIAN
from windexp.samples.features import SEASON, Columns
from windexp.samples.horizons import Horizons
from windexp.samples.inputs import Inputs, Samples
from windexp.samples.rows import Rows

Strategy = Literal["direct", "recursive", "multi_output", "as_feature"]
Part = TypeVar("Part", bound=BaseModel)

SEASON_NEEDS_HOURS = 2 * 365 * 24
FED_BACK_STEPS = 2


class Corrector(Forecaster, Generic[Part]):
    """A family implements `learn` and `apply` for one part: a regression from a design to residual quantiles."""

    strategies: ClassVar[tuple[Strategy, ...]] = ("direct", "recursive", "multi_output", "as_feature")

    strategy: Strategy
    step_hours: int = Field(ge=1)
    first_guess: Literal["raw", "scaled"]
    without: list[str]

    horizons_: list[int] = []
    spreads_: dict[str, float] = {}
    gust_factor_: float = 1.0
    seasonal_: bool = False
    parts_: dict[str, Part] = {}

    @abstractmethod
    def learn(self, name: str, train: Examples, validation: Examples | None, training: Training) -> Part: ...

    @abstractmethod
    def apply(self, part: Part, design: Design) -> np.ndarray:
        """Residual quantiles: [row, output, level]."""

    def surroundings(self, inputs: Inputs) -> Surroundings | None:
        """What the family reads beside the columns."""
        return None

    @model_validator(mode="after")
    def _family_allows_strategy(self) -> Any:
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

    def covers(self, horizon: int) -> bool:
        if self.strategy == "recursive":
            return horizon % self.step_hours == 0
        return self.strategy == "as_feature" or horizon in self.horizons_

    def fit(self, train: Samples, validation: Samples | None, training: Training) -> None:
        rows = train.inputs.rows
        self.horizons_ = np.unique(rows.horizon).tolist()
        # On a short record the date only names the weather of that week.
        self.seasonal_ = bool(np.ptp(rows.valid) >= SEASON_NEEDS_HOURS)
        if "wind_gust" in train.targets:
            gust = train.targets["wind_gust"]
            self.gust_factor_ = float(np.nansum(gust) / max(train.targets["wind_speed"][~np.isnan(gust)].sum(), 1))
        guess = self._guess(train.inputs, list(train.targets))
        spreads = np.nanstd(np.column_stack(list(train.targets.values())) - guess, axis=0)
        self.spreads_ = dict(zip(train.targets, np.maximum(spreads, 0.01).tolist(), strict=True))
        for name, mask in self._parts(rows).items():
            held_out = None
            if validation is not None:
                held_out = self._examples(validation.subset(self._parts(validation.inputs.rows)[name]))
            self.parts_[name] = self.learn(name, self._examples(train.subset(mask)), held_out, training)

    def quantiles(self, inputs: Inputs) -> Quantiles:
        if self.strategy == "recursive":
            values = self._recurse(inputs)
        elif self.strategy == "multi_output":
            design, issue, position = self._side_by_side(inputs)
            outputs = self.apply(self.parts_["all"], design)
            residuals = outputs.reshape(len(outputs), len(self.horizons_), -1, len(LEVELS))[issue, position]
            values = self._corrected(inputs, residuals)
        else:
            values = np.full((len(inputs), len(self.spreads_), len(LEVELS)), np.nan)
            for name, mask in self._parts(inputs.rows).items():
                if mask.any():
                    own = inputs.subset(mask)
                    values[mask] = self._corrected(own, self.apply(self.parts_[name], self._design(own)))
        return {target: values[:, index] for index, target in enumerate(self.spreads_)}

    def _parts(self, rows: Rows) -> dict[str, np.ndarray]:
        if self.strategy == "direct":
            return {f"{horizon}h": rows.horizon == horizon for horizon in self.horizons_}
        return {"all": np.ones(len(rows), bool)}

    def _guess(self, inputs: Inputs, targets: list[str]) -> np.ndarray:
        """The first guess [row, target]: the raw forecast, as it is or scaled by its verified ratio."""
        raw = inputs.raw("wind_speed")
        speed = inputs.past.get("verified:scaled", raw).astype(float) if self.first_guess == "scaled" else raw
        guesses = {"wind_speed": speed, "wind_gust": self.gust_factor_ * speed}
        for component in set(COMPONENTS) & set(targets):
            guesses[component] = np.nan_to_num(inputs.raw(component) * speed / np.maximum(raw, 0.01))
        return np.column_stack([guesses[target] for target in targets])

    def _corrected(self, inputs: Inputs, residuals: np.ndarray) -> np.ndarray:
        spreads = np.array(list(self.spreads_.values()))
        return self._guess(inputs, list(self.spreads_))[..., None] + residuals * spreads[:, None]

    def _design(self, inputs: Inputs, fed_back: list[np.ndarray] | None = None) -> Design:
        columns = inputs.past | inputs.future | inputs.static | inputs.terrain
        left_out = (*self.without, *(() if self.seasonal_ else SEASON))
        if self.strategy == "recursive":
            # The step model sees of the recent past only what it can also predict.
            left_out += ("observed:", "horizon")
            for steps, state in enumerate(fed_back or self._observed_states(inputs)):
                columns |= {f"state:{target}:{steps}": state[:, i] for i, target in enumerate(self.spreads_)}
        kept: Columns = {name: values for name, values in columns.items() if not name.startswith(left_out)}
        return Design(kept, self.surroundings(inputs))

    def _examples(self, samples: Samples) -> Examples:
        residuals = np.column_stack([samples.targets[target] for target in self.spreads_])
        residuals = (residuals - self._guess(samples.inputs, list(self.spreads_))) / list(self.spreads_.values())
        if self.strategy != "multi_output":
            rows = samples.inputs.rows
            distinct = len(np.unique(rows.issue_codes + rows.horizon))
            return Examples(self._design(samples.inputs), residuals.astype(np.float32), distinct)
        design, issue, position = self._side_by_side(samples.inputs)
        wide = np.full((issue.max() + 1, len(self.horizons_), len(self.spreads_)), np.nan, np.float32)
        wide[issue, position] = residuals
        return Examples(design, wide.reshape(len(wide), -1), len(wide))

    def _side_by_side(self, inputs: Inputs) -> tuple[Design, np.ndarray, np.ndarray]:
        """One row per issue time with the inputs of every horizon; and where each given row lies in it."""
        _, first, issue = np.unique(inputs.rows.issue_codes, return_index=True, return_inverse=True)
        rows, columns = inputs.rows[first], {}
        for horizon in self.horizons_:
            design = self._design(inputs.at(Rows.product(rows.station, rows.issue, [horizon])))
            for name, values in design.columns.items():
                columns[name if name.startswith(("observed:", "station:")) else f"{name}@{horizon}"] = values
        return Design(columns, design.surroundings), issue, np.searchsorted(self.horizons_, inputs.rows.horizon)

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
        for horizon in range(self.step_hours, inputs.rows.horizon.max() + 1, self.step_hours):
            step = inputs.at(Rows.product(rows.station, rows.issue, [horizon]))
            predicted = self._corrected(step, self.apply(self.parts_["all"], self._design(step, states)))
            states = [predicted[..., MEDIAN], *states[:-1]]
            reached = inputs.rows.horizon == horizon
            values[reached] = predicted[issue[reached]]
        return values
