"""A site in its store, and its source."""

import logging
from functools import cached_property
from typing import Any

import pandas as pd

from windexp.data.tables import Tables
from windexp.errors import WindexpError
from windexp.progress import progress
from windexp.samples.asof import AsOf, Schema
from windexp.samples.history import History
from windexp.samples.holdout import read_split
from windexp.tracking.ledger import Ledger
from windexp.tracking.openings import record_once
from windexp.tracking.registry import Registry, Version
from windexp.tracking.runs import Runs
from windexp.tracking.splits import PinnedSplit, Splits
from windexp.tracking.store import Store
from windexp.workflow.config import DELAYS, Config

log = logging.getLogger(__name__)

SELECTION = "selection.json"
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

    def follow_champions_delays(self) -> None:
        """A retraining keeps each that is not set. With another, the two would not be compared on the same inputs."""
        if "champion" not in self.registry.aliases():
            return
        champion, own = self.selection(self.registry.get("champion")), self.config.site
        for key in (key for key in DELAYS if champion[key] != getattr(own, key)):
            if self.config.split.kind == "next" and key not in own.model_fields_set:
                setattr(own, key, champion[key])
                log.info(f"Keeping the champion's site.{key}={champion[key]:g}.")
            else:
                log.warning(f"site.{key} is {getattr(own, key):g} here, and {champion[key]:g} for the champion.")

    def declare_if_seen(self, pinned: PinnedSplit) -> None:
        if seen := self.config.split.seen_before:
            reason = seen if isinstance(seen, str) else "no reason was given"
            record_once(self.ledger, pinned.test_span.entry("declaration", reason=reason))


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
