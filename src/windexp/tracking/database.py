"""The SQLite file of a local store: made whole or not at all, and kept pointing at the artifacts beside it."""

import logging
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

from mlflow import MlflowClient

from windexp.errors import WindexpError

log = logging.getLogger(__name__)

SQLITE = "sqlite:///"
ARTIFACTS = "artifacts"
LEDGER_EXPERIMENT = "windexp.ledger"
LOCATION_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def is_set_up(file: Path) -> bool:
    """MLflow adds its default experiment last, so a database without one holds nothing of the user's."""
    if not file.exists():
        return False
    with closing(sqlite3.connect(file, timeout=60)) as database:
        tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
        if "experiments" not in tables:
            return bool(tables - {"alembic_version"})
        return database.execute("SELECT 1 FROM experiments LIMIT 1").fetchone() is not None


def set_up(file: Path) -> None:
    """MLflow's migrations cannot be resumed once they are interrupted, so they run on a scratch file."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        uri = SQLITE + Path(scratch, file.name).as_posix()
        MlflowClient(uri, uri).search_registered_models(max_results=1)
        partial = shutil.copyfile(Path(scratch, file.name), file.with_suffix(".partial"))
    file.with_name(f"{file.name}-journal").unlink(missing_ok=True)
    Path(partial).replace(file)


def follow_move(file: Path) -> None:
    """MLflow keeps absolute paths, so in a copied or moved store they still lead to the old place."""
    with closing(sqlite3.connect(file, timeout=60)) as database, database:
        query = "SELECT artifact_location FROM experiments WHERE name = ?"
        (location,) = database.execute(query, [LEDGER_EXPERIMENT]).fetchone() or [""]
        old, new = location.removesuffix(LEDGER_EXPERIMENT), f"{(file.parent / ARTIFACTS).as_uri()}/"
        if not old.startswith("file:") or not old.endswith(f"/{ARTIFACTS}/") or unquote(old) == unquote(new):
            return
        old_folder = Path(url2pathname(urlsplit(old).path))
        if not (file.parent / ARTIFACTS).is_dir() and old_folder.is_dir():
            raise WindexpError(f"{file} was copied without its artifacts. Copy {old_folder} to {file.parent} too.")
        for table, column in LOCATION_COLUMNS:
            database.execute(
                f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                f"WHERE substr({column}, 1, length(:old)) = :old",
                {"old": old, "new": new},
            )
    log.info(f"The store was copied or moved from {old_folder.parent}. It now uses the artifacts beside it.")
