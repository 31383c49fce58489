"""Many scored hours, summarised by day."""

from collections.abc import Iterable, Sequence
from itertools import groupby

import numpy as np
import pandas as pd

from windexp.samples.horizons import FEW_HORIZONS

DAY_AHEAD = "day ahead"


def lead_groups(horizons: Iterable[int], day_ahead: bool = False) -> dict[str, list[int]]:
    """The horizons under each heading of a table: `+24 h` for a few, `+1 to +24 h` for many, or `day ahead`."""
    hours = sorted(set(map(int, horizons)))
    if day_ahead:
        return {DAY_AHEAD: hours}
    if len(hours) <= FEW_HORIZONS:
        return {f"+{hour} h": [hour] for hour in hours}
    days = [list(day) for _, day in groupby(hours, lambda hour: (hour - 1) // 24)]
    return {f"+{day[0]} to +{day[-1]} h" if len(day) > 1 else f"+{day[0]} h": day for day in days}


def with_lead(table: pd.DataFrame, day_ahead: bool = False) -> pd.DataFrame:
    """Add `ahead`, the heading of each row's horizon."""
    groups = lead_groups(table.horizon.unique(), day_ahead)
    headings = {hour: heading for heading, hours in groups.items() for hour in hours}
    return table.assign(ahead=pd.Categorical(table.horizon.map(headings), list(groups), ordered=True))


def by_lead(scores: pd.DataFrame, by: Sequence[str], day_ahead: bool = False) -> pd.DataFrame:
    """From scores by horizon to scores by `ahead`, in which every target counts the same."""
    table = with_lead(scores, day_ahead)
    values = table.select_dtypes("number").drop(columns=["horizon", "targets"])
    squared, keys = values.filter(like="rmse").columns, [table[column] for column in (*by, "ahead")]
    values[squared] **= 2
    weights = values.notna().mul(table.targets, axis=0)
    means = (values * weights).groupby(keys, observed=True).sum() / weights.groupby(keys, observed=True).sum()
    means[squared] = np.sqrt(means[squared])
    if "gain" in means:
        means["gain"] = 1 - means.mae / means.raw_mae.where(means.raw_mae > 0)
    return means.assign(targets=table.targets.groupby(keys, observed=True).sum()).reset_index()
