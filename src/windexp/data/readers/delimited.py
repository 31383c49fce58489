"""Delimited text as people save it: any common separator, title lines, blank rows, padded cells."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import pandas as pd

from windexp.data.omissions import Omission, are_few
from windexp.errors import WindexpError

SEPARATORS = ",;\t|"
MAX_TITLE_LINES = 200
COMPARED_LINES, LEAST_COMPARED_LINES = 50, 10
MAX_LINE_LENGTH, MAX_LINES_OF_A_ROW = 100_000, 100
UNDECODED_BYTE = re.compile("[\udc80-\udcff]")
NOT_UTF8 = "the file is not UTF-8 text. Save it as CSV UTF-8."
MISSING_MARKS = ("na", "n/a", "#n/a", "nan", "null", "none", "-", "--")


def column_name(label: object) -> str:
    return re.sub(r"[\s-]+", "_", str(label).strip().lower())


def split_unit(name: str) -> tuple[str, str | None]:
    """`wind_speed_(km/h)` is wind_speed, in km/h."""
    found = re.fullmatch(r"(.+?)_?[(\[](.*)[)\]]", name)
    return (found[1], found[2]) if found else (name, None)


def read_text(file: Path) -> str:
    """Bytes that are not UTF-8 stay in the text as surrogates, so that a bad one costs only its line."""
    try:
        return file.read_text(encoding="utf-8-sig", errors="surrogateescape")
    except OSError as error:
        raise WindexpError(f"{error.strerror}. Check the file's name and permissions.") from None


def read_delimited(
    text: str,
    is_expected: Callable[[str], bool],
    wanted: str,
    other_fix: str = "",
    omissions: list[Omission] | None = None,
) -> pd.DataFrame:
    """Text cells under the line that has the most expected column names, indexed by line number.

    Given `omissions` to count them in, a few broken lines are left out.
    """
    lines = text.split("\n", MAX_TITLE_LINES)

    def fit(choice: tuple[int, str]) -> tuple[int, int]:
        labels = _split(lines[choice[0]][:MAX_LINE_LENGTH], choice[1])
        return sum(is_expected(split_unit(column_name(label))[0]) for label in labels), len(labels)

    choices = [(line, separator) for line in range(min(len(lines), MAX_TITLE_LINES)) for separator in SEPARATORS]
    header, separator = max(choices, key=fit)
    if UNDECODED_BYTE.search(lines[header]):
        raise WindexpError(NOT_UTF8)
    if fit((header, separator))[0] == 0:
        if "\0" in text or UNDECODED_BYTE.search(text):
            raise WindexpError(NOT_UTF8)
        raise WindexpError(f"no line names the columns {wanted}. Add such a header line{other_fix}.")
    body = _without_damaged_lines("\n".join(lines[header:]), separator, header, omissions)
    if omissions is not None:
        body = _without_half_written_end(body, separator, omissions)
    cells = _cells(body, separator, header, omissions)
    names = [column_name(label) for label in cells.iloc[0].fillna("")]
    if repeated := {name for name in names if name and names.count(name) > 1}:
        raise WindexpError(f"the column {min(repeated)} stands twice in the header. Rename or remove one.")
    rows = cells.iloc[1:]
    repeats_header = (rows == cells.iloc[0]).sum(axis=1) == cells.iloc[0].count()
    rows = rows[~repeats_header].dropna(how="all").set_axis(names, axis=1).drop(columns="", errors="ignore")
    return rows.apply(lambda column: column.mask(column.str.lower().isin(MISSING_MARKS))) if len(rows) else rows


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _without_damaged_lines(text: str, separator: str, lines_above: int, omissions: list[Omission] | None) -> str:
    """Lines that cannot be split into cells, as after a power cut, become blank if they are few."""
    lines = text.split("\n")
    if not (damaged := dict(_damaged_lines(lines, separator))):
        return text
    first = min(damaged)
    cause = f"line {lines_above + first + 1} {damaged[first]}"
    if omissions is None or first == 0 or not are_few(len(damaged), len(lines)):
        raise WindexpError(
            f"{cause}, and {len(damaged):,} line(s) are damaged in all. Correct them, or save the file as CSV UTF-8."
        )
    note = f"has {len(damaged):,} damaged line(s), which are skipped: {cause}"
    omissions.append(Omission("unreadable", "", len(damaged), note))
    return "\n".join("" if number in damaged else line for number, line in enumerate(lines))


def _damaged_lines(lines: list[str], separator: str) -> Iterator[tuple[int, str]]:
    next_row = 0
    for number, line in enumerate(lines):
        if not line.isascii() and UNDECODED_BYTE.search(line):
            yield number, "is not UTF-8 text"
        elif "\0" in line:
            yield number, "holds NUL bytes"
        elif len(line) > MAX_LINE_LENGTH:
            yield number, f"is longer than {MAX_LINE_LENGTH:,} characters"
        elif '"' in line and line.count('"') % 2 and number >= next_row:
            # A quoted cell may hold line breaks, if it is properly closed soon after.
            following = lines[number : number + MAX_LINES_OF_A_ROW]
            reader = csv.reader(following, delimiter=separator, skipinitialspace=True, strict=True)
            try:
                is_row = len(next(reader)) > 1 or reader.line_num == 1
            except csv.Error:
                is_row = False
            if is_row:
                next_row = number + reader.line_num
            else:
                yield number, "has a quote that is not closed"


def _without_half_written_end(text: str, separator: str, omissions: list[Omission]) -> str:
    """A last line with no line end is still being written if it has less than the lines before it all have."""
    lines = text.rsplit("\n", COMPARED_LINES + 1)[1:]
    if len(lines) <= LEAST_COMPARED_LINES or not lines[-1].strip():
        return text
    *earlier, last = (next(csv.reader([line], delimiter=separator), []) for line in lines)
    if not (earlier := [cells for cells in earlier if cells]):
        return text
    lacks_cells = len(last) < min(map(len, earlier))
    decimals = re.compile(r"\d[.,]\d")
    lacks_decimals = all(decimals.search(cells[-1]) for cells in earlier) and re.fullmatch(r"-?\d+[.,]?", last[-1])
    if not (lacks_cells or lacks_decimals):
        return text
    omissions.append(Omission("unreadable", "", 1, "ends in 1 half-written line: it is skipped"))
    return text.rpartition("\n")[0]


def _without_long_lines(text: str, separator: str, omissions: list[Omission]) -> str:
    """Lines with more cells than the header, as when a logger restarts in mid-line, become blank if they are few."""
    lines = text.split("\n")
    widths = [len(_split(line, separator)) for line in lines]
    long = [number for number, width in enumerate(widths) if width > widths[0]]
    if not long or not are_few(len(long), len(lines)):
        return text
    omissions.append(
        Omission("unreadable", "", len(long), f"has {len(long)} line(s) with too many cells: they are skipped")
    )
    return "\n".join("" if width > widths[0] else line for line, width in zip(lines, widths, strict=True))


def _cells(text: str, separator: str, lines_above: int, omissions: list[Omission] | None) -> pd.DataFrame:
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
        if omissions is not None:
            return _cells(_without_long_lines(text, separator, omissions), separator, lines_above, None)
        cause = str(error).split("C error: ")[-1].strip()
        raise WindexpError(
            f"{cause}. Give each row the header's columns, and quote cells with a {separator!r}."
        ) from None
    cells = cells.apply(lambda column: column.str.strip())
    cells.index = pd.RangeIndex(lines_above + 1, lines_above + 1 + len(cells), name="line")
    return cells.mask(cells == "")
