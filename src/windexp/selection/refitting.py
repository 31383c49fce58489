"""From a ranking to a predictor: the comparison set, refitted on all before the test, and calibrated."""

from functools import reduce
from itertools import pairwise

import numpy as np
import pandas as pd

from windexp.data.targets import WITH_QUANTILES
from windexp.data.turbine import TurbineCurve
from windexp.models.base import Forecaster
from windexp.models.methods import RAW, SELECTED
from windexp.models.quantiles import quantile_columns
from windexp.progress import progress
from windexp.samples.dataset import Dataset
from windexp.samples.horizons import curve_anchors, nearest
from windexp.selection.fitting import refit_job
from windexp.selection.ranking import Candidate, Entry, Ranking
from windexp.serving.calibration import LEARNED_MEDIAN_SHARE, Calibration, HeldOutErrors, Shifts
from windexp.serving.dependence import Dependence, observed_levels
from windexp.serving.predictions import KEYS, averaged
from windexp.serving.predictor import Predictor, Recipe
from windexp.settings import CalibrationSettings

LEAST_FADE_HOURS = 5

Shares = dict[int, dict[int, float]]  # by horizon: the share of each recipe, by its position


def refit_and_calibrate(
    dataset: Dataset,
    ranking: Ranking,
    settings: CalibrationSettings,
    simulated: bool,
    local_timezone: str | None = None,
    turbine_curve: TurbineCurve | None = None,
) -> Predictor:
    entries = {entry.key: entry for by_horizon in ranking.methods.values() for entry in by_horizon.values()}
    refitted = {candidate.key: _refit(dataset, candidate) for candidate in ranking.candidates}
    forecasters = {name: forecaster for seeds in refitted.values() for name, forecaster in seeds.items()}
    shares = _shares_by_method(ranking, list(entries))

    progress("Calibrating")
    is_adaptive = settings.adaptive and dataset.asof.schema.reads_observations
    recipes = [
        Recipe(
            weights={name: 1 / len(entry.key) / len(refitted[key]) for key in entry.key for name in refitted[key]},
            calibration=_calibration(dataset, entry, is_adaptive),
        )
        for entry in entries.values()
    ]
    return Predictor(
        simulated=simulated,
        tables=dataset.asof.schema,
        stations=dataset.asof.stations.reset_index().to_dict("records"),
        scored_horizons=ranking.horizons,
        local_timezone=local_timezone,
        turbine_curve=turbine_curve,
        fitted_until=dataset.split.hours("refit")[1],
        calibration=settings.model_copy(update={"adaptive": is_adaptive}),
        members={name: forecaster.save() for name, forecaster in forecasters.items()},
        recipes=recipes,
        methods=shares,
        # A record that is too short to hold any of it out has only training errors.
        dependence=Dependence() if dataset.is_short else _dependence(dataset, ranking.methods[SELECTED]),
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


def _held_out(entry: Entry) -> pd.DataFrame:
    """The forecasts of the models that were validated. The errors of the refit would be training errors."""
    keys = reduce(pd.merge, [member.held_out[KEYS] for member in entry.members])
    return averaged([keys.merge(member.held_out) for member in entry.members])


def _dependence(dataset: Dataset, winners: dict[int, Entry]) -> Dependence:
    scored, parts = sorted(winners), []
    for key, entry in {entry.key: entry for entry in winners.values()}.items():
        has_won, table = np.array([winners[horizon].key == key for horizon in scored]), _held_out(entry)
        parts.append(table[has_won[nearest(scored, table.horizon.to_numpy())]])
    table, asof = pd.concat(parts).drop_duplicates(KEYS), dataset.asof
    rows = asof.rows_of(table)
    levels = {
        name: observed_levels(
            table[quantile_columns(name)].to_numpy() / asof.scale[rows.station, None],
            asof.truth(name, rows.station, rows.valid),
        )
        for name in dataset.targets
        if name in WITH_QUANTILES
    }
    return Dependence.fitted(rows, levels, asof.stations.index)


def _calibration(dataset: Dataset, entry: Entry, is_adaptive: bool) -> Calibration:
    table = _held_out(entry)
    rows = dataset.asof.rows_of(table)
    scored = sorted(set.intersection(*(set(member.job.horizon.hours) for member in entry.members)))
    known = set(rows.horizon.tolist())
    horizons = [hour for hour in curve_anchors(scored) if hour in known] or scored[:1]
    is_baseline = all(member.job.model.role == "baseline" for member in entry.members)
    repeats = len(rows) / len(np.unique(rows.issue_codes + rows.horizon))
    shifts = {}
    for target in (WITH_QUANTILES[name] for name in dataset.targets if name in WITH_QUANTILES):
        quantiles = table[quantile_columns(target.name)].to_numpy() / dataset.asof.scale[rows.station, None]
        errors = HeldOutErrors(
            quantiles, dataset.asof.truth(target.name, rows.station, rows.valid), rows.horizon, repeats
        )
        fitted = Shifts.fitted(errors, horizons, target, is_refitted=not is_baseline)
        shifts[target.name] = fitted.before_recent_errors() if is_adaptive else fitted
    return Calibration(horizons=horizons, median_share=0 if is_baseline else LEARNED_MEDIAN_SHARE, shifts=shifts)
