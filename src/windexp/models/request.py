"""The registered model's input: observation rows, forecast rows and issue times."""

import warnings
from collections.abc import Mapping
from typing import Any

import pandas as pd

from windexp.data.cells import parse_times
from windexp.data.tables import KEYS, REQUIRED, TIME_COLUMNS, check_extent, check_table
from windexp.errors import WindexpError
from windexp.models.input_checks import input_notes
from windexp.models.predictions import with_probabilities
from windexp.models.predictor import SELECTED, Predictor
from windexp.samples.hours import HOUR


def request_columns(predictor: Predictor) -> dict[str, list[str]]:
    values = {"observations": predictor.tables.observed, "forecasts": predictor.tables.forecast}
    return {name: [*KEYS[name], *own] for name, own in values.items()}


def answer(
    predictor: Predictor, request: Mapping[str, Any], horizons: list[int], thresholds: list[float]
) -> pd.DataFrame:
    """For each issue time, at each station that has forecast rows."""
    times = _times(pd.Series(request["issue_times"], name="issue_time"))
    if times.empty or times.isna().any():
        raise WindexpError("Give issue_times a time for each forecast that you want.")
    since = times.min().floor("h") - predictor.history_hours * HOUR
    only = {"station": predictor.stations[0]["station"]} if len(predictor.stations) == 1 else {}
    observations, forecasts = (
        _table(name, request.get(name), columns, since, only) for name, columns in request_columns(predictor).items()
    )
    if forecasts.empty:
        raise WindexpError(f"The request has no run that started after {since:%Y-%m-%d}. Send the newest ones.")
    stations = forecasts[["station"]].drop_duplicates()
    check_extent(times.min(), times.max(), len(stations))
    predictions = predictor.forecast(observations, forecasts, stations.merge(times, how="cross"), horizons)
    for note in input_notes(predictor, observations, forecasts, stations.station, times.max()):
        warnings.warn(note, stacklevel=1)
    return with_probabilities(predictions[SELECTED], thresholds)


def _times(cells: pd.Series) -> pd.Series:
    return parse_times(cells).astype("datetime64[us, UTC]")


def _table(name: str, given: Any, columns: list[str], since: pd.Timestamp, defaults: dict[str, str]) -> pd.DataFrame:
    """From a data frame, a list of records or a mapping of columns. Old rows are dropped before any other work."""
    rows = pd.DataFrame(given)
    rows = rows.assign(**{column: value for column, value in defaults.items() if column not in rows})
    if len(rows) and (lacking := [column for column in REQUIRED[name] if column not in rows]):
        raise WindexpError(f"The {name} lack {', '.join(lacking)}. Send the columns {', '.join(columns)}.")
    rows = rows.reindex(columns=columns).reset_index(drop=True)
    times = [column for column in columns if column in TIME_COLUMNS]
    rows = rows[~(_times(rows[times[0]]) < since)]
    rows = rows.assign(**{column: _times(rows[column]) for column in times})
    try:
        rows = rows.astype(dict.fromkeys(rows.columns.difference(KEYS[name]), float))
    except ValueError as error:
        raise WindexpError(f"A value of the {name} is not a number ({error}). Send numbers, or null.") from None
    return check_table(name, rows)
