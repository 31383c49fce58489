"""Delimited text as people save it: any common separator, title lines, blank rows, padded cells."""

import csv
import io
import re
from pathlib import Path

import pandas as pd

from windexp.data.cells import MISSING_MARKS, looks_numeric, parse_numbers
from windexp.data.tables import POSSIBLE, TEXT_COLUMNS, TIME_COLUMNS
from windexp.errors import WindexpError

SEPARATORS = ",;\t|"
MAX_TITLE_LINES = 50


def column_name(label: object) -> str:
    return re.sub(r"[\s-]+", "_", str(label).strip().lower())


def read_delimited(file: Path, required: list[str]) -> pd.DataFrame:
    """The table under the line that names the most required columns, indexed by line number. Times stay text."""
    try:
        text = file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise WindexpError("the file is not UTF-8 text. Save it as CSV UTF-8.") from None
    lines = text.split("\n", MAX_TITLE_LINES)
    header, separator = _find_header(lines[:MAX_TITLE_LINES], required)
    cells = _cells("\n".join(lines[header:]), separator, header)
    names = [column_name(label) for label in cells.iloc[0].fillna("")]
    if repeated := {name for name in names if name and names.count(name) > 1}:
        raise WindexpError(f"the column {min(repeated)} stands twice in the header. Rename or remove one.")
    rows = cells.iloc[1:]
    repeats_header = (rows == cells.iloc[0]).sum(axis=1) == cells.iloc[0].count()
    rows = rows[~repeats_header].dropna(how="all").set_axis(names, axis=1)
    return pd.DataFrame({name: _typed(rows[name]) for name in names if name}, index=rows.index)


def _find_header(lines: list[str], required: list[str]) -> tuple[int, str]:
    def fit(choice: tuple[int, str]) -> tuple[int, int]:
        labels = next(csv.reader([lines[choice[0]][:100_000]], delimiter=choice[1], skipinitialspace=True), [])
        return len(set(map(column_name, labels)) & set(required)), len(labels)

    best = max(((line, separator) for line in range(len(lines)) for separator in SEPARATORS), key=fit)
    if fit(best)[0] == 0:
        raise WindexpError(f"no line names the columns {', '.join(required)}. Add a header line with these names.")
    return best


def _cells(text: str, separator: str, lines_above: int) -> pd.DataFrame:
    try:
        cells = pd.read_csv(
            io.StringIO("\n" * lines_above + text),
            sep=separator,
            skiprows=lines_above,
            header=None,
            dtype=str,
            keep_default_na=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        cause = str(error).split("C error: ")[-1].strip()
        raise WindexpError(
            f"{cause}. Give each row the header's columns, and quote cells with a {separator!r}."
        ) from None
    cells = cells.apply(lambda column: column.str.strip())
    cells.index = pd.RangeIndex(lines_above + 1, lines_above + 1 + len(cells), name="line")
    return cells.mask(cells == "")


def _typed(column: pd.Series) -> pd.Series:
    if column.name in TEXT_COLUMNS + TIME_COLUMNS:
        return column
    column = column.mask(column.str.lower().isin(MISSING_MARKS))
    return parse_numbers(column) if column.name in POSSIBLE or looks_numeric(column) else column
