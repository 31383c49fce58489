"""The three input tables and the contract that they meet on entry."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from windexp.counts import counted, they_are
from windexp.data import publication
from windexp.data.ensembles import MEMBER, summarised
from windexp.data.marks import with_marks
from windexp.data.omissions import Omission, are_few, far_from_the_rest, spikes_within_hours, usual_names
from windexp.data.targets import CAPACITY, MAIN_TARGETS, POWER
from windexp.errors import WindexpError

KEYS = {
    "observations": ["station", "time"],
    "forecasts": ["station", "model", "init_time", "valid_time"],
    "stations": ["station"],
}
REQUIRED = KEYS | {"forecasts": [*KEYS["forecasts"], "wind_speed"]}
TEXT_COLUMNS = ("station", "model", MEMBER)
TIME_COLUMNS = ("time", "init_time", "valid_time")
POSSIBLE = {
    "wind_speed": (0, 90),
    "wind_gust": (0, 120),
    "wind_direction": (0, 360),
    "temperature": (-95, 65),
    "pressure": (300, 1100),
    "humidity": (0, 110),
    "latitude": (-90, 90),
    "longitude": (-180, 360),
}
OTHER_FIXES = {
    "model": "name the weather model with site.forecasts.model=NAME",
    "valid_time": "map it with site.forecasts.columns.valid_time=NAME, or a lead with columns.lead_hours",
}
CONFLICT_FIXES = {
    "observations": "Correct them or, if the clocks went back then, set site.observations.timezone",
    "forecasts": "If they are an ensemble's members, set site.forecasts.columns.member. If the clocks went back then, "
    "set site.forecasts.timezone",
    "stations": "Keep one row for each",
}
STATION_VALUES = {"elevation": (-500, 9000), "height": (0.1, 1000), "fold": (-1e9, 1e9)}
DEFAULT_SENSOR_HEIGHT = 10.0
CHUNK_ROWS = 500_000  # work on larger tables goes in pieces, as its copies would not fit in memory
MAX_YEARS = 60
MAX_STATION_HOURS = 20_000_000


@dataclass(frozen=True)
class Tables:
    observations: pd.DataFrame
    forecasts: pd.DataFrame
    stations: pd.DataFrame
    omissions: tuple[Omission, ...] = ()
    least_delays: dict[str, float] = field(default_factory=dict)  # in hours, for the weather models that have one

    @classmethod
    def checked(
        cls,
        observations: pd.DataFrame,
        forecasts: pd.DataFrame,
        stations: pd.DataFrame,
        omissions: Sequence[Omission] = (),
    ) -> Tables:
        """`omissions` are those of the reader."""
        found = list(omissions)
        check_observed_columns(observations)
        if POWER.name in observations and CAPACITY in stations:
            observations, stations = with_marks(observations), _with_checked_capacity(stations)
        observations = check_table("observations", observations, found)
        forecasts = summarised(check_table("forecasts", forecasts, found))
        stations = check_table("stations", stations)
        observations = _without_stray_names("observations", observations, stations, found)
        forecasts = _without_stray_names("forecasts", forecasts, stations, found)
        far_observations, far_forecasts = far_from_the_rest(observations, forecasts)
        problem = "dated more than a year from all others"
        observations = _without_few("observations", observations, far_observations, problem, found)
        forecasts = _without_few("forecasts", forecasts, far_forecasts, problem, found)
        tables = cls(
            observations,
            forecasts.drop(columns=publication.COLUMN, errors="ignore"),
            stations,
            tuple(found),
            publication.least_delays(forecasts),
        )
        tables._check_together()
        height = tables.stations.get("height", pd.Series(np.nan, tables.stations.index))
        tables.stations["height"] = height.fillna(DEFAULT_SENSOR_HEIGHT)
        return tables

    def _check_together(self) -> None:
        if self.observations.filter(MAIN_TARGETS).isna().all(axis=None):
            raise WindexpError("The observations table has no wind_speed values and no power values. Add rows of one.")
        if self.forecasts.wind_speed.isna().all():
            raise WindexpError("The forecasts table has no wind_speed values. Add rows with speeds in m/s.")
        for name, table in (("observations", self.observations), ("forecasts", self.forecasts)):
            if unlisted := sorted(set(table.station.unique()) - set(self.stations.station)):
                raise WindexpError(
                    f"The {name} table names stations that the stations table lacks: {', '.join(unlisted[:5])}. "
                    "Add them there, spelled the same way."
                )
        if not set(self.observations.station.unique()) & set(self.forecasts.station.unique()):
            raise WindexpError("No station has both observations and forecasts. Use the same identifiers in both.")
        first = min(self.observations.time.min(), self.forecasts.init_time.min())
        last = max(self.observations.time.max(), self.forecasts.valid_time.max())
        check_extent(first, last, len(self.stations))

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for name in KEYS:
            table = getattr(self, name).sort_index(axis=1)
            digest.update(repr(list(table.columns)).encode())
            for start in range(0, len(table), CHUNK_ROWS):
                rows = table.iloc[start : start + CHUNK_ROWS]
                digest.update(pd.util.hash_pandas_object(rows, index=False).to_numpy().tobytes())
        return digest.hexdigest()[:16]

    def between(self, first: pd.Timestamp, last: pd.Timestamp) -> Tables:
        """The observations of these times, and the runs that start in them."""
        observations = self.observations[self.observations.time.between(first, last)]
        return replace(
            self, observations=observations, forecasts=self.forecasts[self.forecasts.init_time.between(first, last)]
        )

    def save(self, folder: Path) -> None:
        for name in KEYS:
            getattr(self, name).to_parquet(folder / f"{name}.parquet", index=False)

    @classmethod
    def load(cls, folder: Path) -> Tables:
        return cls(*(pd.read_parquet(folder / f"{name}.parquet") for name in KEYS))


def check_extent(first: pd.Timestamp, last: pd.Timestamp, stations: int) -> None:
    """Refuse data whose hourly grid would not fit in memory."""
    if last.year - first.year > MAX_YEARS:
        raise WindexpError(
            f"The data runs from {first.date()} to {last.date()}, more than the limit of {MAX_YEARS} years. "
            "Look for a mistyped year."
        )
    if (size := stations * (last - first) // pd.Timedelta(hours=1)) > MAX_STATION_HOURS:
        raise WindexpError(
            f"{stations} stations from {first.date()} to {last.date()} make {size:,} station-hours, more than the "
            f"limit of {MAX_STATION_HOURS:,}. Use fewer stations or years, or look for a mistyped year."
        )


def check_observed_columns(observations: pd.DataFrame) -> None:
    if observations.columns.intersection(list(MAIN_TARGETS)).empty:
        raise WindexpError(
            f"The observations table lacks the column {' or '.join(MAIN_TARGETS)}. It has "
            f"{', '.join(map(str, observations.columns))}: rename a column, or map it with "
            "site.observations.columns.wind_speed=NAME or columns.power=NAME."
        )


def _with_checked_capacity(stations: pd.DataFrame) -> pd.DataFrame:
    capacity = pd.to_numeric(stations[CAPACITY], errors="coerce").astype(float)
    if (wrong := stations[CAPACITY].notna() & ~capacity.between(0, np.inf, inclusive="neither")).any():
        first = _describe(stations[wrong], list(stations.columns.intersection(["station", CAPACITY])))
        raise WindexpError(f"The stations table has {first}. Give a number above 0, in the unit of the power.")
    return stations.assign(**{CAPACITY: capacity})


def value_columns(table: pd.DataFrame) -> list[str]:
    return [column for column in table if column not in TEXT_COLUMNS + TIME_COLUMNS]


def check_table(name: str, table: pd.DataFrame, omissions: list[Omission] | None = None) -> pd.DataFrame:
    """The table in its one canonical form: sorted by key, times in UTC, values as floats.

    Given `omissions` to count them in, a few bad rows are left out. Otherwise they are refused.
    """
    keys = KEYS[name]
    if name == "forecasts" and MEMBER in table:  # a weather model without members may share the table
        keys, table = [*keys, MEMBER], table.assign(**{MEMBER: table[MEMBER].astype(object).fillna("")})
    if missing := [column for column in REQUIRED[name] if column not in table]:
        fix = OTHER_FIXES.get(missing[0], f"rename a column, or map it with site.{name}.columns.{missing[0]}=NAME")
        raise WindexpError(
            f"The {name} table lacks the column {', '.join(missing)}. It needs {', '.join(REQUIRED[name])}, "
            f"and has {', '.join(map(str, table.columns))}: {fix}."
        )
    columns = {key: _key_column(name, table[key]) for key in keys}
    if omissions is not None:
        omissions += _masked(name, table)
    for column in sorted(value_columns(table)):
        if pd.api.types.is_numeric_dtype(table[column]):
            values, impossible = table[column].astype(float), _impossible(table[column])
            columns[column] = values.mask(impossible) if impossible.any() else values
        elif column in POSSIBLE or (_needs_numbers(name, column, table) and table[column].notna().any()):
            raise WindexpError(f"The {column} column of the {name} table holds text. Store it as numbers.")
    table = pd.DataFrame(columns, copy=False).reset_index(drop=True)
    if name == "stations":
        table = _possible_stations(table)
    order = _compared_with_previous(table[keys])
    if (order < 0).any():
        table = table.sort_values(keys, ignore_index=True)
        order = _compared_with_previous(table[keys])
    if (repeated := order == 0).any():
        table = _without_repeats(name, keys, table, repeated, omissions)
    if name == "observations" and omissions is not None and "wind_speed" in table:
        table = _without_spikes(table, omissions)
    if name == "forecasts" and (backwards := table.valid_time < table.init_time).any():
        count, subject = int(backwards.sum()), "The forecasts table"
        text = f"has {counted(count, 'row')} valid before the run starts, first {_describe(table[backwards], keys)}"
        if omissions is None or not are_few(count, len(table)):
            raise WindexpError(f"{subject} {text}. Check that init_time and valid_time are not swapped.")
        omissions.append(Omission("unreadable", subject, count, f"{text}: {they_are(count)} left out"))
        table = table[~backwards].reset_index(drop=True)
    return table


def _needs_numbers(name: str, column: str, table: pd.DataFrame) -> bool:
    return column in STATION_VALUES if name == "stations" else column == POWER.name and "wind_speed" not in table


def _without_spikes(observations: pd.DataFrame, omissions: list[Omission]) -> pd.DataFrame:
    if (spikes := spikes_within_hours(observations)).empty:
        return observations
    for station, speeds in observations.loc[spikes].groupby("station").wind_speed:
        text = f"has {counted(len(speeds), 'reading')} far above the rest of the hour, such as {speeds.max():g} m/s"
        omissions.append(Omission("spike", str(station), len(speeds), f"{text}: {they_are(len(speeds))} masked"))
    wind = observations.columns.intersection(["wind_speed", "wind_gust", "wind_direction"])
    return observations.assign(**{column: observations[column].drop(spikes) for column in wind})


def _without_stray_names(
    name: str, table: pd.DataFrame, stations: pd.DataFrame, omissions: list[Omission]
) -> pd.DataFrame:
    stray = ~table.station.isin(usual_names(table) | set(stations.station))
    if name == "forecasts":
        stray |= ~table.model.isin(usual_names(table, "model"))
    return _without_few(name, table, stray.to_numpy(), "with an unknown name", omissions)


def _without_few(
    name: str, table: pd.DataFrame, bad: np.ndarray, problem: str, omissions: list[Omission]
) -> pd.DataFrame:
    """Many bad rows stay, for the checks of the tables together to judge."""
    count = int(bad.sum())
    if not count or not are_few(count, len(table)):
        return table
    text = f"has {counted(count, 'row')} {problem}, first {_describe(table[bad], KEYS[name])}"
    omissions.append(Omission("unreadable", f"The {name} table", count, f"{text}: {they_are(count)} skipped"))
    return table[~bad].reset_index(drop=True)


def _without_repeats(
    name: str, keys: list[str], table: pd.DataFrame, repeated: np.ndarray, omissions: list[Omission] | None
) -> pd.DataFrame:
    """Rows of one key become one where their values agree. Where they do not, neither can be trusted."""
    key_number = np.cumsum(~repeated) - 1
    in_repeats = repeated | np.append(repeated[1:], False)
    copies = table[in_repeats].drop(columns=keys).groupby(key_number[in_repeats])
    differ = (copies.nunique() > 1).any(axis=1)
    table = table[~repeated].reset_index(drop=True)
    table.update(copies.first())
    conflicts, subject = table.loc[differ.index[differ]], f"The {name} table"
    if len(conflicts):
        first, fix = _describe(conflicts, keys), CONFLICT_FIXES[name]
        text = f"has {counted(len(conflicts), 'duplicate key')} with different values, first {first}. {fix}"
        if omissions is None or not are_few(len(conflicts), len(table)):
            raise WindexpError(f"{subject} {text}.")
        omissions.append(Omission("conflict", subject, len(conflicts), text))
    if omissions is not None and (same := int((copies.size() - 1)[~differ].sum())):
        text = f"has {counted(same, 'duplicate row')}: {they_are(same)} skipped"
        omissions.append(Omission("duplicate", subject, same, text))
    return table.drop(index=conflicts.index).reset_index(drop=True)


def _possible_stations(table: pd.DataFrame) -> pd.DataFrame:
    for column in table.columns.intersection(list(STATION_VALUES)):
        table[column] = table[column].where(table[column].between(*STATION_VALUES[column]))
    if "longitude" in table:
        table["longitude"] = table.longitude - 360 * (table.longitude > 180)
    return table


def _compared_with_previous(keys: pd.DataFrame) -> np.ndarray:
    """1 where a row's key is above the previous row's, 0 where it is the same and -1 where it is below."""
    order = np.zeros(len(keys), np.int8)
    order[:1] = 1
    for _, column in keys.items():
        later, earlier = column.array[1:], column.array[:-1]
        step = np.asarray(later > earlier, np.int8) - np.asarray(later < earlier, np.int8)
        order[1:] = np.where(order[1:] == 0, step, order[1:])
    return order


def _describe(rows: pd.DataFrame, keys: list[str]) -> str:
    return ", ".join(f"{key}={rows[key].iloc[0]}" for key in keys)


def _key_column(name: str, column: pd.Series) -> pd.Series:
    if blank := column.isna().sum():
        raise WindexpError(f"The {name} table has no {column.name} in {counted(blank, 'row')}. Fill in or drop each.")
    if column.name in TEXT_COLUMNS:
        codes, names = column.factorize()
        return pd.Series(names.astype(str).take(codes), column.index)
    if not pd.api.types.is_datetime64_any_dtype(column):
        raise WindexpError(f"The {column.name} column of the {name} table holds no times. Store it as UTC timestamps.")
    in_utc = column.dt.tz_localize("UTC") if column.dt.tz is None else column.dt.tz_convert("UTC")
    return in_utc.dt.as_unit("us")


def _impossible(column: pd.Series) -> np.ndarray:
    (low, high), values = POSSIBLE.get(column.name, (-1e30, 1e30)), column.to_numpy(float, na_value=np.nan)
    return (values < low) | (values > high)


def _masked(name: str, table: pd.DataFrame) -> Iterator[Omission]:
    for column, values in table.select_dtypes("number").items():
        if (impossible := _impossible(values)).any():
            sources = table["model" if name == "forecasts" else "station"][impossible].to_numpy()
            mostly = impossible.sum() > values.count() / 2
            hint = ". If they are in another unit, put it in the header, in brackets" if mostly else ""
            for source, masked in values[impossible].groupby(sources):
                count = len(masked)
                text = f"has {counted(count, f'impossible {column} value')}, such as {max(masked, key=abs):g}"
                yield Omission("impossible", str(source), count, f"{text}: {they_are(count)} masked{hint}")
