"""Delimited text as people save it: any common separator, title lines, blank rows, padded cells."""

import csv
import io
import re
from collections.abc import Callable, Iterator

import pandas as pd

from windexp.counts import counted, they_are
from windexp.data.omissions import Omission, are_few
from windexp.data.readers.labels import OWN_LABELS, TITLE, column_name, column_names, split_unit
from windexp.data.readers.power_units import is_power_unit
from windexp.data.readers.units import is_unit
from windexp.errors import WindexpError

SEPARATORS = ",;\t|"
MAX_TITLE_LINES, MAX_ROWS_UNDER_HEADER = 3000, 3
COMPARED_LINES, LEAST_COMPARED_LINES = 50, 10
MAX_LINE_LENGTH, MAX_LINES_OF_A_ROW = 100_000, 100
NOISE = re.compile(r"\d\.?[À-ÖØ-þ]|[ÿ\ufffd]")  # what a stray byte decodes to
TIME = r"\d[-/.]\d\d?[-/.]\d|\d:\d\d|^\d{5}"
MISSING_MARKS = ("na", "n/a", "#n/a", "nan", "null", "none", "-", "--")


def find_header(text: str, is_expected: Callable[[str], bool]) -> tuple[int, int, str]:
    """How many expected names the best line has, its index, and its separator."""
    lines = [line[:MAX_LINE_LENGTH] for line in text.split("\n", MAX_TITLE_LINES)[:MAX_TITLE_LINES]]
    best, choice = (0, 0, 0), (0, ",")
    for number, line in enumerate(lines):
        if best[0] > 1 and number > choice[0] + 200:
            break
        if not re.search(r"[^\W\d]", line):
            continue
        for separator in [mark for mark in SEPARATORS if mark in line or mark == ","] + [" "]:
            labels = line.lstrip("# ").split() if separator == " " else _split(line, separator)
            count = sum(is_expected(split_unit(column_name(label))[0]) for label in labels)
            fit = (count, separator != " ", len(labels))
            if fit > best and (separator != " " or _heads_rows(len(labels), lines[number + 1 : number + 6])):
                best, choice = fit, (number, separator)
    return best[0], *choice


def _heads_rows(width: int, lines: list[str]) -> bool:
    return any(len(_words(line, width)) == width and not re.search("[;|]", line) for line in lines)


def _words(line: str, width: int) -> list[str]:
    words = line.lstrip("# ").split()
    return words if len(words) == width else re.split(r"\s+(?=\S)(?!\d\d?:\d\d)", line.strip())


def _with_tabs(lines: list[str], lines_above: int, omissions: list[Omission] | None) -> list[str]:
    """Between spaces an empty cell cannot be seen, so a line with too few would put values in the wrong columns."""
    width = len(lines[0].lstrip("# ").split())
    rows = [_words(line, width) if line.strip() else [] for line in lines]
    if uneven := [number for number, row in enumerate(rows) if row and len(row) != width]:
        cause = f"line {lines_above + uneven[0] + 1} does not have the header's {width} cells between its spaces"
        if omissions is None or not are_few(len(uneven), len(rows)):
            raise WindexpError(f"{cause}. Mark empty cells with NA, or separate the cells with commas.")
        note = f"has {counted(len(uneven), 'skipped line')}: {cause}"
        omissions.append(Omission("unreadable", "", len(uneven), note))
    return ["\t".join(row) if len(row) == width else "" for row in rows]


def with_header(text: str, names: list[str]) -> str:
    first = text.lstrip().partition("\n")[0]
    return next((mark for mark in ";\t|," if mark in first), " ").join(names) + "\n" + text


def read_delimited(
    text: str,
    is_expected: Callable[[str], bool],
    wanted: str,
    other_fix: str = "",
    omissions: list[Omission] | None = None,
    has_times: bool = False,
) -> pd.DataFrame:
    """Text cells under the line that has the most expected column names, indexed by line number.

    Given `omissions` to count them in, a few broken lines are left out. In a table that `has_times`, rows without
    any under the header are part of it.
    """
    count, header, separator = find_header(text, is_expected)
    lines = text.split("\n")
    if count == 0:
        start = next((line for line in lines if line.strip()), "")[:200]
        seen = f" The file starts with {start!r}." if start.replace("\t", " ").isprintable() and start else ""
        raise WindexpError(f"no line names the columns {wanted}. Add such a header line{other_fix}.{seen}")
    title, lines = "\n".join(lines[:header]), lines[header:]
    if separator == " ":
        lines, separator = _with_tabs(lines, header, omissions), "\t"
    elif separator != ",":
        # Only beside commas can a surplus cell come from a decimal mark.
        width = lines[0].count(separator)
        lines = [line.rstrip(separator) if line.count(separator) > width else line for line in lines]
    elif (filled := [line for line in lines[1:] if line]) and all(line.endswith(separator) for line in filled):
        lines[0] += separator * (filled[0].count(separator) == lines[0].count(separator) + 1)
    body = _without_damaged_lines("\n".join(lines), separator, header, omissions)
    if omissions is not None:
        body = _without_half_written_end(body, separator, omissions)
    cells = _cells(body, separator, header, omissions)
    labels, rows = cells.iloc[0].fillna("").tolist(), cells.iloc[1:]
    repeats_header = (rows == cells.iloc[0]).sum(axis=1) == cells.iloc[0].count()
    rows = rows[~repeats_header].dropna(how="all")
    names = column_names(labels)
    if has_times:
        names, labels, rows = _with_rows_under_header(names, labels, rows)
    if repeated := {name for name in names if name and names.count(name) > 1}:
        raise WindexpError(f"the column {min(repeated)} stands twice in the header. Rename or remove one.")
    rows = rows.set_axis(names, axis=1).drop(columns="", errors="ignore")
    rows = rows.apply(lambda column: column.mask(column.str.lower().isin(MISSING_MARKS))) if len(rows) else rows
    if has_times:
        rows.attrs = {OWN_LABELS: dict(zip(names, labels, strict=True)), TITLE: title}
    return rows


def _with_rows_under_header(
    names: list[str], labels: list[str], rows: pd.DataFrame
) -> tuple[list[str], list[str], pd.DataFrame]:
    """A row of units goes into the names' brackets, and a row of heights tells repeated names apart."""
    for _ in range(min(MAX_ROWS_UNDER_HEADER, len(rows) - 1)):
        row = rows.iloc[0].fillna("").str.strip("()[]")
        repeated = [bool(name) and names.count(name) > 1 for name in names]
        if row.str.contains(TIME).any() and not row.str.contains("UTC|GMT").any():
            break
        if row.str.contains(r"^\d[\d.,]*$|\d{4}").any():
            if not any(repeated):
                break
        elif (
            any(is_unit(cell) or is_power_unit(cell) for cell in row)
            or row.str.contains(r"(?i)bft|beaufort|utc|gmt|local|\bces?t\b").any()
        ):
            notes = [
                f" ({cell})" if cell and name and split_unit(name)[1] != column_name(cell) else ""
                for cell, name in zip(row, names, strict=True)
            ]
            names = [name + "_" + column_name(note) if note else name for name, note in zip(names, notes, strict=True)]
            labels, repeated = [label + note for label, note in zip(labels, notes, strict=True)], [False] * len(names)
        for index, cell in enumerate(row):
            if repeated[index]:
                names[index], labels[index] = f"{names[index]}_{column_name(cell)}", f"{labels[index]} {cell}"
        rows = rows.iloc[1:]
    return names, labels, rows


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _without_damaged_lines(text: str, separator: str, lines_above: int, omissions: list[Omission] | None) -> str:
    """Lines that cannot be split into cells, as after a power cut, become blank if they are few."""
    lines = text.split("\n")
    if not (damaged := dict(_damaged_lines(lines, separator))):
        return text
    first, count = min(damaged), counted(len(damaged), "damaged line")
    cause = f"line {lines_above + first + 1} {damaged[first]}"
    if omissions is None or first == 0 or not are_few(len(damaged), len(lines)):
        raise WindexpError(f"{cause}, and the file has {count} in all. Correct each, or export the file again.")
    note = f"has {count}, skipped: {cause}"
    omissions.append(Omission("unreadable", "", len(damaged), note))
    return "\n".join("" if number in damaged else line for number, line in enumerate(lines))


def _damaged_lines(lines: list[str], separator: str) -> Iterator[tuple[int, str]]:
    next_row = 0
    noisy = {number for number, line in enumerate(lines) if number and not line.isascii() and NOISE.search(line)}
    noisy = noisy if are_few(len(noisy), len(lines)) else set()
    for number, line in enumerate(lines):
        if number in noisy:
            yield number, "holds stray bytes"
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
    note = f"has {counted(len(long), 'line')} with too many cells: {they_are(len(long))} skipped"
    omissions.append(Omission("unreadable", "", len(long), note))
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
