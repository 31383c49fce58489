"""A site's numbered splits, and the snapshots of data that they pin."""

import uuid
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from windexp.data.hours import to_times
from windexp.data.quality.left_out import shortened
from windexp.data.source import Source
from windexp.data.tables import Tables
from windexp.samples.holdout import AnySplit, StationSplit, read_split
from windexp.tracking.ledger import Entry, Ledger
from windexp.tracking.openings import Span


@dataclass(frozen=True)
class PinnedSplit:
    site: str
    number: int
    origin: str  # the kind of split that made it
    split: AnySplit
    snapshot: str
    reading: dict[str, Any]  # the source's settings, other than where it is
    stations: list[str]
    test_span: Span  # ends with the test, or with the snapshot's observations if that comes first
    learned_span: Span  # all that serves to train, validate or calibrate
    location: str | None  # of the folder that the site is named after
    omissions: list[str]  # what reading left out of the snapshot

    @property
    def by_station(self) -> bool:
        return isinstance(self.split, StationSplit)

    @classmethod
    def of(cls, entry: Entry) -> "PinnedSplit":
        return cls(
            **{key: entry[key] for key in ("site", "number", "origin", "snapshot", "reading", "location", "omissions")},
            split=read_split(entry["split"]),
            stations=entry["observed"],
            test_span=Span.of(entry["test"]),
            learned_span=Span.of(entry),
        )


def all_splits(ledger: Ledger) -> list[PinnedSplit]:
    """Of every site."""
    return [PinnedSplit.of(entry) for entry in ledger.entries() if entry["kind"] == "split"]


def _observed(tables: Tables) -> pd.Index:
    return pd.Index(sorted(tables.observations.station.unique()))


def learned_span(split: AnySplit, tables: Tables, first_target: int) -> Span:
    """All that serves to train, validate or calibrate."""
    observed, times = _observed(tables), to_times(np.array([first_target, split.hours("calibration")[1]]))
    return Span(list(observed[split.stations("refit", observed)]), *times)


class Splits:
    def __init__(self, ledger: Ledger, site: str) -> None:
        self.ledger, self.site = ledger, site

    def _own(self, entries: list[Entry]) -> list[PinnedSplit]:
        return [PinnedSplit.of(entry) for entry in entries if entry["kind"] == "split" and entry["site"] == self.site]

    def all(self) -> list[PinnedSplit]:
        return self._own(self.ledger.entries())

    def find(self, split: AnySplit, snapshot: str) -> PinnedSplit:
        return next(pinned for pinned in self.all() if (pinned.split, pinned.snapshot) == (split, snapshot))

    def pin(self, origin: str, split: AnySplit, tables: Tables, source: Source, learned: Span) -> PinnedSplit:
        """Jobs that pin the same split at once all get the same one."""
        snapshot, store, observed = tables.fingerprint, self.ledger.store, _observed(tables)
        reading, folder = source.reading(), source.location()
        location = store.portable_path(folder) if folder else None
        last = min(split.test_end, tables.observations.time.max().floor("D") + timedelta(days=1))
        test = Span(list(observed[split.stations("test", observed)]), split.test_start, last)
        # Each writer uploads to a folder of its own, so that nobody reads a snapshot while it is being written.
        path = f"snapshots/{snapshot}/{uuid.uuid4().hex}"
        if stored := [entry["path"] for entry in self.ledger.entries() if entry.get("snapshot") == snapshot]:
            path = stored[0]
        else:
            with store.upload(self.ledger.run_id, path) as scratch:
                tables.save(scratch)

        def decide(entries: list[Entry]) -> Entry | None:
            own = self._own(entries)
            if own and (own[-1].origin, own[-1].split, own[-1].snapshot, own[-1].reading) == (
                origin,
                split,
                snapshot,
                reading,
            ):
                return None
            details: Entry = {"origin": origin, "split": split.model_dump(mode="json"), "reading": reading}
            details |= {"observed": list(observed), "test": test.stored(), "location": location}
            details |= {"omissions": shortened([str(omission) for omission in tables.omissions])}
            return learned.entry("split", site=self.site, number=len(own) + 1, snapshot=snapshot, path=path, **details)

        return self._own(self.ledger.append(decide))[-1]

    def snapshot(self, pinned: PinnedSplit) -> Tables:
        path = next(entry["path"] for entry in self.ledger.entries() if entry.get("snapshot") == pinned.snapshot)
        with self.ledger.store.download(self.ledger.run_id, path) as folder:
            return Tables.load(folder)
