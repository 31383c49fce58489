"""MLflow runs: training jobs, trials, selections and evaluations."""

import json
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from mlflow.entities import DatasetInput, Metric, Param, Run
from pydantic import BaseModel

from windexp.errors import check_format
from windexp.settings import MAIN_STUDY
from windexp.tracking import descriptions, lineage, pages
from windexp.tracking.formats import read_record
from windexp.tracking.store import STORE_FAULTS, Store, without_secrets

PREFIX = "windexp."
FORMAT = 2
FORECAST_LOG = " forecasts"  # ends the name of the experiment that holds a site's issued forecasts


@dataclass(frozen=True)
class StoredRun:
    id: str
    name: str
    status: str
    tags: dict[str, str]
    metrics: dict[str, float]
    artifact_uri: str

    @property
    def finished(self) -> bool:
        return self.status == "FINISHED"

    @classmethod
    def of(cls, run: Run) -> StoredRun:
        tags = {key.removeprefix(PREFIX): value for key, value in run.data.tags.items() if key.startswith(PREFIX)}
        check_format(tags["format"], FORMAT, f"The run {run.info.run_name}")
        return cls(run.info.run_id, run.info.run_name, run.info.status, tags, run.data.metrics, run.info.artifact_uri)


class Runs:
    """The runs of one study, which is one MLflow experiment."""

    def __init__(self, store: Store, site: str, study: str) -> None:
        self.store, self.client, self.site = store, store.client, site
        self.experiment = f"windexp-{site}" if study == MAIN_STUDY else f"windexp-{site}/{study}"

    @classmethod
    def of_experiment(cls, store: Store, name: str) -> Runs:
        site, _, study = name.removeprefix("windexp-").partition("/")
        return cls(store, site, study or MAIN_STUDY)

    @classmethod
    def all_studies(cls, store: Store) -> list[Runs]:
        """The newest first."""
        found = store.client.search_experiments(filter_string="name LIKE 'windexp-%'", order_by=["creation_time DESC"])
        return [cls.of_experiment(store, one.name) for one in found if not one.name.endswith(FORECAST_LOG)]

    def _experiment_id(self) -> str:
        if self.experiment.endswith(FORECAST_LOG):
            tags = {descriptions.NOTE: descriptions.forecast_log(self.site)}
        else:
            tags = {descriptions.NOTE: descriptions.study(self.site), **pages.view_tags()}
        return self.store.experiment(self.experiment, tags)[0]

    def training_page(self) -> str | None:
        """Where the UI lists the training runs, the best first. Those of earlier releases have no gain to go by."""
        experiment, query = self._experiment_id(), f"tags.`{PREFIX}kind` = 'train'"
        best = self.client.search_runs([experiment], query, max_results=1, order_by=["metrics.val_gain DESC"])
        if not best:
            return None
        return pages.training_runs(experiment, pages.BY_GAIN if "val_gain" in best[0].data.metrics else pages.BY_ERROR)

    def find(self, **tags: object) -> list[StoredRun]:
        """Oldest first."""
        return [StoredRun.of(run) for run in self.store.search(self.experiment, _prefixed(tags))]

    def get(self, run_id: str) -> StoredRun:
        return StoredRun.of(self.client.get_run(run_id))

    def newest_finished(self, **tags: object) -> StoredRun | None:
        return next((run for run in reversed(self.find(**tags)) if run.finished), None)

    @contextmanager
    def start(
        self,
        name: str,
        tags: Mapping[str, object],
        params: Mapping[str, object],
        description: str = "",
        data: Sequence[DatasetInput] = (),
    ) -> Iterator[str]:
        """A run that is marked finished only once everything in the block has been stored."""
        all_tags = _prefixed({"format": FORMAT, **tags}) | ({descriptions.NOTE: description} if description else {})
        run_id = self.client.create_run(self._experiment_id(), tags=all_tags, run_name=name).info.run_id
        try:
            self.client.log_batch(run_id, params=[Param(key, str(value)) for key, value in params.items()])
            if data:
                lineage.log_data(self.client, run_id, list(data))
            yield run_id
        except BaseException as error:
            # A store that has just failed is not waited for a second time.
            if not isinstance(error, STORE_FAULTS):
                self.tag(run_id, stopped_by=without_secrets(f"{type(error).__name__}: {error}")[:1000])
                self.client.set_terminated(run_id, "FAILED" if isinstance(error, Exception) else "KILLED")
            raise
        self.client.set_terminated(run_id)

    def tag(self, run_id: str, **tags: object) -> None:
        for key, value in _prefixed(tags).items():
            self.client.set_tag(run_id, key, value)

    def log_metrics(self, run_id: str, metrics: Iterable[tuple[str, float | None, int]]) -> None:
        now = int(time.time() * 1000)
        known = [
            Metric(key, value, now, step) for key, value, step in metrics if value is not None and np.isfinite(value)
        ]
        self.client.log_batch(run_id, metrics=known)

    def read[Record: BaseModel](self, run_id: str, path: str, kind: type[Record]) -> Record:
        return read_record(kind, self.read_json(run_id, path), f"The {path} of the run {run_id}")

    def read_json(self, run_id: str, path: str) -> Any:
        with self.store.download(run_id, path) as file:
            return json.loads(file.read_text(encoding="utf-8"))

    def read_table(self, run_id: str, path: str) -> pd.DataFrame:
        with self.store.download(run_id, path) as file:
            return pd.read_parquet(file)

    def links(self, run_ids: Iterable[str]) -> str:
        """Markdown that the MLflow UI shows as links to the runs."""
        runs = (self.client.get_run(run_id).info for run_id in run_ids)
        return ", ".join(f"[{run.run_name}]({pages.run(run)})" for run in runs)

    def newest_selection(self) -> str | None:
        """The version that `select` last returned, which is an older one when a choice was undone."""
        return self.recall("selection")

    def set_newest_selection(self, version: str) -> None:
        self.remember("selection", version)

    def recall(self, key: str) -> str | None:
        experiment = self.store.find_experiment(self.experiment)
        return experiment.tags.get(PREFIX + key) if experiment else None

    def remember(self, key: str, value: str) -> None:
        """For what belongs to the study, and to none of its runs."""
        self.client.set_experiment_tag(self._experiment_id(), PREFIX + key, value)


def _prefixed(tags: Mapping[str, object]) -> dict[str, str]:
    return {PREFIX + key: str(value).lower() if isinstance(value, bool) else str(value) for key, value in tags.items()}
