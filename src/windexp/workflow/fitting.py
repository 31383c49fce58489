"""Fitting one job on a data set. Nothing here is tracked."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import median_high

import numpy as np
import pandas as pd

from windexp.errors import WindexpError
from windexp.models.base import CurvePoint, Forecaster, Training
from windexp.models.predictions import predictions_table
from windexp.progress import progress
from windexp.samples.dataset import Dataset
from windexp.samples.holdout import StationSplit
from windexp.samples.split import Period
from windexp.workflow.config import Job

MAX_STOPPING_ROWS = 60_000


@dataclass
class Fit:
    sizes: dict[str, int]
    inputs: dict[str, list[str]]
    curve: list[CurvePoint]
    validation: pd.DataFrame  # where folds take turns, this also covers the calibration period
    reconstruction: np.ndarray | None = None


def fit_job(dataset: Dataset, job: Job, watch: Callable[[CurvePoint], None] = lambda point: None) -> Fit:
    """Fit on the training data, and predict the validation data: once, or for each fold in turn."""
    periods: list[Period] = ["validation"]
    if isinstance(dataset.split, StationSplit) and dataset.split.dates:
        periods.append("calibration")
    trainings, tables = [], []
    for number, turn in enumerate(dataset.turns()):
        name = job.name + f", turn {number + 1}" * (turn is not dataset)
        forecaster, training = _fit_turn(turn, job, name, None if number else watch)
        trainings.append(training)
        pieces = (piece for period in periods for piece in turn.samples(period, job.horizon.hours).inputs.pieces())
        tables += [predictions_table(piece.keys(), forecaster.predict(piece)) for piece in pieces]
    table = pd.concat(tables, ignore_index=True)
    if not all(np.isfinite(table[column]).all() for column in table if column.startswith("wind_")):
        raise WindexpError("The model gave missing or infinite predictions. Check its settings.")
    sizes = {part: median_high(training.sizes[part] for training in trainings) for part in trainings[0].sizes}
    inputs = {
        part: list(dict.fromkeys(name for training in trainings for name in training.inputs[part]))
        for part in trainings[0].inputs
    }
    return Fit(sizes, inputs, trainings[0].curve, table, trainings[0].reconstruction)


def _fit_turn(
    dataset: Dataset, job: Job, name: str, watch: Callable[[CurvePoint], None] | None
) -> tuple[Forecaster, Training]:
    def report(point: CurvePoint) -> None:
        progress(f"Training {name}: {point.part}, step {point.step}")
        if watch:
            watch(point)

    progress(f"Training {name}")
    forecaster, training = job.build(), Training(watch=report)
    trained_on = forecaster.training_horizons(job.horizon)
    # A horizon that is held out of training does not choose the model's size either.
    stopping = dataset.samples("validation", [h for h in job.horizon.hours if h in trained_on] or trained_on)
    rows = stopping.inputs.rows
    stopping = stopping.subset((rows.issue // 24 + rows.station) % (len(rows) // MAX_STOPPING_ROWS + 1) == 0)
    forecaster.fit(dataset.samples("train", trained_on), stopping, training)
    return forecaster, training


def refit_job(dataset: Dataset, job: Job, fit: Fit) -> Forecaster:
    """Fit through validation, with the inputs, epochs and tree counts that were validated."""
    progress(f"Refitting {job.name}")
    forecaster = job.build()
    forecaster.fit(
        dataset.samples("refit", forecaster.training_horizons(job.horizon)),
        None,
        Training(dict(fit.sizes), dict(fit.inputs)),
    )
    return forecaster
