"""The usual names of power and capacity, and the units that files state for them. Power stays in the user's unit."""

import re
from collections.abc import Collection, Iterable

import pandas as pd

from windexp.data.targets import CAPACITY, POWER
from windexp.errors import WindexpError

STATED_UNITS = "windexp.power_units"  # in `attrs`: for each column of power or capacity, the units that its files state
WATTS = {"W": 1.0, "kW": 1e3, "MW": 1e6, "GW": 1e9}
SPELLINGS = {unit.lower(): unit for unit in WATTS} | {"watt": "W", "kilowatt": "kW", "megawatt": "MW", "gigawatt": "GW"}
UNIT = re.compile(rf"(?<![a-z])({'|'.join(SPELLINGS)})(h|el?|s)?(?![a-z/])|%")
IN_NAME = r"(_(in_)?[kmg]?wh?)?"
USUAL_NAMES = {
    POWER.name: rf"((active|real|net|wind)_?)?(power(_?output)?|generation|production|(wirk)?leistung){IN_NAME}",
    CAPACITY: rf"(((installed|rated|nominal|nameplate)_)?capacity|(installed|rated|nominal)_power){IN_NAME}",
}


def usual_column(ours: str, names: Collection[str]) -> str | None:
    """The column for power or capacity: the one with our name, or else the only one with a usual name."""
    found = [ours] if ours in names else [name for name in names if re.fullmatch(USUAL_NAMES[ours], name)]
    return found[0] if len(found) == 1 else None


def power_unit(text: str) -> str | None:
    """Such as MW, kWh or %, from a label's brackets or from the end of its name."""
    if not (found := UNIT.search(re.sub(r"(?<![a-z])([kmg])[ _]w", r"\1w", text.lower()))):
        return None
    return SPELLINGS[found[1]] + ("h" if found[2] == "h" else "") if found[1] else "%"


def is_power_unit(text: str) -> bool:
    return text != "%" and bool(UNIT.fullmatch(text.lower()))


def merged_units(tables: Iterable[pd.DataFrame]) -> dict[str, list[str]]:
    units: dict[str, list[str]] = {}
    for table in tables:
        for column, stated in table.attrs.get(STATED_UNITS, {}).items():
            units[column] = sorted({*units.get(column, []), *stated})
    return units


def unit_of(table: pd.DataFrame, column: str) -> str | None:
    """Of a table that a reader made. An hour's energy in MWh is its mean power in MW."""
    units = sorted({unit.removesuffix("h") for unit in merged_units([table]).get(column, [])})
    if len(units) > 1:
        raise WindexpError(f"The files give {column} in {' and in '.join(units)}. Export them all in one unit.")
    return units[0] if units else None


def check_energy_is_hourly(table: pd.DataFrame, column: str) -> None:
    """Energy per ten minutes would pass for a farm at a sixth of its power."""
    energy = [unit for unit in merged_units([table]).get(column, []) if unit.endswith("h")]
    if energy and "time" in table:
        series = table["station"] if "station" in table else pd.Series(0, table.index)
        steps = table.time.groupby(series.to_numpy()).diff().abs().loc[lambda steps: steps > pd.Timedelta(0)]
        if len(steps) and (step := steps.median()) != pd.Timedelta(hours=1):
            raise WindexpError(
                f"The {column} column holds energy in {energy[0]}, every {step.total_seconds() / 60:g} minutes. "
                f"Divide it by the period in hours, and label it {energy[0].removesuffix('h')}."
            )
