"""What the quality step finds, and the dates that the user has ruled on."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from pydantic import BaseModel, model_serializer, model_validator

from windexp.data.hours import hour_of, to_times
from windexp.data.targets import POWER, WIND_SPEED

FaultKind = Literal[
    "stuck", "frozen", "spike", "jump", "rescaled", "excluded", "out-of-range", "idle", "curtailed", "unavailable"
]
MARKED: tuple[FaultKind, ...] = ("curtailed", "unavailable")  # by the operator, in the columns of these names
# These are judged from the readings alone. A fault that takes the forecasts to see stays in the scores, because
# dropping the hours where forecasts and observations disagree would flatter any model.
NOT_TARGETS: tuple[FaultKind, ...] = ("stuck", "frozen", "spike", "excluded", "out-of-range", *MARKED)
INPUTS_ONLY: tuple[FaultKind, ...] = ("jump", "rescaled", "idle")
LASTING_HOURS, LASTING_FACTOR = 9 * 24, 1.6
UNIT_FACTOR = 1.75
GROSS_HOURS, GROSS_FACTOR = 48, 2.25
RAISED_HOURS, RAISED_FACTOR = 108, 1.65
LAST_HOUR = 1 << 21  # in the year 2209
DATE = r"\d{4}-\d\d-\d\d"


class SensorFault(NamedTuple):
    """Readings from the hour `first` to the hour `last` that are not trusted.

    A sensor that sticks on 1 June at 00:00 is known to be stuck a day later. Forecasts issued in between use its
    readings. Later ones use none of them, back to 1 June.
    """

    station: str
    kind: FaultKind
    first: int
    last: int
    known_from: int
    size: float = np.nan  # the speed or the share of capacity that it shows or, if it is rescaled, the factor
    target: str = WIND_SPEED.name

    @property
    def is_lasting_rescaling(self) -> bool:
        """A step that is gone within days may have been weather that the forecasts missed."""
        is_long = self.last - self.first >= LASTING_HOURS
        return self.kind == "rescaled" and is_long and max(self.size, 1 / self.size) >= LASTING_FACTOR

    @property
    def is_suspect_rescaling(self) -> bool:
        """One that is too large for its length to pass as weather: the larger, the sooner."""
        hours = self.last - self.first
        is_gross = hours >= GROSS_HOURS and not 1 / GROSS_FACTOR < self.size < GROSS_FACTOR
        is_raised = hours >= RAISED_HOURS and self.size >= RAISED_FACTOR
        return self.is_lasting_rescaling or (self.kind == "rescaled" and (is_gross or is_raised))

    @property
    def is_clear_rescaling(self) -> bool:
        """One that has lasted, or that is by now of the size of a unit."""
        return self.is_lasting_rescaling or (
            self.kind == "rescaled" and self.size >= UNIT_FACTOR and self.last - self.first >= 72
        )

    def describe(self) -> str:
        """What follows the station's name in a sentence."""
        first, last = (f"{time:%Y-%m-%d %H:%M}" for time in to_times(np.array([self.first, self.last])))
        value = f"{self.size:,.0%} of its capacity" if self.target == POWER.name else f"{self.size:.1f} m/s"
        if self.kind in ("spike", "jump"):
            return f"jumps to {value} at {first} UTC"
        if self.kind == "out-of-range":
            return f"reads as much as {value} from {first} to {last} UTC: check its unit and its capacity"
        if self.kind == "idle":
            return (
                f"produces nothing from {first} to {last} UTC although wind was forecast: check its meter and its "
                "unit, or mark those hours as unavailable"
            )
        if self.kind == "rescaled":
            return f"reads {self.size:.1f} times its usual speed from about {first} to {last} UTC: check its unit"
        if self.kind in ("excluded", *MARKED):
            return f"is {self.kind} from {first} to {last} UTC"
        return f"is {self.kind} at {value} from {first} to {last} UTC"


class BadRun(NamedTuple):
    station: str
    model: str
    init_time: pd.Timestamp
    reason: str


class DateRange(BaseModel, frozen=True):
    """Whole days of UTC, written `2025-01-10/2025-01-31` with both included, or `mast:2025-01-10/..` with no end."""

    station: str | None
    first: int
    last: int

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: object) -> object:
        if isinstance(value, dict | DateRange):
            return value
        found = re.fullmatch(rf"(?:(.+):)?({DATE})/({DATE}|\.\.)", str(value))
        if not found:
            raise ValueError(
                f"write {value} as 2025-01-10/2025-01-31, or for one station as NAME:2025-01-10/2025-01-31"
            )
        first = hour_of(pd.Timestamp(found[2], tz="UTC"))
        last = LAST_HOUR if found[3] == ".." else hour_of(pd.Timestamp(found[3], tz="UTC")) + 23
        if last < first:
            raise ValueError(f"{value} ends before it starts")
        return {"station": found[1], "first": first, "last": last}

    @model_serializer
    def __str__(self) -> str:
        first, last = (f"{time:%Y-%m-%d}" for time in to_times(np.array([self.first, self.last])))
        dates = f"{first}/{'..' if self.last == LAST_HOUR else last}"
        return f"{self.station}:{dates}" if self.station else dates


def merged(ranges: Iterable[DateRange]) -> list[DateRange]:
    """Ranges of one station that overlap or touch, as one."""
    result: list[DateRange] = []
    for dates in sorted(ranges, key=lambda dates: (dates.station or "", dates.first)):
        if result and result[-1].station == dates.station and dates.first <= result[-1].last + 1:
            result[-1] = result[-1].model_copy(update={"last": max(result[-1].last, dates.last)})
        else:
            result.append(dates)
    return result


def within(ranges: tuple[DateRange, ...], station: str, hours: np.ndarray) -> np.ndarray:
    inside = np.zeros(hours.shape, bool)
    for dates in ranges:
        if dates.station in (None, station):
            inside |= (hours >= dates.first) & (hours <= dates.last)
    return inside


def between(hours: np.ndarray, first: int, last: int) -> np.ndarray:
    """Of sorted hours, with both ends included."""
    return hours[np.searchsorted(hours, first) : np.searchsorted(hours, last, side="right")]


def covered(hours: np.ndarray, faults: list[SensorFault]) -> np.ndarray:
    """Whether each hour lies within any of the faults."""
    begun = np.searchsorted(sorted(fault.first for fault in faults), hours, side="right")
    return begun > np.searchsorted(sorted(fault.last for fault in faults), hours)


def joined(faults: list[SensorFault]) -> list[SensorFault]:
    """Faults of one station and kind that overlap or nearly touch, as one."""
    result: list[SensorFault] = []
    for fault in sorted(faults):
        previous = result[-1] if result else None
        stands_alone = fault.kind in ("spike", *MARKED)
        if previous and previous[:2] == fault[:2] and not stands_alone and fault.first <= previous.last + 24:
            result[-1] = previous._replace(last=max(previous.last, fault.last))
        else:
            result.append(fault)
    return result


def spells(flags: np.ndarray) -> list[tuple[int, int]]:
    """The first and last position of each unbroken stretch of true values."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return list(zip(edges[::2].tolist(), (edges[1::2] - 1).tolist(), strict=True))
