"""Processes that start together, fail or are killed."""

import signal

import pytest
from helpers import LIGHT, SITE, Project, dates, finished, wait_until

pytestmark = pytest.mark.slow


def killed_at(project, module, function, *arguments):
    """Run a command, and kill its process the moment that it calls the function."""
    code = (
        f"import os, signal, {module} as module; from windexp.cli.main import main\n"
        f"module.{function} = lambda *a, **k: os.kill(os.getpid(), signal.SIGKILL)\n"
        f"main({list(arguments)})"
    )
    finished(project.start(program=("-c", code)), -signal.SIGKILL)


def test_eight_jobs_start_at_once_on_an_empty_store(tmp_path, tables):
    project = Project(tmp_path, tables)
    for job in [project.start("train", *LIGHT, "model=raw", f"seed.value={seed}") for seed in range(8)]:
        assert "split 1:" in finished(job)
    assert [run.info.status for run in project.runs("train")] == ["FINISHED"] * 8
    assert len(project.runs("ledger")) == 1


def test_a_killed_sweep_resumes_and_its_half_written_run_is_never_selected(project):
    sweep = ["train", "-m", *LIGHT, "model=ridge,mlp", "model.without=[context]"]
    process = project.start(*sweep)
    wait_until(lambda: len(project.runs("train")) == 2)
    process.kill()
    process.communicate()
    assert "1 failed or unfinished" in project.run("select", *LIGHT).out
    assert "mlp" not in project.output("selection.json")["comparison_set"]
    printed = project.run(*sweep).out
    assert printed.count("finished earlier") == 1 and "2 of 2 runs finished" in printed


@pytest.mark.parametrize(
    ("module", "function"),
    [("windexp.study.registering", "_curves"), ("windexp.tracking.registry", "Registry.assign_alias")],
)
def test_a_killed_selection_leaves_a_whole_champion(project, module, function):
    project.run("study", *LIGHT, "model=raw", "evaluate=false")
    project.run("train", *LIGHT, "model=ridge")
    killed_at(project, module, function, "select", *LIGHT)
    assert project.aliases() == {"champion": 1}
    project.run("forecast", *SITE, "issue_time=2024-07-01")
    project.run("select", *LIGHT)
    assert project.aliases() == {"champion": 1, "challenger": 2}


def test_only_the_version_that_opened_the_test_can_finish_it_unlabelled(project):
    for model in ("raw", "ridge"):
        project.run("study", *LIGHT, *dates(), f"model={model}", "evaluate=false")
    killed_at(project, "windexp.study.evaluate", "store_result", "evaluate", *SITE, "version=1")
    assert "This test period has been seen" in project.refused("evaluate", *SITE, "version=2")
    project.run("evaluate", *SITE, "version=2", "reuse_reason=impatience")
    project.run("evaluate", *SITE, "version=1")
    assert not project.output("metrics.json")["retrospective"]
