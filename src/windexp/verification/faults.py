"""The usual faults of wind data. Each is a suspicion: a sheltered sensor can be right and still look wrong."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from windexp.data.tables import Tables
from windexp.samples.asof import STUCK_HOURS, mean_of_present
from windexp.samples.history import History
from windexp.samples.hours import HOUR, to_times
from windexp.samples.split import Periods

SPIKE_JUMP = 15.0  # m/s above the readings around it
STUCK_IN_WIND_HOURS = 12
LEAST_FACTORS = {"km/h": 2.8, "knots": 1.67}  # below the units' own, as a site need not match its forecast
MIN_PAIRS = 24 * 14
MAX_SHIFT = 12
STRETCH_DAYS = 14
LEAD_JUMP = 0.2
LEAD_CHECK_ROWS = 3_000_000  # the first stations speak for all


class Suspicion(NamedTuple):
    kind: str
    subject: str  # a station or a weather model
    text: str


def find_faults(tables: Tables, history: History, splits: Sequence[Periods]) -> list[Suspicion]:
    """Observations are compared with forecasts only up to the start of a station's first test period."""
    asof = history.asof
    found = [Suspicion("impossible", subject, text) for subject, text in tables.masked]
    times, until = to_times(asof.hours), np.full(len(asof.stations), np.inf)
    for split in splits:
        until = np.fmin(until, np.where(split.stations("test", asof.stations.index), split.hours("test")[0], np.inf))
    forecast = mean_of_present(history.forecast_speeds)
    for position, station in enumerate(asof.stations.index):
        observed = pd.Series(asof.measured_speed[position], times)
        temperature = pd.Series(np.nan, times)
        if "temperature" in asof.observed_variables:
            temperature[:] = asof.grid[position, :, asof.observed_variables.index("temperature")]
        compared = asof.hours < until[position]
        pair = pd.Series(history.speed[position], times)[compared], pd.Series(forecast[position], times)[compared]
        checks = (
            _stuck(observed.dropna(), temperature),
            _spikes(observed.dropna()),
            _unit(*pair),
            _clock(*pair),
            _astray(*pair),
        )
        found += [Suspicion(kind, station, text) for check in checks for kind, text in check]
    return found + list(_changing_models(tables.forecasts.head(LEAD_CHECK_ROWS)))


def _stuck(speed: pd.Series, temperature: pd.Series) -> Iterator[tuple[str, str]]:
    starts = np.flatnonzero(speed.ne(speed.shift()))
    lengths = np.diff(starts, append=len(speed))
    long = lengths >= np.where(speed.to_numpy()[starts] > 0, STUCK_IN_WIND_HOURS, STUCK_HOURS)
    if long.any():
        start, length = max(zip(starts[long], lengths[long], strict=True), key=lambda run: run[1])
        first, last = speed.index[start], speed.index[start + length - 1]
        frozen = temperature[first:last].median() <= 1
        text = (
            f"reads {speed.iloc[start]:.1f} m/s without a change from {first:%Y-%m-%d %H:%M} to {last:%Y-%m-%d %H:%M}"
        )
        others = f", and sticks {long.sum() - 1} more time(s)" if long.sum() > 1 else ""
        yield "frozen" if frozen else "stuck", text + ", in frost" * bool(frozen) + others


def _spikes(speed: pd.Series) -> Iterator[tuple[str, str]]:
    around = speed.rolling(7, center=True, min_periods=3).median()
    if len(spikes := speed[(speed > around + SPIKE_JUMP) & (speed > 2 * around)]):
        yield "spike", f"has {len(spikes)} spike(s), up to {spikes.max():.1f} m/s at {spikes.idxmax():%Y-%m-%d %H:%M}"


def _unit(observed: pd.Series, forecast: pd.Series) -> Iterator[tuple[str, str]]:
    both = observed.notna() & forecast.notna()
    if both.sum() < MIN_PAIRS or not (ratio := observed[both].sum() / max(forecast[both].sum(), 1)):
        return
    factor = max(ratio, 1 / ratio)
    if unit := next((unit for unit, least in LEAST_FACTORS.items() if factor > least), None):
        cause = "the observations are" if ratio > 1 else "the sensor is sheltered, or the forecasts are"
        yield "unit", f"reads {ratio:.2f} times the forecast: perhaps {cause} in {unit}"


def _clock(observed: pd.Series, forecast: pd.Series) -> Iterator[tuple[str, str]]:
    """Without the mean daily cycles, whose phases differ at many sites for good reasons."""
    if (observed.notna() & forecast.notna()).sum() < MIN_PAIRS or observed.nunique() < 3 or forecast.nunique() < 3:
        return
    observed, forecast = (s - s.groupby(s.index.hour).transform("mean") for s in (observed, forecast))
    fit = pd.Series({hours: observed.corr(forecast.shift(hours)) for hours in range(-MAX_SHIFT, MAX_SHIFT + 1)}).fillna(
        0
    )
    # The end of an hour's mean lies half an hour after its middle, so a little lag is normal.
    if (best := int(fit.idxmax())) and fit[best] > 0.4 and fit[best] - fit[0] > (0.02 if best == 1 else 0.01):
        side = "later" if best > 0 else "earlier"
        yield "clock", f"sees the wind about {abs(best)} h {side} than the forecasts: check the time zones"


def _astray(observed: pd.Series, forecast: pd.Series) -> Iterator[tuple[str, str]]:
    window = 24 * STRETCH_DAYS
    if observed.count() < 4 * window:
        return
    fit = observed.rolling(window, min_periods=window // 2).corr(forecast).replace([np.inf, -np.inf], np.nan)
    astray = fit < min(0.3 * fit.median(), fit.median() - 0.4)
    if astray.sum() >= 24:
        stretch = astray[astray].groupby((~astray).cumsum()[astray]).apply(lambda hours: hours.index)
        longest = max(stretch, key=len)
        yield (
            "astray",
            f"does not follow the forecasts from about {longest[0] - window * HOUR:%Y-%m-%d} to {longest[-1]:%Y-%m-%d}",
        )


def _changing_models(forecasts: pd.DataFrame) -> Iterator[Suspicion]:
    """A model's mean speed for the same hours should not depend on how far ahead it was forecast."""
    day = (forecasts.valid_time - forecasts.init_time).dt.days.rename("day")
    for model, rows in forecasts.groupby("model"):
        by_day = rows.groupby(["station", "valid_time", day[rows.index]]).wind_speed.mean().unstack()
        for earlier, later in zip(by_day.columns, by_day.columns[1:], strict=False):
            pairs = by_day[[earlier, later]].dropna()
            before, after = pairs.mean()
            if (
                pairs.index.get_level_values("valid_time").nunique() >= MIN_PAIRS
                and abs(after - before) > LEAD_JUMP * before
            ):
                text = (
                    f"averages {before:.1f} m/s at day {earlier} and {after:.1f} at day {later}: it may be "
                    f"another model from day {later} on"
                )
                yield Suspicion("lead", model, text)
