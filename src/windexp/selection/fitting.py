"""Fitting one job on a data set."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median_high

import numpy as np
import pandas as pd

from windexp.errors import WindexpError
from windexp.models.base import CurvePoint, Forecaster, Training
from windexp.progress import progress
from windexp.samples.dataset import Dataset
from windexp.samples.horizons import curve_anchors
from windexp.samples.inputs import Inputs, Samples
from windexp.selection.jobs import Job
from windexp.serving.predictions import KEYS, predictions_table

MAX_STOPPING_ROWS = 60_000

Watcher = Callable[[CurvePoint], None]


@dataclass
class Fit:
    """What validation chose for each part of the model, and the model's predictions of held-out data."""

    iterations: dict[str, int]
    inputs: dict[str, list[str]]
    curve: list[CurvePoint]
    validation: pd.DataFrame
    calibration: pd.DataFrame  # of the calibration period, at the horizons at which the bands are calibrated
    reconstruction: np.ndarray | None = None


def fit_job(dataset: Dataset, job: Job, watch: Watcher | None = None) -> Fit:
    """Fit on the training data and predict the held-out data, for each fold of the cross-validation."""
    trainings, validations, calibrations = [], [], []
    for number, fold in enumerate(dataset.cross_validation(), 1):
        name = job.name if fold is dataset else f"{job.name}, fold {number}"
        forecaster, training = _fit_fold(fold, job, name, watch if number == 1 else None)
        trainings.append(training)
        validations += _predictions(forecaster, fold.samples("validation", job.horizon.hours).inputs)
        if dataset.split.has_calibration_period:
            calibrations += _predictions(forecaster, calibration_samples(fold, job.horizon.hours).inputs)
    validation, first = pd.concat(validations, ignore_index=True), trainings[0]
    if not all(np.isfinite(validation[column]).all() for column in validation.columns.drop(KEYS)):
        raise WindexpError("The model gave missing or infinite predictions. Check its settings.")
    iterations = {part: median_high(training.iterations[part] for training in trainings) for part in first.iterations}
    inputs = {
        part: list(dict.fromkeys(name for training in trainings for name in training.inputs[part]))
        for part in first.inputs
    }
    calibration = pd.concat(calibrations or [validation.head(0)], ignore_index=True)
    return Fit(iterations, inputs, first.curve, validation, calibration, first.reconstruction)


def _predictions(forecaster: Forecaster, inputs: Inputs) -> list[pd.DataFrame]:
    return [predictions_table(piece, forecaster.predict(piece)) for piece in inputs.pieces()]


def calibration_samples(dataset: Dataset, scored: Sequence[int]) -> Samples:
    """A model forecasts every hour up to the last scored one, so its bands are calibrated along that whole curve."""
    if dataset.schedule.times:
        return dataset.samples("calibration", range(1, scored[-1] + 1))
    return dataset.samples("calibration", curve_anchors(scored))


def _fit_fold(dataset: Dataset, job: Job, name: str, watch: Watcher | None) -> tuple[Forecaster, Training]:
    def report(point: CurvePoint) -> None:
        progress(f"Training {name}: {point.part}, step {point.step}")
        if watch:
            watch(point)

    progress(f"Training {name}")
    forecaster, training = job.build(), Training(watch=report)
    trained_on = forecaster.training_horizons(job.horizon)
    # A horizon that is held out of training has no say in early stopping either.
    stopping = dataset.samples("validation", [h for h in job.horizon.hours if h in trained_on] or trained_on)
    rows = stopping.inputs.rows
    stopping = stopping.subset((rows.issue // 24 + rows.station) % (len(rows) // MAX_STOPPING_ROWS + 1) == 0)
    forecaster.fit(dataset.samples("train", trained_on, forecaster.learns_outages), stopping, training)
    return forecaster, training


def refit_job(dataset: Dataset, job: Job, fit: Fit) -> Forecaster:
    """Fit on all that comes before the test, with the inputs, epochs and tree counts that were validated."""
    progress(f"Refitting {job.name}")
    forecaster = job.build()
    samples = dataset.samples("refit", forecaster.training_horizons(job.horizon), forecaster.learns_outages)
    forecaster.fit(samples, None, Training(dict(fit.iterations), dict(fit.inputs)))
    return forecaster
