"""The registered model's input: observation rows, forecast rows and issue times."""

import warnings
from collections.abc import Mapping
from typing import Any

import pandas as pd

from windexp.counts import counted, they_are
from windexp.data.ensembles import MEMBER
from windexp.data.hours import HOUR
from windexp.data.marks import with_marks
from windexp.data.omissions import Omission, are_few
from windexp.data.readers.cells import lack_a_zone, parse_numbers, parse_times
from windexp.data.tables import KEYS, REQUIRED, TIME_COLUMNS, check_extent, check_table, value_columns
from windexp.data.targets import MARKS, POWER
from windexp.errors import WindexpError
from windexp.models.methods import SELECTED
from windexp.serving.predictions import with_probabilities
from windexp.serving.predictor import Predictor
from windexp.serving.scenarios import check_scenarios, check_size, scenario_table


def request_columns(predictor: Predictor) -> dict[str, list[str]]:
    values = {"observations": predictor.tables.observed, "forecasts": predictor.tables.forecast}
    return {name: [*KEYS[name], *columns] for name, columns in values.items()}


def answer(
    predictor: Predictor,
    request: Mapping[str, Any],
    horizons: list[int],
    thresholds: list[float],
    scenarios: int = 0,
    seed: int = 0,
) -> pd.DataFrame:
    """For each issue time, at each station that has forecast rows. With `scenarios`, those replace the quantiles."""
    if scenarios:
        check_scenarios(scenarios, seed)
        if thresholds:
            raise WindexpError("Scenarios have no probabilities. Ask for thresholds or for scenarios, not for both.")
    times = _times(pd.Series(request["issue_times"], name="issue_time"), predictor.local_timezone, None)
    if times.empty or times.isna().any():
        raise WindexpError("Give issue_times a time for each forecast that you want.")
    since, omissions = times.min().floor("h") - predictor.history_hours * HOUR, list[Omission]()
    observations = _table(predictor, "observations", request.get("observations"), since, omissions)
    forecasts = _table(predictor, "forecasts", request.get("forecasts"), since, omissions)
    if forecasts.empty:
        raise WindexpError(f"The request has no run that started after {since:%Y-%m-%d}. Send the newest ones.")
    stations = forecasts[["station"]].drop_duplicates()
    check_extent(times.min(), times.max(), len(stations))
    result = predictor.forecast(observations, forecasts, stations.merge(times, how="cross"), horizons)
    for note in (*result.notes, *map(str, omissions)):
        warnings.warn(note, stacklevel=1)
    table = result.predictions[SELECTED]
    if scenarios:
        check_size(table, scenarios)
        return scenario_table(table, predictor.draws(table, scenarios, seed))
    return with_probabilities(table, thresholds)


def refuse_times_without_zone(cells: pd.Series, local_timezone: str | None) -> None:
    if local_timezone and (unclear := lack_a_zone(cells)).any():
        raise WindexpError(
            f"The {cells.name} {cells[unclear].iloc[0]} has no time zone, and this site's files are in "
            f"{local_timezone}, so it could be either that or UTC. Add the offset, as in 2025-01-31T14:00+01:00, "
            "or Z for UTC."
        )


def _times(cells: pd.Series, local_timezone: str | None, omissions: list[Omission] | None) -> pd.Series:
    times = parse_times(cells, omissions=omissions).astype("datetime64[us, UTC]")
    refuse_times_without_zone(cells[times.notna()], local_timezone)
    return times


def _table(predictor: Predictor, name: str, given: Any, since: pd.Timestamp, omissions: list[Omission]) -> pd.DataFrame:
    """From a data frame, a list of records or a mapping of columns. Old rows are dropped before any other work."""
    rows, columns, skipped = pd.DataFrame(given), request_columns(predictor)[name], list[Omission]()
    if "station" not in rows and len(predictor.stations) == 1:
        rows = rows.assign(station=predictor.stations[0]["station"])
    required = [*REQUIRED[name], predictor.tables.target.name] if name == "observations" else REQUIRED[name]
    if len(rows) and (lacking := [column for column in required if column not in rows]):
        raise WindexpError(f"The {name} lack {', '.join(lacking)}. Send the columns {', '.join(columns)}.")
    if name == "observations" and predictor.tables.target is POWER:
        rows, columns = with_marks(rows), list(dict.fromkeys([*columns, *MARKS]))
    rows = rows.reindex(columns=[*columns, MEMBER] if MEMBER in rows else columns).reset_index(drop=True)
    first, *others = (column for column in columns if column in TIME_COLUMNS)
    rows[first] = _times(rows[first], predictor.local_timezone, skipped)
    rows = rows[~(rows[first] < since)]
    for column in others:
        rows[column] = _times(rows[column], predictor.local_timezone, skipped)
    for column in value_columns(rows):
        try:
            rows[column] = rows[column].astype(float)
        except ValueError, TypeError:
            rows[column] = parse_numbers(rows[column].astype("str").replace("", None), skipped)
    if (keyless := rows[KEYS[name]].isna().any(axis=1)).any() and are_few(keyless.sum(), len(rows)):
        count = int(keyless.sum())
        text = f"has {counted(count, 'incomplete row')}: {they_are(count)} skipped"
        skipped.append(Omission("unreadable", "", count, text))
        rows = rows[~keyless]
    omissions += [omission._replace(subject=f"The {name} table") for omission in skipped]
    return check_table(name, rows, omissions)
