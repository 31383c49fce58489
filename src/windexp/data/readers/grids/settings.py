"""The keys of `site.grids`."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from windexp.data.readers.grids.fields import Quantity

FIRST_TIME = "first_time"


class GridSettings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    level: float | None = Field(None, gt=0)  # in metres; by default the one nearest to the sensor
    cells_km: float | None = Field(None, gt=0, le=200)
    # The rest say what a NetCDF file may leave open.
    init_time: str | None = None
    time_is: Literal["init_time", "valid_time"] | None = None
    winds: Literal["grid", "earth"] | None = None
    units: str | None = None
    variables: dict[Quantity, str] = {}

    @field_validator("init_time")
    @classmethod
    def _rule(cls, rule: str | None) -> str | None:
        if rule not in (None, FIRST_TIME) and not all(code in str(rule).lower() for code in ("%y", "%d", "%h")):
            raise ValueError(f"use {FIRST_TIME}, or the run's date and hour as the file names have them: %Y%m%d%H")
        return rule
