"""Whether an event happens in a curve of hourly values: a scenario, the raw forecast, or what was observed.

A window goes by its first hour. Six hours below a limit from 09:00 are the values stamped 09:00 to 14:00. A rise
within three hours from 09:00 is one from the value of 09:00 to that of 10:00, 11:00 or 12:00.
"""

from collections.abc import Mapping
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel

from windexp.data.hours import to_hours
from windexp.data.targets import POWER, WITH_QUANTILES, unit_factor
from windexp.serving.predictions import KEYS
from windexp.serving.totals import summed

# A reading of exactly 10 knots is neither above nor below 10 knots, however it was rounded on its way to m/s.
TOLERANCE = 1e-3


class EventRule(BaseModel, frozen=True):
    """An event with nothing left to a default, as it is logged and scored."""

    name: str
    variable: str
    kind: Literal["above", "below", "rise", "fall", "change"]
    amount: float
    units: str
    hours: int
    probability: float  # from which it is likely enough
    total: bool = False

    @property
    def is_ramp(self) -> bool:
        return self.kind not in ("above", "below")

    @property
    def span(self) -> int:
        """How many hourly values decide it."""
        return self.hours + self.is_ramp

    @property
    def column(self) -> str:
        return f"event_{self.name}"

    def describe(self) -> str:
        subject = "total power" if self.total else WITH_QUANTILES[self.variable].title.lower()
        amount = f"{self.amount:g} {self.units}"
        if self.is_ramp:
            return f"{subject} {self.kind}s by {amount} or more within {self.hours} h"
        return f"{subject} {self.kind} {amount}" + (f" for {self.hours} h on end" if self.hours > 1 else "")

    def holds(self, hours: list[np.ndarray]) -> np.ndarray:
        """From the values of each hour of the span."""
        limit = self.amount if self.variable == POWER.name else self.amount / unit_factor(self.units)
        just_over, just_under = limit * (1 + TOLERANCE), limit * (1 - TOLERANCE)
        lowest, highest = hours[0].copy(), hours[0].copy()
        for values in hours[1:]:
            np.minimum(lowest, values, out=lowest)
            np.maximum(highest, values, out=highest)
        if not self.is_ramp:
            return lowest > just_over if self.kind == "above" else highest < just_under
        rises, falls = highest - hours[0] >= just_under, hours[0] - lowest >= just_under
        return {"rise": rises, "fall": falls, "change": rises | falls}[self.kind]


def shares(rule: EventRule, table: pd.DataFrame, values: Mapping[str, np.ndarray], fleet: int) -> pd.DataFrame:
    """The keys of each window that has all its hours, and the `share` of the columns of `values` in which it happens.

    `values` are [row, column] by variable. The table is sorted by its keys, and a total needs all `fleet` stations.
    """
    curves = values[rule.variable]
    known = ~np.isnan(curves[:, 0])
    keys, curves = (table[KEYS], curves) if known.all() else (table.loc[known, KEYS], curves[known])
    if rule.total:
        keys, curves = summed(keys, curves, fleet)
    starts = max(len(keys) - rule.span + 1, 0)
    curve, hour = keys.groupby(KEYS[:2]).ngroup().to_numpy(), to_hours(keys.valid_time)
    first, last = slice(starts), slice(rule.span - 1, rule.span - 1 + starts)
    is_whole = (curve[first] == curve[last]) & (hour[last] - hour[first] == rule.span - 1)
    happens = rule.holds([curves[offset : offset + starts] for offset in range(rule.span)])
    return keys.iloc[first].assign(share=happens.mean(axis=1))[is_whole].reset_index(drop=True)


def first_windows(rule: EventRule, probabilities: pd.DataFrame) -> pd.DataFrame:
    """For each station, the first window that is `likely` enough or, without one, the likeliest."""
    capped = probabilities.probability.clip(upper=rule.probability)
    chosen = probabilities.loc[capped.groupby(probabilities.station).idxmax()]
    return pd.DataFrame(
        {
            "event": rule.name,
            "station": chosen.station,
            "likely": chosen.probability >= rule.probability,
            "first_hour": chosen.valid_time,
            "last_hour": chosen.valid_time + pd.Timedelta(hours=rule.span - 1),
            "probability": chosen.probability,
        }
    ).reset_index(drop=True)
