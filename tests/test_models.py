"""The contract that every model, and every strategy of it, must meet."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import SPLIT, small_job, utc
from hypothesis import given, settings
from hypothesis import strategies as st
from tampering import published_later, tampered

from windexp.api.composing import Overrides
from windexp.data.hours import to_times
from windexp.data.simulated.weather import Simulated
from windexp.errors import WindexpError
from windexp.models.base import Forecaster, Training
from windexp.models.quantiles import MEDIAN
from windexp.samples.asof import AsOf, Schema
from windexp.samples.dataset import Dataset
from windexp.samples.history import History
from windexp.samples.inputs import Inputs
from windexp.samples.rows import Rows
from windexp.selection.fitting import fit_job, refit_job

CASES = [f"model={name}" for name in Overrides().options("model")] + [
    "model=lightgbm model.strategy=direct",
    "model=lightgbm model.strategy=recursive",
    "model=mlp model.strategy=direct",
    "model=mlp model.strategy=recursive",
    "model=mlp model.strategy=multi_output",
    "model=bigru_attention model.strategy=multi_output",
    "model=bilstm model.strategy=direct",
    "model=terrain model.strategy=direct",
]


def fitted(dataset, job):
    forecaster, training = job.build(), Training()
    horizons = forecaster.training_horizons(job.horizon)
    forecaster.fit(dataset.samples("train", horizons), dataset.samples("validation", horizons), training)
    return forecaster, training


@pytest.fixture(scope="module")
def tables(tables, hills):
    """The short site, given some terrain."""
    return replace(tables, stations=hills.stations[:1].assign(station=tables.stations.station))


@pytest.fixture(scope="module")
def dataset(tables):
    return Dataset(History(AsOf(tables, Schema.of(tables, 6, 2))), SPLIT)


@pytest.fixture(scope="module", params=CASES)
def case(request, dataset):
    job = small_job(*request.param.split(), "horizon.hours=[24,48]", "horizon.train=scored", "seed=s0")
    return job, *fitted(dataset, job)


def assert_same(first, second, tolerance=0.0):
    assert first.keys() == second.keys()
    for target in first:
        assert np.isfinite(first[target]).all()
        np.testing.assert_allclose(first[target], second[target], rtol=0, atol=tolerance)


@settings(max_examples=4)
@given(hour=st.integers(0, 600), seed=st.integers(0, 99))
def test_nothing_published_after_the_issue_time_changes_the_forecast(case, tables, dataset, hour, seed):
    issue, schema = SPLIT.hours("test")[0] + hour, dataset.asof.schema
    changed = tampered(tables, published_later(tables, schema, to_times([issue])[0]), seed)
    rows = Rows.product(np.array([0]), np.array([issue]), [24, 48])
    before, after = (Inputs(history, rows) for history in (dataset.history, History(AsOf(changed, schema, issue))))
    assert_same(case[1].predict(before), case[1].predict(after))


def test_the_same_seed_gives_the_same_model_whatever_follows_validation(case, tables, dataset):
    later = tables.observations.time >= SPLIT.calibration_start, tables.forecasts.init_time >= SPLIT.calibration_start
    other = Dataset(History(AsOf(tampered(tables, later, 0), dataset.asof.schema)), SPLIT)
    assert json.dumps(fitted(other, case[0])[0].save()) == json.dumps(case[1].save())


def test_an_hour_that_was_not_trained_on_is_forecast_as_well_as_its_neighbours(case, dataset):
    samples = dataset.samples("calibration", [3, 23, 24, 36])
    predicted = case[1].predict(samples.inputs)["wind_speed"][:, MEDIAN]
    errors = pd.Series(np.abs(predicted - samples.targets["wind_speed"])).groupby(samples.inputs.rows.horizon).mean()
    assert errors.max() < 1.3 * errors[24]


def test_quantiles_are_ordered_and_physical_at_any_level(case, dataset):
    inputs = dataset.samples("calibration", [24, 48]).inputs
    predicted = case[1].predict(inputs, [0.001, 0.25, 0.5, 0.75, 0.999])
    assert set(predicted) == {"wind_speed", "wind_gust", "wind_east", "wind_north"}
    assert all(values.shape == (len(inputs), 5) and (np.diff(values) >= -1e-9).all() for values in predicted.values())
    assert (predicted["wind_speed"] >= 0).all() and (predicted["wind_gust"] >= predicted["wind_speed"]).all()
    assert predicted["wind_speed"][:, 2] == pytest.approx(case[1].predict(inputs)["wind_speed"][:, MEDIAN])


def test_it_survives_json_and_answers_one_row_as_it_answers_many(case, dataset):
    inputs = dataset.samples("calibration", [24, 48]).inputs
    loaded = Forecaster.load(json.loads(json.dumps(case[1].save())))
    many = {target: values[77:78] for target, values in case[1].predict(inputs).items()}
    assert_same(many, loaded.predict(inputs.at(inputs.rows[77:78])), 1e-4 / 3.6)


def test_it_forecasts_with_a_silent_station_and_one_weather_model(case, tables, dataset):
    issue = SPLIT.hours("test")[0]
    left = type(tables)(tables.observations.head(0), tables.forecasts.query("model == 'sim_a'"), tables.stations)
    inputs = Inputs(
        History(AsOf(left, dataset.asof.schema, issue)), Rows.product(np.array([0]), np.array([issue]), [24])
    )
    assert 0 <= case[1].predict(inputs)["wind_speed"][0, MEDIAN] < 25


@pytest.mark.parametrize("model", ["ridge", "lightgbm", "mlp", "emos", "raw_rescaled", "bigru"])
def test_learned_models_beat_the_raw_forecast_after_a_refit(dataset, model):
    job = small_job(f"model={model}", "horizon=24h")
    if "max_epochs" in job.model.settings:
        job = job.model_copy(update={"model": job.model.with_settings({"max_epochs": 12})})
    samples = dataset.samples("calibration", [24])
    predicted = refit_job(dataset, job, fit_job(dataset, job)).predict(samples.inputs)["wind_speed"][:, MEDIAN]
    errors = [
        np.abs(speed - samples.targets["wind_speed"]).mean() for speed in (predicted, samples.inputs.raw("wind_speed"))
    ]
    assert errors[0] < 0.9 * errors[1]


@pytest.mark.parametrize("model", ["lightgbm", "mlp"])
def test_seeds_differ_and_a_refit_keeps_the_frozen_size(dataset, model):
    jobs = [small_job(f"model={model}", "horizon=24h", f"seed={seed}") for seed in ("s0", "s11")]
    fits = [fit_job(dataset, job) for job in jobs]
    assert not fits[0].validation.equals(fits[1].validation)
    sizes = [dict.fromkeys(fits[0].iterations, size) for size in (1, 1, 2)]
    saved = [json.dumps(refit_job(dataset, jobs[0], replace(fits[0], iterations=size)).save()) for size in sizes]
    assert saved[0] == saved[1] != saved[2]


def test_a_refit_reads_only_the_inputs_that_were_validated():
    tables = Simulated(start="2022-01-01", end="2024-08-01").read()
    forecasts = tables.forecasts.query("model == 'sim_a'")
    tables = replace(
        tables, forecasts=forecasts.assign(pressure=forecasts.pressure.where(forecasts.init_time > "2024-01-01T00:00Z"))
    )
    split = SPLIT.model_copy(update={"validation_start": utc("2023-12-01")})
    dataset, job = (
        Dataset(History(AsOf(tables, Schema.of(tables, 6, 0))), split),
        small_job("model=ridge", "horizon=24h"),
    )
    columns = refit_job(dataset, job, fit_job(dataset, job)).parts_["all"].columns
    assert "forecast:temperature" in columns and not {"year_sin", "forecast:pressure"} & set(columns)


def test_leaving_out_an_input_that_does_not_exist_is_refused(dataset):
    with pytest.raises(WindexpError, match="names forecast:presure"):
        fit_job(dataset, small_job("model=ridge", "horizon=24h", "model.without=[terrain,forecast:presure]"))


@pytest.mark.parametrize(("model", "reads_it"), [("bigru", True), ("sequence_control", False)])
def test_only_the_control_ignores_the_sequence(dataset, tables, model, reads_it):
    forecaster, _ = fitted(dataset, small_job(f"model={model}", "horizon=24h"))
    inputs = dataset.samples("calibration", [24]).inputs
    other = History(dataset.asof)
    other.channels = dataset.history.channels[:, ::-1]
    first, second = (
        forecaster.predict(Inputs(history, inputs.rows))["wind_speed"] for history in (dataset.history, other)
    )
    assert np.array_equal(first, second) != reads_it


def test_the_horizon_as_a_feature_serves_horizons_that_it_never_saw(dataset):
    job = small_job("model=mlp", "horizon.hours=[24,36]", "horizon.train=[24,48]")
    assert job.build().training_horizons(job.horizon) == [24, 48]
    assert set(fit_job(dataset, job).validation.horizon) == {24, 36}


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("model=lightgbm model.strategy=multi_output", "no multi_output strategy"),
        ("model=bigru model.strategy=recursive", "no recursive strategy"),
        ("model.strategy=recursive model.step_hours=7", "do not reach"),
        ("model.strategy=direct horizon.train=[24]", "without training on it"),
    ],
)
def test_a_strategy_that_cannot_work_is_refused(overrides, message):
    with pytest.raises(WindexpError, match=message):
        small_job(*overrides.split()).build()


@pytest.mark.parametrize("model", ["ridge", "lightgbm", "mlp"])
def test_a_learned_model_beats_persistence_in_the_first_hours(dataset, model):
    samples, errors = dataset.samples("test", [1, 3, 6]), {}
    for name in (model, "persistence"):
        job = small_job(f"model={name}", "horizon.hours=[1,3,6,24,48,72]")
        median = refit_job(dataset, job, fit_job(dataset, job)).predict(samples.inputs)["wind_speed"][:, MEDIAN]
        errors[name] = (
            pd.Series(median - samples.targets["wind_speed"]).abs().groupby(samples.inputs.rows.horizon).mean()
        )
    assert (errors[model] < errors["persistence"]).all()
