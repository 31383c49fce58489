"""The operator's marks on readings of power that are not what the wind gave."""

import pandas as pd

from windexp.data.targets import MARKS
from windexp.errors import WindexpError

AVAILABLE, UNAVAILABLE = "available", "unavailable"
MARK_COLUMNS = (*MARKS, AVAILABLE)
# Spreadsheets write booleans in their own language.
WORDS = dict.fromkeys(("true", "t", "yes", "y", "x", "wahr", "ja", "vrai", "oui"), "1")
WORDS |= dict.fromkeys(("false", "f", "no", "n", "falsch", "nein", "faux", "non"), "0")


def with_marks(observations: pd.DataFrame) -> pd.DataFrame:
    """Each mark as floats that are above 0 where it is set, and `available` turned into `unavailable`."""
    marks = {name: _amounts(observations[name]) for name in MARK_COLUMNS if name in observations}
    if AVAILABLE in marks:
        is_down = (marks.pop(AVAILABLE) == 0).astype(float)
        marks[UNAVAILABLE] = is_down.mask(is_down == 0, marks.get(UNAVAILABLE, 0.0))
    marks = {name: amounts.where(amounts > 0, 0.0) for name, amounts in marks.items()}
    return observations.drop(columns=AVAILABLE, errors="ignore").assign(**marks)


def _amounts(cells: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(cells):
        return cells.astype(float)
    text = cells.astype("str").str.strip(" %").str.lower().str.replace(",", ".").str.replace("\N{MINUS SIGN}", "-")
    amounts = pd.to_numeric(text.replace(WORDS), errors="coerce").astype(float)
    if (unreadable := cells[amounts.isna() & cells.notna() & (text != "")]).size:
        raise WindexpError(
            f"{cells.index.name or 'row'} {unreadable.index[0]}: the {cells.name} mark {str(unreadable.iloc[0])!r} "
            "cannot be read. Write 1 or 0, yes or no, true or false, or leave the cell empty."
        )
    return amounts
