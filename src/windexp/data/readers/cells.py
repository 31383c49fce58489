"""Numbers and times from text cells. What is ambiguous is refused by name, never guessed."""

import logging
import re
import unicodedata
import warnings
from datetime import UTC, timedelta, timezone, tzinfo
from typing import Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd

from windexp.counts import counted, they_are
from windexp.data.omissions import Omission, are_few
from windexp.errors import WindexpError

log = logging.getLogger(__name__)

DateOrder = Literal["day_first", "month_first", "year_first"]

COMPASS = "N NNE NE ENE E ESE SE SSE S SSW SW WSW W WNW NW NNW".split()  # noqa: SIM905
NO_DIRECTION = ("CALM", "VAR", "VRB", "VARIABLE")
# Only those that mean one offset everywhere.
ZONE_HOURS = {"WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3, "JST": 9}
ZONE_HOURS |= {"EDT": -4, "MDT": -6, "PDT": -7, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13}
OTHER_ZONE = r"(:\d\d(?: ?[AP]M)?) \(?[A-Z]{2,4}T\)?$"
WITH_OFFSET = rf"\d(?::\d\d|T\d\d).*(?:Z|UTC|GMT|{'|'.join(ZONE_HOURS)}|[+-]\d\d?(?::?\d\d)?)$"
YEAR_LAST = r"^(\d{1,2})[./-](\d{1,2})[./-](\d{4}|\d{2})\b,?"
YEAR_FIRST = r"^(\d{4})[./](\d{1,2})[./](\d{1,2})"
COMPACT = r"^(\d{4})(\d{2})(\d{2})(\d{2}|\d{4}|\d{6})$"


def looks_numeric(cells: pd.Series) -> bool:
    filled = cells.dropna()
    return (
        filled.empty or filled.str.fullmatch(r"\W?(\d{1,3}([\s.,']\d{3})+|\d*)([.,]\d*)?([eE][+-]?\d+)?").mean() > 0.5
    )


def parse_numbers(cells: pd.Series, omissions: list[Omission] | None = None) -> pd.Series:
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
        numbers = pd.to_numeric(text.str.replace("[\uff0d-\uff19]", _narrow, regex=True), errors="coerce").astype(float)
    unreadable = numbers.isna() & cells.notna()
    # A word such as ERR is no misread number, so a logger may write it for weeks. A calm is not a gap, though.
    words = unreadable & ~cells.str.contains(r"(?i)\d|calm", na=False)
    suspect = (unreadable & ~words).sum() if words.sum() < cells.count() / 2 else unreadable.sum()
    skip_or_refuse(cells, unreadable, "is not a number", "Correct it or leave the cell empty", omissions, suspect)
    return numbers


def skip_or_refuse(
    cells: pd.Series,
    bad: pd.Series,
    problem: str,
    fix: str,
    omissions: list[Omission] | None,
    suspect: int | None = None,
) -> None:
    """Count the bad cells if there is a list to count them in and few are `suspect`, which by default all are."""
    first, count = bad.idxmax(), int(bad.sum())
    if omissions is None or not are_few(count if suspect is None else suspect, len(cells)):
        raise _fault(cells, first, f"{problem}. {fix}")
    where = f"{str(cells[first])[:40]!r} in {cells.index.name or 'row'} {first}"
    text = f"has {counted(count, f'unreadable {cells.name} value')}, first {where}: {they_are(count)} skipped"
    omissions.append(Omission("unreadable", "", count, text))


def parse_directions(cells: pd.Series, omissions: list[Omission] | None = None) -> pd.Series:
    """Degrees, or compass points."""
    points = cells.str.upper().str.replace(r"(N)ORTH|(S)OUTH|(E)AST|(W)EST|[ -]", _initial, regex=True)
    degrees = points.map({point: str(22.5 * index) for index, point in enumerate(COMPASS)})
    text = degrees.fillna(cells.str.removesuffix("°")).mask(points.isin(NO_DIRECTION)).astype("str")
    return parse_numbers(text, omissions)


def _narrow(full_width: re.Match[str]) -> str:
    return unicodedata.normalize("NFKC", full_width[0])


def _initial(word: re.Match[str]) -> str:
    return word[0][0].strip(" -")


def time_zone(name: str | None) -> tzinfo:
    """A zone's name, such as Europe/Paris, or a fixed offset, such as UTC+1."""
    if offset := re.fullmatch(r"(?:UTC|GMT)?([+-])(1[0-4]|0?\d)(?::?(\d\d))?", name or ""):
        return timezone(int(f"{offset[1]}1") * timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0)))
    try:
        return ZoneInfo(name) if name else UTC
    except ZoneInfoNotFoundError, ValueError, OSError:
        raise ValueError(f"{name!r} is not a time zone: write it as Europe/Paris or UTC+1") from None


def parse_times(
    cells: pd.Series,
    order: DateOrder | None = None,
    zone: str | None = None,
    series: pd.Series | None = None,
    omissions: list[Omission] | None = None,
) -> pd.Series:
    """UTC timestamps. A time without an offset is in `zone`, or else in UTC.

    `series` names the time series of each cell. With it, the hour that clocks repeat in autumn is told apart by order.
    """
    if pd.api.types.is_datetime64_any_dtype(cells):
        return cells if cells.dt.tz else _from_local(cells, zone, series)
    if (lettered := cells.astype(str).str.contains(r"[A-Z]T\)?$", na=False)).any():
        if not zone and (unclear := lettered & lack_a_zone(cells)).any():
            raise _fault(cells, unclear.idxmax(), "has a zone that is not one offset everywhere. Set its timezone")
        cells = cells.mask(lack_a_zone(cells), cells.str.replace(OTHER_ZONE, r"\1", regex=True))
    times = _as_if_utc(cells, order, omissions)
    local = lack_a_zone(cells) if zone else None
    return times if local is None else times.mask(local, _from_local(times.dt.tz_localize(None)[local], zone, series))


def lack_a_zone(cells: pd.Series) -> pd.Series:
    """Which of the times, as timestamps or as text, do not say their offset."""
    if pd.api.types.is_datetime64_any_dtype(cells):
        return cells.notna() & (cells.dt.tz is None)
    return cells.notna() & ~cells.astype(str).str.contains(WITH_OFFSET, na=False)


def _from_local(times: pd.Series, zone: str | None, series: pd.Series | None) -> pd.Series:
    def localized(summer: bool) -> pd.Series:
        return times.dt.tz_localize(time_zone(zone), np.full(len(times), summer), "NaT").dt.tz_convert("UTC")

    first, second = localized(True), localized(False)
    if (skipped := first.isna() & times.notna()).any():
        problem = (
            f"does not exist in {zone}, where clocks skip it. If the logger's clock never changes, set a timezone "
            "such as UTC+1"
        )
        raise _fault(times, skipped.idxmax(), problem)
    repeated = (first != second) & times.notna()
    if not repeated.any():
        return first
    twins = times[repeated].groupby(
        [times[repeated], times.index[repeated] if series is None else series[repeated.index][repeated]]
    )
    newest_first = times.diff().median() < pd.Timedelta(0)
    is_later = (twins.cumcount() == int(not newest_first)).reindex(times.index, fill_value=False)
    if (alone := (twins.transform("size") == 1).reindex(times.index, fill_value=False)).any():
        rows = counted(alone.sum(), "row")
        log.warning(f"Left out {rows} that could be either of two hours, first {times[alone].iloc[0]} in {zone}.")
    return first.mask(is_later, second).mask(alone)


def _as_if_utc(cells: pd.Series, order: DateOrder | None, omissions: list[Omission] | None) -> pd.Series:
    distinct = cells.dropna().drop_duplicates()
    text = distinct.astype(str).str.replace(r"^(\d{1,4}) (\d\d?) (\d{1,4})\b", r"\1/\2/\3", regex=True)
    if text.str.contains("[TZ]$").any():
        for letters, hours in ZONE_HOURS.items():
            text = text.str.replace(f" {letters}$", f" {hours:+03d}:00", regex=True)
    text = text.str.replace(YEAR_FIRST, r"\1-\2-\3", regex=True)
    text = text.str.replace(COMPACT, r"\1\2\3T\4", regex=True)
    try:
        text = _year_first(text, order)
    except WindexpError:
        # Among times with the year first, a few unclear ones are damage, such as a time that has lost its start.
        unclear = text.str.match(YEAR_LAST)
        if omissions is None or not are_few(cells.isin(distinct[unclear]).sum(), len(cells)):
            raise
        text = text.mask(unclear, "")
    # "24:00" closes a day. "UTC+1" is one hour ahead, which the parser below would read as one behind.
    closes_day = text.str.contains(r"[ T]24:?00")
    text = text.str.replace(r"([ T])24(:?00)", r"\g<1>00\2", regex=True)
    text = text.str.replace(r" ?(?:UTC|GMT)([+-])", r" \1", regex=True)
    times = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")
    spelled_out = times.isna() & text.str.contains(r"\d{4}-\d|[A-Za-z]{3}.*\b\d{4}\b")
    if spelled_out.any():
        with warnings.catch_warnings(action="ignore"):
            times = times.fillna(pd.to_datetime(text[spelled_out], format="mixed", utc=True, errors="coerce"))
    if times.isna().any():
        unreadable = cells.isin(distinct[times.isna()])
        skip_or_refuse(cells, unreadable, "is not a time that can be read", "Write it as 2025-01-31 14:00", omissions)
    times = pd.DatetimeIndex(times + pd.to_timedelta(closes_day.astype(int), unit="D"))
    return pd.Series(times.take(pd.Index(distinct).get_indexer(cells), fill_value=pd.NaT), cells.index, name=cells.name)


def _year_first(text: pd.Series, order: DateOrder | None) -> pd.Series:
    parts = text.str.extract(YEAR_LAST).dropna().astype(int)
    if parts.empty:
        return text
    if order is None:
        # Days change more often than years do.
        may_be_days = parts[2].between(1, 31).all() and parts[2].nunique() >= parts[[0, 1]].nunique().max()
        if (may_be_days and (parts[1] <= 12).all()) or text.str.match(r"\d\d-\d\d-\d\d\b").any():
            problem = (
                "may have the year first or last. For a file, set date_order to year_first, day_first or month_first"
            )
            raise _fault(text, parts.index[0], problem)
        day_first, month_first = (parts[0] > 12).any(), (parts[1] > 12).any()
        if day_first == month_first:
            raise _fault(
                text,
                parts.index[0],
                "may have the day or the month first. Write the year first or, for a file, set its date_order to "
                "day_first or month_first, as in site.observations.date_order=day_first",
            )
        order = "day_first" if day_first else "month_first"
    spelling = {"day_first": r"\3-\2-\1", "month_first": r"\3-\1-\2", "year_first": r"\1-\2-\3"}[order]
    text = text.str.replace(YEAR_LAST, spelling, regex=True)
    return text.str.replace(r"^([0-6]\d-)", r"20\1", regex=True).str.replace(r"^([7-9]\d-)", r"19\1", regex=True)


def _fault(cells: pd.Series, label: int, problem: str) -> WindexpError:
    return WindexpError(f"{cells.index.name or 'row'} {label}: the {cells.name} {str(cells[label])!r} {problem}.")
