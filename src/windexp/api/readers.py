"""Reading a site's files into data frames, and taking such frames back in."""

import logging
from pathlib import Path
from typing import Any

import pandas as pd

from windexp.data.omissions import Omission
from windexp.data.readers.grids.reading import grid_files, read_grids
from windexp.data.readers.grids.settings import GridSettings
from windexp.data.readers.layout import Layout
from windexp.data.readers.power_units import STATED_UNITS, check_energy_is_hourly, merged_units, unit_of
from windexp.data.readers.reading import LAYOUT, Reading
from windexp.data.readers.table_files import find_files, labelled, read_table
from windexp.data.tables import KEYS, check_observed_columns, check_table
from windexp.data.targets import POWER
from windexp.errors import WindexpError, validated

log = logging.getLogger(__name__)

OMISSIONS = "windexp.omissions"  # in a frame's `attrs`: what reading left out
WIND_LEVEL = "windexp.wind_level"  # likewise: the arguments that chose it
NO_STATION = ""

type Table = pd.DataFrame | str | Path


def read_observations(source: Table, **settings: Any) -> pd.DataFrame:
    """Read observations into windexp's columns and units, with times in UTC. Power stays in its own unit.

    Parameters
    ----------
    source
        A table, workbook or archive, a pattern such as ``logger-*.csv``, or a data frame as the file has it.
    **settings
        Those of ``site.observations``: ``columns``, ``units``, ``timezone``, ``stamps``, ``format`` and the rest.

    Examples
    --------
    >>> logger = pd.DataFrame({"Stamp": ["2025-01-31 14:00"], "WS80": [36.0]})
    >>> columns = {"time": "Stamp", "wind_speed": "WS80"}
    >>> windexp.read_observations(logger, columns=columns, units="km/h", timezone="UTC+1")
                           time  wind_speed
    0 2025-01-31 13:00:00+00:00        10.0
    """
    return _read("observations", source, settings, None)


def read_forecasts(
    source: Table,
    stations: pd.DataFrame | None = None,
    height: float | None = None,
    grids: dict[str, Any] | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """Read archived forecasts into windexp's columns and units, with times in UTC.

    Parameters
    ----------
    source
        A CSV, Parquet, GRIB or NetCDF file, an export of Open-Meteo's previous runs, a pattern, or a data frame as
        the file has it.
    stations
        The stations table. A file without a station column is taken to be for its one station.
        A grid is read at each station's ``latitude`` and ``longitude``.
    height
        Of the sensor in metres, which chooses the wind level. By default that of the stations.
    grids
        The settings of ``site.grids``, for GRIB and NetCDF.
    **settings
        Those of ``site.forecasts``: as for `read_observations`, and ``model`` for a file that names none.

    Examples
    --------
    >>> runs = pd.DataFrame({"init_time": ["2025-01-31 00:00"], "lead_hours": [24], "wind_speed": [7.5]})
    >>> windexp.read_forecasts(runs, model="gfs").valid_time[0]
    Timestamp('2025-02-01 00:00:00+0000', tz='UTC')
    """
    table = _read("forecasts", source, settings, height, stations, validated(GridSettings, grids or {}))
    table.attrs[WIND_LEVEL] = wind_level_of(source) or {"height": height, "grids": grids or {}}
    if stations is not None and "station" not in table:
        if len(stations) != 1:
            raise WindexpError(
                "The forecasts have no station column. Add it, or give only the station that they are for."
            )
        table.insert(0, "station", str(stations.station.iloc[0]))
    return table


def _read(
    name: str,
    source: Table,
    settings: dict[str, Any],
    height: float | None,
    stations: pd.DataFrame | None = None,
    grids: GridSettings | None = None,
) -> pd.DataFrame:
    layout, omissions = validated(Layout, settings), list[Omission]()
    # A frame that these settings made is not converted again, as when a cell is run twice.
    table = in_our_form(
        name, source, Layout() if layout_of(source) == layout else layout, height, omissions, stations, grids
    )
    has_stations, power_units = "station" in table, merged_units([table])
    if name == "observations":
        check_observed_columns(table)
        if "wind_speed" not in table:
            unit_of(table, POWER.name)  # refuses files in different units
            check_energy_is_hourly(table, POWER.name)
    table = check_table(name, table if has_stations else table.assign(station=NO_STATION), omissions)
    for omission in omissions:
        log.warning(omission)
    table = table if has_stations else table.drop(columns="station")
    table.attrs[LAYOUT] = layout.model_dump(exclude_defaults=True)
    table.attrs[OMISSIONS] = omissions
    table.attrs |= {STATED_UNITS: power_units} if power_units else {}
    return table


def in_our_form(
    name: str,
    source: Table,
    layout: Layout,
    height: float | None,
    omissions: list[Omission],
    stations: pd.DataFrame | None = None,
    grids: GridSettings | None = None,
) -> pd.DataFrame:
    """A file or a frame as the layout reads it. It has yet to meet the contract of the table with this name."""
    if isinstance(source, str | Path):
        if not (files := find_files(Path.cwd(), name, str(source))):
            raise WindexpError(f"There is no file {source}. Correct the path of the {name}.")
        if name == "forecasts" and (files := grid_files(files)):
            return _from_grids(files, stations, layout, grids or GridSettings(), height)
        if height is None and stations is not None and "height" in stations:
            height = stations.height.max()
        return read_table(Path.cwd(), name, layout.model_copy(update={"file": str(source)}), height, omissions)
    if not isinstance(source, pd.DataFrame):
        raise WindexpError(f"The {name} are a {type(source).__name__}. Give a data frame or the path of a file.")
    omissions += [Omission(*omission) for omission in source.attrs.get(OMISSIONS, [])]
    if source.columns.has_duplicates:
        raise WindexpError(f"The {name} have two columns {source.columns[source.columns.duplicated()][0]}. Drop one.")
    skipped: list[Omission] = []
    cells = labelled(source)
    if name != "forecasts" or {"init_time", "valid_time"} <= set(cells):  # a time span can only serve as a lead
        cells = cells.select_dtypes(exclude="timedelta")
    table = Reading(layout, name, cells, skipped).table()
    table.attrs = {STATED_UNITS: units} if (units := merged_units([table])) else {}
    omissions += [omission._replace(subject=f"The {name} table") for omission in skipped]
    return table.assign(model=layout.model) if layout.model and "model" in KEYS[name] else table


def _from_grids(
    files: list[Path], stations: pd.DataFrame | None, layout: Layout, grids: GridSettings, height: float | None
) -> pd.DataFrame:
    if stations is None:
        stations = pd.DataFrame({"latitude": [float("nan")], "longitude": [float("nan")]})
    stations = in_our_form("stations", stations, Layout(), None, [])
    is_unnamed = "station" not in stations and len(stations) == 1
    stations = check_table("stations", stations.assign(station=NO_STATION) if is_unnamed else stations)
    table = read_grids(files, stations.assign(height=height) if height else stations, layout, grids)
    return table.drop(columns="station") if is_unnamed else table


def layout_of(source: Table) -> Layout | None:
    """How a reader made this frame, if one did."""
    return Layout(**source.attrs[LAYOUT]) if isinstance(source, pd.DataFrame) and LAYOUT in source.attrs else None


def wind_level_of(source: Table) -> dict[str, Any]:
    """The `height` and `grids` with which `read_forecasts` made this frame, if it did."""
    return source.attrs.get(WIND_LEVEL, {}) if isinstance(source, pd.DataFrame) else {}
