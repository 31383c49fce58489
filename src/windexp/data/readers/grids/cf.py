"""Reading the variables and attributes of a NetCDF file by the CF conventions."""

from collections.abc import Sequence
from typing import Any

import numpy as np

type Variable = Any  # of netCDF4


def text(variable: Variable, attribute: str) -> str:
    return str(getattr(variable, attribute, "")).strip()


def numbers(variable: Variable, where: Any = ...) -> np.ndarray:
    return np.ma.filled(np.ma.asarray(variable[where], float), np.nan)


def coordinates(variable: Variable) -> list[Variable]:
    """Those that fit its dimensions, the ones that it names first."""
    every = variable.group().variables
    names = dict.fromkeys([*variable.dimensions, *text(variable, "coordinates").split(), *every])
    found = [every[name] for name in names if name in every and name != variable.name]
    return [one for one in found if set(one.dimensions) <= set(variable.dimensions)]


def find(among: Sequence[Variable], standard_name: str, *names: str) -> Variable | None:
    stated = (one for one in among if text(one, "standard_name") == standard_name)
    return next(stated, next((one for one in among if one.name.lower() in names), None))


def spread(values: np.ndarray, own: Sequence[str], dimensions: Sequence[str]) -> np.ndarray:
    """Values along their own dimensions, ready to broadcast along all."""
    sizes = dict(zip(own, values.shape, strict=True))
    values = values.transpose([own.index(name) for name in sorted(own, key=dimensions.index)])
    return values.reshape([sizes.get(name, 1) for name in dimensions])
