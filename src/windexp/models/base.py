"""The one forecaster interface."""

import importlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator, ValidationError

from windexp.data.targets import GUST, POWER, main_target
from windexp.errors import WindexpError, settings_error
from windexp.models.quantiles import LEVELS, at_levels, uncrossed
from windexp.samples.horizons import Horizons
from windexp.samples.inputs import Inputs, Samples

Array = Annotated[np.ndarray, PlainValidator(np.asarray), PlainSerializer(lambda array: array.tolist())]
Learner = Literal["trees", "network", "other"]
Quantiles = dict[str, np.ndarray]  # by target: [row, level]

HAIR = 0.02  # of a forecast's whole range
# A registered model carries its code inside a package with a name of its own, which stored class paths leave out.
BUNDLE_PREFIX = __name__.removesuffix("windexp.models.base")


class CurvePoint(NamedTuple):
    """The losses are each family's own. Only `validation_mae` can be compared between families."""

    part: str
    step: int
    train_loss: float
    validation_loss: float
    validation_mae: float = np.nan  # of the main target, in the user's unit


@dataclass
class Training:
    """What a fit reports. A fit with validation data chooses `iterations` and `inputs`, and a refit is given them."""

    iterations: dict[str, int] = field(default_factory=dict)  # by part of the model: epochs, or trees
    inputs: dict[str, list[str]] = field(default_factory=dict)  # by part: the names of the columns that it reads
    curve: list[CurvePoint] = field(default_factory=list)
    watch: Callable[[CurvePoint], None] = lambda point: None
    # The validation MAE of the part that is being fitted, from the main target's central predictions
    error_of: Callable[[np.ndarray], float] = lambda centres: np.nan
    # Of pre-training: [true or masked or rebuilt, example, sector, scale, ring]
    reconstruction: np.ndarray | None = None

    def record(
        self, part: str, step: int, train_loss: float, validation_loss: float = np.nan, validation_mae: float = np.nan
    ) -> None:
        self.curve.append(CurvePoint(part, step, float(train_loss), float(validation_loss), float(validation_mae)))
        self.watch(self.curve[-1])


class Forecaster(BaseModel, ABC):
    """Fields are the keys of the model's YAML file. Those that end in `_` hold what was learned, as plain data."""

    model_config = ConfigDict(extra="forbid", ser_json_inf_nan="constants")

    learner: ClassVar[Learner] = "other"  # the first two make the default blend
    uses_seed: ClassVar[bool] = False
    needs_observations: ClassVar[bool] = False
    needs_ensemble: ClassVar[bool] = False
    learns_outages: ClassVar[bool] = False  # its training inputs then lack observations and weather models at random

    seed: int = 0

    def __init__(self, **settings: Any) -> None:
        try:
            super().__init__(**settings)
        except ValidationError as error:
            raise settings_error(error, "model") from None

    @abstractmethod
    def fit(self, train: Samples, validation: Samples | None, training: Training) -> None:
        """Learn every target of `train`. Validation data may choose the iterations, and nothing else."""

    @abstractmethod
    def quantiles(self, inputs: Inputs) -> Quantiles:
        """Each target at `LEVELS`. They may cross or be negative: `predict` mends that."""

    def training_horizons(self, horizons: Horizons) -> list[int]:
        """The horizons of the rows that `fit` is to be given. Raises if the model cannot serve these horizons."""
        return horizons.hours

    def predict(self, inputs: Inputs, levels: Sequence[float] | np.ndarray = LEVELS) -> Quantiles:
        quantiles = {name: at_levels(uncrossed(values), levels) for name, values in self.quantiles(inputs).items()}
        return physical(quantiles, levels)

    def settings(self) -> dict[str, Any]:
        """Its fields, without the seed and what it has learned."""
        learned = {name for name in type(self).model_fields if name.endswith("_")}
        return self.model_dump(mode="json", exclude={"seed", *learned})

    def save(self) -> dict[str, Any]:
        kind = type(self)
        return {"class": f"{kind.__module__.removeprefix(BUNDLE_PREFIX)}.{kind.__name__}", "fields": self.model_dump()}

    @staticmethod
    def load(saved: dict[str, Any]) -> Forecaster:
        return find_class(saved["class"]).model_validate(saved["fields"])


def physical(quantiles: Quantiles, levels: Sequence[float] | np.ndarray = LEVELS) -> Quantiles:
    """The target keeps its bounds, and no gust is below its mean wind."""
    target = main_target(quantiles)
    (low, high), values = target.bounds, np.clip(quantiles[target.name], *target.bounds)
    # Calms and full load are exactly at a bound, which a band that stops a hair short of it would miss.
    hair = HAIR * np.ptp(values, axis=1, keepdims=True) + (target.least_band / 2 if target is POWER else 0)
    values[(values < low + hair) & (np.asarray(levels) < 0.25)] = low
    values[(values > high - hair) & (np.asarray(levels) > 0.75)] = high
    result = quantiles | {target.name: values}
    if GUST.name in result:
        result[GUST.name] = np.maximum(result[GUST.name], result[target.name])
    return result


def find_class(path: str) -> Any:
    module, _, name = path.rpartition(".")
    try:
        return getattr(importlib.import_module(BUNDLE_PREFIX + module), name)
    except Exception as error:  # importing runs the user's code, which can fail in any way
        raise WindexpError(f"Cannot import {path} ({error}). Check _target_, and that it is on PYTHONPATH.") from None


def interpolation_weights(known: Sequence[int] | np.ndarray, horizon: np.ndarray) -> np.ndarray:
    """[row, known horizon]: linear between the known horizons, and constant beyond them.

    With +1 and +6 h known, +3 h takes 0.6 of the first and 0.4 of the second, so that the hourly curve has no step.
    """
    return np.column_stack([np.interp(horizon, known, one_hot) for one_hot in np.eye(len(known))])
