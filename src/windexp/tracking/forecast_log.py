"""Every forecast as it was issued. Sources revise their data, so a replay may differ."""

import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from windexp.tracking.registry import Version
from windexp.tracking.runs import FORECAST_LOG, Runs, StoredRun
from windexp.tracking.store import Store

FILE, EVENTS = "forecast.parquet", "events.parquet"


class ForecastLog:
    """One run a forecast, in an experiment of its own. Nothing is ever replaced."""

    def __init__(self, store: Store, site: str) -> None:
        self.runs = Runs(store, site, "main")
        self.runs.experiment += FORECAST_LOG

    def add(
        self, table: pd.DataFrame, version: Version, live: bool, missing: list[str], events: pd.DataFrame | None = None
    ) -> None:
        """`events` has the probabilities of the windows, each with the `rule` that it was stated by."""
        issued = f"{table.issue_time.iloc[0]:%Y-%m-%dT%H:%MZ}"
        tags = {
            "kind": "forecast",
            "issue_time": issued,
            "live": live,
            "model": version.identity,
            "simulated": bool(table.simulated.any()),
            "events": events is not None,
        }
        params = {"version": version.number, "missing": " ".join(missing)[:5000] or "nothing"}
        with self.runs.start(f"forecast-{issued}", tags, params) as run_id, self.runs.store.upload(run_id) as folder:
            table.assign(version=version.number, identity=version.identity, live=live).to_parquet(folder / FILE)
            (folder / "missing.json").write_text(json.dumps(missing), encoding="utf-8")
            if events is not None:
                events.assign(identity=version.identity, logged=pd.Timestamp.now("UTC")).to_parquet(folder / EVENTS)

    def read(self, days: int) -> pd.DataFrame | None:
        """The last `days` of the log. Of a version's forecasts for one issue time, the first live one counts."""
        return self._read(FILE, days)

    def read_events(self, days: int) -> pd.DataFrame | None:
        """Likewise, of the forecasts that had events."""
        return self._read(EVENTS, days, events=True)

    def _read(self, name: str, days: int, **tags: object) -> pd.DataFrame | None:
        runs = [run for run in self.runs.find(kind="forecast", **tags) if run.finished]
        first: dict[tuple[pd.Timestamp, str], StoredRun] = {}
        for run in sorted(runs, key=lambda run: run.tags["live"] != "true"):
            first.setdefault((pd.Timestamp(run.tags["issue_time"]), run.tags["model"]), run)
        since = max((time for time, _ in first), default=pd.Timestamp.now("UTC")) - pd.Timedelta(days=days)
        tables = [self._table(first[key], name) for key in sorted(first) if key[0] > since]
        # A log has thousands of small files, and converting each to pandas would take longer than reading it.
        return pa.concat_tables(tables, promote_options="permissive").to_pandas() if tables else None

    def _table(self, run: StoredRun, name: str) -> pa.Table:
        with self.runs.store.download(run.id, name, run.artifact_uri) as file, pq.ParquetFile(file) as parquet:
            return parquet.read(use_threads=False).replace_schema_metadata()
