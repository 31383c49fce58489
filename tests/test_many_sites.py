import os
import shutil

import pandas as pd
import pytest
from helpers import LIGHT, SHORT_SITE, SITE, Project, dates, finished

from windexp.cli import processes
from windexp.data.files import Files
from windexp.data.simulated.weather import Simulated

ISSUE = "issue_time=2024-07-25T06:00Z"
BOTH = ["site=files", "site.path=mast,pier"]


@pytest.fixture(scope="module")
def trained(tmp_path_factory, empty_store, tables):
    """Two sites, whose models carry different code."""
    project = Project(tmp_path_factory.mktemp("sites"), tables, empty_store)
    (project.folder / "pier").mkdir()
    Simulated(**SHORT_SITE, seed=1).read().save(project.folder / "pier")
    for site, model in (("mast", "ridge"), ("pier", "raw")):
        project.run("study", *LIGHT, *dates(), f"site.path={site}", f"model={model}", "evaluate=false")
    return project


@pytest.fixture
def sites(trained, tmp_path):
    return Project(shutil.copytree(trained.folder, tmp_path / "copy", ignore=shutil.ignore_patterns("outputs")))


def statuses(result):
    return dict(line.split()[:2] for line in result.out.splitlines() if line.startswith(" ") and line[1].isalpha())


def site_files(project, **texts):
    (folder := project.folder / "conf/site").mkdir(parents=True)
    for name, text in texts.items():
        (folder / f"{name}.yaml").write_text(f"defaults: [files, _self_]\n{text}\n")


def test_each_site_gets_the_forecast_that_it_gets_alone_in_a_folder_of_its_own(sites):
    sites.run("forecast", *SITE, ISSUE, "output=alone")
    result = sites.run("forecast", *BOTH, ISSUE, "output=all")
    assert statuses(result) == {"site": "status", "mast": "ok", "pier": "ok"}
    assert result.out.count("Store:") == 1 and "80% band" not in result.out
    mast, pier = (sites.output("forecast.csv", f"all/{site}") for site in ("mast", "pier"))
    pd.testing.assert_frame_equal(mast, sites.output("forecast.csv", "alone"))
    assert not mast.wind_speed.equals(pier.wind_speed)
    assert "raw MAE" in sites.run("verify", *BOTH, "output=all").out
    assert [sites.output("verify.json", f"all/{site}")["site"] for site in ("mast", "pier")] == ["mast", "pier"]


@pytest.mark.parametrize("launcher", [[], pytest.param(["-m", "hydra.sweep.dir=jobs"], marks=pytest.mark.slow)])
def test_a_failure_is_named_with_its_site_and_the_rest_go_on(sites, launcher, monkeypatch):
    site_files(sites, broken="path: [", untrained="path: elsewhere", pier="path: pier", north="path: mast")
    read = Files.read
    monkeypatch.setattr(Files, "read", lambda source: 1 / 0 if source.path.name == "pier" else read(source))
    result = sites.attempt("forecast", *launcher, "site=broken,unknown,untrained,pier,north", "site.height=10", ISSUE)
    assert result.code == 1 and "Traceback" not in result.err
    for message in (
        "broken: ",
        "unknown: There is no config site/unknown",
        "untrained: There is no registered model",
        "pier: Unexpected ZeroDivisionError",
        "4 of 5 sites failed: broken, unknown, untrained, pier.",
    ):
        assert f"Error: {message}" in result.err
    assert sites.output("forecast.json")["model"] == "windexp-mast"


def test_verify_exits_with_3_for_an_alarm_unless_a_site_failed_and_equal_notes_show_for_each_site(sites):
    for site in ("mast", "pier"):
        observations = pd.read_parquet(file := sites.folder / site / "observations.parquet")
        observations[observations.time < "2024-07-22"].to_parquet(file)
    notes = sites.run("forecast", *BOTH, ISSUE).err
    assert "Note: mast: " in notes and "Note: pier: " in notes
    alarmed = sites.attempt("verify", *BOTH)
    assert alarmed.code == 3 and statuses(alarmed)["pier"] == "alarm"
    assert "Error: pier: The station" in alarmed.err
    (sites.folder / "mast/observations.parquet").write_text("not a table")
    failed = sites.attempt("verify", *BOTH)
    assert failed.code == 1 and statuses(failed) == {"site": "status", "mast": "failed", "pier": "alarm"}


@pytest.mark.slow
def test_other_lists_still_need_m_and_verify_scores_each_site(sites):
    times = "issue_time=2024-07-24,2024-07-25"
    assert "Add -m" in sites.refused("forecast", *BOTH, times)
    sites.run("forecast", "-m", *BOTH, times)
    assert "raw MAE" in sites.run("verify", *BOTH, "output=scores").out
    for site in ("mast", "pier"):
        record = sites.output("verify.json", f"scores/{site}")
        assert (record["site"], record["forecasts"]) == (site, 2)


def test_sites_do_not_overwrite_each_other_unnoticed(sites):
    assert "cannot share a site.name" in sites.refused("forecast", *BOTH, "site.name=mast", ISSUE)
    assert "are both the site mast" in sites.refused("forecast", "site=files", "site.path=mast,./mast", ISSUE)


def test_a_wrong_number_of_processes_is_refused(sites):
    sites.environment = {processes.SETTING: "0"}
    assert "whole number" in sites.refused("forecast", *BOTH, ISSUE)


@pytest.mark.slow
def test_sites_are_shared_among_processes(sites):
    sites.environment = {processes.SETTING: "2"}
    result = sites.attempt("forecast", "site=files", "site.path=mast,gone,pier", ISSUE)
    assert statuses(result) == {"site": "status", "mast": "ok", "gone": "failed", "pier": "ok"}
    assert result.code == 1 and "Error: gone: " in result.err
    assert len(sites.runs("forecast")) == 2


class Fatal:
    """Ends the process that receives it."""

    def __reduce__(self):
        return os._exit, (1,)


def test_a_process_that_dies_takes_only_its_own_piece_along():
    fatal = Fatal()
    assert dict(processes.in_processes(abs, [-1, fatal, -2, -3], 1)) == {-1: 1, fatal: None, -2: 2, -3: 3}


@pytest.mark.slow
@pytest.mark.parametrize("model", ["ridge", "mlp"])
def test_a_forecast_imports_no_library_of_training(project, model):
    printed = finished(project.start("study", *LIGHT, *dates(), f"model={model}", "evaluate=false", "output=out"))
    assert printed.splitlines()[-1].startswith("Next")  # and no library has the last word
    assert model in str(project.output("selection.json", "out")["winners"])
    loaded = project.python(f"""
import sys
from windexp.cli.main import main
assert main({["forecast", *SITE, ISSUE]}) == 0
print("loaded:", [name for name in ("lightning", "optuna", "sklearn", "torch") if name in sys.modules])
""")
    assert "loaded: []" in loaded
