"""Which forecasts are meant: a station, an issue hour and a horizon for each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from windexp.samples.horizons import MAX_HORIZON

HOUR_SPAN = 1 << 22  # more than any hour since 1970, so that station and hours pack into one sortable integer


@dataclass(frozen=True)
class Rows:
    station: np.ndarray
    issue: np.ndarray
    horizon: np.ndarray

    @classmethod
    def product(cls, station: np.ndarray, issue: np.ndarray, horizons: Sequence[int] | np.ndarray) -> Rows:
        """Every horizon for each (station, issue hour) pair."""
        count = len(horizons)
        return cls(np.repeat(station, count), np.repeat(issue, count), np.tile(np.array(horizons, int), len(issue)))

    @classmethod
    def from_codes(cls, codes: np.ndarray) -> Rows:
        issues, horizon = np.divmod(codes, MAX_HORIZON + 1)
        return cls(issues // HOUR_SPAN, issues % HOUR_SPAN, horizon)

    @property
    def valid(self) -> np.ndarray:
        return self.issue + self.horizon

    @property
    def issue_codes(self) -> np.ndarray:
        return self.station * HOUR_SPAN + self.issue

    @property
    def codes(self) -> np.ndarray:
        """One integer a row, ordered by station, issue hour and horizon."""
        return self.issue_codes * (MAX_HORIZON + 1) + self.horizon

    def __len__(self) -> int:
        return len(self.issue)

    def __getitem__(self, which: np.ndarray | slice) -> Rows:
        return Rows(self.station[which], self.issue[which], self.horizon[which])
