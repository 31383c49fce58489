"""A site on one split: what training and selection work on."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from windexp.data.publication import check_delay
from windexp.data.tables import Tables
from windexp.errors import WindexpError
from windexp.samples.dataset import Dataset, usable_hours
from windexp.samples.holdout import AnySplit
from windexp.tracking.splits import PinnedSplit, learned_span
from windexp.tracking.store import Store, store_exists
from windexp.verification.faults import find_faults
from windexp.workflow.config import Config, digest
from windexp.workflow.recognition import open_site
from windexp.workflow.site import Site, history_of, read_source
from windexp.workflow.snapshots import current_tables, snapshot_tables
from windexp.workflow.splitting import applicable_split, check_unopened_tests, new_split, next_split

log = logging.getLogger(__name__)

MAX_SUSPICIONS_SHOWN = 8


@dataclass
class Study:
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
        # Dates that lie wholly in the test period change no run.
        end = self.pinned.split.hours("calibration")[1]
        rulings = [
            [str(dates) for dates in ranges if dates.first < end]
            for ranges in (schema.quality.exclude, schema.quality.accept)
        ]
        return digest([self.pinned.snapshot, schema.delay_hours, schema.observation_delay_hours, rulings])

    @property
    def split_key(self) -> str:
        return digest(self.pinned.split.model_dump(mode="json"))

    @property
    def tags(self) -> dict[str, object]:
        return {"data": self.data_key, "split": self.split_key, "simulated": self.site.simulated}


def start_study(config: Config, horizons: Sequence[int]) -> Study:
    """For commands that train: makes the store, the split and its snapshot where they are new."""
    site = open_site(config, Store(), for_training=True) if store_exists() else None
    config = site.config if site else config
    source = config.site.source
    if source.needs_fetch() or config.split.new_snapshot or config.split.kind == "next":
        source.fetch(config.site.delay_hours)
    current = read_source(config)
    check_delay(current.least_delays, config.site.delay_hours)
    site = site or Site(config, Store(create=True))
    pinned = applicable_split(site, by_station=config.split.kind == "stations")
    stale = pinned and config.split.new_snapshot and pinned.snapshot != current.fingerprint
    if config.split.kind == "next" and (split := next_split(site, current)):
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


def resume_study(site: Site) -> Study:
    """For selection, which needs the snapshot but not the source."""
    if (pinned := applicable_split(site, by_station=True)) is None:
        raise WindexpError(
            f"There are no runs to select from for the site {site.name} on this split. "
            "Run `windexp train` first, and give `select` the same site and split."
        )
    return _announced(on_snapshot(site, pinned, current_tables(site)))


def on_snapshot(site: Site, pinned: PinnedSplit, current: Tables | None) -> Study:
    tables = snapshot_tables(site, pinned, current)
    return Study(site, pinned, Dataset(history_of(tables, site.config, pinned.split), pinned.split))


def _on_new_snapshot(
    site: Site, origin: str, earlier: AnySplit | None, tables: Tables, horizons: Sequence[int]
) -> Study:
    for conflict in (omission for omission in tables.omissions if omission.kind == "conflict"):
        # A live forecast can do without those rows. In a study they may be the one sign of a wrong time zone.
        raise WindexpError(str(conflict))
    split = new_split(site.config, tables, earlier)
    history = history_of(tables, site.config, split)
    dataset = Dataset(history, split)
    suspicions = find_faults(tables, history, [dataset.split])
    for suspicion in suspicions[:MAX_SUSPICIONS_SHOWN]:
        log.warning(f"{suspicion.subject} {suspicion.text}.")
    if len(suspicions) > MAX_SUSPICIONS_SHOWN:
        log.warning(f"`windexp inspect` lists {len(suspicions) - MAX_SUSPICIONS_SHOWN} more suspicions.")
    dataset.require_targets(horizons)
    learned = learned_span(dataset.split, tables, usable_hours(history)[0])
    check_unopened_tests(site, dataset.split, learned)
    pinned = site.splits.pin(origin, dataset.split, tables, site.config.site.source, learned)
    return Study(site, pinned, dataset)


def _announced(study: Study) -> Study:
    site, pinned = study.site, study.pinned
    site.declare_if_seen(pinned)
    site.record_rulings()
    log.info(
        f"Site {site.name}{' (simulated data)' * site.simulated}, split {pinned.number}: {pinned.split.describe()}"
    )
    return study
