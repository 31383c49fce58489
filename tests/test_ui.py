"""What the MLflow UI shows of a study, and the links that lead there."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tarfile
from unittest import mock

import numpy as np
import pytest
from helpers import LIGHT, ROOT, SITE, SPLIT, Project, answers, config, dates, free_port, small_job, wait_until
from mlflow.exceptions import MlflowException
from mlflow.protos.databricks_pb2 import BAD_REQUEST

from windexp.models.base import Training
from windexp.models.quantiles import MEDIAN
from windexp.samples.dataset import Dataset, observed_table
from windexp.study.train import FitRecord
from windexp.tracking import lineage, migration, pages
from windexp.tracking.descriptions import NOTE
from windexp.tracking.store import Store

STUDY = [*SITE, *LIGHT[4:], *dates(), "model=raw,ridge", "horizon=24h,72h"]
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture(scope="module")
def done(tmp_path_factory, tables, empty_store):
    project = Project(tmp_path_factory.mktemp("ui"), tables, empty_store)
    project.port = free_port()
    project.environment["MLFLOW_PORT"] = str(project.port)
    project.trained = project.run("train", "-m", *STUDY).out
    project.run("select", *SITE, *LIGHT[4:], *dates())
    project.untested = description(project)
    project.studied = project.run("study", *STUDY).out
    del project.environment["MLFLOW_PORT"]
    return project


def links(printed):
    return re.findall(r"http://\S+#\S+", printed)


def description(project):
    return project.client.get_model_version("windexp-mast", "1").description


def printed_by_ui(project, *options):
    with mock.patch("subprocess.call", return_value=0):
        return project.run("ui", *options).out


def test_the_gain_is_over_the_raw_forecast_on_the_same_targets(done):
    runs = {run.info.run_name: run.data.metrics for run in done.runs("train")}
    for hours in (24, 72):
        raw, ridge = runs[f"raw-{hours}h-s11"], runs[f"ridge-{hours}h-s11"]
        assert raw["val_gain"] == pytest.approx(0, abs=1e-6)
        assert ridge["val_gain"] == pytest.approx(1 - ridge["val_mae"] / raw["val_mae"])


@pytest.mark.parametrize(
    "overrides", ["model=ridge", "model=lightgbm", "model=mlp", "model=mlp model.strategy=multi_output"]
)
@pytest.mark.parametrize("target", ["wind_speed", "power"])
def test_every_familys_curve_is_the_error_in_the_users_unit(dataset, farms, overrides, target):
    data, job = dataset if target == "wind_speed" else farms, small_job(*overrides.split(), "horizon.train=scored")
    model, training, validation = job.build(), Training(), data.samples("validation", job.horizon.hours)
    model.fit(data.samples("train", job.horizon.hours), validation, training)
    part = training.curve[0].part
    (chosen,) = (point for point in training.curve if point[:2] == (part, training.iterations[part]))
    predicted = model.predict(validation.inputs)[target][:, MEDIAN] * validation.inputs.scale
    error = np.abs(predicted - observed_table(validation)[f"observed_{target}"]).mean()
    # Ridge and the trees shift their centre to the median once they have stopped.
    assert chosen.validation_mae == pytest.approx(error, rel=0.005 if "mlp" in overrides else 0.05)


@pytest.fixture(scope="module")
def farms():
    site = config("site=simulated_farms", "site.start=2024-01-01", "site.end=2024-08-01").site
    tables = site.read()
    return Dataset(site.with_target(tables).history(tables, SPLIT), SPLIT)


def test_a_curve_without_the_error_still_loads():
    stored = {"job": small_job().model_dump(mode="json"), "curve": [["all", 1, 0.3, 0.4]]}
    assert np.isnan(FitRecord.model_validate_json(json.dumps(stored)).curve[0].validation_mae)


def test_runs_have_a_description_and_their_data_and_only_winners_a_model(done):
    (selection,), (evaluation,) = done.runs("selection"), done.runs("evaluation")
    for run in [*done.runs("train"), selection, evaluation]:
        assert run.data.tags[NOTE]
        assert run.inputs.dataset_inputs[0].dataset.digest == done.output("selection.json")["snapshot"]
    winners = {run.info.run_name for run in done.runs("train") if run.outputs.model_outputs}
    assert winners == {"ridge-24h-s11", "ridge-72h-s11"}
    (evaluated,) = done.client.get_run(evaluation.info.run_id).inputs.model_inputs
    assert evaluated.model_id == selection.outputs.model_outputs[0].model_id
    assert not [name for name in selection.data.metrics if "coverage" in name]


def test_the_version_says_when_it_is_not_tested_and_then_gives_its_test(done):
    metrics = done.runs("evaluation")[0].data.metrics
    assert "Not tested yet" in done.untested and "Not tested yet" not in description(done)
    assert f"{metrics['test_mae']:.3f} m/s" in description(done)
    assert f"held {metrics['test_coverage80']:.1%}" in description(done)


def test_an_unscored_version_says_so_and_has_no_runs_to_link(project):
    printed = project.run("study", "site.start=2024-01-01", "site.end=2024-01-25", "horizon=24h").out
    assert ["#/models/" in link for link in links(printed)] == [True]
    assert "It is unscored" in project.client.get_model_version("windexp-simulated", "1").description
    assert "It is unscored" in project.runs("selection")[0].data.tags[NOTE]


def test_a_migrated_champion_keeps_its_scores_and_links_within_its_new_store(done, project):
    migration.migrate(Store(done.uri), Store(project.uri))
    assert description(project).split("\n\n")[0] == description(done).split("\n\n")[0]
    assert description(project).count("**Test") == 1
    assert set(re.findall(r"/runs/(\w+)", description(project))) == {project.runs("evaluation")[0].info.run_id}


def test_a_released_store_is_listed_by_its_errors(tmp_path):
    with tarfile.open(ROOT / "tests/stores/format-1.tar.xz") as archive:
        archive.extractall(tmp_path)
    project = Project(tmp_path)
    assert links(printed_by_ui(project))[0].endswith(pages.BY_ERROR)
    assert pages.view_tags().keys() <= project.client.get_experiment_by_name("windexp-mast").tags.keys()


def test_a_job_that_loses_the_race_for_a_new_data_set_tries_again():
    client = mock.Mock(**{"log_inputs.side_effect": [MlflowException("duplicate key", BAD_REQUEST), None]})
    lineage.log_data(client, "run", [])
    assert client.log_inputs.call_count == 2


@pytest.mark.parametrize(
    ("options", "address"),
    [
        ("", "127.0.0.1:5000"),
        ("--port 5001", "127.0.0.1:5001"),
        ("-p5002 --host=0.0.0.0 --workers 2", "127.0.0.1:5002"),
        ("-h ::1 --port=5003 --static-prefix /wind", "[::1]:5003/wind"),
    ],
)
def test_the_printed_address_follows_the_options(done, options, address):
    assert {link.partition("#")[0] for link in links(printed_by_ui(done, *options.split()))} == {f"http://{address}/"}


def test_an_option_without_its_value_is_named(done):
    assert "--port" in done.refused("ui", "--port")


def test_a_link_holds_no_credentials():
    assert pages.server_address("https://me:p@ss@wind.example:8443/ml/?token=x") == "https://wind.example:8443/ml/"


def test_help_needs_no_store(tmp_path, capfd):
    assert Project(tmp_path).run("ui", "--help").out.startswith("windexp ui")
    assert "--port" in capfd.readouterr().out and not list(tmp_path.iterdir())


@contextlib.contextmanager
def serving(project):
    """What `windexp ui` has printed once it answers."""
    log, command = project.folder / "ui.log", [sys.executable, "-m", "windexp", "ui", "--port", str(project.port)]
    with log.open("w") as output:
        process = subprocess.Popen(command, cwd=project.folder, stdout=output, stderr=output, start_new_session=True)
    try:
        wait_until(lambda: answers(f"http://127.0.0.1:{project.port}/health"))
        yield log.read_text()
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_a_new_user_follows_the_printed_links(done):
    playwright = pytest.importorskip("playwright.sync_api")
    expect, ranked = playwright.expect, sorted(done.runs("train"), key=lambda run: -run.data.metrics["val_gain"])
    expect.set_options(timeout=30_000)

    def cell(row, column):
        return page.locator(f'.ag-row[row-index="{row}"] [col-id*="{column}"]')

    def follow(name):
        with page.context.expect_page() as opened:
            page.get_by_role("link", name=name, exact=True).click()
        page.close()
        return opened.value

    with serving(done) as printed, playwright.sync_playwright() as driver:
        runs, champion = links(printed)
        assert links(done.trained) == [runs] and links(done.studied) == [runs, champion]
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        page = browser.new_context(viewport={"width": 1200, "height": 800}).new_page()

        page.goto(runs)
        expect(page.get_by_text(f"{len(ranked)} matching runs")).to_be_visible()
        for row, run in enumerate(ranked[:2]):
            expect(cell(row, "Run Name")).to_contain_text(run.info.run_name)
            expect(cell(row, "val_mae")).to_contain_text(str(run.data.metrics["val_mae"])[:5])
        expect(cell(0, "val_mae")).to_be_in_viewport(ratio=0.9)
        expect(page.get_by_text("Evaluation runs")).to_have_count(0)  # of the GenAI mode
        page.set_viewport_size({"width": 2000, "height": 800})
        expect(cell(0, "Models")).to_contain_text("windexp-mast")
        expect(cell(0, "Dataset")).to_contain_text("mast")
        page.goto(f"{page.url}&compareRunsMode=CHART")
        expect(page.get_by_text("ridge-24h-s11 (curve_val_mae)")).to_be_visible()

        page.goto(champion)
        expect(page.get_by_text("The 80% band held")).to_be_visible()
        page = follow("Evaluation run")
        expect(page.get_by_role("link", name="windexp-mast version 1")).to_have_attribute(
            "href", re.compile("versions/1")
        )
        page = follow("Report")
        expect(page.frame_locator("iframe").locator("h1")).to_contain_text("windexp-mast")
