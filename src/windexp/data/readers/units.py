"""From the units that files state to m/s, °C and hPa."""

import re

import pandas as pd

from windexp.data.wind import PER_METRE_PER_SECOND
from windexp.errors import WindexpError

SPEED_SPELLINGS = {
    "m/s": ("ms", "ms1", "mps"),
    "km/h": ("kmh", "kmh1", "kph", "kmph"),
    "knots": ("knots", "knot", "kn", "kt", "kts"),
    "mph": ("mph", "mih"),
}
# (value - offset) * factor
OTHER_UNITS: dict[str, dict[str, tuple[float, float]]] = {
    "temperature": {"c": (0, 1), "degc": (0, 1), "f": (32, 5 / 9), "degf": (32, 5 / 9), "k": (273.15, 1)},
    "pressure": {"hpa": (0, 1), "mb": (0, 1), "mbar": (0, 1), "pa": (0, 0.01), "kpa": (0, 10), "inhg": (0, 33.8639)},
    "wind_direction": {"": (0, 1), "deg": (0, 1), "degrees": (0, 1)},
}


def _letters(unit: str) -> str:
    return re.sub(r"[^a-z0-9]", "", unit.lower())


def speed_unit(spelling: str) -> str:
    for unit, spellings in SPEED_SPELLINGS.items():
        if _letters(spelling) in spellings:
            return unit
    raise ValueError(f"{spelling!r} is not a known unit of speed: use {', '.join(SPEED_SPELLINGS)}")


def to_standard_unit(values: pd.Series, stated: str | None, configured_speed_unit: str | None) -> pd.Series:
    """`stated` is the unit in the column's header, if any."""
    if values.name.startswith(("wind_speed", "wind_gust")) and not re.search("dir|time", values.name):
        try:
            unit = speed_unit(stated) if stated else configured_speed_unit or "m/s"
        except ValueError as error:
            raise WindexpError(f"in the header of {values.name}, {error}.") from None
        if configured_speed_unit not in (None, unit):
            raise WindexpError(f"the header gives {values.name} in {unit}, not {configured_speed_unit}. Unset units.")
        return values / PER_METRE_PER_SECOND[unit]
    if stated is None or values.name not in OTHER_UNITS:
        return values
    if _letters(stated) not in OTHER_UNITS[values.name]:
        raise WindexpError(
            f"{stated!r} is not a known unit of {values.name}. Convert the column, or correct its header."
        )
    offset, factor = OTHER_UNITS[values.name][_letters(stated)]
    return (values - offset) * factor
