"""The horizons that a run trains on, and those that it is scored on."""

from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

MAX_HORIZON = 360
FEW_HORIZONS = 8
# Errors change fastest over the first hours.
ANCHORS = (1, 3, 6, 12, 24, 48, 72, 120, 168, 240, 360)

Hours = Annotated[
    list[Annotated[int, Field(ge=1, le=MAX_HORIZON)]],
    Field(min_length=1),
    AfterValidator(lambda hours: sorted(set(hours))),
]


class Horizons(BaseModel):
    model_config = ConfigDict(extra="forbid")

    hours: Hours
    train: Literal["scored", "hourly"] | Hours = "scored"
    day_ahead: bool = False  # of the `hours`, only those in the next local day are scored

    @property
    def listed(self) -> list[int]:
        """The training horizons of a model that needs each one spelled out."""
        return self.train if isinstance(self.train, list) else self.hours

    @property
    def offered(self) -> list[int]:
        """The training horizons of a model that takes the horizon as an input."""
        return list(range(1, self.hours[-1] + 1)) if self.train == "hourly" else self.listed

    def describe(self) -> str:
        if self.day_ahead:
            return "day_ahead"
        if len(self.hours) > FEW_HORIZONS:
            return f"{self.hours[0]}-{self.hours[-1]}h"
        return "+".join(map(str, self.hours)) + "h"


def anchors(hours: Sequence[int]) -> list[int]:
    """The horizons at which errors are described. Of a long list, a few stand for their neighbours."""
    if len(hours) <= FEW_HORIZONS:
        return list(hours)
    chosen = [hour for hour in hours if hour == hours[0] or hour in ANCHORS]
    return [*chosen, hours[-1]] if hours[-1] >= chosen[-1] + 6 else chosen


def curve_anchors(scored: Sequence[int]) -> list[int]:
    """Those of the hourly curve up to the last scored horizon."""
    return sorted({*anchors(scored), *(hour for hour in ANCHORS if hour < scored[-1])})


def nearest(known: Sequence[int], horizon: np.ndarray) -> np.ndarray:
    """For each horizon, the position of the nearest of the known ones, which are sorted."""
    return np.searchsorted((np.array(known[:-1]) + np.array(known[1:])) / 2, horizon)
