"""Values that give away a unit or a missing mark which the file does not state."""

import pandas as pd

from windexp.data.tables import POSSIBLE

NINES = (99, 99.9, 99.99)
LEAST_ROWS, LEAST_DISTINCT = 10, 5
HOTTEST = 57  # °C


def doubted_unit(values: pd.Series, is_mapped: bool) -> str | None:
    """What the values may be in, if they do not look like our unit."""
    values = values.dropna()
    if values.name == "lead_hours":
        return "min, or else h" if ((values % 10 == 0) | (values % 15 == 0)).all() and values.nunique() > 2 else None
    if values.name not in ("wind_direction", "temperature", "pressure") or values.nunique() < LEAST_DISTINCT:
        return None
    if values.name == "wind_direction":
        real = values[values.between(0, 360) & (values != 99)]
        in_tens = len(real) >= LEAST_ROWS and real.isin(range(37)).all() and real.max() - real.min() > 18
        return "10deg, or else deg" if in_tens else None
    if values.name == "temperature" and values[values.between(HOTTEST, 135)].nunique() > values.nunique() / 10:
        return "F, or else C"
    if is_mapped and values[~values.between(*POSSIBLE[values.name])].nunique() > values.nunique() / 2:
        return "K, or else C" if values.name == "temperature" else "Pa, kPa or inHg, or else hPa"
    return None


def nines_for_missing(written: pd.Series, speeds: pd.Series, means: pd.Series | None) -> pd.Series:
    """99 is a mark where it is far above the mean wind of its own row or, without one, above all other readings."""
    nines = written.isin(NINES)
    highest = speeds[written < min(NINES)].max()
    beside = pd.Series(highest, speeds.index) if means is None else means.fillna(highest)
    return nines & ~(speeds <= 2 * beside + 15)


def dotted_thousands(cells: pd.Series) -> pd.Series:
    """Cells such as 1.250 among whole numbers such as 980, as kW are written in much of Europe."""
    dotted = cells[cells.str.contains(".", regex=False, na=False)]
    whole = pd.to_numeric(cells[cells.str.fullmatch(r"\d{3}", na=False)])
    is_doubted = dotted.str.fullmatch(r"[1-9]\d{0,2}\.\d{3}").all() and whole.max() > pd.to_numeric(dotted).max()
    return dotted if is_doubted else dotted.iloc[:0]


def unsigned(directions: pd.Series) -> pd.Series:
    """Directions from -180 to 180. One negative value that recurs is a missing mark."""
    negative = directions.between(-180, 0, inclusive="left")
    is_signed = directions[negative].nunique() > 1 and not directions.between(180, 360, inclusive="right").any()
    return directions.mask(negative, directions + 360) if is_signed else directions
