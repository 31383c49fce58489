"""What a file says about its times: their parts, their zone, and which end of a period they name."""

import re
from datetime import datetime

import pandas as pd

from windexp.data.readers.cells import time_zone
from windexp.errors import WindexpError

OFFSET = r"(?:UTC|GMT) ?[+-] ?\d\d?(?:[:.]?\d\d?)?"
NAMED_ZONE = r"\b(?:Africa|America|Asia|Atlantic|Australia|Europe|Indian|Pacific|Etc|US)/[\w/+-]+"
LOCAL = r"\b(?:local|lst|ldt|lt|[cew]es?t|mes?z|[ecmp][sd]t|bst|ist|jst|ae[sd]t|nz[sd]t)\b"
ZONE_LINE = r"time[ _]?zone|(?:utc|gmt)[ _]offset|offset from (?:utc|gmt)|\btime(?:s|stamps)?\b.{0,20}\b(?:in|are)\b"
START = r"stamps?\b.{0,30}\b(?:start|beginning) of|\b(?:period|interval|hour)[ _](?:start|beginning)\b(?! *[:=,;\t])"
SERIAL_DAYS, UNIX_SECONDS = (20_000, 80_000), (1e8, 1.9e9)  # above that, ten digits are a date and an hour
MINUTE, HOUR = pd.Timedelta(minutes=1), pd.Timedelta(hours=1)
LASTING_STEPS = 24


def stated_zone(label: str, title: str) -> str | None:
    """As the time column's label, or else the lines above the table, have it. It may not name a zone precisely."""
    label = label.replace("\N{MINUS SIGN}", "-")
    if zone := _zone_in(label):
        return zone
    lines = title.replace("\N{MINUS SIGN}", "-").splitlines()
    return " or ".join(sorted({zone for line in lines if (zone := _zone_of_line(line))})) or None


def _zone_of_line(line: str) -> str | None:
    if not (key := re.search(ZONE_LINE, line, re.I)):
        # The offset of a time above the table, such as that of the export, says nothing about the readings.
        found = re.search(OFFSET, line)
        return _zone_in(found[0]) if found and not re.search(r"\d:\d\d", line[: found.start()]) else None
    rest = line[key.end() :]
    if key[0].lower().endswith(("in", "are")):
        return _zone_in(rest)
    if hours := re.fullmatch(r"[^\d+/-]*?([+-]|\b)(\d\d?(?::\d\d)?)(?:\.0+)?[\sh,;\"]*", rest):
        return f"UTC{hours[1] or '+'}{hours[2]}"
    return _zone_in(rest) or rest.strip(' \t:=,;"')


def _zone_in(text: str) -> str | None:
    if found := re.search(NAMED_ZONE, text):
        return found[0]
    words = text.replace("_", " ")
    found = re.search(OFFSET, words, re.I) or re.search(
        rf"{LOCAL}|\b(?:utc|gmt)\b|(?<=[(\[])[+-]\d\d:?\d\d", words, re.I
    )
    return found[0].replace(" ", "").upper().replace("GMT", "UTC") if found else None


def settled_zone(table: str, label: str, title: str, configured: str | None) -> str | None:
    """The setting settles what the lines above leave open, and may not contradict the column's own label."""
    if (stated := stated_zone(label, "" if configured else title)) is None:
        return configured
    if (offsets := _offsets(stated)) is None:
        if configured:
            return configured
        raise WindexpError(
            f"the times are in {stated!r}, which does not say how the clock runs. Set site.{table}.timezone to a zone "
            "such as Europe/Paris or, if the clock never changes, to an offset such as UTC+1."
        )
    if configured and offsets != _offsets(configured):
        raise WindexpError(f"the header gives {label!r} in {stated}, not {configured}. Unset site.{table}.timezone.")
    return configured or stated


def _offsets(zone: str) -> list[object] | None:
    if not re.search(r"/|^UTC|^GMT|^[+-]", zone):
        return None
    try:
        return [time_zone(zone).utcoffset(datetime(2025, month, 1)) for month in (1, 7)]
    except ValueError:
        return None


def states_start(label: str, title: str) -> bool:
    return bool(re.search(r"start|begin", label) or re.search(START, title, re.I))


def as_text(cells: pd.Series) -> pd.Series:
    return cells.astype("str").str.replace(r"^(\d+)\.0$", r"\1", regex=True)


def from_numbers(cells: pd.Series) -> pd.Series:
    """Unix times and a spreadsheet's day numbers become timestamps, if nearly the whole column is such."""
    if pd.api.types.is_datetime64_any_dtype(cells):
        return cells
    if not cells.dropna().head(20).astype(str).str.fullmatch(r"[\d.,]+").any():
        return cells
    numbers = pd.to_numeric(cells.astype("str").str.replace(",", "."), errors="coerce")
    for (low, high), per_second in ((SERIAL_DAYS, None), (UNIX_SECONDS, 1), ((1e12, 4e12), 1000)):
        if (inside := numbers.between(low, high)).sum() > 0.9 * cells.count():
            seconds = numbers / per_second if per_second else (numbers - 25_569) * 86_400
            times = pd.to_datetime(seconds.where(inside).round(), unit="s").astype("str")
            return (times + "Z" if per_second else times).where(inside, cells.astype("str")).rename(cells.name)
    return as_text(cells)


def joined(days: pd.Series, clocks: pd.Series) -> pd.Series:
    """A date with a time of day as 19:00, 1900 or 19. Whole timestamps need no date."""
    clock = as_text(clocks)
    if (digits := clock.str.fullmatch(r"\d{1,6}")).sum() > clock.count() / 2:
        numbers = clock[digits].astype(int)
        is_hours = clock[digits].str.len().max() <= 2 and numbers.max() <= 24
        is_hours &= numbers.nunique() < 3 or bool((numbers % 5).any())  # 0, 10 and 20 are the minutes after midnight
        full = clock.str.zfill(2) + "00" if is_hours else clock.str.zfill(6 if numbers.quantile(0.9) > 2400 else 4)
        clock = (full.str[:2] + ":" + full.str[2:4] + (":" + full.str[4:]).str.rstrip(":")).where(digits, clock)
    elif not clock.str.match(r"\d\d?:\d\d").any():
        return clocks
    day = from_numbers(days).astype("str").str.replace(r"[ T]00:00(:00)?$", "", regex=True)
    return day.str.replace(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", regex=True) + " " + clock


def from_parts(parts: dict[str, pd.Series]) -> pd.Series:
    text = {name: as_text(cells).str.zfill(2) for name, cells in parts.items()}
    year = text["year"].str.replace(r"^([0-6]\d)$", r"20\1", regex=True).str.replace(r"^(\d\d)$", r"19\1", regex=True)
    clock = text["hour"] + ":" + text["minute"] if "minute" in text else parts["hour"]
    return joined(year + "-" + text["month"] + "-" + text["day"], clock)


def _steps(times: pd.Series, series: pd.Series) -> pd.Series:
    ordered = times.sort_values()
    steps = ordered.groupby(series[ordered.index]).diff()
    return steps[steps > pd.Timedelta(0)]


def on_the_clock(times: pd.Series, series: pd.Series) -> pd.Series:
    """A logger writes 14:00:03 for 14:00, which would otherwise count for the next hour."""
    if (times == times.dt.floor("min")).all():
        return times
    step = _steps(times, series).median()
    if step < 0.9 * MINUTE:
        return times
    nearest = times.dt.round("min" if step < 4 * MINUTE else "5min")
    return nearest.where((nearest - times).abs() < MINUTE, times)


def period_of(table: str, times: pd.Series, series: pd.Series) -> pd.Series:
    """The averaging period of each reading, which is the usual step of its series."""
    steps = _steps(times, series)
    by_series = steps.groupby(series[steps.index])
    usual = pd.to_timedelta(series.map({key: own.mode().min() for key, own in by_series}))
    if usual.isna().any() or (usual > HOUR).any():
        raise WindexpError(
            f"the times name the start of a period, and their steps do not show its length. "
            f"Set site.{table}.period_minutes."
        )
    for _, own in by_series:
        other = own[(own != usual[own.index]) & (own <= HOUR)]
        if (other.groupby((own != own.shift()).cumsum()[other.index]).size() >= LASTING_STEPS).any():
            raise WindexpError(
                "the times name the start of a period, and their step changes. Split the file there or, if the "
                f"period stays the same, set site.{table}.period_minutes."
            )
    return usual


def run_in_name(name: str, pattern: str | None) -> str | None:
    """A run's start, by a pattern such as run_%Y%m%d_%H.csv, or where the name leaves no doubt, as 2025013112Z."""
    if pattern and "%Y" in pattern:
        fields = {"%Y": r"(?P<Y>\d{4})", r"\*": ".*", r"\?": "."} | {f"%{x}": rf"(?P<{x}>\d\d)" for x in "mdHM"}
        expression = re.escape(pattern.rpartition("/")[2])
        for field, digits in fields.items():
            expression = expression.replace(field, digits, 1 if "%" in field else -1)
        found = re.fullmatch(re.sub("%[YmdHM]", r"\\d+", expression), name)
    else:
        stamp = r"(?<!\d)(?P<Y>20\d\d)-?(?P<m>\d\d)-?(?P<d>\d\d)[._-]?T?(?P<H>\d\d)(?P<M>00)?_?(?:Z|UTC)"
        found = re.search(stamp, name, re.I)
    if not found or not {"m", "d"} <= (part := {k: v for k, v in found.groupdict().items() if v}).keys():
        return None
    return f"{part['Y']}-{part['m']}-{part['d']} {part.get('H', '00')}:{part.get('M', '00')}Z"
