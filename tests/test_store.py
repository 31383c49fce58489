"""A local store that is interrupted or cannot be written, and the code that it fingerprints and bundles."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from helpers import LIGHT, ROOT

from windexp.tracking import database, sources
from windexp.tracking.bundle import FITTING, REFITTING
from windexp.tracking.store import Store

MODEL = """
import windexp.verification.scores
from windexp.models.baselines import Baseline
from windexp_extras_factors import FACTOR

class Damped(Baseline):
    def point(self, inputs, target):
        return FACTOR * windexp.verification.scores.NOMINAL_COVERAGE * inputs.raw(target)
"""


def test_an_interrupted_set_up_leaves_no_database_and_a_half_made_one_is_replaced(tmp_path, monkeypatch):
    file = tmp_path / "mlflow.db"

    def interrupt(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(database, "MlflowClient", interrupt)
        Store(f"sqlite:///{file}", create=True)
    assert not file.exists()
    with closing(sqlite3.connect(file)) as half_made:
        half_made.execute("CREATE TABLE experiments (experiment_id INTEGER, creation_time INTEGER)")
    assert Store(f"sqlite:///{file}", create=True).experiment("first")[1]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("setpriv"), reason="needs a way to make file modes hold for root")
@pytest.mark.parametrize("locked", ["mlruns", "mlruns/mlflow.db", "mlruns/artifacts", "outputs"])
def test_what_cannot_be_written_gets_a_short_error(project, locked):
    for name in ("outputs", "mlruns/artifacts"):
        (project.folder / name).mkdir()
    (project.folder / locked).chmod(0o555)
    bound_by_modes = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    command = [*bound_by_modes, sys.executable, "-m", "windexp", "study", *LIGHT, "model=raw"]
    result = subprocess.run(command, cwd=project.folder, capture_output=True, text=True)
    assert result.returncode == 1 and len(result.stderr.splitlines()) == 1, result.stderr
    assert "readonly" in result.stderr or "Permission denied" in result.stderr


def test_the_fingerprint_follows_the_meaning_of_the_code_that_fits(tmp_path, monkeypatch):
    copy = shutil.copytree(ROOT / "src/windexp", tmp_path / "windexp")
    monkeypatch.setattr(sources, "_location", lambda package: copy)

    def changes(root, file, addition):
        before = sources.fingerprint(sources.needed_sources([root]))
        with (copy / file).open("a") as source:
            source.write(addition)
        return sources.fingerprint(sources.needed_sources([root])) != before

    assert changes(REFITTING, REFITTING.partition(".")[2].replace(".", "/") + ".py", "FIXED = 1\n")
    assert changes(FITTING, "samples/features.py", "FIXED = 1\n")
    assert not changes(FITTING, "samples/features.py", "\n\n# a comment\n")
    assert not changes(FITTING, str(next(copy.rglob("cells.py"))), "FIXED = 1\n")


@pytest.mark.slow
def test_versions_of_a_users_modules_stay_apart_and_a_lost_class_blocks_nothing(project, monkeypatch):
    (project.folder / "conf/model").mkdir(parents=True)
    (project.folder / "conf/model/damped.yaml").write_text(
        "_target_: windexp_extras.Damped\nname: damped\nrole: baseline\n"
    )
    (project.folder / "windexp_extras.py").write_text(MODEL)
    monkeypatch.syspath_prepend(project.folder)
    study = ["study", "--config-dir", "conf", *LIGHT, "model=damped", "evaluate=false", "selection.blends=false"]
    for factor in ("0.8", "0.90"):
        (project.folder / "windexp_extras_factors.py").write_text(f"FACTOR = {factor}\n")
        project.run(*study)
        for module in ("windexp_extras", "windexp_extras_factors"):
            del sys.modules[module]
    for file in project.folder.glob("windexp_extras*.py"):
        file.unlink()
    printed = project.python(f"""
import sys; sys.modules["windexp"] = None
import mlflow
mlflow.set_tracking_uri("{project.uri}")
models = [mlflow.pyfunc.load_model(f"models:/windexp-mast/{{number}}") for number in (1, 2)]
first, second = (model.predict(model.input_example).wind_speed.sum() for model in models)
print(f"ratio {{second / first:.3f}}")
""")
    assert "ratio 1.125" in printed
    assert "2 whose model cannot be imported" in project.run("select", *LIGHT).out
