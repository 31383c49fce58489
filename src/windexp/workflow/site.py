"""A site in its store, and its source."""

import logging
from functools import cached_property
from typing import Any

from windexp.data.quality.assessment import QualityRules, learn_references
from windexp.data.quality.faults import LAST_HOUR
from windexp.data.tables import Tables
from windexp.errors import WindexpError, check_format
from windexp.progress import progress
from windexp.samples.asof import AsOf, Schema
from windexp.samples.history import History
from windexp.samples.holdout import AnySplit, StationSplit, read_split
from windexp.tracking.ledger import Ledger
from windexp.tracking.loading import LoadedModel, load_version
from windexp.tracking.openings import record_once
from windexp.tracking.registry import Registry, Version
from windexp.tracking.runs import Runs
from windexp.tracking.splits import PinnedSplit, Splits
from windexp.tracking.store import Store
from windexp.workflow.config import RULINGS, Config

log = logging.getLogger(__name__)

SELECTION = "selection.json"
QUALITY = "quality.json"
SELECTION_FORMAT = 2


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
            self._selections[version.run_id] = selection = self.runs.read_json(version.run_id, SELECTION)
            check_format(selection["format"], SELECTION_FORMAT, str(version))
        return self._selections[version.run_id]

    def split_of(self, version: Version) -> PinnedSplit:
        selection = self.selection(version)
        return self.splits.find(read_split(selection["split"]), selection["snapshot"])

    def load(self, version: Version) -> LoadedModel:
        progress(f"Loading {version}")
        return load_version(self.store, version)

    def quality_rules(self, version: Version) -> QualityRules:
        """What the version knows to be normal, with the dates that the user has ruled on by now."""
        selection, rules = self.selection(version), self.config.site.quality_rules
        if selection["format"] > 1:
            return QualityRules(**self.runs.read_json(version.run_id, QUALITY)).with_rulings(rules.rulings())
        pinned = self.split_of(version)
        return learn_references(
            self.splits.snapshot(pinned), rules, selection["delay_hours"], pinned.split.hours("train")[1]
        )

    def rulings(self) -> dict[str, list[str]]:
        """The dates that were last excluded and accepted for this site."""
        entries = [entry for entry in self.ledger.entries() if entry["kind"] == "ruling" and entry["site"] == self.name]
        return {key: entries[-1][key] if entries else [] for key in RULINGS}

    def record_rulings(self) -> None:
        if (rulings := self.config.site.quality_rules.rulings()) != self.rulings():
            self.ledger.append(lambda entries: {"kind": "ruling", "site": self.name, **rulings})

    def declare_if_seen(self, pinned: PinnedSplit) -> None:
        if seen := self.config.split.seen_before:
            reason = seen if isinstance(seen, str) else "no reason was given"
            record_once(self.ledger, pinned.test_span.entry("declaration", reason=reason))


def history_of(tables: Tables, config: Config, split: AnySplit | None) -> History:
    """Judged by what was normal in the split's training period or, without a split, in the whole record."""
    site = config.site
    rules = learn_references(
        tables, site.quality_rules, site.delay_hours, split.hours("train")[1] if split else LAST_HOUR
    )
    by_station = isinstance(split, StationSplit)
    schema = Schema.of(tables, site.delay_hours, site.observation_delay_hours, not by_station, rules)
    return History(AsOf(tables, schema))


def speed_history(tables: Tables, config: Config) -> History:
    """Enough to see which hours have targets, before there is a split."""
    site = config.site
    schema = Schema.of(tables, site.delay_hours, site.observation_delay_hours, quality=site.quality_rules)
    return History(AsOf(tables, schema.model_copy(update={"observed": ("wind_speed",), "forecast": ("wind_speed",)})))


def read_source(config: Config) -> Tables:
    progress("Reading the data")
    return config.site.source.read()


def try_to_fetch(config: Config, delay_hours: float) -> list[str]:
    """For commands that can go on with the data at hand. Returns what went wrong, if anything."""
    try:
        config.site.source.fetch(delay_hours)
    except WindexpError as error:
        return [f"The data could not be updated in full: {error}"]
    return []
