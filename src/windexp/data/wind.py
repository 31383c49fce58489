"""Wind as a vector, and the units that it is shown in."""

import numpy as np
import pandas as pd

COMPONENTS = ("wind_east", "wind_north")
CALM = 0.5  # m/s: below it a vane's direction means nothing
PER_METRE_PER_SECOND = {"m/s": 1.0, "km/h": 3.6, "knots": 3600 / 1852, "mph": 3600 / 1609.344}


def components(speed: np.ndarray, direction: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where the air goes, from where it comes: 5 m/s from 270 degrees is (east 5, north 0)."""
    angle = np.deg2rad(direction)
    return -speed * np.sin(angle), -speed * np.cos(angle)


def direction_from(east: np.ndarray, north: np.ndarray) -> np.ndarray:
    return np.rad2deg(np.arctan2(-east, -north)) % 360


def with_components(table: pd.DataFrame) -> pd.DataFrame:
    """Replace each direction, which can be neither averaged nor interpolated, by the wind's components at its level."""
    for name in table.filter(regex=r"^wind_direction(_\d+(m|hpa))?$"):
        level = name.removeprefix("wind_direction")
        if f"wind_speed{level}" in table:
            east, north = components(table[f"wind_speed{level}"].to_numpy(), table[name].to_numpy())
            table = table.assign(**{f"wind_east{level}": east, f"wind_north{level}": north})
        table = table.drop(columns=name)
    return table
