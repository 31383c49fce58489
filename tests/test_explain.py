"""On a site whose wind is set by the forecast's pressure, and not at all by its temperature."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import LIGHT, SITE, Project, dates

MODELS = ["selected", "bigru", "lightgbm", "mlp", "ridge"]


@pytest.fixture(scope="module")
def done(tmp_path_factory, empty_store, tables):
    hours = pd.date_range("2024-01-01", "2024-08-10", freq="3h", tz="UTC")
    pressure = pd.Series(np.random.default_rng(0).uniform(0, 1, len(hours)), hours).resample("h").interpolate()
    forecasts = tables.forecasts.query("model == 'sim_a'")
    forecasts = forecasts.assign(pressure=1000 + 30 * forecasts.valid_time.map(pressure))
    observations = tables.observations.assign(wind_speed=1 + 12 * tables.observations.time.map(pressure))
    project = Project(
        tmp_path_factory.mktemp("explain"), replace(tables, observations=observations, forecasts=forecasts), empty_store
    )
    sweep = "sweep=['model=ridge,mlp','model=lightgbm model.strategy=recursive','model=bigru model.units=4']"
    project.run("study", *LIGHT, *dates(), sweep, "model.max_trees=150", "model.max_epochs=8", "evaluate=false")
    project.run("explain", *SITE, "explain.samples=300", "issue_time=2024-07-25T06:00Z")
    return project


@pytest.mark.parametrize("method", MODELS)
def test_the_driving_input_stands_out_and_the_irrelevant_one_does_not(done, method):
    table = pd.DataFrame(done.output("explain.json")["importance"]).query("method == @method")
    assert set(table.target) == {"wind_speed", "wind_east", "wind_north"}
    speed = table[table.target == "wind_speed"].set_index("group")
    assert speed.growth.idxmax() == speed["shift"].idxmax() == "forecast pressure"
    assert speed.low["forecast pressure"] > 8 * abs(speed.growth["forecast temperature"])


def test_contributions_add_up_to_the_forecast_that_is_issued(done):
    record = done.output("explain.json")
    assert [one["method"] for one in record["decisions"]] == MODELS
    for one in record["decisions"]:
        assert one["base"] + sum(one["contributions"].values()) == pytest.approx(one["prediction"], abs=1e-4)
    done.run("forecast", *SITE, "issue_time=2024-07-25T06:00Z")
    issued = done.output("forecast.csv").query("horizon == 24").wind_speed.item()
    assert record["decisions"][0]["prediction"] == pytest.approx(issued, abs=1e-4)


def test_it_shows_no_test_sample_until_the_test_is_open(done):
    assert done.output("explain.json")["period"] == "validation"
    assert done.output("explain.html").count("<img") == 7
    done.run("evaluate", *SITE)
    done.run("explain", *SITE, "model=ridge,raw", "explain.samples=100", "output=later")
    assert done.output("explain.json", "later")["period"] == "test"


def test_bad_requests_are_named(done):
    assert "no model bilstm" in done.refused("explain", *SITE, "model=bilstm")
    assert "explain.horizon to one of [24]" in done.refused("explain", *SITE, "explain.horizon=5")
    assert "needs a station's own observations" in done.refused("downscale", *SITE, "downscale.bbox=[4,45,4.1,45.1]")
