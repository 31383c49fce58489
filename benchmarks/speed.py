"""windexp and what a user would pick instead, timed side by side on bondville. Run it on an idle machine.

    python benchmarks/speed.py SHARED PEERS_PYTHON

PEERS_PYTHON is the interpreter of an environment with neuralforecast, mlforecast, lightgbm, chronos-forecasting,
scikit-learn, pyarrow and torch 2.13.
"""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path

import pandas as pd
from harness import site_arguments, windexp

SWEEP = {"model": ["lightgbm", "mlp"], "horizon": ["24h", "48h", "72h"], "seed": ["s11", "s23"]}
ISSUE_TIME = pd.Timestamp("2017-12-20", tz="UTC")

Line = tuple[str, float, float]  # what is timed, its seconds, and the other's


def median_seconds(work: Callable[[], object], repeats: int, clock: Callable[[], float] = time.perf_counter) -> float:
    def once() -> float:
        started = clock()
        work()
        return clock() - started

    return statistics.median(once() for _ in range(repeats))


def python_seconds(*arguments: str) -> float:
    return median_seconds(lambda: subprocess.run([sys.executable, *arguments], capture_output=True), 5)


def in_new_store(*commands: list[str]) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        return sum(windexp(scratch, *command)[0] for command in commands)


def forecast_seconds(scratch: str, folder: Path) -> tuple[float, float]:
    """Processor time: given all eight years, and given only `history_hours`."""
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
    return tuple(median_seconds(partial(model.predict, given), 15, time.process_time) for given in (everything, least))


def peer_seconds(python: str, pattern: str, *arguments: object) -> float:
    printed = subprocess.check_output([python, "-B", *map(str, arguments)], text=True, cwd=tempfile.gettempdir())
    return float(re.search(pattern, printed)[1])


def lines(shared: Path, peers_python: str) -> Iterator[Line]:
    folder = shared / "data/bondville"
    site = site_arguments(folder)
    lstm = peer_seconds(peers_python, r"LSTM: (\d+) s", shared / "tools/peers.py", folder, "LSTM")
    imports = python_seconds("-c", "import torch, lightning, mlflow")
    with tempfile.TemporaryDirectory() as scratch:
        yield "The default study / NeuralForecast's LSTM", windexp(scratch, "study", *site)[0], lstm
        everything, least = forecast_seconds(scratch, folder)
        chronos = peer_seconds(peers_python, r"Chronos-2: (\S+) s", shared / "tools/chronos_peer.py", folder, 32)
        yield "One hourly curve / Chronos-2, in processor time", least, chronos
        yield "A forecast from eight years / from the least", everything, least
        command = ["forecast", *site[:3], f"issue_time={ISSUE_TIME:%Y-%m-%dT%H:%MZ}"]
        yield "windexp forecast / the imports", median_seconds(lambda: windexp(scratch, *command), 3), imports
    for words in (["--help"], ["train", "model.hiden=3"]):
        yield f"{' '.join(words)} / the imports", python_seconds("-m", "windexp", *words), imports
    sweep = ["train", "-m", *site, *(f"{group}={','.join(options)}" for group, options in SWEEP.items())]
    jobs = product(*([f"{group}={option}" for option in options] for group, options in SWEEP.items()))
    calls = in_new_store(*(["train", *site, *job] for job in jobs))
    yield "A 12-job sweep in one process / 12 calls", in_new_store(sweep), calls

    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    import plain_lightning

    ours, theirs, remark = plain_lightning.compare(site)
    yield f"bilstm / a plain loop ({remark})", ours, theirs


if __name__ == "__main__":
    for what, ours, theirs in lines(Path(sys.argv[1]).resolve(), sys.argv[2]):
        print(f"{what}: {ours / theirs:.2f} ({ours:.2f} s / {theirs:.2f} s)", flush=True)
