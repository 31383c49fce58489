"""Training on Lightning: the quantile loss, averaged weights, early stopping."""

import logging
import warnings
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import lightning
import numpy as np
import torch
from lightning.pytorch.callbacks import EarlyStopping, WeightAveraging
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from windexp.errors import WindexpError
from windexp.models.base import Training
from windexp.models.neural.batches import Batches
from windexp.models.neural.devices import device_arguments
from windexp.models.quantiles import LEVELS, MEDIAN
from windexp.models.settings import MlpSettings

Example = tuple[list[Tensor], Tensor, Tensor]
SIDE_TARGET_WEIGHT = 0.3
MONITORED = "validation_loss"


class Schedule(NamedTuple):
    settings: MlpSettings
    seed: int
    targets: int  # how many the network has; the first is the main one
    epoch_rows: int


class Epoch:
    """What Lightning iterates over: a fixed number of batches, drawn anew each time."""

    def __init__(self, length: int, draw: Callable[[], Iterator[Example]]) -> None:
        self.length, self.draw = length, draw

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[Example]:
        return self.draw()


def quantile_losses(quantiles: Tensor, residuals: Tensor, at_bound: Tensor) -> Tensor:
    """The pinball loss [row, output], averaged over members and levels; zero where the target is missing.

    A quantile beyond the bound at which the observation lies has no loss, as the forecast is cut off there.
    """
    miss = residuals.nan_to_num()[..., None] - quantiles
    with torch.no_grad():  # the loss is linear on each side, so a gradient need not go through the slope
        side, levels = miss.sign(), torch.as_tensor(LEVELS, dtype=miss.dtype, device=miss.device)
        counts = (1 + side * at_bound[..., None]).clamp(max=1)
        slope = counts * (side / 2 + (levels - 0.5))
    return (miss * slope).sum(dim=0).mean(dim=-1) / len(miss) * ~residuals.isnan()


class QuantileRegression(lightning.LightningModule):
    """During validation, and after training, `network` holds the averaged weights."""

    def __init__(self, network: nn.Module, schedule: Schedule) -> None:
        super().__init__()
        self.network, self.settings, self.targets = network, schedule.settings, schedule.targets
        self.losses: dict[str, list[Tensor]] = {"train": [], "validation": []}
        self.medians: list[Tensor] = []  # of the main target, by validation batch

    def weights(self) -> dict[str, np.ndarray]:
        return {name: values.cpu().numpy().copy() for name, values in self.network.state_dict().items()}

    def _by_target(self, stage: str, quantiles: Tensor, residuals: Tensor, at_bound: Tensor) -> Tensor:
        losses = quantile_losses(quantiles, residuals, at_bound).reshape(-1, self.targets)
        speed_known = ~residuals.reshape(losses.shape)[:, 0].isnan()
        self.losses[stage].append(torch.stack([losses[:, 0].sum().detach(), speed_known.sum()]))
        return losses.mean(dim=0)

    def training_step(self, batch: Example) -> Tensor:
        losses = self._by_target("train", self.network(*batch[0]), *batch[1:])
        return losses[0] + SIDE_TARGET_WEIGHT * losses[1:].sum()

    def validation_step(self, batch: Example) -> None:
        quantiles = self.network(*batch[0]).mean(dim=0, keepdim=True)
        self._by_target("validation", quantiles, *batch[1:])
        self.medians.append(quantiles[0, :, :: self.targets, MEDIAN])

    def epoch_loss(self, stage: str) -> float:
        """Of the main target, since the last call."""
        batches, self.losses[stage] = self.losses[stage], []
        return float(torch.div(*torch.stack(batches).sum(dim=0))) if batches else np.nan

    def configure_optimizers(self) -> torch.optim.Optimizer:
        # The rate is constant, so a refit that stops at the chosen epoch has followed the same schedule.
        return torch.optim.AdamW(
            self.network.parameters(), self.settings.learning_rate, weight_decay=self.settings.weight_decay, fused=True
        )


class BestEpoch(lightning.Callback):
    """Records the learning curve, keeps the best epoch's weights, and gives `EarlyStopping` its loss."""

    def __init__(self, module: QuantileRegression, part: str, training: Training) -> None:
        self.module, self.part, self.training = module, part, training
        self.loss, self.weights, self.validated_weights = np.inf, module.weights(), module.weights()

    def on_validation_epoch_start(self, *_: object) -> None:
        self.validated_weights = self.module.weights()

    def on_train_epoch_end(self, trainer: lightning.Trainer, *_: object) -> None:
        epoch, least_epochs = trainer.current_epoch + 1, self.module.settings.min_epochs
        train, validation = self.module.epoch_loss("train"), self.module.epoch_loss("validation")
        if not np.isfinite(train):
            raise WindexpError(f"Training diverged in epoch {epoch}. Lower model.learning_rate.")
        medians, self.module.medians = self.module.medians, []
        mae = self.training.error_of(torch.cat(medians).cpu().numpy()) if medians else np.nan
        self.training.record(self.part, epoch, train, validation, mae)
        if epoch <= least_epochs or np.isnan(validation) or validation < self.loss:
            self.loss, self.weights, self.training.iterations[self.part] = validation, self.validated_weights, epoch
        if epoch >= least_epochs and not np.isnan(validation):
            trainer.callback_metrics[MONITORED] = torch.tensor(validation)


def moving_average(decay: float) -> WeightAveraging:
    """The decay starts low, so that the untrained weights are soon forgotten."""

    def update(means: list[Tensor], currents: list[Tensor], earlier_steps: Tensor) -> None:
        step = int(earlier_steps) + 1
        get_ema_multi_avg_fn(min(decay, step / (step + 4)))(means, currents, earlier_steps)

    return WeightAveraging(multi_avg_fn=update)


def fit_network(
    network: nn.Module,
    schedule: Schedule,
    train: Batches,
    validation: Batches | None,
    name: str,
    training: Training,
) -> dict[str, np.ndarray]:
    """The averaged weights of the best epoch or, without validation data, of the one that validation chose."""
    settings = schedule.settings
    for logger in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(logger).setLevel(logging.ERROR)
    module = QuantileRegression(network, schedule)
    best = BestEpoch(module, name, training)
    stopping = EarlyStopping(MONITORED, patience=settings.patience, strict=False, check_on_train_epoch_end=True)
    draws = train.shuffled(np.random.default_rng(schedule.seed), settings.batch_size)
    steps = max(1, schedule.epoch_rows // settings.batch_size)
    held_out = validation and Epoch(len(validation.in_order()), lambda: map(validation.example, validation.in_order()))
    with warnings.catch_warnings(action="ignore"):
        trainer = lightning.Trainer(
            **device_arguments(settings.accelerator),
            max_epochs=settings.max_epochs if validation else training.iterations[name],
            limit_val_batches=None if validation else 0,
            num_sanity_val_steps=0,
            callbacks=[moving_average(settings.weight_averaging), best, stopping],
            barebones=True,
        )
        trainer.fit(module, Epoch(steps, lambda: map(train.example, islice(draws, steps))), held_out)
    return best.weights if validation else module.weights()
