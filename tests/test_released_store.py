"""A project that the first release wrote in another folder, with what that release answered in `expected/`.

Its data is simulated. Version 1 is evaluated, and has a log of forecasts. Versions 2 and 3 carry two states of one
user's module. Never write the archive again with later code.
"""

import json
import shutil
import sqlite3
import sys
import tarfile
from contextlib import closing

import pandas as pd
import pytest
from helpers import LIGHT, ROOT, SITE, Project

ISSUE = "issue_time=2024-04-24T06:00Z"


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(ROOT / "tests/stores/format-1.tar.xz") as archive:
        archive.extractall(folder)
    return folder


@pytest.fixture
def released(unpacked, tmp_path):
    return Project(shutil.copytree(unpacked, tmp_path / "moved here"))


def assert_forecast(project, expected):
    pd.testing.assert_frame_equal(project.output("forecast.csv"), project.output(expected, "expected"), atol=1e-4)


def test_its_champion_gives_the_same_forecast_and_remembers_its_columns_and_zone(released):
    assert not released.run("forecast", *SITE, ISSUE).err
    assert_forecast(released, "forecast.csv")
    released.run("explain", *SITE, "explain.samples=50", "model=ridge")


def test_its_evaluation_stands_and_its_test_refuses_a_second_look(released):
    assert "stored result" in released.run("evaluate", *SITE).out
    expected = released.output("metrics.json", "expected")
    assert released.output("metrics.json") == expected
    released.run("evaluate", *SITE, "units=knots")
    assert released.output("metrics.json")["scores"] == expected["scores"]
    assert "This test period has been seen" in released.refused("evaluate", *SITE, "version=2")
    assert "This test period has been seen" in released.refused("study", *LIGHT, "model=ridge")


def test_its_log_still_verifies(released):
    released.run("verify", *SITE)
    expected, record = released.output("verify.json", "expected"), released.output("verify.json")
    assert rounded({key: record[key] for key in expected}) == rounded(expected)


def rounded(record):
    """The last digits of a sum differ between versions of pandas."""
    return json.loads(json.dumps(record), parse_float=lambda text: round(float(text), 10))


def test_it_is_retrained_and_compared_with_its_champion(released):
    released.run("study", *LIGHT, "model=ridge", "split=next")
    assert "champion" in {row["method"] for row in released.output("metrics.json")["scores"]}


def test_each_version_runs_its_own_copy_of_a_users_module(released):
    path = list(sys.path)
    for version in (2, 3, 2):
        released.run("forecast", *SITE, "issue_time=2024-03-01T06:00Z", f"version={version}")
        assert_forecast(released, f"forecast-version-{version}.csv")
    assert sys.path == path and "damped" not in sys.modules


def test_its_champion_is_kept_from_a_bad_run(released):
    file = released.folder / "mast/forecasts.parquet"
    runs = pd.read_parquet(file)
    newest = runs.init_time == "2024-04-24T00:00Z"
    runs[~newest].to_parquet(file)
    released.run("forecast", *SITE, ISSUE)
    without = released.output("forecast.csv")
    runs.assign(wind_speed=runs.wind_speed.mask(newest, 3.6 * runs.wind_speed)).to_parquet(file)
    assert "1 bad run," in released.run("forecast", *SITE, ISSUE).err
    assert released.output("forecast.csv").wind_speed.to_numpy() == pytest.approx(without.wind_speed, abs=1e-4)


def test_a_later_format_is_named(released):
    with closing(sqlite3.connect(released.folder / "mlruns/mlflow.db")) as database, database:
        database.execute("""UPDATE params SET value = replace(value, '"format": "1"', '"format": 99')""")
    assert "written by a later windexp" in released.refused("forecast", *SITE, ISSUE)
