"""Network architectures. Each returns quantiles [member, row, output, level] that cannot cross."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from windexp.models.dense import Operations, dense_quantiles, quantile_steps
from windexp.models.quantiles import LEVELS
from windexp.models.settings import RecurrentSettings

HORIZON_EMBEDDING = 8
TORCH = Operations(
    affine=lambda x, weight, bias: torch.baddbmm(bias, x.expand(len(weight), -1, -1), weight),
    silu=functional.silu,
    softplus=functional.softplus,
)


def dropped(x: Tensor, share: float) -> Tensor:
    """Dropout, with a mask that a CPU draws several times faster than that of torch's own."""
    return x * torch.rand_like(x).ge_(share).div_(1 - share) if share else x


class InputDropout(nn.Module):
    """With a share of its own for each input."""

    shares: Tensor

    def __init__(self, shares: list[float]) -> None:
        super().__init__()
        self.register_buffer("shares", torch.tensor(shares), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        return x * torch.rand_like(x).ge_(self.shares).div_(1 - self.shares) if self.training else x


class ParallelLinear(nn.Module):
    """One linear layer for each member of an ensemble, in a single matrix product."""

    def __init__(self, members: int, inputs: int, outputs: int, gain: float = 1.0) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(members, inputs, outputs).uniform_(-1, 1) * gain / inputs**0.5)
        self.bias = nn.Parameter(torch.zeros(members, 1, outputs))

    def forward(self, x: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, x, self.weight)


class DenseEnsemble(nn.Module):
    steps: Tensor

    def __init__(self, width: int, hidden: list[int], outputs: int, members: int) -> None:
        super().__init__()
        layers = [ParallelLinear(members, inputs, units) for inputs, units in pairwise([width, *hidden])]
        layers.append(ParallelLinear(members, hidden[-1], outputs * len(LEVELS), gain=0.1))
        self.weights = nn.ParameterList(layer.weight for layer in layers)
        self.biases = nn.ParameterList(layer.bias for layer in layers)
        self.register_buffer("steps", torch.from_numpy(quantile_steps()), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        return dense_quantiles(x, dict(self.named_parameters()), self.steps, TORCH)


class GatedEnsemble(DenseEnsemble):
    def __init__(self, dropout: list[float], hidden: list[int], outputs: int, members: int) -> None:
        super().__init__(len(dropout), hidden, outputs, members)
        self.dropout, self.gates = InputDropout(dropout), nn.Parameter(torch.zeros(members, len(dropout), 1))

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(self.dropout(x))


class SequenceNetwork(nn.Module):
    def __init__(
        self, settings: RecurrentSettings, dropout: list[float], channels: int, horizon_columns: list[int], outputs: int
    ) -> None:
        super().__init__()
        self.horizon_columns, self.neutral = horizon_columns, settings.neutral_sequence
        cell = nn.GRU if settings.cell == "gru" else nn.LSTM
        self.encoder = cell(channels, settings.units, batch_first=True, bidirectional=True)
        encoding, summary = settings.hidden[0], 2 * settings.units
        self.nwp_values = nn.Sequential(InputDropout(dropout), nn.Linear(len(dropout), encoding), nn.SiLU())
        self.horizon = nn.Sequential(nn.Linear(len(horizon_columns) + 1, HORIZON_EMBEDDING), nn.Tanh())
        known = encoding + HORIZON_EMBEDDING
        self.query = nn.Linear(known, summary) if settings.attention else None
        joined = known + summary * (2 if settings.attention else 1)
        self.head = DenseEnsemble(joined, settings.hidden[1:] or settings.hidden, outputs, settings.members)

    def forward(self, x: Tensor, windows: Tensor, window_of_row: Tensor) -> Tensor:
        if self.neutral:
            windows, window_of_row = torch.zeros_like(windows[:1]), torch.zeros_like(window_of_row)
        states, final = self.encoder(windows)
        final = final[0] if isinstance(final, tuple) else final
        horizon = self.horizon(functional.pad(x[:, self.horizon_columns], (0, 1), value=1.0))
        known = torch.cat([self.nwp_values(x), horizon], dim=-1)
        # The summary is the two directions' final states; the last output row would hold the backward one's first.
        parts = [known, torch.cat([final[0], final[1]], dim=-1).index_select(0, window_of_row)]
        if self.query is not None:
            hours = states.index_select(0, window_of_row)
            weights = torch.softmax((hours * self.query(known)[:, None]).sum(-1) / hours.shape[-1] ** 0.5, dim=-1)
            parts.append((weights[..., None] * hours).sum(1))
        return self.head(torch.cat(parts, dim=-1))
