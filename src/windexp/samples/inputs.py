"""What a forecaster is given: inputs by role, and for training their targets."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from windexp.samples import features
from windexp.samples.asof import MAX_RUN_AGE_HOURS, STUCK_HOURS, Schema, mean_of_present
from windexp.samples.features import Columns
from windexp.samples.history import MEMORY_HOURS, History
from windexp.samples.hours import to_times
from windexp.samples.rows import Rows

SEQUENCE_HOURS = 72


def feature_history_hours(schema: Schema) -> int:
    """No observation or run from longer before the issue time than this reaches any input."""
    delays = math.ceil(schema.delay_hours) + math.ceil(schema.observation_delay_hours)
    return MEMORY_HOURS + MAX_RUN_AGE_HOURS + delays + STUCK_HOURS + 24


@dataclass(frozen=True)
class Windows:
    """The last 72 published hours of each row, as positions in one shared array rather than as copies."""

    channels: np.ndarray  # [station, hour, channel]
    station: np.ndarray
    end: np.ndarray

    def __getitem__(self, which: np.ndarray | slice) -> "Windows":
        return Windows(self.channels, self.station[which], self.end[which])

    def distinct(self) -> tuple[np.ndarray, np.ndarray]:
        """Each different window [window, hour, channel], oldest hour first, and the window of each row."""
        length = self.channels.shape[1]
        codes, of_row = np.unique(self.station * length + self.end, return_inverse=True)
        hours = np.maximum((codes % length)[:, None] + np.arange(1 - SEQUENCE_HOURS, 1), 0)
        return self.channels[(codes // length)[:, None], hours], of_row


class Inputs:
    """Everything published by the issue time of each row. Values are worked out when first asked for."""

    def __init__(self, history: History, rows: Rows) -> None:
        self._history, self._asof, self.rows = history, history.asof, rows

    def __len__(self) -> int:
        return len(self.rows)

    def at(self, rows: Rows) -> "Inputs":
        return Inputs(self._history, rows)

    def subset(self, mask: np.ndarray) -> "Inputs":
        return self if mask.all() else self.at(self.rows[mask])

    @cached_property
    def past(self) -> Columns:
        """From observations. Missing where a station is silent."""
        groups = (features.observation_features, features.verified_features, features.scaled_features)
        return _compact(*(group(self._history, self.rows) for group in groups))

    @cached_property
    def future(self) -> Columns:
        """Known ahead of the target hour: the bulletins and the calendar."""
        return _compact(
            features.bulletin_features(self._asof, self.rows),
            features.context_features(self._asof, self.rows),
            features.calendar_features(self.rows),
        )

    @cached_property
    def static(self) -> Columns:
        return _compact(features.static_features(self._asof, self.rows))

    @property
    def windows(self) -> Windows:
        return Windows(self._history.channels, self.rows.station, self._asof.slot(self.rows.issue))

    @cached_property
    def speeds(self) -> np.ndarray:
        """Each weather model's wind speed: [model, row]."""
        return self._asof.speeds(self.rows.station, self.rows.issue, self.rows.valid)

    @property
    def has_bulletin(self) -> np.ndarray:
        return ~np.isnan(self.speeds).all(axis=0)

    def raw(self, variable: str) -> np.ndarray:
        """The mean of the weather models' newest published runs."""
        if variable == "wind_speed":
            return mean_of_present(self.speeds).astype(float)
        if variable not in self._asof.forecast_variables:
            return np.full(len(self), np.nan)
        values, _ = self._asof.bulletins(self.rows.station, self.rows.issue, self.rows.valid)
        return mean_of_present(values[..., self._asof.forecast_variables.index(variable)]).astype(float)

    def observed(self, variable: str, hours_back: int = 0) -> np.ndarray:
        """The newest published observation, or an older one."""
        column = self._asof.observed_variables.index(variable)
        return self._asof.filled[self.rows.station, self._asof.slot(self.rows.issue, hours_back), column]

    def station_among(self, names: list[str]) -> np.ndarray:
        """The position of each row's station in `names`, or -1."""
        return pd.Index(names).get_indexer(self._asof.stations.index)[self.rows.station]

    def keys(self) -> pd.DataFrame:
        """The key columns of the predictions table."""
        return pd.DataFrame(
            {
                "station": self._asof.stations.index.take(self.rows.station),
                "issue_time": to_times(self.rows.issue),
                "valid_time": to_times(self.rows.valid),
                "horizon": self.rows.horizon,
            }
        )


@dataclass(frozen=True)
class Samples:
    inputs: Inputs
    targets: dict[str, np.ndarray]  # missing where not observed; the wind speed never is

    def __len__(self) -> int:
        return len(self.inputs)

    def subset(self, mask: np.ndarray) -> "Samples":
        return Samples(self.inputs.subset(mask), {name: values[mask] for name, values in self.targets.items()})


def _compact(*groups: Columns) -> Columns:
    return {name: values.astype(np.float32, copy=False) for group in groups for name, values in group.items()}
