"""How a user's file maps to a table: its columns, units, time zone and missing-value marks."""

from datetime import datetime
from importlib.resources import files
from typing import Any, Literal

import yaml
from pydantic import BaseModel, ConfigDict, PositiveFloat, field_validator

from windexp.data.places import POSITION
from windexp.data.readers.cells import DateOrder, time_zone
from windexp.data.readers.labels import SHORT_NAMES, column_name, find_label, split_unit
from windexp.data.readers.units import EXAMPLES, conversion, quantity, speed_unit
from windexp.data.tables import REQUIRED


class Layout(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    file: str | None = None  # a name or a pattern, in the site's folder
    format: str | None = None  # a preset of the other settings
    sheet: str | None = None  # of a workbook, or the file in an archive
    header: list[str] = []  # for a file that has none
    split: list[str] = []  # columns whose cells hold several values
    columns: dict[str, str | None] = {}  # from our name to the file's
    other_columns: bool = True  # whether columns without one of our names are predictors
    units: str | dict[str, str] | None = None  # of speeds, or of each column
    timezone: str | None = None
    date_order: DateOrder | None = None
    stamps: Literal["start", "end"] | None = None
    period_minutes: PositiveFloat | None = None
    missing: list[str] | dict[str, list[str]] = []  # in all columns, or in each
    flags: dict[str, str] = {}  # from our name to the file's column of quality flags
    bad_flags: list[str] = []
    model: str | None = None  # for forecasts that do not name theirs

    @field_validator("format")
    @classmethod
    def _known_format(cls, name: str | None) -> str | None:
        known = sorted(file.name.removesuffix(".yaml") for file in (files(__package__) / "presets").iterdir())
        if name is not None and name not in known:
            raise ValueError(f"{name!r} is not a format: use {', '.join(known)}")
        return name

    @field_validator("units")
    @classmethod
    def _known_units(cls, units: str | dict[str, str] | None) -> str | dict[str, str] | None:
        if not isinstance(units, dict):
            return units and speed_unit(units)
        for column, unit in units.items():
            if (kind := quantity(column)) is None:
                raise ValueError(f"{column} has no unit to convert: use our names, such as wind_speed or temperature")
            if not conversion(kind, unit):
                raise ValueError(f"{unit!r} is not a known unit of {column}: use {EXAMPLES[kind]}")
        return units

    @field_validator("flags", mode="before")
    @classmethod
    def _no_flags(cls, flags: Any) -> Any:
        return flags or {}

    @field_validator("missing", mode="before")
    @classmethod
    def _lists_of_marks(cls, marks: Any) -> Any:
        if isinstance(marks, dict):
            return {column: own if isinstance(own, list | tuple) else [own] for column, own in marks.items()}
        if isinstance(marks, str | int | float):
            raise ValueError(f"this is a list: put its values in brackets, as in 'missing=[{marks}]'")
        return [] if marks is None else marks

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

    @property
    def preset(self) -> Layout:
        if self.format is None:
            return Layout()
        return Layout(**yaml.safe_load((files(__package__) / "presets" / f"{self.format}.yaml").read_text()))

    def with_preset(self, labels: list[str] | None = None) -> Layout:
        """The preset fills in what is not set. Its columns, units and marks hold only for `labels` that it knows."""
        preset = self.preset
        own = self.model_dump(exclude_defaults=True)
        merged = preset.model_dump(exclude_defaults=True, exclude={"columns", "units", "missing"}) | own
        if self.format and labels is not None:
            found = {ours: theirs for ours, theirs in preset.columns.items() if theirs and find_label(theirs, labels)}
            merged["columns"] = columns = found | self.columns
            merged["units"] = {ours: unit for ours in columns if (unit := self.unit_of(ours) or preset.unit_of(ours))}
            merged["missing"] = {ours: self.marks_of(ours) + preset.marks_of(ours) for ours in columns}
            return Layout(**merged) if columns else self
        return Layout(**merged)

    def unit_of(self, column: str) -> str | None:
        """The unit of wind_speed holds for the other speeds too, unless they have their own."""
        units = self.units if isinstance(self.units, dict) else {"wind_speed": self.units or ""}
        return units.get(column) or (units.get("wind_speed") if quantity(column) == "speed" else None) or None

    def marks_of(self, column: str) -> list[str]:
        return self.missing.get(column, []) if isinstance(self.missing, dict) else self.missing

    def header_names(self, table: str) -> list[str]:
        names = [*REQUIRED[table], *((*POSITION, *SHORT_NAMES) if table == "stations" else ["wind_speed"])]
        columns = {name: name for name in names} | self.preset.columns | self.columns
        theirs = [name for names in columns.values() for name in (names or "").split("|")]
        return [split_unit(column_name(name))[0] for name in theirs]


def local_timezone(*layouts: Layout) -> str | None:
    """The zone of the first layout whose times are not in UTC."""
    return next((layout.timezone for layout in layouts if layout.is_local), None)
