"""A site in its store: the split that applies, and the data that the split pins."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from windexp.data.tables import KEYS, Tables
from windexp.errors import WindexpError
from windexp.progress import progress
from windexp.samples.asof import AsOf, Schema
from windexp.samples.dataset import Dataset, usable_hours
from windexp.samples.history import History
from windexp.samples.hours import to_times
from windexp.samples.split import Split
from windexp.tracking.ledger import Ledger
from windexp.tracking.openings import declare_seen
from windexp.tracking.registry import Registry
from windexp.tracking.runs import Runs
from windexp.tracking.splits import PinnedSplit, Splits
from windexp.tracking.store import Store
from windexp.workflow.config import Config, digest

log = logging.getLogger(__name__)


class Site:
    def __init__(self, config: Config, store: Store) -> None:
        self.config, self.name = config, config.site.label
        self.simulated = config.site.source.simulated
        self.store = store
        self.runs = Runs(self.store, self.name, config.name)
        self.registry = Registry(self.store, self.name)

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.store)

    @cached_property
    def splits(self) -> Splits:
        return Splits(self.ledger, self.name)

    def declare_if_seen(self, pinned: PinnedSplit) -> None:
        if seen := self.config.split.seen_before:
            declare_seen(self.ledger, pinned.test_span, seen if isinstance(seen, str) else "no reason was given")


@dataclass
class Study:
    """What training and selection work on."""

    site: Site
    pinned: PinnedSplit
    tables: Tables
    dataset: Dataset

    @property
    def data_key(self) -> str:
        schema = self.dataset.asof.schema
        return digest([self.pinned.snapshot, schema.delay_hours, schema.observation_delay_hours])

    @property
    def split_key(self) -> str:
        return digest(self.pinned.split.model_dump(mode="json"))

    @property
    def tags(self) -> dict[str, object]:
        return {"data": self.data_key, "split": self.split_key, "simulated": self.site.simulated}


def history_of(tables: Tables, config: Config) -> History:
    return History(AsOf(tables, Schema.of(tables, config.site.delay_hours, config.site.observation_delay_hours)))


def start_study(config: Config, horizons: Sequence[int]) -> Study:
    """For commands that train: makes the store, the split and its snapshot where they are new."""
    progress("Reading the data")
    current = config.site.source.read()
    site = Site(config, Store(create=True))
    pinned, reading = _applicable_split(site), config.site.source.reading()
    stale = pinned and config.split.new_snapshot and pinned.snapshot != current.fingerprint()
    if pinned and pinned.reading == reading and not stale:
        study = on_snapshot(site, pinned, current)
        study.dataset.require_targets(horizons)
    else:
        study = _on_new_snapshot(site, pinned, current, horizons)
    return _announced(study)


def resume_study(site: Site) -> Study:
    """For selection, which needs the snapshot but not the source."""
    if (pinned := _applicable_split(site)) is None:
        raise WindexpError(
            f"There are no runs to select from for the site {site.name} on this split. "
            "Run `windexp train` first, and give `select` the same site and split."
        )
    return _announced(on_snapshot(site, pinned, current_tables(site)))


def current_tables(site: Site) -> Tables | None:
    try:
        return site.config.site.source.read()
    except WindexpError as error:
        log.warning(f"Using the snapshot, as the source cannot be read now: {error}")
        return None


def _applicable_split(site: Site) -> PinnedSplit | None:
    """With dates, the newest split that has them. Without, the newest derived one, or else the newest of all."""
    splits = site.splits.all()
    if site.config.split.kind == "dates":
        splits = [pinned for pinned in splits if pinned.split == site.config.split.dates()]
    else:
        splits = [pinned for pinned in splits if pinned.origin != "dates"] or splits
    same_reading = [pinned for pinned in splits if pinned.reading == site.config.site.source.reading()]
    return next(reversed(same_reading or splits), None)


def on_snapshot(site: Site, pinned: PinnedSplit, current: Tables | None) -> Study:
    tables = snapshot_tables(site, pinned, current)
    return Study(site, pinned, tables, Dataset(history_of(tables, site.config), pinned.split))


def _on_new_snapshot(site: Site, earlier: PinnedSplit | None, tables: Tables, horizons: Sequence[int]) -> Study:
    config, history = site.config, history_of(tables, site.config)
    hours = usable_hours(history)
    if earlier:
        origin, split = earlier.origin, earlier.split
    else:
        origin, split = (
            config.split.kind,
            config.split.dates() if config.split.kind == "dates" else Split.derived(hours),
        )
    dataset = Dataset(history, split)
    dataset.require_targets(horizons)
    pinned = site.splits.pin(origin, split, tables, config.site.source.reading(), to_times(hours[:1])[0])
    return Study(site, pinned, tables, dataset)


def _announced(study: Study) -> Study:
    site, pinned = study.site, study.pinned
    site.declare_if_seen(pinned)
    log.info(
        f"Site {site.name}{' (simulated data)' * site.simulated}, split {pinned.number}: {pinned.split.describe()}"
    )
    return study


def snapshot_tables(site: Site, pinned: PinnedSplit, current: Tables | None) -> Tables:
    """The pinned data, with a word on how the source differs from it by now."""
    if current is not None and current.fingerprint() == pinned.snapshot:
        return current
    snapshot = site.splits.snapshot(pinned)
    if current is None:
        return snapshot
    if pinned.reading == site.config.site.source.reading() and set(pinned.stations).isdisjoint(
        current.stations.station
    ):
        raise WindexpError(
            f"The site {site.name} in this store has other stations ({', '.join(pinned.stations[:3])}). "
            "Give this data a name of its own with site.name."
        )
    log.warning(
        f"The data has changed since split {pinned.number} took its snapshot ({_changes(snapshot, current)}). "
        "The snapshot is used and its results stand. To train on the changed data, add split.new_snapshot=true."
    )
    return snapshot


def _changes(snapshot: Tables, current: Tables) -> str:
    changes = []
    for name, keys in KEYS.items():
        old, new = (getattr(tables, name).set_index(keys) for tables in (snapshot, current))
        before, after = old.align(new.reindex(old.index), axis=1)
        revised = ((before != after) & (before.notna() | after.notna())).any(axis=1).sum()
        counts = {"added": (~new.index.isin(old.index)).sum(), "revised or removed": revised}
        changes += [f"{count:,} rows of {name} {change}" for change, count in counts.items() if count]
    return ", ".join(changes) or "other columns"
