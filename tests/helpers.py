import contextlib
import io
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import pandas as pd
import requests

from windexp.api.composing import Overrides
from windexp.api.jobs import config_of
from windexp.cli.main import main
from windexp.protocol.splitting import new_split
from windexp.samples.dataset import Dataset
from windexp.samples.split import Split

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
SHORT_SITE = {"start": "2024-01-01", "end": "2024-08-01"}
HILLS = {"end": "2024-01-11", "stations": 30}
DATES = {
    "validation_start": "2024-04-15",
    "calibration_start": "2024-05-20",
    "test_start": "2024-06-20",
    "test_end": "2024-07-20",
}
SPLIT = Split(**DATES)
SITE = ["site=files", "site.path=mast", "site.delay_hours=6"]
# Few methods at one horizon, for tests of the protocol rather than of the models.
LIGHT = [
    *SITE,
    "horizon=24h",
    *(f"~model@baselines.{name}" for name in ("lightgbm", "emos", "persistence", "raw_rescaled")),
]
SMALL = {"max_trees": 20, "max_epochs": 2, "epoch_rows": 1024, "units": 4, "members": 2, "pretrain_steps": 3}


def dates(**changes):
    return ["split=dates", *(f"split.{key}={value}" for key, value in (DATES | changes).items())]


def utc(text):
    return pd.Timestamp(text, tz="UTC")


def config(*overrides):
    return config_of(Overrides(overrides))


def small_job(*overrides):
    job = config(*overrides).job
    settings = job.model.settings
    small = {key: min(SMALL[key], settings[key]) for key in SMALL.keys() & settings.keys()}
    return job.model_copy(update={"model": job.model.with_settings(small)})


def station_dataset(tables, *overrides):
    composed = config("site=simulated_terrain", "split=stations", "split.folds=3", *overrides)
    split = new_split(composed.site, tables, composed.split)
    return Dataset(composed.site.history(tables, split), split)


class Result(NamedTuple):
    code: int
    out: str
    err: str


class Project:
    def __init__(self, folder, tables=None, store=None):
        self.folder, self.uri, self.environment = folder, f"sqlite:///{folder}/mlruns/mlflow.db", {}
        if tables:
            (folder / "mast").mkdir()
            tables.save(folder / "mast")
        if store:
            (folder / "mlruns").mkdir()
            shutil.copy(store, folder / "mlruns")

    def attempt(self, *arguments):
        out, err = io.StringIO(), io.StringIO()
        with (
            contextlib.chdir(self.folder),
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(err),
            mock.patch.dict(os.environ, self.environment),
        ):
            return Result(main([str(argument) for argument in arguments]), out.getvalue(), err.getvalue())

    def run(self, *arguments):
        result = self.attempt(*arguments)
        assert result.code == 0, result.err
        return result

    def refused(self, *arguments):
        result = self.attempt(*arguments)
        assert result.code != 0, result.out
        assert "Traceback" not in result.err
        return result.err

    def start(self, *arguments, program=("-m", "windexp")):
        return subprocess.Popen(
            [sys.executable, *program, *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def python(self, code):
        return finished(self.start(program=("-c", code)))

    @property
    def client(self):
        from mlflow import MlflowClient

        uri = self.environment.get("MLFLOW_TRACKING_URI", self.uri)
        return MlflowClient(uri, uri)

    def runs(self, kind):
        experiments = [experiment.experiment_id for experiment in self.client.search_experiments()]
        return self.client.search_runs(experiments, f"tags.`windexp.kind` = '{kind}'", order_by=["start_time"])

    def aliases(self, site="mast"):
        return {alias: int(n) for alias, n in self.client.get_registered_model(f"windexp-{site}").aliases.items()}

    def output(self, name, folder="outputs/mast"):
        file = self.folder / folder / name
        readers = {".json": lambda f: json.loads(f.read_text()), ".parquet": pd.read_parquet, ".csv": pd.read_csv}
        return readers.get(file.suffix, Path.read_text)(file)


def finished(process, code=0):
    output, _ = process.communicate(timeout=600)
    assert process.returncode == code, output
    return output


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)


def answers(url):
    with contextlib.suppress(requests.ConnectionError):
        return requests.get(url, timeout=30).ok
    return False
