from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import Project, small_job, utc

import windexp
from windexp.data.power import capacity_notes, check_power
from windexp.data.quality.assessment import Quality, QualityRules
from windexp.data.simulated.farm import SimulatedFarms
from windexp.data.tables import Tables
from windexp.data.turbine import TurbineCurve
from windexp.models.quantiles import LEVELS, NORMAL_SCORES, mean_of, quantile_columns
from windexp.report.files import as_csv
from windexp.samples.asof import Schema
from windexp.samples.dataset import Dataset
from windexp.samples.power_curve import best_curves
from windexp.samples.site_fit import fitted_history
from windexp.samples.split import Split
from windexp.selection.fitting import _fit_fold
from windexp.selection.record import SelectionRecord
from windexp.serving.input_checks import input_notes
from windexp.serving.predictions import with_turbine_power
from windexp.study.evaluate import check_agreement

DATES = {
    "validation_start": "2024-07-01",
    "calibration_start": "2024-08-15",
    "test_start": "2024-09-15",
    "test_end": "2024-12-01",
}
FARMS = ["site=files", "site.path=mast", "site.delay_hours=6"]
BERLIN = ["horizon=day_ahead", 'issue.times=["10:00"]', "issue.timezone=Europe/Berlin"]
FEW_BASELINES = [f"~model@baselines.{name}" for name in ("lightgbm", "emos", "raw_rescaled", "climatology")]


@pytest.fixture(scope="module")
def farms():
    return SimulatedFarms(end="2024-12-01").read()


@pytest.fixture(scope="module")
def studied(tmp_path_factory, farms, empty_store):
    """Trained, selected and evaluated in separate steps, of which only the first names the issue times."""
    project = Project(tmp_path_factory.mktemp("farms"), farms, empty_store)
    dates = ["split=dates", *(f"split.{key}={value}" for key, value in DATES.items())]
    project.run("train", *FARMS, *BERLIN, *dates, "target=power", "model=ridge", "site.power_unit=MW")
    project.run("select", *FARMS, *FEW_BASELINES)
    project.printed = project.run("evaluate", *FARMS).out
    return project


def dataset_of(tables):
    split = Split(**DATES)
    return Dataset(fitted_history(tables, Schema.of(tables, 6, 0, quality=QualityRules(target="power")), split), split)


def test_power_lies_within_capacity_and_its_bands_and_mean_hold(studied, farms):
    table = studied.output("predictions.parquet")
    quantiles = table[quantile_columns("power")]
    assert (quantiles >= 0).all(axis=None) and quantiles.le(table.capacity, axis=0).all(axis=None)
    observed = table.merge(farms.observations, left_on=["station", "valid_time"], right_on=["station", "time"])
    inside = observed.power_y.between(observed.power_q10, observed.power_q90)
    assert 0.75 < inside.mean() < 0.88
    assert inside[observed.power_y == 0].mean() > 0.8
    assert observed.power_mean.sum() == pytest.approx(observed.power_y.sum(), rel=0.06)
    assert not observed.curtailed.any()


def test_the_scored_hours_are_the_next_local_day_across_the_clock_change(studied):
    table = studied.output("predictions.parquet").query("station == 'farm-00'")
    issued = table.issue_time.dt.tz_convert("Europe/Berlin")
    hour_start = (table.valid_time - pd.Timedelta(hours=1)).dt.tz_convert("Europe/Berlin")
    assert set(issued.dt.hour) == {10} and set(table.issue_time.dt.hour) == {8, 9}
    assert (hour_start.dt.date - issued.dt.date == pd.Timedelta(days=1)).all()
    assert table.issue_time[table.horizon == 39].tolist() == [utc("2024-10-26 08:00")]


def test_scores_are_by_day_and_station_in_the_users_unit_and_in_percent(studied):
    metrics = studied.output("metrics.json")
    stations = pd.DataFrame(metrics["by_station"]).set_index("station")
    assert metrics["units"] == "MW" and stations.mae_percent.is_monotonic_decreasing
    assert stations.mae_percent["farm-01"] == pytest.approx(100 * stations.mae["farm-01"] / 35)
    assert (stations.gain > 0).all()
    assert {row["ahead"] for row in metrics["by_day"]} == {"day ahead"}
    assert "% of capacity) for the day ahead" in studied.printed and "+16" not in studied.printed
    page = studied.output("report.html")
    assert "farm-02" in page and "issued at 10:00 Europe/Berlin" in page and "+16 h" not in page


def test_a_forecast_has_local_times_and_is_verified_in_its_unit(studied):
    shown = studied.run("forecast", *FARMS, "issue_time=2024-10-26T10:00+02:00", "thresholds=[10]").out
    table = studied.output("forecast.csv").query("station == 'farm-00' and scored")
    assert len(table) == 25 and "in MW" in shown and set(table.units) == {"MW"}
    assert table.local_time.str.contains("T02:00").sum() == 2
    assert (table.probability_above_10[table.power > 10] > 0.5).all()
    assert "day ahead" in studied.run("verify", *FARMS).out
    assert studied.output("verify.json")["units"] == "MW"
    late = studied.run("forecast", *FARMS, "issue_time=2024-10-26T15:00Z")
    assert "only for forecasts issued at 10:00 Europe/Berlin" in late.err


def test_the_model_that_mlflow_gives_forecasts_power_as_the_test_did(studied, farms):
    import mlflow.pyfunc

    scored = studied.output("predictions.parquet").loc[lambda rows: rows.issue_time == utc("2024-11-12 09:00")]
    model = mlflow.pyfunc.load_model(studied.client.get_model_version("windexp-mast", "1").source)
    request = {"observations": farms.observations, "forecasts": farms.forecasts, "issue_times": ["2024-11-12T09:00Z"]}
    both = scored.merge(model.predict(request), on=["station", "horizon"])
    assert len(both) == len(scored) > 48
    assert both.power_mean_x.to_numpy() == pytest.approx(both.power_mean_y.to_numpy(), abs=1e-3)


def test_the_unit_of_power_changes_no_forecast(farms):
    in_kw = replace(
        farms,
        observations=farms.observations.assign(power=1000 * farms.observations.power),
        stations=farms.stations.assign(capacity=1000 * farms.stations.capacity),
    )
    job, shares = small_job("model=ridge", "horizon=24h"), []
    for dataset in map(dataset_of, (farms, in_kw)):
        forecaster, _ = _fit_fold(dataset, job, "", None)
        shares.append(forecaster.predict(dataset.samples("test", [24]).inputs)["power"])
    assert shares[0] == pytest.approx(shares[1], abs=1e-4)


def test_unmarked_downtime_is_scored_and_named_but_a_wrong_clock_keeps_the_test_closed(farms):
    rows = farms.observations
    is_down = (rows.station == "farm-01") & rows.time.between(utc("2024-10-01"), utc("2024-10-25"))
    scrambled = rows.power.mask(is_down, np.random.default_rng(0).uniform(0, 5, len(rows)))
    (note,) = check_agreement(dataset_of(replace(farms, observations=rows.assign(power=scrambled))))
    assert "unmarked downtime: farm-01" in note
    late = rows.power.mask(rows.time >= utc("2024-09-15"), rows.power.shift(48))
    with pytest.raises(windexp.WindexpError, match="The test stays closed"):
        check_agreement(dataset_of(replace(farms, observations=rows.assign(power=late))))


def test_the_power_curve_takes_the_best_level_and_nothing_after_training(farms):
    random = np.random.default_rng(0)
    aloft = random.uniform(0, 15, 3000)
    curve, _ = best_curves({"wind_speed": aloft + random.normal(0, 3, 3000), "wind_speed_100m": aloft}, aloft / 15)
    assert curve.variable == "wind_speed_100m" and curve(np.array([7.5])) == pytest.approx(0.5, abs=0.02)
    later = farms.observations.time >= utc(DATES["validation_start"])
    changed = replace(farms, observations=farms.observations.assign(power=farms.observations.power.mask(later, 0)))
    first, second = (dataset_of(tables).asof.schema for tables in (farms, changed))
    assert (first.power_curves, first.usual_ratios) == (second.power_curves, second.usual_ratios)


@pytest.mark.parametrize("model", ["raw_rescaled", "emos"])
def test_baselines_are_fitted_for_each_station(model):
    from windexp.data.simulated.weather import Simulated

    tables = Simulated(end="2024-12-01", stations=2).read()
    sheltered = np.where(tables.observations.station == "simulated-0-1", 0.4, 1)
    tables.observations["wind_speed"] *= sheltered
    dataset = Dataset(fitted_history(tables, Schema.of(tables, 6, 0), Split(**DATES)), Split(**DATES))
    forecaster, _ = _fit_fold(dataset, small_job(f"model={model}", "horizon=24h"), "", None)
    test = dataset.samples("train", [24])
    pairs = pd.DataFrame(
        {"said": forecaster.predict(test.inputs)["wind_speed"][:, 6], "was": test.targets["wind_speed"]}
    )
    means = pairs.groupby(test.inputs.rows.station).mean()
    assert (means.said / means.was).between(0.85, 1.15).all()


def test_late_observations_reach_no_forecast(tmp_path, farms, empty_store):
    store = Project(tmp_path, store=empty_store).uri
    site = windexp.Site(
        "late", *(farms.observations, farms.forecasts, farms.stations), live_observations=False, store=store
    )
    study = windexp.Study(site, [6, 24], target="power", issue={"times": ["00:00"]}, baselines=["raw", "persistence"])
    study.train(["ridge"])
    assert "persistence" not in study.select().record.comparison_set
    model = windexp.load("late", store=store)
    with_them, without = (
        model.forecast(rows, farms.forecasts, "2024-11-20T00:00Z") for rows in (farms.observations, None)
    )
    pd.testing.assert_frame_equal(with_them, without)


def test_the_mean_is_that_of_the_distribution():
    assert mean_of(np.exp(0.5 * NORMAL_SCORES)[None])[0] == pytest.approx(np.exp(0.125), rel=0.005)


@pytest.mark.parametrize("median", [4, 8, 24])
def test_turbine_power_comes_from_the_whole_distribution(median):
    curve = TurbineCurve(speeds=(3, 6, 9, 12, 25), powers=(0, 300, 1300, 2000, 2000))
    wind = pd.DataFrame([median + 1.5 * NORMAL_SCORES], columns=quantile_columns("wind_speed")).assign(
        wind_speed=median
    )
    (row,) = with_turbine_power(wind, curve).to_dict("records")
    drawn = curve.power(np.random.default_rng(0).normal(median, 1.5, 200_000))
    assert row["power_mean"] == pytest.approx(drawn.mean(), abs=5)
    assert [row[name] for name in quantile_columns("power")] == pytest.approx(np.quantile(drawn, LEVELS), abs=25)


def test_a_new_site_gets_an_unscored_model_and_later_a_first_test(project, tables):
    def cut(end):
        tables.between(utc("2024-01-01"), utc(end)).save(project.folder / "mast")

    site = ["site=files", "site.path=mast", "site.delay_hours=6"]
    (project.folder / "mast/turbine.csv").write_text("wind_speed,power\n3,0\n8,900\n12,2000\n25,2000\n")
    cut("2024-01-11")
    assert "With 14, `windexp study` registers an unscored model" in project.refused("study", *site)
    cut("2024-01-17")
    assert "It is unscored" in project.run("study", *site, "site.power_curve=turbine.csv").out
    assert not project.runs("train") and not project.runs("selection")[0].data.metrics
    assert "is unscored" in project.refused("evaluate", *site)
    assert "a study needs" in project.refused("verify", *site)
    cut("2024-03-20")
    assert "[unscored]" in project.run("forecast", *site, "issue_time=2024-02-01T00:00Z").out
    forecast = project.output("forecast.csv")
    assert len(forecast) == 72 and forecast.power_mean.between(0, 2000).all()
    assert "enough for a study" in project.run("verify", *site).out
    project.run("study", *site, "model=ridge", "horizon=24h", *FEW_BASELINES)
    metrics = project.output("metrics.json")
    assert not metrics["retrospective"] and "champion" in {row["method"] for row in metrics["scores"]}


def test_a_farm_that_has_runs_but_no_capacity_is_refused(farms):
    observations = farms.observations[farms.observations.station != "farm-02"]
    with pytest.raises(windexp.WindexpError, match="no capacity for farm-02"):
        check_power(replace(farms, observations=observations, stations=farms.stations.assign(capacity=[20, 35, None])))


def test_a_changed_capacity_is_named():
    stations = pd.DataFrame({"station": ["a", "b"], "capacity": [20.0, 35.0]})
    predictions = stations.assign(power=1.0)
    (note,) = capacity_notes(predictions, stations.assign(capacity=[20, 40]))
    assert "of b is now 40" in note and "a farm of 35" in note
    assert not capacity_notes(predictions.assign(wind_speed=5.0), stations.assign(capacity=1))


def test_a_farm_whose_runs_are_late_or_missing_is_named():
    now, names = utc("2024-06-10"), ("a", "b", "c")
    runs = pd.DataFrame({"station": names[:2], "init_time": [now, utc("2024-06-07")], "model": "m", "wind_speed": 5})
    tables = Tables(pd.DataFrame(), runs.assign(valid_time=utc("2024-06-11")), pd.DataFrame({"station": names}))
    delays = {"delay_hours": 0, "observation_delay_hours": 0}
    schema = Schema(**delays, observed=(), forecast=(), weather_models=["m"], reads_observations=False, stations=names)
    late, missing = input_notes(tables, schema, Quality([], [], np.ones(2, bool), {}), now)
    assert "runs for b are late" in late and "no run for c" in missing


def test_a_unit_that_starts_like_a_formula_is_quoted():
    assert as_csv(pd.DataFrame({"units": ["=1+1"]})).split() == ["units", "'=1+1"]


def test_an_unscored_model_that_is_selected_on_its_own_is_for_the_day_ahead(tmp_path, farms, empty_store):
    short, store = farms.between(utc("2024-01-01"), utc("2024-01-25")), Project(tmp_path, store=empty_store).uri
    site = windexp.Site("new", short.observations, short.forecasts, short.stations, delay_hours=6, store=store)
    first, second = (windexp.Study(site, "day_ahead", issue={"times": ["10:00"]}) for _ in range(2))
    first.train()
    assert second.select().record.schedule.day_ahead


@pytest.mark.parametrize(("horizon", "hours"), [("24h", [24]), ("day_ahead", None)])
def test_a_bare_select_on_a_short_record_keeps_what_train_was_given(tmp_path, farms, empty_store, horizon, hours):
    short = farms.between(utc("2024-01-01"), utc("2024-01-25"))
    observations = short.observations.assign(wind_speed=3 + short.observations.power / 5)
    project = Project(tmp_path, replace(short, observations=observations), empty_store)
    site = ["site=files", "site.path=mast", "site.delay_hours=6"]
    project.run("train", *site, "target=power", 'issue.times=["10:00"]', f"horizon={horizon}")
    project.run("select", *site)
    record = SelectionRecord(**project.output("selection.json"))
    assert (record.target, record.schedule.times, record.schedule.day_ahead) == ("power", ("10:00",), not hours)
    assert record.horizons == (hours or record.schedule.day_ahead_horizons())
