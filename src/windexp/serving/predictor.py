"""The selected model and its comparison set, refitted and calibrated: plain data that turns rows into forecasts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict

from windexp.data.ensembles import summarised
from windexp.data.hours import HOUR, hour_of
from windexp.data.quality.left_out import LeftOut
from windexp.data.tables import Tables
from windexp.data.targets import WITH_QUANTILES
from windexp.data.turbine import TurbineCurve
from windexp.errors import WindexpError
from windexp.models.base import Forecaster, Quantiles, interpolation_weights, physical
from windexp.models.methods import SELECTED
from windexp.samples.asof import AsOf, Schema
from windexp.samples.features import fleet_of
from windexp.samples.history import History
from windexp.samples.horizons import nearest
from windexp.samples.inputs import Inputs, feature_history_hours
from windexp.samples.rows import Rows
from windexp.serving.calibration import Calibration, RecentErrors, adapted_shifts
from windexp.serving.dependence import Dependence
from windexp.serving.input_checks import check_level, input_notes, quality_notes
from windexp.serving.predictions import predictions_table, with_turbine_power
from windexp.serving.scenarios import Draws, draw, with_turbine_draws
from windexp.serving.trends import Trends, conditions_of
from windexp.settings import CalibrationSettings

FORMAT = 2
# Errors persist for hours, so those of every few hours show them as well as all do, and far sooner.
RECENT_ERRORS_EVERY = 3


class Forecasts(NamedTuple):
    predictions: dict[str, pd.DataFrame]  # by method
    notes: list[str]  # on the inputs at the last issue time
    left_out: LeftOut  # of all the history that was read


class Recipe(BaseModel):
    """A weighted mean of members' quantiles, and its calibration."""

    weights: dict[str, float]
    calibration: Calibration


class Members:
    """Predictions of fitted forecasters. Recipes that share a member or their rows share the work."""

    def __init__(self, forecasters: dict[str, Forecaster], history: History) -> None:
        inputs = lru_cache(maxsize=2)(lambda codes: Inputs(history, Rows.from_codes(np.frombuffer(codes, np.int64))))
        self._predict = lru_cache(maxsize=8)(lambda member, codes: forecasters[member].predict(inputs(codes)))
        self.history = history

    def blend(self, weights: dict[str, float], rows: Rows) -> Quantiles:
        chunks = []
        for piece in Inputs(self.history, rows).pieces():
            parts = [(weight, self._predict(member, piece.rows.codes.tobytes())) for member, weight in weights.items()]
            chunks.append({target: sum(weight * part[target] for weight, part in parts) for target in parts[0][1]})
        return {target: np.concatenate([chunk[target] for chunk in chunks]) for target in chunks[0]}


class Predictor(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="constants")

    format: int = FORMAT
    simulated: bool
    tables: Schema
    stations: list[dict[str, Any]]
    scored_horizons: list[int]
    local_timezone: str | None = None  # of the site's files: a time without a zone is then ambiguous
    turbine_curve: TurbineCurve | None = None
    fitted_until: int  # errors of earlier issue hours are training errors, and would make the bands too narrow
    calibration: CalibrationSettings
    members: dict[str, dict[str, Any]]
    recipes: list[Recipe]
    methods: dict[str, dict[int, dict[int, float]]]  # by method and horizon: each recipe's share, by its position
    dependence: Dependence = Dependence()  # of the selected model's errors

    @property
    def horizons(self) -> list[int]:
        return sorted(self.methods[SELECTED])

    @property
    def history_hours(self) -> int:
        """Observations and runs from longer before the issue time than this never change a forecast."""
        recent_errors = self.calibration.window_hours + self.horizons[-1] + int(self.tables.observation_delay_hours) + 1
        return feature_history_hours(self.tables) + (recent_errors if self.calibration.adaptive else 0)

    @cached_property
    def forecasters(self) -> dict[str, Forecaster]:
        return {name: Forecaster.load(saved) for name, saved in self.members.items()}

    def member_weights(self, method: str, scored_horizon: int) -> dict[str, float]:
        (recipe,) = self.methods[method][scored_horizon]
        return self.recipes[recipe].weights

    def with_rulings(self, rulings: Mapping[str, list[str]]) -> Predictor:
        quality = self.tables.quality.with_rulings(rulings)
        if quality == self.tables.quality:
            return self
        return self.model_copy(update={"tables": self.tables.model_copy(update={"quality": quality})})

    def forecast(
        self,
        observations: pd.DataFrame,
        forecasts: pd.DataFrame,
        issues: pd.DataFrame,
        horizons: Sequence[int] = (),
        methods: Sequence[str] = (SELECTED,),
        places: pd.DataFrame | None = None,
    ) -> Forecasts:
        """Each method's predictions table, from checked tables. Hours that no published run reaches are left out.

        `places` is a stations table to use in place of the model's own.
        """
        if unknown := sorted(set(horizons) - set(self.horizons)):
            raise WindexpError(f"The model has no +{unknown[0]} h. Ask for horizons up to {self.horizons[-1]}.")
        tables, last = self._needed_rows(observations, forecasts, issues, places), issues.issue_time.max()
        history = History(AsOf(tables, self.tables, until=hour_of(last)))
        quality = history.asof.quality
        asked = history.asof.rows_of(issues.assign(horizon=0))
        rows = Rows.from_codes(np.unique(Rows.product(asked.station, asked.issue, horizons or self.horizons).codes))
        rows = rows[Inputs(history, rows).has_run]
        if not len(rows):
            if bad_runs := quality_notes(replace(quality, sensor_faults=[]), last, self.tables.delay_hours, 0):
                raise WindexpError(
                    f"No trusted run is left for {last:%Y-%m-%d %H:%M} UTC. {' '.join(bad_runs)} Mend the feed or, if "
                    "those runs are right, put their dates in site.accept."
                )
            raise WindexpError(self._why_no_run(forecasts, issues.issue_time.min()))
        check_level(tables, self.tables, quality, last)
        left_out = LeftOut.of(
            quality, {*tables.stations.station, *tables.forecasts.station.unique()}, 0, hour_of(last) + 1
        )
        return Forecasts(
            self.predict(history, rows, methods), input_notes(tables, self.tables, quality, last), left_out
        )

    def draws(self, predictions: pd.DataFrame, count: int, seed: int) -> Draws:
        """Scenarios for the rows of a predictions table of the selected model."""
        return with_turbine_draws(
            draw(predictions, self.dependence, self.horizons[-1], count, seed), self.turbine_curve
        )

    def _why_no_run(self, forecasts: pd.DataFrame, issue_time: pd.Timestamp) -> str:
        known = forecasts[forecasts.model.isin(self.tables.weather_models)]
        if known.empty and len(forecasts):
            return (
                f"The forecasts are of {', '.join(forecasts.model.unique()[:5])}, but the model was trained on "
                f"{', '.join(self.tables.weather_models)}. Name the weather models as in training."
            )
        newest = f" The newest run is of {known.init_time.max():%Y-%m-%d %H:%M} UTC." if len(known) else ""
        return (
            f"No weather model has a usable run for the issue time {issue_time:%Y-%m-%d %H:%M} UTC.{newest} Choose "
            f"another issue_time, or supply a run that reaches past it and started {self.tables.delay_hours:g} h or "
            "more before it."
        )

    def history(self, observations: pd.DataFrame, forecasts: pd.DataFrame, issues: pd.DataFrame) -> History:
        tables = self._needed_rows(observations, forecasts, issues)
        return History(AsOf(tables, self.tables, until=hour_of(issues.issue_time.max())))

    def _needed_rows(
        self,
        observations: pd.DataFrame,
        forecasts: pd.DataFrame,
        issues: pd.DataFrame,
        places: pd.DataFrame | None = None,
    ) -> Tables:
        stations = pd.DataFrame(self.stations) if places is None else places
        if unknown := sorted(set(issues.station) - set(stations.station)):
            raise WindexpError(
                f"The model was not trained for the station {unknown[0]}. It knows {', '.join(stations.station[:5])}."
            )
        if not fleet_of(self.tables):  # otherwise each station's inputs include the others' forecasts
            stations = stations[stations.station.isin(issues.station)]
        last = issues.issue_time.max()
        first = issues.issue_time.min().floor("h") - self.history_hours * HOUR
        recent = Tables(observations, forecasts, stations).between(first, last)
        observations, forecasts = recent.observations, recent.forecasts
        observations = observations[observations.station.isin(stations.station) & self.tables.reads_observations]
        forecasts = forecasts[forecasts.station.isin(stations.get("forecast_station", stations.station))]
        return Tables(observations, summarised(forecasts), stations)

    def predict(self, history: History, rows: Rows, methods: Sequence[str]) -> dict[str, pd.DataFrame]:
        members = Members(self.forecasters, history)
        parts: dict[str, list[pd.DataFrame]] = {method: [] for method in methods}
        # Adaptive calibration follows one station's errors at a time.
        starts = np.flatnonzero(np.diff(rows.station)) + 1 if self.calibration.adaptive else np.empty(0, int)
        for indices in np.split(np.arange(len(rows)), starts):
            for method in methods:
                served = rows[indices][np.isin(rows.horizon[indices], list(self.methods[method]))]
                if len(served):
                    quantiles = self._mixed(self.methods[method], members, served)
                    parts[method].append(predictions_table(Inputs(history, served), quantiles))
        return {method: self._finished(history, tables) for method, tables in parts.items() if tables}

    def _mixed(self, shares: dict[int, dict[int, float]], members: Members, rows: Rows) -> Quantiles:
        """The calibrated recipes, each with its share at the row's horizon."""
        result: Quantiles = {}
        for recipe, share in pd.DataFrame(shares).T.fillna(0).loc[rows.horizon].items():
            if (used := share.to_numpy() > 0).any():
                for target, values in self._calibrated(self.recipes[recipe], members, rows[used]).items():
                    total = result.setdefault(target, np.zeros((len(rows), values.shape[1])))
                    total[used] += share.to_numpy()[used, None] * values
        return result

    def _finished(self, history: History, parts: list[pd.DataFrame]) -> pd.DataFrame:
        table = pd.concat(parts).sort_values(["station", "issue_time", "horizon"], ignore_index=True)
        scored = table.horizon.isin(self.scored_horizons) & self.tables.schedule.covers(history.asof.rows_of(table))
        return with_turbine_power(table, self.turbine_curve).assign(scored=scored, simulated=self.simulated)

    def _calibrated(self, recipe: Recipe, members: Members, rows: Rows) -> Quantiles:
        """Between calibrated horizons the shifts are interpolated."""
        asof, anchors = members.history.asof, recipe.calibration.horizons
        shares, median_share = interpolation_weights(anchors, rows.horizon).T, recipe.calibration.median_share
        used = np.flatnonzero(shares.any(axis=1))
        until, issue_of_row = np.unique(asof.newest_observed_hour(rows.issue), return_inverse=True)
        verified = self._verified_rows(members.history, rows.station[0], until, anchors, used)
        codes = np.union1d(rows.codes, verified.codes)
        predicted = members.blend(recipe.weights, Rows.from_codes(codes))
        result = {target: values[np.searchsorted(codes, rows.codes)] for target, values in predicted.items()}
        anchor, hours_each = (
            nearest(anchors, verified.horizon),
            1 if self.tables.schedule.times else RECENT_ERRORS_EVERY,
        )
        for name, fitted in recipe.calibration.shifts.items():
            target, window, moves_median = WITH_QUANTILES[name], self.calibration.window_hours, median_share > 0
            quantiles = fitted.widened(result[name])
            earlier = fitted.widened(predicted[name][np.searchsorted(codes, verified.codes)])
            observed, expiry = asof.verified(name, verified.station, verified.valid)
            missed = fitted.misses(earlier, observed, target)
            now, then = conditions_of(quantiles, rows.valid, target), conditions_of(earlier, verified.valid, target)
            total, trends = np.zeros_like(quantiles), np.zeros_like(quantiles)
            for index in used:
                near, shifts, share = anchor == index, fitted.by_horizon[index], shares[index][:, None]
                if near.any():
                    errors = RecentErrors(verified.valid[near], missed[near], expiry[near], hours_each)
                    shifts = adapted_shifts(shifts, errors, until, window)[issue_of_row]
                    trends += share * Trends(errors, then[near], until, window).shifts(now, issue_of_row, moves_median)
                total += share * shifts
            result[name] = fitted.applied(quantiles, total, trends, median_share, target)
        return physical(result)

    def _verified_rows(
        self, history: History, station: int, until: np.ndarray, anchors: list[int], used: np.ndarray
    ) -> Rows:
        """Earlier forecasts near the used anchors, whose target lies in the window that ends at an hour in `until`."""
        window, schedule = self.calibration.window_hours, self.tables.schedule
        if not window:
            return Rows.from_codes(np.empty(0, np.int64))
        issues = np.arange(max(until[0] - window - anchors[-1], self.fitted_until), until[-1])
        issues = issues[schedule.is_issue(issues)]
        # With few issue times, the hours around an anchor make up the numbers.
        hours = np.arange(1, anchors[-1] + 1) if schedule.times else np.array(anchors)
        rows = Rows.product(np.full(len(issues), station), issues, hours[np.isin(nearest(anchors, hours), used)])
        if not schedule.times:  # the hours of the day take turns
            rows = rows[(rows.valid + rows.valid // 24) % RECENT_ERRORS_EVERY == 0]
        rows = rows[rows.valid <= until[-1]]
        rows = rows[until[np.searchsorted(until, rows.valid)] - rows.valid < window]
        rows = rows[~np.isnan(history.asof.verified(self.tables.target.name, rows.station, rows.valid)[0])]
        return rows[Inputs(history, rows).has_run]
