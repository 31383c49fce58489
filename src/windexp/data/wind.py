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
    """Replace the direction, which can be neither averaged nor interpolated, by the wind's components."""
    if "wind_direction" not in table:
        return table
    if "wind_speed" not in table:
        return table.drop(columns="wind_direction")
    east, north = components(table.wind_speed.to_numpy(), table.wind_direction.to_numpy())
    return table.drop(columns="wind_direction").assign(wind_east=east, wind_north=north)
