"""The points that were extracted from each file, kept so that only new files are opened."""

import hashlib
import logging
import os
import uuid
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from windexp.data.readers.grids.fields import Fields

log = logging.getLogger(__name__)

VERSION = 3  # raise it with any change to what is extracted


def folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "windexp" / "grids"


def cached(file: Path, request: str, extract: Callable[[Path], Fields]) -> Fields:
    """`request` stands for the points and the settings. An entry that is stale or damaged is replaced."""
    status = file.stat()
    identity = f"{VERSION} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
    entry = folder() / f"{hashlib.sha256(repr((file.resolve(), file.name, request)).encode()).hexdigest()[:32]}.npz"
    with suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile), np.load(entry) as stored:
        if stored["identity"] == identity:
            return Fields(*(stored[name] for name in Fields._fields))
    fields = extract(file)
    partial = entry.with_name(f"{uuid.uuid4().hex}.partial.npz")
    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        np.savez(partial, identity=identity, **fields._asdict())
        partial.replace(entry)
    except OSError as error:
        log.debug("The points of %s are not cached: %s", file, error)
        with suppress(OSError):
            partial.unlink()
    return fields
