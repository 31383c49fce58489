"""When a NetCDF file's runs start, and when its values are valid."""

import re
from collections.abc import Sequence
from datetime import datetime

import netCDF4
import numpy as np

from windexp.data.readers.grids.cf import Variable, find, numbers, spread, text
from windexp.data.readers.grids.settings import FIRST_TIME, GridSettings
from windexp.errors import WindexpError

INIT_NAMES = ("forecast_reference_time", "init_time", "reftime", "reference_time", "initial_time", "init", "run")
LEAD_NAMES = ("forecast_period", "step", "lead_time", "leadtime", "lead", "lead_hours", "prediction_timedelta")
SECONDS = {
    "days?|d": 86400,
    "hours?|hrs?|h": 3600,
    "minutes?|min": 60,
    "seconds?|sec|s": 1,
    "milliseconds": 1e-3,
    "microseconds": 1e-6,
    "nanoseconds": 1e-9,
}


def run_times(
    among: Sequence[Variable], dimensions: Sequence[str], file_name: str, settings: GridSettings
) -> tuple[np.ndarray, np.ndarray]:
    """The init times and the valid times, ready to broadcast along the dimensions."""

    def read(variable: Variable) -> np.ndarray:
        return spread(_decoded(variable), variable.dimensions, dimensions)

    dated = [one for one in among if " since " in text(one, "units")]
    init = find(dated, "forecast_reference_time", *INIT_NAMES)
    lead = find([one for one in among if " since " not in text(one, "units")], "forecast_period", *LEAD_NAMES)
    dated = [one for one in dated if one is not init]
    valid = next((one for one in dated if one.name == "valid_time"), None)
    time = find([one for one in dated if one is not valid], "time", "time", "time1", "time2")
    if time is not None and init is None and _is_init(time, valid, lead, settings):
        init = time
    elif valid is None:
        valid = time
    if valid is not None and init is not None:
        return read(init), read(valid)
    if init is not None and lead is not None:
        return read(init), read(init) + read(lead)
    if valid is None:
        raise WindexpError("it does not say when its values are valid. Give it a time coordinate with CF units.")
    times = read(valid)
    if lead is not None:
        return times - read(lead), times
    if settings.init_time is None:
        raise WindexpError(
            "it does not say when its run starts. Set site.grids.init_time to the date and hour as the file names "
            f"have them, such as %Y%m%d%H, or to {FIRST_TIME} if each file starts at lead 0."
        )
    return np.array(times.min() if settings.init_time == FIRST_TIME else _in_name(file_name, settings.init_time)), times


def _is_init(time: Variable, valid: Variable | None, lead: Variable | None, settings: GridSettings) -> bool:
    is_stated = text(time, "standard_name") == "time"
    if valid is not None:
        return settings.time_is == "init_time" or not (is_stated or np.array_equal(_decoded(time), _decoded(valid)))
    if lead is None:
        return False
    if settings.time_is:
        return settings.time_is == "init_time"
    has_own_axis = not set(lead.dimensions) <= set(time.dimensions)
    if has_own_axis == is_stated:
        raise WindexpError(
            f"{time.name} could be when a run starts or when it is valid. "
            "Set site.grids.time_is to init_time or valid_time."
        )
    return has_own_axis


def _decoded(variable: Variable) -> np.ndarray:
    unit, _, origin = text(variable, "units").partition(" since ")
    seconds = next((size for names, size in SECONDS.items() if re.fullmatch(names, unit.lower())), None)
    if seconds is None:
        raise WindexpError(f"{variable.name} has no known unit of time. Give it a units attribute, such as hours.")
    values = np.asarray(np.round(numbers(variable) * seconds))
    if not origin:
        return values.astype("m8[s]")
    # From one of the times and not from the origin, which may lie before the Gregorian calendar.
    first, calendar = np.nanmin(values), text(variable, "calendar") or "standard"
    try:
        start = netCDF4.num2date(first, f"seconds since {origin}", calendar)
        return np.asarray(np.datetime64(str(start), "s") + np.asarray(values - first).astype("m8[s]"))
    except ValueError as error:
        raise WindexpError(f"the times in {variable.name} cannot be read ({error}). Correct its units.") from None


def _in_name(file_name: str, pattern: str) -> np.datetime64:
    digits = re.sub("%[a-zA-Z]", lambda code: r"\d{4}" if code[0] == "%Y" else r"\d\d", re.escape(pattern))
    found = set(re.findall(rf"(?<!\d){digits}", file_name))
    try:
        (only,) = found
        return np.datetime64(datetime.strptime(only, pattern), "s")
    except ValueError:
        raise WindexpError(f"its name does not hold one time like {pattern}. Correct site.grids.init_time.") from None
