"""Which split applies to a study, and how a new one is made."""

import logging
from collections.abc import Mapping
from datetime import timedelta
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from windexp.data.hours import to_times
from windexp.data.tables import Tables
from windexp.errors import WindexpError, validated
from windexp.protocol.openings import earlier_looks, tests_and_openers, used_until
from windexp.protocol.records import SiteRecords
from windexp.protocol.site import SiteSettings
from windexp.samples.dataset import usable_hours
from windexp.samples.history import History
from windexp.samples.holdout import MAX_FOLDS, MIN_FOLDS, AnySplit, StationSplit, assign_folds
from windexp.samples.split import MIN_DAYS, MIN_UNSCORED_DAYS, ShortRecord, Split, UtcTime
from windexp.settings import Settings, Text
from windexp.tracking.entries import Entry, PinnedSplit, Span
from windexp.tracking.ledger import of_kind

log = logging.getLogger(__name__)


class SplitSettings(Settings):
    """A file of conf/split."""

    kind: Literal["auto", "dates", "next", "stations"] = "auto"
    validation_start: UtcTime | None = None
    calibration_start: UtcTime | None = None
    test_start: UtcTime | None = None
    test_end: UtcTime | None = None
    seen_before: bool | Text = False
    new_snapshot: bool = False
    min_test_days: int = Field(28, ge=7)
    test_fold: int = 0
    folds: int | None = Field(None, ge=MIN_FOLDS, le=MAX_FOLDS)
    seed: int = Field(0, ge=0)
    by_time: bool = False

    @model_validator(mode="after")
    def _dates_are_in_order(self) -> Self:
        self.dates()
        return self

    @classmethod
    def of(cls, split: str | Mapping[str, Any] | SplitSettings | None) -> SplitSettings:
        """From a kind, or from settings. Dates alone stand for the kind `dates`."""
        if isinstance(split, SplitSettings):
            return split
        settings = dict(split) if isinstance(split, Mapping) else {"kind": split or "auto"}
        if "kind" not in settings and any(key.endswith(("_start", "_end")) for key in settings):
            settings["kind"] = "dates"
        return validated(cls, settings, "split")

    def dates(self) -> Split | None:
        given = self.model_dump(include=set(Split.model_fields))
        if not any(given.values()) and self.kind != "dates":
            return None
        if unset := [key for key, value in given.items() if value is None]:
            raise WindexpError(f"split.{unset[0]} has no value. Give all four dates.")
        return validated(Split, given, "split")

    def station_settings(self) -> dict[str, Any]:
        """What makes one split by station another."""
        return self.model_dump(mode="json", include={"test_fold", "folds", "seed", "by_time", *Split.model_fields})

    def allows(self, split: AnySplit) -> bool:
        """Whether the split is the one that these settings spell out, if they spell out any."""
        if self.kind == "stations":
            return isinstance(split, StationSplit) and split.settings == self.station_settings()
        return self.kind != "dates" or split == self.dates()


def applicable_split(site: SiteSettings, splits: list[PinnedSplit], asked: SplitSettings) -> PinnedSplit | None:
    """The newest split that the settings spell out. If they do not, the newest derived one, or else the newest."""
    splits = [pinned for pinned in splits if asked.allows(pinned.split) and not isinstance(pinned.split, ShortRecord)]
    if asked.kind == "next":
        splits = [pinned for pinned in splits if pinned.origin == "next"]
    elif asked.kind == "auto":
        splits = [pinned for pinned in splits if pinned.origin in ("auto", "next")] or splits
    read_alike = [pinned for pinned in splits if pinned.reading == site.source.read_settings()]
    return next(reversed(read_alike or splits), None)


def next_split(site: SiteSettings, records: SiteRecords, tables: Tables, min_test_days: int) -> Split | None:
    """A test on the data that came after all earlier splits.

    None if the newest split is already such a one and still serves, as in the second step of one retraining.
    """
    entries, splits = records.ledger.entries(), records.splits.all()
    by_time = [pinned.split for pinned in splits if isinstance(pinned.split, Split)]
    if not by_time or (start := used_until(entries, list(tables.stations.station))) is None:
        raise WindexpError(
            f"The site {site.name} has no split by time to follow. Leave split=next out for its first study."
        )
    last_target = usable_hours(site.target_history(tables)).max(initial=0, keepdims=True)
    end, enough = to_times((last_target + 1) // 24 * 24)[0], start + timedelta(days=min_test_days)
    if end >= enough:
        return by_time[-1].followed_by(start, end)
    unopened = (splits[-1].test, set()) in tests_and_openers(entries)
    if splits[-1].origin == "next" and (unopened or splits[-1].snapshot == tables.fingerprint):
        return None
    raise WindexpError(
        f"A new test starts on {start:%Y-%m-%d} and needs {min_test_days} days, but the data ends on "
        f"{end:%Y-%m-%d}. There will be enough on {enough:%Y-%m-%d}."
    )


def new_split(site: SiteSettings, tables: Tables, asked: SplitSettings, earlier: AnySplit | None = None) -> AnySplit:
    """An earlier split keeps its dates and its stations' folds."""
    if asked.kind != "stations":
        return earlier or asked.dates() or _derived(site.target_history(tables))
    history, kept = site.target_history(tables), earlier if isinstance(earlier, StationSplit) else None
    hours, asof = usable_hours(history), history.asof
    observed = asof.stations[~np.isnan(history.error).all(axis=1)].reset_index()
    folds = assign_folds(observed, asked.folds, asked.seed, kept.folds if kept else {})
    if asked.test_fold not in folds.values():
        known = ", ".join(map(str, sorted(set(folds.values()))))
        raise WindexpError(f"No station is in fold {asked.test_fold}. Set split.test_fold to one of {known}.")
    dates = kept.dates if kept else asked.dates() or (Split.derived(hours) if asked.by_time else None)
    start, end = to_times(np.array([asof.hours[0], hours[-1] + 1]))
    return StationSplit(
        folds=folds, test_fold=asked.test_fold, start=start, end=end, dates=dates, settings=asked.station_settings()
    )


def _derived(history: History) -> Split | ShortRecord:
    hours, asof = usable_hours(history), history.asof
    days = len(np.unique(hours // 24))
    observed_days = len(np.unique(asof.hours[~np.isnan(history.speed).all(axis=0)] // 24))
    # Where both tables start together, the first day or two have no published run yet.
    if days < MIN_DAYS and min(observed_days, days + 2) >= MIN_UNSCORED_DAYS:
        return ShortRecord(days=days, test_start=to_times(hours[-1:] + 1)[0])
    return Split.derived(hours)


def check_unopened_tests(entries: list[Entry], split: AnySplit, learned: Span, reuse_reason: str | None) -> None:
    """Learning from another split's unopened test spends it.

    That is refused without a reason when only one of the two holds out stations, as the user will not have meant it.
    """
    for other in of_kind(PinnedSplit, entries):
        if earlier_looks(entries, other.test) or not learned.overlaps(other.test):
            continue
        spent = f"the unopened test of split {other.number} of {other.site}"
        if other.split.by != split.by and not reuse_reason:
            raise WindexpError(
                f"A split by {split.by} would learn from {spent}. "
                'Name that split, evaluate it first, or give it up with reuse_reason="...".'
            )
        log.warning(f"This split learns from {spent}, which can now be scored only in retrospect.")
