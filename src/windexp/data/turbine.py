"""A turbine's power curve."""

from typing import Self

import numpy as np
from pydantic import BaseModel, model_validator

from windexp.counts import counted

LEAST_ROWS = 3
LEAST_CUT_OUT = 20.0  # m/s


class TurbineCurve(BaseModel, frozen=True, allow_inf_nan=False):
    speeds: tuple[float, ...]  # in m/s, rising. The last is the cut-out
    powers: tuple[float, ...]  # in any unit

    @model_validator(mode="after")
    def _is_a_curve(self) -> Self:
        if len(self.speeds) != len(self.powers):
            raise ValueError(f"it has {len(self.speeds)} speeds and {len(self.powers)} powers. Give one for each")
        if len(self.speeds) < LEAST_ROWS:
            raise ValueError(
                f"it has {counted(len(self.speeds), 'row')}. Give at least {LEAST_ROWS}, from cut-in to cut-out"
            )
        steps = np.diff(self.speeds)
        if (steps == 0).any():
            raise ValueError(f"the speed {self.speeds[(steps == 0).argmax()]:g} m/s stands twice. Keep one row for it")
        if (steps < 0).any() or self.speeds[0] < 0:
            raise ValueError("its speeds are negative or out of order. Give them rising from 0 or more")
        if min(self.powers) < 0:
            raise ValueError(f"it has the negative power {min(self.powers):g}. Write 0 where the turbine stands still")
        if max(self.powers) == 0:
            raise ValueError("its power is 0 throughout. Check that the right column is named power")
        if self.speeds[-1] < LEAST_CUT_OUT and self.powers[-1] > 0:
            raise ValueError(
                f"it ends at {self.speeds[-1]:g} m/s with a power above 0, so the cut-out is not known. Add a row for "
                f"the cut-out speed and, if that is under {LEAST_CUT_OUT:g} m/s, one with 0 just above it"
            )
        return self

    def power(self, speed: np.ndarray) -> np.ndarray:
        """Linear between the rows, and 0 below the first and above the last."""
        return np.interp(speed, self.speeds, self.powers, left=0, right=0)
