"""Open-Meteo's Previous Runs format, as the service answers and as users save it.

A value of `_previous_dayN` comes from a run that started at least N days before its valid time. It is stored with
that bound as its init_time. Day 0 is close to an analysis, and is never read.
"""

import json
import math
import re
from collections.abc import Iterable
from typing import Any

import pandas as pd

from windexp.data.omissions import Omission
from windexp.data.publication import marked_as_previous_runs
from windexp.data.readers.cells import parse_numbers, parse_times
from windexp.data.readers.delimited import read_delimited
from windexp.data.readers.labels import split_unit
from windexp.data.readers.layout import Layout
from windexp.data.readers.units import to_standard_unit
from windexp.data.tables import DEFAULT_SENSOR_HEIGHT
from windexp.errors import WindexpError

COLUMN = re.compile(r"(?P<variable>.+)_previous_day(?P<day>[1-7])(?:_(?P<model>.+))?")
TIME_NAMES = ("time", "datetime", "date", "timestamp", "valid_time")
VARIABLES = {
    "wind_gusts_10m": "wind_gust",
    "temperature_2m": "temperature",
    "relative_humidity_2m": "humidity",
    "pressure_msl": "pressure",
    "precipitation": "precipitation",
    "cloud_cover": "cloud_cover",
    "shortwave_radiation": "radiation",
}


def nearest_level(levels: Iterable[int], height: float | None) -> int:
    """Wind grows about with the logarithm of the height, so that is the distance."""
    sensor = height if height and height > 0 else DEFAULT_SENSOR_HEIGHT  # a blank cell is NaN
    return min(levels, key=lambda level: abs(math.log(level / sensor)))


def is_export(text: str) -> bool:
    start = text[:100_000].lower()
    return "utc_offset_seconds" in start or bool(re.search(r"previous[_ ]day", start))


def hourly_columns(answer: Any) -> tuple[pd.DataFrame, pd.Series]:
    """Columns labelled `name(unit)`, and their times. Raises KeyError, TypeError or ValueError for another form."""
    units = answer["hourly_units"]
    wide = pd.DataFrame(answer["hourly"])
    time = wide.pop("time")
    if units.get("time") == "unixtime":
        valid = pd.to_datetime(time, unit="s", utc=True)
    else:
        valid = pd.to_datetime(time, format="ISO8601", utc=True) - pd.Timedelta(seconds=answer["utc_offset_seconds"])
    return wide.astype(float).rename(columns=lambda name: f"{name}({units[name]})"), valid


def from_json(answer: Any, model: str, height: float | None) -> pd.DataFrame:
    return _to_table(*hourly_columns(answer), model, height, Layout())


def _without_undefined(wide: pd.DataFrame) -> pd.DataFrame:
    """A variable that the model lacks, such as a wind level, is exported as an empty column with this unit."""
    return wide[[label for label in wide if not (label.endswith("(undefined)") and wide[label].isna().all())]]


def read_export(
    text: str, layout: Layout, stem: str, height: float | None, omissions: list[Omission] | None
) -> pd.DataFrame:
    model = layout.model or stem
    if text.lstrip().startswith(("{", "[")):
        try:
            answer = json.loads(text)
            if isinstance(answer, list):
                _check_one_location(len(answer))
                answer = answer[0]
            wide, valid = hourly_columns(answer)
            table = _to_table(_without_undefined(wide), valid, model, height, Layout())
        except KeyError, TypeError, ValueError, IndexError:
            raise WindexpError("not an Open-Meteo answer with hourly values. Export it again.") from None
    else:
        table = _from_csv(text, layout, model, height, omissions)
    if table.empty:
        raise WindexpError(
            "no column such as wind_speed_10m_previous_day1 has values. Export from the Previous Runs API: "
            "without that suffix the values are not forecasts made ahead."
        )
    return marked_as_previous_runs(table)


def _check_one_location(count: int) -> None:
    if count > 1:
        raise WindexpError(f"the export holds {count} locations. Export one location for each site.")


def _from_csv(
    text: str, layout: Layout, model: str, height: float | None, omissions: list[Omission] | None
) -> pd.DataFrame:
    wide = read_delimited(
        text, lambda name: name in TIME_NAMES or bool(COLUMN.fullmatch(name)), "time", omissions=omissions
    )
    _check_one_location(wide.location_id.nunique() if "location_id" in wide else 1)
    time = next((wide[name] for name in wide if split_unit(name)[0] in TIME_NAMES), None)
    if time is None or wide.empty:
        raise WindexpError("there are no rows with a time column. Export it again.")
    time = time.dropna()
    above = "\n".join(text.split("\n", wide.index[0])[: wide.index[0] - 2])
    zone = layout.timezone
    if "utc_offset_seconds" in above.lower():
        # One offset holds for the whole export, whatever the clocks did.
        offset = read_delimited(above, "utc_offset_seconds".__eq__, "utc_offset_seconds").utc_offset_seconds
        minutes = int(parse_numbers(offset).iloc[0]) // 60
        zone = f"UTC{'-' if minutes < 0 else '+'}{abs(minutes) // 60}:{abs(minutes) % 60:02d}"
    unstated = (
        [] if zone or time.str.contains(r"(?:Z|[+-]\d\d:\d\d)$").all() else ["site.forecasts.timezone (such as UTC+1)"]
    )
    if not layout.unit_of("wind_speed") and any(
        name.startswith("wind_speed") and not split_unit(name)[1] for name in wide
    ):
        unstated.append("site.forecasts.units (Open-Meteo's default is km/h)")
    if unstated:
        raise WindexpError(f"this Open-Meteo export does not say all that is needed. Set {' and '.join(unstated)}.")
    values = {
        name: parse_numbers(wide[name][time.index], omissions) for name in wide if COLUMN.fullmatch(split_unit(name)[0])
    }
    valid = parse_times(time, layout.date_order, zone, omissions=omissions)
    return _to_table(_without_undefined(pd.DataFrame(values)), valid, model, height, layout)


def _to_table(wide: pd.DataFrame, valid: pd.Series, model: str, height: float | None, layout: Layout) -> pd.DataFrame:
    found = [(label, COLUMN.fullmatch(split_unit(label)[0])) for label in wide]
    columns = [
        (label, match["model"] or model, int(match["day"]), match["variable"]) for label, match in found if match
    ]
    parts: dict[tuple[str, int], dict[str, pd.Series]] = {}
    # Empty columns count in choosing the wind level: a gap in it must not be filled from another height.
    for label, own_model, day, variable in (column for column in columns if wide[column[0]].notna().any()):
        name = our_names([v for _, m, _, v in columns if m == own_model], height).get(variable, variable)
        parts.setdefault((own_model, day), {})[name] = to_standard_unit(
            wide[label].rename(name), split_unit(label)[1], layout.unit_of(name)
        )
    tables = [
        pd.DataFrame(values).assign(model=own_model, init_time=valid - pd.Timedelta(days=day), valid_time=valid)
        for (own_model, day), values in parts.items()
        if "wind_speed" in values
    ]
    return (
        pd.concat(tables, ignore_index=True).dropna(subset=["wind_speed", "valid_time"]) if tables else pd.DataFrame()
    )


def our_names(variables: list[str], height: float | None) -> dict[str, str]:
    """The wind level nearest to the sensor is the raw forecast. Other levels stay predictors under their own names."""
    levels = [int(found[1]) for name in variables if (found := re.fullmatch(r"wind_speed_(\d+)m", name))]
    level = nearest_level(levels or [10], height)
    return VARIABLES | {f"wind_speed_{level}m": "wind_speed", f"wind_direction_{level}m": "wind_direction"}
