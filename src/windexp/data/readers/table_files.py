"""Finding a table's files, and reading each by its layout."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

import pandas as pd
import pyarrow

from windexp.data.omissions import Omission
from windexp.data.readers import previous_runs
from windexp.data.readers.contents import WORKBOOKS, read_texts
from windexp.data.readers.delimited import find_header, read_delimited, with_header
from windexp.data.readers.labels import ANY_USUAL, OWN_LABELS, column_names
from windexp.data.readers.layout import Layout
from windexp.data.readers.power_units import STATED_UNITS, USUAL_NAMES, merged_units, usual_column
from windexp.data.readers.reading import Reading
from windexp.data.readers.stamps import run_in_name
from windexp.data.readers.units import quantity
from windexp.data.tables import KEYS, REQUIRED, TEXT_COLUMNS
from windexp.data.targets import CAPACITY, MAIN_TARGETS, POWER
from windexp.errors import WindexpError

SUFFIXES = (".parquet", ".csv", ".json")
OTHER_SUFFIXES = (*WORKBOOKS, ".zip", ".csv.gz", ".csv.zip", ".tsv", ".txt", ".dat")


@dataclass(frozen=True)
class FileReading:
    columns: dict[str, str]  # from our name to the file's own label
    units: dict[str, str]  # by our name, where the file states one
    states_timezone: bool
    labels: list[str]
    has_power: bool  # under a usual name, if only as a predictor


def find_files(folder: Path, name: str, pattern: str | None = None) -> list[Path]:
    folder = folder.expanduser()
    if not folder.is_dir():
        raise WindexpError(f"{folder} is not a folder. Set site.path to the folder that holds the tables.")
    if pattern:
        path = folder / Path(pattern).expanduser()
        return [path] if path.is_file() else sorted(path.parent.glob(_as_glob(path.name)))
    files = sorted(file for file in folder.iterdir() if file.stem.lower() == name and file.suffix.lower() in SUFFIXES)
    files = files or sorted(file for file in folder.iterdir() if file.name.lower().removeprefix(name) in OTHER_SUFFIXES)
    if len(files) > 1:
        raise WindexpError(f"{folder} has both {files[0].name} and {files[1].name}. Keep only one.")
    return files


def _as_glob(pattern: str) -> str:
    return re.sub("%[mdHM]", "[0-9]" * 2, pattern.replace("%Y", "[0-9]" * 4))


def describe_file(file: Path, name: str, layout: Layout) -> FileReading:
    """What each column is taken for, even if a required one is not found."""
    with naming(file):
        is_expected = _expected(name, layout)
        cells = _contents(file, name, layout, is_expected)
        if isinstance(cells, str):
            if not find_header(cells, is_expected)[0]:
                is_expected = _is_a_word
            cells = read_delimited(cells, is_expected, "of a table", "", [], name != "stations")
        reading = Reading(layout, name, cells, [], may_be_farm=False)
        ours = [column for column in reading.chosen if column in reading.known or column in layout.columns]
        columns = {column: reading.own(reading.chosen[column]) for column in ours}
        if reading.parts:
            del columns["time"]
            columns |= {part: reading.own(label) for part, label in reading.parts.items()}
        units = {column: unit for column in ours if quantity(column) and (unit := reading.stated_unit(column))}
        power = usual_column(POWER.name, reading.chosen) if name == "observations" else None
        if power and (unit := reading.stated_unit(power)):
            units[POWER.name] = unit
        return FileReading(columns, units, reading.states_timezone(), reading.labels, bool(power))


def read_cells(file: Path, is_expected: Callable[[str], bool], wanted: str) -> pd.DataFrame:
    """Of a table that is none of a site's three, under the line that has the most expected names."""
    cells = _contents(file, None, Layout(), is_expected)
    return read_delimited(cells, is_expected, wanted, has_times=True) if isinstance(cells, str) else cells


def read_table(
    folder: Path,
    name: str,
    layout: Layout,
    height: float | None,
    omissions: list[Omission] | None = None,
    may_be_farm: bool = True,
) -> pd.DataFrame:
    """Given `omissions` to count them in, a few bad rows and cells are left out. Otherwise they are refused."""
    if not (files := find_files(folder, name, layout.file)):
        wanted = layout.file or f"{name}.parquet or {name}.csv"
        raise WindexpError(f"{folder} has no {wanted}. Add it, or name your file with site.{name}.file.")
    parts = []
    for file in files:
        skipped: list[Omission] = []
        with naming(file):
            parts.append(_read_file(file, name, layout, height, None if omissions is None else skipped, may_be_farm))
        if omissions is not None:
            omissions += [omission._replace(subject=file.name) for omission in skipped]
    table = pd.concat(parts, ignore_index=True)
    if units := merged_units(parts):
        table.attrs[STATED_UNITS] = units
    # Exports of adjoining periods often share their first and last rows.
    return table.drop_duplicates() if len(parts) > 1 else table


@contextmanager
def naming(file: Path) -> Iterator[None]:
    try:
        yield
    except WindexpError as error:
        raise WindexpError(f"{file}: {error}") from None


def _read_file(
    file: Path, name: str, layout: Layout, height: float | None, omissions: list[Omission] | None, may_be_farm: bool
) -> pd.DataFrame:
    cells = _contents(file, name, layout, _expected(name, layout))
    if isinstance(cells, str):
        if name == "forecasts" and (file.suffix.lower() == ".json" or previous_runs.is_export(cells)):
            return previous_runs.read_export(cells, layout, file.stem, height, omissions)
        mapping = "" if name == "stations" else f", or map your own names, as in site.{name}.columns.wind_speed=NAME"
        wanted = ", ".join(layout.header_names(name)) + (" or power" if name == "observations" else "")
        cells = read_delimited(cells, _expected(name, layout), wanted, mapping, omissions, name != "stations")
    reading = Reading(layout, name, cells, omissions, may_be_farm)
    # With a run in the file's name, a `time` column beside a lead may be the valid time.
    has_run = "init_time" in reading.chosen and (
        reading.chosen["init_time"] != "time" or "valid_time" in reading.chosen
    )
    if name == "forecasts" and not has_run and (run := run_in_name(file.name, layout.file)):
        reading = Reading(layout, name, cells.assign(init_time=run), omissions)
    table = reading.table()
    _check_columns(name, table, reading.labels)
    return table.assign(model=layout.model) if layout.model and "model" in KEYS[name] else table


def _check_columns(name: str, table: pd.DataFrame, labels: list[str]) -> None:
    if absent := [column for column in REQUIRED[name] if column not in (*table, *TEXT_COLUMNS)]:
        other = {
            "init_time": ", or say where the file's name has it, as in site.forecasts.file=run_%Y%m%d_%H.csv",
            "valid_time": ", or a lead with columns.lead_hours",
            "wind_speed": ", or components with columns.wind_east and columns.wind_north",
        }.get(absent[0], "")
        raise WindexpError(
            f"the {name} table lacks the column {', '.join(absent)}. The file has {', '.join(labels)}: map it with "
            f"site.{name}.columns.{absent[0]}=NAME{other}."
        )
    if name == "observations" and table.columns.intersection(list(MAIN_TARGETS)).empty:
        raise WindexpError(
            f"the observations table lacks the column wind_speed or power. The file has {', '.join(labels)}: map it "
            "with site.observations.columns.wind_speed=NAME or columns.power=NAME, or components with "
            "columns.wind_east and columns.wind_north."
        )


def _is_a_word(label: str) -> bool:
    return label[:1].isalpha()


def _expected(name: str, layout: Layout) -> Callable[[str], bool]:
    names = {*layout.header_names(name), *column_names(layout.with_preset().split)}
    usual = re.compile(USUAL_NAMES[CAPACITY]) if name == "stations" else ANY_USUAL
    return lambda label: label in names or bool(usual.fullmatch(label))


def _contents(file: Path, name: str | None, layout: Layout, is_expected: Callable[[str], bool]) -> pd.DataFrame | str:
    """Of a workbook or an archive, the one part that holds the table."""
    if file.suffix.lower() == ".parquet":
        return _read_parquet(file)
    texts, settings = read_texts(file), layout.with_preset()
    parts = list(texts)
    if len(parts) > 1 and settings.sheet:
        parts = [part for part in parts if part == settings.sheet or fnmatch(part, settings.sheet)]
    elif len(parts) > 1:
        fits = {part: min(find_header(text, is_expected)[0], 2) for part, text in texts.items()}
        parts = [part for part in parts if fits[part] == max(fits.values())]
    if len(parts) != 1:
        fix = f"Choose one with site.{name}.sheet=NAME" if name else "Keep only one"
        raise WindexpError(f"it holds {', '.join(parts or texts) or 'nothing'}. {fix}.")
    return with_header(texts[parts[0]], settings.header) if settings.header else texts[parts[0]]


def _read_parquet(file: Path) -> pd.DataFrame:
    try:
        table = pd.read_parquet(file)
    except (pyarrow.ArrowException, OSError) as error:
        raise WindexpError(f"not a readable Parquet file ({error}). Export it again.") from None
    return labelled(table)


def labelled(table: pd.DataFrame) -> pd.DataFrame:
    """With its index as columns, its column names as a file's would be read, and rows that messages can name."""
    table = table.reset_index(drop=not any(table.index.names) or table.index.name in table)
    table = table.astype({name: kind.categories.dtype for name, kind in table.dtypes.items() if kind == "category"})
    names = column_names(table.columns)
    own_labels = dict(zip(names, map(str, table.columns), strict=True))
    table = table.set_axis(names, axis=1).set_axis(pd.RangeIndex(1, len(table) + 1, name="row"))
    table.attrs = table.attrs | {OWN_LABELS: own_labels}
    return table
