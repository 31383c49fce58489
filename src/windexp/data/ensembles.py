"""An ensemble is one weather model. Its members are exchangeable, so only their distribution is kept."""

import numpy as np
import pandas as pd

from windexp.data.wind import COMPONENTS, direction_from, with_components

MEMBER = "member"
SPREAD = "wind_speed_spread"
QUANTILES = {"wind_speed_p10": 0.1, "wind_speed_p50": 0.5, "wind_speed_p90": 0.9}
RUN_KEYS = ["station", "model", "init_time", "valid_time"]


def summarised(forecasts: pd.DataFrame) -> pd.DataFrame:
    """One row for all members of a checked table: the mean of each value, and the speed's spread and quantiles."""
    if MEMBER not in forecasts:
        return forecasts
    members = with_components(forecasts.drop(columns=MEMBER))
    groups = members.groupby(RUN_KEYS)
    summary = groups.mean()
    if "wind_direction" in forecasts:
        summary["wind_direction"] = direction_from(*(summary.pop(name) for name in COMPONENTS))
    counts = groups.wind_speed.count().to_numpy()
    if (counts > 1).any():
        speeds = members.wind_speed.to_numpy()
        in_order = speeds[np.lexsort((speeds, groups.ngroup()))]
        in_order = in_order[~np.isnan(in_order)]
        statistics = {name: _quantile(in_order, counts, level) for name, level in QUANTILES.items()}
        summary = pd.DataFrame(statistics | {SPREAD: groups.wind_speed.std()}, summary.index).combine_first(summary)
    return summary.sort_index(axis=1).reset_index()


def _quantile(sorted_speeds: np.ndarray, counts: np.ndarray, level: float) -> np.ndarray:
    """Of each group of speeds. At Blom's plotting positions, ten members give about the same as fifty."""
    rank = np.clip(level * (counts + 0.25) - 0.625, 0, np.maximum(counts - 1, 0))
    values = np.interp(np.cumsum(counts) - counts + rank, np.arange(len(sorted_speeds)), sorted_speeds)
    return np.where(counts > 1, values, np.nan)
