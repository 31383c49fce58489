"""ECMWF IFS from Open-Meteo's Single Runs API: one request a run, stored with the run's exact start."""

from collections.abc import Iterator
from datetime import date

import pandas as pd
import requests

from windexp.data.providers.archive import Archive
from windexp.data.providers.http import Refused
from windexp.data.providers.point import FINAL_AFTER, Point
from windexp.data.publication import SINGLE_RUNS_DELAY_HOURS, SINGLE_RUNS_MODEL, SINGLE_RUNS_STEP_HOURS
from windexp.data.readers.labels import split_unit
from windexp.data.readers.previous_runs import hourly_columns, our_names
from windexp.data.readers.units import to_standard_unit
from windexp.progress import progress

IFS, LEVELS = "ecmwf_ifs", (10, 100, 200)
ARCHIVE_START = date(2024, 3, 14)
STEP = pd.Timedelta(hours=SINGLE_RUNS_STEP_HOURS)
RUNS_PER_WRITE = 120
# The archive restores runs now and then, but each one that it lacks costs a call.
RETRY_MISSING_AFTER = pd.Timedelta(days=7)


def fetch_single_runs(archive: Archive, point: Point, start: date, days: int) -> None:
    now, first = pd.Timestamp.now("UTC"), pd.Timestamp(max(start, ARCHIVE_START), tz="UTC")
    published = pd.date_range(first, now - pd.Timedelta(hours=SINGLE_RUNS_DELAY_HOURS), freq=STEP)
    mark = f"open-meteo/{SINGLE_RUNS_MODEL}/{days}/{point.cells_km}"
    final_until = archive.final_until(mark, first)
    if archive.mark(f"{mark}/retried") is None:
        archive.set_mark(f"{mark}/retried", now.isoformat())
    for runs in _batches(published[published >= final_until]):
        _fetch_runs(archive, point, runs, days, mark, first)

    if now - pd.Timestamp(archive.mark(f"{mark}/retried")) >= RETRY_MISSING_AFTER:
        # Marked first, so that missing runs cannot use up the daily limit day after day.
        archive.set_mark(f"{mark}/retried", now.isoformat())
        missing, stored = published[published < final_until], archive.table("forecasts")
        if stored is not None:
            missing = missing[~missing.isin(stored.init_time[stored.model == SINGLE_RUNS_MODEL])]
        for runs in _batches(missing):
            _fetch_runs(archive, point, runs, days, mark, first)


def _batches(runs: pd.DatetimeIndex) -> Iterator[pd.DatetimeIndex]:
    return (runs[start : start + RUNS_PER_WRITE] for start in range(0, len(runs), RUNS_PER_WRITE))


def _fetch_runs(
    archive: Archive, point: Point, runs: pd.DatetimeIndex, days: int, mark: str, first: pd.Timestamp
) -> None:
    """What has arrived is stored whatever stops the rest, so that the next fetch goes on from the same run."""
    answers: dict[pd.Timestamp, pd.DataFrame] = {}
    try:
        for run in runs:
            progress(f"Fetching the {IFS} run of {run:%Y-%m-%d %H:%M} for {point.station.station}")
            answers[run] = _ask_run(point, run, days)
    finally:
        if tables := [table for table in answers.values() if len(table)]:
            rows = pd.concat(tables).assign(station=point.station.station, model=SINGLE_RUNS_MODEL)
            archive.replace(
                "forecasts", rows, lambda old: (old.model == SINGLE_RUNS_MODEL) & old.init_time.isin(rows.init_time)
            )
        if answers:
            archive.set_final(mark, first, min(max(answers) + STEP, pd.Timestamp.now("UTC") - FINAL_AFTER))


def _ask_run(point: Point, run: pd.Timestamp, days: int) -> pd.DataFrame:
    """Empty if the archive lacks the run, which it says with HTTP 400 or in plain text under HTTP 200."""

    def parse(response: requests.Response) -> pd.DataFrame:
        if b"modelRunUnavailable" in response.content:
            return pd.DataFrame()
        return _to_table(*hourly_columns(response.json()), run, point.station.height)

    query = {"run": f"{run:%Y-%m-%dT%H:%M}", "forecast_hours": str(24 * days + 1)}
    try:
        return point.with_cells(point.variables(LEVELS), query, days + 1, parse)
    except Refused as refusal:
        if "run is not available" in str(refusal):
            return pd.DataFrame()
        raise


def _to_table(wide: pd.DataFrame, valid: pd.Series, run: pd.Timestamp, height: float) -> pd.DataFrame:
    labels = {label: split_unit(label) for label in wide}
    names, values = our_names([variable for variable, _ in labels.values()], height), {}
    for label, (variable, unit) in labels.items():
        if wide[label].notna().any():
            name = names.get(variable, variable)
            values[name] = to_standard_unit(wide[label].rename(name), unit, None)
    if "wind_speed" not in values:
        return pd.DataFrame()
    table = pd.DataFrame(values | {"init_time": run, "valid_time": valid})
    return table[table.wind_speed.notna() & (valid >= run)]
