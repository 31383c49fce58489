"""A turbine's power curve from a table of speeds and powers."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import ValidationError

from windexp.data.readers.labels import USUAL, split_unit
from windexp.data.readers.layout import Layout
from windexp.data.readers.power_units import USUAL_NAMES
from windexp.data.readers.reading import Reading
from windexp.data.readers.table_files import labelled, naming, read_cells
from windexp.data.targets import POWER, WIND_SPEED
from windexp.data.turbine import TurbineCurve
from windexp.errors import WindexpError

COLUMNS = {WIND_SPEED.name: f"{USUAL[WIND_SPEED.name]}|speed|wind", POWER.name: USUAL_NAMES[POWER.name]}


def read_turbine_curve(source: str | Path | pd.DataFrame | Mapping[float, float]) -> TurbineCurve:
    """From the columns `wind_speed` and `power`, or a mapping from one to the other.

    Speeds are in m/s unless their header states a unit. The power stays in its own.
    """
    if isinstance(source, str | Path):
        with naming(file := Path(source).expanduser()):
            return _curve(read_cells(file, _is_expected, " and ".join(COLUMNS)))
    if isinstance(source, Mapping):
        source = pd.DataFrame([(str(speed), str(power)) for speed, power in source.items()], columns=list(COLUMNS))
    if not isinstance(source, pd.DataFrame):
        raise WindexpError(f"The power curve is a {type(source).__name__}. Give a file, a data frame or a mapping.")
    return _curve(labelled(source))


def _is_expected(name: str) -> bool:
    return any(re.fullmatch(pattern, name) for pattern in COLUMNS.values())


def _label(ours: str, labels: list[str]) -> str:
    found = [label for label in labels if re.fullmatch(COLUMNS[ours], split_unit(label)[0])]
    if len(found) != 1:
        raise WindexpError(f"The power curve needs one column {ours}, and has {', '.join(labels)}. Rename or drop one.")
    return found[0]


def _curve(cells: pd.DataFrame) -> TurbineCurve:
    labels = {ours: _label(ours, list(cells)) for ours in COLUMNS}
    # Like the stations, a curve has no times.
    table = Reading(Layout(columns=labels), "stations", cells[list(labels.values())], None).table().dropna(how="all")
    table = table.apply(pd.to_numeric, errors="coerce").astype(float)
    if (incomplete := ~np.isfinite(table).all(axis=1)).any():
        where = f"{table.index.name} {incomplete.idxmax()}"
        raise WindexpError(f"In the power curve, {where} lacks a speed or a power. Fill it in, or remove it.")
    table = table.sort_values(WIND_SPEED.name)
    try:
        return TurbineCurve(speeds=table[WIND_SPEED.name].tolist(), powers=table[POWER.name].tolist())
    except ValidationError as error:
        cause = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise WindexpError(f"The power curve cannot be used: {cause}.") from None
