"""windexp and what a user would pick instead, timed side by side on bondville. Run it on an idle machine.

    python benchmarks/speed.py SHARED PEERS_PYTHON

PEERS_PYTHON is the interpreter of an environment with neuralforecast, mlforecast, lightgbm and pyarrow.
"""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path

import pandas as pd
from harness import site_arguments, windexp

SWEEP = {"model": ["lightgbm", "mlp"], "horizon": ["24h", "48h", "72h"], "seed": ["s11", "s23"]}
ISSUE_TIME = pd.Timestamp("2017-12-20", tz="UTC")

Line = tuple[str, float, float, float]  # what is timed, its seconds, the other's, and the most that the ratio may be


def median_seconds(work: Callable[[], object], repeats: int) -> float:
    def once() -> float:
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    return statistics.median(once() for _ in range(repeats))


def python_seconds(*arguments: str) -> float:
    return median_seconds(lambda: subprocess.run([sys.executable, *arguments], capture_output=True), 5)


def in_new_store(*commands: list[str]) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        return sum(windexp(scratch, *command)[0] for command in commands)


def forecast_seconds(scratch: str, folder: Path) -> tuple[float, float]:
    """Given all eight years, and given only `history_hours`."""
    import windexp.tracking  # noqa: F401  (turns MLflow's telemetry off)

    import mlflow  # isort: skip

    mlflow.set_tracking_uri(f"sqlite:///{scratch}/mlflow.db")
    model = mlflow.pyfunc.load_model("models:/windexp-bondville@champion")
    since = ISSUE_TIME - pd.Timedelta(hours=model.metadata.metadata["history_hours"])
    observations, forecasts = (pd.read_parquet(folder / f"{name}.parquet") for name in ("observations", "forecasts"))
    everything = {"observations": observations, "forecasts": forecasts, "issue_times": [ISSUE_TIME]}
    least = everything | {
        "observations": observations[observations.time.between(since, ISSUE_TIME)],
        "forecasts": forecasts[forecasts.init_time.between(since, ISSUE_TIME)],
    }
    assert model.predict(everything).equals(model.predict(least))
    return median_seconds(lambda: model.predict(everything), 15), median_seconds(lambda: model.predict(least), 15)


def lines(shared: Path, peers_python: str) -> Iterator[Line]:
    folder = shared / "data/bondville"
    site = site_arguments(folder)
    peer = subprocess.run(
        [peers_python, "-B", shared / "tools/peers.py", folder, "LSTM"],
        capture_output=True,
        text=True,
        check=True,
        cwd=tempfile.gettempdir(),
    )
    lstm = float(re.search(r"LSTM: (\d+) s", peer.stdout)[1])
    yield "One tracked run / NeuralForecast's LSTM", in_new_store(["train", *site]), lstm, 0.2
    with tempfile.TemporaryDirectory() as scratch:
        yield "The default study / the same fit", windexp(scratch, "study", *site)[0], lstm, 1.0
        yield "A forecast from eight years / from the least", *forecast_seconds(scratch, folder), 2
    sweep = ["train", "-m", *site, *(f"{group}={','.join(own)}" for group, own in SWEEP.items())]
    jobs = product(*([f"{group}={option}" for option in own] for group, own in SWEEP.items()))
    calls = in_new_store(*(["train", *site, *job] for job in jobs))
    yield "A 12-job sweep in one process / 12 calls", in_new_store(sweep), calls, 0.4
    yield "The sweep with joblib / 12 calls", in_new_store([*sweep, "hydra/launcher=joblib"]), calls, 0.4
    imports = python_seconds("-c", "import torch, lightning, mlflow")
    for words in (["--help"], ["train", "model.hiden=3"], ["train", "model.members=0"]):
        yield f"{' '.join(words)} / the imports", python_seconds("-m", "windexp", *words), imports, 0.2

    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    import plain_lightning

    ours, theirs, remark = plain_lightning.compare(site)
    yield f"bilstm / a plain loop ({remark})", ours, theirs, 0.5


if __name__ == "__main__":
    for what, ours, theirs, most in lines(Path(sys.argv[1]).resolve(), sys.argv[2]):
        verdict = "met" if ours / theirs <= most else "MISSED"
        print(f"{what}: {ours / theirs:.2f} ({ours:.2f} s / {theirs:.2f} s); at most {most}: {verdict}", flush=True)
