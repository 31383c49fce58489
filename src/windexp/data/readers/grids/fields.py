"""What is taken from a file: the values of its fields at some points, in our units."""

from typing import Literal, NamedTuple

import numpy as np

from windexp.data.readers import units
from windexp.data.wind import components
from windexp.errors import WindexpError

Quantity = Literal[
    "wind_east", "wind_north", "wind_speed", "wind_direction", "wind_gust", "temperature", "pressure", "humidity"
]
WIND = ("wind_east", "wind_north", "wind_speed", "wind_direction")
TURN = "turn"  # in radians, clockwise from the components' y axis to true north
HEADING = ("heading_east", "heading_north")  # a direction as a vector, which can be interpolated
NO_LEVEL = 0.0
KEY = np.dtype([("init_time", "M8[s]"), ("valid_time", "M8[s]"), ("member", "i4"), ("name", "S16"), ("level", "f4")])

HUMIDITY_UNITS = {"%": (0, 1), "percent": (0, 1), "1": (0, 100)}


class Fields(NamedTuple):
    keys: np.ndarray  # of KEY
    values: np.ndarray  # a row for each key, a column for each point
    contents: np.ndarray  # the file's own names, for messages


def conversion(quantity: str, unit: str) -> tuple[float, float] | None:
    """The offset and the factor, as for the columns of tables."""
    if kind := units.quantity(quantity):
        return units.conversion(kind, unit) if units.is_unit(unit) else None
    return HUMIDITY_UNITS.get(unit.lower())


def in_our_unit(quantity: str, values: np.ndarray, unit: str, name: str) -> np.ndarray:
    if (found := conversion(quantity, unit)) is None:
        if not unit:
            raise WindexpError(f"{name} has no unit. Add a units attribute or, for speeds, set site.grids.units.")
        raise WindexpError(f"{name} is in {unit!r}, which is no known unit of {quantity}. Convert it.")
    return (values - found[0]) * found[1]


def interpolable(quantity: str, values: np.ndarray) -> dict[str, np.ndarray]:
    if quantity == "wind_direction":
        return dict(zip(HEADING, components(np.ones(1), values), strict=True))
    return {quantity: values}
