"""How a user's file maps to a table: its columns, units, time zone and missing-value marks."""

from datetime import datetime
from typing import Any

import pandas as pd
from pydantic import BaseModel, ConfigDict, field_validator

from windexp.data import publication
from windexp.data.omissions import Omission, are_few
from windexp.data.places import POSITION
from windexp.data.readers.cells import (
    DateOrder,
    looks_numeric,
    parse_directions,
    parse_numbers,
    parse_times,
    time_zone,
)
from windexp.data.readers.delimited import column_name, split_unit
from windexp.data.readers.units import speed_unit, to_standard_unit
from windexp.data.tables import KEYS, POSSIBLE, REQUIRED, TIME_COLUMNS
from windexp.errors import WindexpError

KNOWN_COLUMNS = {*POSSIBLE, publication.COLUMN, "date", "lead_hours", *(key for keys in KEYS.values() for key in keys)}
MAX_LEAD_HOURS = 10_000
SHORT_NAMES = {"lat": "latitude", "lon": "longitude", "long": "longitude", "lng": "longitude"}


class Layout(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    file: str | None = None  # a name or a pattern, in the site's folder
    columns: dict[str, str | None] = {}  # from our name to the file's
    units: str | None = None  # of speeds
    timezone: str | None = None
    date_order: DateOrder | None = None
    missing: list[str] = []
    model: str | None = None  # for forecasts that do not name theirs

    @field_validator("units")
    @classmethod
    def _known_unit(cls, unit: str | None) -> str | None:
        return unit and speed_unit(unit)

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str | None) -> str | None:
        time_zone(name)
        return name

    @field_validator("columns")
    @classmethod
    def _only_given(cls, columns: dict[str, str | None]) -> dict[str, Any]:
        return {ours: theirs for ours, theirs in columns.items() if theirs}

    @property
    def is_local(self) -> bool:
        """Whether times without an offset are in another zone than UTC."""
        return any(time_zone(self.timezone).utcoffset(datetime(2025, month, 1)) for month in (1, 7))

    def header_names(self, table: str) -> list[str]:
        names = [*REQUIRED[table], *POSITION, *SHORT_NAMES] if table == "stations" else REQUIRED[table]
        return [split_unit(column_name(self.columns.get(name) or name))[0] for name in names]

    def apply(self, name: str, table: pd.DataFrame, omissions: list[Omission] | None = None) -> pd.DataFrame:
        """With a mapping, only the columns that it names and those with our own names are kept."""
        labels = {split_unit(label)[0]: label for label in table} | {label: label for label in table}
        mapped = {}
        for ours, theirs in self.columns.items():
            if column_name(theirs) not in labels:
                raise WindexpError(
                    f"there is no column {theirs!r} for {ours}. The file has {', '.join(table.columns)}."
                )
            mapped[ours] = labels[column_name(theirs)]
        plain = {split_unit(label)[0]: label for label in table if label not in mapped.values()}
        if name == "stations" and set(POSITION).isdisjoint(plain):
            plain = {SHORT_NAMES.get(ours, ours): label for ours, label in plain.items()}
        chosen = {ours: label for ours, label in plain.items() if not mapped or ours in KNOWN_COLUMNS} | mapped
        if {"date", "time"} <= chosen.keys():
            day, clock = (table[label].astype(str) for label in (chosen.pop("date"), chosen["time"]))
            if clock.str.match(r"\d\d?:\d\d").any():
                table = table.assign(**{chosen["time"]: day + " " + clock})
        result = pd.DataFrame({ours: self._values(ours, table[label], omissions) for ours, label in chosen.items()})
        for key in result.columns.intersection(KEYS[name]):
            if (blank := result[key].isna()).any():
                result = _without(result, blank, f"has no {key}", "Fill it in, or remove it", omissions)
        for column in [key for key in KEYS[name] if key in TIME_COLUMNS and key in result]:
            # Within one station's readings, or one run, a repeated hour is told apart by its order.
            others = result.columns.intersection(KEYS[name]).drop(column).tolist()
            series = result.groupby(others).ngroup() if others and self.timezone else pd.Series(0, result.index)
            result[column] = parse_times(
                result[column], self.date_order, self.timezone, None if column == "init_time" else series, omissions
            )
            result = result.dropna(subset=column)
        if {"init_time", "lead_hours"} <= set(result) and "valid_time" not in result:
            result["lead_hours"] = pd.to_numeric(result.lead_hours, errors="coerce")
            if (wrong := ~result.lead_hours.between(0, MAX_LEAD_HOURS)).any():
                result = _without(result, wrong, "has no usable lead_hours", "Give a number of hours", omissions)
            result["valid_time"] = result.init_time + pd.to_timedelta(result.pop("lead_hours"), unit="h")
        return result

    def _values(self, ours: str, cells: pd.Series, omissions: list[Omission] | None) -> pd.Series:
        stated, cells = split_unit(cells.name)[1], cells.rename(ours)
        if ours in TIME_COLUMNS or ours in ("station", "model"):
            return cells
        if not pd.api.types.is_numeric_dtype(cells):
            if not pd.api.types.is_string_dtype(cells.dropna()) and cells.notna().any():
                return cells
            cells = cells.astype("str").mask(cells.isna() | cells.isin(self.missing))
            if ours == "wind_direction":
                cells = parse_directions(cells, omissions)
            elif ours in POSSIBLE or ours in self.columns or looks_numeric(cells):
                cells = parse_numbers(cells, omissions)
            else:
                return cells
        cells = cells.mask(cells.isin(pd.to_numeric(pd.Series(self.missing, dtype=object), errors="coerce")))
        return to_standard_unit(cells, stated, self.units)


def local_timezone(*layouts: Layout) -> str | None:
    """The zone of the first layout whose times are not in UTC."""
    return next((layout.timezone for layout in layouts if layout.is_local), None)


def _without(
    table: pd.DataFrame, bad: pd.Series, problem: str, fix: str, omissions: list[Omission] | None
) -> pd.DataFrame:
    first = f"{table.index.name} {bad.idxmax()} {problem}"
    if omissions is None or not are_few(bad.sum(), len(table)):
        raise WindexpError(f"{first}. {fix}.")
    omissions.append(
        Omission("unreadable", "", int(bad.sum()), f"has {bad.sum()} incomplete row(s), which are skipped: {first}")
    )
    return table[~bad].copy()
