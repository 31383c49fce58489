"""Skill and coverage of issued forecasts over time, and whether either has clearly dropped."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from windexp.data.hours import hour_of, to_times
from windexp.data.quality.assessment import Quality
from windexp.data.quality.faults import joined
from windexp.data.quality.left_out import sensor_notes, shortened
from windexp.data.targets import main_target
from windexp.verification.scores import NOMINAL_COVERAGE, losses
from windexp.verification.uncertainty import Gain, gain

MIN_DAYS = 7
SILENT_HOURS = 48
ALARMING_HOURS = 72  # of a fault that has ended


def _losses(table: pd.DataFrame) -> pd.DataFrame:
    target = main_target(table)
    raw = (table[target.raw] - table[target.observed]).abs()
    return losses(table).filter(["mae", "mae_percent", "bias", "crps", "coverage80"]).assign(raw_mae=raw)


def summary(table: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    groups = _losses(table).groupby([table[column] for column in by])
    means = groups.mean()
    return means.assign(gain=1 - means.mae / means.raw_mae.where(means.raw_mae > 0), targets=groups.size())


def by_period(table: pd.DataFrame) -> pd.DataFrame:
    """By day for a young log, by week for an older one."""
    days = table.valid_time.dt.floor("D")
    length = 7 if days.max() - days.min() >= pd.Timedelta(days=21) else 1
    return summary(
        table.assign(start=days - pd.to_timedelta((days - days.min()).dt.days % length, unit="D")), ["start"]
    )


class RecentSkill(NamedTuple):
    days: int
    skill: Gain  # over the raw forecast
    coverage: Gain  # of the 80% band

    def alarms(self, expected_gain: float, tolerance: float) -> list[str]:
        """A drop is clear when even the top of the 95% interval lies more than `tolerance` below the promise."""
        alarms = []
        if self.skill.high < expected_gain - tolerance:
            alarms.append(
                f"The gain over the raw forecast has dropped to {self.skill.gain:.0%}, from {expected_gain:.0%}."
            )
        if self.coverage.high < NOMINAL_COVERAGE - tolerance:
            alarms.append(f"The 80% band covers only {self.coverage.gain:.0%}.")
        return alarms

    def stored(self) -> dict[str, Any]:
        coverage = {"observed": self.coverage.gain, "low": self.coverage.low, "high": self.coverage.high}
        return {"days": self.days, "skill": self.skill._asdict(), "coverage80": coverage}


def recent_skill(table: pd.DataFrame, days: int) -> RecentSkill | None:
    """None until a week has been verified."""
    recent = table[table.valid_time > table.valid_time.max() - pd.Timedelta(days=days)]
    loss, day = _losses(recent), recent.valid_time.dt.tz_localize(None).to_numpy("datetime64[D]")
    skill = gain(loss.mae.to_numpy(), loss.raw_mae.to_numpy(), day)
    # Coverage is the gain over a band that always misses.
    coverage = gain(1 - loss.coverage80.to_numpy(), np.ones(len(loss)), day)
    if len(np.unique(day)) < MIN_DAYS or np.isnan(skill.gain):
        return None
    return RecentSkill(days, skill, coverage)


def failing_sensors(quality: Quality, issued: pd.DataFrame, days: int, observation_delay_hours: float) -> list[str]:
    """An alarm for each sensor that is faulty now, was so for days among the last forecasts, or has gone silent."""
    alarms = []
    for station, rows in issued.groupby("station"):
        hours = quality.reading_hours.get(station, np.zeros(1, int))
        last_issue, last_valid = hour_of(rows.issue_time.max()), hour_of(rows.valid_time.max())
        since = max(min(last_valid, hours[-1]) - 24 * days, hour_of(rows.issue_time.min()))
        faults = [
            fault
            for fault in joined([fault for fault in quality.sensor_faults if fault.station == station])
            if (fault.kind in ("stuck", "frozen", "out-of-range", "idle") or fault.is_clear_rescaling)
            and fault.first <= last_valid
            and (fault.last >= min(last_valid, hours[-1]) or fault.last - max(fault.first, since) >= ALARMING_HOURS)
        ]
        alarms += sensor_notes(faults)
        if hours[-1] < last_issue - observation_delay_hours - SILENT_HOURS:
            newest = f" since {to_times(hours[-1:])[0]:%Y-%m-%d %H:%M} UTC" if hours[-1] else ""
            alarms.append(f"The station {station} is silent{newest}.")
    return shortened(alarms)
