"""How sure a difference between two methods is."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from windexp.samples.split import SplitBy

DRAWS = 2000
BLOCK_DAYS = 7
MIN_BLOCKS = 10


class Gain(NamedTuple):
    """The share of the reference's loss that a method removes, with its 95% interval."""

    gain: float
    low: float
    high: float


def gain(loss: np.ndarray, reference_loss: np.ndarray, day: np.ndarray, runs: bool = True) -> Gain:
    """A paired circular block bootstrap over days (Politis and Romano, 1992).

    Errors persist for days, and stations and horizons share the weather, so whole runs of days are resampled.
    Without `runs`, the groups in `day` are resampled singly, as stations are.
    """
    shared = ~np.isnan(loss + reference_loss)
    daily = pd.DataFrame({"method": loss[shared], "reference": reference_loss[shared]}).groupby(day[shared]).sum()
    if not daily.reference.sum() > 0:
        return Gain(np.nan, np.nan, np.nan)
    days = len(daily)
    block = int(np.clip(days // MIN_BLOCKS, 2, BLOCK_DAYS)) if runs else 1
    blocks = sum(np.roll(daily.to_numpy(), -shift, axis=0) for shift in range(block))
    drawn = np.asarray(blocks)[np.random.default_rng(0).integers(days, size=(DRAWS, max(2, days // block)))].sum(axis=1)
    low, high = np.quantile(1 - drawn[:, 0] / np.maximum(drawn[:, 1], 1e-12), [0.025, 0.975])
    return Gain(float(1 - daily.method.sum() / daily.reference.sum()), float(low), float(high))


def gain_on(targets: pd.DataFrame, loss: np.ndarray, reference_loss: np.ndarray, split_by: SplitBy) -> Gain:
    """Over days or, for held-out stations, over stations: the doubt is then how another one would fare."""
    if split_by == "station":
        return gain(loss, reference_loss, targets.station.factorize()[0], runs=False)
    return gain(loss, reference_loss, targets.valid_time.dt.tz_localize(None).to_numpy("datetime64[D]"))
