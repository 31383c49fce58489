"""A split by station: one fold is the test, and the others take turns at validation."""

from datetime import datetime
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field, TypeAdapter

from windexp.counts import counted
from windexp.data.hours import hour_of
from windexp.data.places import POSITION, named
from windexp.errors import WindexpError
from windexp.samples.split import Period, Periods, ShortRecord, Split, SplitBy, UtcTime

MIN_FOLDS, DEFAULT_FOLDS, MAX_FOLDS = 3, 5, 20


class StationSplit(BaseModel, Periods, frozen=True):
    by: ClassVar[SplitBy] = "station"
    reads_observations: ClassVar[bool] = False

    folds: dict[str, int]
    test_fold: int
    start: UtcTime
    end: UtcTime
    dates: Split | None  # where time is held out too
    settings: dict[str, Any]  # what was asked for
    validation_fold: int | None = Field(None, exclude=True)

    @property
    def test_start(self) -> datetime:
        return self.dates.test_start if self.dates else self.start

    @property
    def test_end(self) -> datetime:
        return self.dates.test_end if self.dates else self.end

    def hours(self, period: Period) -> tuple[int, int]:
        return self.dates.hours(period) if self.dates else (hour_of(self.start), hour_of(self.end))

    def stations(self, period: Period, names: pd.Index) -> np.ndarray:
        fold = names.map(self.folds).to_numpy(float)
        others = ~np.isnan(fold) & (fold != self.test_fold)
        validating = fold == self.validation_fold
        scored = others if self.validation_fold is None else validating
        return {"test": fold == self.test_fold, "refit": others, "train": others & ~validating}.get(period, scored)

    def cross_validation(self) -> list[StationSplit]:
        others = sorted(set(self.folds.values()) - {self.test_fold})
        return [self.model_copy(update={"validation_fold": fold}) for fold in others]

    def describe(self) -> str:
        tested = sum(fold == self.test_fold for fold in self.folds.values())
        return (
            f"fold {self.test_fold} ({counted(tested, 'station')}) is the test, "
            f"and {len(self.cross_validation())} folds "
            f"({len(self.folds) - tested} stations) cross-validate{f'; {self.dates.describe()}' if self.dates else ''}"
        )


AnySplit = Split | StationSplit | ShortRecord


def read_split(stored: dict[str, Any]) -> AnySplit:
    return TypeAdapter[AnySplit](AnySplit).validate_python(stored)


def assign_folds(stations: pd.DataFrame, count: int | None, seed: int, earlier: dict[str, int]) -> dict[str, int]:
    """From the `fold` column or, given a count or no such column, at random. A station keeps its earlier draw."""
    if count is None and "fold" in stations:
        if (unset := stations.fold.isna() | (stations.fold % 1 != 0)).any():
            raise WindexpError(
                f"The fold of {named(stations.station[unset])} is not a whole number. "
                "Fill it in, or draw folds at random with split.folds=5."
            )
        folds = dict(zip(stations.station, stations.fold.astype(int).tolist(), strict=True))
    else:
        # Sensors on one mast go together.
        position = (
            stations.reindex(columns=POSITION)
            .round(4)
            .fillna(dict.fromkeys(POSITION, stations.index.to_series() + 1000))
        )
        mast = position.groupby(POSITION, sort=False).ngroup()
        drawn = np.random.default_rng(seed).permutation(mast.max() + 1)[mast] % (count or DEFAULT_FOLDS)
        kept = stations.station.map(earlier).groupby(mast).transform("first")
        folds = dict(zip(stations.station, np.where(kept.isna(), drawn, kept).astype(int).tolist(), strict=True))
    if not MIN_FOLDS <= (found := len(set(folds.values()))) <= MAX_FOLDS:
        raise WindexpError(
            f"With {counted(len(folds), 'observed station')} the site has {counted(found, 'fold')}, and "
            f"split=stations needs {MIN_FOLDS} to {MAX_FOLDS}. Add stations, set split.folds, or split by time."
        )
    return folds
