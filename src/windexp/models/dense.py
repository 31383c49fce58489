"""The arithmetic of the dense networks. Torch runs it in training, and NumPy in a forecast, which then needs no torch.

The members of an ensemble lie along the first axis of each weight, so that one matrix product serves them all.
"""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from windexp.models.quantiles import LEVELS, MEDIAN, NORMAL_SCORES

Values = Any  # an array or a tensor

GATE_RATE = 6  # how much faster than the other weights the gates learn
BATCH_ROWS = 512  # few enough to stay in the processor's cache


class Operations(NamedTuple):
    affine: Callable[[Values, Values, Values], Values]  # of x, weight and bias
    silu: Callable[[Values], Values]
    softplus: Callable[[Values], Values]


NUMPY = Operations(
    affine=lambda x, weight, bias: x @ weight + bias,
    silu=lambda x: x / 2 * (1 + np.tanh(x / 2)),
    softplus=lambda x: np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x))),
)


def quantile_steps() -> np.ndarray:
    """Row i says how far the gap next to level i moves each quantile. Untrained, the quantiles are a normal's."""
    steps = np.zeros((len(LEVELS), len(LEVELS)), np.float32)
    for level in range(MEDIAN):
        steps[level, : level + 1] = NORMAL_SCORES[level] - NORMAL_SCORES[level + 1]
    return steps - np.flip(steps)


def dense_quantiles(x: Values, weights: Mapping[str, Values], steps: Values, operations: Operations) -> Values:
    """From inputs [row, input] to quantiles [member, row, output, level], which cannot cross.

    With `gates`, each member weighs each input first, so that it can turn a whole input up or down at once.
    """
    layers = sum(name.startswith("weights.") for name in weights)
    for layer in range(layers):
        weight = weights[f"weights.{layer}"]
        if layer:
            x = operations.silu(x)
        elif "gates" in weights:  # on the weights, which are far fewer than a batch's inputs
            weight = weight * (1 + GATE_RATE * weights["gates"])
        x = operations.affine(x, weight, weights[f"biases.{layer}"])
    raw = x.reshape(-1, len(LEVELS))
    quantiles = raw[:, MEDIAN : MEDIAN + 1] + operations.softplus(raw + 0.3) @ steps
    return quantiles.reshape(*x.shape[:2], -1, len(LEVELS))


def predict_dense(x: np.ndarray, weights: Mapping[str, np.ndarray]) -> np.ndarray:
    """The members' mean: [row, output, level]."""
    weights, steps = {name: values.astype(np.float32) for name, values in weights.items()}, quantile_steps()
    batches = np.array_split(x, len(x) // BATCH_ROWS + 1)
    # The products are too small to gain from more threads, which would keep spinning long after them.
    with _thread_pools().limit(limits=1, user_api="blas"):
        means = [dense_quantiles(batch, weights, steps, NUMPY).mean(axis=0) for batch in batches]
    return np.concatenate(means, dtype=float)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
