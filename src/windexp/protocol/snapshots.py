"""A split's pinned data, beside the source as it is now."""

import logging

from windexp.counts import counted
from windexp.data.tables import KEYS, Tables
from windexp.errors import WindexpError
from windexp.protocol.records import SiteRecords
from windexp.protocol.site import SiteSettings
from windexp.tracking.entries import PinnedSplit

log = logging.getLogger(__name__)


def current_tables(site: SiteSettings) -> Tables | None:
    try:
        return site.read()
    except WindexpError as error:
        log.warning(f"Using the snapshot, as the source cannot be read now: {error}")
        return None


def snapshot_tables(site: SiteSettings, records: SiteRecords, pinned: PinnedSplit, current: Tables | None) -> Tables:
    """The pinned data, with a word on how the source differs from it by now."""
    if current is not None and current.fingerprint == pinned.snapshot:
        return current
    snapshot = records.splits.snapshot(pinned)
    if current is None or pinned.reading != site.source.read_settings():
        return snapshot
    if set(pinned.observed).isdisjoint(current.stations.station):
        raise WindexpError(
            f"The site {site.name} in this store has other stations ({', '.join(pinned.observed[:3])}). "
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
        changes += [f"{counted(count, 'row')} of {name} {change}" for change, count in counts.items() if count]
    return ", ".join(changes) or "other columns"
