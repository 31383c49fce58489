"""All that the store holds of one site."""

from functools import cached_property

import numpy as np

from windexp.data.quality.assessment import QualityRules, learn_references
from windexp.data.tables import Tables
from windexp.data.targets import POWER
from windexp.progress import progress
from windexp.protocol.splits import Splits
from windexp.samples.asof import Schema
from windexp.samples.dataset import Dataset
from windexp.samples.holdout import read_split
from windexp.samples.site_fit import fitted_history
from windexp.selection.record import SelectionRecord
from windexp.settings import MAIN_STUDY
from windexp.tracking import formats
from windexp.tracking.entries import PinnedSplit, Ruling
from windexp.tracking.ledger import Ledger, of_kind
from windexp.tracking.loading import LoadedModel, load_version
from windexp.tracking.registry import Registry, Version
from windexp.tracking.runs import Runs
from windexp.tracking.store import Store


class SiteRecords:
    def __init__(self, store: Store, site: str) -> None:
        self.store, self.site, self.registry = store, site, Registry(store, site)
        self._selections: dict[str, SelectionRecord] = {}

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.store)

    @cached_property
    def splits(self) -> Splits:
        return Splits(self.ledger, self.site)

    def runs(self, study: str = MAIN_STUDY) -> Runs:
        return Runs(self.store, self.site, study)

    def selection(self, version: Version) -> SelectionRecord:
        if version.run_id not in self._selections:
            self._selections[version.run_id] = self.runs().read(version.run_id, formats.SELECTION, SelectionRecord)
        return self._selections[version.run_id]

    def split_of(self, version: Version) -> PinnedSplit:
        selection = self.selection(version)
        split = read_split(selection.split)
        same = [
            pinned for pinned in self.splits.all() if (pinned.split, pinned.snapshot) == (split, selection.snapshot)
        ]
        # Numbers change when a store is migrated.
        return next((pinned for pinned in same if pinned.number == selection.split["number"]), same[0])

    def learned_alike(self, one: Version, other: Version) -> bool:
        """False if their observations mostly differ where they overlap, as with another sensor, unit or time zone."""
        splits, target = [self.split_of(one), self.split_of(other)], self.selection(one).target
        if self.selection(other).target != target:
            return False
        if splits[0].reading == splits[1].reading and splits[0].snapshot == splits[1].snapshot:
            return True
        first, second = (
            self.splits.snapshot(pinned).observations.set_index(["station", "time"])[target].dropna()
            for pinned in splits
        )
        first, second = first.align(second, join="inner")
        tolerance = 0.01 * first.abs().mean() if target == POWER.name else 0.1
        return first.empty or np.isclose(first, second, atol=tolerance).mean() >= 0.5

    def evaluation_run(self, version: Version) -> str | None:
        """The id of the run that holds the version's test result, if it has one."""
        run = self.runs(version.study).newest_finished(kind="evaluation", evaluates=version.identity)
        return run.id if run else None

    def load(self, version: Version) -> LoadedModel:
        progress(f"Loading {version}")
        return load_version(self.store, version)

    def quality_rules(self, version: Version, rulings: QualityRules) -> QualityRules:
        """What the version knows to be normal, with the dates that the user has ruled on by now."""
        selection = self.selection(version)
        if selection.format > 1:
            return QualityRules(**self.runs().read_json(version.run_id, formats.QUALITY)).with_rulings(
                rulings.rulings()
            )
        pinned = self.split_of(version)
        return learn_references(
            self.splits.snapshot(pinned), rulings, selection.delay_hours, pinned.split.hours("train")[1]
        )

    def dataset(self, version: Version, snapshot: Tables, rulings: QualityRules) -> Dataset:
        """The samples that the version was selected and is tested on."""
        selection, split = self.selection(version), self.split_of(version).split
        reads_observations = split.reads_observations and selection.live_observations
        schema = Schema.of(
            snapshot, *selection.delays, reads_observations, self.quality_rules(version, rulings), selection.schedule
        )
        return Dataset(fitted_history(snapshot, schema, split), split)

    def rulings(self) -> QualityRules:
        """The dates that were last excluded and accepted for this site."""
        entries = [entry for entry in of_kind(Ruling, self.ledger.entries()) if entry.site == self.site]
        return QualityRules(**entries[-1].model_dump(include={"exclude", "accept"})) if entries else QualityRules()

    def record_rulings(self, rules: QualityRules) -> None:
        if (rulings := rules.rulings()) != self.rulings().rulings():
            self.ledger.append(lambda _: Ruling(site=self.site, exclude=rulings["exclude"], accept=rulings["accept"]))
