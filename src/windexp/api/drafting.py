"""A site's config file, drafted from its data files."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from omegaconf import MISSING

from windexp.api.composing import CONF
from windexp.api.project import SITES
from windexp.counts import counted
from windexp.data.files import Files
from windexp.data.power import check_power
from windexp.data.readers.grids import is_grid
from windexp.data.readers.grids.reading import DEFAULT_MODEL
from windexp.data.readers.layout import Layout
from windexp.data.readers.power_units import WATTS
from windexp.data.readers.table_files import FileReading, describe_file, find_files
from windexp.data.tables import value_columns
from windexp.data.targets import CAPACITY, POWER
from windexp.errors import WindexpError, validated
from windexp.protocol.site import DELAYS, SiteSettings
from windexp.report.display import Displayed
from windexp.report.files import write_files

TABLES = ("observations", "forecasts")
PREVIEWED_GRIDS = 20
POWER_UNIT = "power_unit"
DIRECTION_LABEL = re.compile(r"(?i)(?!.*(std|sd|max|min|flag))(w(ind)?[ _]?dir|wd(?![a-z])|dir)")
# By the last part of a setting's key. Each is a question, and a comment in the file.
MEANINGS = {
    "file": "a name or a pattern, from the project's folder",
    "timezone": "the zone of its times: UTC, Europe/Paris, or UTC+1 for a clock that never changes",
    "stamps": "which end of its averaging period a reading's time names: start or end",
    "units": "the unit of its speeds: m/s, km/h, knots or mph",
    "model": "a name for the weather model",
    "delay_hours": "the hours from a run's start until you have it",
    "latitude": "of the sensor, in degrees north",
    "longitude": "of the sensor, in degrees east",
    "height": "of the sensor, in metres above ground",
    CAPACITY: "of the farm, in the unit of its power",
    POWER_UNIT: "of the power and the capacity, for tables and charts",
    "station": "for the tables, which name none",
    "time": "the column of the readings' times",
    "wind_speed": "the column of the mean wind speed",
}


class SiteDraft(Displayed):
    """What `windexp init` does: it looks at a site's files, and writes ``conf/site/<name>.yaml``.

    Parameters
    ----------
    name
        For ``site=<name>``.
    observations, forecasts
        Each a file or a pattern, from the working folder.
    settings
        Any settings of ``site``, by their dotted keys. `questions` lists those that are still needed.

    Examples
    --------
    >>> draft = windexp.SiteDraft("pier", "mast/observations.parquet", "mast/forecasts.parquet", {"delay_hours": 6})
    >>> list(draft.questions)
    ['observations.stamps', 'observations.units', 'forecasts.units']
    """

    def __init__(
        self, name: str, observations: str | Path, forecasts: str | Path, settings: Mapping[str, Any] | None = None
    ) -> None:
        self.name, self.file = name, SITES / f"{name}.yaml"
        self._check_name()
        self._readings: dict[tuple[str, str], FileReading] = {}  # by table and layout, as each parses a whole file
        self.settings: dict[str, Any] = {"observations.file": str(observations), "forecasts.file": str(forecasts)}
        self.settings |= {key.removeprefix("site."): value for key, value in (settings or {}).items()}
        self._map_direction()

    def _check_name(self) -> None:
        if not re.fullmatch(r"[A-Za-z][\w-]*", self.name, re.ASCII) or self.name.lower() in ("null", "true", "false"):
            raise WindexpError(
                f"{self.name!r} cannot name a site. Use letters, digits, - and _, and start with a letter."
            )
        if self.file.exists():
            raise WindexpError(f"{self.file} exists. Edit it, or choose another name.")
        is_shadowed = Path("conf/config.yaml").exists() and (CONF / "site" / self.file.name).exists()
        if self.name == "files" or is_shadowed:
            raise WindexpError(f"windexp has a site {self.name} itself. Choose another name.")

    def _map_direction(self) -> None:
        """Left under another name, a direction would be a predictor in which 359 is far from 1."""
        for table in TABLES:
            if (reading := self._reading(table)) and not {"wind_direction", "wind_east"} & set(reading.columns):
                labels = [label for label in reading.labels if DIRECTION_LABEL.match(label)]
                if len(labels) == 1:
                    self.settings[f"{table}.columns.wind_direction"] = labels[0]

    def answer(self, key: str, value: Any) -> None:
        """Raises, and changes nothing, if the value is not one that the setting takes."""
        self._source({key: value})
        self.settings[key] = value

    def _source(self, more: Mapping[str, Any] | None = None) -> Files:
        values = _nested(self.settings | dict(more or {}))
        values.pop(POWER_UNIT, None)
        delays = {key: values.pop(key) for key in DELAYS if key in values}
        source = validated(Files, values | {"path": Path.cwd()}, "site")
        validated(SiteSettings, delays | {"source": source}, "site")
        return source

    def _reading(self, table: str) -> FileReading | None:
        """Of the table's first file. None for grids, which state all that they hold."""
        layout: Layout = getattr(self._source(), table)
        if not (files := find_files(Path.cwd(), table, layout.file)):
            raise WindexpError(f"There is no file {layout.file}. Correct {table}=.")
        if table == "forecasts" and is_grid(files[0]):
            return None
        if (key := (table, layout.model_dump_json())) not in self._readings:
            self._readings[key] = describe_file(files[0], table, layout)
        return self._readings[key]

    @property
    def questions(self) -> dict[str, str]:
        """The settings that neither the files nor you have stated, with their meaning."""
        source, keys = self._source(), []
        for table in TABLES:
            if (reading := self._reading(table)) is None:
                has_stations = bool(find_files(Path.cwd(), "stations"))
                keys += [] if has_stations else ["latitude", "longitude", "height"]
            elif getattr(source, table).format is None:
                keys += [f"{table}.{key}" for key in _unstated(table, reading)]
        if self.has_power and not source.has_capacity():
            keys.append(CAPACITY)
        return {key: MEANINGS[key.rpartition(".")[2]] for key in [*keys, "delay_hours"] if not self._has(key)}

    def _has(self, key: str) -> bool:
        return any(f"{given}.".startswith(f"{key}.") for given in self.settings)

    @property
    def columns(self) -> pd.DataFrame:
        """What each column is taken for, with the unit that the file states and its range as it is read.

        Of grids, only the first files are read.
        """
        source, rows = self._source(self._names()), []
        for table in TABLES:
            reading = self._reading(table)
            if table == "observations":
                values = source.read_observations([])
            elif reading:
                values = source.read_forecasts(source.height, [])
            elif source.position or find_files(source.path, "stations"):
                values = source.read_grid_forecasts(source.grid_files()[:PREVIEWED_GRIDS], source.listed_stations())
            else:
                continue
            labels, units = (reading.columns, reading.units) if reading else ({}, {})
            for ours, cells in values.items():
                if ours in labels or ours not in value_columns(values) or pd.api.types.is_numeric_dtype(cells):
                    rows.append((table, labels.get(ours, ""), ours, units.get(ours, ""), _range(cells.dropna())))
        return pd.DataFrame(rows, columns=["table", "column", "taken for", "stated unit", "range as read"])

    def write(self) -> Path:
        """Open questions become required values. With none open, the files are first read in full."""
        values = {"name": self.name} | self._power_unit() | self.settings | self._names()
        values |= dict.fromkeys(self.questions, MISSING)
        if not self.questions:
            tables = self._source(self._names()).read()
            if "wind_speed" not in tables.observations:
                check_power(tables)
        header = [
            f"# `windexp inspect site={self.name}` checks the data. A value of ??? has to be filled in.",
            "defaults: [files, _self_]",
            "",
            f"path: ${{project:{self.name}}} # the folder that holds conf/",
        ]
        Path("mlruns").mkdir(exist_ok=True)  # so that commands in subfolders share one store
        (file,) = write_files(SITES, {self.file.name: "\n".join(header + _yaml_lines(_nested(values))) + "\n"})
        return file

    @property
    def has_power(self) -> bool:
        """Whether the site is a farm. Beside a wind speed and without a capacity, power is only a predictor."""
        reading = self._reading("observations")
        if reading is None:
            return False
        return POWER.name in reading.columns or (reading.has_power and self._source().has_capacity())

    def _power_unit(self) -> dict[str, str]:
        reading = self._reading("observations")
        unit = reading.units.get(POWER.name, "").removesuffix("h") if reading else ""
        return {POWER_UNIT: unit} if unit in WATTS and self.has_power else {}

    def _names(self) -> dict[str, str]:
        """For the station and the weather model, where the files have none."""
        observations, forecasts = map(self._reading, TABLES)
        readings = [reading for reading in (observations, forecasts) if reading]
        names = {}
        if not any("station" in reading.columns for reading in readings) and not find_files(Path.cwd(), "stations"):
            names["station"] = self.name
        if forecasts and "model" not in forecasts.columns:
            names["forecasts.model"] = DEFAULT_MODEL
        return {key: name for key, name in names.items() if key not in self.settings}

    def _summary(self) -> tuple[list[str], pd.DataFrame]:
        return [f"To be stated: {key}, {meaning}." for key, meaning in self.questions.items()], self.columns


def _unstated(table: str, reading: FileReading) -> list[str]:
    speeds = [name for name in ("wind_speed", "wind_east") if name in reading.columns]
    is_only_power = table == "observations" and POWER.name in reading.columns and not speeds
    is_open = {
        "columns.time": table == "observations" and not {"time", "date", "year"} & set(reading.columns),
        "columns.wind_speed": not speeds and not is_only_power,
        "timezone": not reading.states_timezone,
        "stamps": table == "observations",
        "units": not is_only_power and not any(name in reading.units for name in speeds),
    }
    return [key for key in is_open if is_open[key]]


def _range(cells: pd.Series) -> str:
    if cells.empty:
        return "empty"
    if pd.api.types.is_datetime64_any_dtype(cells):
        return f"{cells.min():%Y-%m-%d %H:%M} to {cells.max():%Y-%m-%d %H:%M}"
    if pd.api.types.is_numeric_dtype(cells):
        return f"{cells.min():.4g} to {cells.max():.4g}"
    return f"{counted(cells.nunique(), 'name')}, such as {cells.iloc[0]}"


def _nested(dotted: Mapping[str, Any]) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for key, value in dotted.items():
        *sections, last = key.split(".")
        section = nested
        for name in sections:
            section = section.setdefault(name, {})
        section[last] = value
    return nested


def _yaml_lines(values: Mapping[str, Any], indent: str = "") -> list[str]:
    lines = []
    for key, value in sorted(values.items(), key=lambda item: isinstance(item[1], dict)):
        if isinstance(value, dict):
            lines += [f"{indent}{key}:", *_yaml_lines(value, indent + "  ")]
        else:
            # JSON is YAML. A user's text must not start an interpolation.
            text = value if value == MISSING else json.dumps(value, ensure_ascii=False).replace("${", r"\\${")
            lines.append(f"{indent}{key}: {text}" + (f" # {MEANINGS[key]}" if key in MEANINGS else ""))
    return lines
