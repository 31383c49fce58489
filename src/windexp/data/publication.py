"""How long after its `init_time` a forecast is published at the earliest.

Open-Meteo's previous runs are stored with an `init_time` that is only a bound. A value can mix in a run from 5 h after
it, or from 11 h after it if the model is stored in steps of six hours, and that run takes up to 9 h to be published.
"""

import numpy as np
import pandas as pd

from windexp.data.omissions import are_few
from windexp.errors import WindexpError

COLUMN = "least_delay_hours"
LEAST_DELAY_HOURS, SIX_HOURLY_DELAY_HOURS = 14, 20
SIX_HOURLY_MODELS = ("aifs", "aigfs", "aigefs", "graphcast", "hgefs", "jma_gsm")
FINER_MODELS = ("ifs", "icon", "gfs", "arpege", "arome", "gem", "hrrr", "nbm", "ukmo", "dmi", "knmi", "metno", "msm")
OPEN_METEO_NAMES = ("best_match", "seamless", "meteo", "ecmwf", "previous", *FINER_MODELS, *SIX_HOURLY_MODELS)
SAMPLED_ROWS = 200_000


def previous_runs_delay(model: str) -> int:
    """A model that is not known by its name may be a six-hourly one."""
    name = model.lower()
    is_finer = any(part in name for part in FINER_MODELS) and not any(part in name for part in SIX_HOURLY_MODELS)
    return LEAST_DELAY_HOURS if is_finer else SIX_HOURLY_DELAY_HOURS


def marked_as_previous_runs(forecasts: pd.DataFrame) -> pd.DataFrame:
    delays = {model: previous_runs_delay(model) for model in forecasts.model.unique()}
    return forecasts.assign(**{COLUMN: forecasts.model.map(delays).astype(float)})


def least_delays(forecasts: pd.DataFrame) -> dict[str, float]:
    """By weather model: what the table's column says or, without one, what the shape of its rows shows."""
    if COLUMN in forecasts:
        return forecasts.groupby("model")[COLUMN].max().dropna().to_dict()
    if len(forecasts) > SAMPLED_ROWS:
        # At random, as every third row would hold only a third of the hours of the day.
        forecasts = forecasts.iloc[np.random.default_rng(0).integers(len(forecasts), size=SAMPLED_ROWS)]
    by_model = forecasts.groupby("model")
    return {model: previous_runs_delay(model) for model, rows in by_model if _are_previous_runs(model, rows)}


def _are_previous_runs(model: str, rows: pd.DataFrame) -> bool:
    """No weather model starts at every hour of the day and reports only whole days ahead."""
    lead = rows.valid_time - rows.init_time
    if not are_few((lead.dt.seconds != 0).sum(), len(lead)) or rows.init_time.dt.hour.nunique() <= 12:
        return False
    # A reference sensor that is dated a day early, to stand in for a forecast, has the same shape as day 1 alone.
    is_open_meteo = any(part in model.lower() for part in OPEN_METEO_NAMES)
    days = set(lead.dt.days.unique())
    return days != {0} and (days != {1} or is_open_meteo)


def check_delay(least: dict[str, float], delay_hours: float) -> None:
    model = max(least, key=least.__getitem__, default=None)
    if model is not None and delay_hours < least[model]:
        raise WindexpError(
            f"The runs of {model} are not published until {least[model]:g} h after their stored start, as is so with "
            f"Open-Meteo's previous runs. Set site.delay_hours to {least[model]:g} or more."
        )
