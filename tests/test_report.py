"""The report's sentences, tables and charts, on made-up forecasts whose faults are known."""

import re

import numpy as np
import pandas as pd
import pytest

from windexp.data.providers.asos import parse_reports
from windexp.models.quantiles import MEDIAN, NORMAL_SCORES, quantile_columns
from windexp.report import cards, names, series, words
from windexp.report.canvas import Canvas
from windexp.report.findings import Findings
from windexp.report.page import render_report
from windexp.report.tables import ScoreTables
from windexp.samples.schedule import Schedule
from windexp.samples.split import HeldOut
from windexp.selection.record import CandidateRecord, RankingRow, SelectionRecord
from windexp.settings import Presentation
from windexp.verification.comparison import Comparison
from windexp.verification.metrics import Metrics

PERIOD = HeldOut(start="2024-11-01T00:00:00Z", end="2025-01-01T00:00:00Z", held_out_stations=0, held_out_time=True)
USUAL = {"selected": 1, "raw": 1.5, "persistence": 3}


def forecasts(errors=USUAL, horizons=(24, 48), spread=1, stations=1, target="wind_speed", every="h"):
    """`errors` has each method's standard error, or one for each horizon. `spread` scales the bands."""
    rng = np.random.default_rng(1)
    issues = pd.date_range("2024-11-01 09:00", "2024-12-24", freq=every, tz="UTC")
    levels = [[f"s{number:02d}" for number in range(stations)], issues, horizons]
    keys = pd.MultiIndex.from_product(levels, names=["station", "issue_time", "horizon"]).to_frame(index=False)
    keys["valid_time"] = keys.issue_time + pd.to_timedelta(keys.horizon, unit="h")
    bounds = (0, 10) if target == "power" else (0, np.inf)
    signal = rng.normal(5, 8, len(keys)) if target == "power" else rng.normal(12, 2, len(keys))
    noise, parts = rng.normal(size=len(keys)), []
    for method, error in errors.items():
        size = keys.horizon.map(dict(zip(horizons, np.broadcast_to(error, len(horizons)), strict=True))).to_numpy()
        median = signal + noise - size * (noise if method == "selected" else rng.normal(size=len(keys)))
        quantiles = (median[:, None] + spread * size[:, None] * NORMAL_SCORES).clip(*bounds)
        columns = dict(zip(quantile_columns(target), quantiles.T, strict=True)) | {target: quantiles[:, MEDIAN]}
        parts.append(keys.assign(method=method, **columns, **{f"observed_{target}": (signal + noise).clip(*bounds)}))
    table = pd.concat(parts, ignore_index=True)
    return table.assign(capacity=10.0) if target == "power" else table


def result(table, period="test", held_out=0, thresholds=(), **record):
    unit, hours = "MW" if "power" in table else "m/s", table.horizon.unique().tolist()
    presentation = Presentation(thresholds=list(thresholds)).model_copy(update={"units": unit})
    metrics = Metrics(
        **dict(Comparison(table, "station" if held_out else "time").summary(presentation, [], unit)),
        **dict(PERIOD) | {"held_out_stations": held_out},
        **dict.fromkeys(["site", "model", "version", "selection"], "1"),
        **{"period": period, "simulated": False, "retrospective": False, "reasons": [], "notes": []},
    )
    winners, scores = dict.fromkeys(hours, "mlp + ridge"), dict.fromkeys(["mae", "rmse", "bias", "crps"], 1)
    row = {"rank": 1, "candidate": "mlp + ridge", "family": "blend", "role": "candidate", "selected": True}
    selection = SelectionRecord.model_construct(
        **dict.fromkeys(["study", "snapshot", "code"], "1"),
        **{"split": {"number": 1}, "held_out": {"validation": PERIOD}, "credits": [], "runs_left_out": {}},
        **{"delay_hours": 6, "observation_delay_hours": 0, "metric": "mae", "winners": winners},
        comparison_set={"selected": winners, "blend": winners},
        ranking=[RankingRow(horizon=hour, targets=9, **row, **scores) for hour in hours],
        candidates=[CandidateRecord.model_construct(seeds=[1])],
        **record,
    )
    return metrics, selection


def said(table, **settings):
    metrics, selection = result(table, **settings)
    canvas = Canvas(metrics.units, [], Comparison(table).target)
    findings = Findings(ScoreTables(canvas, metrics, selection), table)
    return dict(findings.all()) | {"headline": findings.headline(), "dilemma": findings.by_observation()}


def page_of(table, **settings):
    metrics, selection = result(table, **settings)
    target = Comparison(table).target.name
    bars = {"method": "selected", "group": "position", "target": target, "shift": 1, "growth": 1, "low": 0, "high": 2}
    return render_report(metrics, selection, table, pd.DataFrame(), pd.DataFrame([bars]), metrics.units)


@pytest.fixture
def drawn(monkeypatch):
    """The figures, which are not turned into pixels."""
    figures = []
    monkeypatch.setattr(cards, "data_uri", lambda figure: figures.append(figure) or "")
    return figures


def test_a_good_model_is_called_good():
    text = said(forecasts())
    assert text["headline"] == "On the test period, the model is better than the raw forecast and persistence."
    assert "less error, and better at every horizon" in text["Against the raw forecast"]
    assert text["Bands"].startswith("The 80% band holds")
    assert "less error than the raw forecast" in text["Strong wind"] and "too low" not in text["Strong wind"]
    assert re.search("it looks worse: .* too low", text["dilemma"])
    assert text["Seasons"].endswith("29 days in Sep-Nov and 26 days in Dec-Feb. Mar-May and Jun-Aug went untested.")


def test_a_bad_model_is_called_bad_at_the_horizons_where_it_is():
    text = said(forecasts({"selected": 1, "raw": [1.2, 1, 0.4], "persistence": 3}, horizons=(24, 48, 72)))
    assert "is worse than the raw forecast, and better than persistence" in text["headline"]
    assert text["Against the raw forecast"].endswith(
        "more error: better at +24 h; within the noise at +48 h; worse at +72 h."
    )


def test_a_tie_is_no_win_and_a_missing_rival_is_named():
    text = said(forecasts({"selected": 1, "raw": 1}))
    assert "not clearly different from the raw forecast" in text["headline"]
    assert "within the noise" in text["Against the raw forecast"] and "Not compared" in text["Against persistence"]
    alone = said(forecasts({"selected": 1}), live_observations=False)
    assert "was not compared" in alone["headline"] and "Against persistence" not in alone
    assert "raw" not in alone["Strong wind"]


@pytest.mark.parametrize("target", ["wind_speed", "power"])
@pytest.mark.parametrize(("spread", "state"), [(0.4, "is too narrow"), (1, "holds"), (2, "is too wide")])
def test_bands_are_judged(target, spread, state):
    text = said(forecasts({"selected": 1}, spread=spread, target=target))["Bands"]
    assert f"The 80% band {state}" in text
    assert ("because power rests at 0" in text) == ((target, spread) == ("power", 1))


def test_bands_that_fail_in_opposite_ways_do_not_pass_as_holding():
    table = pd.concat([forecasts(horizons=[24], spread=0.7), forecasts(horizons=[48], spread=1.6)], ignore_index=True)
    assert said(table)["Bands"].endswith("It is too narrow at +24 h. It is too wide at +48 h.")


def test_validation_and_few_stations_claim_less():
    text = said(forecasts(stations=2, spread=0.5, every="6h"), period="validation", held_out=2)
    assert "2 held-out validation stations" in text["headline"] and "say little" in text["headline"]
    assert text["Bands"].startswith("Before calibration, the 80% band may be too narrow")
    assert "too few hours" in said(forecasts(every="D"))["Strong wind"]


def test_a_fleets_page_is_by_day_in_its_own_units_and_zone(drawn):
    table = forecasts(horizons=range(1, 49), stations=17, target="power", every="5D")
    table = pd.concat([table, table[table.method == "selected"].assign(method="blend")], ignore_index=True)
    schedule = Schedule(times=("10:00",), timezone="Europe/Berlin")
    page = page_of(table, thresholds=[5], schedule=schedule, live_observations=False)
    assert "test from 2024-11-01 to 2024-12-31" in page and "+25 to +48 h" in page and "+26" not in page
    assert "issued at 10:00 Europe/Berlin" in page and "No observation reaches a forecast" in page
    assert all(f"<td>s{number:02d}" in page for number in range(17)) and "The other 2" in page
    assert not re.search(r"(?i)best blend|controls cannot|mlp", page)
    labels = [label for f in drawn for label in (f.axes[0].get_xlabel(), f.axes[0].get_ylabel())]
    assert all(labels) and "Hour of day (Europe/Berlin)" in labels
    assert not re.search(r"(?i)\bwind\b|m/s|speed|calm", page + " ".join(labels))


def test_a_page_needs_no_rival(drawn):
    page = page_of(forecasts({"selected": 1}))
    assert "Gain over" not in page and "The raw forecast is" not in page


def test_the_week_joins_daily_forecasts(drawn):
    series.week(Canvas("m/s", []), forecasts(horizons=range(15, 39), every="D"), is_scheduled=True)
    assert np.isfinite(drawn[0].axes[0].lines[0].get_ydata()).sum() >= 168


def test_methods_have_names_and_periods_end_on_their_last_day():
    assert names.in_sentence("mine + ridge (name=mlp)") == "a blend of mine and ridge regression (name=mlp)"
    assert (names.heading("raw_rescaled"), names.heading("my_model")) == ("Rescaled raw forecast", "my_model")
    assert words.dates("2024-01-01T00:00:00Z", "2024-02-01T06:00:00Z") == "2024-01-01 to 2024-02-01"


def test_a_reading_that_equals_a_threshold_does_not_exceed_it():
    table = forecasts({"selected": 1}, horizons=[24], every="D")
    table["observed_wind_speed"] = parse_reports("station,valid,sknt\nAMS,2025-01-01 00:00,18").wind_speed.item()
    scores = Comparison(table).summary(Presentation(units="knots", thresholds=[17, 18]), [])
    assert [row.frequency for row in scores.thresholds] == [1, 0]
