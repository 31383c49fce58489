"""A sensor whose readings change by a factor, as when a logger is switched to knots.

The ratio of observed to forecast speed drifts with the seasons by almost as much, so the test is for a step: the last
hours or days against the four trusted weeks before them. Ratios are logarithms, and time goes in blocks of six hours.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pydantic import BaseModel

from windexp.data.quality.faults import LAST_HOUR, SensorFault

BLOCK_HOURS = 6
WINDOWS = (2, 4, 8, 12, 20, 28)  # blocks: half a day to a week
BASELINE, LEAST_BASELINE = 112, 28
MEMORY_HOURS = BLOCK_HOURS * (BASELINE + WINDOWS[-1])
LEAST_STEP = np.log(1.5)
DEVIATIONS = np.array([6, 6, 5.5, 5, 4, 3])  # by window: short ones have the heavier tails
DOWNWARD = 1.4  # a lull that the forecasts missed is more common than a sensor that reads too little
RECOVERY = 6  # blocks that must look normal again
BEYOND_TRAINING = np.log(1.6)
STILL = 0.21  # m/s
SOFTENING = 0.1  # m/s, so that a calm has a ratio


@dataclass(frozen=True)
class Blocks:
    """The blocks that have both an observation and a forecast, with the mean of each."""

    end: np.ndarray
    observed: np.ndarray
    forecast: np.ndarray

    @classmethod
    def of(cls, hours: np.ndarray, observed: np.ndarray, forecast: np.ndarray) -> Blocks:
        table = pd.DataFrame({"observed": observed, "forecast": forecast}, -(-hours // BLOCK_HOURS))
        readings = table["observed"].groupby(level=0).agg(["min", "max", "size"])
        # A speed that stands still says nothing of its unit, and may yet turn out to be stuck.
        still = readings.index[(readings["max"] - readings["min"] <= STILL) & (readings["size"] >= 3)]
        means = table.drop(still).dropna().groupby(level=0).mean()
        return cls(means.index.to_numpy() * BLOCK_HOURS, means.observed.to_numpy(), means.forecast.to_numpy())

    def __getitem__(self, which: np.ndarray | slice) -> Blocks:
        return Blocks(self.end[which], self.observed[which], self.forecast[which])

    def __len__(self) -> int:
        return len(self.end)

    def ratio(self) -> float:
        return float(np.log((self.observed.mean() + SOFTENING) / (self.forecast.mean() + SOFTENING)))

    def trailing_ratios(self, length: int, least: int, lag: int = 0) -> np.ndarray:
        """For each block, over up to `length` blocks that end `lag` blocks earlier. Missing with under `least`."""
        stop = np.maximum(np.arange(len(self)) + 1 - lag, 0)
        start = np.maximum(stop - length, 0)
        totals = (np.cumsum(np.append(0, values + SOFTENING)) for values in (self.observed, self.forecast))
        observed, forecast = (np.where(stop - start >= least, total[stop] - total[start], np.nan) for total in totals)
        return np.log(observed / forecast)

    def windows_and_baselines(self) -> tuple[np.ndarray, np.ndarray]:
        """Two arrays of ratios [block, window]."""
        return (
            np.column_stack([self.trailing_ratios(length, length) for length in WINDOWS]),
            np.column_stack([self.trailing_ratios(BASELINE, LEAST_BASELINE, lag=length) for length in WINDOWS]),
        )


class UsualRatio(BaseModel, frozen=True):
    """How a station's observations followed its forecasts in training."""

    intercept: float
    slope: float
    low: float  # of a week's ratio
    high: float
    least_steps: tuple[float, ...]  # by window

    @classmethod
    def learned(cls, blocks: Blocks) -> UsualRatio | None:
        if len(blocks) < BASELINE:
            return None
        # A sheltered sensor sees little of a forecast storm. A line takes that noise out of the ratio.
        share = np.clip(np.nan_to_num(_explained_share(blocks)), 0, 1)
        intercept, slope = (1 - share) * blocks.observed.mean(), share * np.exp(blocks.ratio())
        recent, baseline = Blocks(
            blocks.end, blocks.observed, intercept + slope * blocks.forecast
        ).windows_and_baselines()
        deviation = 1.48 * np.nanmedian(np.abs(recent - baseline), axis=0)
        low, high = np.nanquantile(recent[:, -1], [0.1, 0.9])
        least_steps = np.maximum(DEVIATIONS * deviation, LEAST_STEP)
        return cls(intercept=intercept, slope=slope, low=low, high=high, least_steps=least_steps.tolist())


def _explained_share(blocks: Blocks) -> float:
    """The share of the mean observed speed that its regression on the forecast puts in the slope."""
    covariance = np.cov(blocks.observed, blocks.forecast)
    return covariance[0, 1] * blocks.forecast.mean() / max(covariance[1, 1] * blocks.observed.mean(), 1e-9)


def rescaled_spells(station: str, blocks: Blocks, usual: UsualRatio) -> Iterator[SensorFault]:
    blocks = Blocks(blocks.end, blocks.observed, usual.intercept + usual.slope * blocks.forecast)
    judged = 0
    while len(blocks) and (alarm := _first_alarm(blocks, usual, judged)) is not None:
        known, baseline, step = alarm
        first = _most_likely_start(blocks[: known + 1], baseline, step)
        last = _recovery(blocks, first, known, baseline)
        stop = len(blocks) if last is None else last + 1
        faulty = blocks[first : stop if last is None else max(stop - RECOVERY // 2, known + 1)]
        yield SensorFault(
            station,
            "rescaled",
            first=int(blocks.end[first]) - BLOCK_HOURS + 1,
            last=LAST_HOUR if last is None else int(blocks.end[last]),
            known_from=int(blocks.end[known]),
            size=float(np.exp(faulty.ratio() - baseline)),
        )
        blocks, judged = blocks[np.r_[:first, stop : len(blocks)]], first


def _first_alarm(blocks: Blocks, usual: UsualRatio, judged: int) -> tuple[int, float, float] | None:
    """The first block from `judged` on that ends a step, with the ratio before the step and the step's size."""
    recent, baseline = blocks.windows_and_baselines()
    # The repair of a fault that went unnoticed is a step too, but one back to the ratios of training.
    repaired = _beyond(baseline, usual) > _beyond(recent, usual) + 0.1
    step = recent - baseline
    alarms = (np.maximum(step, -step / DOWNWARD) > usual.least_steps) & ~repaired
    # A fault that is older than the data shows no step.
    far_off = _beyond(recent[:, -1], usual) > BEYOND_TRAINING
    baseline[far_off & ~alarms[:, -1], -1] = (usual.low + usual.high) / 2
    alarms[:, -1] |= far_off
    alarms[:judged] = False
    if not alarms.any():
        return None
    block, window = np.argwhere(alarms)[0]
    return int(block), baseline[block, window], recent[block, window] - baseline[block, window]


def _beyond(ratios: np.ndarray, usual: UsualRatio) -> np.ndarray:
    return np.abs(ratios - np.clip(ratios, usual.low, usual.high))


def _most_likely_start(blocks: Blocks, baseline: float, step: float) -> int:
    """From where on the blocks lie most on the far side of half the step: Page (1954), Biometrika 41, 100-115."""
    backwards = blocks[: -WINDOWS[-1] - 1 : -1]
    excess = np.sign(step) * (backwards.observed - backwards.forecast * np.exp(baseline + step / 2))
    return len(blocks) - 1 - int(np.cumsum(excess).argmax())


def _recovery(blocks: Blocks, first: int, known: int, baseline: float) -> int | None:
    """The first block after `known` at which the last readings lie much nearer to the baseline than to the fault."""
    since = blocks[first:]
    recent = since.trailing_ratios(RECOVERY, RECOVERY) - baseline
    fault = since.trailing_ratios(2 * WINDOWS[-1], 1) - baseline
    recovered = (recent * np.sign(fault) < np.maximum(np.abs(fault) / 3, 0.1)) & (since.end > blocks.end[known])
    return first + int(recovered.argmax()) if recovered.any() else None
