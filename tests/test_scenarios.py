import tarfile

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, SITE, Project, utc

import windexp
from windexp import WindexpError
from windexp.data.simulated.farm import SimulatedFarms
from windexp.models.quantiles import LEVELS, NORMAL_SCORES, quantile_columns
from windexp.samples.rows import Rows
from windexp.serving.dependence import Dependence, observed_levels
from windexp.serving.scenarios import draw
from windexp.serving.totals import total_power

ISSUE = utc("2024-07-25 06:00")
PAIR = Dependence(loadings={"a": [0.8], "b": [0.75]}, with_gust=0.7)


def predictions(stations="ab", issue=ISSUE, **variables):
    """Normal forecasts for 24 hours, from each variable's mean and spread."""
    table = pd.MultiIndex.from_product([list(stations), range(1, 25)], names=["station", "horizon"]).to_frame(False)
    table = table.assign(issue_time=issue, valid_time=issue + pd.to_timedelta(table.horizon, "h"))
    for name, (mean, spread) in (variables or {"wind_speed": (10, 1), "wind_gust": (20, 2)}).items():
        quantiles = np.clip(mean + spread * NORMAL_SCORES, 0, 7.3 if name == "power" else None)
        table = table.assign(**{name: mean}, **dict(zip(quantile_columns(name), quantiles, strict=True)))
    return table.assign(capacity=7.3, scored=True, simulated=True)


def correlation(first, second):
    return np.corrcoef(first, second)[0, 1]


def test_scenarios_have_the_forecasts_quantiles_and_the_stated_correlations():
    table = predictions()
    speed, gust = draw(table, PAIR, 24, 4000, 0).values()
    assert pytest.approx(table[quantile_columns("wind_speed")], abs=0.01) == np.quantile(speed, LEVELS, axis=1).T
    assert [correlation(speed[2], speed[2 + lag]) for lag in (1, 6)] == pytest.approx(
        PAIR.by_lag(np.array([1, 6])), abs=0.04
    )
    assert correlation(speed[5], speed[24 + 5]) == pytest.approx(0.6, abs=0.04)
    assert correlation(speed[5], gust[5]) == pytest.approx(0.7, abs=0.04)


def test_draws_depend_only_on_seed_issue_time_station_and_count():
    table = predictions("abc")
    whole = draw(table, PAIR, 24, 50, 3)["wind_speed"]
    some = table[(table.station != "a") & table.horizon.isin([2, 17])]
    later = predictions("abc", ISSUE + pd.Timedelta(hours=1))
    assert draw(pd.concat([later, some]), PAIR, 24, 50, 3)["wind_speed"][-4:] == pytest.approx(whole[some.index])
    assert not np.allclose(whole, draw(table, PAIR, 24, 50, 4)["wind_speed"])
    assert not np.allclose(whole, draw(later, PAIR, 24, 50, 3)["wind_speed"])


def test_power_rests_exactly_at_its_bounds_and_no_gust_is_below_its_wind():
    power = draw(predictions(power=(3.65, 7)), PAIR, 24, 200, 0)["power"]
    assert (power.min(), power.max()) == (0, 7.3)
    assert [(power == bound).mean() for bound in (0, 7.3)] == pytest.approx([0.3, 0.3], abs=0.01)
    speed, gust = draw(predictions(wind_speed=(1, 1), wind_gust=(1.5, 1)), PAIR, 24, 200, 0).values()
    assert (gust >= speed).all() and speed.min() == 0


def test_an_observation_that_ties_takes_the_middle_of_its_levels():
    quantiles = np.clip(NORMAL_SCORES, 0, None)[None].repeat(3, axis=0)
    levels = observed_levels(quantiles, np.array([0, NORMAL_SCORES[10], np.nan]))
    assert levels == pytest.approx([0.25, 0.9, np.nan], abs=1e-3, nan_ok=True)


@pytest.mark.parametrize(("every", "horizons"), [(1, [24, 48]), (24, range(15, 39))], ids=["hourly", "day ahead"])
def test_the_dependence_is_learned_from_errors_with_gaps(every, horizons):
    random, hours = np.random.default_rng(0), 8000
    noise = random.normal(size=(hours, 3))
    noise[:, 1] = 0.6 * noise[:, 0] + 0.8 * noise[:, 1]
    errors = pd.DataFrame(noise).ewm(alpha=0.1).mean().to_numpy()
    issues = np.arange(100, hours - 50, every)
    rows = Rows.product(np.repeat(range(3), len(issues)), np.tile(issues, 3), horizons)
    levels = np.where(random.random(len(rows)) < 0.2, np.nan, errors[rows.valid, rows.station])
    fitted = Dependence.fitted(rows, {"wind_speed": levels}, "abc")
    assert fitted.by_lag(np.array([1, 3, 12])) == pytest.approx(0.9 ** np.array([1, 3, 12]), abs=0.06)
    a, b, c = map(np.array, fitted.loadings.values())
    assert [a @ b, a @ c] == pytest.approx([0.6, 0], abs=0.1)


def test_a_large_fleet_is_stored_as_a_few_factors_that_also_serve_new_stations():
    random, names = np.random.default_rng(0), [f"s{number}" for number in range(300)]
    errors = random.normal(size=(300, 400)) + random.normal(size=400)
    rows = Rows.product(np.repeat(range(300), 400), np.tile(range(400), 300), [24])
    fitted = Dependence.fitted(rows, {"power": errors.ravel()}, names)
    assert len(fitted.loadings["s7"]) < 30
    power = draw(predictions(["s7", "s8", "new"], power=(3, 0.5)), fitted, 24, 2000, 0)["power"]
    assert [correlation(power[0], power[row]) for row in (24, 48)] == pytest.approx([0.5, 0.5], abs=0.08)


def test_a_total_is_narrower_than_the_summed_bands_and_leaves_out_incomplete_hours():
    table = predictions(power=(3, 0.5)).iloc[:-1]
    total = total_power(table, draw(table, PAIR, 24, 2000, 0)["power"])
    assert total.horizon.tolist() == list(range(1, 24)) and set(total.capacity) == {14.6}
    assert total.power_mean.to_numpy() == pytest.approx(6, abs=0.01)
    assert (total.power_q90 - 6).mean() == pytest.approx(1.2816 * 0.5 * np.sqrt(2 + 2 * 0.6), abs=0.03)


@pytest.mark.parametrize(("count", "seed"), [(0, 0), (2.5, 0), (10**6, 0), (10, -1), (10, None)])
def test_a_wrong_count_or_seed_is_refused(count, seed):
    with pytest.raises(WindexpError, match="whole number"):
        draw(predictions(), PAIR, 24, count, seed)


@pytest.mark.slow
def test_a_fleet_has_the_same_scenarios_everywhere_and_a_total_that_is_scored(tmp_path, empty_store):
    import mlflow.pyfunc

    farms = SimulatedFarms(end="2024-08-01").read()
    project, site = Project(tmp_path, farms, empty_store), [*SITE, "site.power_unit=MW"]
    site.append("site.events={firm:{above:20,hours:3,total:true},drop:{fall:5,hours:2}}")
    others = [f"~model@baselines.{name}" for name in ("lightgbm", "emos", "raw_rescaled", "persistence")]
    project.run("study", *site, *others, "model=ridge", "horizon=day_ahead", "issue.times=06:00")
    firm, drop = project.output("metrics.json")["events"]
    assert firm["over_climatology"]["skill"] > 0 and drop["windows"] > 2 * firm["windows"]
    assert [day["day"] for day in firm["by_day"]] == [1, 2] and firm["windows"] <= 22 * firm["days"]

    shown = project.run("forecast", *site, "issue_time=2024-07-25T06:00Z", "scenarios=20", "scenario_seed=5").out
    assert "fleet total" in shown and "total power above 20 MW for 3 h on end" in shown
    assert "event_firm" in project.output("total.csv") and "event_drop" in project.output("forecast.csv")
    model = windexp.load("mast", store=project.uri)
    table = model.scenarios(farms.observations, farms.forecasts, ISSUE, count=20, seed=5)
    assert list(table) == ["station", "issue_time", "valid_time", "horizon", "scenario", "power"]
    assert project.output("scenarios.csv").power.to_numpy() == pytest.approx(table.power, abs=1e-5)
    total = model.total(farms.observations, farms.forecasts, ISSUE)
    assert project.output("total.csv").power_q90.to_numpy() == pytest.approx(total.power_q90, abs=1e-5)
    served = mlflow.pyfunc.load_model(project.client.get_model_version("windexp-mast", "1").source).predict(
        {"observations": farms.observations, "forecasts": farms.forecasts, "issue_times": [ISSUE.isoformat()]},
        params={"scenarios": 20, "seed": 5, "horizons": [24]},
    )
    assert served.power.to_numpy() == pytest.approx(table.power[table.horizon == 24], abs=1e-4)
    assert "firm: total power" in project.run("verify", *SITE).out

    project.run("forecast", *site, "issue_time=2024-07-26T06:00Z")
    file = project.folder / "outputs/mast/scenarios.csv"
    assert not file.exists()
    file.write_text("my own notes")
    project.run("forecast", *site, "issue_time=2024-07-26T06:00Z")
    assert file.exists()


@pytest.mark.slow
def test_an_unscored_model_has_scenarios_with_turbine_power(project, tables):
    early = tables.between(utc("2024-01-01"), utc("2024-01-25"))
    curve = pd.DataFrame({"wind_speed": [2, 10, 25], "power": [0, 800, 800]})
    site = windexp.Site("new", early.observations, early.forecasts, delay_hours=6, power_curve=curve, store=project.uri)
    assert windexp.Study(site, [24]).run(["ridge"])[1].record.unscored
    model, given = windexp.load("new", store=project.uri), (early.observations, early.forecasts, "2024-01-24T06:00Z")
    table = model.scenarios(*given, count=50)
    assert table.power.to_numpy() == pytest.approx(np.interp(table.wind_speed, curve.wind_speed, curve.power))
    turning = model.events(*given, {"turning": {"variable": "power", "above": 0, "hours": 2}})
    windy = model.events(*given, {"windy": {"above": 2, "hours": 2}})
    assert turning.probability.to_numpy() == pytest.approx(windy.probability, abs=0.01)


@pytest.mark.slow
def test_a_version_of_format_1_refuses_scenarios_and_forecasts_without_the_events(tmp_path):
    from test_released_store import ISSUE, SITE

    with tarfile.open(ROOT / "tests/stores/format-1.tar.xz") as archive:
        archive.extractall(tmp_path)
    project, event = Project(tmp_path), "site.events.crane.below=9"
    assert "before windexp had scenarios" in project.refused("forecast", *SITE, ISSUE, "scenarios=10")
    assert "The events are left out" in project.run("forecast", *SITE, ISSUE, event).err
    assert "The events are not scored" in project.run("evaluate", *SITE, event).out
