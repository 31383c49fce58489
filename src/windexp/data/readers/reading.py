"""One table as its layout reads it: from the file's columns to ours."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd

from windexp.counts import counted, they_are
from windexp.data.ensembles import MEMBER
from windexp.data.marks import MARK_COLUMNS, with_marks
from windexp.data.omissions import Omission, are_few
from windexp.data.readers import doubts, stamps
from windexp.data.readers.cells import lack_a_zone, looks_numeric, parse_directions, parse_numbers, parse_times
from windexp.data.readers.labels import (
    DATE_PARTS,
    KNOWN_COLUMNS,
    OWN_LABELS,
    TITLE,
    chosen_labels,
    column_name,
    find_label,
    has_wind,
    split_unit,
)
from windexp.data.readers.layout import Layout
from windexp.data.readers.power_units import STATED_UNITS, USUAL_NAMES, is_power_unit, power_unit, usual_column
from windexp.data.readers.units import conversion, quantity, to_standard_unit, unit_in_brackets, unit_in_name
from windexp.data.tables import KEYS, POSSIBLE, TIME_COLUMNS
from windexp.data.targets import POWER
from windexp.data.wind import COMPONENTS, direction_from
from windexp.errors import WindexpError

MAX_LEAD_HOURS = 10_000
LAYOUT = "windexp.layout"  # in the `attrs` of a frame that a reader made: how it was read
BOOKKEEPING = r"record|recnum|index|unnamed.*|id|.*_id|qn(_\d+)?|.*(flag|quality)s?|lat|lon|alti?"
ZONE_COLUMNS = ("timezone", "time_zone", "tz")


class Reading:
    def __init__(
        self, layout: Layout, name: str, table: pd.DataFrame, omissions: list[Omission] | None, may_be_farm: bool = True
    ) -> None:
        """Beside a wind speed, power and its marks are predictors like any other unless the site `may_be_farm`."""
        self.earlier_units: dict[str, list[str]] = table.attrs.get(STATED_UNITS, {})
        self.name, self.omissions, self.may_be_farm = name, omissions, may_be_farm
        self.own_labels: dict[str, str] = table.attrs.get(OWN_LABELS, {})
        self.title: str = table.attrs.get(TITLE, "")
        self.is_already_read = LAYOUT in table.attrs
        self.cells = table.copy(deep=False)
        self.cells.attrs = {}
        for packed in layout.with_preset().split:
            if label := find_label(packed, list(self.cells)):
                parts = self.cells.pop(label).astype("str").str.split(",", expand=True)
                self.cells = self.cells.assign(**{f"{label}_{number + 1}": parts[number] for number in parts})
        self.layout = layout.with_preset(list(self.cells))
        mapped = {ours: self._label(theirs, ours) for ours, theirs in self.layout.columns.items() if theirs}
        self.chosen = chosen_labels(name, list(self.cells), mapped)
        self.written: dict[str, pd.Series] = {}  # speeds before their unit is converted
        self.parts = {}
        if name == "observations" and "time" not in self.chosen and {*DATE_PARTS} - {"minute"} <= self.chosen.keys():
            self.parts = {part: self.chosen.pop(part) for part in DATE_PARTS if part in self.chosen}
            self.chosen["time"] = self.parts["hour"]
        self.known = set(KNOWN_COLUMNS)
        if name == "observations" and (power := usual_column(POWER.name, self.chosen)):
            if power in mapped or not has_wind(self.chosen):
                self.known |= {power, *MARK_COLUMNS}
            elif may_be_farm and self.layout.other_columns:
                self.known |= {*MARK_COLUMNS}
        for ours in self.chosen.keys() - self.known - mapped.keys():
            if not self.layout.other_columns or (mapped and re.fullmatch(BOOKKEEPING, ours)):
                del self.chosen[ours]

    def own(self, label: str) -> str:
        return self.own_labels.get(label, label)

    @property
    def labels(self) -> list[str]:
        return [self.own(label) for label in self.cells]

    def _label(self, theirs: str, ours: str) -> str:
        exact = [label for label, own in self.own_labels.items() if own == theirs and label in self.cells]
        if (label := exact[0] if exact else find_label(theirs, list(self.cells))) is None:
            raise WindexpError(f"there is no column {theirs!r} for {ours}. The file has {', '.join(self.labels)}.")
        return label

    def stated_unit(self, ours: str) -> str | None:
        name, brackets = split_unit(self.chosen[ours])
        if _is_power(ours):
            return power_unit(self._unit_in_cells(ours) or "") or power_unit(brackets or "") or power_unit(name)
        in_name = unit_in_name(ours, name) if ours in KNOWN_COLUMNS else None
        return self._unit_in_cells(ours) or unit_in_brackets(brackets) or in_name

    def _unit_in_cells(self, ours: str) -> str | None:
        """As in `10 mph`, where the first numbers all have the same one."""
        kind, is_power = quantity(ours), self._reads_as_power(ours)
        if not is_power and kind in (None, "wind_direction", "lead_hours"):
            return None
        if pd.api.types.is_numeric_dtype(self.cells[self.chosen[ours]]):
            return None
        first = self.cells[self.chosen[ours]].dropna().head(50).astype("str")
        units = first.str.extract(r"^-?\d[\d.,]*\s*(\D*)$")[0].dropna().unique()
        if len(units) != 1:
            return None
        return units[0] if (conversion(kind, units[0]) if kind else is_power_unit(units[0])) else None

    def _reads_as_power(self, ours: str) -> bool:
        return _is_power(ours) and self.name != "forecasts" and (self.may_be_farm or ours in self._wanted)

    @property
    def _wanted(self) -> set[str]:
        return self.known | self.layout.columns.keys()

    def states_timezone(self) -> bool:
        columns = [self.chosen[key] for key in KEYS[self.name] if key in TIME_COLUMNS and key in self.chosen]
        try:
            return bool(columns) and all(
                not lack_a_zone(stamps.from_numbers(self.cells[label])).any()
                or stamps.settled_zone(self.name, self.own(label), self._title(), None)
                for label in columns
            )
        except WindexpError:
            return False

    def table(self) -> pd.DataFrame:
        if isinstance(self.layout.missing, dict) and (unknown := self.layout.missing.keys() - self.chosen.keys()):
            raise WindexpError(f"there is no column {min(unknown)} for missing. Use one of {', '.join(self.chosen)}.")
        columns = {ours: self._values(ours) for ours in self.chosen}
        if self.parts:
            columns["time"] = stamps.from_parts({part: self.cells[label] for part, label in self.parts.items()})
        if {"date", "time"} <= columns.keys():
            del columns["date"]
            columns["time"] = stamps.joined(self.cells[self.chosen["date"]], columns["time"])
        result = self._with_wind(pd.DataFrame(columns))
        for key in result.columns.intersection(KEYS[self.name]):
            if (blank := result[key].isna()).any():
                result = self._without(result, blank, f"has no {key}", "Fill it in, or remove it")
        result = self._with_times(with_marks(result) if self.known.issuperset(MARK_COLUMNS) else result)
        stated = {ours: [unit] for ours in self.chosen if _is_power(ours) and (unit := self.stated_unit(ours))}
        if units := self.earlier_units | stated:
            result.attrs[STATED_UNITS] = units
        return result

    def _values(self, ours: str) -> pd.Series:
        cells = self.cells[self.chosen[ours]].rename(ours)
        if ours in (*TIME_COLUMNS, "station", "model") or (ours == "date" and "time" in self.chosen):
            return cells
        if ours == MEMBER:
            numbers = pd.to_numeric(cells, errors="coerce")
            return numbers if numbers.count() == cells.count() else cells
        if ours == "lead_hours" and (spans := _as_time_spans(cells)) is not None:
            return spans / stamps.HOUR
        if ours in MARK_COLUMNS and ours in self.known:
            return cells.mask(stamps.as_text(cells).isin(self.layout.marks_of(ours)))
        if not self.layout.columns or ours in self._wanted:
            return self._numbers(cells, self.omissions)
        # A column that nobody asked for does not stop the reading.
        with suppress(WindexpError):
            return self._numbers(cells, [])
        return cells.astype("str")

    def _numbers(self, cells: pd.Series, omissions: list[Omission] | None) -> pd.Series:
        ours, marks = cells.name, self.layout.marks_of(cells.name)
        if not pd.api.types.is_numeric_dtype(cells):
            if not pd.api.types.is_string_dtype(cells.dropna()) and cells.notna().any():
                return cells
            cells = cells.astype("str").mask(cells.isna() | cells.isin(marks))
            if unit := self._unit_in_cells(ours):
                cells = cells.str.removesuffix(unit).str.strip()
            if ours == "wind_direction":
                cells = parse_directions(cells, omissions)
            elif ours == "wind_speed":
                cells = parse_numbers(cells.mask(cells.str.lower() == "calm", "0"), omissions)
            elif self._reads_as_power(ours) and (ours in self._wanted or looks_numeric(cells)):
                cells = _parse_power(cells, omissions)
            elif ours in (*POSSIBLE, *COMPONENTS) or ours in self.layout.columns or looks_numeric(cells):
                cells = parse_numbers(cells, omissions)
            else:
                return cells
        if marks:
            cells = cells.mask(cells.isin(pd.to_numeric(pd.Series(marks, dtype=object), errors="coerce")))
        if ours in self.layout.flags:
            flags = stamps.as_text(self.cells[self._label(self.layout.flags[ours], f"the flags of {ours}")])
            cells = cells.mask(flags.isin(self.layout.bad_flags))
        stated, configured = self.stated_unit(ours), self.layout.unit_of(ours)
        if not (stated or configured or self.is_already_read) and quantity(ours):
            self._refuse_doubted_unit(cells)
        if ours in ("wind_speed", "wind_gust"):
            self.written[ours] = cells
        cells = to_standard_unit(cells, stated, configured)
        return doubts.unsigned(cells) if ours == "wind_direction" else cells

    def _refuse_doubted_unit(self, values: pd.Series) -> None:
        ours, label = values.name, self.chosen[values.name]
        is_mapped = ours in self.layout.columns
        doubt = doubts.doubted_unit(values, is_mapped)
        if ours == "lead_hours" and not is_mapped and split_unit(label)[0] != ours:
            doubt = "h, min, s or days"
        of_speed = self.stated_unit("wind_speed") if ours == "wind_gust" and "wind_speed" in self.chosen else None
        if of_speed and conversion("speed", of_speed) != (0, 1) and values.notna().any():
            doubt = f"{of_speed} as for the speed, or else m/s"
        if doubt:
            units = self.layout.units
            units = (units if isinstance(units, dict) else {"wind_speed": units} if units else {}) | {ours: "UNIT"}
            setting = ", ".join(f"{column}: {unit}" for column, unit in units.items())
            raise WindexpError(
                f"the column {self.own(label)!r} runs from {values.min():g} to {values.max():g}, and its unit is in "
                f"doubt. Set 'site.{self.name}.units={{{setting}}}', with the unit {doubt}."
            )

    def _with_wind(self, result: pd.DataFrame) -> pd.DataFrame:
        for ours in ("wind_speed", "wind_gust"):
            if (written := self.written.get(ours)) is not None and written.isin(doubts.NINES).any():
                means = result.get("wind_speed") if ours == "wind_gust" else None
                marks = doubts.nines_for_missing(written, result[ours], means) & (result[ours] <= POSSIBLE[ours][1])
                result[ours] = result[ours].mask(marks)
                if (count := int(marks.sum())) and self.omissions is not None:
                    text = f"has {counted(count, f'{ours} value')} of 99, far above the others"
                    self.omissions.append(Omission("impossible", "", count, f"{text}: {they_are(count)} masked"))
        is_wanted = "wind_speed" not in result or "wind_east" in self.layout.columns
        if is_wanted and set(COMPONENTS) <= set(result):
            east, north = (result.pop(component) for component in COMPONENTS)
            speed = np.hypot(east, north)
            derived = {"wind_speed": speed, "wind_direction": direction_from(east, north)}
            result = result.assign(**{ours: values for ours, values in derived.items() if ours not in result})
            result["wind_direction"] = result.wind_direction.mask(speed == 0)
        return result

    def _title(self) -> str:
        """A column of zones says as much as a line above the table."""
        zones = [self.cells[label].dropna().astype(str).unique() for label in ZONE_COLUMNS if label in self.cells]
        lines = [f"time zone: {names[0] if len(names) == 1 else 'several zones'}" for names in zones if len(names)]
        return "\n".join([*lines, self.title])

    def _with_times(self, result: pd.DataFrame) -> pd.DataFrame:
        keys = [*KEYS[self.name], MEMBER] if self.name == "forecasts" else KEYS[self.name]
        for column in [key for key in keys if key in TIME_COLUMNS and key in result]:
            cells, label = stamps.from_numbers(result[column]), self.own(self.chosen[column])
            if column == "time" and "date" in self.chosen:
                label = f"{self.own(self.chosen['date'])} {label}"
            zone = self.layout.timezone
            if stamps.stated_zone(label, self._title()) and lack_a_zone(cells).any():
                zone = stamps.settled_zone(self.name, label, self._title(), zone)
            # Within one station's readings, or one run, a repeated hour is told apart by its order.
            is_needed = zone or column == "time" or self.layout.stamps == "start"
            series = _series_numbers(result, keys, column) if is_needed else pd.Series(0, result.index)
            result[column] = parse_times(
                cells, self.layout.date_order, zone, None if column == "init_time" else series, self.omissions
            )
            result = result.dropna(subset=column)
            if column == "time":
                result[column] = stamps.on_the_clock(result[column], series)
        if {"init_time", "lead_hours"} <= set(result) and "valid_time" not in result:
            result["lead_hours"] = pd.to_numeric(result.lead_hours, errors="coerce")
            if (wrong := ~result.lead_hours.between(0, MAX_LEAD_HOURS)).any():
                result = self._without(result, wrong, "has no usable lead_hours", "Give a number of hours")
            result["valid_time"] = result.init_time + pd.to_timedelta(result.pop("lead_hours"), unit="h").dt.round("s")
        column = KEYS[self.name][-1]
        if column in TIME_COLUMNS and column in result and len(result) and self._names_starts(column):
            series = _series_numbers(result, keys, column)
            minutes = self.layout.period_minutes
            result[column] += (
                minutes * stamps.MINUTE if minutes else stamps.period_of(self.name, result[column], series)
            )
        return result

    def _names_starts(self, column: str) -> bool:
        if self.layout.stamps or self.name != "observations":
            return self.layout.stamps == "start"
        return stamps.states_start(column_name(self.chosen[column]), self.title)

    def _without(self, table: pd.DataFrame, bad: pd.Series, problem: str, fix: str) -> pd.DataFrame:
        first = f"{table.index.name} {bad.idxmax()} {problem}"
        if self.omissions is None or not are_few(bad.sum(), len(table)):
            raise WindexpError(f"{first}. {fix}.")
        text = f"has {counted(bad.sum(), 'incomplete row')}, skipped: {first}"
        self.omissions.append(Omission("unreadable", "", int(bad.sum()), text))
        return table[~bad].copy()


def _is_power(ours: str) -> bool:
    """Or a capacity."""
    return any(re.fullmatch(pattern, ours) for pattern in USUAL_NAMES.values())


def _parse_power(cells: pd.Series, omissions: list[Omission] | None) -> pd.Series:
    if cells.str.contains(r",(?!\d{3}\b)|\.\d{3},", na=False).any():  # beside decimal commas, a point marks thousands
        cells = cells.mask(cells.str.fullmatch(r"-?[1-9]\d{0,2}(\.\d{3})+", na=False), cells.str.replace(".", ""))
    if len(unclear := doubts.dotted_thousands(cells)):
        raise WindexpError(
            f"{cells.index.name} {unclear.index[0]}: the {cells.name} {unclear.iloc[0]!r} may be a decimal or a "
            "thousand. Write it without a mark for thousands, or give every value its decimals."
        )
    return parse_numbers(cells, omissions)


def _series_numbers(table: pd.DataFrame, keys: list[str], column: str) -> pd.Series:
    """Rows that differ in no key but this column get the same number."""
    others = table.columns.intersection(keys).drop(column).tolist()
    return table.groupby(others, dropna=False).ngroup() if others else pd.Series(0, table.index)


def _as_time_spans(cells: pd.Series) -> pd.Series | None:
    """Leads written as `0 days 01:00:00`, `6h` or `PT6H`."""
    if pd.api.types.is_timedelta64_dtype(cells):
        return cells
    if pd.api.types.is_numeric_dtype(cells):
        return None
    text = cells.astype("str")
    is_span = text.str.contains(r"\d ?(?:days?|[hH]|min)|\d:\d\d:\d\d", na=False)
    return pd.to_timedelta(text.where(is_span), errors="coerce") if is_span.mean() > 0.5 else None
