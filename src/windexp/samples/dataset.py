"""The samples of each period of a split."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from windexp.data.quality.faults import joined
from windexp.data.quality.left_out import LeftOut
from windexp.data.targets import WITH_QUANTILES
from windexp.data.wind import COMPONENTS, direction_from
from windexp.errors import WindexpError
from windexp.samples.history import History
from windexp.samples.holdout import AnySplit
from windexp.samples.inputs import Inputs, Samples
from windexp.samples.outages import WithOutages
from windexp.samples.rows import Rows
from windexp.samples.split import Period, ShortRecord

MIN_TARGETS = 100
TRAINING: tuple[Period, ...] = ("train", "refit")
# Neighbouring horizons of one issue time nearly repeat each other, so long lists of them are sampled.
ALL_HORIZONS_UP_TO = 8
SAMPLED_ROWS = 150_000
MAX_TRAINING_ROWS = 600_000
KEPT_SAMPLES = 5
MIN_SCHEDULED_TARGETS = 7  # with set issue times, a horizon has as few as one target a day


class Scarce(NamedTuple):
    horizon: int
    targets: int
    least: int


def usable_hours(history: History) -> np.ndarray:
    """The hours at which some station has both an observation and a forecast."""
    return history.asof.hours[~np.isnan(history.error).all(axis=0)]


class Dataset:
    def __init__(self, history: History, split: AnySplit) -> None:
        self.history, self.asof, self.split = history, history.asof, split
        self.target, self.schedule = self.asof.schema.target, self.asof.schema.schedule
        # Jobs in one process share the samples that were used last, and with them the features.
        self._kept: dict[tuple[Period, tuple[int, ...], bool], Samples] = {}

    @property
    def is_short(self) -> bool:
        return isinstance(self.split, ShortRecord)

    def cross_validation(self) -> Iterator[Dataset]:
        """What a job is fitted on: this data set, or one for each fold that takes a turn at validation."""
        for fold in self.split.cross_validation():
            yield self if fold is self.split else Dataset(self.history, fold)

    @cached_property
    def targets(self) -> tuple[str, ...]:
        """The main target, and its companions where the training period observes them."""
        in_training = self.asof.hours < self.split.hours("train")[1]
        verified = ~np.isnan(self.history.error[:, in_training])
        verified &= self.split.stations("refit", self.asof.stations.index)[:, None]
        counts = (~np.isnan(self.asof.grid[:, in_training][verified])).sum(axis=0)
        observed = dict(zip(self.asof.observed_variables, counts, strict=True))
        return (
            self.target.name,
            *(name for name in self.target.companions if observed.get(name, 0) >= 2 * MIN_TARGETS),
        )

    def samples(self, period: Period, horizons: Sequence[int], outages: bool = False) -> Samples:
        """Rows with an observed speed and a usable run, ordered by station, issue time and horizon."""
        key = period, tuple(sorted(horizons)), outages
        self._kept[key] = self._kept.pop(key) if key in self._kept else self._build(*key)
        self._kept = dict(list(self._kept.items())[-KEPT_SAMPLES:])
        return self._kept[key]

    def _build(self, period: Period, horizons: tuple[int, ...], outages: bool) -> Samples:
        rows = self._training_rows(period, horizons) if period in TRAINING else self._rows(period, horizons)
        inputs = (WithOutages if outages else Inputs)(self.history, self._usable(period, rows))
        return Samples(
            inputs, {name: self.asof.truth(name, inputs.rows.station, inputs.rows.valid) for name in self.targets}
        )

    def _issues(self, period: Period) -> tuple[np.ndarray, np.ndarray]:
        start, end = self.split.hours(period)
        hours = self.asof.hours[(self.asof.hours >= start) & (self.asof.hours < end)]
        hours = hours[self.schedule.is_issue(hours)]
        stations = np.flatnonzero(self.split.stations(period, self.asof.stations.index))
        return np.repeat(stations, len(hours)), np.tile(hours, len(stations))

    def _rows(self, period: Period, horizons: Sequence[int]) -> Rows:
        return Rows.product(*self._issues(period), horizons)

    def _usable(self, period: Period, rows: Rows) -> Rows:
        observed = ~np.isnan(self.asof.truth(self.target.name, rows.station, rows.valid))
        rows = rows[observed & self.split.holds(period, rows.issue, rows.valid)]
        if period in ("validation", "test"):
            rows = rows[self.schedule.covers(rows)]
        else:
            # Readings in another unit or of an idle farm teach nothing, but only the user may take them out of a score.
            rows = rows[~self._misleading[rows.station, rows.valid - self.asof.start]]
        return rows[Inputs(self.history, rows).has_run]

    @cached_property
    def _misleading(self) -> np.ndarray:
        faults = self.asof.quality.sensor_faults
        idle = [fault for fault in faults if fault.kind == "idle"]
        return self.asof.within([*idle, *(fault for fault in joined(faults) if fault.is_lasting_rescaling)])

    def _training_rows(self, period: Period, horizons: tuple[int, ...]) -> Rows:
        """The same draw for every model and seed."""
        random = np.random.default_rng(0)
        station, issue = self._issues(period)
        with_run = Inputs(self.history, Rows.product(station, issue, horizons[:1])).has_run
        with_run |= Inputs(self.history, Rows.product(station, issue, horizons[-1:])).has_run
        station, issue = station[with_run], issue[with_run]
        each = len(horizons)
        if each > ALL_HORIZONS_UP_TO:
            # Fewer issue times need more horizons each to reach every observed hour as often.
            between_issues = 24 // len(self.schedule.times) if self.schedule.times else 1
            most = ALL_HORIZONS_UP_TO * between_issues
            each = min(each, int(np.clip(SAMPLED_ROWS // max(len(issue), 1), 3 * between_issues, most)))
        if len(issue) * each > MAX_TRAINING_ROWS:
            kept = np.sort(random.choice(len(issue), MAX_TRAINING_ROWS // each, replace=False))
            station, issue = station[kept], issue[kept]
        # One horizon from each of `each` equal stretches of the list.
        edges = np.linspace(0, len(horizons), each + 1).round().astype(int)
        drawn = random.integers(edges[:-1], edges[1:], (len(issue), each))
        return Rows(np.repeat(station, each), np.repeat(issue, each), np.array(horizons)[drawn.ravel()])

    def left_out(self, period: Period) -> LeftOut:
        names = self.asof.stations.index
        start, end = self.split.hours(period)
        return LeftOut.of(self.asof.quality, names[self.split.stations(period, names)], start, end)

    def scarce_horizon(self, period: Period, horizons: Sequence[int]) -> Scarce | None:
        """The first with too few targets. It counts them and scores none, so it may look at the test period."""
        least = MIN_SCHEDULED_TARGETS if self.schedule.times else MIN_TARGETS
        for horizon in horizons:
            rows = self._rows(period, [horizon])
            # The last hour of a day ahead is in it only when the clocks go back.
            if len(rows) and self.schedule.covers(rows).mean() < 0.1:
                continue
            if (count := len(self._usable(period, rows))) < least:
                return Scarce(horizon, count, least)
        return None

    def require_targets(self, horizons: Sequence[int]) -> None:
        periods: tuple[Period, ...] = ("train", "validation", "calibration", "test")
        for dataset, period in product(self.cross_validation(), periods[:1] if self.is_short else periods):
            if scarce := dataset.scarce_horizon(period, horizons):
                left_out = dataset.left_out(period).sentence()
                raise WindexpError(
                    f"The {period} period has {scarce.targets} targets at +{scarce.horizon} h, and needs "
                    f"{scarce.least} ({self.split.describe()}). A target needs an observation and a run that reaches "
                    f"{scarce.horizon + self.asof.schema.delay_hours:g} h ahead (the horizon plus site.delay_hours). "
                    f"Change the split's dates or folds, or horizon.hours. {left_out}".strip()
                )


def observed_table(samples: Samples) -> pd.DataFrame:
    """The keys of the samples, with what was observed."""
    table = samples.inputs.keys()
    for target in WITH_QUANTILES.values():
        if target.name in samples.targets:
            table[target.observed] = samples.targets[target.name] * samples.inputs.scale
    if "wind_east" in samples.targets:
        table["observed_wind_direction"] = direction_from(*(samples.targets[name] for name in COMPONENTS))
    return table


def drawn_table(samples: Samples, count: int) -> pd.DataFrame:
    """The keys and targets of some samples, in an order that is random and always the same."""
    drawn = np.random.default_rng(0).permutation(len(samples))[:count]
    inputs = samples.inputs.at(samples.inputs.rows[drawn])
    return inputs.keys().assign(**{name: values[drawn] * inputs.scale for name, values in samples.targets.items()})
