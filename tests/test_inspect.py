import re

import numpy as np
import pandas as pd
import pytest
from helpers import SITE, dates

from windexp.data.quality.assessment import QualityRules, learn_references
from windexp.data.quality.faults import LAST_HOUR
from windexp.data.tables import Tables
from windexp.samples.asof import AsOf, Schema
from windexp.samples.history import History
from windexp.verification.faults import find_faults


def within(rows, start, end):
    return rows.time.between(f"2024-{start}", f"2024-{end}")


def kinds(tables, change):
    changed = Tables.checked(change(tables.observations), tables.forecasts, tables.stations)
    history = History(
        AsOf(changed, Schema.of(changed, 6, 0, quality=learn_references(changed, QualityRules(), 6, LAST_HOUR)))
    )
    return {suspicion.kind for suspicion in find_faults(changed, history, [])}


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        ("stuck", lambda t: t.assign(wind_speed=t.wind_speed.mask(within(t, "07-01", "07-03"), 4.2))),
        ("frozen", lambda t: t.assign(wind_speed=t.wind_speed.mask(within(t, "01-10", "01-12"), 0), temperature=-3.0)),
        ("spike", lambda t: t.assign(wind_speed=t.wind_speed.mask(t.index == 500, 45))),
        ("impossible", lambda t: t.assign(wind_gust=t.wind_gust.mask(t.index == 500, 358))),
        ("unit", lambda t: t.assign(wind_speed=t.wind_speed * 1.94 * 1.35)),
        ("unit", lambda t: t.assign(wind_speed=t.wind_speed / 3.6)),
        ("clock", lambda t: t.assign(time=t.time + pd.Timedelta(hours=3))),
        (
            "astray",
            lambda t: t.assign(
                wind_speed=t.wind_speed.mask(within(t, "03-01", "04-01"), 3 + np.sin(t.index.to_series()))
            ),
        ),
    ],
)
def test_each_usual_fault_is_found(tables, kind, change):
    assert kinds(tables, change) == {kind}


def test_sound_data_raises_no_suspicion(tables):
    assert kinds(tables, lambda t: t) == set()


def test_inspection_shows_coverage_and_only_the_dates_of_a_disagreement_in_the_test_period(project, tables):
    rows = tables.observations
    speeds = rows.wind_speed.mask(rows.time >= "2024-06-20", 3 + np.sin(rows.index.to_series())).mask(
        rows.index == 9, 50
    )
    rows.assign(wind_speed=speeds).to_parquet(project.folder / "mast/observations.parquet")
    assert "Coverage by lead" in project.run("inspect", *SITE, *dates()).out
    record = project.output("inspect.json")
    assert [suspicion["kind"] for suspicion in record["suspicions"]] == ["spike", "astray"]
    assert re.fullmatch(
        r"does not follow the forecasts from about 2024-06-\d\d to 2024-07-31", record["suspicions"][1]["text"]
    )
    assert record["coverage_by_month"]["sim_d"]["2024-01"] == record["coverage_by_day_ahead"]["sim_c"]["4"] == 0
    assert project.output("inspect.html").count("<img") == 4
    assert "has 1 spike:" in project.run("train", *SITE, *dates(), "model=raw").err


def test_inspection_says_when_no_run_reaches_the_last_horizon(project):
    assert "short:" in project.run("inspect", *SITE, "horizon.hours=[24,300]").out
