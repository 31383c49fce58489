"""Point forecasts that any model has to beat. Their bands come from their training errors."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from windexp.data.ensembles import QUANTILES
from windexp.data.wind import COMPONENTS
from windexp.models.base import Array, Forecaster, Quantiles, Training, interpolation_weights
from windexp.models.quantiles import NORMAL_SCORES, centred_offsets, normal_scores
from windexp.samples.inputs import Inputs, Samples

MIN_VALUES_AN_HOUR = 10


class Baseline(Forecaster):
    """Where its own forecast is missing, a baseline gives the climatology."""

    horizons_: list[int] = []
    stations_: list[str] = []
    climate_: dict[str, Array] = {}  # by target: [station, hour of day]; the last row pools all stations
    offsets_: dict[str, Array] = {}  # by target: [horizon, level]

    @abstractmethod
    def point(self, inputs: Inputs, target: str) -> np.ndarray: ...

    def fit_point(self, train: Samples) -> None:
        """Learn whatever `point` needs."""

    def fit(self, train: Samples, validation: Samples | None, training: Training) -> None:
        horizon = train.inputs.rows.horizon
        self.horizons_ = np.unique(horizon).tolist()
        self._fit_climate(train)
        self.fit_point(train)
        for target, observed in train.targets.items():
            errors = observed - self._filled_point(train.inputs, target)
            self.offsets_[target] = np.stack([centred_offsets(errors[horizon == h]) for h in self.horizons_])

    def quantiles(self, inputs: Inputs) -> Quantiles:
        weights = interpolation_weights(self.horizons_, inputs.rows.horizon)
        return {
            target: self._filled_point(inputs, target)[:, None] + weights @ offsets
            for target, offsets in self.offsets_.items()
        }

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
    """The mean of the weather models' newest published runs."""

    def point(self, inputs: Inputs, target: str) -> np.ndarray:
        return inputs.raw(target)


class RawEnsemble(Raw):
    """The members' own distribution of speeds. Without members it is `Raw`."""

    needs_ensemble: ClassVar[bool] = True

    def quantiles(self, inputs: Inputs) -> Quantiles:
        result, target = super().quantiles(inputs), inputs.target.name
        low, median, high = (inputs.raw(name)[:, None] for name in QUANTILES)
        reach = NORMAL_SCORES / normal_scores(list(QUANTILES.values()))[-1]
        members = median + reach * np.where(reach < 0, median - low, high - median)
        return result | {target: np.where(np.isnan(members), result[target], members)}


class RescaledRaw(Baseline):
    """The raw forecast times the factor that gives the least absolute error in training."""

    factors_: dict[str, Array] = {}  # by target: [horizon]

    def fit_point(self, train: Samples) -> None:
        horizon = train.inputs.rows.horizon
        for target, observed in train.targets.items():
            if target in COMPONENTS:
                self.factors_[target] = self.factors_[train.inputs.target.name]
                continue
            raw = train.inputs.raw(target)
            usable = (raw > 0) & ~np.isnan(observed)
            groups = [usable & (horizon == h) for h in self.horizons_]
            self.factors_[target] = np.array([_best_factor(raw[rows], observed[rows]) for rows in groups])

    def point(self, inputs: Inputs, target: str) -> np.ndarray:
        return inputs.raw(target) * np.interp(inputs.rows.horizon, self.horizons_, self.factors_[target])


def _best_factor(raw: np.ndarray, observed: np.ndarray) -> float:
    return float(np.quantile(observed / raw, 0.5, weights=raw, method="inverted_cdf")) if len(raw) else 1.0
