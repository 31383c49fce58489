"""The registered model's input: observation rows, forecast rows and issue times in one table."""

import pandas as pd

from windexp.data.cells import parse_times
from windexp.data.tables import KEYS, TIME_COLUMNS, check_extent, check_table
from windexp.errors import WindexpError
from windexp.models.predictions import with_probabilities
from windexp.models.predictor import SELECTED, Predictor
from windexp.samples.hours import HOUR

KINDS = ("observation", "forecast", "issue")


def request_table(observations: pd.DataFrame, forecasts: pd.DataFrame, issues: pd.DataFrame) -> pd.DataFrame:
    parts = zip(KINDS, (observations, forecasts, issues), strict=True)
    return pd.concat([table.assign(kind=kind) for kind, table in parts], ignore_index=True)


def answer(predictor: Predictor, request: pd.DataFrame, horizons: list[int], thresholds: list[float]) -> pd.DataFrame:
    request = request.reset_index(drop=True)
    if (unknown := ~request.kind.isin(KINDS)).any():
        raise WindexpError(f"A row has the kind {request.kind[unknown].iloc[0]!r}. Use {', '.join(KINDS)}.")
    issues = _rows(request, "issue", ["station", "issue_time"])
    if issues.empty or issues.isna().any(axis=None):
        raise WindexpError("Add a row with kind=issue, a station and an issue_time for each forecast that you want.")
    check_extent(issues.issue_time.min(), issues.issue_time.max(), issues.station.nunique())
    since = issues.issue_time.min().floor("h") - predictor.history_hours * HOUR
    observations = _rows(request, "observation", [*KEYS["observations"], *predictor.tables.observed])
    forecasts = _rows(request, "forecast", [*KEYS["forecasts"], *predictor.tables.forecast])
    predictions = predictor.forecast(
        _checked("observations", observations[~(observations.time < since)]),
        _checked("forecasts", forecasts[~(forecasts.init_time < since)]),
        issues.astype({"station": str}),
        horizons,
    )
    return with_probabilities(predictions[SELECTED], thresholds)


def _rows(request: pd.DataFrame, kind: str, columns: list[str]) -> pd.DataFrame:
    rows = request.loc[request.kind == kind, request.columns.intersection(columns)].reindex(columns=columns)
    for column in rows.columns.intersection([*TIME_COLUMNS, "issue_time"]):
        rows[column] = pd.to_datetime(parse_times(rows[column]), utc=True)
    return rows


def _checked(name: str, rows: pd.DataFrame) -> pd.DataFrame:
    try:
        rows = rows.astype(dict.fromkeys(rows.columns.difference(KEYS[name]), float))
    except ValueError as error:
        raise WindexpError(f"A value of the {name} is not a number ({error}). Send numbers, or null.") from None
    return check_table(name, rows)
