"""Running summaries of the observations and of verified forecast errors.

Each is a series on the hourly grid whose value at an hour depends only on the `MEMORY_HOURS` up to that hour,
and only on the readings that were trusted at that hour.
"""

from functools import cached_property

import numpy as np
import scipy

from windexp.samples.asof import AsOf, mean_of_present

MEMORY_DAYS = 90
MEMORY_HOURS = 24 * MEMORY_DAYS
HALF_LIFE_DAYS = (1, 7, 30)
HOURLY_HALF_LIFE_DAYS = (7, 30)


def fading_sum(values: np.ndarray, half_life: float, window: int, lifetime: np.ndarray) -> np.ndarray:
    """The exponentially weighted sum of the last `window` steps along axis 1.

    A value leaves the sum after its `lifetime` in steps, if that is shorter. `lifetime` lacks the values' last axis.
    """
    keep, is_short = 0.5 ** (1 / half_life), lifetime < window
    lasting = np.where(is_short[..., None], 0, values) if is_short.any() else values
    total = scipy.signal.lfilter([1], [1, -keep], lasting, axis=1)
    total[:, window:] -= keep**window * total[:, :-window]
    if is_short.any():
        changes = values - lasting
        station, step, *others = np.nonzero(is_short)
        end = step + lifetime[is_short]
        ends = end < values.shape[1]
        faded = values[is_short] * keep ** lifetime[is_short][:, None]
        np.subtract.at(changes, tuple(index[ends] for index in (station, end, *others)), faded[ends])
        total += scipy.signal.lfilter([1], [1, -keep], changes, axis=1)
    # Rounding removes the trace that steps before the window leave in floating point.
    return total.round(8).astype(np.float32) + 0.0


class History:
    def __init__(self, asof: AsOf) -> None:
        self.asof = asof
        self.speed = asof.grid[..., asof.observed_variables.index(asof.schema.target.name)]

    @cached_property
    def forecast_speeds(self) -> np.ndarray:
        """What each weather model said of each hour, as published by that hour: [model, station, hour]."""
        station, hour = np.indices(self.speed.shape).reshape(2, -1)
        hour = hour + self.asof.start
        return self.asof.speeds(station, hour, hour).reshape(-1, *self.speed.shape)

    @cached_property
    def usual_ratio(self) -> np.ndarray:
        """By station: what a verified ratio falls back to when there are few observations."""
        return np.array([self.asof.schema.usual_ratios.get(name, 1.0) for name in self.asof.stations.index])

    @cached_property
    def error(self) -> np.ndarray:
        """Observed minus mean forecast speed: [station, hour]."""
        return self.speed - mean_of_present(self.forecast_speeds)

    def _pairs(self, forecast: np.ndarray) -> np.ndarray:
        """Observed speed, forecast speed, absolute error and 1 where both are known, else zeros."""
        pairs = np.stack([self.speed, forecast, np.abs(self.speed - forecast), np.ones_like(self.speed)], axis=-1)
        return np.where(np.isnan(pairs[..., 2:3]), 0, pairs)

    @cached_property
    def verified(self) -> dict[int, np.ndarray]:
        """Fading sums of the pairs, by half-life in days."""
        pairs = self._pairs(mean_of_present(self.forecast_speeds))
        return {days: fading_sum(pairs, 24 * days, MEMORY_HOURS, self.asof.lifetime) for days in HALF_LIFE_DAYS}

    @cached_property
    def verified_by_hour(self) -> dict[int, np.ndarray]:
        """As `verified`, but each hour sums only the same hour of earlier days."""
        pairs = self._pairs(mean_of_present(self.forecast_speeds))
        by_day = pairs.reshape(len(pairs), -1, 24, 4)
        lifetime = np.ceil(self.asof.lifetime / 24).astype(int).reshape(by_day.shape[:-1])
        return {
            days: fading_sum(by_day, days, MEMORY_DAYS, lifetime).reshape(pairs.shape) for days in HOURLY_HALF_LIFE_DAYS
        }

    @cached_property
    def verified_by_model(self) -> list[np.ndarray]:
        return [
            fading_sum(self._pairs(speeds), 24 * 30, MEMORY_HOURS, self.asof.lifetime)
            for speeds in self.forecast_speeds
        ]

    @cached_property
    def daily_means(self) -> np.ndarray:
        """The mean of each observed variable over the last 24 hours: [station, hour, variable]."""
        asof, means = self.asof, np.empty(self.asof.grid.shape, np.float32)
        for variables, lifetime in ((asof.is_judged, asof.lifetime), (~asof.is_judged, np.full(asof.expiry.shape, 24))):
            values = asof.grid[..., variables]
            count = fading_sum((~np.isnan(values)).astype(float), np.inf, 24, lifetime)
            total = fading_sum(np.nan_to_num(values), np.inf, 24, lifetime)
            means[..., variables] = total / np.where(count > 0, count, np.nan)
        return means

    @cached_property
    def channels(self) -> np.ndarray:
        """What a sequence holds at each hour: filled observations, verified error and their missing flags."""
        values = np.concatenate([self.asof.filled, self.error[..., None]], axis=-1)
        missing = np.isnan(np.concatenate([self.asof.grid, self.error[..., None]], axis=-1))
        return np.concatenate([values, missing], axis=-1, dtype=np.float32)

    def without_wind(self, channels: np.ndarray) -> np.ndarray:
        """Rows of `channels` as they would be had the wind not been observed."""
        is_judged = np.append(self.asof.is_judged, True)
        absent = np.repeat(np.array([np.nan, 1], np.float32), len(is_judged))
        return np.where(np.tile(is_judged, 2), absent, channels)
