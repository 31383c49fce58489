"""Which split applies to a command, and how a new one is made."""

import logging
from datetime import timedelta

import numpy as np

from windexp.data.hours import to_times
from windexp.data.tables import Tables
from windexp.errors import WindexpError
from windexp.samples.dataset import usable_hours
from windexp.samples.holdout import AnySplit, StationSplit, assign_folds, read_split
from windexp.samples.split import Split
from windexp.tracking.openings import Span, earlier_looks, tests_and_openers, used_until
from windexp.tracking.splits import PinnedSplit
from windexp.workflow.config import Config
from windexp.workflow.site import Site, speed_history

log = logging.getLogger(__name__)


def next_split(site: Site, tables: Tables) -> Split | None:
    """None where the newest split is such a one and still serves, as for the second step of one cycle."""
    entries, splits = site.ledger.entries(), site.splits.all()
    dates = [pinned.split for pinned in splits if isinstance(pinned.split, Split)]
    if not dates or (start := used_until(entries, list(tables.stations.station))) is None:
        raise WindexpError(
            f"The site {site.name} has no split by time to follow. Leave split=next out for its first study."
        )
    end = to_times((usable_hours(speed_history(tables, site.config)).max(initial=0, keepdims=True) + 1) // 24 * 24)[0]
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


def applicable_split(site: Site, by_station: bool) -> PinnedSplit | None:
    """The newest split that the settings spell out. If they do not, the newest derived one, or else the newest."""
    asked = site.config.split
    splits = [p for p in site.splits.all() if asked.allows(p.split) and (by_station or not p.by_station)]
    if asked.kind == "next":
        splits = [pinned for pinned in splits if pinned.origin == "next"]
    elif asked.kind == "auto":
        splits = [pinned for pinned in splits if pinned.origin in ("auto", "next")] or splits
    same_reading = [pinned for pinned in splits if pinned.reading == site.config.site.source.reading()]
    return next(reversed(same_reading or splits), None)


def new_split(config: Config, tables: Tables, earlier: AnySplit | None = None) -> AnySplit:
    """An earlier split keeps its dates and its stations' folds."""
    asked = config.split
    if asked.kind != "stations":
        return earlier or asked.dates() or Split.derived(usable_hours(speed_history(tables, config)))
    history = speed_history(tables, config)
    hours, asof = usable_hours(history), history.asof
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


def check_unopened_tests(site: Site, split: AnySplit, learned: Span) -> None:
    """Learning from another split's unopened test spends it. A change between time and stations hardly means to."""
    entries = site.ledger.entries()
    for entry in (entry for entry in entries if entry["kind"] == "split"):
        test = Span.of(entry["test"])
        if earlier_looks(entries, test) or not learned.overlaps(test):
            continue
        spent = f"the unopened test of split {entry['number']} of {entry['site']}"
        if type(read_split(entry["split"])) is not type(split) and not site.config.reuse_reason:
            raise WindexpError(
                f"A split by {'station' if isinstance(split, StationSplit) else 'time'} would learn from {spent}. "
                'Name that split, evaluate it first, or give it up with reuse_reason="...".'
            )
        log.warning(f"This split learns from {spent}, which can now be scored only in retrospect.")
