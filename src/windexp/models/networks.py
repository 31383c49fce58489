"""Dense, recurrent and terrain networks on the quantile loss. Torch is imported only where it is needed."""

import re
from abc import abstractmethod
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from pydantic import BaseModel

from windexp.models.base import Array, Learner, Training
from windexp.models.corrector import Corrector
from windexp.models.dense import predict_dense
from windexp.models.design import Design, Examples, Scaler
from windexp.models.settings import MlpSettings, RecurrentSettings, Strategy, TerrainNetworkSettings
from windexp.samples.inputs import Inputs, Windows
from windexp.samples.relief import Rays

if TYPE_CHECKING:
    from torch import nn

    from windexp.models.neural.batches import Batches

PLACE_AND_TIME = ("station:", "elevation:", "terrain:", "horizon", "day_", "half_day_", "year_")
LEAST_AMPLE_DAYS = 120  # many stations in the same few days of weather are no long record
# Inputs that change over days or weeks name the weather of that week, which a network then learns by heart.
SLOW = re.compile(r"observed:(?!error:fading)|verified:|year_")
OTHER_WEATHER = re.compile(r"(forecast|context):(?!wind_|power|direction|lead)")


class NetworkPart(BaseModel):
    columns: list[str]
    scaler: Scaler
    surroundings_scaler: Scaler | None
    outputs: int
    dropout: list[float]  # by input
    weights: dict[str, Array] = {}

    @property
    def width(self) -> int:
        return self.scaler.width

    @property
    def surroundings_width(self) -> int:
        return self.surroundings_scaler.width if self.surroundings_scaler else 0

    def scaled(self, design: Design) -> np.ndarray:
        return self.scaler.apply(design.matrix(self.columns))


class Network(MlpSettings, Corrector[NetworkPart]):
    learner: ClassVar[Learner] = "network"
    uses_seed: ClassVar[bool] = True

    @abstractmethod
    def build(self, part: NetworkPart) -> nn.Module: ...

    def prepare(self, network: nn.Module, batches: Batches, training: Training) -> None:
        """Change a new network before it meets any target."""

    def learn(self, name: str, train: Examples, validation: Examples | None, training: Training) -> NetworkPart:
        import torch

        from windexp.models.neural.fitting import Schedule, fit_network

        columns, surroundings = train.design.informative(), train.design.surroundings
        scaler, eased = Scaler.fitted(train.design.matrix(columns)), self._eased_for(train)
        part = NetworkPart(
            columns=columns,
            scaler=scaler,
            dropout=[eased._dropout(name, train.days) for name in (*columns, *(columns[i] for i in scaler.flagged))],
            surroundings_scaler=Scaler.fitted(surroundings.typical()) if surroundings else None,
            outputs=train.residuals.shape[1],
        )
        batches = self._batches(part, train.design, train)
        held_out = self._batches(part, validation.design, validation) if validation else None
        torch.manual_seed(self.seed)
        network = self.build(part)
        self.prepare(network, batches, training)
        schedule = Schedule(eased, self.seed, len(self.spreads_), min(self.epoch_rows, train.distinct))
        part.weights = fit_network(network, schedule, batches, held_out, name, training)
        return part

    def _eased_for(self, train: Examples) -> Network:
        """What keeps a network from learning a short record by heart holds it back on a long one."""
        if self.ample_hours is None or train.days < LEAST_AMPLE_DAYS:
            return self
        plenty = float(np.clip(train.distinct / self.ample_hours, 1, 2))
        eased = {"learning_rate": self.learning_rate * plenty, "input_dropout": self.input_dropout / plenty**2}
        return self.model_copy(update=eased)

    def _dropout(self, name: str, days: int) -> float:
        slow = self.slow_dropout * min(1, (365 / days) ** 0.5)
        return max(self.input_dropout, slow if SLOW.match(name) else slow / 2 if OTHER_WEATHER.match(name) else 0)

    def apply(self, part: NetworkPart, design: Design) -> np.ndarray:
        from windexp.models.neural.batches import predict

        return predict(lambda: self.build(part), part.weights, self._batches(part, design))

    def _batches(self, part: NetworkPart, design: Design, examples: Examples | None = None) -> Batches:
        from windexp.models.neural.batches import Batches

        return Batches(part.scaled(design), design.surroundings, part.surroundings_scaler, examples)


class Mlp(Network):
    """Several small dense networks, trained side by side and averaged.

    Parameters
    ----------
    members, hidden, input_dropout, slow_dropout
        How many networks, the widths of their layers, and the shares of inputs dropped in training.
    learning_rate, weight_decay, weight_averaging, batch_size, epoch_rows, ample_hours, accelerator
        Of the training. ``model_fields`` has each one's meaning and default.
    min_epochs, max_epochs, patience
        Validation chooses the number of epochs within these.
    strategy, step_hours, first_guess, without
        How it serves its horizons, what it corrects, and the inputs that it leaves out.

    Examples
    --------
    >>> windexp.models.Mlp(hidden=[32, 32]).hidden
    [32, 32]
    """

    def build(self, part: NetworkPart) -> nn.Module:
        from windexp.models.neural.layers import GatedEnsemble

        return GatedEnsemble(part.dropout, self.hidden, part.outputs, self.members)

    def apply(self, part: NetworkPart, design: Design) -> np.ndarray:
        return predict_dense(part.scaled(design), part.weights)


class Recurrent(RecurrentSettings, Network):
    """Reads the last 72 hours in both directions, and joins them to the NWP values and the horizon.

    Parameters
    ----------
    cell, units, attention
        ``"gru"`` or ``"lstm"``, its width in each direction, and whether attention over the hours is added.
    neutral_sequence
        Empties the sequence, as a control. The other settings are those of `Mlp`.

    Examples
    --------
    >>> windexp.models.Recurrent(cell="lstm").cell
    'lstm'
    """

    strategies: ClassVar[tuple[Strategy, ...]] = ("direct", "multi_output", "as_feature")
    needs_observations: ClassVar[bool] = True

    def surroundings(self, inputs: Inputs) -> Windows:
        return inputs.windows

    def build(self, part: NetworkPart) -> nn.Module:
        from windexp.models.neural.layers import SequenceNetwork

        return SequenceNetwork(
            self,
            dropout=part.dropout,
            channels=part.surroundings_width,
            horizon_columns=[i for i, name in enumerate(part.columns) if name in ("horizon", "horizon_log")],
            outputs=part.outputs,
        )


class TerrainNetwork(TerrainNetworkSettings, Network):
    """Three branches: the terrain along rays from the point; the NWP values; and position, height and time.

    Parameters
    ----------
    ray_units, ray_dropout, ray_noise
        The width of a ray's encoding, and how it is disturbed in training.
    pretrain_steps
        Of the masked autoencoder. The other settings are those of `Mlp`.

    Examples
    --------
    >>> windexp.models.TerrainNetwork(pretrain_steps=300).pretrain_steps
    300
    """

    strategies: ClassVar[tuple[Strategy, ...]] = ("direct", "as_feature")

    def surroundings(self, inputs: Inputs) -> Rays:
        return inputs.rays

    def build(self, part: NetworkPart) -> nn.Module:
        from windexp.models.neural.terrain import ThreeBranches

        place = [i for i, name in enumerate(part.columns) if name.startswith(PLACE_AND_TIME)]
        return ThreeBranches(self, part.dropout, part.surroundings_width, place, part.outputs)

    def prepare(self, network: nn.Module, batches: Batches, training: Training) -> None:
        from windexp.models.neural.terrain import pretrain

        if self.pretrain_steps:
            training.reconstruction = pretrain(network.get_submodule("encoder"), batches, self, self.seed)
