"""Batches sliced straight from arrays, and prediction over them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from windexp.models.design import Examples, Scaler, Surroundings

BATCH_ROWS = 2048


@dataclass(frozen=True)
class Batches:
    x: np.ndarray
    surroundings: Surroundings | None
    surroundings_scaler: Scaler | None
    examples: Examples | None

    def __len__(self) -> int:
        return len(self.x)

    def inputs(self, rows: np.ndarray | slice) -> list[Tensor]:
        arrays = [self.x[rows]]
        if self.surroundings and self.surroundings_scaler:
            values, *others = self.surroundings[rows].arrays()
            arrays += [self.surroundings_scaler.apply(values), *others]
        return [torch.from_numpy(array) for array in arrays]

    def example(self, rows: np.ndarray | slice) -> tuple[list[Tensor], Tensor, Tensor]:
        """The inputs, the residuals, and at which bound each observation is."""
        assert self.examples is not None
        residuals, at_bound = self.examples.residuals[rows], self.examples.at_bound
        at_bound = np.zeros_like(residuals) if at_bound is None else at_bound[rows]
        return self.inputs(rows), torch.from_numpy(residuals), torch.from_numpy(at_bound)

    def in_order(self) -> list[slice]:
        return [slice(start, start + BATCH_ROWS) for start in range(0, len(self), BATCH_ROWS)]

    def shuffled(self, random: np.random.Generator, size: int) -> Iterator[np.ndarray]:
        """Endless batches."""
        group = self.surroundings.batch_groups if self.surroundings else np.arange(len(self))
        while True:
            order = np.argsort(random.permutation(group[-1] + 1)[group], kind="stable")
            yield from np.array_split(order, max(1, len(order) // size))


def predict(build: Callable[[], nn.Module], weights: dict[str, np.ndarray], batches: Batches) -> np.ndarray:
    """On the CPU wherever it was trained, so that a replay gives the same numbers on any machine."""
    with torch.random.fork_rng(devices=[]):
        network = build().eval()
    network.load_state_dict({name: torch.tensor(values, dtype=torch.float32) for name, values in weights.items()})
    with torch.inference_mode():
        return torch.cat([network(*batches.inputs(rows)).mean(dim=0) for rows in batches.in_order()]).double().numpy()
