"""A site's numbered splits, and the snapshots of data that they pin."""

import uuid
from datetime import timedelta

import numpy as np
import pandas as pd

from windexp.data.hours import to_times
from windexp.data.quality.left_out import shortened
from windexp.data.source import Source
from windexp.data.tables import Tables
from windexp.samples.holdout import AnySplit
from windexp.samples.split import ShortRecord
from windexp.tracking.entries import Entry, PinnedSplit, Span
from windexp.tracking.ledger import Ledger, of_kind


def _observed(tables: Tables) -> pd.Index:
    return pd.Index(sorted(tables.observations.station.unique()))


def learned_span(split: AnySplit, tables: Tables, first_target: int) -> Span:
    """All that serves to train, validate or calibrate."""
    observed, (start, end) = _observed(tables), to_times(np.array([first_target, split.hours("calibration")[1]]))
    # An unscored model chooses nothing on its days, so a later study can still be tested on them.
    stations = [] if isinstance(split, ShortRecord) else list(observed[split.stations("refit", observed)])
    return Span(stations=stations, start=start, end=end)


def _test_span(split: AnySplit, tables: Tables) -> Span:
    observed, after_last = _observed(tables), tables.observations.time.max().floor("D") + timedelta(days=1)
    stations = list(observed[split.stations("test", observed)])
    return Span(stations=stations, start=split.test_start, end=min(split.test_end, after_last))


class Splits:
    def __init__(self, ledger: Ledger, site: str) -> None:
        self.ledger, self.site = ledger, site

    def _among(self, entries: list[Entry]) -> list[PinnedSplit]:
        return [pinned for pinned in of_kind(PinnedSplit, entries) if pinned.site == self.site]

    def all(self) -> list[PinnedSplit]:
        """Oldest first."""
        return self._among(self.ledger.entries())

    def newest(self) -> PinnedSplit | None:
        return next(reversed(self.all()), None)

    def pin(self, origin: str, split: AnySplit, tables: Tables, source: Source, learned: Span) -> PinnedSplit:
        """Jobs that pin the same split at once all get the same one."""
        folder = source.location()
        new = PinnedSplit(
            **dict(learned),
            site=self.site,
            number=0,
            origin=origin,
            split=split,
            snapshot=tables.fingerprint,
            path=self._store_snapshot(tables),
            reading=source.read_settings(),
            location=self.ledger.store.portable_path(folder) if folder else None,
            omissions=shortened([str(omission) for omission in tables.omissions]),
            observed=list(_observed(tables)),
            test=_test_span(split, tables),
        )

        def unless_pinned(entries: list[Entry]) -> PinnedSplit | None:
            earlier, identity = self._among(entries), {"origin", "split", "snapshot", "reading"}
            if earlier and earlier[-1].model_dump(include=identity) == new.model_dump(include=identity):
                return None
            return new.model_copy(update={"number": len(earlier) + 1})

        return self._among(self.ledger.append(unless_pinned))[-1]

    def _store_snapshot(self, tables: Tables) -> str:
        for pinned in of_kind(PinnedSplit, self.ledger.entries()):
            if pinned.snapshot == tables.fingerprint:
                return pinned.path
        # Each writer uploads to a folder of its own, so that nobody reads a snapshot while it is being written.
        path = f"snapshots/{tables.fingerprint}/{uuid.uuid4().hex}"
        with self.ledger.store.upload(self.ledger.run_id, path) as folder:
            tables.save(folder)
        return path

    def snapshot(self, pinned: PinnedSplit) -> Tables:
        with self.ledger.store.download(self.ledger.run_id, pinned.path) as folder:
            return Tables.load(folder)
