"""Seasons go by their months, which hold in either hemisphere."""

from collections import Counter

import pandas as pd

SEASONS = ("Dec-Feb", "Mar-May", "Jun-Aug", "Sep-Nov")


def season_of(times: pd.Series) -> pd.Series:
    return pd.Series(pd.Categorical.from_codes(times.dt.month % 12 // 3, SEASONS), times.index)


def days_by_season(times: pd.Series) -> dict[str, int]:
    """The days that have a target, in the order in which their seasons first come."""
    days = times.dt.floor("D").drop_duplicates().sort_values()
    return Counter(season_of(days))
