"""Fitting one job on a data set. Nothing here is tracked."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from windexp.errors import WindexpError
from windexp.models.base import CurvePoint, Forecaster, Training
from windexp.models.predictions import predictions_table
from windexp.models.predictor import PREDICTION_ROWS
from windexp.progress import progress
from windexp.samples.dataset import Dataset
from windexp.workflow.config import Job

MAX_STOPPING_ROWS = 60_000


@dataclass
class Fit:
    sizes: dict[str, int]
    curve: list[CurvePoint]
    validation: pd.DataFrame


def fit_job(dataset: Dataset, job: Job, watch: Callable[[CurvePoint], None] = lambda point: None) -> Fit:
    """Fit on the training period, and predict the validation period."""

    def report(point: CurvePoint) -> None:
        progress(f"Training {job.name}: {point.part}, step {point.step}")
        watch(point)

    progress(f"Training {job.name}")
    forecaster, training = job.build(), Training(watch=report)
    trained_on = forecaster.training_horizons(job.horizon)
    # A horizon that is held out of training does not choose the model's size either.
    stopping = dataset.samples("validation", [h for h in job.horizon.hours if h in trained_on] or trained_on)
    rows = stopping.inputs.rows
    stopping = stopping.subset((rows.issue // 24 + rows.station) % (len(rows) // MAX_STOPPING_ROWS + 1) == 0)
    forecaster.fit(dataset.samples("train", trained_on), stopping, training)
    inputs = dataset.samples("validation", job.horizon.hours).inputs
    count = len(inputs) // PREDICTION_ROWS + 1
    pieces = (
        [inputs]
        if count == 1
        else (inputs.at(inputs.rows[own]) for own in np.array_split(np.arange(len(inputs)), count))
    )
    table = pd.concat(
        [predictions_table(piece.keys(), forecaster.predict(piece)) for piece in pieces], ignore_index=True
    )
    if not all(np.isfinite(table[column]).all() for column in table if column.startswith("wind_")):
        raise WindexpError("The model gave missing or infinite predictions. Check its settings.")
    return Fit(training.sizes, training.curve, table)


def refit_job(dataset: Dataset, job: Job, sizes: dict[str, int]) -> Forecaster:
    """Fit through validation, with the epochs and tree counts that validation chose."""
    progress(f"Refitting {job.name}")
    forecaster = job.build()
    forecaster.fit(dataset.samples("refit", forecaster.training_horizons(job.horizon)), None, Training(dict(sizes)))
    return forecaster
