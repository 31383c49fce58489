"""Numbers and times from text cells. What is ambiguous is refused by name, never guessed."""

import warnings
from typing import Literal

import pandas as pd

from windexp.errors import WindexpError

DateOrder = Literal["day_first", "month_first"]

MISSING_MARKS = ("na", "n/a", "#n/a", "nan", "null", "none", "-", "--")
YEAR_LAST = r"^(\d{1,2})[./-](\d{1,2})[./-](\d{4}|\d{2})\b,?"
YEAR_FIRST = r"^(\d{4})[./](\d{1,2})[./](\d{1,2})"
COMPACT = r"^(\d{4})(\d{2})(\d{2})(\d{2}|\d{4}|\d{6})$"


def looks_numeric(cells: pd.Series) -> bool:
    filled = cells.dropna()
    return filled.empty or filled.str.fullmatch(r"\W?[\d\s.,']+([eE][+-]?\d+)?").mean() > 0.5


def parse_numbers(cells: pd.Series) -> pd.Series:
    text = cells.str.replace("\N{MINUS SIGN}", "-").str.replace("[ '\N{NBSP}\N{NARROW NO-BREAK SPACE}]", "", regex=True)
    with_comma = text[text.str.contains(",", na=False)]
    if text.str.contains(r",\d{3}\.", na=False).any():
        text = text.str.replace(r",(\d{3})\b", r"\1", regex=True)
    elif len(with_comma):
        # No wind is a thousand of anything, so there the comma can only be the decimal mark.
        if not cells.name.startswith("wind_") and with_comma.str.fullmatch(r"-?[1-9]\d{0,2},\d{3}").all():
            raise _fault(cells, with_comma.index[0], "may be a decimal or a thousand. Write it with a decimal point")
        text = text.str.replace(r"\.(\d{3},)", r"\1", regex=True).str.replace(",", ".")
    try:
        return text.astype(float)
    except ValueError:
        unreadable = pd.to_numeric(text, errors="coerce").isna() & cells.notna()
        raise _fault(cells, unreadable.idxmax(), "is not a number. Correct it or leave the cell empty") from None


def parse_times(cells: pd.Series, order: DateOrder | None = None) -> pd.Series:
    """UTC timestamps. A time without an offset is taken to be in UTC."""
    if pd.api.types.is_datetime64_any_dtype(cells):
        return cells
    distinct = cells.dropna().drop_duplicates()
    text = distinct.astype(str).str.replace(YEAR_FIRST, r"\1-\2-\3", regex=True)
    text = _year_first(text.str.replace(COMPACT, r"\1\2\3T\4", regex=True), order)
    # "24:00" closes a day. "UTC+1" is one hour ahead, which the parser below would read as one behind.
    closes_day = text.str.contains(r"[ T]24:00(?::00)?(?:Z|$)")
    text = text.str.replace(r"([ T])24:00", r"\g<1>00:00", regex=True)
    text = text.str.replace(r" ?(?:UTC|GMT)([+-])", r" \1", regex=True)
    times = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")
    spelled_out = times.isna() & text.str.contains(r"\d{4}-\d|[A-Za-z]{3}.*\b\d{4}\b")
    if spelled_out.any():
        with warnings.catch_warnings(action="ignore"):
            times = times.fillna(pd.to_datetime(text[spelled_out], format="mixed", utc=True, errors="coerce"))
    if times.isna().any():
        raise _fault(cells, times.isna().idxmax(), "is not a time that can be read. Write it as 2025-01-31 14:00")
    times = pd.DatetimeIndex(times + pd.to_timedelta(closes_day.astype(int), unit="D"))
    return pd.Series(times.take(pd.Index(distinct).get_indexer(cells), fill_value=pd.NaT), cells.index, name=cells.name)


def _year_first(text: pd.Series, order: DateOrder | None) -> pd.Series:
    parts = text.str.extract(YEAR_LAST).dropna().astype(int)
    if parts.empty:
        return text
    if order is None:
        day_first, month_first = (parts[0] > 12).any(), (parts[1] > 12).any()
        if day_first == month_first:
            raise _fault(
                text,
                parts.index[0],
                "may have the day or the month first. Set site.date_order=day_first or site.date_order=month_first",
            )
        order = "day_first" if day_first else "month_first"
    text = text.str.replace(YEAR_LAST, r"\3-\2-\1" if order == "day_first" else r"\3-\1-\2", regex=True)
    return text.str.replace(r"^([0-6]\d-)", r"20\1", regex=True).str.replace(r"^([7-9]\d-)", r"19\1", regex=True)


def _fault(cells: pd.Series, label: int, problem: str) -> WindexpError:
    return WindexpError(f"{cells.index.name or 'row'} {label}: the {cells.name} {str(cells[label])!r} {problem}.")
