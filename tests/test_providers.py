"""What the providers' quirks must not do to a site's tables, on a few days of data."""

import json
import time
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from helpers import LIGHT
from providers import PUBLISHED_AFTER, Providers, wind

from windexp.cli.results import show_fetched
from windexp.data.hours import hour_of
from windexp.data.network import Network
from windexp.data.providers import http, open_meteo
from windexp.data.providers.asos import Airport
from windexp.data.providers.meteofrance import MeteoFrance
from windexp.data.publication import SINGLE_RUNS_MODEL, least_delays
from windexp.data.readers.layout import Layout
from windexp.data.readers.previous_runs import read_export
from windexp.errors import WindexpError
from windexp.samples.asof import AsOf, Schema

HOUR, DAY = pd.Timedelta(hours=1), pd.Timedelta(days=1)


@pytest.fixture
def providers():
    with Providers() as server:
        server.start = server.today - 4 * DAY
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    waits = []
    monkeypatch.setattr(http, "time", SimpleNamespace(sleep=waits.append, time=time.time, monotonic=time.monotonic))
    monkeypatch.delenv("OPEN_METEO_API_KEY", raising=False)
    return waits


@pytest.fixture
def common(providers, tmp_path):
    def settings(**asked):
        urls = {"url": f"{providers.url}/forecast", "single_runs_url": f"{providers.url}/single_runs"}
        asked = {"models": ["ecmwf_ifs025"], "days": 2} | urls | asked
        return {"path": tmp_path, "start": providers.start.date(), "open_meteo": asked}

    return settings


@pytest.fixture
def airport(providers, common):
    return lambda height=10, **asked: Airport(
        station="KDSM", url=f"{providers.url}/asos", height=height, **common(**asked)
    )


def fetched(source):
    source.fetch(24)
    return source.read()


def change_marks(folder, change):
    state = json.loads((folder / "fetched.json").read_text())
    (folder / "fetched.json").write_text(json.dumps(state | {"marks": change(state["marks"])}))


def level_of(forecasts, model):
    rows = forecasts[(forecasts.model == model) & (forecasts.valid_time - forecasts.init_time == DAY)]
    ratios = rows.wind_speed / wind(pd.DatetimeIndex(rows.valid_time) + HOUR / 3)
    return set((ratios**5).round().astype(int) * 10)


def runs_asked(providers):
    return [pd.Timestamp(query["run"], tz="UTC") for query in providers.asked("single_runs")]


def test_each_model_gives_the_level_that_it_has_and_its_coverage_is_shown(airport, providers, capsys):
    levels = {"cmc_gem_gdps": 120, "gfs_hrrr": 80, "meteoswiss_icon_ch2": 10}
    providers.blank.add("ecmwf_ifs")
    source = airport(height=105, models=[*levels, "ecmwf_ifs", "dwd_icon_eu"])
    tables = fetched(source)
    assert {model: np.median(list(level_of(tables.forecasts, model))) for model in levels} == pytest.approx(
        levels, abs=10
    )
    show_fetched(tables, source)
    shown = {line.split()[0]: line.split()[-1] for line in capsys.readouterr().out.splitlines() if line.strip()}
    assert [shown[model] for model in source.open_meteo.models] == ["100%", "100%", "100%", "0%", "0%"]


def test_a_folder_of_the_first_release_keeps_its_levels_and_its_settings(airport, tmp_path):
    source = airport(models=["cmc_gem_gdps"])
    source.fetch(24)
    pd.read_parquet(file := tmp_path / "forecasts.parquet").drop(columns="wind_speed_120m").to_parquet(file)
    change_marks(tmp_path, lambda marks: {})
    assert "wind_speed_120m" not in fetched(source).forecasts
    assert source.read_settings()["open_meteo"] == {"models": ["cmc_gem_gdps"], "days": 2, "cells_km": None}


def test_an_export_uses_the_levels_that_its_model_has():
    header = "time,wind_speed_80m_previous_day1 (m/s),wind_speed_100m_previous_day1 (undefined)"
    table = read_export(f"{header}\n2025-01-13T02:00Z,7.0,NaN\n", Layout(), "gem", 100, None)
    assert table.wind_speed.tolist() == [7]


def test_a_cell_outside_the_domain_stays_empty_and_the_model_stays(airport, providers):
    providers.northern_edges["ecmwf_ifs025"] = 41.55
    forecasts = fetched(airport(cells_km=10)).forecasts
    assert "wind_speed_cell_north" not in forecasts and forecasts.wind_speed_cell_south.notna().all()


def test_reports_that_are_not_yet_labelled_routine_arrive(airport):
    assert fetched(airport()).observations.time.max() >= pd.Timestamp.now("UTC").floor("h") - HOUR


@pytest.mark.parametrize(
    ("station", "catalogue"), [("01414005", "catalogue-stations-complementaires"), ("99130001", "catalogue")]
)
def test_stations_of_type_5_and_from_99_are_found_and_updated(providers, common, station, catalogue):
    source = MeteoFrance(station=station, url=f"{providers.url}/catalogue", **common())
    assert fetched(source).observations.time.min() == providers.start
    providers.requests.clear()
    source.fetch(24)
    assert [name for name, _ in providers.requests] == [catalogue, "export", "forecast"]


def test_a_single_run_is_used_from_its_publication_and_previous_runs_as_before(airport, providers):
    alone, source = fetched(airport()), airport(single_runs=True)
    tables = fetched(source)
    assert max(runs_asked(providers)) + 8 * HOUR <= pd.Timestamp.now("UTC")
    # Each run is given a pressure that tells its start.
    stored = pd.read_parquet(file := source.folder / "forecasts.parquet")
    stored.assign(pressure=900 + (stored.init_time - providers.start) / HOUR).to_parquet(file)
    asof = AsOf(source.read(), Schema.of(source.read(), 24, 1))
    hours = np.arange(24, 72)
    rows = np.zeros_like(hours), hour_of(providers.start) + hours, hour_of(providers.start) + hours + 24
    age = hours - (asof.nwp_values(*rows)[0][1, :, asof.forecast_variables.index("pressure")] - 900)
    assert set(age) == set(range(8, 14)) and age.min() * HOUR >= PUBLISHED_AFTER
    np.testing.assert_array_equal(asof.speeds(*rows)[0], AsOf(alone, Schema.of(alone, 24, 1)).speeds(*rows)[0])

    with pytest.raises(WindexpError, match="24 or more"):
        source.fetch(14)
    assert tables.least_delays[SINGLE_RUNS_MODEL] == least_delays(tables.forecasts)[SINGLE_RUNS_MODEL] == 24
    assert least_delays(stored)[SINGLE_RUNS_MODEL] == 8


def test_single_runs_resume_after_the_daily_limit_and_ask_for_missing_ones_weekly(airport, providers, tmp_path, waits):
    source, missing = airport(models=[], single_runs=True), {providers.start: 400, providers.start + 6 * HOUR: 200}
    providers.daily_limit, providers.missing_runs = 5, missing
    with pytest.raises(http.DailyLimit):
        source.fetch(24)
    assert len(runs_asked(providers)) == 6 and source.needs_fetch() and not waits
    providers.requests.clear()
    providers.daily_limit, providers.missing_runs = 10_000, {}
    source.fetch(24)
    assert runs_asked(providers)[0] == providers.start + 30 * HOUR

    providers.requests.clear()
    week_ago = (providers.today - 7 * DAY).isoformat()
    change_marks(tmp_path, lambda marks: marks | {key: week_ago for key in marks if key.endswith("retried")})
    runs = fetched(source).forecasts.init_time.drop_duplicates()
    assert [run for run in runs_asked(providers) if run < providers.today - 2 * DAY] == list(missing)
    assert runs.min() + 16 * HOUR == providers.start and (runs.diff().dropna() == 6 * HOUR).all()


@pytest.mark.slow
def test_both_services_share_the_rate_limit(airport, providers, waits, monkeypatch):
    monkeypatch.setattr(open_meteo, "FREE_LIMITS", [(60, 10)])
    airport(single_runs=True, cells_km=10).fetch(24)
    assert max(waits) == pytest.approx(60 * (np.ceil(providers.calls / 10) - 1), abs=20)


def test_the_daily_limit_stops_a_network_at_once(providers, common, tmp_path):
    (tmp_path / "stations.csv").write_text("station,latitude,longitude\na,45.4,4.4\nb,45.5,4.5\n")
    providers.daily_limit = 0
    with pytest.raises(http.DailyLimit):
        Network(terrain={"use": False}, **common()).fetch(24)
    assert len(providers.requests) == 1


@pytest.mark.slow
def test_a_year_of_the_default_models_costs_what_the_docs_say(airport, providers):
    providers.start, providers.uncovered = providers.today - 359 * DAY, set()
    airport(**open_meteo.OpenMeteo().asked()).fetch(24)
    assert providers.calls == pytest.approx(500, rel=0.05)


@pytest.mark.slow
def test_single_runs_lower_the_error_and_a_live_forecast_remembers_them(project, providers):
    providers.start = providers.today - 150 * DAY
    site = [*providers.site("airport"), "site.open_meteo.models=[ecmwf_ifs025]"]
    errors = {}
    for name in ("false", "true"):
        chosen = [f"site.name=with-{name}", f"site.open_meteo.single_runs={name}", "reuse_reason=comparison"]
        assert "bad run" not in project.run("study", *site, *chosen, *LIGHT[3:-1], "model=ridge").err
        scores = pd.DataFrame(project.output("metrics.json", f"outputs/with-{name}")["scores"])
        errors[name] = scores[scores.method == "raw_rescaled"].mae.mean()
    assert errors["true"] < errors["false"]
    providers.requests.clear()
    project.run("forecast", *site, "site.name=with-true")
    assert providers.asked("single_runs") and project.output("forecast.json", "outputs/with-true")["missing"] == []
