"""When forecasts are issued, and which of their hours are scored.

An hour is stamped with its end. So a day-ahead forecast issued at 10:00 in Berlin covers the hours that end from 01:00
to 24:00 of the next day: +15 to +38 h. It stops at +37 h as the clocks go forward, and at +39 h as they go back.
"""

import numpy as np
import pandas as pd

from windexp.data.hours import HOUR, to_hours, to_times
from windexp.samples.rows import Rows
from windexp.settings import IssueSettings

# Clock changes repeat each year, so any year shows all the horizons of a day ahead.
A_YEAR = np.arange(54 * 8766, 55 * 8766)
MAX_DAY_AHEAD_HOURS = 50


class Schedule(IssueSettings):
    """Without `times`, a forecast is issued every hour."""

    day_ahead: bool = False

    def is_issue(self, hours: np.ndarray) -> np.ndarray:
        """A time within an hour of UTC counts as that hour's start, so that nothing later reaches the forecast."""
        if not self.times or not len(hours):
            return np.ones(len(hours), bool)
        return np.isin(hours, self._issue_days(hours).index)

    def _issue_days(self, hours: np.ndarray) -> pd.Series:
        """The local day of each issue time around these hours, by its hour."""
        first, last = to_times(np.array([hours.min() - 24, hours.max() + 24])).tz_localize(None)
        days = pd.date_range(first.floor("D"), last)
        clock = pd.DatetimeIndex(np.concatenate([days + pd.Timedelta(f"{time}:00") for time in self.times]))
        # Of a time that occurs twice, the first counts. One that is skipped moves to the next that exists.
        issued = clock.tz_localize(self.timezone, ambiguous=np.ones(len(clock), bool), nonexistent="shift_forward")
        issue_hours = np.floor(to_hours(issued.to_series())).astype(np.int64)
        return pd.Series(clock.to_numpy("datetime64[D]").astype(np.int64)).groupby(issue_hours).max()

    def includes(self, other: Schedule) -> bool:
        """Whether it issues a forecast whenever the other does."""
        return bool(self.is_issue(A_YEAR)[other.is_issue(A_YEAR)].all())

    def covers(self, rows: Rows) -> np.ndarray:
        """Whether each row is an hour that the forecast is for."""
        if not self.day_ahead or not len(rows):
            return np.ones(len(rows), bool)
        issue_day = self._local_day(rows.issue)
        if self.times:  # 23:30 in India starts an hour of UTC whose middle is already in the next day
            stated = self._issue_days(rows.issue).reindex(rows.issue).to_numpy()
            issue_day = np.where(np.isnan(stated), issue_day, stated)
        return self._local_day(rows.valid - 1) == issue_day + 1

    def _local_day(self, hours: np.ndarray) -> np.ndarray:
        """Of the middle of the hour that starts then."""
        distinct, position = np.unique(hours, return_inverse=True)
        local = (to_times(distinct) + HOUR / 2).tz_convert(self.timezone).tz_localize(None)
        return local.to_numpy("datetime64[D]").astype(np.int64)[position]

    def day_ahead_horizons(self) -> list[int]:
        """All that lie in the next local day on some day of the year."""
        issues = A_YEAR[self.is_issue(A_YEAR)]
        rows = Rows.product(np.zeros_like(issues), issues, range(1, MAX_DAY_AHEAD_HOURS + 1))
        return np.unique(rows.horizon[self.covers(rows)]).tolist()

    def describe(self) -> str:
        return f"at {', '.join(self.times)} {self.timezone}" if self.times else "every hour"
