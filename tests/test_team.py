"""The compose file's server on PostgreSQL, used by processes that share no folder."""

import shutil

import pytest
from helpers import LIGHT, SITE, Project, dates, finished, wait_until
from servers import compose_config, postgres, tracking_server

pytestmark = pytest.mark.slow

PASSWORD = "p@ss/word"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    with postgres(PASSWORD) as port, tracking_server(folder, port, {"POSTGRES_PASSWORD": PASSWORD}) as server:
        yield server


@pytest.fixture
def colleague(server, tmp_path_factory):
    def make(tables=None):
        project = Project(tmp_path_factory.mktemp("colleague"), tables)
        project.environment["MLFLOW_TRACKING_URI"] = server.uri
        return project

    return make


def test_the_compose_file_is_valid_local_and_has_no_password_of_its_own():
    assert "host_ip: 127.0.0.1" in compose_config({"POSTGRES_PASSWORD": "x"}).stdout
    assert "choose a password" in compose_config({"POSTGRES_PASSWORD": ""}).stderr


def test_each_step_needs_only_the_server(colleague, tables):
    finished(colleague(tables).start("train", *LIGHT, *dates(), "model=ridge"))
    finished(colleague().start("select", *LIGHT))
    assert "Test scores" in finished(colleague().start("evaluate", *SITE))
    assert "True" in colleague().python(
        "import mlflow; model = mlflow.pyfunc.load_model('models:/windexp-mast@champion')\n"
        "print(len(model.predict(model.input_example)) > 0)"
    )


def test_of_two_racing_evaluators_exactly_one_gets_the_fresh_test(colleague):
    site = ["site.name=race", "site.seed=1", "site.end=2024-06-01"]
    first, second = colleague(), colleague()
    for model in ("raw", "ridge"):
        finished(first.start("study", *site, *LIGHT[3:], f"model={model}", "evaluate=false"))
    racers = [project.start("evaluate", *site, f"version={n}") for n, project in enumerate((first, second), 1)]
    printed = [racer.communicate(timeout=300)[0] for racer in racers]
    assert sorted(racer.returncode for racer in racers) == [0, 1]
    assert sum("This test period has been seen" in text for text in printed) == 1


def test_migration_carries_splits_openings_and_champions(project, server, colleague):
    site = ["site.name=moved", "site.seed=2", "site.end=2024-06-01"]
    project.run("study", *site, *LIGHT[3:], "model=ridge")
    assert "Set MLFLOW_TRACKING_URI" in project.refused("migrate")
    project.environment["MLFLOW_TRACKING_URI"] = server.uri
    assert "and the champion" in finished(project.start("migrate"))
    assert "Copied 0 of 2" in finished(project.start("migrate"))
    shutil.rmtree(project.folder / "mlruns")

    other = colleague()
    assert "stored result" in finished(other.start("evaluate", *site))
    assert other.output("metrics.json", "outputs/moved") == project.output("metrics.json", "outputs/moved")
    assert "version 1" in finished(other.start("forecast", *site))
    refused = finished(other.start("study", *site, "site.end=2024-07-01", *LIGHT[3:], "model=raw"), 1)
    assert "split 1:" in refused and "This test period has been seen" in refused


@pytest.mark.parametrize(("retries", "code"), [("7", 0), ("1", 1)])
def test_a_short_outage_is_ridden_out_and_a_long_one_is_named(server, colleague, retries, code):
    project = colleague()
    project.environment["MLFLOW_HTTP_REQUEST_MAX_RETRIES"] = retries
    before = len(project.runs("train"))
    job = project.start("train", f"site.name=outage{code}", "site.seed=3", "site.end=2024-06-01", "horizon=24h")
    wait_until(lambda: len(project.runs("train")) > before)
    # Once its config is stored the job only fits. MLflow would not retry an answer that broke off half-way.
    wait_until(lambda: project.client.list_artifacts(project.runs("train")[-1].info.run_id))
    server.stop()
    try:
        if code:
            assert f"The store {server.uri} failed" in finished(job, 1)
    finally:
        server.__enter__()
    if not code:
        assert "1 of 1 run finished" in finished(job)
