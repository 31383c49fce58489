"""Runs that are in another unit up to some lead, or from it on, as when a feed joins the output of two jobs.

A storm builds up, ends, and keeps its time from one run to the next. Such a fault sets in between two values, lasts
to the run's start or end, and keeps its lead.
"""

from typing import NamedTuple

import numpy as np

from windexp.data.quality.run_ratios import SOFTENING, Day

LEAST_STEP, LEAST_REPEATED_STEP, STEP_HOURS = 2.0, 1.5, 6
LEAST_FACTOR, OFF_FACTOR, OFF_SHARE = 2.5, 1.5, 0.8
LEAST_HOURS, LEAST_SHARED_HOURS, LEAST_SHARED_VALUES = 36, 24, 6


class Run(NamedTuple):
    hour: np.ndarray
    lead: np.ndarray
    speed: np.ndarray
    expected: np.ndarray

    def where(self, which: np.ndarray) -> Run:
        return Run(*(values[which] for values in self))

    def part(self, lead: int, is_later: bool) -> Run:
        return self.where((self.lead >= lead) == is_later)

    def shared(self) -> Run:
        return self.where(~np.isnan(self.expected))

    def factor(self) -> float:
        return float(self.speed.sum() / self.expected.sum())

    def misfit(self) -> float:
        """What one factor leaves unexplained."""
        return float(np.abs(np.log(self.speed / self.expected / self.factor())).sum())


class Break(NamedTuple):
    lead: int  # of the first value after it
    rises: bool
    factor: float
    part: Run  # the side that reads too much

    def describe(self) -> str:
        side = "from" if self.rises else "up to"
        return f"reads {self.factor:.1f} times the runs before it {side} about lead {self.lead} h"


class BreakFinder:
    def __init__(self) -> None:
        self.latest: dict[int, Break] = {}  # by series, where its last run had one

    def suspects(self, day: Day, predecessors: np.ndarray) -> np.ndarray:
        """The positions of the day's runs that are worth a closer look."""
        is_off = day.total(day.speed > OFF_FACTOR * predecessors) >= OFF_SHARE * LEAST_SHARED_VALUES
        is_long = day.total() > LEAST_SHARED_VALUES
        series = [*day.series[is_off & is_long].tolist(), *self.latest]
        return np.flatnonzero(is_long & np.isin(day.series, series)) if series else np.zeros(0, int)

    def reasons(self, day: Day, suspects: np.ndarray, expected: np.ndarray) -> dict[int, str]:
        """By position among the day's runs. `expected` has the most that trusted runs gave for each value."""
        found = {}
        for position in suspects.tolist():
            values, series = slice(*np.searchsorted(day.run, [position, position + 1])), int(day.series[position])
            lead = day.hour[values] - 24 * day.number - day.start_hour[position]
            run = Run(day.hour[values], lead, day.speed[values] + SOFTENING, expected[values] + SOFTENING)
            earlier = self.latest.pop(series, None)
            if current := _repeated(earlier, run) if earlier else _new_break(run):
                self.latest[series], found[position] = current, current.describe()
        return found


def _repeated(earlier: Break, run: Run) -> Break | None:
    """The run has the same step at the same lead, and has not come down from the earlier one."""
    after = int(np.searchsorted(run.lead, earlier.lead))
    if not 0 < after < len(run.lead):
        return None
    step = (run.speed[after] / run.speed[after - 1]) ** (1 if earlier.rises else -1)
    part = run.part(earlier.lead, earlier.rises)
    _, now, before = np.intersect1d(part.hour, earlier.part.hour, return_indices=True)
    is_as_high = part.speed[now].sum() >= earlier.part.speed[before].sum() / LEAST_STEP
    return earlier._replace(part=part) if step > LEAST_REPEATED_STEP and is_as_high else None


def _new_break(run: Run) -> Break | None:
    steps = np.diff(np.log(run.speed))
    abrupt = np.flatnonzero((np.abs(steps) > np.log(LEAST_STEP)) & (np.diff(run.lead) <= STEP_HOURS))
    found = []
    for lead, rises in zip(run.lead[abrupt + 1].tolist(), (steps[abrupt] > 0).tolist(), strict=True):
        part, rest = run.part(lead, rises), run.part(lead, not rises).shared()
        shared = part.shared()
        if (
            len(shared.lead) >= LEAST_SHARED_VALUES
            and len(rest.lead)
            and np.ptp(part.lead) >= LEAST_HOURS
            and np.ptp(shared.lead) >= LEAST_SHARED_HOURS
            and shared.factor() > max(LEAST_FACTOR, LEAST_STEP * rest.factor())
            and (shared.speed > OFF_FACTOR * shared.expected).mean() >= OFF_SHARE
        ):
            found.append((shared.misfit() + rest.misfit(), Break(lead, rises, shared.factor(), part)))
    return min(found, key=lambda pair: pair[0])[1] if found else None
