"""Candidates ranked per horizon on the same validation targets. Nothing here is tracked."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from windexp.models.base import Learner
from windexp.models.methods import BLEND, SELECTED
from windexp.samples.horizons import nearest
from windexp.samples.split import SplitBy
from windexp.selection.fitting import Fit
from windexp.selection.jobs import Job, Role
from windexp.selection.record import RankingRow
from windexp.serving.predictions import KEYS, averaged
from windexp.settings import Metric, SelectionSettings
from windexp.verification.scores import losses
from windexp.verification.uncertainty import gain_on

BLEND_SIZES = (2, 3)
LEAST_HOURS_TO_CHANGE = 4  # a change of model needs some hours to fade over, or it shows as a ramp


@dataclass
class Candidate:
    """Jobs that differ only in their seed."""

    key: str
    label: str = ""
    fits: list[tuple[Job, Fit]] = field(default_factory=list)

    @property
    def job(self) -> Job:
        return self.fits[0][0]

    @cached_property
    def validation(self) -> pd.DataFrame:
        return averaged([fit.validation for _, fit in self.fits])

    @cached_property
    def held_out(self) -> pd.DataFrame:
        """Its forecasts of validation and calibration, by models that had seen neither."""
        return pd.concat([self.validation, averaged([fit.calibration for _, fit in self.fits])], ignore_index=True)


@dataclass
class Entry:
    """One line of a horizon's ranking: a candidate, or an equal blend of several."""

    members: list[Candidate]
    validation: pd.DataFrame

    @property
    def key(self) -> tuple[str, ...]:
        return tuple(sorted(member.key for member in self.members))

    @property
    def family(self) -> str:
        return self.members[0].job.model.name if len(self.members) == 1 else BLEND

    @property
    def role(self) -> Role:
        return self.members[0].job.model.role if len(self.members) == 1 else "candidate"

    @property
    def label(self) -> str:
        return " + ".join(sorted(member.label for member in self.members))

    @cached_property
    def losses(self) -> pd.DataFrame:
        return losses(self.validation)

    @cached_property
    def scores(self) -> dict[str, float]:
        means = self.losses.mean()
        return {"mae": means.mae, "rmse": means.rmse**0.5, "bias": means.bias, "crps": means.crps}


@dataclass
class Ranking:
    entries: dict[int, list[Entry]]  # by horizon, best first
    metric: Metric
    methods: dict[str, dict[int, Entry]]  # the winner, which is never a control, and the best of each family

    @property
    def horizons(self) -> list[int]:
        return sorted(self.methods[SELECTED])

    def extended_to(self, hours: Sequence[int]) -> Ranking:
        """An hour without validation targets, as the 25th of a day ahead, is served as its nearest neighbour is."""
        lacking, known = [hour for hour in hours if hour not in self.entries], self.horizons
        stand_ins = {
            hour: known[position] for hour, position in zip(lacking, nearest(known, np.array(lacking)), strict=True)
        }
        methods = {
            method: dict(
                sorted((entries | {h: entries[near] for h, near in stand_ins.items() if near in entries}).items())
            )
            for method, entries in self.methods.items()
        }
        return replace(self, methods=methods)

    @property
    def candidates(self) -> list[Candidate]:
        """Those that any of the methods needs."""
        entries = (entry for by_horizon in self.methods.values() for entry in by_horizon.values())
        return list({candidate.key: candidate for entry in entries for candidate in entry.members}.values())

    def rows(self) -> list[RankingRow]:
        return [
            RankingRow(
                horizon=horizon,
                rank=rank,
                candidate=entry.label,
                family=entry.family,
                role=entry.role,
                selected=entry is self.methods[SELECTED][horizon],
                targets=len(entry.validation),
                **entry.scores,
            )
            for horizon, entries in self.entries.items()
            for rank, entry in enumerate(entries, 1)
        ]

    def comparison(self) -> pd.DataFrame:
        parts = [
            entry.validation.assign(method=method)
            for method, entries in self.methods.items()
            for horizon, entry in entries.items()
            if horizon in self.entries
        ]
        return pd.concat(parts, ignore_index=True)


def group_seeds(fits: Iterable[tuple[Job, Fit]]) -> list[Candidate]:
    candidates: dict[str, Candidate] = {}
    for job, fit in sorted(fits, key=lambda pair: (pair[0].model.name, pair[0].config_key, pair[0].seed)):
        candidates.setdefault(job.config_key, Candidate(job.config_key)).fits.append((job, fit))
    for candidate in candidates.values():
        candidate.label = _label(candidate.job, [other.job for other in candidates.values()])
    return list(candidates.values())


def _label(job: Job, jobs: list[Job]) -> str:
    """The family, and whatever tells this candidate from others of it that share a horizon."""
    rivals = [j for j in jobs if j.model.name == job.model.name and set(j.horizon.hours) & set(job.horizon.hours)]
    differing = job.differences(rivals)
    if len(differing) > 3:
        differing = [f"config {job.config_key[:6]}"]
    return job.model.name + (f" ({', '.join(differing)})" if differing else "")


def rank(
    candidates: Sequence[Candidate], observed: pd.DataFrame, settings: SelectionSettings, split_by: SplitBy = "time"
) -> Ranking:
    by_horizon = {int(horizon): targets for horizon, targets in observed.groupby("horizon")}
    horizons, predicted = (
        np.array(list(by_horizon)),
        {c.key: dict(list(c.validation.groupby("horizon"))) for c in candidates},
    )
    ranking: dict[int, list[Entry]] = {}
    methods: dict[str, dict[int, Entry]] = {SELECTED: {}}
    for neighbours in np.split(horizons, np.flatnonzero(np.diff(horizons) >= LEAST_HOURS_TO_CHANGE) + 1):
        singles = {
            horizon: [
                Entry([c], by_horizon[horizon].merge(predicted[c.key][horizon], on=KEYS))
                for c in candidates
                if horizon in c.job.horizon.hours
            ]
            for horizon in neighbours.tolist()
        }
        contest = Contest(singles, settings.metric, split_by)
        if settings.blends:
            contest.add_blends()
        ranking |= contest.ranked()
        methods[SELECTED] |= contest.winners()
        for family, entries in contest.best_of_families().items():
            methods.setdefault(family, {}).update(entries)
    return Ranking(ranking, settings.metric, methods)


def _learner(entry: Entry) -> Learner:
    return entry.members[0].job.model.forecaster_class.learner


def _blended(group: list[list[Entry]]) -> list[Entry]:
    """From each candidate's entries by horizon, those of their equal blend."""
    return [
        Entry([entry.members[0] for entry in parts], averaged([entry.validation for entry in parts]))
        for parts in zip(*group, strict=True)
    ]


class Contest:
    """Among neighbouring horizons, which share their winner if any candidate was scored at all of them."""

    def __init__(self, entries: dict[int, list[Entry]], metric: Metric, split_by: SplitBy) -> None:
        self.entries, self.metric, self.split_by = entries, metric, split_by
        self.default: str | None = None  # the label of the blend that wins unless it is clearly beaten

    def _merit(self, entries: Sequence[Entry]) -> tuple[float, int]:
        return sum(entry.scores[self.metric] for entry in entries), len(entries[0].members)

    def _shared(self) -> list[list[Entry]]:
        """The entries by horizon of each candidate or blend that has them all, best first."""
        by_label: dict[str, list[Entry]] = {}
        for entries in self.entries.values():
            for entry in entries:
                by_label.setdefault(entry.label, []).append(entry)
        return sorted((one for one in by_label.values() if len(one) == len(self.entries)), key=self._merit)

    def add_blends(self) -> None:
        """The best of two and of three model classes, equally weighted: there is no weight to overfit."""
        best: dict[str, list[Entry]] = {}
        for entries in self._shared():
            if entries[0].role != "control":
                best.setdefault(entries[0].members[0].job.model.class_path, entries)
        learned = [entries for entries in best.values() if entries[0].role == "candidate"]
        groups = [list(best.values())[:size] for size in BLEND_SIZES if size <= len(best)]
        groups += [learned[:size] for size in BLEND_SIZES if size <= len(learned)]
        blends = [_blended(group) for group in groups]
        defaults = [blend for blend in blends if all(m.job.model.role == "candidate" for m in blend[0].members)]
        trees, networks = ([one for one in learned if _learner(one[0]) == name] for name in ("trees", "network"))
        if trees and networks:  # they err differently: in backtests their blend beat the one that validation chose
            defaults = [_blended([trees[0], networks[0]])]
        for blend in {blend[0].label: blend for blend in blends + defaults}.values():
            for horizon, entry in zip(self.entries, blend, strict=True):
                self.entries[horizon].append(entry)
        self.default = min(defaults, key=self._merit)[0].label if defaults else None

    def ranked(self) -> dict[int, list[Entry]]:
        return {h: sorted(entries, key=lambda entry: self._merit([entry])) for h, entries in self.entries.items()}

    def winners(self) -> dict[int, Entry]:
        """A near tie on validation says little about the next months, in which a blend is rarely far from the best."""
        shared = [entries for entries in self._shared() if entries[0].role != "control"]
        if not shared:
            return {h: next(e for e in entries if e.role != "control") for h, entries in self.ranked().items()}
        default = next((entries for entries in shared if entries[0].label == self.default), shared[0])
        winner = next(entries for entries in shared if entries is default or self._clearly_beats(entries, default))
        return dict(zip(self.entries, winner, strict=True))

    def _clearly_beats(self, challenger: list[Entry], default: list[Entry]) -> bool:
        targets = pd.concat([entry.validation[["station", "valid_time"]] for entry in default])
        loss, reference = (np.concatenate([e.losses[self.metric] for e in side]) for side in (challenger, default))
        return gain_on(targets, loss, reference, self.split_by).low > 0

    def best_of_families(self) -> dict[str, dict[int, Entry]]:
        best: dict[str, dict[int, Entry]] = {}
        for entries in self._shared():
            best.setdefault(entries[0].family, dict(zip(self.entries, entries, strict=True)))
        for horizon, entries in self.ranked().items():
            for entry in entries:
                best.setdefault(entry.family, {}).setdefault(horizon, entry)
        return best
