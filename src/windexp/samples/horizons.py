"""The horizons that a run trains on, and those that it is scored on."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

MAX_HORIZON = 360

Hours = Annotated[
    list[Annotated[int, Field(ge=1, le=MAX_HORIZON)]],
    Field(min_length=1),
    AfterValidator(lambda hours: sorted(set(hours))),
]


class Horizons(BaseModel):
    model_config = ConfigDict(extra="forbid")

    hours: Hours
    train: Literal["scored", "hourly"] | Hours = "scored"

    @property
    def listed(self) -> list[int]:
        """The training horizons of a model that needs each one spelled out."""
        return self.train if isinstance(self.train, list) else self.hours

    @property
    def offered(self) -> list[int]:
        """The training horizons of a model that takes the horizon as an input."""
        return list(range(1, self.hours[-1] + 1)) if self.train == "hourly" else self.listed

    def describe(self) -> str:
        return "+".join(map(str, self.hours)) + "h"
