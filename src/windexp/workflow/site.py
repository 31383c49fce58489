"""A site in its store: the split that applies, and the data that the split pins."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from windexp.data.tables import KEYS, Tables
from windexp.errors import WindexpError
from windexp.progress import progress
from windexp.samples.asof import AsOf, Schema
from windexp.samples.dataset import Dataset, usable_hours
from windexp.samples.history import History
from windexp.samples.holdout import AnySplit, StationSplit, assign_folds, read_split
from windexp.samples.hours import to_times
from windexp.samples.split import Split
from windexp.tracking.ledger import Ledger
from windexp.tracking.openings import record_once, tests_and_openers, used_until
from windexp.tracking.registry import Registry, Version
from windexp.tracking.runs import Runs
from windexp.tracking.splits import PinnedSplit, Splits
from windexp.tracking.store import Store
from windexp.verification.faults import find_faults
from windexp.workflow.config import Config, digest

log = logging.getLogger(__name__)

SELECTION = "selection.json"
MAX_SUSPICIONS_SHOWN = 8
MEANING_SETTINGS = ("units", "timezone", "date_order", "missing", "height", "sea", "utc_offset_hours")


class Site:
    def __init__(self, config: Config, store: Store) -> None:
        self.config, self.name = config, config.site.label
        self.simulated = config.site.source.simulated
        self.store = store
        self.runs = Runs(self.store, self.name, config.name)
        self.registry = Registry(self.store, self.name)
        self._selections: dict[str, dict[str, Any]] = {}

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.store)

    @cached_property
    def splits(self) -> Splits:
        return Splits(self.ledger, self.name)

    def selection(self, version: Version) -> dict[str, Any]:
        if version.run_id not in self._selections:
            self._selections[version.run_id] = self.runs.read_json(version.run_id, SELECTION)
        return self._selections[version.run_id]

    def split_of(self, version: Version) -> PinnedSplit:
        selection = self.selection(version)
        return self.splits.find(read_split(selection["split"]), selection["snapshot"])

    def check_reading(self, version: Version) -> None:
        """Forgetting a unit or a zone that the study was given would make a wrong forecast that looks right."""
        readings = self.split_of(version).reading, self.config.site.source.reading()
        trained, now = (pd.json_normalize(reading).iloc[0] for reading in readings)
        for key, value in trained.items():
            if key not in now and key.rpartition(".")[2] in MEANING_SETTINGS:
                raise WindexpError(
                    f"{version} was trained with site.{key}={value}. Give that setting again, or the one that "
                    "is right by now."
                )

    def declare_if_seen(self, pinned: PinnedSplit) -> None:
        if seen := self.config.split.seen_before:
            reason = seen if isinstance(seen, str) else "no reason was given"
            record_once(self.ledger, pinned.test_span.entry("declaration", reason=reason))


@dataclass
class Study:
    """What training and selection work on."""

    site: Site
    pinned: PinnedSplit
    dataset: Dataset

    @property
    def tables(self) -> Tables:
        """Read again when asked for: training does not need them, and they are its largest object."""
        return self.site.splits.snapshot(self.pinned)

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


def history_of(tables: Tables, config: Config, by_station: bool = False) -> History:
    delays = config.site.delay_hours, config.site.observation_delay_hours
    return History(AsOf(tables, Schema.of(tables, *delays, reads_observations=not by_station)))


def read_source(config: Config) -> Tables:
    progress("Reading the data")
    return config.site.source.read()


def try_to_fetch(config: Config) -> list[str]:
    """For commands that can go on with the data at hand. Returns what went wrong, if anything."""
    try:
        config.site.source.fetch(config.site.delay_hours)
    except WindexpError as error:
        return [f"The data could not be updated in full: {error}"]
    return []


def start_study(config: Config, horizons: Sequence[int]) -> Study:
    """For commands that train: makes the store, the split and its snapshot where they are new."""
    source = config.site.source
    if source.needs_fetch() or config.split.new_snapshot or config.split.kind == "next":
        source.fetch(config.site.delay_hours)
    current = read_source(config)
    site = Site(config, Store(create=True))
    pinned = _applicable_split(site, by_station=config.split.kind == "stations")
    stale = pinned and config.split.new_snapshot and pinned.snapshot != current.fingerprint
    if config.split.kind == "next" and (split := _next_split(site, current)):
        return _announced(_on_new_snapshot(site, "next", split, current, horizons))
    if pinned is None or (
        pinned.reading != source.reading() and set(pinned.stations).isdisjoint(current.stations.station)
    ):
        return _announced(_on_new_snapshot(site, config.split.kind, None, current, horizons))
    if stale or pinned.reading != source.reading():
        return _announced(_on_new_snapshot(site, pinned.origin, pinned.split, current, horizons))
    study = on_snapshot(site, pinned, current)
    study.dataset.require_targets(horizons)
    return _announced(study)


def _next_split(site: Site, tables: Tables) -> Split | None:
    """None where the newest split is such a one and still serves, as for the second step of one cycle."""
    entries, splits = site.ledger.entries(), site.splits.all()
    dates = [pinned.split for pinned in splits if isinstance(pinned.split, Split)]
    if not dates or (start := used_until(entries, list(tables.stations.station))) is None:
        raise WindexpError(
            f"The site {site.name} has no split by time to follow. Leave split=next out for its first study."
        )
    end = to_times((usable_hours(history_of(tables, site.config)).max(initial=0, keepdims=True) + 1) // 24 * 24)[0]
    enough = start + timedelta(days=site.config.split.min_test_days)
    if end >= enough:
        return dates[-1].followed_by(start, end)
    unopened = (splits[-1].test_span, set()) in tests_and_openers(entries)
    if splits[-1].origin == "next" and (unopened or splits[-1].snapshot == tables.fingerprint):
        return None
    raise WindexpError(
        f"A new test starts on {start:%Y-%m-%d} and needs {site.config.split.min_test_days} days, but the data ends on "
        f"{end:%Y-%m-%d}. There will be enough on {enough:%Y-%m-%d}."
    )


def resume_study(site: Site) -> Study:
    """For selection, which needs the snapshot but not the source."""
    if (pinned := _applicable_split(site, by_station=True)) is None:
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


def _applicable_split(site: Site, by_station: bool) -> PinnedSplit | None:
    """The newest split that the settings spell out. If they do not, the newest derived one, or else the newest."""
    asked = site.config.split
    splits = [p for p in site.splits.all() if asked.allows(p.split) and (by_station or not p.by_station)]
    if asked.kind == "next":
        splits = [pinned for pinned in splits if pinned.origin == "next"]
    elif asked.kind == "auto":
        splits = [pinned for pinned in splits if pinned.origin in ("auto", "next")] or splits
    same_reading = [pinned for pinned in splits if pinned.reading == site.config.site.source.reading()]
    return next(reversed(same_reading or splits), None)


def on_snapshot(site: Site, pinned: PinnedSplit, current: Tables | None) -> Study:
    tables = snapshot_tables(site, pinned, current)
    return Study(site, pinned, Dataset(history_of(tables, site.config, pinned.by_station), pinned.split))


def new_split(config: Config, history: History, earlier: AnySplit | None = None) -> AnySplit:
    """An earlier split keeps its dates and its stations' folds."""
    asked, hours, asof = config.split, usable_hours(history), history.asof
    if asked.kind != "stations":
        return earlier or asked.dates() or Split.derived(hours)
    kept = earlier if isinstance(earlier, StationSplit) else None
    observed = asof.stations[~np.isnan(history.error).all(axis=1)].reset_index()
    folds = assign_folds(observed, asked.folds, asked.seed, kept.folds if kept else {})
    if asked.test_fold not in folds.values():
        known = ", ".join(map(str, sorted(set(folds.values()))))
        raise WindexpError(f"No station is in fold {asked.test_fold}. Set split.test_fold to one of {known}.")
    dates = kept.dates if kept else asked.dates() or (Split.derived(hours) if asked.by_time else None)
    start, end = to_times(np.array([asof.hours[0], hours[-1] + 1]))
    return StationSplit(
        folds=folds, test_fold=asked.test_fold, start=start, end=end, dates=dates, settings=asked.held_out()
    )


def _on_new_snapshot(
    site: Site, origin: str, earlier: AnySplit | None, tables: Tables, horizons: Sequence[int]
) -> Study:
    history = history_of(tables, site.config, origin == "stations")
    hours = usable_hours(history)
    dataset = Dataset(history, new_split(site.config, history, earlier))
    suspicions = find_faults(tables, history, [dataset.split])
    for suspicion in suspicions[:MAX_SUSPICIONS_SHOWN]:
        log.warning(f"{suspicion.subject} {suspicion.text}.")
    if len(suspicions) > MAX_SUSPICIONS_SHOWN:
        log.warning(f"`windexp inspect` lists {len(suspicions) - MAX_SUSPICIONS_SHOWN} more suspicions.")
    dataset.require_targets(horizons)
    pinned = site.splits.pin(origin, dataset.split, tables, site.config.site.source.reading(), to_times(hours[:1])[0])
    return Study(site, pinned, dataset)


def _announced(study: Study) -> Study:
    site, pinned = study.site, study.pinned
    site.declare_if_seen(pinned)
    log.info(
        f"Site {site.name}{' (simulated data)' * site.simulated}, split {pinned.number}: {pinned.split.describe()}"
    )
    return study


def snapshot_tables(site: Site, pinned: PinnedSplit, current: Tables | None) -> Tables:
    """The pinned data, with a word on how the source differs from it by now."""
    if current is not None and current.fingerprint == pinned.snapshot:
        return current
    snapshot = site.splits.snapshot(pinned)
    if current is None or pinned.reading != site.config.site.source.reading():
        return snapshot
    if set(pinned.stations).isdisjoint(current.stations.station):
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
