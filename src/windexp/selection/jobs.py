"""What one run trains: a model with its settings, horizons and a seed."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from windexp.errors import validated
from windexp.models import methods
from windexp.models.base import Forecaster, find_class
from windexp.samples.horizons import Horizons
from windexp.settings import Name, Settings

Role = Literal["candidate", "baseline", "control"]


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:12]


class SearchRange(Settings):
    low: int | float | None = None
    high: int | float | None = None
    log: bool = False
    choices: list[Any] | None = None

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if not self.choices and (self.low is None or self.high is None or self.low >= self.high):
            raise ValueError("give choices, or a low below a high")
        return self


class ModelSpec(Settings):
    """A file of conf/model. Keys other than these are the settings of the class that it names."""

    model_config = ConfigDict(extra="allow", serialize_by_alias=True)

    class_path: str = Field(alias="_target_")
    name: Name  # of its family: each family's best candidate is reported
    role: Role = "candidate"
    space: dict[str, SearchRange] = Field({}, exclude=True)

    @field_validator("name")
    @classmethod
    def _is_free(cls, name: str) -> str:
        if name in methods.RESERVED:
            raise ValueError(f"reports use the name {name} themselves: choose another")
        return name

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self.model_extra or {})

    @property
    def forecaster_class(self) -> type[Forecaster]:
        return find_class(self.class_path)

    def build(self, seed: int) -> Forecaster:
        return validated(self.forecaster_class, self.settings | {"seed": seed}, "model")

    def with_settings(self, settings: dict[str, Any]) -> ModelSpec:
        """With every setting spelled out as its class reads it, so that equal models have equal specs."""
        complete = validated(self.forecaster_class, self.settings | settings, "model").settings()
        return ModelSpec(_target_=self.class_path, name=self.name, role=self.role, space=self.space, **complete)


class Job(Settings):
    model: ModelSpec
    horizon: Horizons
    seed: int = Field(ge=0, lt=2**31)
    variant: str = Field("", exclude=True)  # what tells its run's name from those of the same sweep

    def build(self) -> Forecaster:
        forecaster = self.model.build(self.seed)
        forecaster.training_horizons(self.horizon)
        return forecaster

    @property
    def name(self) -> str:
        return "-".join(filter(None, [self.model.name, self.horizon.describe(), f"s{self.seed}", self.variant]))

    @property
    def config_key(self) -> str:
        """The same for jobs that differ only in their seed."""
        return digest(self.model_dump(exclude={"seed"}))

    def differences(self, others: Sequence[Job]) -> list[str]:
        """Its settings that any of the others has another value of, as `leaves=8`."""
        settings = self._shown_settings()
        differing = (
            key for key in settings if any(other._shown_settings().get(key) != settings[key] for other in others)
        )
        return [f"{key}={settings[key]}" for key in differing]

    def _shown_settings(self) -> dict[str, str]:
        settings = self.model.settings | {"horizon": self.horizon.describe(), "train": self.horizon.train}
        return {key: str(value).replace(" ", "") for key, value in settings.items()}


def scored_hours(jobs: Iterable[Job]) -> list[int]:
    return sorted({hours for job in jobs for hours in job.horizon.hours})


def with_distinct_names(jobs: Sequence[Job]) -> list[Job]:
    """Jobs that would have one name get the settings in which they differ added to it."""
    named = []
    for job in jobs:
        differences = job.differences([other for other in jobs if other.name == job.name])
        named.append(job.model_copy(update={"variant": ",".join(filter(None, [job.variant, *differences]))}))
    return named
