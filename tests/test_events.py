import numpy as np
import pandas as pd
import pytest
from helpers import LIGHT, SITE, config, dates, utc

from windexp import WindexpError
from windexp.operation.events import event_rules
from windexp.report.event_words import sentences
from windexp.report.events import events_section
from windexp.serving.events import first_windows, shares
from windexp.settings import Event
from windexp.verification.events import climatology, score_event

ISSUE = utc("2024-07-25 06:00")
CRANE = "site.events={crane:{below:7,hours:6,units:knots}}"
FARMS = pd.DataFrame({"capacity": [10, 20]})


def rule(targets=("wind_speed",), setting="m/s", **event):
    return event_rules({"it": Event(**event)}, setting, "MW", targets, FARMS, None, 24)[0]


def curve(values, station="a"):
    horizon = np.arange(1, len(values) + 1)
    times = {"issue_time": ISSUE, "valid_time": ISSUE + pd.to_timedelta(horizon, "h"), "horizon": horizon}
    return pd.DataFrame({"station": station, **times, "value": np.array(values, float)})


def happens(event, *curves):
    table = pd.concat(curves, ignore_index=True)
    result = shares(event, table, {event.variable: table[["value"]].to_numpy()}, len(curves))
    return list(zip(result.horizon, result.share, strict=True))


@pytest.mark.parametrize(
    ("event", "expected"),
    [
        ({"below": 5, "hours": 2}, [1, 0, 0, 0, 1]),
        ({"above": 4, "hours": 2}, [0, 0, 1, 0, 0]),
        ({"above": 5}, [0, 0, 0, 1, 0, 0]),
        ({"rise": 3, "hours": 2}, [1, 1, 1, 0]),
        ({"fall": 3, "hours": 2}, [0, 0, 1, 1]),
        ({"change": 4}, [0, 0, 0, 1, 0]),
        ({"below": 10, "hours": 3, "units": "knots"}, [1, 0, 0, 0]),
        ({"below": 5, "hours": 7}, []),
    ],
)
def test_an_event_is_read_off_a_curve(event, expected):
    assert happens(rule(**event), curve([2, 3, 5, 8, 2, 1])) == list(enumerate(expected, 1))


def test_a_window_spans_no_gap_and_no_two_stations_and_a_total_needs_every_farm():
    first, second = curve([1, 1, np.nan, 1, 1]), curve([9] * 8, "b")
    assert happens(rule(below=5, hours=2), first, second.iloc[5:]) == [(1, 1), (4, 1), (6, 0), (7, 0)]
    assert happens(rule(["power"], above=9.5, hours=2, total=True), first, second) == [(1, 1), (4, 1)]


def test_a_reading_at_the_limit_is_on_neither_side_and_units_default_to_the_setting():
    for side in ("above", "below"):
        assert happens(rule(setting="knots", **{side: 10}), curve([5.144, 5.1445])) == [(1, 0), (2, 0)]
    assert rule(["power"], setting="knots", above=5).describe() == "power above 5 MW"


def test_the_first_window_that_is_likely_enough_or_else_the_likeliest_is_named():
    table = pd.concat([curve([0.5, 0.8, 1]), curve([0.1, 0.4, 0.2], "b")], ignore_index=True)
    windows = first_windows(rule(below=5, hours=6), table.rename(columns={"value": "probability"}))
    assert windows[["likely", "probability"]].to_numpy().tolist() == [[True, 0.8], [False, 0.4]]
    assert (windows.first_hour[0].hour, windows.last_hour[0].hour) == (8, 13)


@pytest.mark.parametrize(
    ("targets", "event", "message"),
    [
        (["wind_speed"], {"variable": "wind_gust", "above": 9}, "no gusts"),
        (["wind_speed"], {"variable": "power", "above": 9}, "site.power_curve"),
        (["wind_speed"], {"above": 9, "total": True}, "several farms"),
        (["wind_speed"], {"rise": 9, "hours": 24}, "spans 25 h"),
        (["power"], {"variable": "wind_speed", "above": 9}, "not wind"),
        (["power"], {"above": 9, "units": "knots"}, "your own unit"),
        (["power"], {"above": 20}, "never happens"),
        (["power"], {"below": 31, "total": True}, "always happens"),
    ],
)
def test_an_event_that_the_model_cannot_answer_is_refused(targets, event, message):
    with pytest.raises(WindexpError, match=f"site.events.it: .*{message}"):
        rule(targets, **event)


@pytest.mark.parametrize(
    ("events", "message"),
    [
        ("{a:{above:1,below:2}}", "not above and below"),
        ("{a:{hours:2}}", "exactly one"),
        ("{a:{below:0}}", "greater than 0"),
        ("{a:{below:3,probability:80}}", "site.events.a.probability"),
        ("{a:{bellow:3}}", "not a setting"),
        ("{below:3}", "give each event a name"),
    ],
)
def test_a_wrongly_stated_event_is_refused(events, message):
    with pytest.raises(WindexpError, match=message):
        config(f"site.events={events}")


def test_events_are_stated_whole_or_key_by_key_and_dropped_with_null():
    assert list(config(*SITE, "site.events.a.below=3", "site.events.a.hours=2").site.events) == ["a"]
    assert config(CRANE, "site.events.crane.hours=2").site.events["crane"].hours == 2
    assert not config(CRANE, "site.events.crane=null").site.events


def test_climatology_knows_the_hour_and_serves_a_new_station():
    past = curve([0] * 24 * 360).assign(happened=lambda rows: rows.valid_time.dt.hour == 7)
    assert climatology(past, pd.concat([curve([0, 0]), curve([0], "new")])) == pytest.approx([1, 0, 0.93], abs=0.01)


def test_scores_are_put_into_words_and_a_section():
    windows = curve([0] * 100).assign(
        probability=[0.9, 0.9, 0.1, 0.1] * 25, happened=[1, 0, 1, 0] * 25, raw=[0, 1, 1, 0] * 25, climatology=0.5
    )
    score = score_event(rule(below=5).model_copy(update={"name": "<b>"}), windows)
    assert (score.brier, score.over_raw.skill, score.over_climatology.skill) == pytest.approx((0.41, 0.18, -0.64))
    assert "50 windows: 25 hits and 25 false alarms" in " ".join(sentences(score))
    section = events_section([score])
    assert section.count("<img") == 2 and "&lt;b&gt;" in section and events_section([]) == ""
    assert score_event(score.rule, windows.assign(raw=np.nan)).over_raw is None


@pytest.mark.slow
def test_events_never_open_a_test_and_can_be_stated_after_it(project):
    study = ["study", *LIGHT, *dates(), "model=ridge"]
    assert "spans 48 h" in project.refused(*study, "site.events.long={below:5,hours:48}")
    project.run(*study, CRANE, "evaluate=false")
    assert not project.output("metrics.json")["events"]
    assert "site.power_curve" in project.refused("evaluate", *SITE, "site.events.p={variable:power,above:1}")
    for day in ("07-01", "07-25"):
        project.run("forecast", *SITE, CRANE, f"issue_time=2024-{day}T06:00Z")
    project.run("verify", *SITE)
    assert project.output("verify.json")["events"][0]["windows"] <= 19
    assert not project.runs("evaluation")

    project.run("evaluate", *SITE)
    before, table = project.output("metrics.json"), project.output("predictions.parquet")
    raw = next(row for row in before["scores"] if row["method"] == "raw")
    assert (table.raw_wind_speed - table.observed_wind_speed).abs().mean() == pytest.approx(raw["mae"])
    assert "false alarm" in project.run("evaluate", *SITE, CRANE, "site.exclude=2024-07-01/2024-07-15").out
    after = project.output("metrics.json")
    (score,) = after["events"]
    assert after | {"events": []} == before and len(project.runs("evaluation")) == 1
    assert score["days"] >= 29 and score["over_raw"]["skill"] > 0 and score["over_climatology"]["skill"] > 0


@pytest.mark.slow
def test_verify_scores_what_was_issued_whatever_the_config_says_by_then(project):
    project.run("study", *LIGHT, *dates(), "model=ridge")
    gusts = "site.events.gusts={variable:wind_gust,above:5}"
    shown = project.run("forecast", *SITE, CRANE, gusts, "issue_time=2024-07-25T06:00Z").out
    assert "crane starts" in shown and "hours ending" in shown
    issued = project.output("forecast.csv").event_crane
    assert issued.isna().tolist() == [False] * 19 + [True] * 5
    assert project.output("forecast.json")["events"][0]["windows"][0]["probability"] in issued.tolist()
    project.run("verify", *SITE, "units=mph", "site.events.crane.above=1")
    crane, gusts = project.output("verify.json")["events"]
    assert (crane["rule"]["kind"], crane["windows"], gusts["windows"]) == ("below", 19, 24)
    assert crane["mean_probability"] == pytest.approx(issued.mean())
