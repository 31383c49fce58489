"""What a forecaster is given: inputs by role, and for training their targets."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from windexp.data.hours import to_times
from windexp.data.quality import assessment
from windexp.data.targets import CAPACITY, Target
from windexp.data.wind import COMPONENTS, direction_from
from windexp.errors import WindexpError
from windexp.samples import features
from windexp.samples.asof import MAX_RUN_AGE_HOURS, Schema, mean_of_present
from windexp.samples.features import Columns
from windexp.samples.history import MEMORY_HOURS, History
from windexp.samples.relief import HEIGHT, Rays
from windexp.samples.rows import Rows

SEQUENCE_HOURS = 72
PIECE_ROWS = 60_000
# Groups of inputs, as explanations name them. Those of the NWP values and the terrain come from the data.
OBSERVATIONS, ERRORS, TIME, POSITION = "recent observations", "recent errors", "time of day and year", "position"
FLEET = "forecasts at the other stations"


def feature_history_hours(schema: Schema) -> int:
    """No observation or run from longer before the issue time than this reaches any input."""
    delays = math.ceil(schema.delay_hours) + math.ceil(schema.observation_delay_hours)
    return (
        (MEMORY_HOURS if schema.reads_observations else 0) + assessment.MEMORY_HOURS + MAX_RUN_AGE_HOURS + delays + 24
    )


@dataclass(frozen=True)
class Windows:
    """The last 72 published hours of each row, as positions in one shared array rather than as copies."""

    history: History
    station: np.ndarray
    end: np.ndarray

    def __getitem__(self, which: np.ndarray | slice) -> Windows:
        return Windows(self.history, self.station[which], self.end[which])

    @property
    def channels(self) -> np.ndarray:
        """[station, hour, channel]"""
        return self.history.channels

    def arrays(self) -> list[np.ndarray]:
        """Each different window [window, hour, channel], oldest hour first, and the window of each row."""
        length = self.channels.shape[1]
        codes, of_row = np.unique(self.station * length + self.end, return_inverse=True)
        station, end = np.divmod(codes[:, None], length)
        hours = np.maximum(end + np.arange(1 - SEQUENCE_HOURS, 1), 0)
        windows, expired = self.channels[station, hours], self.history.asof.filled_expiry[station, hours] <= end
        windows[expired] = self.history.without_wind(windows[expired])
        return [windows, of_row]

    def typical(self) -> np.ndarray:
        return self.channels[self.station, self.end]

    @property
    def batch_groups(self) -> np.ndarray:
        """Rows that share a window belong in one batch, where it is encoded once."""
        return np.cumsum(np.diff(self.end, prepend=self.end[0]) != 0)


class Inputs:
    """Everything published by the issue time of each row. Values are worked out when first asked for."""

    def __init__(self, history: History, rows: Rows) -> None:
        self._history, self._asof, self.rows = history, history.asof, rows

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def target(self) -> Target:
        return self._asof.schema.target

    @property
    def stations(self) -> tuple[str, ...]:
        """Those that a model may tell apart: none, if it is for stations that it has not seen."""
        return self._asof.schema.stations

    @property
    def scale(self) -> np.ndarray:
        """From each row's target to the user's unit: the capacity for power, which is a share here, or else 1."""
        return self._asof.scale[self.rows_for(CAPACITY).station]

    def at(self, rows: Rows) -> Inputs:
        return Inputs(self._history, rows)

    def subset(self, mask: np.ndarray) -> Inputs:
        return self if mask.all() else self.at(self.rows[mask])

    def pieces(self) -> Iterator[Inputs]:
        """Few enough rows at a time that their features fit in memory."""
        if len(self) <= PIECE_ROWS:
            yield self
        else:
            yield from (self.at(self.rows[start : start + PIECE_ROWS]) for start in range(0, len(self), PIECE_ROWS))

    def rows_for(self, group: str) -> Rows:
        """Where a group of inputs is looked up."""
        return self.rows

    def nwp_values(self, issue_shift: int = 0, valid_shift: int = 0) -> tuple[np.ndarray, np.ndarray]:
        return self._asof.nwp_values(self.rows.station, self.rows.issue + issue_shift, self.rows.valid + valid_shift)

    def _speeds(self) -> np.ndarray:
        return self._asof.speeds(self.rows.station, self.rows.issue, self.rows.valid)

    def _observing_rows(self) -> Rows:
        if not self._asof.schema.reads_observations:
            raise WindexpError(
                "This model or strategy reads a station's own observations, which split=stations and "
                "site.live_observations=false withhold. "
                "Use ridge, lightgbm, mlp or terrain, with a strategy that is not recursive."
            )
        return self.rows_for(OBSERVATIONS)

    @cached_property
    def past(self) -> Columns:
        """From observations. Missing where a station is silent, and empty where stations are held out."""
        if not self._asof.schema.reads_observations:
            return {}
        return _compact(
            features.observation_features(self._history, self._observing_rows()),
            features.verified_features(self._history, self.rows_for(ERRORS), self.speeds),
            features.scaled_features(self._history, self.rows_for(ERRORS), self.speeds),
        )

    @cached_property
    def future(self) -> Columns:
        """Known ahead of the target hour: the NWP values and the calendar."""
        return _compact(
            features.nwp_features(self._asof, *self.nwp_values(), self.rows.horizon),
            features.context_features(self._asof, lambda *shifts: mean_of_present(self.nwp_values(*shifts)[0])),
            features.fleet_features(self._asof, self.rows_for(FLEET)),
            features.calendar_features(self.rows_for(TIME)),
        )

    @cached_property
    def static(self) -> Columns:
        return _compact(features.static_features(self._asof, self.rows_for(POSITION)))

    @cached_property
    def terrain(self) -> Columns:
        """Descriptors for the forecast's direction. Empty without an elevation raster."""
        if (relief := self._asof.relief) is None:
            return {}
        return _compact(
            features.elevation_features(self._asof, relief, self.rows_for(HEIGHT)),
            *(features.terrain_features(relief, c, self.rows_for(c).station, self._direction) for c in relief.channels),
        )

    @cached_property
    def _direction(self) -> np.ndarray:
        return direction_from(*map(self.raw, COMPONENTS))

    @property
    def rays(self) -> Rays:
        if (relief := self._asof.relief) is None:
            raise WindexpError(
                "This model needs terrain, and the site has none. Put elevation.tif in its folder, or run "
                "`windexp fetch`; then add split.new_snapshot=true."
            )
        stations = np.column_stack([self.rows_for(channel).station for channel in relief.channels])
        return Rays(relief, stations, np.nan_to_num(self._direction))

    @property
    def windows(self) -> Windows:
        rows = self._observing_rows()
        return Windows(self._history, rows.station, self._asof.slot(rows.issue))

    @cached_property
    def speeds(self) -> np.ndarray:
        """Each weather model's wind speed or, where that is the target, power: [model, row]."""
        return self._speeds()

    @property
    def has_run(self) -> np.ndarray:
        return ~np.isnan(self.speeds).all(axis=0)

    def raw(self, variable: str) -> np.ndarray:
        """The mean of the weather models' newest published runs."""
        if variable == self.target.name:
            return mean_of_present(self.speeds).astype(float)
        if variable not in self._asof.forecast_variables:
            return np.full(len(self), np.nan)
        return self._nwp_mean[:, self._asof.forecast_variables.index(variable)].astype(float)

    @cached_property
    def _nwp_mean(self) -> np.ndarray:
        return mean_of_present(self.nwp_values()[0])

    def observed(self, variable: str, hours_back: int = 0) -> np.ndarray:
        """The newest published observation, or an older one."""
        rows, column = self._observing_rows(), self._asof.observed_variables.index(variable)
        return self._asof.observed(rows.station, rows.issue, hours_back)[:, column]

    def station_among(self, names: list[str]) -> np.ndarray:
        """The position of each row's station in `names`, or -1."""
        return pd.Index(names).get_indexer(self._asof.stations.index)[self.rows_for(POSITION).station]

    @property
    def hour_of_day(self) -> np.ndarray:
        return self.rows_for(TIME).valid % 24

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
    targets: dict[str, np.ndarray]  # missing where not observed; the main target, which is the first, never is

    def __len__(self) -> int:
        return len(self.inputs)

    def subset(self, mask: np.ndarray) -> Samples:
        return Samples(self.inputs.subset(mask), {name: values[mask] for name, values in self.targets.items()})


def _compact(*groups: Columns) -> Columns:
    return {name: values.astype(np.float32, copy=False) for group in groups for name, values in group.items()}
