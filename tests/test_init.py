import io

import pandas as pd
import pytest
from helpers import LIGHT, SITE

INIT = ["init", "mast", "observations=logger.csv", "forecasts=mast/forecasts.parquet"]
STUDY = [override for override in LIGHT if override not in SITE]


@pytest.fixture
def logger(project, tables):
    """The site's observations as a logger has them: in km/h and local time, stamped at the start of their hour."""
    stamps = (tables.observations.time + pd.Timedelta(hours=2 - 1)).dt.strftime("%Y-%m-%d %H:%M")
    pd.DataFrame({"Timestamp": stamps, "WS80": 3.6 * tables.observations.wind_speed}).to_csv(
        project.folder / "logger.csv", index=False
    )
    return project


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_the_answers_make_a_site_that_works_from_a_subfolder(logger, tables, monkeypatch):
    answers = ["WS80", "Nowhere/Else", "UTC+2", "start", "km/h", "m/s", "6"]
    monkeypatch.setattr("sys.stdin", Terminal("\n".join(answers) + "\n"))
    assert "WS80" in logger.run(*INIT).out
    assert "???" not in (logger.folder / "conf/site/mast.yaml").read_text().split("\n", 1)[1]
    logger.folder /= "mast"
    logger.run("study", "site=mast", *STUDY, "model=raw", "evaluate=false")
    predictions = logger.output("validation_predictions.parquet")
    observed = predictions.valid_time.map(tables.observations.set_index("time").wind_speed)
    (score,) = [row for row in logger.output("metrics.json")["scores"] if row["method"] == "selected"]
    assert score["mae"] == pytest.approx((predictions.wind_speed - observed).abs().mean(), abs=1e-4)


def test_without_a_terminal_open_questions_are_required_values(logger):
    out = logger.run(*INIT, "observations.columns.wind_speed=WS80", "delay_hours=6").out
    assert "observations.timezone" in out and "delay_hours:" not in out
    assert "site.observations." in logger.refused("inspect", "site=mast")
    assert "exists" in logger.refused(*INIT)


def test_a_direction_under_another_name_is_mapped(logger):
    (logger.folder / "logger.csv").write_text("time,wind_speed,WindDir (deg),WindDir_Std\n2025-01-01 01:00,3,270,8\n")
    assert "270 to 270" in logger.run(*INIT).out
    assert 'wind_direction: "WindDir (deg)"' in (logger.folder / "conf/site/mast.yaml").read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["init", "pier"], "observations=FILE"),
        (["init", "../pier", *INIT[2:]], "cannot name a site"),
        ([*INIT[:3], "forecasts=absent.csv"], "no file absent.csv"),
        ([*INIT, "observations.unit=knots"], "not a setting"),
    ],
)
def test_bad_input_writes_nothing(logger, words, message):
    assert message in logger.refused(*words)
    assert not (logger.folder / "conf").exists()
