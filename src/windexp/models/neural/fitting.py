"""Training on Lightning: the quantile loss, averaged weights, early stopping."""

import copy
import logging
import warnings
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import lightning
import numpy as np
import torch
from torch import Tensor, nn

from windexp.errors import WindexpError
from windexp.models.base import Training
from windexp.models.neural.batches import Batches
from windexp.models.quantiles import LEVELS
from windexp.models.settings import MlpSettings

Example = tuple[list[Tensor], Tensor]
SIDE_TARGET_WEIGHT = 0.3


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


def quantile_losses(quantiles: Tensor, residuals: Tensor) -> Tensor:
    """The pinball loss [row, output], averaged over members and levels; zero where the target is missing."""
    miss = residuals.nan_to_num()[..., None] - quantiles
    loss = miss * (torch.as_tensor(LEVELS, dtype=miss.dtype, device=miss.device) - (miss < 0).to(miss.dtype))
    return loss.mean(dim=(0, 3)) * ~residuals.isnan()


class QuantileRegression(lightning.LightningModule):
    def __init__(self, network: nn.Module, schedule: Schedule, name: str, training: Training) -> None:
        super().__init__()
        self.network, self.settings, self.part, self.report = network, schedule.settings, name, training
        self.targets = schedule.targets
        self.averaged = copy.deepcopy(network).requires_grad_(False)
        self.best_loss, self.best_weights = np.inf, self._weights()
        self.losses: dict[str, list[Tensor]] = {"train": [], "validation": []}

    def _weights(self) -> dict[str, np.ndarray]:
        return {name: values.cpu().numpy().copy() for name, values in self.averaged.state_dict().items()}

    def _by_target(self, stage: str, quantiles: Tensor, residuals: Tensor) -> Tensor:
        losses = quantile_losses(quantiles, residuals).reshape(-1, self.targets)
        speed_known = ~residuals.reshape(losses.shape)[:, 0].isnan()
        self.losses[stage].append(torch.stack([losses[:, 0].sum().detach(), speed_known.sum()]))
        return losses.mean(dim=0)

    def training_step(self, batch: Example) -> Tensor:
        losses = self._by_target("train", self.network(*batch[0]), batch[1])
        return losses[0] + SIDE_TARGET_WEIGHT * losses[1:].sum()

    def on_train_batch_end(self, *_: object) -> None:
        keep = min(self.settings.weight_averaging, self.global_step / (self.global_step + 4))
        with torch.no_grad():
            for mean, current in zip(self.averaged.parameters(), self.network.parameters(), strict=True):
                mean.lerp_(current, 1 - keep)

    def validation_step(self, batch: Example) -> None:
        self._by_target("validation", self.averaged(*batch[0]).mean(dim=0, keepdim=True), batch[1])

    def _speed_loss(self, stage: str) -> float:
        batches, self.losses[stage] = self.losses[stage], []
        return float(torch.div(*torch.stack(batches).sum(dim=0))) if batches else np.nan

    def on_train_epoch_end(self) -> None:
        epoch, train, validation = self.current_epoch + 1, self._speed_loss("train"), self._speed_loss("validation")
        if not np.isfinite(train):
            raise WindexpError(f"Training diverged in epoch {epoch}. Lower model.learning_rate.")
        self.report.record(self.part, epoch, train, validation)
        if epoch <= self.settings.min_epochs or np.isnan(validation) or validation < self.best_loss:
            self.best_loss, self.best_weights, self.report.iterations[self.part] = validation, self._weights(), epoch
        elif epoch - self.report.iterations[self.part] >= self.settings.patience:
            self.trainer.should_stop = True

    def configure_optimizers(self) -> torch.optim.Optimizer:
        # The rate is constant, so a refit that stops at the chosen epoch has followed the same schedule.
        return torch.optim.AdamW(
            self.network.parameters(), self.settings.learning_rate, weight_decay=self.settings.weight_decay, fused=True
        )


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
    if settings.accelerator == "gpu" and not (torch.cuda.is_available() or torch.backends.mps.is_available()):
        raise WindexpError("This machine has no GPU that torch can use. Set model.accelerator=auto.")
    module = QuantileRegression(network, schedule, name, training)
    draws = train.shuffled(np.random.default_rng(schedule.seed), settings.batch_size)
    steps = max(1, schedule.epoch_rows // settings.batch_size)
    held_out = validation and Epoch(len(validation.in_order()), lambda: map(validation.example, validation.in_order()))
    with warnings.catch_warnings(action="ignore"):
        trainer = lightning.Trainer(
            accelerator=settings.accelerator,
            devices=1,
            max_epochs=settings.max_epochs if validation else training.iterations[name],
            limit_val_batches=None if validation else 0,
            num_sanity_val_steps=0,
            deterministic="warn" if torch.cuda.is_available() else None,
            barebones=True,
        )
        trainer.fit(module, Epoch(steps, lambda: map(train.example, islice(draws, steps))), held_out)
    return module.best_weights
