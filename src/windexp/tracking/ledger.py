"""The store's append-only record of splits and of looks at test periods, kept apart from runs and models.

Entries are the parameters of one MLflow run. A parameter can be written only once, so of two writers who want the
same entry number exactly one succeeds, whatever their clocks say.
"""

import json
import time
import uuid
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from itertools import count, takewhile
from typing import get_args

from mlflow.entities import Param, ViewType
from mlflow.exceptions import MlflowException

from windexp.tracking.database import LEDGER_EXPERIMENT
from windexp.tracking.entries import Entry, Recorded
from windexp.tracking.formats import read_record
from windexp.tracking.store import Store

TAGS = {"windexp.kind": "ledger"}
NOTE = "The record of splits and of opened test periods. windexp restores it when it is deleted."
CHUNK = 5000  # characters: MLflow cuts longer parameters
KINDS = {kind.model_fields["kind"].default: kind for kind in get_args(Entry)}


def of_kind[Kind](kind: type[Kind], entries: Iterable[Entry]) -> list[Kind]:
    return [entry for entry in entries if isinstance(entry, kind)]


class Ledger:
    def __init__(self, store: Store) -> None:
        self.store, self.client = store, store.client
        experiment, created = store.experiment(LEDGER_EXPERIMENT)
        # Whoever made the experiment makes the run. The others wait, and step in only if it never appears.
        deadline = time.monotonic() + (0 if created else 20)
        while not (runs := store.search(LEDGER_EXPERIMENT, TAGS, ViewType.ALL)):
            if time.monotonic() >= deadline:
                run = self.client.create_run(experiment, tags=TAGS | {"mlflow.note.content": NOTE}, run_name="ledger")
                self.client.set_terminated(run.info.run_id)
            else:
                time.sleep(0.2)
        self.run_id = runs[0].info.run_id
        if runs[0].info.lifecycle_stage != "active":
            self.client.restore_run(self.run_id)

    def entries(self) -> list[Entry]:
        params = self.client.get_run(self.run_id).data.params
        entries = []
        for number in takewhile(lambda number: _key(number, 0) in params, count()):
            keys = takewhile(params.__contains__, (_key(number, part) for part in count()))
            stored = json.loads("".join(params[key] for key in keys))
            entries.append(read_record(KINDS.get(stored["kind"], Recorded), stored, "This store"))
        return entries

    def append(self, decide: Callable[[list[Entry]], Entry | None]) -> list[Entry]:
        """Add what `decide` makes of all earlier entries, if anything, and return the entries as read back.

        When another writer gets in first, `decide` is asked again.
        """
        while True:
            entries = self.entries()
            if (entry := decide(entries)) is None:
                return entries
            identity, now = uuid.uuid4().hex, datetime.now(UTC).isoformat(timespec="seconds")
            text = entry.model_copy(update={"id": identity, "recorded": entry.recorded or now}).model_dump_json()
            parts = [text[start : start + CHUNK] for start in range(0, len(text), CHUNK)]
            try:
                params = [Param(_key(len(entries), number), part) for number, part in enumerate(parts)]
                self.client.log_batch(self.run_id, params=params)
            except MlflowException:
                if len(self.entries()) == len(entries):
                    raise
            written = self.entries()
            if written[len(entries)].id == identity:
                return written

    def append_once(self, entry: Entry) -> None:
        self.append(lambda entries: None if any(other.content() == entry.content() for other in entries) else entry)


def _key(number: int, part: int) -> str:
    return f"{number:06d}.{part}"
