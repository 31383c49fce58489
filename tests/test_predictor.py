from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import small_job, utc
from hypothesis import given, settings
from hypothesis import strategies as st
from tampering import published_later, tampered

from windexp.data.simulated.weather import Simulated
from windexp.data.targets import WIND_SPEED
from windexp.errors import WindexpError
from windexp.models.quantiles import MEDIAN, NORMAL_SCORES, quantile_columns
from windexp.samples.asof import AsOf, Schema
from windexp.samples.dataset import Dataset, observed_table
from windexp.samples.history import History
from windexp.samples.split import Split
from windexp.selection.fitting import fit_job
from windexp.selection.ranking import group_seeds, rank
from windexp.selection.refitting import refit_and_calibrate
from windexp.serving.calibration import RecentErrors
from windexp.serving.request import answer
from windexp.serving.trends import Trends, conditions_of
from windexp.settings import CalibrationSettings, SelectionSettings

SPLIT = Split(
    validation_start="2024-04-01", calibration_start="2024-05-01", test_start="2024-06-01", test_end="2024-12-01"
)
LATE = utc("2024-11-01")
HOURS = ["horizon.hours=[12,24]"]


@pytest.fixture(scope="module")
def tables():
    return Simulated(end="2024-12-01", stations=2).read()


@pytest.fixture(scope="module")
def dataset(tables):
    return Dataset(History(AsOf(tables, Schema.of(tables, 6, 2))), SPLIT)


@pytest.fixture(scope="module")
def ranking(dataset):
    jobs = [small_job(f"model={model}", *HOURS) for model in ("raw", "ridge", "lightgbm")]
    jobs += [small_job("model=mlp", f"seed={seed}", *HOURS) for seed in ("s11", "s23")]
    candidates = group_seeds((job, fit_job(dataset, job)) for job in jobs)
    observed = observed_table(dataset.samples("validation", [12, 24]))
    return rank(candidates, observed, SelectionSettings(metric="mae", blends=True))


@pytest.fixture(scope="module")
def predictor(dataset, ranking):
    return refit_and_calibrate(dataset, ranking, CalibrationSettings(adaptive=True, window_days=20), simulated=True)


def forecast(predictor, tables, times, horizons=(), method="selected", stations=slice(0, 1)):
    issues = tables.stations[["station"]][stations].merge(pd.DataFrame({"issue_time": times}), how="cross")
    return predictor.forecast(tables.observations, tables.forecasts, issues, horizons, [method]).predictions[method]


def assert_same(first, second):
    pd.testing.assert_frame_equal(first, second.reset_index(drop=True), rtol=0, atol=1e-4 / 3.6)


@settings(max_examples=5)
@given(hour=st.integers(0, 500), method=st.sampled_from(["selected", "blend", "raw"]))
def test_a_calibrated_forecast_depends_only_on_its_stated_history(predictor, tables, hour, method):
    issue = LATE + pd.Timedelta(hours=hour)
    since = issue - pd.Timedelta(hours=predictor.history_hours)
    later = published_later(tables, predictor.tables, issue)
    outside = later[0] | (tables.observations.time < since), later[1] | (tables.forecasts.init_time < since)
    # Asking for other issue times too keeps the changed rows from being cropped away.
    times = [utc("2024-06-05"), issue, utc("2024-11-29")]
    among_others = forecast(predictor, tampered(tables, outside, hour), times, method=method, stations=slice(None))
    alone = forecast(predictor, tables, [issue], method=method)
    same = among_others.merge(alone[["station", "issue_time"]].drop_duplicates())
    assert_same(alone.drop(columns="wind_direction"), same.drop(columns="wind_direction"))


def test_the_curve_has_every_hour_and_marks_the_scored_ones(predictor, tables):
    curve = forecast(predictor, tables, [LATE])
    assert curve.horizon.tolist() == list(range(1, 25))
    assert curve.horizon[curve.scored].tolist() == [12, 24]
    assert (np.diff(curve[quantile_columns("wind_speed")], prepend=0) >= 0).all()
    assert (curve.wind_gust >= curve.wind_speed).all()


@pytest.mark.parametrize("hours", ["[1,6,24]", "[1,2,3,4,24]"])
def test_no_step_stands_out_where_the_winner_changes(hours):
    tables = Simulated(end="2024-12-01").read()
    dataset = Dataset(History(AsOf(tables, Schema.of(tables, 6, 0))), SPLIT)
    jobs = [small_job(f"model={model}", f"horizon.hours={hours}") for model in ("persistence", "raw_rescaled")]
    observed = observed_table(dataset.samples("validation", jobs[0].horizon.hours))
    candidates = group_seeds((job, fit_job(dataset, job)) for job in jobs)
    ranking = rank(candidates, observed, SelectionSettings(metric="mae", blends=False))
    assert [ranking.entries[hour][0].family for hour in (1, 24)] == ["persistence", "raw_rescaled"]
    predictor = refit_and_calibrate(
        dataset, ranking, CalibrationSettings(adaptive=False, window_days=20), simulated=True
    )
    curves = forecast(predictor, tables, pd.date_range("2024-06-01", "2024-11-01", freq="11h", tz="UTC"))
    steps = curves.pivot(index="issue_time", columns="horizon", values="wind_speed").diff(axis=1).abs().mean().dropna()
    assert (steps / steps.rolling(3, center=True).median()).max() < 1.25


def test_calibration_leaves_the_raw_forecast_where_it_is(predictor, dataset):
    inputs = dataset.samples("test", [24]).inputs
    raw = predictor.predict(dataset.history, inputs.rows, ["raw"])["raw"]
    assert raw.wind_speed.to_numpy() == pytest.approx(inputs.raw("wind_speed"))


def test_adaptive_bands_recover_when_the_errors_grow(predictor, tables):
    noise = np.random.default_rng(0).normal(0, 2, len(tables.observations)) * (
        tables.observations.time > utc("2024-08-01")
    )
    observations = tables.observations.assign(wind_speed=(tables.observations.wind_speed + noise).abs())
    noisy = type(tables)(observations, tables.forecasts, tables.stations)
    fixed = predictor.model_copy(update={"calibration": CalibrationSettings(adaptive=False, window_days=20)})

    def covered(predictor):
        table = forecast(predictor, noisy, pd.date_range("2024-09-01", "2024-11-25", freq="h", tz="UTC"), [6, 24])
        both = table.merge(observations.dropna(), left_on=["station", "valid_time"], right_on=["station", "time"])
        return both.wind_speed_y.between(both.wind_speed_q10, both.wind_speed_q90).mean()

    assert covered(fixed) < 0.65
    assert 0.74 < covered(predictor) < 0.84


@pytest.mark.parametrize("change", ["light winds stronger", "afternoons windier"])
def test_errors_that_go_with_the_strength_or_the_hour_are_followed(change):
    random, hours = np.random.default_rng(0), np.arange(3000)
    quantiles = random.uniform(1, 9, (len(hours), 1)) + NORMAL_SCORES
    trend = (5 - quantiles[:, MEDIAN]) / 8 if change.startswith("light") else np.sin(2 * np.pi * hours / 24) / 3
    missed = np.tile((trend + random.normal(0, 0.2, len(hours)))[:, None], len(NORMAL_SCORES))
    conditions, until = conditions_of(quantiles, hours, WIND_SPEED), np.array([-1, 1500, 2999])
    # The readings prove faulty before the last issue time, and none had come by the first.
    trends = Trends(RecentErrors(hours, missed, np.full(len(hours), 2500), 1), conditions, until, 1500)
    before, during, after = (trends.shifts(conditions, np.full(len(hours), i), True)[:, MEDIAN] for i in range(3))
    assert np.polyfit(trend, during, 1)[0] == pytest.approx(0.5, abs=0.05)  # as many hours as the prior has
    assert np.abs([before, after]).max() < 1e-6


def test_a_trend_of_ordinary_winds_leaves_a_storm_alone():
    hours = np.arange(1500)
    quantiles = np.random.default_rng(0).uniform(1, 9, (len(hours), 1)) + NORMAL_SCORES
    missed = np.tile((5 - quantiles[:, MEDIAN, None]) / 8, len(NORMAL_SCORES))
    errors = RecentErrors(hours, missed, np.full(len(hours), 9999), 1)
    trends = Trends(errors, conditions_of(quantiles, hours, WIND_SPEED), hours[-1:], 1500)
    asked = conditions_of(np.array([[9], [25]]) + NORMAL_SCORES, np.zeros(2), WIND_SPEED)
    fresh, storm = trends.shifts(asked, np.zeros(2, int), True)[:, MEDIAN]
    assert fresh == pytest.approx(-0.25, abs=0.02) and storm == pytest.approx(0, abs=0.02)


def test_bands_keep_widening_beyond_the_winds_of_training(predictor, tables):
    widths = []
    for added in (12, 24, 36):
        rows, is_storm = tables.forecasts, tables.forecasts.valid_time.between(LATE, LATE + pd.Timedelta(days=2))
        stormy = replace(tables, forecasts=rows.assign(wind_speed=rows.wind_speed + added * is_storm))
        accepting = predictor.with_rulings({"accept": ["2024-10-20/.."]})
        (row,) = forecast(accepting, stormy, [LATE], [12]).itertuples()
        widths.append(row.wind_speed_q90 - row.wind_speed_q10)
    assert widths[2] > 1.2 * widths[1] > 1.4 * widths[0]


def test_the_refit_learns_up_to_the_test_and_none_of_its_own_errors_move_the_bands(predictor, dataset, tables):
    start = SPLIT.hours("test")[0]
    assert start - 24 < dataset.samples("refit", [12]).inputs.rows.valid.max() < start
    fixed = predictor.model_copy(update={"calibration": CalibrationSettings(adaptive=False)})
    assert_same(*(forecast(one, tables, [utc("2024-06-01")]) for one in (predictor, fixed)))


@pytest.mark.parametrize(("noise", "winner"), [(0.4, "blend"), (3.0, "ridge")])
def test_the_blend_wins_unless_it_is_clearly_beaten(ranking, dataset, noise, winner):
    ridge, trees = (ranking.methods[name][24].members[0] for name in ("ridge", "lightgbm"))
    (job, fit), table = trees.fits[0], ridge.validation.copy()
    offset = np.random.default_rng(0).normal(0, noise, len(table) // 100 + 1).repeat(100)[: len(table)]
    table["wind_speed"] += offset
    candidates = group_seeds([*ridge.fits, (job, replace(fit, validation=table))])
    result = rank(candidates, observed_table(dataset.samples("validation", [24])), SelectionSettings())
    assert result.entries[24][0].family == "ridge"
    assert result.methods["selected"][24].family == winner


def test_trees_and_a_network_are_the_default_blend_even_if_another_is_a_hair_ahead(ranking, dataset):
    ridge, trees, network = (ranking.methods[name][24].members[0] for name in ("ridge", "lightgbm", "mlp"))
    observed, table, fits = observed_table(dataset.samples("validation", [24])), ridge.validation, []
    for candidate, noise in ((ridge, 0), (trees, 0.02), (network, 0.03)):
        offset = np.random.default_rng(0).normal(0, noise, len(table) // 100 + 1).repeat(100)[: len(table)]
        job, fit = candidate.fits[0]
        fits.append((job, replace(fit, validation=table.assign(wind_speed=table.wind_speed + offset))))
    result = rank(group_seeds(fits), observed, SelectionSettings())
    assert result.methods["selected"][24].label == "lightgbm + mlp" != result.entries[24][0].label


def test_seeds_are_scored_as_their_ensemble_on_shared_targets(ranking):
    entries = ranking.entries[24]
    assert len({len(entry.validation) for entry in entries}) == 1
    network = next(entry for entry in entries if entry.family == "mlp")
    seeds = [fit.validation.query("horizon == 24").wind_speed.to_numpy() for _, fit in network.members[0].fits]
    assert len(seeds) == 2
    assert network.validation.wind_speed.to_numpy() == pytest.approx(np.mean(seeds, axis=0))


def test_what_cannot_be_forecast_is_refused(predictor, tables):
    with pytest.raises(WindexpError, match="No weather model has a usable run"):
        forecast(predictor, tables, [utc("2030-01-01")])
    with pytest.raises(WindexpError, match=r"no \+99 h"):
        forecast(predictor, tables, [LATE], [99])


def test_a_request_warns_of_observations_under_another_name(predictor, tables):
    renamed = tables.observations.assign(station="my " + tables.observations.station)
    request = {"observations": renamed, "forecasts": tables.forecasts, "issue_times": [LATE]}
    with pytest.warns(UserWarning, match="is silent: it has no observations"):
        answer(predictor, request, [24], [])
