"""A champion in use: forecasts, their log, verification, retraining, promotion."""

import pandas as pd
import pytest
from helpers import LIGHT, SITE, dates

QUICK = [*LIGHT[3:], "model=raw_rescaled", "calibration.adaptive=false"]
OUT = "outputs/simulated"


def until(end):
    return [f"site.end={end}", "site.shift_from=2024-06-12", "site.shift_factor=2.5"]


def issue(project, site, start, days):
    for day in pd.date_range(start, periods=days, freq="27h"):
        project.run("forecast", *site, f"issue_time={day:%Y-%m-%dT%H:%M}")


@pytest.mark.slow
def test_the_whole_cycle_on_the_simulated_site(project):
    project.run("study", *until("2024-06-01"), *QUICK)
    assert "Run `windexp forecast` first" in project.refused("verify")
    project.run("forecast", *until("2024-06-01"))
    project.run("forecast", *until("2024-06-01"))
    assert [run.data.tags["windexp.live"] for run in project.runs("forecast")] == ["true", "true"]
    assert "Verify again when more has arrived" in project.refused("verify", *until("2024-06-01"))

    issue(project, until("2024-06-12"), "2024-06-02", 8)
    project.run("verify", *until("2024-06-12"))
    assert project.output("verify.json", OUT)["forecasts"] == 9
    assert "There will be enough on 2024-06-29" in project.refused("study", *until("2024-06-12"), *QUICK, "split=next")

    issue(project, until("2024-08-01"), "2024-07-15", 12)
    dropped = project.attempt("verify", *until("2024-08-01"))
    assert dropped.code == 3 and "has dropped" in dropped.err and "covers only" in dropped.err

    retrain = ["study", *until("2024-08-01"), *QUICK, "model=ridge", "split=next"]
    retrain.remove("model=raw_rescaled")
    assert "times its usual speed" in dropped.err and "The test stays closed" in project.refused(*retrain)
    project.run(*retrain, "site.accept=2024-06-12/..")
    metrics = project.output("metrics.json", OUT)
    assert metrics["start"].startswith("2024-06-01") and not metrics["retrospective"]
    assert "`windexp verify` had scored" in " ".join(metrics["notes"])
    gain = next(g for g in metrics["gains"] if (g["against"], g["score"], g["horizon"]) == ("champion", "mae", "all"))
    assert gain["low"] > 0 and "the current champion" in project.output("report.html", OUT)
    assert project.output("selection.json", OUT)["split"]["number"] == 2
    assert "stored result" in project.run(*retrain).out
    assert project.aliases("simulated") == {"champion": 1, "challenger": 2}

    project.run("promote", "reason=the bias has shifted")
    assert "version 2" in project.run("forecast", *until("2024-08-01")).out
    project.run("promote", "version=1", "reason=a drill")
    assert "version 1" in project.run("forecast", *until("2024-08-01")).out


@pytest.mark.slow
def test_verification_shows_no_score_on_an_unopened_test(project):
    project.run("study", *LIGHT, *dates(), "model=ridge", "evaluate=false")
    issue(project, SITE, "2024-07-01", 1)
    assert "has not been opened" in project.attempt("verify", *SITE).out
    assert not (project.folder / "outputs/mast/verify.json").exists()
    project.run("evaluate", *SITE)
    assert "1 forecast (1 replayed)" in project.run("verify", *SITE).out
    project.run("study", *LIGHT, *dates(), "model=emos", "evaluate=false")
    issue(project, [*SITE, "version=2"], "2024-07-01", 1)
    assert "not been opened for the forecasts' version" in project.run("verify", *SITE).out
    assert {row["version"] for row in project.output("verify.json")["scores"]} == {"1"}


def test_a_forecast_says_what_was_missing_and_fails_without_any_run(project, tables):
    project.run("study", *LIGHT, *dates(), "model=ridge", "evaluate=false")
    tables.forecasts.query("model != 'sim_a'").to_parquet(project.folder / "mast/forecasts.parquet")
    tables.observations.query("time < '2024-07-20T00:00Z'").to_parquet(project.folder / "mast/observations.parquet")
    notes = project.run("forecast", *SITE, "issue_time=2024-07-25").err
    assert "sim_a is missing" in notes and "is silent since 2024-07-19" in notes
    assert "sim_a is missing" in project.runs("forecast")[0].data.params["missing"]
    before = project.output("forecast.csv")
    assert len(before) == 24
    assert "No weather model has a usable run" in project.refused("forecast", *SITE)
    pd.testing.assert_frame_equal(project.output("forecast.csv"), before)


def test_retraining_keeps_the_champions_delay_and_a_worse_model_is_not_recommended(project):
    early = dates(
        validation_start="2024-03-15", calibration_start="2024-04-15", test_start="2024-05-01", test_end="2024-06-01"
    )
    project.run("study", *LIGHT, *early, "model=ridge")
    without_delay = [setting for setting in LIGHT if "delay" not in setting]
    printed = project.run("study", *without_delay, "split=next", "model=raw").out
    assert project.output("selection.json")["delay_hours"] == 6
    assert "The champion did better" in printed and "promote" not in printed
    changed = project.run("train", *without_delay, "split=next", "model=raw", "site.delay_hours=24").err
    assert "site.delay_hours is 24 here, and 6 for the champion" in changed


def test_a_forecast_notices_other_units_and_names_another_weather_model(project, tables):
    project.run("study", *LIGHT, *dates(), "model=raw", "evaluate=false")
    replay = ["forecast", *SITE, "issue_time=2024-07-25"]
    assert not project.run(*replay).err
    assert "has no +48 h" in project.refused(*replay, "horizon=48h")
    tables.observations.eval("wind_speed = wind_speed * 3.6").to_parquet(project.folder / "mast/observations.parquet")
    assert "times its usual speed" in project.run(*replay).err
    tables.forecasts.assign(model="new_" + tables.forecasts.model).to_parquet(project.folder / "mast/forecasts.parquet")
    assert "but the model was trained on sim_a" in project.refused(*replay)
