"""Point forecasts that any model has to beat. Their bands come from their training errors."""

from abc import abstractmethod
from collections.abc import Callable
from typing import ClassVar

import numpy as np
import pandas as pd

from windexp.data.ensembles import QUANTILES
from windexp.data.targets import WIND_SPEED
from windexp.data.wind import COMPONENTS
from windexp.models.base import Array, Forecaster, Quantiles, Training, interpolation_weights
from windexp.models.first_guess import FirstGuess
from windexp.models.quantiles import NORMAL_SCORES, centred_offsets, normal_scores
from windexp.samples.horizons import anchors, nearest
from windexp.samples.inputs import Inputs, Samples

MIN_VALUES_AN_HOUR = 10
MIN_STATION_ROWS = 100


class Baseline(Forecaster):
    """It is fitted for each station. Where its own forecast is missing, it gives the climatology."""

    horizons_: list[int] = []
    stations_: list[str] = []
    climate_: dict[str, Array] = {}  # by target: [station, hour of day]; the last row pools all stations
    fitted_stations_: list[str] = []
    offsets_: dict[str, Array] = {}  # by target: [station, horizon, level]

    @abstractmethod
    def point(self, inputs: Inputs, target: str) -> np.ndarray: ...

    def fit_point(self, train: Samples) -> None:
        """Learn whatever `point` needs."""

    def fit(self, train: Samples, validation: Samples | None, training: Training) -> None:
        self.horizons_ = anchors(np.unique(train.inputs.rows.horizon).tolist())
        self.fitted_stations_ = list(train.inputs.stations) if len(train.inputs.stations) > 1 else []
        self._fit_climate(train)
        self.fit_point(train)
        for target, observed in train.targets.items():
            errors = observed - self._filled_point(train.inputs, target)
            self.offsets_[target] = self.fit_each(train.inputs, centred_offsets, errors)

    def quantiles(self, inputs: Inputs) -> Quantiles:
        return {
            target: self._filled_point(inputs, target)[:, None] + self.look_up(inputs, offsets)
            for target, offsets in self.offsets_.items()
        }

    def fit_each(self, inputs: Inputs, fit: Callable[..., np.ndarray], *columns: np.ndarray) -> np.ndarray:
        """`fit` on the columns' rows of each station and horizon: [station, horizon, value].

        Rows whose last column is missing are left out. The last station pools all, and stands in for one with few rows.
        """
        known = ~np.isnan(columns[-1])
        station, horizon = inputs.station_among(self.fitted_stations_), nearest(self.horizons_, inputs.rows.horizon)
        pooled = [fit(*(column[known & (horizon == h)] for column in columns)) for h in range(len(self.horizons_))]
        table = np.tile(pooled, (len(self.fitted_stations_) + 1, 1, 1))
        for cell, rows in pd.Series(known).groupby([station, horizon]).indices.items():
            if cell[0] >= 0 and len(rows := rows[known[rows]]) >= MIN_STATION_ROWS:
                table[cell] = fit(*(column[rows] for column in columns))
        return table

    def look_up(self, inputs: Inputs, table: np.ndarray) -> np.ndarray:
        """Each row's values in a table of `fit_each`."""
        station = inputs.station_among(self.fitted_stations_)
        weights = interpolation_weights(self.horizons_, inputs.rows.horizon)
        return np.sum([share[:, None] * table[station, h] for h, share in enumerate(weights.T)], axis=0)

    def _filled_point(self, inputs: Inputs, target: str) -> np.ndarray:
        point = self.point(inputs, target)
        return np.where(np.isnan(point), self.climate(inputs, target), point)

    def _fit_climate(self, train: Samples) -> None:
        table = train.inputs.keys().assign(hour=train.inputs.hour_of_day, **train.targets)
        table = table.drop_duplicates(["station", "valid_time"])
        self.stations_ = sorted(table.station.unique())
        for target in train.targets:
            pooled = table.groupby("hour")[target].median().reindex(range(24)).fillna(table[target].median())
            groups = table.groupby(["station", "hour"])[target]
            medians = groups.median().where(groups.count() >= MIN_VALUES_AN_HOUR).unstack()
            self.climate_[target] = np.vstack(
                [medians.reindex(self.stations_, columns=range(24)).fillna(pooled), pooled]
            )

    def climate(self, inputs: Inputs, target: str) -> np.ndarray:
        return self.climate_[target][inputs.station_among(self.stations_), inputs.hour_of_day]


class Climatology(Baseline):
    """The training median for the station and the hour of day."""

    def point(self, inputs: Inputs, target: str) -> np.ndarray:
        return self.climate(inputs, target)


class Persistence(Baseline):
    """The newest published observation."""

    needs_observations: ClassVar[bool] = True

    def point(self, inputs: Inputs, target: str) -> np.ndarray:
        return inputs.observed(target)


class Raw(Baseline):
    """The mean of the weather models' newest published runs; for power, of the curves fitted to them."""

    def point(self, inputs: Inputs, target: str) -> np.ndarray:
        return inputs.raw(target)


class RawEnsemble(Raw):
    """The members' own distribution of speeds. Without members it is `Raw`."""

    needs_ensemble: ClassVar[bool] = True

    def quantiles(self, inputs: Inputs) -> Quantiles:
        result, target = super().quantiles(inputs), WIND_SPEED.name
        if target not in result:
            return result
        low, median, high = (inputs.raw(name)[:, None] for name in QUANTILES)
        reach = NORMAL_SCORES / normal_scores(list(QUANTILES.values()))[-1]
        members = median + reach * np.where(reach < 0, median - low, high - median)
        return result | {target: np.where(np.isnan(members), result[target], members)}


class RescaledRaw(Baseline):
    """The raw forecast times the factor that gives the least absolute error in training."""

    factors_: dict[str, Array] = {}  # by target: [station, horizon, 1]

    def fit_point(self, train: Samples) -> None:
        for target, observed in train.targets.items():
            if target in COMPONENTS:
                self.factors_[target] = self.factors_[train.inputs.target.name]
            else:
                self.factors_[target] = self.fit_each(train.inputs, _best_factor, train.inputs.raw(target), observed)

    def point(self, inputs: Inputs, target: str) -> np.ndarray:
        return inputs.raw(target) * self.look_up(inputs, self.factors_[target])[:, 0]


def _best_factor(raw: np.ndarray, observed: np.ndarray) -> np.ndarray:
    raw, observed = raw[raw > 0], observed[raw > 0]
    return np.quantile(observed / raw, [0.5], weights=raw, method="inverted_cdf") if len(raw) else np.ones(1)


class VerifiedRatio(Baseline):
    """Each weather model's forecast times its ratio to the observations of the last month. It needs no training."""

    needs_observations: ClassVar[bool] = True

    guess_: FirstGuess = FirstGuess()

    def fit_point(self, train: Samples) -> None:
        self.guess_ = FirstGuess.fitted(train, is_scaled=True, reads_newest=False)

    def point(self, inputs: Inputs, target: str) -> np.ndarray:
        return self.guess_.of(inputs, [target])[:, 0]
