"""The package, installed outside the checkout."""

import os
import shutil
import subprocess
import sys

import pytest
from helpers import ROOT, SHORT_SITE

pytestmark = pytest.mark.slow


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_it_runs_the_study_with_a_users_config_folder(tmp_path, origin):
    source, target, work = tmp_path / "source", tmp_path / "installed", tmp_path / "work"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "mlruns", "outputs", "__pycache__"))
    pip = [sys.executable, "-m", "pip"]
    if origin == "wheel":
        run(*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, source)
        (package,) = tmp_path.glob("*.whl")
    else:
        for command in (
            ["init"],
            ["add", "."],
            ["-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "."],
        ):
            run("git", *command, cwd=source)
        package = f"git+{source.as_uri()}"
    run(*pip, "install", "--no-deps", "--target", target, package)
    shutil.rmtree(source)

    (work / "conf/site").mkdir(parents=True)
    (work / "conf/site/mine.yaml").write_text(f"defaults: [simulated, _self_]\nname: mine\nend: {SHORT_SITE['end']}\n")
    options = {"cwd": work, "env": os.environ | {"PYTHONPATH": str(target)}}
    assert str(target) in run(sys.executable, "-c", "from windexp.api.composing import CONF; print(CONF)", **options)
    run(target / "bin/windexp", "study", "--config-dir", "conf", "site=mine", "model.max_trees=20", **options)
    assert "windexp-mine version 1" in (work / "outputs/mine/report.html").read_text()
    if origin == "wheel":
        run(target / "bin/windexp", "inspect", "site=champaign", **options)
