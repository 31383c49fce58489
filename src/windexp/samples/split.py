"""Time runs one way: train, validation, calibration, test."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from pydantic import AfterValidator, BaseModel, model_validator

from windexp.data.hours import hour_of, to_times
from windexp.errors import WindexpError

Period = Literal["train", "validation", "calibration", "test", "refit"]
SplitBy = Literal["time", "station"]
UtcTime = Annotated[
    datetime, AfterValidator(lambda time: time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC))
]

MIN_DAYS = 60
MIN_UNSCORED_DAYS = 14
MIN_PERIOD_DAYS = 10
# The share of the record, and the most days, of each period that a derived split sets aside.
DERIVED = {"test": (0.15, 365), "calibration": (0.10, 90), "validation": (0.20, 365)}


class HeldOut(BaseModel):
    """In what a period differs from the data that a model learned from."""

    start: str
    end: str
    held_out_stations: int
    held_out_time: bool


class Periods(ABC):
    """The role of every station and hour. `refit` is all that comes before the test, as one period."""

    by: ClassVar[SplitBy]
    reads_observations: ClassVar[bool]  # whether a model may take a station's observations as inputs

    @property
    def has_calibration_period(self) -> bool:
        """Without one, the bands are calibrated on the validation errors alone."""
        return self.hours("calibration") != self.hours("validation")

    def held_out(self, period: Period, stations: Sequence[str]) -> HeldOut:
        start, end = to_times(np.array(self.hours(period))).strftime("%Y-%m-%dT%H:%M:%SZ")
        unseen = self.stations(period, pd.Index(stations)).sum() if self.by == "station" else 0
        is_later = self.hours("refit")[1] <= self.hours("test")[0]
        return HeldOut(start=start, end=end, held_out_stations=int(unseen), held_out_time=is_later)

    @abstractmethod
    def hours(self, period: Period) -> tuple[int, int]:
        """A period includes its start and excludes its end."""

    @abstractmethod
    def stations(self, period: Period, names: pd.Index) -> np.ndarray:
        """Which of the stations have targets in the period."""

    def holds(self, period: Period, issue: np.ndarray, valid: np.ndarray) -> np.ndarray:
        """A target belongs to a period only if its issue time and its valid time both do.

        With a test from 1 January, +48 h issued on 31 December is purged: it is in neither period.
        """
        start, end = self.hours(period)
        return (issue >= start) & (valid < end)


class Split(BaseModel, Periods, frozen=True):
    """By time alone."""

    by: ClassVar[SplitBy] = "time"
    reads_observations: ClassVar[bool] = True

    validation_start: UtcTime
    calibration_start: UtcTime
    test_start: UtcTime
    test_end: UtcTime

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        for (earlier, first), (later, second) in pairwise(self):
            if first >= second:
                raise ValueError(f"{later} ({second:%Y-%m-%d}) must come after {earlier} ({first:%Y-%m-%d})")
        if any(time.minute or time.second for _, time in self):
            raise ValueError("periods must start and end on whole hours of UTC")
        return self

    def hours(self, period: Period) -> tuple[int, int]:
        validation, calibration, test, end = (hour_of(time) for _, time in self)
        return {
            "train": (0, validation),
            "validation": (validation, calibration),
            "calibration": (calibration, test),
            "test": (test, end),
            "refit": (0, test),
        }[period]

    def stations(self, period: Period, names: pd.Index) -> np.ndarray:
        return np.ones(len(names), bool)

    def cross_validation(self) -> list[Split]:
        """It has one validation period."""
        return [self]

    def describe(self) -> str:
        validation, calibration, test, end = (f"{time:%Y-%m-%d}" for _, time in self)
        return f"validation from {validation}, calibration from {calibration}, test from {test} to {end}"

    def followed_by(self, start: datetime, end: datetime) -> Split:
        """A test of up to a year between these times, after validation and calibration as long as this split's."""
        test = max(start, end - timedelta(days=DERIVED["test"][1]))
        shift = test - self.test_start
        return Split(
            validation_start=self.validation_start + shift,
            calibration_start=self.calibration_start + shift,
            test_start=test,
            test_end=end,
        )

    @classmethod
    def derived(cls, usable_hours: np.ndarray) -> Split:
        """Cut by the days that have targets, so that a long outage cannot empty a period."""
        days = np.unique(usable_hours // 24)
        if len(days) < MIN_DAYS:
            raise WindexpError(
                f"Only {len(days)} days have both observations and usable forecasts, and a split needs {MIN_DAYS}. "
                f"With {MIN_UNSCORED_DAYS}, `windexp study` registers an unscored model. Add data, check "
                "site.delay_hours, set the periods yourself with split=dates, or hold out whole stations with "
                "split=stations."
            )
        lengths = np.cumsum(
            [np.clip(round(share * len(days)), MIN_PERIOD_DAYS, most) for share, most in DERIVED.values()]
        )
        test, calibration, validation, end = to_times(24 * np.append(days[-lengths], days[-1] + 1)).to_pydatetime()
        return cls(validation_start=validation, calibration_start=calibration, test_start=test, test_end=end)


class ShortRecord(BaseModel, Periods, frozen=True):
    """Too few days to hold any out. All of them serve an unscored model, and there is no test."""

    by: ClassVar[SplitBy] = "time"
    reads_observations: ClassVar[bool] = True

    days: int
    test_start: UtcTime  # the end of the record

    @property
    def test_end(self) -> datetime:
        return self.test_start

    def hours(self, period: Period) -> tuple[int, int]:
        end = hour_of(self.test_start)
        return end if period == "test" else 0, end

    def stations(self, period: Period, names: pd.Index) -> np.ndarray:
        return np.full(len(names), period != "test")

    def cross_validation(self) -> list[ShortRecord]:
        return [self]

    def describe(self) -> str:
        return f"{self.days} days of data, too few to hold any out"
