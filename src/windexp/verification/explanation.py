"""Why a model said so. A group of inputs is removed by taking its values from another sample."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel

from windexp.data.targets import MAIN_TARGETS, main_target
from windexp.data.wind import COMPONENTS
from windexp.samples.split import SplitBy
from windexp.serving.probe import Probe
from windexp.verification.uncertainty import gain_on

EXPLAINED = (*MAIN_TARGETS, *COMPONENTS)
BACKGROUND_SAMPLES = 48
ORDERINGS = 12


class ExplainedForecast(BaseModel):
    station: str
    issue_time: str
    valid_time: str
    horizon: int


class Decision(BaseModel):
    """How one method's forecast adds up from a base value."""

    method: str
    base: float
    contributions: dict[str, float]
    prediction: float


class ExplanationRecord(BaseModel):
    """`explain.json`."""

    format: int = 1
    site: str
    model: str
    version: str
    period: Literal["validation", "test"]
    in_sample: bool
    simulated: bool
    retrospective: bool
    samples: int
    units: str
    importance: list[dict[str, Any]]
    forecast: ExplainedForecast
    decisions: list[Decision]
    credits: list[str]


def importance(probe: Probe, samples: pd.DataFrame, methods: Sequence[str], split_by: SplitBy) -> pd.DataFrame:
    """For each group: how far the median moves without it, and how much the mean absolute error grows.

    `samples` has the probe's keys and the observed targets, and is indexed by their position in the probe.
    """
    random, count = np.random.default_rng(0), len(probe.groups) + 1
    donors = samples.index.to_series().groupby(samples.horizon).transform(random.permutation).to_numpy()
    taken = np.repeat(np.eye(count, count - 1, -1, dtype=bool), len(samples), axis=0)
    records = []
    for method, medians in probe.medians(methods, np.tile(samples.index, count), np.tile(donors, count), taken).items():
        for target in samples.columns.intersection(EXPLAINED):
            whole, *without = medians[target].to_numpy().reshape(count, -1)
            observed = samples[target].to_numpy()
            error = np.abs(whole - observed)
            for group, moved in zip(probe.groups, without, strict=True):
                share = gain_on(samples, np.abs(moved - observed), error, split_by)
                growth, high, low = 0 - np.array(share) * np.nanmean(error)
                about = {"method": method, "target": target, "group": group, "mae": np.nanmean(error)}
                records.append(
                    about | {"shift": np.abs(moved - whole).mean(), "growth": growth, "low": low, "high": high}
                )
    return pd.DataFrame(records)


def decision(probe: Probe, sample: int, background: np.ndarray, method: str) -> Decision:
    """Shapley values of one forecast's speed, from sampled orderings of the groups (Castro et al., 2009).

    They lead from the mean over the background samples to the median, and calibration leads on to the forecast.
    """
    import torch
    from captum.attr import ShapleyValueSampling

    def speeds(kept: torch.Tensor, donor: torch.Tensor) -> torch.Tensor:
        medians = probe.medians([method], np.full(len(kept), sample), donor.numpy(), kept.numpy() == 0)
        return torch.tensor(medians[method][main_target(medians[method]).name].to_numpy())

    donors = torch.tensor(background[:BACKGROUND_SAMPLES])
    kept = torch.ones(len(donors), len(probe.groups), dtype=torch.float64)
    torch.manual_seed(0)
    values = ShapleyValueSampling(speeds).attribute(
        kept, 0, additional_forward_args=(donors,), n_samples=ORDERINGS, perturbations_per_eval=len(probe.groups)
    )
    contributions = dict(zip(probe.groups, values.mean(dim=0).tolist(), strict=True))
    prediction = probe.issued(method, sample)
    contributions["calibration"] = prediction - speeds(kept[:1], donors[:1]).item()
    base = speeds(0 * kept, donors).mean().item()
    return Decision(method=method, base=base, contributions=contributions, prediction=prediction)
