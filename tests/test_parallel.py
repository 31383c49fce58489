"""The same sweep in sequence, on local cores and on a Ray cluster."""

import importlib.util
import shutil
import subprocess
import sys

import pytest
from helpers import LIGHT, ROOT, SITE, Project, finished

pytestmark = pytest.mark.slow

SWEEP = ["train", "-m", *SITE, "model=lightgbm,mlp", "horizon=24h", "seed=s11,s23"]


def scores(project):
    return {run.info.run_name: run.data.metrics["val_crps"] for run in project.runs("train")}


@pytest.fixture(scope="module")
def in_sequence(tmp_path_factory, tables):
    project = Project(tmp_path_factory.mktemp("sequence"), tables)
    project.environment |= {"OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "2"}
    finished(project.start(*SWEEP))
    return scores(project)


def test_local_cores_give_the_same_results(project, in_sequence):
    assert "4 of 4 runs finished" in finished(project.start(*SWEEP, "hydra/launcher=joblib"))
    assert scores(project) == pytest.approx(in_sequence, rel=1e-6)


def test_a_diverging_job_stops_no_other_worker(project):
    printed = finished(
        project.start("train", "-m", *LIGHT, "model.learning_rate=1e30,0.003", "hydra/launcher=joblib"), 1
    )
    assert "diverged" in printed and "1 of 2 runs finished" in printed


def test_a_ray_cluster_gives_the_same_results(project, in_sequence):
    if not importlib.util.find_spec("ray") or not importlib.util.find_spec("hydra_plugins.hydra_ray_launcher"):
        pytest.skip("Ray or Hydra's launcher for it is not installed")
    if not (shutil.which("unshare") and shutil.which("ip")) or subprocess.call(["unshare", "--net", "true"]):
        pytest.skip("no network namespace can be made")
    cluster = ["unshare", "--net", sys.executable, ROOT / "tests/ray_cluster.py"]
    subprocess.run(
        [*cluster, sys.executable, "-m", "windexp", *SWEEP, "hydra/launcher=ray"], cwd=project.folder, check=True
    )
    assert scores(project) == pytest.approx(in_sequence, rel=1e-6)


def test_a_sweep_over_sites_gives_a_champion_each_and_one_table(project, tables):
    (project.folder / "quay").mkdir()
    type(tables)(*(table.assign(station="quay") for table in list(vars(tables).values())[:3])).save(
        project.folder / "quay"
    )
    result = project.attempt("study", *LIGHT, "site.path=mast,nowhere,quay", "model=ridge", "output=out")
    assert result.code == 1 and "1 failed: the study of nowhere" in result.err
    summary = result.out.partition("All sites")[2]
    assert "windexp-mast" in summary and "windexp-quay" in summary
    assert project.aliases("mast") == project.aliases("quay") == {"champion": 1}
    assert project.output("metrics.json", "out/quay")["site"] == "quay"


def test_workers_share_one_search(project):
    tune = ["tune", *LIGHT, "model=lightgbm", "tune.trials=8"]
    for worker in [project.start(*tune, f"seed={seed}") for seed in ("s11", "s23")]:
        finished(worker)
    trials = project.runs("trial")
    assert len({trial.data.tags["windexp.search"] for trial in trials}) == 1
    assert len(trials) in (8, 9) and {trial.data.params["seed"] for trial in trials} == {"11", "23"}
