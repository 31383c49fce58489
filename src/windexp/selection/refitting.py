"""From a ranking to a predictor: the comparison set, refitted through validation and calibrated."""

from itertools import pairwise

import numpy as np
import pandas as pd

from windexp.data.targets import WITH_QUANTILES
from windexp.models.base import Forecaster
from windexp.models.methods import RAW, SELECTED
from windexp.models.quantiles import quantile_columns
from windexp.progress import progress
from windexp.samples.dataset import Dataset, observed_table
from windexp.selection.fitting import refit_job
from windexp.selection.ranking import Candidate, Entry, Ranking
from windexp.serving.calibration import LEARNED_MEDIAN_SHARE, Calibration, fixed_shifts, misses
from windexp.serving.predictions import KEYS, averaged, predictions_table
from windexp.serving.predictor import Members, Predictor, Recipe
from windexp.settings import CalibrationSettings

# Errors change fastest over the first hours, so the hourly curve is calibrated more densely there.
CURVE_ANCHORS = (1, 3, 6, 12, 24, 48, 72)
LEAST_FADE_HOURS = 5

Shares = dict[int, dict[int, float]]  # by horizon: the share of each recipe, by its position


def refit_and_calibrate(
    dataset: Dataset,
    ranking: Ranking,
    settings: CalibrationSettings,
    simulated: bool,
    local_timezone: str | None = None,
) -> Predictor:
    entries = {entry.key: entry for by_horizon in ranking.methods.values() for entry in by_horizon.values()}
    candidates = {candidate.key: candidate for entry in entries.values() for candidate in entry.members}
    refitted = {key: _refit(dataset, candidate) for key, candidate in candidates.items()}
    forecasters = {name: forecaster for seeds in refitted.values() for name, forecaster in seeds.items()}
    shares = _shares_by_method(ranking, list(entries))

    progress("Calibrating")
    members, recipes = Members(forecasters, dataset.history), []
    for position, entry in enumerate(entries.values()):
        weights = {name: 1 / len(entry.key) / len(refitted[key]) for key in entry.key for name in refitted[key]}
        served = {
            hour
            for by_horizon in shares.values()
            for hour, recipes_used in by_horizon.items()
            if position in recipes_used
        }
        held_out, anchors = _held_out_forecasts(dataset, ranking, entry, members, weights, sorted(served))
        is_baseline = all(candidate.job.model.role == "baseline" for candidate in entry.members)
        median_share = 0 if is_baseline else LEARNED_MEDIAN_SHARE
        calibration = Calibration(horizons=anchors, median_share=median_share, shifts=_shifts(held_out, anchors))
        recipes.append(Recipe(weights=weights, calibration=calibration))
    return Predictor(
        simulated=simulated,
        tables=dataset.asof.schema,
        stations=dataset.asof.stations.reset_index().to_dict("records"),
        scored_horizons=list(ranking.entries),
        local_timezone=local_timezone,
        fitted_until=dataset.split.hours("refit")[1],
        calibration=settings.model_copy(update={"adaptive": settings.adaptive and dataset.split.reads_observations}),
        members={name: forecaster.save() for name, forecaster in forecasters.items()},
        recipes=recipes,
        methods=shares,
    )


def _refit(dataset: Dataset, candidate: Candidate) -> dict[str, Forecaster]:
    fits = candidate.fits if candidate.job.model.forecaster_class.uses_seed else candidate.fits[:1]
    return {f"{job.name}-{candidate.key}": refit_job(dataset, job, fit) for job, fit in fits}


def _shares_by_method(ranking: Ranking, recipe_keys: list[tuple[str, ...]]) -> dict[str, Shares]:
    """The raw forecast serves every hour as the selected model does, so that each can be verified beside it."""
    shares = {}
    for method, entries in ranking.methods.items():
        recipe_at = {horizon: recipe_keys.index(entry.key) for horizon, entry in entries.items()}
        if method in (SELECTED, RAW):
            shares[method] = hourly_shares(recipe_at)
        else:
            shares[method] = {horizon: {recipe: 1.0} for horizon, recipe in recipe_at.items()}
    return shares


def hourly_shares(recipe_at: dict[int, int]) -> Shares:
    """For every hour up to the last scored one. One winner fades into the next.

    What wins at +1 h is of little use half a day later, so a fade is short where the horizon is: between +1 and
    +24 h it ends at +7 h, and between +24 and +48 h it takes the whole day.
    """
    scored = sorted(recipe_at)
    shares = {hour: {recipe_at[scored[0]]: 1.0} for hour in range(1, scored[0] + 1)}
    for earlier, later in pairwise(scored):
        fade_hours = min(later - earlier, earlier + LEAST_FADE_HOURS)
        for hour in range(earlier + 1, later + 1):
            share = (hour - earlier) / fade_hours
            if share < 1 and recipe_at[earlier] != recipe_at[later]:
                shares[hour] = {recipe_at[earlier]: 1 - share, recipe_at[later]: share}
            else:
                shares[hour] = {recipe_at[later]: 1.0}
    return shares


def _held_out_forecasts(
    dataset: Dataset, ranking: Ranking, entry: Entry, members: Members, weights: dict[str, float], served: list[int]
) -> tuple[pd.DataFrame, list[int]]:
    """Forecasts of the calibration period by models that have not seen it, with observations; and their horizons."""
    if "calibration" in dataset.split.unseen_by_refit:
        anchors = [hour for hour in served if hour in ranking.entries or hour in CURVE_ANCHORS] or served[:1]
        samples = dataset.samples("calibration", anchors)
        observed = observed_table(samples)
        if not len(samples):
            return observed, anchors
        return predictions_table(observed, members.blend(weights, samples.inputs.rows)), anchors
    anchors = sorted(set(ranking.entries).intersection(*(member.job.horizon.hours for member in entry.members)))
    observed = observed_table(dataset.samples("calibration", anchors))
    return averaged([observed.merge(member.validation, on=KEYS) for member in entry.members]), anchors


def _shifts(held_out: pd.DataFrame, horizons: list[int]) -> dict[str, np.ndarray]:
    shifts = {}
    for target in (target for target in WITH_QUANTILES.values() if target.observed in held_out):
        quantiles = held_out.reindex(columns=quantile_columns(target.name)).to_numpy(float)
        missed = misses(quantiles, held_out[target.observed].to_numpy(), target)
        shifts[target.name] = np.stack([fixed_shifts(missed[held_out.horizon == h]) for h in horizons])
    return shifts
