"""Making a site's three tables from those that the user has."""

from collections.abc import Sequence

import pandas as pd

from windexp.data.omissions import Omission, usual_names
from windexp.data.power import in_one_unit
from windexp.data.readers.power_units import STATED_UNITS
from windexp.data.tables import Tables
from windexp.data.targets import CAPACITY
from windexp.errors import WindexpError


def assembled(
    observations: pd.DataFrame,
    forecasts: pd.DataFrame,
    stations: pd.DataFrame | None,
    site_name: str,
    omissions: Sequence[Omission],
    station: str | None = None,
    height: float | None = None,
    capacity: float | None = None,
) -> Tables:
    """A table without a station column is for `station`, for the one that the others name, or else for the site."""
    given = [table for table in (stations, observations, forecasts) if table is not None]
    if unnamed := [table for table in given if "station" not in table]:
        station = station or _only_station(given) or site_name
        for table in unnamed:
            table["station"] = station
    if stations is None:
        stations = pd.DataFrame({"station": list(usual_names(observations) | usual_names(forecasts))})
    if capacity is not None:
        stations = _with_capacity(stations, capacity)
    observations, stations = in_one_unit(observations, stations)
    return Tables.checked(observations, forecasts, stations.assign(height=height) if height else stations, omissions)


def _with_capacity(stations: pd.DataFrame, capacity: float) -> pd.DataFrame:
    if len(stations) > 1:
        raise WindexpError(
            f"site.capacity is for one station, and this site has {len(stations)}. "
            "Unset it, and give a stations table with station and capacity."
        )
    stations = stations.assign(**{CAPACITY: capacity})
    stations.attrs.pop(STATED_UNITS, None)  # the setting is in the unit of the power, whatever the table stated
    return stations


def placed(
    observations: pd.DataFrame, stations: pd.DataFrame | None, name: str, position: dict[str, float]
) -> pd.DataFrame:
    """The stations table, or one made for the observations. `name` is for a station that no table names."""
    if stations is None or "station" not in stations:
        names = sorted(map(str, usual_names(observations))) if "station" in observations else [name]
        if stations is None:
            stations = pd.DataFrame({"station": names})
        else:
            stations = stations.assign(station=_only_station([observations]) or name)
    if position and len(stations) > 1:
        raise WindexpError(
            f"site.latitude and site.longitude place one station, and this site has {len(stations)}. "
            "Unset them, and give a stations table with station, latitude and longitude."
        )
    return stations.assign(**position)


def _only_station(tables: list[pd.DataFrame]) -> str | None:
    named = {str(name) for table in tables if "station" in table for name in usual_names(table)}
    if len(named) > 1:
        raise WindexpError(
            f"One table lacks the column station, and the others name {len(named)} stations. "
            "Add the column, or say with site.station which one it is for."
        )
    return min(named, default=None)
