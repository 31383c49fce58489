import json
import time
from types import SimpleNamespace

import pandas as pd
import pytest
from helpers import LIGHT
from providers import STAND_IN, Providers, observed

from windexp.api.jobs import study_jobs
from windexp.cli.arguments import Arguments
from windexp.data.providers import http

ONE_MODEL = "site.open_meteo.models=[ecmwf_ifs025]"
QUICK = [*LIGHT[4:], "model=ridge"]


@pytest.fixture
def providers():
    with Providers() as server:
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    waits = []
    monkeypatch.setattr(http, "time", SimpleNamespace(sleep=waits.append, time=time.time, monotonic=time.monotonic))
    return waits


def table(project, name, station="KDSM"):
    return project.output(f"{name}.parquet", f"data/{station}")


@pytest.mark.parametrize(("kind", "station"), [("airport", "KDSM"), ("meteofrance", "01089001")])
@pytest.mark.slow
def test_from_an_identifier_to_a_live_forecast_that_replays(project, providers, kind, station):
    site, out = providers.site(kind), f"outputs/{station}"
    assert "dwd_icon_eu does not cover" in project.run("fetch", *site).err
    seen, forecasts = (table(project, name, station) for name in ("observations", "forecasts"))
    assert set(seen.station) == {station} and seen.wind_speed.isna().sum() == (kind == "meteofrance")
    assert (seen.wind_speed - observed(pd.DatetimeIndex(seen.time))).abs().max() < 0.3
    assert set((forecasts.valid_time - forecasts.init_time).dt.days) == {1, 2, 3, 4, 5}
    assert forecasts.wind_speed.max() < STAND_IN

    project.run("study", *site, *QUICK)
    assert "Open-Meteo.com" in project.output("report.html", out)
    project.run("forecast", *site, "units=knots")
    live, about = project.output("forecast.csv", out), project.output("forecast.json", out)
    assert live.horizon.tolist() == list(range(1, 73)) and about["missing"] == []
    assert (live.wind_speed * 0.514444 - observed(pd.DatetimeIndex(live.valid_time))).abs().mean() < 0.5
    assert [row["wind_speed"] for row in about["predictions"]] == live.wind_speed.tolist()
    assert (project.folder / out / "forecast.png").stat().st_size > 10_000

    providers.requests.clear()
    project.run("forecast", *site, "units=knots", f"issue_time={about['issue_time']}")
    pd.testing.assert_frame_equal(project.output("forecast.csv", out), live)
    assert not providers.requests


def test_a_second_fetch_asks_only_for_what_is_not_final_and_nulls_replace_nothing(project, providers):
    site = [*providers.site("meteofrance"), ONE_MODEL]
    project.run("fetch", *site)
    before = table(project, "forecasts", "01089001")
    providers.requests.clear()
    providers.blank.add("ecmwf_ifs025")
    project.run("fetch", *site)
    (query,) = providers.asked("forecast")
    assert pd.Timestamp(query["start_date"], tz="UTC") >= providers.today - pd.Timedelta(days=4)
    assert [query["status"] for query in providers.asked("export")] == [304]
    pd.testing.assert_frame_equal(table(project, "forecasts", "01089001"), before)


def test_fetching_again_ends_with_the_tables_of_a_fresh_download(project, providers):
    site = [*providers.site("meteofrance"), "site.open_meteo.models=[ecmwf_ifs025,ncep_gfs_global]"]
    providers.blank.add("ncep_gfs_global")
    project.run("fetch", *site)
    providers.blank, providers.doubtful_hours = set(), [5, 900]
    project.run("fetch", *site)
    project.run("fetch", *site, "site.path=data/fresh")
    for name in ("observations", "forecasts"):
        pd.testing.assert_frame_equal(table(project, name, "01089001"), table(project, name, "fresh"))
    assert table(project, "observations", "fresh").wind_speed.isna().sum() == 2
    assert "14 or more" in project.refused("train", *site, "site.delay_hours=0")


def test_a_folder_of_format_1_loses_its_doubtful_values_and_fills_its_gaps(project, providers):
    site, folder = [*providers.site("meteofrance"), ONE_MODEL], project.folder / "data/01089001"
    project.run("fetch", *site)
    fresh = {name: table(project, name, "01089001") for name in ("observations", "forecasts")}
    fresh["observations"].fillna({"wind_speed": 3.0}).to_parquet(folder / "observations.parquet")
    is_gap = fresh["forecasts"].valid_time.between(*(providers.start + pd.Timedelta(days=days) for days in (20, 40)))
    fresh["forecasts"][~is_gap].to_parquet(folder / "forecasts.parquet")
    state = json.loads((folder / "fetched.json").read_text())
    (folder / "fetched.json").write_text(json.dumps(state | {"format": 1}))
    project.run("fetch", *site)
    for name, expected in fresh.items():
        pd.testing.assert_frame_equal(table(project, name, "01089001"), expected)


def test_a_lasting_gap_is_asked_for_once_a_day(project, providers):
    providers.blank.add("ncep_gfs_global")
    for _ in range(5):
        providers.requests.clear()
        project.run("fetch", *providers.site("airport"), "site.open_meteo.models=[ncep_gfs_global,ecmwf_ifs025]")
    assert len(providers.asked("forecast")) == 2


def test_passing_failures_are_ridden_out_with_the_right_waits(project, providers, waits):
    providers.faults = {
        "forecast": [(503, "overloaded"), "cut", (429, "Minutely API request limit exceeded")],
        "export": ["cut"],
    }
    project.run("fetch", *providers.site("meteofrance"), ONE_MODEL, "site.http.backoff_seconds=0.1")
    assert waits[:3] == [0.1, 0.1, 0.2] and 1 <= waits[3] <= 61
    assert table(project, "forecasts", "01089001").valid_time.min() == providers.start


def test_the_daily_limit_stops_a_fetch_and_the_next_one_resumes(project, providers):
    site = [*providers.site("airport"), ONE_MODEL]
    providers.faults = {"forecast": [None, (429, "Daily API request limit exceeded. Please try again tomorrow.")]}
    assert "daily limit" in project.refused("fetch", *site)
    stopped_at = providers.asked("forecast")[-1]["start_date"]
    providers.requests.clear()
    project.run("train", *site, *QUICK)
    assert [query["start_date"] for query in providers.asked("forecast")] == [stopped_at]


def test_requests_keep_within_the_rate_limit(providers, waits):
    client = http.Client("a provider", http.RetryPolicy(), [(60, 100)])
    for _ in range(3):
        client.get(f"{providers.url}/catalogue", lambda response: response.json(), cost=40)
    assert waits == [pytest.approx(60, abs=5)]


def test_a_key_is_sent_and_never_shown_or_stored(project, providers):
    project.environment["OPEN_METEO_API_KEY"] = "s3cret"
    providers.faults = {"forecast": [(400, "The key s3cret is invalid")]}
    error = project.refused("fetch", *providers.site("airport"), ONE_MODEL)
    assert "The key *** is invalid" in error and providers.asked("forecast")[0]["apikey"] == "s3cret"
    project.run("train", *providers.site("airport"), ONE_MODEL, *QUICK)
    assert not [file for file in project.folder.rglob("*") if file.is_file() and b"s3cret" in file.read_bytes()]


def test_a_masts_height_chooses_the_wind_level(project, providers):
    site = [*providers.site("mast"), ONE_MODEL, "site.observations.file=mast/observations.parquet", "site.latitude=45"]
    assert "Set site.latitude and site.longitude" in project.refused("fetch", *site, "site.path=nowhere")
    project.run("fetch", *site, "site.longitude=4", "site.height=90")
    forecasts = table(project, "forecasts", "mast")
    assert (forecasts.wind_speed / forecasts.wind_speed_10m).median() == pytest.approx(10**0.2, abs=0.01)
    assert "was fetched with site.height=90" in project.refused("fetch", *site, "site.longitude=4")


@pytest.mark.parametrize(
    ("kind", "override", "message"),
    [
        ("airport", "site.station=XXXX", "no wind reports of XXXX"),
        ("airport", "site.delay_hours=6", "14 or more"),
        ("airport", "site.path=mast", "windexp did not fetch"),
        ("meteofrance", "site.station=01000000", "These do: 01089001 (AMBERIEU)"),
        ("meteofrance", "site.station=97418110", "site.utc_offset_hours"),
    ],
)
def test_what_cannot_be_fetched_is_named(project, providers, kind, override, message):
    assert message in project.refused("fetch", *providers.site(kind), override)


def test_the_published_study_is_a_ready_site():
    arguments = Arguments.parse(["site=saint_etienne"])
    config = arguments.config()
    assert (config.site.name, config.site.source.station, config.site.delay_hours) == ("saint_etienne", "42218011", 24)
    assert config.split.seen_before
    assert (
        config.split.dates().describe()
        == "validation from 2025-01-01, calibration from 2025-10-01, test from 2026-01-01 to 2026-02-05"
    )
    assert {"bilstm", "sequence_control", "lightgbm"} <= {
        job.model.name for job, _ in study_jobs(arguments.overrides, config.sweep)
    }
