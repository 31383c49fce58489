"""The frozen settings of each step, with their defaults. The API and the Hydra config both take them from here."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    field_validator,
    model_validator,
)

Units = Literal["m/s", "km/h", "knots", "mph"]
Metric = Literal["mae", "crps", "rmse"]

TargetName = Literal["wind_speed", "power"]
MAIN_STUDY = "main"
MAX_SCENARIOS = 5000
EVENT_KINDS = ("above", "below", "rise", "fall", "change")


def slug(name: str) -> str:
    """A name that is safe in a path, a model URI and a query."""
    if not (safe := re.sub(r"[^\w.-]+", "-", name).strip("-.")):
        raise ValueError("needs a letter or a digit")
    return safe


Name = Annotated[str, Field(max_length=100), AfterValidator(slug)]
Text = Annotated[str, Field(max_length=1000), AfterValidator(str.strip)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)


class Presentation(Settings):
    units: Units = Field(default="m/s", description="Of reports and thresholds: m/s, km/h, knots or mph")
    thresholds: list[PositiveFloat] = Field(
        default=[],
        max_length=10,
        description="Speeds or powers whose probability of being exceeded is forecast and scored",
    )


class Event(Settings):
    """A value that holds for `hours` on end, or a change of so much within `hours`."""

    variable: Literal["wind_speed", "wind_gust", "power"] | None = None  # by default the target
    above: NonNegativeFloat | None = None
    below: PositiveFloat | None = None
    rise: PositiveFloat | None = None
    fall: PositiveFloat | None = None
    change: PositiveFloat | None = None
    hours: int = Field(default=1, ge=1)
    units: Units | None = None  # by default the `units` setting
    probability: float = Field(default=0.8, gt=0, le=1)  # from which it is likely enough
    total: bool = False  # of the fleet's power, in place of each station's

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if len(stated := [kind for kind in EVENT_KINDS if getattr(self, kind) is not None]) != 1:
            found = f", not {' and '.join(stated)}" if stated else ""
            raise ValueError(f"give exactly one of above, below, rise, fall or change{found}")
        return self

    @property
    def kind(self) -> Any:
        return next(kind for kind in EVENT_KINDS if getattr(self, kind) is not None)


def _named_events(events: object) -> object:
    """One that is set to null is left out."""
    if not isinstance(events, Mapping) or any(not isinstance(one, Mapping | Event | None) for one in events.values()):
        raise ValueError("give each event a name and its settings, as in {crane: {below: 9, hours: 6}}")
    if wrong := [name for name in events if not re.fullmatch(r"\w[\w -]{0,39}", str(name))]:
        raise ValueError(f"{wrong[0]!r} is no name for an event: use up to 40 letters, digits, spaces, - and _")
    return {name: event for name, event in events.items() if event is not None}


Events = Annotated[dict[str, Event], BeforeValidator(_named_events), Field(max_length=10)]


class StatedEvents(Settings):
    events: Events = {}


class IssueSettings(Settings):
    times: tuple[str, ...] = Field(default=(), description='Clock times of issue, as ["10:00"]; by default every hour')
    timezone: str = Field(default="UTC", description="Of those times and of the day ahead, as Europe/Berlin")

    @field_validator("times")
    @classmethod
    def _are_clock_times(cls, times: tuple[str, ...]) -> tuple[str, ...]:
        if wrong := [time for time in times if not re.fullmatch(r"([01]?\d|2[0-3]):[0-5]\d", time)]:
            raise ValueError(f'{wrong[0]} is no time of day: write it in quotes, as "10:00"')
        return tuple(sorted({time.zfill(5) for time in times}))

    @field_validator("timezone")
    @classmethod
    def _is_a_zone(cls, name: str) -> str:
        try:
            return ZoneInfo(name).key
        except ZoneInfoNotFoundError, ValueError, OSError:
            raise ValueError(f"{name} is no time zone: name one such as Europe/Berlin, or UTC") from None


class SelectionSettings(Settings):
    metric: Metric = Field(default="mae", description="What ranks the candidates: mae, crps or rmse")
    blends: bool = Field(
        default=True, description="Select an equal blend of the best models unless one clearly beats it"
    )


class CalibrationSettings(Settings):
    adaptive: bool = Field(default=True, description="Let the bands follow recent errors")
    window_days: int = Field(default=45, ge=7, le=365, description="How far back those errors reach")

    @property
    def window_hours(self) -> int:
        return 24 * self.window_days if self.adaptive else 0


class TuneSettings(Settings):
    trials: int = Field(default=20, gt=0, description="In all, counting those of earlier calls")
    minutes: PositiveFloat | None = Field(default=None, description="A limit for this call")


class BacktestSettings(Settings):
    folds: int = Field(default=3, ge=1, le=24, description="How many earlier origins")


class VerifySettings(Settings):
    days: int = Field(default=365, gt=0, description="How much of the log is scored")
    recent_days: int = Field(default=30, gt=0, description="In which a drop is looked for")
    tolerance: float = Field(default=0.08, ge=0, lt=1, description="How far gain or coverage may lie below the promise")


class ExplainSettings(Settings):
    models: list[str] = Field(default=[], description="By default the selected one and every learned family")
    samples: int = Field(default=2000, ge=50, le=50_000, description="On which the inputs are removed")
    station: str | None = Field(default=None, description="Of the one forecast that is added up")
    horizon: int | None = Field(default=None, gt=0, description="Of that forecast")


class DownscaleSettings(Settings):
    points: Path | None = Field(default=None, description="A table with latitude and longitude")
    bbox: tuple[float, float, float, float] | None = Field(default=None, description="Or [west,south,east,north]")
    cell_metres: PositiveFloat | None = Field(default=None, description="Of the box; by default 100 cells across")
    height: PositiveFloat | None = Field(default=None, description="In metres; by default that of most sensors")
    max_distance_km: float = Field(default=25, gt=0, description="From the nearest station that has forecasts")


class Question(Settings):
    """Does a method beat another? A report answers it wherever both are in the comparison set."""

    text: str
    methods: list[str]
    against: str
    horizons: list[int] | None = None
