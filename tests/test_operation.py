"""Faults in a site's files, through the commands."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import LIGHT, SITE, Project, dates, utc

from windexp.data.simulated.weather import Simulated
from windexp.data.tables import Tables
from windexp.tracking.ledger import Ledger
from windexp.tracking.store import Store

STUDY = ["study", *LIGHT, *dates(), "model=raw_rescaled"]
ISSUE = "issue_time=2024-07-25T06:00Z"


def change_speeds(project, tables, start, end, change):
    rows = tables.observations
    faulty = rows.time.between(utc(start), utc(end), inclusive="left")
    rows.assign(wind_speed=rows.wind_speed.mask(faulty, change)).to_parquet(
        project.folder / "mast/observations.parquet"
    )
    return rows.wind_speed[faulty].count()


def load(project):
    import mlflow.pyfunc

    return mlflow.pyfunc.load_model(project.client.get_model_version_by_alias("windexp-mast", "champion").source)


@pytest.fixture(scope="module")
def trained(tmp_path_factory, tables, empty_store):
    """On a logger's file in local time, with the speed under a name of its own."""
    project = Project(tmp_path_factory.mktemp("logger"), tables, empty_store)
    (project.folder / "mast/observations.parquet").unlink()
    rows = tables.observations.dropna()
    rows = rows.assign(time=rows.time.dt.tz_convert("Etc/GMT-2").dt.strftime("%Y-%m-%d %H:%M"), ws80=rows.wind_speed)
    rows.assign(wind_speed=rows.ws80 / 2).to_csv(
        project.folder / "mast/observations.csv", index=False, float_format="%.2f"
    )
    project.run(*STUDY, "site.observations.columns.wind_speed=ws80", "site.observations.timezone=UTC+2")
    project.run(
        "forecast", *SITE, ISSUE, "site.observations.columns.wind_speed=ws80", "site.observations.timezone=UTC+2"
    )
    project.forecast = project.output("forecast.csv")
    return project


@pytest.fixture
def copy(trained, tmp_path):
    return Project(shutil.copytree(trained.folder, tmp_path / "copy"))


def test_a_version_remembers_how_its_site_is_read_unless_told_otherwise(trained, copy):
    assert "site.observations.columns.wind_speed=ws80" in copy.run("forecast", *SITE[:2], ISSUE).out
    pd.testing.assert_frame_equal(copy.output("forecast.csv"), trained.forecast)
    copy.run("forecast", *SITE, ISSUE, "site.observations.timezone=null")
    assert not copy.output("forecast.csv").equals(trained.forecast)
    assert "Nothing has changed" in copy.run(*(word for word in STUDY if "delay" not in word)).out


def test_a_site_in_local_time_refuses_times_without_a_zone(trained, tables):
    assert "has no time zone" in trained.refused("forecast", *SITE, "issue_time=2024-07-25T06:00")
    model = load(trained)
    request = {
        "observations": tables.observations,
        "forecasts": tables.forecasts,
        "issue_times": ["2024-07-25T08:00+02:00"],
    }
    assert model.predict(request).issue_time[0] == utc("2024-07-25 06:00")
    naive = tables.observations.assign(time=tables.observations.time.dt.tz_localize(None))
    for changed in ({"issue_times": ["2024-07-25 06:00"]}, {"observations": naive}):
        with pytest.raises(Exception, match="has no time zone"):
            model.predict(request | changed)


def test_a_few_bad_rows_are_skipped_and_counted(trained, copy, tables):
    file = copy.folder / "mast/observations.csv"
    lines = file.read_text().splitlines()
    lines[20] = lines[20].rpartition(",")[0] + ",ERR"
    lines[30], lines[40] = lines[30][:25] + lines[31], lines[40].replace("2024-", "2!24-")
    file.write_text("\n".join([*lines, *lines[50:60], lines[70][:-4] + "0.01", lines[-1][:34]]))
    copy.run("forecast", *SITE, ISSUE)
    pd.testing.assert_frame_equal(copy.output("forecast.csv"), trained.forecast)
    notes = " ".join(copy.output("forecast.json")["missing"])
    for count in (
        "10 duplicate row",
        "1 unreadable wind_speed",
        "1 half-written",
        "1 line with too many",
        "1 unreadable time",
    ):
        assert count in notes
    assert "with different values" in copy.refused(*STUDY, "split.new_snapshot=true")

    rows = pd.concat([tables.observations, tables.observations[4000:4010]]).astype({"wind_speed": object})
    rows.iloc[3900, rows.columns.get_loc("wind_speed")] = "ERR"
    with pytest.warns(UserWarning) as warned:
        load(trained).predict(
            {"observations": rows, "forecasts": tables.forecasts, "issue_times": ["2024-07-25T06:00Z"]}
        )
    assert all(any(count in str(w.message) for w in warned) for count in ("10 duplicate row", "1 unreadable"))


def test_a_station_that_the_model_does_not_know_is_named(copy, tables):
    for name in ("forecasts", "stations"):
        table = getattr(tables, name)
        pd.concat([table, table.assign(station="quay")]).to_parquet(copy.folder / f"mast/{name}.parquet")
    assert "was not trained for quay" in copy.run("forecast", *SITE, ISSUE).err
    assert "quay" in " ".join(copy.output("forecast.json")["missing"])


def test_a_copied_project_writes_nothing_into_the_original(trained, copy):
    before = sorted(trained.folder.rglob("*"))
    copy.run("study", *LIGHT, *dates(), "model=raw", "reuse_reason=a copy")
    assert sorted(trained.folder.rglob("*")) == before
    moved = Project(copy.folder.rename(copy.folder.with_name("moved & renamed")))
    assert "stored result" in moved.run("evaluate", *SITE).out
    assert load(moved).metadata.metadata["scored_horizons"] == [24]


def test_stuck_weeks_are_left_out_of_the_test_and_counted(project, tables):
    count = change_speeds(project, tables, "2024-06-25", "2024-07-09", lambda s: 0 * s)
    assert f"{count} stuck readings" in project.run(*STUDY).out
    metrics, predictions = project.output("metrics.json"), project.output("predictions.parquet")
    assert metrics["left_out"]["readings"] == {"stuck": count} and "is stuck at 0.0 m/s" in project.output(
        "report.html"
    )
    assert not predictions.valid_time.between(utc("2024-06-25"), utc("2024-07-08 23:00")).any()


@pytest.mark.parametrize("ruling", ["exclude", "accept"])
def test_a_test_stays_closed_over_a_disagreement_until_the_user_rules(project, tables, ruling):
    change_speeds(project, tables, "2024-07-01", "2024-07-20", lambda s: np.random.default_rng(0).permutation(s))
    assert "The test stays closed" in project.refused(*STUDY)
    project.run(*STUDY, "evaluate=false")
    error = project.refused("evaluate", *SITE)
    assert "does not follow the forecasts from about 2024-0" in error and f"'site.{ruling}=[2024-0" in error
    assert [entry.kind for entry in Ledger(Store(project.uri)).entries()] == ["split"]
    project.run("evaluate", *SITE, f"site.{ruling}=[2024-07-01/2024-07-19]")
    metrics = project.output("metrics.json")
    assert (project.output("predictions.parquet").valid_time.max() < utc("2024-07-01")) == (ruling == "exclude")
    assert ("excluded" in metrics["left_out"]["readings"]) != ("accepted as right" in " ".join(metrics["notes"]))
    assert "Nothing has changed" in project.run(*STUDY).out


def test_a_champion_of_another_sensor_is_not_compared(project, tables):
    tables.observations.assign(ws80=1.4 * tables.observations.wind_speed).to_parquet(
        project.folder / "mast/observations.parquet"
    )
    project.run(*STUDY, "evaluate=false")
    assert "other readings" in project.run(*STUDY, "site.observations.columns.wind_speed=ws80").err
    assert "champion" not in {row["method"] for row in project.output("metrics.json")["scores"]}
    assert "other readings" in project.run("promote", *SITE).err


def test_verify_leaves_out_a_dead_sensor_names_it_and_exits_with_3(project, tables):
    project.run(*STUDY)
    for day in (21, 24, 28):
        project.run("forecast", *SITE, f"issue_time=2024-07-{day}")
    for since, forecasts in (("2024-07-23", 1), ("2024-07-15", 0)):
        change_speeds(project, tables, since, "2025", lambda s: 0 * s)
        result, record = project.attempt("verify", *SITE), project.output("verify.json")
        assert result.code == 3 and "simulated-0-0 is stuck at 0.0 m/s" in record["alarms"][0]
        assert record["forecasts"] == forecasts and record["left_out"]["readings"]["stuck"] > 100
    change_speeds(project, tables, "2024-07-23", "2025", np.nan)
    assert "is silent since 2024-07-22" in project.attempt("verify", *SITE).err


def test_a_station_is_silent_only_if_it_ever_had_observations(project, tables):
    def repeated(table, *names):
        return pd.concat([table.assign(station=name) for name in names], ignore_index=True)

    names = ("mast", "removed", "unmeasured")
    forecasts, stations = repeated(tables.forecasts, *names), repeated(tables.stations, *names)
    Tables(repeated(tables.observations, *names[:2]), forecasts, stations).save(project.folder / "mast")
    project.run(*STUDY)
    project.run("forecast", *SITE, ISSUE)
    project.run("verify", *SITE)
    Tables(repeated(tables.observations, "mast"), forecasts, stations).save(project.folder / "mast")
    assert project.attempt("verify", *SITE).code == 3
    assert project.output("verify.json")["alarms"] == ["The station removed is silent."]


@pytest.mark.slow
def test_folders_of_one_name_are_different_sites(project):
    for seed, name in enumerate(("north", "south")):
        (folder := project.folder / name / "data").mkdir(parents=True)
        simulated = Simulated(end="2024-04-01", seed=seed).read()
        for table in ("observations", "forecasts"):
            getattr(simulated, table).drop(columns="station").to_parquet(folder / f"{table}.parquet")
    north, south = (["site=files", f"site.path={name}/data"] for name in ("north", "south"))
    project.run("study", *north, *LIGHT[3:], "model=raw")
    assert "no registered model" in project.refused("evaluate", *south)
    assert "no registered model windexp-south-data" in project.refused("forecast", *south, "issue_time=2024-03-20")
    project.run("study", *south, *LIGHT[3:], "model=raw")
    first, second = (project.output("metrics.json", f"outputs/{name}") for name in ("data", "south-data"))
    assert first["scores"] != second["scores"] and not second["retrospective"]
    (project.folder / "north").rename(project.folder / "old")
    assert (
        "windexp-data version 1"
        in project.run("forecast", "site=files", "site.path=old/data", "issue_time=2024-03-20").out
    )


@pytest.mark.slow
def test_an_older_versions_test_does_not_score_a_champion_that_trained_on_it(project):
    early = {"validation_start": "2024-03-01", "calibration_start": "2024-03-20", "test_start": "2024-04-10"}
    project.run("study", *LIGHT, *dates(**early, test_end="2024-05-01"), "model=raw", "evaluate=false")
    project.run(*STUDY, "evaluate=false")
    project.run("promote", *SITE)
    assert "champion is left out" in project.run("evaluate", *SITE, "version=1", "reuse_reason=late").err
    assert "champion" not in {row["method"] for row in project.output("metrics.json")["scores"]}


def test_previous_runs_need_their_delay_in_any_file(project, tables):
    hours = pd.date_range("2024-01-01", "2024-08-01", freq="h", tz="UTC")
    days = [pd.DataFrame({"valid_time": hours, "init_time": hours - pd.Timedelta(days=day)}) for day in (1, 2, 3)]
    for model, least in (("ncep_gfs_global", 14), ("ecmwf_aifs025_single", 20)):
        rows = pd.concat(days).assign(model=model, station="simulated-0-0", wind_speed=5.0)
        replace(tables, forecasts=rows).save(project.folder / "mast")
        assert f"Set site.delay_hours to {least} or more" in project.refused(*STUDY)
    export = pd.DataFrame({"time": hours.strftime("%Y-%m-%dT%H:%MZ"), "wind_speed_10m_previous_day1 (m/s)": 5.0})
    export.to_csv(project.folder / "mast/icon.csv", index=False)
    assert "to 14 or more" in project.refused(*STUDY, "site.forecasts.file=icon.csv")
