"""From a ranking to a predictor: the comparison set, refitted through validation and calibrated."""

from itertools import pairwise

import numpy as np
import pandas as pd

from windexp.models.base import Forecaster
from windexp.models.calibration import LEARNED_MEDIAN_SHARE, Calibration, CalibrationSettings, fixed_shifts, misses
from windexp.models.predictions import KEYS, SPEEDS, averaged, predictions_table
from windexp.models.predictor import SELECTED, Members, Predictor, Recipe
from windexp.models.quantiles import quantile_columns
from windexp.progress import progress
from windexp.samples.dataset import Dataset, observed_table
from windexp.workflow.fitting import refit_job
from windexp.workflow.ranking import Candidate, Entry, Ranking

# Errors change fastest over the first hours, so the hourly curve is calibrated more densely there.
CURVE_ANCHORS = (1, 3, 6, 12, 24, 48, 72)
LEAST_FADE_HOURS = 5


def freeze(dataset: Dataset, ranking: Ranking, settings: CalibrationSettings, simulated: bool) -> Predictor:
    compared = [entry for entries in ranking.methods.values() for entry in entries.values()]
    candidates = {candidate.key: candidate for entry in compared for candidate in entry.members}
    seeds = {key: _refit(dataset, candidate) for key, candidate in candidates.items()}
    forecasters = {name: forecaster for own in seeds.values() for name, forecaster in own.items()}

    def weights(entry: Entry) -> dict[str, float]:
        keys = sorted(candidate.key for candidate in entry.members)
        return {name: 1 / len(keys) / len(seeds[key]) for key in keys for name in seeds[key]}

    distinct = list({tuple(weights(entry)): weights(entry) for entry in compared}.values())
    methods = {}
    for method, entries in ranking.methods.items():
        recipe_at = {horizon: distinct.index(weights(entry)) for horizon, entry in entries.items()}
        # The raw forecast serves every hour too, so that every issued hour can be verified beside it.
        is_hourly = method in (SELECTED, "raw")
        methods[method] = (
            hourly_shares(recipe_at) if is_hourly else {h: {recipe: 1.0} for h, recipe in recipe_at.items()}
        )

    progress("Calibrating")
    baselines = {name for key, own in seeds.items() if candidates[key].job.model.role == "baseline" for name in own}
    members, recipes = Members(forecasters, dataset.history), []
    for position, option in enumerate(distinct):
        horizons = sorted(
            {h for by_horizon in methods.values() for h, shares in by_horizon.items() if position in shares}
        )
        if dataset.asof.schema.reads_observations:
            anchors = [h for h in horizons if h in ranking.entries or h in CURVE_ANCHORS] or horizons[:1]
            held_out = _calibration_forecasts(dataset, members, option, anchors)
        else:
            # The refit has seen every station but the test's. The turns of the cross-validation had not.
            own = [candidates[key] for key in seeds if seeds[key].keys() & option.keys()]
            anchors = sorted(set(ranking.entries).intersection(*(c.job.horizon.hours for c in own)))
            targets = observed_table(dataset.samples("calibration", anchors))
            held_out = averaged([targets.merge(candidate.validation, on=KEYS) for candidate in own])
        share = 0 if set(option) <= baselines else LEARNED_MEDIAN_SHARE
        calibration = Calibration(horizons=anchors, median_share=share, shifts=_shifts(held_out, anchors))
        recipes.append(Recipe(weights=option, calibration=calibration))
    return Predictor(
        simulated=simulated,
        tables=dataset.asof.schema,
        stations=dataset.asof.stations.reset_index().to_dict("records"),
        scored_horizons=list(ranking.entries),
        fitted_until=dataset.split.hours("refit")[1],
        calibration=settings.model_copy(
            update={"adaptive": settings.adaptive and dataset.asof.schema.reads_observations}
        ),
        members={name: forecaster.save() for name, forecaster in forecasters.items()},
        recipes=recipes,
        methods=methods,
    )


def hourly_shares(recipe_at: dict[int, int]) -> dict[int, dict[int, float]]:
    """For every hour up to the last scored one, the share of each recipe. One winner fades into the next.

    What wins at +1 h is of little use half a day later, so a fade is short where the horizon is: between +1 and
    +24 h it ends at +7 h, and between +24 and +48 h it takes the whole day.
    """
    scored = sorted(recipe_at)
    shares = {hour: {recipe_at[scored[0]]: 1.0} for hour in range(1, scored[0] + 1)}
    for earlier, later in pairwise(scored):
        fade_hours = min(later - earlier, earlier + LEAST_FADE_HOURS)
        for hour in range(earlier + 1, later + 1):
            share = (hour - earlier) / fade_hours
            is_fading = share < 1 and recipe_at[earlier] != recipe_at[later]
            shares[hour] = (
                {recipe_at[earlier]: 1 - share, recipe_at[later]: share} if is_fading else {recipe_at[later]: 1.0}
            )
    return shares


def _refit(dataset: Dataset, candidate: Candidate) -> dict[str, Forecaster]:
    fits = candidate.fits if candidate.job.model.forecaster_class.uses_seed else candidate.fits[:1]
    return {f"{job.name}-{candidate.key}": refit_job(dataset, job, fit) for job, fit in fits}


def _calibration_forecasts(
    dataset: Dataset, members: Members, weights: dict[str, float], horizons: list[int]
) -> pd.DataFrame:
    samples = dataset.samples("calibration", horizons)
    observed = observed_table(samples)
    return predictions_table(observed, members.blend(weights, samples.inputs.rows)) if len(samples) else observed


def _shifts(held_out: pd.DataFrame, horizons: list[int]) -> dict[str, np.ndarray]:
    shifts = {}
    for target in (target for target in SPEEDS if f"observed_{target}" in held_out):
        quantiles = held_out.reindex(columns=quantile_columns(target)).to_numpy(float)
        missed = misses(quantiles, held_out[f"observed_{target}"].to_numpy())
        shifts[target] = np.stack([fixed_shifts(missed[held_out.horizon == h]) for h in horizons])
    return shifts
