"""A site on one pinned split: the data that a study trains and selects on."""

import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass

from windexp.counts import counted
from windexp.data.publication import check_delay
from windexp.data.tables import Tables
from windexp.errors import WindexpError
from windexp.models.methods import CHAMPION
from windexp.protocol.openings import declare_seen
from windexp.protocol.recognition import recognise, with_champions_settings
from windexp.protocol.records import SiteRecords
from windexp.protocol.site import SETUP, SiteSettings
from windexp.protocol.snapshots import current_tables, snapshot_tables
from windexp.protocol.splits import learned_span
from windexp.protocol.splitting import SplitSettings, applicable_split, check_unopened_tests, new_split, next_split
from windexp.samples.dataset import Dataset, usable_hours
from windexp.samples.holdout import AnySplit
from windexp.samples.split import ShortRecord
from windexp.selection.jobs import digest
from windexp.tracking.entries import PinnedSplit
from windexp.tracking.runs import Runs
from windexp.tracking.store import Store, store_exists
from windexp.verification.faults import find_faults

log = logging.getLogger(__name__)

MAX_SUSPICIONS_SHOWN = 8
OF_POWER = ("power_unit", "power_curve")  # they change no run
SHORT_SETUP, SHORT_HORIZONS = "short_record.setup", "short_record.horizons"


@dataclass(frozen=True)
class StudyData:
    name: str
    site: SiteSettings
    records: SiteRecords
    pinned: PinnedSplit
    dataset: Dataset

    @property
    def runs(self) -> Runs:
        return self.records.runs(self.name)

    def snapshot(self) -> Tables:
        """Read again when asked for: training does not need the tables, and they are its largest object."""
        return self.records.splits.snapshot(self.pinned)

    @property
    def data_key(self) -> str:
        """Dates that are excluded or accepted only in the test period change no run."""
        site, end = self.site, self.pinned.split.hours("calibration")[1]
        rulings = [[str(dates) for dates in ranges if dates.first < end] for ranges in (site.exclude, site.accept)]
        delays = float(site.delay_hours), float(site.observation_delay_hours)
        return digest([self.pinned.snapshot, *delays, rulings, site.model_dump_json(include=set(SETUP))])

    @property
    def setup(self) -> str:
        """What a later `select` takes from a run, as JSON."""
        site = self.site.model_copy(update={"power_curve": self.site.turbine_curve()})
        return site.model_dump_json(include={*SETUP, *OF_POWER}, exclude_none=True)

    def short_horizons(self) -> list[int]:
        """Those that a short record's study was last started with, if any."""
        if self.site.day_ahead:
            return self.site.schedule.day_ahead_horizons()
        return json.loads(self.runs.recall(SHORT_HORIZONS) or "[]")

    @property
    def split_key(self) -> str:
        return digest(self.pinned.split.model_dump(mode="json"))

    @property
    def tags(self) -> dict[str, object]:
        return {"data": self.data_key, "split": self.split_key, "simulated": self.site.source.simulated}


def recognise_for_training(site: SiteSettings, store: Store, asked: SplitSettings) -> tuple[SiteSettings, SiteRecords]:
    """A retraining reads the site as its champion did."""
    site, records = recognise(site, store, CHAMPION if asked.kind == "next" else None)
    return with_champions_settings(site, records), records


def start_study(
    name: str, site: SiteSettings, uri: str, asked: SplitSettings, horizons: Sequence[int], reuse_reason: str | None
) -> StudyData:
    """For training: makes the store, the split and its snapshot where they are new. Bad data makes none of them."""
    site, records = recognise_for_training(site, Store(uri), asked) if store_exists(uri) else (site, None)
    if site.source.needs_fetch() or asked.new_snapshot or asked.kind == "next":
        site.source.fetch(site.delay_hours)
    tables = site.read()
    check_delay(tables.least_delays, site.delay_hours)
    site = site.with_target(tables)
    site.turbine_curve()  # so that a fault in its table is found before the training
    records = records or SiteRecords(Store(uri, create=True), site.name)

    # Stations are held out only where that is asked for.
    splits = [pinned for pinned in records.splits.all() if asked.kind == "stations" or pinned.split.by == "time"]
    pinned = applicable_split(site, splits, asked)
    origin, split = asked.kind, None
    if asked.kind == "next" and (following := next_split(site, records, tables, asked.min_test_days)):
        split = following
    elif pinned and not _needs_new_snapshot(site, pinned, tables, asked):
        study = on_snapshot(name, site, records, pinned, tables)
        study.dataset.require_targets(horizons)
        return _begun(study, asked)
    elif pinned and not set(pinned.observed).isdisjoint(tables.stations.station):
        origin, split = pinned.origin, pinned.split  # type: ignore[assignment]
    dataset = _checked_dataset(site, tables, new_split(site, tables, asked, split), horizons)
    learned = learned_span(dataset.split, tables, usable_hours(dataset.history)[0])
    check_unopened_tests(records.ledger.entries(), dataset.split, learned, reuse_reason)
    pinned = records.splits.pin(origin, dataset.split, tables, site.source, learned)
    study = StudyData(name, site, records, pinned, dataset)
    if dataset.is_short:  # nothing is trained, so no run can tell `select` what was asked for
        study.runs.remember(SHORT_SETUP, study.setup)
        study.runs.remember(SHORT_HORIZONS, json.dumps(list(horizons)))
    return _begun(study, asked)


def resume_study(name: str, site: SiteSettings, uri: str, asked: SplitSettings) -> StudyData:
    """For selection, which needs the snapshot but not the source."""
    stated = site.model_fields_set
    site, records = recognise_for_training(site, Store(uri), asked)
    short = [pinned for pinned in records.splits.all()[-1:] if isinstance(pinned.split, ShortRecord)]
    if (pinned := applicable_split(site, records.splits.all(), asked) or next(iter(short), None)) is None:
        raise WindexpError(
            f"There are no runs to select from for the site {site.name} on this split. "
            "Run `windexp train` first, and give `select` the same site and split."
        )
    if setup := _newest_setup(records.runs(name), pinned):
        site = _as_trained(site, stated, setup)
    return _begun(on_snapshot(name, site, records, pinned, current_tables(site)), asked)


def _newest_setup(runs: Runs, pinned: PinnedSplit) -> str | None:
    if isinstance(pinned.split, ShortRecord):
        return runs.recall(SHORT_SETUP)
    trained = runs.find(kind="train")
    return trained[-1].tags.get("setup", "{}") if trained else None


def _as_trained(site: SiteSettings, stated: set[str], setup: str) -> SiteSettings:
    """The target and the issue times are those that the study was last trained for, unless the user has stated them."""
    trained = SiteSettings(source=site.source, **json.loads(setup))
    keys = [*SETUP, *(key for key in OF_POWER if getattr(trained, key))]
    return site.model_copy(update={key: getattr(trained, key) for key in keys if key not in stated})


def on_snapshot(
    name: str, site: SiteSettings, records: SiteRecords, pinned: PinnedSplit, current: Tables | None
) -> StudyData:
    tables = snapshot_tables(site, records, pinned, current)
    site = site.with_target(tables)
    return StudyData(name, site, records, pinned, Dataset(site.history(tables, pinned.split), pinned.split))


def _needs_new_snapshot(site: SiteSettings, pinned: PinnedSplit, tables: Tables, asked: SplitSettings) -> bool:
    """On request or when the site is read in another way. The same tables from a frame or from files need none."""
    settings, has_changed = site.source.read_settings(), pinned.snapshot != tables.fingerprint
    if settings["source"] != pinned.reading["source"]:
        return has_changed
    return settings != pinned.reading or (asked.new_snapshot and has_changed)


def _checked_dataset(site: SiteSettings, tables: Tables, split: AnySplit, horizons: Sequence[int]) -> Dataset:
    # A live forecast can do without such rows. In a study they may be the one sign of a wrong time zone.
    if conflicts := [omission for omission in tables.omissions if omission.kind == "conflict"]:
        raise WindexpError(str(conflicts[0]))
    dataset = Dataset(site.history(tables, split), split)
    suspicions = find_faults(tables, dataset.history, [split])
    for suspicion in suspicions[:MAX_SUSPICIONS_SHOWN]:
        log.warning(f"{suspicion.subject} {suspicion.text}.")
    if len(suspicions) > MAX_SUSPICIONS_SHOWN:
        log.warning(f"`windexp inspect` lists {counted(len(suspicions) - MAX_SUSPICIONS_SHOWN, 'more suspicion')}.")
    dataset.require_targets(horizons)
    return dataset


def _begun(study: StudyData, asked: SplitSettings) -> StudyData:
    """Record what the user has said of the data, and name the split."""
    site, pinned = study.site, study.pinned
    declare_seen(study.records.ledger, pinned.test, asked.seen_before)
    study.records.record_rulings(site.rules)
    label = f"{site.name} (simulated data)" if site.source.simulated else site.name
    log.info(f"Site {label}, split {pinned.number}: {pinned.split.describe()}")
    return study
