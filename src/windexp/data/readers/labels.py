"""Columns' labels, and which of them stands for which of our columns."""

import re
from collections.abc import Collection, Iterable

from windexp.data import publication
from windexp.data.places import POSITION
from windexp.data.readers.power_units import USUAL_NAMES
from windexp.data.tables import KEYS, POSSIBLE
from windexp.data.targets import POWER
from windexp.data.wind import COMPONENTS
from windexp.errors import WindexpError

OWN_LABELS, TITLE = "windexp.labels", "windexp.title"  # in `attrs`: the file's own spellings, and its lines above them
KNOWN_COLUMNS = {*POSSIBLE, publication.COLUMN, "date", "lead_hours", "member", "wind_east", "wind_north"}.union(
    *KEYS.values()
)
SHORT_NAMES = {"lat": "latitude", "lon": "longitude", "long": "longitude", "lng": "longitude"}
ZONE = r"(_(utc|gmt|z|local|lst|lt|[cew]es?t|me[sz]+|[ecmp][sd]t)([+_]\d[\d:]*)?)?"
STAMP = rf"(time|(date_?)?time_?stamp|stamp|date[_/&]*(and_)?time|valid|(obs|observation)_?time|zeit(stempel)?){ZONE}"
EDGE = rf"((period|interval|time)_(start|end)|(start|end)_time|reference_timestamp|mess_datum){ZONE}"
SPEED_UNIT = r"_(m/?_?s|mps|km/?_?h|kph|mph|kts?|kn|knots)"
DATE_PARTS = {
    "year": "year|yyyy|yy|yr",
    "month": "month|mm|mo",
    "day": "day|dd|dy",
    "hour": "hour|hh|hr",
    "minute": "minutes?|min|mn|mi",
}
USUAL = {
    "time": f"{STAMP}|{EDGE}",
    "date": f"(date|datum|yyyymmdd){ZONE}",
    "init_time": f"(init|init_time|run|run_time|(forecast_)?reference_time|ref_?time|base_?time){ZONE}",
    "valid_time": f"valid_?time{ZONE}",
    "lead_hours": r"(lead|lead_?time|step|forecast_period)(_(h|hours?|min|minutes|s|seconds|days))?|forecast_hour|fxx",
    "member": r"number|ens|(ensemble|ens)_member|realization|realisation|member_(id|number)|perturbation_?number",
    "wind_speed": f"wind_?speed({SPEED_UNIT})?|wind{SPEED_UNIT}",
    "wind_gust": f"wind_gust{SPEED_UNIT}",
    "wind_direction": "wind_direction_deg(rees)?",
    "wind_east": r"u_?10m?|10u|ugrd|eastward_wind|u_wind|wind_u",
    "wind_north": r"v_?10m?|10v|vgrd|northward_wind|v_wind|wind_v",
    POWER.name: USUAL_NAMES[POWER.name],
}
ANY_USUAL = re.compile("|".join([*USUAL.values(), "year|yyyy|yy"]))
FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}


def column_name(label: object) -> str:
    # A minus between UTC and its hours is part of an offset.
    name = (
        str(label).translate(FULL_WIDTH).strip().lower().removeprefix("ï»¿").lstrip("# ").replace("\N{MINUS SIGN}", "-")
    )
    return re.sub(r"[\s-]+", "_", re.sub(r"(utc|gmt)\s*-\s*(?=\d)", "\\1\N{MINUS SIGN}", name))


def column_names(labels: Iterable[object]) -> list[str]:
    texts = [str(label).strip() for label in labels]
    return ["minute" if text == "mm" and "MM" in texts else column_name(text) for text in texts]


def split_unit(name: str) -> tuple[str, str | None]:
    """`wind_speed_(km/h)` is wind_speed, in km/h."""
    found = re.fullmatch(r"(.+?)_?[(\[](.*)[)\]]", name)
    return (found[1], found[2]) if found else (name, None)


def find_label(theirs: str, labels: Iterable[str]) -> str | None:
    """`theirs` may leave out the unit, and may give alternatives, as in F|FF."""
    for name in map(column_name, [theirs, *theirs.split("|")]):
        found = [label for label in labels if label == name] or [x for x in labels if split_unit(x)[0] == name]
        if len(found) > 1:
            raise WindexpError(f"{theirs!r} could be {' or '.join(found)}. Give the whole name in the setting columns.")
        if found:
            return found[0]
    return None


def has_wind(columns: Collection[str]) -> bool:
    return "wind_speed" in columns or all(component in columns for component in COMPONENTS)


def chosen_labels(table: str, labels: list[str], mapped: dict[str, str]) -> dict[str, str]:
    """From our name, or a predictor's, to its label. Usual names stand in only for what is otherwise absent."""
    free = [label for label in labels if label not in mapped.values()]
    chosen = {split_unit(label)[0]: label for label in free}

    def refuse_twins(ours: str, name: str) -> None:
        if ours not in mapped and len(twins := [label for label in free if split_unit(label)[0] == name]) > 1:
            raise WindexpError(f"{ours} could be {' or '.join(twins)}. Choose with site.{table}.columns.{ours}=NAME.")

    for ours in KNOWN_COLUMNS & chosen.keys():
        refuse_twins(ours, ours)
    if table == "stations":
        if set(POSITION).isdisjoint(chosen):
            chosen = {SHORT_NAMES.get(ours, ours): label for ours, label in chosen.items()}
        return chosen | mapped
    chosen |= mapped

    def usual(pattern: str) -> list[str]:
        names = [name for name in chosen if name not in mapped]
        return [name for name in names if re.fullmatch(pattern, name.replace("\N{MINUS SIGN}", "_"))]

    def take(ours: str, pattern: str | None = None) -> None:
        if ours not in chosen and len(found := usual(pattern or USUAL[ours])) == 1:
            chosen[ours] = chosen.pop(found[0])

    if table == "observations":
        take("time", r"(time|date_?time|time_?stamp)_utc")
        take("time", f"{STAMP}|valid_time")
        take("time", r"(period|interval|time)_end|end_time")
        take("time")
        take("date")
        if "date" in chosen:
            take("time", f"({DATE_PARTS['hour']}|hhmm|uhrzeit){ZONE}")
        if "time" not in chosen and "date" in chosen:
            chosen["time"] = chosen.pop("date")
        if "time" not in chosen and all(usual(DATE_PARTS[part]) for part in ("year", "month", "day", "hour")):
            for part, pattern in DATE_PARTS.items():
                take(part, pattern)
    else:
        for ours in ("init_time", "valid_time", "member"):
            take(ours)
        if "valid_time" not in chosen:
            take("lead_hours")
        elif "init_time" not in chosen and "time" in chosen and (steps := usual(USUAL["lead_hours"])):
            del chosen[steps[0]]
            take("init_time", "time")
        if "lead_hours" in chosen and "valid_time" not in chosen:
            take("init_time", "time")
        else:
            take("valid_time", STAMP)
    if "wind_speed" not in chosen:
        for ours in ("wind_speed", "wind_gust", "wind_direction"):
            take(ours)
    if "wind_speed" not in chosen:
        take("wind_east")
        take("wind_north")
    if table == "observations" and not has_wind(chosen):
        take(POWER.name)
        if POWER.name in chosen:
            refuse_twins(POWER.name, split_unit(chosen[POWER.name])[0])
    return chosen
