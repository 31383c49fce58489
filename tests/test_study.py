"""One whole study, looked at from every side."""

import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, SHORT_SITE, Project, dates, finished

SIMULATED = [*(f"site.{key}={value}" for key, value in SHORT_SITE.items()), *dates(), "output=out"]
STUDY = ["study", *SIMULATED, "model.max_trees=30", "model.max_epochs=6", "thresholds=[5]"]
ISSUE = "2024-07-01T09:00Z"
TOLERANCE = 1e-4 / 3.6


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("study"))
    project.printed = project.run(*STUDY)
    return project


def saved_at_issue(done):
    saved = done.output("predictions.parquet", "out")
    return saved[saved.issue_time == pd.Timestamp(ISSUE)].filter(regex="^wind_(speed|gust)")


def test_it_names_its_store_its_outputs_and_the_next_command_without_noise(done):
    assert done.printed.out.startswith(f"Store: {done.uri}")
    assert "report.html\nNext: windexp forecast" in done.printed.out
    assert done.printed.err == ""


def test_every_output_is_an_artifact_and_says_that_it_is_simulated(done):
    names = {"selection.json", "validation_predictions.parquet", "predictions.parquet", "metrics.json", "report.html"}
    assert {file.name for file in (done.folder / "out").iterdir()} == names
    assert names <= {artifact.path for artifact in done.client.list_artifacts(done.runs("evaluation")[0].info.run_id)}
    for name in names - {"report.html"}:
        assert np.all(done.output(name, "out")["simulated"])
    assert "of simulated data" in done.output("report.html", "out")


def test_runs_share_their_metric_names_and_hold_no_test_score(done):
    runs = {run.data.params["model"]: run for run in done.runs("train")}
    assert set(runs) == {"persistence", "climatology", "raw", "raw_rescaled", "emos", "ridge", "lightgbm", "mlp"}
    for run in runs.values():
        assert {f"val_{score}_{h}h" for score in ("mae", "rmse", "bias", "crps") for h in (24, 48, 72)} <= set(
            run.data.metrics
        )
        assert {"windexp.code", "windexp.data"} <= set(run.data.tags)
    assert not [key for run in [*runs.values(), *done.runs("selection")] for key in run.data.metrics if "test" in key]
    network = runs["mlp"].info
    assert network.run_name == "mlp-24+48+72h-s11"
    assert len(done.client.get_metric_history(network.run_id, "curve_val_mae")) == 6
    assert "config.yaml" in [artifact.path for artifact in done.client.list_artifacts(network.run_id)]


def test_all_methods_are_scored_on_the_same_targets_and_the_scores_are_the_predictions(done, tables):
    metrics = done.output("metrics.json", "out")
    scores = pd.DataFrame(metrics["scores"])
    assert (scores.groupby("horizon").targets.nunique() == 1).all()
    assert not metrics["retrospective"]
    both = done.output("predictions.parquet", "out").merge(tables.observations, left_on="valid_time", right_on="time")
    own = scores[scores.method == "selected"]
    assert own.mae.tolist() == pytest.approx(
        (both.wind_speed_x - both.wind_speed_y).abs().groupby(both.horizon).mean().tolist()
    )
    gains = {
        g["score"]: g
        for g in metrics["gains"]
        if (g["method"], g["against"], g["horizon"]) == ("selected", "raw", "all")
    }
    assert all(
        0 < gains[name]["low"] < gains[name]["gain"] < gains[name]["high"]
        for name in ("mae", "gust_mae", "direction_mae")
    )


def test_the_report_is_self_contained_and_opens_with_the_verdict(done):
    page = done.output("report.html", "out")
    assert all(source.startswith("data:image/png") for source in re.findall(r'src="([^"]{20})', page))
    assert page.count("<img") > 9 and "Strong wind." in page and "falls back on climatology" not in page
    assert not re.search(r"https?://|<script", page)
    assert re.search(r"</h1>\s*<p class=\"verdict\">On the test period", page)


def test_repeating_it_changes_nothing(done):
    before = done.output("metrics.json", "out"), len(done.runs("train"))
    assert "stored result" in done.run(*STUDY).out
    assert (done.output("metrics.json", "out"), len(done.runs("train"))) == before
    assert len(done.runs("selection")) == len(done.runs("evaluation")) == 1
    assert done.aliases("simulated") == {"champion": 1}


def test_the_forecast_command_replays_the_saved_prediction(done):
    done.run("forecast", *SIMULATED[:2], f"issue_time={ISSUE}", "output=live")
    live, saved = done.output("forecast.csv", "live"), saved_at_issue(done)
    assert live.horizon.tolist() == list(range(1, 73)) and live.simulated.all()
    assert np.abs(live[live.scored][saved.columns].to_numpy() - saved.to_numpy()).max() < TOLERANCE


def test_the_model_loads_by_name_elsewhere_without_windexp_and_replays(done, tables, tmp_path):
    elsewhere = Project(tmp_path, tables)
    elsewhere.environment["MLFLOW_TRACKING_URI"] = done.uri
    elsewhere.python(f"""
import sys; sys.modules["windexp"] = None
import mlflow, pandas as pd
model = mlflow.pyfunc.load_model("models:/windexp-simulated@champion")
assert len(model.predict(model.input_example)) and model.metadata.metadata["history_hours"] < 24 * 200
rows = {{name: pd.read_parquet(f"mast/{{name}}.parquet") for name in ("observations", "forecasts")}}
rows["issue_times"] = ["{ISSUE}"]
model.predict(rows, params={{"horizons": [24, 48, 72], "thresholds": [5.0]}}).to_parquet("replay.parquet")
""")
    replay, saved = elsewhere.output("replay.parquet", "."), saved_at_issue(done)
    assert np.abs(replay[saved.columns].to_numpy() - saved.to_numpy()).max() < TOLERANCE
    assert replay.probability_above_5.between(0, 1).all()


def test_the_model_holds_no_pickle(done):
    (folder,) = (done.folder / "mlruns").glob("artifacts/*/*/artifacts/model")
    assert not [file for file in folder.rglob("*") if file.suffix in (".pkl", ".pt", ".pth", ".joblib")]
    assert json.loads((folder / "artifacts" / "predictor.json").read_text())["format"] == 2


@pytest.mark.slow
def test_the_scripts_work_beside_select_py(done):
    for script in ("train.py", "select.py", "evaluate.py"):
        shutil.copy(ROOT / script, done.folder)
    assert "finished earlier" in finished(done.start("model=raw", *SIMULATED, program=["train.py"]))
    assert "Nothing has changed" in finished(done.start(*SIMULATED[:-1], program=["select.py"]))
    assert "stored result" in finished(done.start(*SIMULATED[:2], program=["evaluate.py"]))
    assert subprocess.run([sys.executable, "-c", "import select; select.select"], cwd=done.folder).returncode == 0
