"""Dense and recurrent networks on the quantile loss. Torch is imported only when one is fitted or applied."""

from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np
from pydantic import BaseModel, Field, PositiveFloat, PositiveInt

from windexp.models.base import Array, Training
from windexp.models.corrector import Corrector, Strategy
from windexp.models.design import Design, Examples, Scaler

if TYPE_CHECKING:
    from torch import nn

    from windexp.models.neural.batches import Batches


class NetworkPart(BaseModel):
    columns: list[str]
    scaler: Scaler
    sequence_scaler: Scaler | None
    outputs: int
    weights: dict[str, Array] = {}


class Mlp(Corrector[NetworkPart]):
    """Several small dense networks, trained side by side and averaged."""

    uses_seed: ClassVar[bool] = True

    members: PositiveInt
    hidden: list[PositiveInt] = Field(min_length=1)
    input_dropout: float = Field(ge=0, lt=1)
    learning_rate: PositiveFloat
    weight_decay: float = Field(ge=0)
    weight_averaging: float = Field(ge=0, lt=1)
    batch_size: PositiveInt
    epoch_rows: PositiveInt
    min_epochs: PositiveInt
    max_epochs: PositiveInt
    patience: PositiveInt
    accelerator: Literal["auto", "cpu", "gpu"]

    def build(self, part: NetworkPart) -> "nn.Module":
        from windexp.models.neural.layers import DenseEnsemble

        width = len(part.columns) + len(part.scaler.flagged)
        return DenseEnsemble(width, self.hidden, part.outputs, self.members, self.input_dropout)

    def learn(self, name: str, train: Examples, validation: Examples | None, training: Training) -> NetworkPart:
        from windexp.models.neural.fitting import fit_network

        columns, sequence_scaler = train.design.informative(), None
        if windows := train.design.windows:
            sequence_scaler = Scaler.fitted(windows.channels[windows.station, windows.end])
        part = NetworkPart(
            columns=columns,
            scaler=Scaler.fitted(train.design.matrix(columns)),
            sequence_scaler=sequence_scaler,
            outputs=train.residuals.shape[1],
        )
        batches = self._batches(part, train.design, train.residuals)
        held_out = self._batches(part, validation.design, validation.residuals) if validation else None
        part.weights = fit_network(self, part, batches, held_out, min(self.epoch_rows, train.distinct), name, training)
        return part

    def apply(self, part: NetworkPart, design: Design) -> np.ndarray:
        from windexp.models.neural.batches import predict

        return predict(lambda: self.build(part), part.weights, self._batches(part, design))

    def _batches(self, part: NetworkPart, design: Design, residuals: np.ndarray | None = None) -> "Batches":
        from windexp.models.neural.batches import Batches

        return Batches(part.scaler.apply(design.matrix(part.columns)), design.windows, part.sequence_scaler, residuals)


class Recurrent(Mlp):
    """Reads the last 72 hours in both directions, and joins them to the bulletins and the horizon."""

    strategies: ClassVar[tuple[Strategy, ...]] = ("direct", "multi_output", "as_feature")
    reads_sequence: ClassVar[bool] = True

    cell: Literal["gru", "lstm"]
    units: PositiveInt
    attention: bool
    neutral_sequence: bool

    def build(self, part: NetworkPart) -> "nn.Module":
        from windexp.models.neural.layers import SequenceNetwork

        assert part.sequence_scaler is not None
        return SequenceNetwork(
            self,
            width=len(part.columns) + len(part.scaler.flagged),
            channels=len(part.sequence_scaler.mean) + len(part.sequence_scaler.flagged),
            horizon_columns=[i for i, name in enumerate(part.columns) if name in ("horizon", "horizon_log")],
            outputs=part.outputs,
        )
