"""Tuning, backtests and the experiment presets."""

import pandas as pd
import pytest
from helpers import LIGHT, SITE, dates, utc

TINY = ["model.max_trees=10", "model.max_epochs=1", "model.epoch_rows=512"]


@pytest.mark.slow
def test_tuning_resumes_prunes_and_hands_its_best_to_selection(project):
    tune = ["tune", *LIGHT, *dates(), "model=lightgbm", "model.max_trees=60"]
    project.run(*tune, "tune.trials=3")
    assert "Resuming after 3 trials" in project.run(*tune, "tune.trials=9").out
    trials = project.runs("trial")
    assert len({trial.data.tags["windexp.point"] for trial in trials}) == len(trials) == 9
    assert {trial.data.tags["windexp.outcome"] for trial in trials} == {"COMPLETE", "PRUNED"}
    project.run("select", *LIGHT, *dates())
    ranked = [row["mae"] for row in project.output("selection.json")["ranking"] if row["family"] == "lightgbm"]
    assert min(ranked) == pytest.approx(min(trial.data.metrics.get("val_mae", 9) for trial in trials), rel=1e-12)


def test_tuning_keeps_to_a_time_budget(project):
    project.run("tune", *LIGHT, *dates(), "model=lightgbm", "tune.trials=1000", "tune.minutes=0.01")
    assert 1 <= len(project.runs("trial")) < 20


def test_a_backtest_rolls_forward_and_stops_short_of_the_test(project):
    assert "MAE by season" in project.run("backtest", *LIGHT, *dates(), "model=ridge", "backtest.folds=2").out
    result = project.output("backtest.json")
    folds = pd.DataFrame(result["folds"]).apply(pd.to_datetime)
    assert folds.test_end[0] <= folds.test_start[1] and folds.test_end[1] == utc("2024-06-20")
    assert {row["season"] for row in result["by_season"]} == {"Mar-May", "Jun-Aug"}
    assert "Lower backtest.folds" in project.refused("backtest", *LIGHT, *dates(), "backtest.folds=20")


@pytest.mark.slow
def test_the_recurrent_experiment_answers_its_questions_and_scores_its_losers(project):
    arguments = [*SITE, *dates(), "experiment=recurrent"]
    project.run("study", *arguments, "horizon=24h", *TINY, "model.units=4")
    assert not project.runs("evaluation")
    project.run("evaluate", *arguments)
    metrics, page = (project.output(name, "outputs/mast-recurrent") for name in ("metrics.json", "report.html"))
    assert {"bigru", "bilstm", "bigru_attention", "sequence_control", "lightgbm"} <= {
        row["method"] for row in metrics["scores"]
    }
    assert len(metrics["answers"]) == 5
    assert all(text in page for text in ("beat the trees?", "sequence contribute?", "attention help?", "95% interval"))


@pytest.mark.slow
def test_the_horizons_experiment_compares_every_strategy_on_shared_targets(project):
    project.run("study", *SITE, *dates(), "experiment=horizons", *TINY)
    metrics = project.output("metrics.json", "outputs/mast-horizons")
    scores = pd.DataFrame(metrics["scores"])
    assert scores.groupby("horizon").targets.nunique().to_dict() == dict.fromkeys([24, 36, 48, 60, 72], 1)
    assert metrics["period"] == "validation" and len(metrics["answers"]) == 9
