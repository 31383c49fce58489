"""Candidates ranked per horizon on the same validation targets. Nothing here is tracked."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from windexp.models.methods import BLEND, SELECTED
from windexp.selection.fitting import Fit
from windexp.selection.jobs import Job, Role
from windexp.selection.record import RankingRow
from windexp.serving.predictions import KEYS, averaged
from windexp.settings import SelectionSettings
from windexp.verification.scores import losses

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
    def scores(self) -> dict[str, float]:
        means = losses(self.validation).mean()
        return {"mae": means.mae, "rmse": means.rmse**0.5, "bias": means.bias, "crps": means.crps}


@dataclass
class Ranking:
    entries: dict[int, list[Entry]]  # by horizon, best first
    metric: str

    @cached_property
    def methods(self) -> dict[str, dict[int, Entry]]:
        """The winner, which is never a control, and the best of each family."""
        methods: dict[str, dict[int, Entry]] = {SELECTED: {}}
        horizons = np.array(sorted(self.entries))
        for neighbours in np.split(horizons, np.flatnonzero(np.diff(horizons) >= LEAST_HOURS_TO_CHANGE) + 1):
            methods[SELECTED] |= self._winners(neighbours.tolist())
        for horizon, entries in self.entries.items():
            for entry in entries:
                methods.setdefault(entry.family, {}).setdefault(horizon, entry)
        return methods

    def _winners(self, horizons: list[int]) -> dict[int, Entry]:
        """The same for all of them, by its mean score, if any candidate was scored at all."""
        by_label = {h: {e.label: e for e in self.entries[h] if e.role != "control"} for h in horizons}
        shared = [label for label in by_label[horizons[0]] if all(label in entries for entries in by_label.values())]
        best = min(
            shared, key=lambda label: sum(by_label[h][label].scores[self.metric] for h in horizons), default=None
        )
        return {horizon: entries[best or next(iter(entries))] for horizon, entries in by_label.items()}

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
            e.validation.assign(method=method) for method, entries in self.methods.items() for e in entries.values()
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


def rank(candidates: Sequence[Candidate], observed: pd.DataFrame, settings: SelectionSettings) -> Ranking:
    def merit(entry: Entry) -> tuple[float, int]:
        return entry.scores[settings.metric], len(entry.members)

    ranking = {}
    for horizon, targets in observed.groupby("horizon"):
        scored = (candidate for candidate in candidates if horizon in candidate.job.horizon.hours)
        entries = sorted((Entry([c], targets.merge(c.validation, on=KEYS)) for c in scored), key=merit)
        ranking[int(horizon)] = sorted(entries + (_blends(entries) if settings.blends else []), key=merit)
    return Ranking(ranking, settings.metric)


def _blends(entries: list[Entry]) -> list[Entry]:
    """The best of two and of three model classes, equally weighted: there is no weight to overfit."""
    best: dict[str, Entry] = {}
    for entry in entries:
        if entry.role != "control":
            best.setdefault(entry.members[0].job.model.class_path, entry)
    groups = [list(best.values())[:size] for size in BLEND_SIZES if size <= len(best)]
    return [Entry([e.members[0] for e in group], averaged([e.validation for e in group])) for group in groups]
