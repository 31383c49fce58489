"""Runs that a feed has spoiled: in another unit, filled with one value, or copied, in whole or in part.

Runs are judged a day at a time, in the order in which they start, and only against what was published before them:

- A wrong unit scales every hour that a run shares with its predecessors, whereas a new storm changes only some.
- The other weather models can vouch for such a run, and they stand in where it has no trusted predecessor.
- A fault that lasts is followed from run to run, until a run steps back or the observations bear the runs out.
  A station's models that have a fault at the same time share one feed as a rule, and recover together.
- A fault that is older than the data shows only against training.

Ratios are logarithms. A series is one weather model at one station.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from pydantic import BaseModel

from windexp.data.hours import to_hours
from windexp.data.quality.run_breaks import BreakFinder
from windexp.data.quality.run_ratios import SOFTENING, Comparison, Day
from windexp.data.quality.run_shapes import FLAT_VALUES, RunValues, misshapen_runs

LEAST_RATIO, LEAST_RATIO_TO_OTHERS = np.log(1.45), np.log(1.7)
KNOTS = np.log(1.94)  # the smallest ratio that a unit makes
# Some models change more from run to run. They must be off by this many times their recent root mean square.
RESTLESSNESS, RESTLESSNESS_DAYS = 3.3, 20
LEVEL_DAYS, LEAST_LEVEL_DAYS = 28, 7
BEYOND_TRAINING, BEYOND_HIGHEST_RUN = np.log(1.5), np.log(1.3)
MEMORY_HOURS = 24 * LEVEL_DAYS


class UsualSpeeds(BaseModel, frozen=True):
    """Mean speeds of a series in training."""

    mean: float
    low: float  # of two weeks
    high: float
    highest_run: float
    days: int = 0  # that they are taken from


@dataclass(frozen=True)
class RunIndex:
    """Where each run lies in a forecasts table that is sorted by its key."""

    first_row: np.ndarray
    size: np.ndarray
    keys: pd.DataFrame

    @classmethod
    def of(cls, forecasts: pd.DataFrame) -> RunIndex:
        keys, starts = forecasts[["station", "model", "init_time"]], np.arange(len(forecasts)) == 0
        for _, column in keys.items():
            starts[1:] |= np.asarray(column.array[1:] != column.array[:-1])
        first_row = np.flatnonzero(starts)
        return cls(first_row, np.diff(first_row, append=len(keys)), keys.iloc[first_row].reset_index(drop=True))

    def rows(self, runs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows of these runs, and for each row the position of its run among them."""
        size = self.size[runs]
        run = np.repeat(np.arange(len(runs)), size)
        return (self.first_row[runs] - np.cumsum(size) + size)[run] + np.arange(len(run)), run


class Levels(NamedTuple):
    """The mean wind of the last weeks, or since a series last changed."""

    days: np.ndarray
    speed: np.ndarray
    ratio: np.ndarray  # to the mean of training
    observed_ratio: np.ndarray  # the same for the observations of those days
    others_ratio: np.ndarray  # and for the other weather models


class RunJudge:
    def __init__(
        self,
        forecasts: pd.DataFrame,
        usual: dict[str, dict[str, UsualSpeeds]],
        observed_levels: pd.DataFrame,
        observation_delay_days: int,
    ) -> None:
        """`observed_levels` has daily means as shares of training's, with a row for each day and station columns."""
        self.index, self.speed = RunIndex.of(forecasts), forecasts.wind_speed.to_numpy()
        station, stations = self.index.keys.station.factorize()
        model, models = self.index.keys.model.factorize()
        self.series, self.model_count = station * len(models) + model, len(models)
        self.init = to_hours(self.index.keys.init_time)
        self.first_day = int(self.init.min() // 24)
        self.hour = (np.ceil(to_hours(forecasts.valid_time)) - 24 * self.first_day).astype(np.int32)
        count, days = len(stations) * len(models), int(self.hour.max()) // 24 + 1

        speeds = [usual.get(station, {}).get(model) for station in stations for model in models]
        self.usual = {
            field: np.array([getattr(series, field) if series else np.nan for series in speeds]) + SOFTENING
            for field in UsualSpeeds.model_fields
        }
        levels = observed_levels.reindex(range(self.first_day, self.first_day + days), columns=stations)
        self.observed_levels, self.observation_delay_days = levels.to_numpy(float).T, observation_delay_days

        # By series and hour: the newest value of any run, and that of the trusted runs.
        self.newest = np.full((count, 24 * days), np.nan, np.float32)
        self.trusted = self.newest.copy()
        self.daily_speed = np.full((count, days), np.nan)  # the mean of the runs that start on each day
        self.fault = np.zeros(count)  # the ratio of a fault that has not ended
        self.since = np.full(count, days)  # the day on which the series began, went wrong or recovered
        self.mean_square = np.zeros(count)  # of recent daily ratios to the predecessors
        self.breaks = BreakFinder()
        run, known = np.repeat(np.arange(len(self.init)), self.index.size), ~np.isnan(self.speed)
        values = RunValues(run[known], self.hour[known], self.speed[known])
        self.misshapen = misshapen_runs(values, self.series, self.init)

    def bad_runs(self, accepted: np.ndarray) -> dict[int, str]:
        """By position in the index, with the reason. `accepted` marks the runs that the user vouches for."""
        found: dict[int, str] = {}
        for day in self._days():
            self.since[day.series] = np.minimum(self.since[day.series], day.number)
            predecessors = Comparison(day, self.trusted[day.cells])
            reasons, fault = self._judge(day, predecessors, accepted[day.runs])
            self._remember(day, predecessors, reasons, fault)
            found |= {int(day.runs[position]): text for position, text in reasons.items()}
        return found

    def _days(self) -> Iterator[Day]:
        start_day, start_hour = np.divmod(self.init - 24 * self.first_day, 24)
        first, size = self.index.first_row, self.index.size
        step_days = np.minimum((self.hour[first + size - 1] - self.hour[first]) / np.maximum(size - 1, 1) / 24, 1)
        for number, runs in sorted(pd.Series(start_day).groupby(start_day).indices.items()):
            rows, run = self.index.rows(runs)
            known = ~np.isnan(self.speed[rows])
            about = runs, self.series[runs], np.ceil(start_hour[runs]).astype(int), step_days[runs]
            yield Day(int(number), *about, run[known], self.hour[rows[known]], self.speed[rows[known]])

    def _judge(self, day: Day, predecessors: Comparison, accepted: np.ndarray) -> tuple[dict[int, str], np.ndarray]:
        """The reason for each bad run; and for every run the ratio of its fault, which is 0 if it has none."""
        least = np.maximum(LEAST_RATIO, RESTLESSNESS * np.sqrt(self.mean_square[day.series]))
        step = predecessors.clear_ratios(day.series, least)
        if self.model_count > 1:  # the models of one feed change their unit together
            step = np.where(step == 0, predecessors.clear_ratios(day.series // self.model_count, LEAST_RATIO), step)
        levels, earlier_fault = self._levels(day, LEVEL_DAYS), self.fault[day.series]
        # The repair of a fault that went unnoticed is a step too, but one back towards the observations.
        step[(levels.ratio - levels.observed_ratio) / _at_least_knots(step) < -0.6] = 0
        unwitnessed = np.isnan(predecessors.alone.mean)
        beyond_training = self._beyond_training(day, levels, unwitnessed)
        reasons = {position: text for position, text in self._malformed(day).items() if not accepted[position]}
        fault = np.zeros(len(day.runs))
        fault[list(reasons)] = np.nan
        leaning = predecessors.alone.are_beyond(0.8 * least, 2.5) & (self.model_count > 1)
        if not (unwitnessed | leaning | (step != 0) | (earlier_fault != 0) | (beyond_training != 0)).any():
            return reasons, fault
        others = Comparison(day, self._of_other_models(day))
        # Two witnesses that agree need be less sure than one.
        seconded = others.alone.are_beyond(least, 3.5) & (others.alone.mean * predecessors.alone.mean > 0)
        step = np.where((step == 0) & leaning & seconded, predecessors.alone.mean, step)
        vouched_for = others.so_far(day.series).rule_out(_at_least_knots(step))
        recovered = self._has_recovered(day, predecessors, others)
        verdicts = {
            "reads {:.1f} times the runs before it": step * ~vouched_for,
            "follows runs that read {:.1f} times the usual": earlier_fault * ~recovered,
            "reads {:.1f} times the other models": others.clear_ratios(
                day.series, np.maximum(least, LEAST_RATIO_TO_OTHERS)
            )
            * unwitnessed,
            "reads {:.1f} times the mean of training": beyond_training * (earlier_fault == 0),
        }
        for text, ratio in verdicts.items():
            for position in np.flatnonzero((ratio != 0) & (fault == 0) & ~accepted).tolist():
                reasons[position], fault[position] = text.format(np.exp(ratio[position])), ratio[position]
        return reasons, fault

    def _malformed(self, day: Day) -> dict[int, str]:
        """The reason for each run whose fault is no one ratio, and says nothing of the unit of the runs after it."""
        found, predecessors = {}, self.trusted[day.cells]
        if len(suspects := self.breaks.suspects(day, predecessors)):
            expected = np.fmax(predecessors, self._of_other_models(day)) if self.model_count > 1 else predecessors
            found = self.breaks.reasons(day, suspects, expected)
        runs = enumerate(day.runs.tolist())
        return found | {position: self.misshapen[run] for position, run in runs if run in self.misshapen}

    def _remember(self, day: Day, predecessors: Comparison, reasons: dict[int, str], fault: np.ndarray) -> None:
        count, measured = len(self.fault), ~np.isnan(fault) & (day.total() > 0)
        if reasons or self.fault[day.series].any():
            lasting = self._lasting_faults(day, predecessors, np.nan_to_num(fault), measured)
            changed = (lasting != 0) != (self.fault != 0)
            # A fault that only training shows did not begin today, and the earlier runs had it too.
            older = day.series[[position for position, text in reasons.items() if text.endswith("training")]]
            changed[older], self.trusted[older] = False, np.nan
            self.since[changed], self.fault = day.number, lasting
        (series, hour), kept = day.cells, measured[day.run]
        self.newest[series[kept], hour[kept]] = day.speed[kept]
        values = np.bincount(series[kept], minlength=count)
        self.daily_speed[:, day.number] = np.bincount(series[kept], day.speed[kept], count) / np.where(
            values, values, np.nan
        )
        is_good = (fault == 0) & (self.fault[day.series] == 0)
        good = is_good[day.run]
        cells, speed = (series[good], hour[good]), day.speed[good]
        # The mean with the earlier runs is steadier than one run, and halves the harm of a fault that slipped through.
        earlier = self.trusted[cells]
        self.trusted[cells] = np.where(np.isnan(earlier), speed, (earlier + speed) / 2)
        compared = is_good & ~np.isnan(predecessors.alone.mean)
        runs = np.bincount(day.series, compared, count)
        ratio = np.bincount(day.series, np.where(compared, predecessors.alone.mean, 0), count) / np.maximum(runs, 1)
        # The cap keeps a fault that slipped through from hiding the next one.
        square = np.minimum(ratio**2, 4 * self.mean_square + 0.02)
        self.mean_square += (runs > 0) * (square - self.mean_square) / RESTLESSNESS_DAYS

    def _lasting_faults(
        self, day: Day, predecessors: Comparison, fault: np.ndarray, measured: np.ndarray
    ) -> np.ndarray:
        """For each series, the ratio of the fault that most of its feed's last runs of the day have, or 0."""
        count, feeds = len(self.fault), self._feeds()
        weight = measured * 2.0 ** (day.start_hour / 3)
        total, faulty, summed = (
            np.bincount(feeds[day.series], weight * values, 2 * count)[feeds] for values in (1, fault != 0, fault)
        )
        lasting = np.where(total > 0, (faulty > total / 2) * summed / np.maximum(faulty, 1), self.fault)
        # Where most of a station's models have a fault, another one needs less to be held to have it too.
        by_station = pd.DataFrame(lasting.reshape(-1, self.model_count))
        shared = by_station.median(axis=1).where((by_station != 0).mean(axis=1) > 0.5).to_numpy()
        leaning = predecessors.so_far(day.series).mean / shared[day.series // self.model_count] > 0.4
        joins = day.series[leaning & (day.start_hour == day.start_hour.max()) & (lasting[day.series] == 0)]
        lasting[joins] = shared[joins // self.model_count]
        return lasting

    def _of_other_models(self, day: Day) -> np.ndarray:
        """What they give for each value, with each model relative to its own mean in training."""
        series, hour = day.cells
        peers = self._peers(series)
        shares = self.trusted[peers, hour[:, None]] / self.usual["mean"][peers]
        return _mean_of_known(shares) * self.usual["mean"][series]

    def _levels(self, day: Day, length: int) -> Levels:
        series, of_run = np.unique(day.series, return_inverse=True)
        days = np.arange(max(day.number - length, 0), day.number)
        daily = np.where(days > self.since[series, None], self.daily_speed[series[:, None], days], np.nan)
        known, speed = ~np.isnan(daily), _mean_of_known(daily) + SOFTENING
        published = known & (days < day.number - self.observation_delay_days)
        observed = np.where(published, self.observed_levels[series[:, None] // self.model_count, days], np.nan)
        peers = self._peers(series)
        others = np.where(known[:, None], self.daily_speed[peers[..., None], days], np.nan)
        others = (_mean_of_known(others) + SOFTENING) / self.usual["mean"][peers]
        shares = speed / self.usual["mean"][series], _mean_of_known(observed) + 0.01, _mean_of_known(others)
        return Levels(*(values[of_run] for values in (known.sum(axis=1), speed, *np.log(shares))))

    def _peers(self, series: np.ndarray) -> np.ndarray:
        """[series, peer]: the other weather models of the same station."""
        model = series[:, None] % self.model_count
        return series[:, None] - model + (model + np.arange(1, self.model_count)) % self.model_count

    def _beyond_training(self, day: Day, levels: Levels, unwitnessed: np.ndarray) -> np.ndarray:
        """The ratio to the mean of training where no weather explains it, and else 0."""
        mean, low, high, highest_run = (self.usual[name][day.series] for name in ("mean", "low", "high", "highest_run"))
        excess = levels.ratio - levels.observed_ratio
        above, below = np.log(levels.speed / high), np.log(low / levels.speed)
        extreme = ((above > BEYOND_TRAINING) | (below > 2 * BEYOND_TRAINING)) & ~(np.abs(excess) < BEYOND_TRAINING)
        # A sensor that reads too little gives the same excess, but leaves the forecasts where they were.
        unobserved = (above > 0) & (excess > LEAST_RATIO_TO_OTHERS) & (levels.ratio > -levels.observed_ratio)
        unobserved &= ~(levels.ratio - levels.others_ratio > 0.2)  # that is for the other models to say
        alone = (
            np.abs(levels.ratio) - np.maximum(np.sign(levels.ratio) * levels.others_ratio, 0) > LEAST_RATIO_TO_OTHERS
        )
        lasting = np.where(extreme | ((unobserved | alone) & (levels.days >= 2 * LEAST_LEVEL_DAYS)), levels.ratio, 0)
        run_mean = day.total(day.speed) / np.maximum(day.total(), 1) + SOFTENING
        too_high = (np.log(run_mean / highest_run) > BEYOND_HIGHEST_RUN) & (day.total() >= FLAT_VALUES)
        is_young = levels.days < LEAST_LEVEL_DAYS
        return np.where(too_high & (is_young | unwitnessed), np.log(run_mean / mean), np.where(is_young, 0, lasting))

    def _feeds(self) -> np.ndarray:
        """A number for each series, which those of a station that have a fault share."""
        series = np.arange(len(self.fault))
        return np.where(self.fault == 0, series, len(series) + series // self.model_count)

    def _has_recovered(self, day: Day, predecessors: Comparison, others: Comparison) -> np.ndarray:
        fault, feed = _at_least_knots(self.fault[day.series]), self._feeds()[day.series]
        # Against a run that has the fault, a repaired one is off by the opposite ratio.
        newest = Comparison(day, self.newest[day.cells])
        step = newest.so_far(feed)
        clearly_back = pd.Series(newest.clear_ratios(feed, LEAST_RATIO) / fault < -0.7).groupby(day.series).cummax()
        stepped_back = (
            -step.mean * np.sign(fault) > np.maximum(np.abs(fault) / 2, 2.5 * step.standard_error)
        ) | clearly_back.to_numpy()

        levels = self._levels(day, LEAST_LEVEL_DAYS)
        remaining = pd.Series(levels.ratio - np.nan_to_num(levels.observed_ratio)).groupby(feed).transform("mean")
        # A run that reads too little is more often right than one that reads too much, and is believed sooner.
        has_lasted = levels.days >= np.where(fault > 0, LEAST_LEVEL_DAYS - 2, 2)
        borne_out = has_lasted & ~(remaining.to_numpy() / fault > 0.25)

        earlier, peers = predecessors.so_far(feed), others.so_far(feed)
        confirmed = (np.stack([earlier.mean, peers.mean, remaining]) / fault > 2 / 3).any(axis=0)
        vouched_for = ((earlier.rule_out(fault) & (predecessors.days >= 2)) | peers.rule_out(fault)) & ~confirmed
        after_a_gap = np.isnan(step.mean) & np.isnan(peers.mean)
        return vouched_for | stepped_back | borne_out | after_a_gap


def _at_least_knots(ratio: np.ndarray) -> np.ndarray:
    return np.copysign(np.maximum(np.abs(ratio), KNOTS), ratio)


def _mean_of_known(values: np.ndarray) -> np.ndarray:
    """Over the last axis."""
    count = (~np.isnan(values)).sum(axis=-1)
    return np.nansum(values, axis=-1) / np.where(count > 0, count, np.nan)
