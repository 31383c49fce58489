"""How long after its `init_time` a forecast is published at the earliest.

Open-Meteo's previous runs are stored with an `init_time` that is only a bound. A value can mix in a run from 5 h after
it, or from 11 h after it if the model is stored in steps of six hours, and that run takes up to 9 h to be published.

Its single runs have exact starts and are published within 8 h. A site has one delay, which the previous runs set at
24 h, so single runs are dated 16 h early when they are read: the run of 2 June 00:00 gets the `init_time` 1 June 08:00,
and is used from 2 June 08:00. A table that misses this step only uses them later.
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
SINGLE_RUNS_MODEL = "ecmwf_ifs_single_runs"
# ECMWF sends the last step of a run 7:34 h after its start, and Open-Meteo's servers take some minutes more.
SINGLE_RUNS_DELAY_HOURS, SINGLE_RUNS_STEP_HOURS = 8, 6
BACKDATED_DELAY_HOURS = 24


def previous_runs_delay(model: str) -> int:
    """A model that is not known by its name may be a six-hourly one."""
    name = model.lower()
    is_finer = any(part in name for part in FINER_MODELS) and not any(part in name for part in SIX_HOURLY_MODELS)
    return LEAST_DELAY_HOURS if is_finer else SIX_HOURLY_DELAY_HOURS


def marked_as_previous_runs(forecasts: pd.DataFrame) -> pd.DataFrame:
    delays = {model: previous_runs_delay(model) for model in forecasts.model.unique()}
    return forecasts.assign(**{COLUMN: forecasts.model.map(delays).astype(float)})


def on_one_delay(fetched: pd.DataFrame) -> pd.DataFrame:
    """Fetched previous runs and single runs, dated and marked so that one delay serves both."""
    is_single = fetched.model == SINGLE_RUNS_MODEL
    early = fetched.init_time - pd.Timedelta(hours=BACKDATED_DELAY_HOURS - SINGLE_RUNS_DELAY_HOURS)
    marked = marked_as_previous_runs(fetched).assign(init_time=fetched.init_time.mask(is_single, early))
    return marked.assign(**{COLUMN: marked[COLUMN].mask(is_single, BACKDATED_DELAY_HOURS)})


def least_delays(forecasts: pd.DataFrame) -> dict[str, float]:
    """By weather model: what the table's column says or, without one, what the shape of its rows shows."""
    if COLUMN in forecasts:
        return forecasts.groupby("model")[COLUMN].max().dropna().to_dict()
    if len(forecasts) > SAMPLED_ROWS:
        # At random, as every third row would hold only a third of the hours of the day.
        forecasts = forecasts.iloc[np.random.default_rng(0).integers(len(forecasts), size=SAMPLED_ROWS)]
    by_model = forecasts.groupby("model")
    return {model: delay for model, rows in by_model if (delay := _delay_by_shape(model, rows))}


def _delay_by_shape(model: str, rows: pd.DataFrame) -> int | None:
    if model == SINGLE_RUNS_MODEL:
        is_backdated = (rows.init_time.dt.hour % SINGLE_RUNS_STEP_HOURS != 0).any()
        return BACKDATED_DELAY_HOURS if is_backdated else SINGLE_RUNS_DELAY_HOURS
    return previous_runs_delay(model) if _are_previous_runs(model, rows) else None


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
        kind = "single" if model == SINGLE_RUNS_MODEL else "previous"
        raise WindexpError(
            f"The runs of {model} are not published until {least[model]:g} h after their stored start, as is so with "
            f"Open-Meteo's {kind} runs. Set site.delay_hours to {least[model]:g} or more."
        )
