"""Days or weeks in which a station's observations have stopped following the forecasts.

They may be the sensor's fault or the weather models', so they are never dropped without the user's word: that would
flatter the score. The result holds dates and no measure of fit, so it may cover a test period that is still closed.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from windexp.data.quality.faults import GROSS_HOURS, DateRange, SensorFault, joined, merged, spells

LEAST_DAYS = 60
# Days in a window, and how far its correlation must lie below the station's usual one. Weather alone does the rest.
WINDOWS = {14: 0.5, 21: 0.4, 28: 0.33}
MOST_SHARE_OF_USUAL = 0.3
SHIFT_HOURS = (-48, -24, -12, -9, -6, 6, 9, 12, 24, 48)
SHIFTED_WINDOW_DAYS, SHIFTED_GAIN, LEAST_SHIFTED_FIT = 14, 0.3, 0.6
LEAST_OVERLAP_HOURS = 4 * 24  # the dates of a long stretch are known only to within some days


class Disagreement(NamedTuple):
    dates: DateRange
    symptom: str

    def reaches_into(self, start: int, end: int) -> bool:
        """By four days or half of its length, for the hours from `start` up to but without `end`."""
        first, stop = self.dates.first, self.dates.last + 1
        return min(stop, end) - max(first, start) >= min(LEAST_OVERLAP_HOURS, (stop - first) / 2)

    def describe(self) -> str:
        """What follows the station's name in a sentence."""
        first, last = str(self.dates.model_copy(update={"station": None})).split("/")
        return f"{self.symptom} from about {first} to {last}"


def station_disagreements(
    station: str, hours: np.ndarray, observed: np.ndarray, forecast: np.ndarray, faults: list[SensorFault]
) -> Iterator[Disagreement]:
    """For series on an hourly grid of whole days, and the station's faults. No two of the stretches overlap."""
    stretches = list(_stretches(station, hours, observed, forecast, faults))
    for dates in merged(stretch.dates for stretch in stretches):
        parts = [stretch for stretch in stretches if dates.first <= stretch.dates.first <= dates.last]
        most = 2 * (dates.last - dates.first) / 3  # the first part that covers this much names the whole
        yield Disagreement(dates, max(parts, key=lambda part: min(part.dates.last - part.dates.first, most)).symptom)


def _stretches(
    station: str, hours: np.ndarray, observed: np.ndarray, forecast: np.ndarray, faults: list[SensorFault]
) -> Iterator[Disagreement]:
    """The rescalings come first, as they say most about the cause."""

    def found(first: int, last: int, symptom: str) -> Disagreement:
        return Disagreement(DateRange(station=station, first=first // 24 * 24, last=last // 24 * 24 + 23), symptom)

    for fault in joined(faults):
        if fault.is_suspect_rescaling and not _is_mostly_left_out(fault, faults):
            yield found(fault.first, fault.last, f"reads {fault.size:.1f} times its usual speed")
    if (~np.isnan(observed + forecast)).sum() < 12 * LEAST_DAYS:
        return
    # Ranks keep one storm from deciding a whole window.
    observed, forecast = (pd.Series(values).rank(pct=True).to_numpy() - 0.5 for values in (observed, forecast))
    sums = _daily_sums(observed, forecast)
    astray, shifted = np.zeros((2, len(sums)), bool)
    for days, drop in WINDOWS.items():
        if (fit := _correlation(sums, days)).notna().any():
            is_low = fit < min(MOST_SHARE_OF_USUAL * fit.median(), fit.median() - drop)
            astray |= _days_of(_sudden(is_low, fit, days, drop), days)
    fit = _correlation(sums, SHIFTED_WINDOW_DAYS)
    for shift in SHIFT_HOURS:
        shifted_fit = _correlation(_daily_sums(observed, np.roll(forecast, shift)), SHIFTED_WINDOW_DAYS)
        is_better = (shifted_fit > fit + SHIFTED_GAIN) & (shifted_fit > LEAST_SHIFTED_FIT)
        shifted |= _days_of(is_better & (fit < fit.median() - SHIFTED_GAIN), SHIFTED_WINDOW_DAYS)
    distance = sums.distance / sums["count"].where(sums["count"] > 0)
    for first, last in spells(astray | shifted):
        symptom = "is hours ahead of or behind" if shifted[first : last + 1].any() else "does not follow"
        for start, end in _worst_days(distance.loc[first:last].dropna(), distance.median()):
            yield found(hours[24 * start], hours[24 * end], f"{symptom} the forecasts")


def _is_mostly_left_out(rescaling: SensorFault, faults: list[SensorFault]) -> bool:
    """A sensor looks rescaled until it is known to be stuck, and then there is nothing left to rule on."""
    left_out = joined([fault._replace(kind="stuck") for fault in faults if fault.kind in ("stuck", "frozen")])
    hours = sum(max(min(fault.last, rescaling.last) - max(fault.first, rescaling.first), 0) for fault in left_out)
    return rescaling.last - rescaling.first - hours < min(GROSS_HOURS, hours)


def _worst_days(distance: pd.Series, usual: float) -> Iterator[tuple[int, int]]:
    """The windows reach past a fault at both ends. This is the stretch within them that lies furthest off."""
    excess = np.append(0, (distance - (usual + distance.mean()) / 2).cumsum())
    end = int((excess - np.minimum.accumulate(excess)).argmax())
    if end:
        yield distance.index[excess[:end].argmin()], distance.index[end - 1]


def _daily_sums(x: np.ndarray, y: np.ndarray) -> pd.DataFrame:
    paired = ~np.isnan(x + y)
    x, y = np.where(paired, x, 0), np.where(paired, y, 0)
    terms = {"count": paired, "x": x, "y": y, "xx": x * x, "yy": y * y, "xy": x * y, "distance": np.abs(x - y)}
    return pd.DataFrame({name: values.reshape(-1, 24).sum(axis=1) for name, values in terms.items()})


def _correlation(daily_sums: pd.DataFrame, days: int) -> pd.Series:
    """Over the window that ends on each day. Missing where it has under three quarters of the usual hours."""
    sums = daily_sums.rolling(days).sum()
    usual_count = days * daily_sums["count"][daily_sums["count"] > 0].median()
    mean = sums.div(sums["count"].where(sums["count"] >= 0.75 * usual_count), axis=0)
    variances = (mean.xx - mean.x**2) * (mean.yy - mean.y**2)
    return (mean.xy - mean.x * mean.y) / np.sqrt(variances.where(variances > 1e-9))


def _sudden(is_low: pd.Series, fit: pd.Series, days: int, drop: float) -> pd.Series:
    """Without the spells that the fit only drifts into and out of, as it does in a season of light, local winds."""
    sudden = is_low.copy()
    for first, last in spells(is_low.to_numpy()):
        around = fit.reindex([first - days, last + days]).max()
        sudden.iloc[first : last + 1] = not around - fit.iloc[first : last + 1].min() < drop
    return sudden


def _days_of(is_bad: pd.Series, days: int) -> np.ndarray:
    """The days of the bad windows."""
    covered = np.zeros(len(is_bad), bool)
    for first, last in spells(is_bad.to_numpy()):
        covered[first - days + 1 : last + 1] = True
    return covered
