"""What is taken from a file: the values of its fields at some points, in our units."""

import re
from typing import Literal, NamedTuple

import numpy as np

from windexp.data.wind import PER_METRE_PER_SECOND, components
from windexp.errors import WindexpError

Quantity = Literal[
    "wind_east", "wind_north", "wind_speed", "wind_direction", "wind_gust", "temperature", "pressure", "humidity"
]
WIND = ("wind_east", "wind_north", "wind_speed", "wind_direction")
TURN = "turn"  # in radians, clockwise from the components' y axis to true north
HEADING = ("heading_east", "heading_north")  # a direction as a vector, which can be interpolated
NO_LEVEL = 0.0
KEY = np.dtype([("init_time", "M8[s]"), ("valid_time", "M8[s]"), ("member", "i4"), ("name", "S16"), ("level", "f4")])

SPEED_SPELLINGS = {
    "m/s": r"m/?s(ec)?(-1)?|met(er|re)s?(/|per)?second(-1)?",
    "km/h": r"km/?hr?(-1)?",
    "knots": r"knots?|kn|kts?",
    "mph": r"mph",
}
SPEED_UNITS = {spellings: (1 / PER_METRE_PER_SECOND[unit], 0.0) for unit, spellings in SPEED_SPELLINGS.items()}
# value * factor + offset
UNITS: dict[str, dict[str, tuple[float, float]]] = {
    "wind_direction": {r"deg(rees?)?(true)?|°": (1, 0), r"rad(ians?)?": (180 / np.pi, 0)},
    "temperature": {r"k|kelvin|degk": (1, -273.15), r"(deg(rees?)?|°)?c(elsius)?": (1, 0)},
    "pressure": {r"pa": (0.01, 0), r"hpa|mb(ar)?": (1, 0)},
    "humidity": {r"%|percent": (1, 0), r"1": (100, 0)},
}


class Fields(NamedTuple):
    keys: np.ndarray  # of KEY
    values: np.ndarray  # a row for each key, a column for each point
    contents: np.ndarray  # the file's own names, for messages


def conversion(quantity: str, unit: str) -> tuple[float, float] | None:
    text = re.sub(r"[\s*^_.]", "", unit.lower())
    known = UNITS.get(quantity, SPEED_UNITS)
    return next((found for spellings, found in known.items() if re.fullmatch(spellings, text)), None)


def in_our_unit(quantity: str, values: np.ndarray, unit: str, name: str) -> np.ndarray:
    if (found := conversion(quantity, unit)) is None:
        if not unit:
            raise WindexpError(f"{name} has no unit. Add a units attribute or, for speeds, set site.grids.units.")
        raise WindexpError(f"{name} is in {unit!r}, which is no known unit of {quantity}. Convert it.")
    return values * found[0] + found[1]


def interpolable(quantity: str, values: np.ndarray) -> dict[str, np.ndarray]:
    if quantity == "wind_direction":
        return dict(zip(HEADING, components(np.ones(1), values), strict=True))
    return {quantity: values}
