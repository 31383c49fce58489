"""Finding, opening and creating the MLflow store."""

import atexit
import logging
import os
import re
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import requests
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Experiment, Run, ViewType
from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

from windexp.errors import WindexpError, check_writable
from windexp.tracking import database
from windexp.tracking.database import ARTIFACTS, SQLITE

log = logging.getLogger(__name__)
# It logs a traceback for each error that it then raises.
logging.getLogger("mlflow.store.db.utils").setLevel(logging.CRITICAL)

STORE_FAULTS = (MlflowException, SQLAlchemyError, sqlite3.Error, requests.RequestException)
NO_STORE = (
    "There is no store here, so no runs and no registered model. Run `windexp study` or `windexp train` first, change "
    "to the folder where you did, or set MLFLOW_TRACKING_URI."
)


def store_uri(given: str | None = None) -> str:
    if given is not None and not isinstance(given, str):
        raise WindexpError("The store is an MLflow tracking URI. Write it as sqlite:///FOLDER/mlflow.db.")
    if uri := given or os.environ.get("MLFLOW_TRACKING_URI"):
        return SQLITE + Path(uri.removeprefix(SQLITE)).resolve().as_posix() if uri.startswith(SQLITE) else uri
    return local_uri()


def local_uri() -> str:
    here = Path.cwd()
    folder = next((parent for parent in (here, *here.parents) if (parent / "mlruns").is_dir()), here)
    return SQLITE + (folder / "mlruns" / "mlflow.db").as_posix()


def store_exists(uri: str) -> bool:
    return not uri.startswith(SQLITE) or Path(uri.removeprefix(SQLITE)).exists()


def without_secrets(text: str) -> str:
    return re.sub(r"(?i)(password|token)=[^&\s]+", r"\1=***", re.sub(r"://[^\s/]+@", "://***@", text))


@contextmanager
def store_errors(uri: str) -> Iterator[None]:
    try:
        yield
    except STORE_FAULTS as error:
        cause = str(error).splitlines()[0][:300]
        raise WindexpError(
            without_secrets(
                f"The store {uri} failed: {cause}. Check it, then repeat the command: finished runs are kept."
            )
        ) from error


class Store:
    def __init__(self, uri: str | None = None, create: bool = False) -> None:
        self.uri = store_uri(uri)
        self.file = Path(self.uri.removeprefix(SQLITE)) if self.uri.startswith(SQLITE) else None
        self.shown = without_secrets(self.uri)
        log.info(f"Store: {self.shown}")
        if self.file is None:
            self._check_server()
            self.client = MlflowClient(self.uri, self.uri)
            return
        if not create and not self.file.exists():
            raise WindexpError(NO_STORE)
        check_writable(self.file.parent, "Make the store writable, or set MLFLOW_TRACKING_URI to another")
        self.file.parent.mkdir(parents=True, exist_ok=True)
        # Parallel jobs would race to set up a new store.
        with FileLock(self.file.with_suffix(".lock")):
            if not database.is_set_up(self.file):
                database.set_up(self.file)
            database.follow_move(self.file)
        self.client = MlflowClient(self.uri, self.uri)

    @property
    def is_server(self) -> bool:
        return self.uri.startswith(("http://", "https://"))

    def portable_path(self, path: Path) -> str:
        """Relative to a local store's project if it lies within that, so that it holds when the project is moved."""
        project = self.file.parent.parent if self.file else None
        return (path.relative_to(project) if project and path.is_relative_to(project) else path).as_posix()

    def local_path(self, portable: str) -> Path:
        return self.file.parent.parent / portable if self.file else Path(portable)

    def _check_server(self) -> None:
        """MLflow's own retries take minutes to give up on a server that is not there."""
        if "://" not in self.uri or self.uri.startswith("file:"):
            raise WindexpError(
                "MLFLOW_TRACKING_URI names a plain folder, which MLflow refuses. "
                "Use sqlite:///FOLDER/mlflow.db or a server's address."
            )
        if self.is_server:
            try:
                requests.get(f"{self.uri.rstrip('/')}/health", timeout=10)
            except requests.exceptions.SSLError:
                pass  # It answered. Whether to trust it is up to MLflow's certificate settings.
            except requests.RequestException:
                raise WindexpError(
                    f"The MLflow server at {self.shown} cannot be reached. Start it, correct MLFLOW_TRACKING_URI, "
                    "or unset that to use a local store."
                ) from None

    def find_experiment(self, name: str) -> Experiment | None:
        experiment = self.client.get_experiment_by_name(name)
        return experiment if experiment and experiment.lifecycle_stage == "active" else None

    def experiment(self, name: str, tags: Mapping[str, str] | None = None) -> tuple[str, bool]:
        """The experiment's id, and whether this call created it. It gets those of the tags that it lacks."""
        tags = {"mlflow.experimentKind": "custom_model_development", **(tags or {})}
        if (experiment := self.client.get_experiment_by_name(name)) is None:
            location = (self.file.parent / ARTIFACTS / name).as_uri() if self.file else None
            try:
                return self.client.create_experiment(name, location, dict(tags)), True
            except MlflowException:
                if (experiment := self.client.get_experiment_by_name(name)) is None:
                    raise
        if experiment.lifecycle_stage != "active":
            log.warning(f"Restored the deleted experiment {name}: MLflow keeps its name reserved.")
            self.client.restore_experiment(experiment.experiment_id)
        self._add_missing_tags(experiment, tags)
        return experiment.experiment_id, False

    def _add_missing_tags(self, experiment: Experiment, tags: Mapping[str, str]) -> None:
        for key in tags.keys() - experiment.tags.keys():
            try:
                self.client.set_experiment_tag(experiment.experiment_id, key, tags[key])
            except MlflowException as error:
                # They only serve the UI. Another job has just added it, or this user may only read.
                if error.error_code not in ("BAD_REQUEST", "PERMISSION_DENIED"):
                    raise

    def search(self, experiment: str, tags: Mapping[str, str], view: int = ViewType.ACTIVE_ONLY) -> list[Run]:
        """Runs with these tags, oldest first. The values are our own words and hashes, never a user's text."""
        if (found := self.find_experiment(experiment)) is None:
            return []
        query = " and ".join(f"tags.`{key}` = '{value}'" for key, value in tags.items())
        runs: list[Run] = []
        token = None
        while True:
            page = self.client.search_runs([found.experiment_id], query, view, page_token=token)
            runs += page
            if not (token := page.token):
                return sorted(runs, key=lambda run: (run.info.start_time, run.info.run_id))

    @contextmanager
    def upload(self, run_id: str, path: str | None = None) -> Iterator[Path]:
        """A folder whose files become the run's artifacts when the block ends."""
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder)
            self.client.log_artifacts(run_id, folder, path)

    @contextmanager
    def download(self, run_id: str, path: str, artifact_uri: str = "") -> Iterator[Path]:
        """To be read only, as it may be the stored artifact itself. The run's `artifact_uri` saves a look-up."""
        if stored := self._in_place(run_id, path, artifact_uri):
            yield stored
            return
        with tempfile.TemporaryDirectory() as folder:
            yield Path(self.client.download_artifacts(run_id, path, folder))

    def download_until_exit(self, run_id: str, path: str) -> Path:
        """For code, of which parts are imported long after it is loaded."""
        if stored := self._in_place(run_id, path):
            return stored
        folder = tempfile.mkdtemp()
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        return Path(self.client.download_artifacts(run_id, path, folder))

    def _in_place(self, run_id: str, path: str, artifact_uri: str = "") -> Path | None:
        """MLflow would copy a local store's artifacts, after several queries."""
        if self.file is None:
            return None
        uri = artifact_uri or self.client.get_run(run_id).info.artifact_uri
        stored = Path(url2pathname(urlsplit(uri).path), path)
        return stored if uri.startswith("file:///") and stored.exists() else None
