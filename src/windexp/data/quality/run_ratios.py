"""How one day's runs compare with reference values on the hours that they share. Ratios are logarithms."""

from typing import NamedTuple

import numpy as np

SOFTENING = 0.1  # m/s, so that a calm has a ratio
OFF_RATIO, OFF_SHARE = np.log(1.2), 0.76  # a run is off throughout if this share of it is off by this much
USUAL_SCATTER, USUAL_SCATTER_WEIGHT = 0.3, 3  # of hourly ratios, assumed until a run has shown its own
STANDARD_ERRORS, POOLED_STANDARD_ERRORS = 3.5, 4.3  # runs are pooled in many ways, and each is a chance to be wrong
DOWNWARD = 1.4  # other units give larger numbers than m/s, so a run that reads too little has to be clearer
LEAST_VALUES = 3
SLOTS = 25  # the hours of a day at which a run can start, rounded up


class Day(NamedTuple):
    """The runs that start on one day, and their values."""

    number: int
    runs: np.ndarray
    series: np.ndarray  # by run
    start_hour: np.ndarray  # by run, within the day
    step_days: np.ndarray  # by run: the time between its values, at most a day
    run: np.ndarray  # by value: the position of its run in `runs`
    hour: np.ndarray
    speed: np.ndarray

    @property
    def cells(self) -> tuple[np.ndarray, np.ndarray]:
        return self.series[self.run], self.hour

    def total(self, values: np.ndarray | None = None) -> np.ndarray:
        """For each run, the sum of its values, or else their number."""
        return np.bincount(self.run, values, len(self.runs))


class Ratios(NamedTuple):
    mean: np.ndarray  # missing where no hour is shared
    standard_error: np.ndarray
    throughout: np.ndarray

    def are_beyond(self, least: np.ndarray | float, standard_errors: float) -> np.ndarray:
        size = np.maximum(self.mean, -self.mean / DOWNWARD)
        return self.throughout & (size > np.maximum(least, standard_errors * self.standard_error))

    def rule_out(self, ratio: np.ndarray) -> np.ndarray:
        """Whether the runs fall clearly short of this ratio, and nearer to none."""
        shortfall = np.abs(ratio) - self.mean * np.sign(ratio)
        return shortfall > np.maximum(0.6 * np.abs(ratio), 2.5 * self.standard_error)


class Comparison:
    def __init__(self, day: Day, reference: np.ndarray) -> None:
        shared = ~np.isnan(reference)
        speed, reference = day.speed + SOFTENING, np.where(shared, reference, 0) + SOFTENING
        # The ratio of two light winds says little.
        ratio, weight = np.log(speed / reference), shared * np.sqrt(speed * reference)
        weighted = (
            weight,
            weight * ratio,
            weight * ratio**2,
            shared & (ratio > OFF_RATIO),
            shared & (ratio < -OFF_RATIO),
        )
        self.day, self.sums = day, np.column_stack([day.total(values) for values in (shared, *weighted)])
        self.days = np.maximum(self.sums[:, 0] * day.step_days, 1)
        self.alone = _ratios(self.sums, self.days)

    def _with_earlier_runs(self, group: np.ndarray) -> Ratios:
        """[run, slot]: each run together with those of its group that started from that hour of the day up to it."""
        _, group = np.unique(group, return_inverse=True)
        by_hour = np.zeros((group.max() + 1, SLOTS + 1, self.sums.shape[1]))
        np.add.at(by_hour, (group, self.day.start_hour + 1), self.sums)
        totals = by_hour.cumsum(axis=1)
        first = np.minimum(np.arange(SLOTS), self.day.start_hour[:, None])
        pooled = totals[group, self.day.start_hour + 1][:, None] - totals[group[:, None], first]
        return _ratios(pooled, self.days[:, None])

    def so_far(self, group: np.ndarray) -> Ratios:
        """Each run together with all earlier runs of its group and day."""
        return Ratios(*(values[:, 0] for values in self._with_earlier_runs(group)))

    def clear_ratios(self, group: np.ndarray, least: np.ndarray | float) -> np.ndarray:
        """Each run's ratio where it is clearly beyond `least`, alone or with the runs just before it, and else 0.

        Open-Meteo's previous runs have one value for each day ahead, which is too few to judge one alone.
        """
        if len(set(group.tolist())) == len(group):
            return np.where(self.alone.are_beyond(least, STANDARD_ERRORS), self.alone.mean, 0)
        pooled = self._with_earlier_runs(group)
        clear = pooled.are_beyond(np.reshape(least, (-1, 1)), POOLED_STANDARD_ERRORS)
        # A good run is not blamed for the bad ones before it.
        clear &= self.alone.mean[:, None] * np.sign(pooled.mean) > np.abs(pooled.mean) / 3
        return np.where(clear.any(axis=1), pooled.mean[np.arange(len(group)), clear.argmax(axis=1)], 0)


def _ratios(sums: np.ndarray, days: np.ndarray) -> Ratios:
    count, weight, first, second, above, below = np.moveaxis(sums, -1, 0)
    weight = np.where(count > 0.5, weight, np.nan)
    mean = first / weight
    # Errors persist through a day, so further hours of the same day count for less than further days.
    independent = days**0.6 * np.maximum(count, 1) ** 0.4
    scatter = (independent - 1) * (second / weight - mean**2) + USUAL_SCATTER_WEIGHT * USUAL_SCATTER**2
    variance = scatter / (independent - 1 + USUAL_SCATTER_WEIGHT)
    return Ratios(
        mean, np.sqrt(variance / independent), np.maximum(above, below) >= np.maximum(OFF_SHARE * count, LEAST_VALUES)
    )
