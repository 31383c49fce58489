"""Dense, recurrent and terrain networks on the quantile loss. Torch is imported only to fit or apply one."""

from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np
from pydantic import BaseModel, Field, NonNegativeInt, PositiveFloat, PositiveInt

from windexp.models.base import Array, Training
from windexp.models.corrector import Corrector, Strategy
from windexp.models.design import Design, Examples, Scaler
from windexp.samples.inputs import Inputs, Windows
from windexp.samples.relief import Rays

if TYPE_CHECKING:
    from torch import nn

    from windexp.models.neural.batches import Batches

PLACE_AND_TIME = ("station:", "elevation:", "terrain:", "horizon", "day_", "half_day_", "year_")


class NetworkPart(BaseModel):
    columns: list[str]
    scaler: Scaler
    surroundings_scaler: Scaler | None
    outputs: int
    weights: dict[str, Array] = {}

    @property
    def width(self) -> int:
        return self.scaler.width

    @property
    def surroundings_width(self) -> int:
        return self.surroundings_scaler.width if self.surroundings_scaler else 0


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

        return DenseEnsemble(part.width, self.hidden, part.outputs, self.members, self.input_dropout)

    def prepare(self, network: "nn.Module", batches: "Batches", training: Training) -> None:
        """Change a new network before it meets any target."""

    def learn(self, name: str, train: Examples, validation: Examples | None, training: Training) -> NetworkPart:
        from windexp.models.neural.fitting import fit_network

        columns, surroundings = train.design.informative(), train.design.surroundings
        part = NetworkPart(
            columns=columns,
            scaler=Scaler.fitted(train.design.matrix(columns)),
            surroundings_scaler=Scaler.fitted(surroundings.typical()) if surroundings else None,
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

        return Batches(
            part.scaler.apply(design.matrix(part.columns)), design.surroundings, part.surroundings_scaler, residuals
        )


class Recurrent(Mlp):
    """Reads the last 72 hours in both directions, and joins them to the bulletins and the horizon."""

    strategies: ClassVar[tuple[Strategy, ...]] = ("direct", "multi_output", "as_feature")
    needs_observations: ClassVar[bool] = True

    cell: Literal["gru", "lstm"]
    units: PositiveInt
    attention: bool
    neutral_sequence: bool

    def surroundings(self, inputs: Inputs) -> Windows:
        return inputs.windows

    def build(self, part: NetworkPart) -> "nn.Module":
        from windexp.models.neural.layers import SequenceNetwork

        return SequenceNetwork(
            self,
            width=part.width,
            channels=part.surroundings_width,
            horizon_columns=[i for i, name in enumerate(part.columns) if name in ("horizon", "horizon_log")],
            outputs=part.outputs,
        )


class TerrainNetwork(Mlp):
    """Three branches: the terrain along rays from the point; the bulletins; and position, height and time."""

    strategies: ClassVar[tuple[Strategy, ...]] = ("direct", "as_feature")

    ray_units: PositiveInt
    ray_dropout: float = Field(ge=0, lt=1)
    ray_noise: float = Field(ge=0)
    pretrain_steps: NonNegativeInt

    def surroundings(self, inputs: Inputs) -> Rays:
        return inputs.rays

    def build(self, part: NetworkPart) -> "nn.Module":
        from windexp.models.neural.terrain import ThreeBranches

        place = [i for i, name in enumerate(part.columns) if name.startswith(PLACE_AND_TIME)]
        return ThreeBranches(self, part.width, part.surroundings_width, place, part.outputs)

    def prepare(self, network: "nn.Module", batches: "Batches", training: Training) -> None:
        from windexp.models.neural.terrain import pretrain

        if self.pretrain_steps:
            training.reconstruction = pretrain(network.get_submodule("encoder"), batches, self)
