"""The usual faults of wind data. Each is a suspicion: a sheltered sensor can be right and still look wrong."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from pydantic import BaseModel

from windexp.data.hours import to_times
from windexp.data.quality.agreement import Disagreement, station_disagreements
from windexp.data.quality.faults import NOT_TARGETS, within
from windexp.data.quality.left_out import LeftOut, by_model, by_station_and_kind
from windexp.data.tables import Tables
from windexp.data.targets import MARKS, WIND_SPEED
from windexp.samples.asof import mean_of_present
from windexp.samples.history import History
from windexp.samples.split import Periods

LEAST_FACTORS = {"km/h": 2.8, "knots": 1.67}  # below the units' own, as a site need not match its forecast
MIN_PAIRS = 24 * 14
MAX_SHIFT = 12
LEAD_JUMP = 0.2
LEAD_CHECK_ROWS = 3_000_000  # the first stations speak for all


class Suspicion(NamedTuple):
    kind: str
    subject: str  # a station or a weather model
    text: str


class InspectionRecord(BaseModel):
    """`inspect.json`."""

    format: int = 1
    site: str
    simulated: bool
    suspicions: list[dict[str, str]]
    left_out: LeftOut
    coverage_by_month: dict[str, dict[str, float]]
    coverage_by_day_ahead: dict[str, dict[int, float]]
    credits: tuple[str, ...]


def find_faults(tables: Tables, history: History, splits: Sequence[Periods]) -> list[Suspicion]:
    """What the quality step found, and further suspicions. No figure of fit comes from a station's test period."""
    asof = history.asof
    found = [Suspicion(omission.kind, omission.subject, omission.text) for omission in tables.omissions]
    faults = [fault for fault in asof.quality.sensor_faults if fault.kind in NOT_TARGETS and fault.kind not in MARKS]
    found += [Suspicion(fault.kind, fault.station, text) for fault, text in by_station_and_kind(faults)]
    found += [
        Suspicion("astray", stretch.dates.station or "", stretch.describe()) for stretch in disagreements(history)
    ]
    found += [Suspicion("run", model, text) for model, text in by_model(asof.quality.bad_runs)]
    times, until = to_times(asof.hours), np.full(len(asof.stations), np.inf)
    for split in splits:
        until = np.fmin(until, np.where(split.stations("test", asof.stations.index), split.hours("test")[0], np.inf))
    forecast = mean_of_present(history.forecast_speeds)
    for position, station in enumerate(asof.stations.index):
        compared = asof.hours < until[position]
        pair = pd.Series(history.speed[position], times)[compared], pd.Series(forecast[position], times)[compared]
        unit = _unit(*pair) if asof.schema.target is WIND_SPEED else ()  # a fitted power curve is in the meter's unit
        found += [Suspicion(kind, station, text) for kind, text in (*unit, *_clock(*pair))]
    return found + list(_changing_models(tables.forecasts.head(LEAD_CHECK_ROWS)))


def disagreements(history: History) -> list[Disagreement]:
    """In the whole record, but for the dates that the user has accepted."""
    asof, forecast, found = history.asof, mean_of_present(history.forecast_speeds), list[Disagreement]()
    for position, station in enumerate(asof.stations.index):
        observed = asof.truth(asof.schema.target.name, np.array(position), asof.hours)
        observed = np.where(within(asof.schema.quality.accept, station, asof.hours), np.nan, observed)
        faults = [fault for fault in asof.quality.sensor_faults if fault.station == station]
        as_wind = WIND_SPEED.typical / asof.schema.target.typical  # the check's limits are in m/s
        found += station_disagreements(station, asof.hours, as_wind * observed, as_wind * forecast[position], faults)
    return found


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
