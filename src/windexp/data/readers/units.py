"""From the units that files state to m/s, degrees, °C, hPa and hours."""

import re
from itertools import pairwise

import numpy as np
import pandas as pd

from windexp.data.wind import COMPONENTS, PER_METRE_PER_SECOND
from windexp.errors import WindexpError

SPEED_SPELLINGS = {
    "m/s": "ms1?|mps|msec1?|m(eter|etre)s?(per)?s(ec|econd)?1?",
    "km/h": "kmhr?1?|kph|kmph|k(m|ilometers?|ilometres?)(per)?hour",
    "knots": "knots?|kn|kts?",
    "mph": "mph|mih|mihr|miles?(per)?h(r|our)?",
}
DEGREES = "(deg|degrees?)?"
# A value in our unit is (value - offset) * factor.
UNITS: dict[str, dict[str, tuple[float, float]]] = {
    "speed": {spelling: (0, 1 / PER_METRE_PER_SECOND[unit]) for unit, spelling in SPEED_SPELLINGS.items()}
    | {"cms": (0, 0.01), "fts|fps": (0, 0.3048)},
    "temperature": {
        f"{DEGREES}(c|celsius)": (0, 1),
        f"{DEGREES}(f|fahrenheit)": (32, 5 / 9),
        f"{DEGREES}(k|kelvin)": (273.15, 1),
    },
    "pressure": {"hpa|mb|mbar|millibars?": (0, 1), "pa": (0, 0.01), "kpa": (0, 10), "inhg": (0, 33.8639)}
    | {"mmhg": (0, 1.33322)},
    "wind_direction": {f"{DEGREES}(t|true|n)?|grad": (0, 1), "rad|radians?": (0, 180 / np.pi)},
    "lead_hours": {"h|hrs?|hours?": (0, 1), "mins?|minutes?": (0, 1 / 60), "s|secs?|seconds?": (0, 1 / 3600)}
    | {"d|days?": (0, 24)},
}
EXAMPLES = {
    "speed": "m/s, km/h, knots, mph",
    "temperature": "C, F, K",
    "pressure": "hPa, Pa, kPa, inHg",
    "wind_direction": "deg, 10deg, rad",
    "lead_hours": "h, min, s, days",
}
MULTIPLES = {r"0[.,]1|1/10|tenths?([ _]of)?": 0.1, r"10'?s?([ _]of)?|tens([ _]of)?": 10}
NO_UNIT = r"(at_?)?\d+([.,]\d+)?_?m(_agl)?(?![a-z/])|\b(avg|mean|max)\b"
NAMES_WITH_UNITS = {"tmpf": "F", "tempf": "F", "sknt": "knots", "forecast_hour": "h", "fxx": "h"}


def _letters(unit: str) -> str:
    return re.sub(r"[^a-z0-9]", "", unit.lower())


def quantity(column: str) -> str | None:
    if column.startswith(("wind_speed", "wind_gust", *COMPONENTS)) and not re.search("dir|time", column):
        return "speed"
    return column if column in UNITS else None


def conversion(kind: str, unit: str) -> tuple[float, float] | None:
    """The offset and factor of a unit, which may be a multiple such as 0.1 m/s."""
    unit, multiple = unit.lower().strip(" _"), 1.0
    for pattern, size in MULTIPLES.items():
        if found := re.match(rf"({pattern})(?!\d)", unit):
            unit, multiple = unit[found.end() :], size
    for pattern, (offset, factor) in UNITS[kind].items():
        if re.fullmatch(pattern, _letters(unit)):
            return offset / multiple, factor * multiple
    return None


def is_unit(text: str) -> bool:
    return bool(re.search("[A-Za-z°]", text)) and any(conversion(kind, text) for kind in UNITS)


def speed_unit(spelling: str) -> str:
    for unit, pattern in SPEED_SPELLINGS.items():
        if re.fullmatch(pattern, _letters(spelling)):
            return unit
    if conversion("speed", spelling):
        return spelling
    raise ValueError(f"{spelling!r} is not a known unit of speed: use {', '.join(SPEED_SPELLINGS)}")


def unit_in_brackets(brackets: str | None) -> str | None:
    """Without a height or a statistic, which share the brackets with units."""
    return re.sub(NO_UNIT, "", brackets or "").strip("_,;@()[] ") or None


def unit_in_name(column: str, name: str) -> str | None:
    """As in wind_mph or temp_f."""
    if (kind := quantity(column)) is None:
        return None
    words = [word for word in re.split(r"[_.]", name)[1:] if word]
    if kind == "speed":
        pairs = [f"{first}/{second}" for first, second in pairwise(words) if first.isalpha()]
        candidates = [*pairs, *words, *re.findall(r"(mph|kmh|kph|knots|kts)$", name), *name.split("_")[:1]]
    else:
        candidates = [word for word in words[-1:] if word not in ("t", "n")]
    candidates = [*candidates, NAMES_WITH_UNITS.get(name, "")]
    return next((word for word in candidates if re.match("[A-Za-z]", word) and conversion(kind, word)), None)


def to_standard_unit(values: pd.Series, stated: str | None, configured: str | None) -> pd.Series:
    """`stated` is the unit in the column's header, if any."""
    if (kind := quantity(values.name)) is None:
        return values
    of_file, of_user = (conversion(kind, unit) if unit else None for unit in (stated, configured))
    if stated and not of_file and not of_user:
        raise WindexpError(
            f"in the header of {values.name}, {stated!r} is not a known unit: use {EXAMPLES[kind]}. If it is one of "
            f"those, state it with the setting units={{{values.name}: UNIT}}."
        )
    if of_file and of_user and of_file != of_user:
        raise WindexpError(f"the header gives {values.name} in {stated}, not {configured}. Unset units.")
    offset, factor = of_file or of_user or (0, 1)
    # Dividing keeps 12.6 km/h at exactly 3.5 m/s.
    per = next((per for per in (*PER_METRE_PER_SECOND.values(), 10) if 1 / per == factor), None)
    return (values - offset) / per if per else (values - offset) * factor
