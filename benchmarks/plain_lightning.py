"""`bilstm` as windexp trains it, and the same network in a plain Lightning loop over every window."""

import time
import warnings

import lightning
import numpy as np
import torch
from torch.utils.data import DataLoader

from windexp.cli.arguments import Arguments
from windexp.models.base import Training
from windexp.models.neural.fitting import quantile_losses
from windexp.models.quantiles import MEDIAN
from windexp.samples.dataset import Dataset

MAX_EPOCHS, CHECK_EVERY, TOLERANCE = 4, 200, 1.002


class EveryWindow(torch.utils.data.Dataset):
    def __init__(self, batches):
        self.x, self.y, self.ends = batches.x, batches.examples.residuals, batches.surroundings.end
        self.series = batches.surroundings_scaler.apply(batches.surroundings.channels[0])
        self.series = np.pad(self.series, ((71, 0), (0, 0)), mode="edge")

    def __len__(self):
        return len(self.x)

    def __getitem__(self, row):
        return self.x[row], self.series[self.ends[row] : self.ends[row] + 72], self.y[row]


class Plain(lightning.LightningModule):
    """Its validation is off the clock, which favours it."""

    def __init__(self, network, settings, validation, goal):
        super().__init__()
        self.network, self.settings, self.validation, self.goal = network, settings, validation, goal
        self.started, self.errors = time.perf_counter(), {}

    def training_step(self, batch):
        x, windows, y = batch
        return quantile_losses(self.network(x, windows, torch.arange(len(x))), y, torch.zeros_like(y)).mean()

    def on_train_batch_end(self, *_):
        if self.global_step % CHECK_EVERY == 0:
            paused = time.perf_counter()
            self.errors[paused - self.started] = error = validation_error(self.network, self.validation)
            self.trainer.should_stop = error <= TOLERANCE * self.goal
            self.network.train()
            self.started += time.perf_counter() - paused

    def configure_optimizers(self):
        return torch.optim.AdamW(
            self.parameters(), self.settings.learning_rate, weight_decay=self.settings.weight_decay
        )


def validation_error(network, batches):
    with torch.no_grad():
        medians = torch.cat([network.eval()(*batches.inputs(rows))[0, :, 0, MEDIAN] for rows in batches.in_order()])
    return float(np.abs(medians.numpy() - batches.examples.residuals[:, 0]).mean())


def compare(site: list[str]) -> tuple[float, float, str]:
    """Seconds of each, and how their errors compare. One that never gets there is timed to its best error."""
    config = Arguments.parse([*site, "model=bilstm"]).config()
    dataset, model = (
        Dataset(config.site.history(config.site.read(), config.split.dates()), config.split.dates()),
        config.job.build(),
    )
    samples = dataset.samples("train", config.horizon.offered), dataset.samples("validation", config.horizon.hours)
    for own in samples:
        own.inputs.past, own.inputs.future  # noqa: B018  (both loops get their features for free)
    started = time.perf_counter()
    model.fit(*samples, Training())
    ours, part = time.perf_counter() - started, model.parts_["all"]

    train, validation = (model._batches(part, e.design, e) for e in map(model._examples, samples))
    trained = model.build(part)
    trained.load_state_dict({name: torch.tensor(values) for name, values in part.weights.items()})
    plain = Plain(model.build(part), model, validation, validation_error(trained, validation))
    with warnings.catch_warnings(action="ignore"):
        trainer = lightning.Trainer(max_epochs=MAX_EPOCHS, barebones=True)
        trainer.fit(plain, DataLoader(EveryWindow(train), model.batch_size, shuffle=True))
    theirs = min(plain.errors, key=plain.errors.get)
    return ours, theirs, f"its best error is {plain.errors[theirs] / plain.goal:.3f} of ours"
