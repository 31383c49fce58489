"""Selection, snapshots and the one opening of a test period, on a real store."""

from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from helpers import LIGHT, SITE, dates, utc

from windexp.errors import WindexpError
from windexp.protocol.openings import Span, open_test
from windexp.tracking.ledger import Ledger
from windexp.tracking.store import Store

FIRST = ["study", *LIGHT, *dates(), "model=raw"]
SECOND = ["study", *LIGHT, *dates(), "model=ridge"]


def test_another_model_needs_a_reason_under_any_name_and_is_labelled_everywhere(project):
    project.run(*FIRST)
    first = project.output("metrics.json")
    for disguise in ([], ["name=other"], ["site.name=renamed"], ["split.test_end=2024-07-25"]):
        assert "This test period has been seen" in project.refused(*SECOND, *disguise)
    assert project.output("metrics.json") == first
    assert len(project.runs("evaluation")) == 1

    reason = "it's a fix, <b>not</b> ${tuning} (really)"
    project.run(*SECOND, f"reuse_reason={reason}")
    metrics, page = project.output("metrics.json"), project.output("report.html")
    assert metrics["retrospective"] and f"reason for this look: {reason}" in metrics["reasons"]
    assert project.output("predictions.parquet").retrospective.all()
    assert "This result is retrospective" in page and "<b>not</b>" not in page
    assert project.client.get_model_version("windexp-mast", metrics["version"]).tags["windexp.test"] == "retrospective"
    assert project.aliases() == {"champion": 1, "challenger": int(metrics["version"])}

    project.run("evaluate", *SITE, "version=1")
    assert project.output("metrics.json") == first


def test_a_period_declared_as_seen_stays_so(project):
    project.run("train", *LIGHT, *dates(), "model=raw", "split.seen_before=published last year")
    project.run(*FIRST)
    assert project.output("metrics.json")["reasons"] == ["declared as seen: published last year"]


def test_deleting_runs_and_models_does_not_make_a_period_fresh(project):
    project.run(*FIRST)
    for run in project.runs("ledger") + project.runs("evaluation") + project.runs("selection"):
        project.client.delete_run(run.info.run_id)
    project.client.delete_registered_model("windexp-mast")
    project.client.delete_experiment(project.runs("train")[0].info.experiment_id)
    project.client.delete_experiment(project.client.get_experiment_by_name("windexp.ledger").experiment_id)
    assert "This test period has been seen" in project.refused(*SECOND)


def test_moving_the_dates_cannot_launder_a_period(project):
    project.run("train", *LIGHT, *dates(), "model=raw")
    earlier = dates(
        validation_start="2024-03-01", calibration_start="2024-04-01", test_start="2024-05-01", test_end="2024-06-01"
    )
    assert "validate or calibrate in split 1" in project.refused("study", *LIGHT, *earlier, "model=raw")


def test_of_many_claims_at_once_exactly_one_is_a_first_look(project):
    ledgers = [Ledger(Store(project.uri)) for _ in range(6)]
    span = Span(
        stations=[f"station-{number:05d}" for number in range(1000)], start=utc("2025-01-01"), end=utc("2025-02-01")
    )

    def claim(number):
        try:
            return open_test(ledgers[number], span, f"selection {number}", "a model", None)
        except WindexpError:
            return "refused"

    with ThreadPoolExecutor(6) as pool:
        outcomes = list(pool.map(claim, range(6)))
    assert sorted(outcomes, key=len) == [[]] + 5 * ["refused"]
    assert claim(outcomes.index([])) == []
    for apart in (
        Span(stations=["other"], start=span.start, end=span.end),
        Span(stations=span.stations, start=span.end, end=utc("2025-03-01")),
    ):
        assert open_test(ledgers[0], apart, str(apart.end), "a model", None) == []


def test_exploring_opens_nothing_and_reports_on_validation(project):
    project.run(*SECOND, "evaluate=false")
    assert project.output("metrics.json")["period"] == "validation"
    assert project.output("validation_predictions.parquet").valid_time.max() < utc("2024-05-20")
    assert not (project.folder / "outputs/mast/predictions.parquet").exists()
    assert [entry.kind for entry in Ledger(Store(project.uri)).entries()] == ["split"]


def test_selection_combines_horizons_groups_seeds_and_says_what_it_left_out(project):
    common = [*LIGHT[:3], *LIGHT[4:], *dates()]
    project.run("train", "-m", *common, "model=ridge", "horizon=24h", "seed=s11,s23")
    project.run("train", *common, "model=ridge", "horizon=24h", "rerun=true")
    project.run("train", *common, "model=emos", "horizon=48h", "model.role=control")
    project.run("train", *common, "model=persistence", "site.delay_hours=12")
    project.run("train", *common, "model=persistence", "split.test_end=2024-07-25")
    diverging = ["model=mlp", "horizon=24h", "model.max_epochs=1", "model.learning_rate=1e30,0.003"]
    assert "1 failed: mlp-24h-s11" in project.refused("train", "-m", *common, *diverging)

    printed = project.run("select", *common, "selection.blends=false").out
    for reason in ("1 failed or unfinished", "1 of another split", "1 of other data or delays"):
        assert reason in printed
    selection = project.output("selection.json")
    assert selection["winners"]["24"] == "ridge"
    at_48 = [(row["candidate"], row["selected"]) for row in selection["ranking"] if row["horizon"] == 48]
    assert at_48[0] == ("emos", False) and at_48[1] in [("raw", True), ("climatology", True)]
    ridge = next(candidate for candidate in selection["candidates"] if candidate["label"] == "ridge")
    assert ridge["seeds"] == [11, 23] and ridge["runs"][0] == project.runs("train")[2].info.run_id

    project.run("evaluate", *SITE)
    assert {"selected", "emos", "ridge", "mlp", "raw"} <= {
        row["method"] for row in project.output("metrics.json")["scores"]
    }


@pytest.mark.slow
def test_the_snapshot_stands_when_the_data_changes(project, tables):
    project.run("train", *LIGHT, "model=ridge")
    observations = tables.observations.assign(wind_speed=tables.observations.wind_speed + 30)
    added = observations.tail(5).assign(time=lambda rows: rows.time + pd.Timedelta(days=9))
    pd.concat([observations, added]).to_parquet(project.folder / "mast/observations.parquet")
    assert "5 rows of observations added" in project.run("select", *LIGHT).err
    assert "revised" in project.run("evaluate", *SITE).err
    assert all(row["mae"] < 3 for row in project.output("metrics.json")["scores"])

    split = project.output("selection.json")["split"]
    project.run("study", *LIGHT, "model=ridge", "evaluate=false", "split.new_snapshot=true")
    assert project.output("selection.json")["split"] == split | {"number": 2}


def test_other_data_under_a_used_name_is_refused(project, tables):
    project.run("train", *LIGHT, "model=raw")
    type(tables)(*(table.assign(station="elsewhere") for table in list(vars(tables).values())[:3])).save(
        project.folder / "mast"
    )
    assert "has other stations" in project.refused("train", *LIGHT, "model=raw")


@pytest.mark.slow
def test_promotion_rolls_forward_and_back_and_loses_nothing_silently(project):
    project.run(*FIRST, "evaluate=false")
    assert "no challenger" in project.refused("promote", *SITE)
    project.run(*SECOND, "evaluate=false", "horizon.hours=[24,48]")
    project.run("promote", *SITE, "reason=it adds a day")
    assert project.aliases() == {"champion": 2}
    assert "+48 h" in project.refused("promote", *SITE, "version=1")
    project.run("promote", *SITE, "version=1", "allow_loss=true")
    assert project.aliases() == {"champion": 1}
    promotions = [entry for entry in Ledger(Store(project.uri)).entries() if entry.kind == "promotion"]
    assert [(entry.to, entry.lost) for entry in promotions] == [("2", []), ("1", ["+48 h"])]
    assert promotions[0].reason == "it adds a day" and promotions[0].recorded


@pytest.mark.parametrize("command", ["select", "evaluate", "forecast"])
def test_a_step_out_of_order_names_the_one_before(project, command):
    assert "Run `windexp" in project.refused(command, *SITE)


def test_a_failed_job_or_other_dates_leave_the_test_closed(project):
    diverging = ["model=mlp", "model.max_epochs=1", "model.learning_rate=1e30,0.003"]
    assert "the test stays closed" in project.refused("study", *LIGHT, *dates(), *diverging)
    assert "selected on another split" in project.refused("evaluate", *SITE, *dates(test_end="2024-07-10"))
    assert not project.runs("evaluation")


def test_a_stored_result_outlasts_selecting_again_and_takes_a_late_declaration(project):
    project.run(*FIRST)
    project.run("select", *LIGHT, *dates())
    assert project.output("metrics.json")["period"] == "test"
    project.run("evaluate", *SITE, "split.seen_before=a colleague had plotted it")
    assert project.output("metrics.json")["retrospective"]
    assert project.client.get_model_version("windexp-mast", "1").tags["windexp.test"] == "retrospective"


def test_a_test_end_past_the_data_claims_only_the_data(project):
    project.run("train", *LIGHT, *dates(test_end="2030-01-01"), "model=raw")
    assert "There will be enough on 2024-08-29" in project.refused("train", *LIGHT, "split=next")
