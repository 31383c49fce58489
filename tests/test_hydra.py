import pytest
from helpers import LIGHT, config

import windexp
from windexp.api.composing import Overrides


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        ("train --cfg job -p model model=lightgbm", "leaves: 24"),
        ("train --cfg hydra", "launcher:"),
        ("select --cfg job --resolve", "metric: mae"),
        ("evaluate --info defaults", "model/mlp"),
        ("train --hydra-help", "--multirun"),
        ("train -sc install=bash", "complete"),
        ("verify --help", "verify.recent_days"),
        ("train model=lightgbm --help", "model.leaves"),
        ("--version", windexp.__version__),
    ],
)
def test_hydras_flags_answer(project, arguments, shown):
    result = project.run(*arguments.split())
    assert shown in result.out


def test_a_commands_help_has_only_its_own_settings(project):
    text = project.run("promote", "--help").out
    assert "allow_loss" in text
    assert "learning_rate" not in text
    assert len(text.splitlines()) < 40


def test_tab_completion_offers_a_groups_options(project):
    project.environment["COMP_LINE"] = "windexp train model=li"
    assert "model=lightgbm" in project.run("-sc", "query=bash").out


def test_a_sweep_has_job_folders_where_asked_and_runs_of_different_names(project):
    project.run("train", "-m", *LIGHT, "model=ridge", "model.first_guess=raw,scaled", "hydra.sweep.dir=jobs")
    assert "first_guess=scaled" in (project.folder / "jobs/1/.hydra/overrides.yaml").read_text()
    names = [run.info.run_name for run in project.runs("train")]
    assert names == ["ridge-24h-s11-first_guess=raw", "ridge-24h-s11-first_guess=scaled"]


@pytest.mark.parametrize("name", ["ridge", "lightgbm", "mlp", "bigru", "terrain"])
def test_a_familys_config_has_the_defaults_of_its_class(name):
    model = config(f"model={name}").job.model
    assert model.settings == model.forecaster_class().settings()


@pytest.mark.parametrize("name", [name for name in Overrides().options("site") if name.startswith("simulated")])
def test_a_simulated_sites_config_has_the_defaults_of_its_class(name):
    source = config(f"site={name}").site.source
    assert source == type(source)()
