"""The typed form of conf/config.yaml."""

import hashlib
import json
import re
from collections.abc import Iterable
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, model_validator

from windexp.data.quality.assessment import QualityRules
from windexp.data.quality.faults import DateRange
from windexp.data.source import Source
from windexp.errors import WindexpError, validated
from windexp.models.base import Forecaster, find_class
from windexp.models.calibration import CalibrationSettings
from windexp.samples.holdout import MAX_FOLDS, MIN_FOLDS, AnySplit, StationSplit
from windexp.samples.horizons import Horizons
from windexp.samples.split import Split, UtcTime
from windexp.verification.comparison import Question

RESERVED_NAMES = ("selected", "champion", "blend")
DELAYS = ("delay_hours", "observation_delay_hours")
RULINGS = ("exclude", "accept")


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:12]


def slug(name: str) -> str:
    """A name that is safe in a path, a model URI and a query."""
    if not (safe := re.sub(r"[^\w.-]+", "-", name).strip("-.")):
        raise ValueError("needs a letter or a digit")
    return safe


Name = Annotated[str, Field(max_length=100), AfterValidator(slug)]
Text = Annotated[str, Field(max_length=1000), AfterValidator(str.strip)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)


class Plugin(Section):
    """A section that names a class. Its other keys are that class's settings, and are checked by it."""

    model_config = ConfigDict(extra="allow", serialize_by_alias=True)

    target: str = Field(alias="_target_")

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class SiteConfig(Plugin):
    name: Name | None = None
    delay_hours: float = Field(24, ge=0, le=240)
    observation_delay_hours: float = Field(0, ge=0, le=240)
    exclude: list[DateRange] = []
    accept: list[DateRange] = []
    typed: list[str] = Field([], exclude=True)  # the keys on the command line, which count as stated even if null

    @model_validator(mode="before")
    @classmethod
    def _null_is_unset(cls, values: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in values.items() if key not in DELAYS + RULINGS or value is not None}

    def changed(self, settings: dict[str, Any]) -> "SiteConfig":
        if not settings:
            return self
        return validated(SiteConfig, self.model_dump(exclude_unset=True) | {"typed": self.typed} | settings, "site")

    @property
    def quality_rules(self) -> QualityRules:
        return QualityRules(exclude=tuple(self.exclude), accept=tuple(self.accept))

    @cached_property
    def source(self) -> Source:
        return validated(find_class(self.target), self.settings, "site")

    @property
    def label(self) -> str:
        try:
            return self.name or slug(self.source.default_name())
        except ValueError:
            raise WindexpError("No name can be made from this site's folder. Set site.name.") from None


class SearchRange(Section):
    low: int | float | None = None
    high: int | float | None = None
    log: bool = False
    choices: list[Any] | None = None

    @model_validator(mode="after")
    def _is_a_range(self) -> "SearchRange":
        if not self.choices and (self.low is None or self.high is None or self.low >= self.high):
            raise ValueError("give choices, or a low below a high")
        return self


class ModelConfig(Plugin):
    name: Name
    role: Literal["candidate", "baseline", "control"] = "candidate"
    space: dict[str, SearchRange] = Field({}, exclude=True)

    @model_validator(mode="after")
    def _name_is_free(self) -> "ModelConfig":
        if self.name in RESERVED_NAMES:
            raise ValueError(f"reports use the name {self.name} themselves: choose another")
        return self

    @property
    def forecaster_class(self) -> type[Forecaster]:
        return find_class(self.target)

    def build(self, seed: int) -> Forecaster:
        return validated(self.forecaster_class, self.settings | {"seed": seed}, "model")


class SplitConfig(Section):
    kind: Literal["auto", "dates", "next", "stations"]
    validation_start: UtcTime | None = None
    calibration_start: UtcTime | None = None
    test_start: UtcTime | None = None
    test_end: UtcTime | None = None
    seen_before: bool | Text = False
    new_snapshot: bool = False
    min_test_days: int = Field(28, ge=7)
    test_fold: int = 0
    folds: int | None = Field(None, ge=MIN_FOLDS, le=MAX_FOLDS)
    seed: int = Field(0, ge=0)
    by_time: bool = False

    def dates(self) -> Split | None:
        given = self.model_dump(include=set(Split.model_fields))
        if not any(given.values()):
            return None
        if unset := [key for key, value in given.items() if value is None]:
            raise WindexpError(f"split.{unset[0]} has no value. Give all four dates.")
        return validated(Split, given, "split")

    def held_out(self) -> dict[str, Any]:
        """What makes one split by station another."""
        return self.model_dump(mode="json", include={"test_fold", "folds", "seed", "by_time", *Split.model_fields})

    def allows(self, split: AnySplit) -> bool:
        """Whether the split is the one that these settings spell out, if they spell out any."""
        if self.kind == "stations":
            return isinstance(split, StationSplit) and split.settings == self.held_out()
        return self.kind != "dates" or split == self.dates()


class Seed(Section):
    value: int = Field(ge=0, lt=2**31)


class SelectionSettings(Section):
    metric: Literal["mae", "crps", "rmse"]
    blends: bool


class TuneSettings(Section):
    trials: PositiveInt
    minutes: PositiveFloat | None


class BacktestSettings(Section):
    folds: int = Field(ge=1, le=24)


class VerifySettings(Section):
    days: PositiveInt
    recent_days: PositiveInt
    tolerance: float = Field(ge=0, lt=1)


class ExplainSettings(Section):
    models: list[str]
    samples: int = Field(ge=50, le=50_000)
    station: str | None
    horizon: PositiveInt | None


class DownscaleSettings(Section):
    points: Path | None
    bbox: tuple[float, float, float, float] | None
    cell_metres: PositiveFloat | None
    height: PositiveFloat | None
    max_distance_km: PositiveFloat


class Job(Section):
    """What one run trains."""

    model: ModelConfig
    horizon: Horizons
    seed: int

    def build(self) -> Forecaster:
        forecaster = self.model.build(self.seed)
        forecaster.training_horizons(self.horizon)
        return forecaster

    @property
    def name(self) -> str:
        return f"{self.model.name}-{self.horizon.describe()}-s{self.seed}"

    @property
    def config_key(self) -> str:
        return digest(self.model_dump(exclude={"seed"}))


def scored_hours(jobs: Iterable[Job]) -> list[int]:
    return sorted({hours for job in jobs for hours in job.horizon.hours})


class Config(Section):
    site: SiteConfig
    split: SplitConfig
    model: ModelConfig
    horizon: Horizons
    seed: Seed
    baselines: dict[str, ModelConfig]
    name: Name
    output: Path | None
    evaluate: bool
    rerun: bool
    reuse_reason: Text | None
    reason: Text | None
    allow_loss: bool
    version: str | None
    issue_time: datetime | None
    units: Literal["m/s", "km/h", "knots", "mph"]
    thresholds: list[PositiveFloat] = Field(max_length=10)
    selection: SelectionSettings
    calibration: CalibrationSettings
    tune: TuneSettings
    backtest: BacktestSettings
    verify: VerifySettings
    explain: ExplainSettings
    downscale: DownscaleSettings
    sweep: list[str] = Field(min_length=1)
    questions: list[Question]

    def with_site(self, site: SiteConfig) -> "Config":
        return self.model_copy(update={"site": site})

    @property
    def job(self) -> Job:
        return Job(model=self.model, horizon=self.horizon, seed=self.seed.value)

    @property
    def output_folder(self) -> Path:
        default = self.site.label if self.name == "main" else f"{self.site.label}-{self.name}"
        return (self.output or Path("outputs", default)).expanduser()
