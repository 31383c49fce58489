"""A forecast through the command line, Python and `mlflow models serve`, for one simulated station and for ten.

python benchmarks/interfaces.py
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd
import requests
from harness import windexp as command

import windexp
from windexp.data.simulated.weather import Simulated

END, ISSUE_TIME = "2024-09-01", "2024-08-25T06:00Z"


def least_seconds(work: Callable[[], object], repeats: int = 2) -> float:
    def once() -> float:
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    return min(once() for _ in range(repeats))


@contextmanager
def served(store: str) -> Iterator[str]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    arguments = ["models", "serve", "-m", "models:/windexp-mast@champion", "--env-manager", "local", "-p", str(port)]
    server = subprocess.Popen(
        [sys.executable, "-m", "mlflow", *arguments],
        env=os.environ | {"MLFLOW_TRACKING_URI": store, "MLFLOW_DISABLE_TELEMETRY": "true", "PATH": path},
        stdout=sys.stderr,
        start_new_session=True,
    )
    try:
        while server.poll() is None:
            with suppress(requests.ConnectionError):
                requests.get(f"http://127.0.0.1:{port}/ping", timeout=60)
                break
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}/invocations"
    finally:
        os.killpg(server.pid, 15)


def measure(stations: int) -> dict[str, float]:
    tables = Simulated(end=END, stations=stations).read()
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "mast")).mkdir()
        tables.save(folder)
        site, store = ["site=files", f"site.path={folder}"], f"sqlite:///{scratch}/mlflow.db"
        command(scratch, "study", *site, "model=ridge", "~model@baselines.lightgbm", "evaluate=false")
        model, frames = windexp.load("mast", store=store), (tables.observations, tables.forecasts)
        rows = [json.loads(table.to_json(orient="records", date_format="iso")) for table in frames]
        body = json.dumps({"inputs": {"observations": rows[0], "forecasts": rows[1], "issue_times": [ISSUE_TIME]}})
        seconds = {
            "command": least_seconds(lambda: command(scratch, "forecast", *site, f"issue_time={ISSUE_TIME}")),
            "Python": least_seconds(lambda: model.forecast(*frames, ISSUE_TIME)),
            "Python, 200 scenarios": least_seconds(lambda: model.scenarios(*frames, ISSUE_TIME, count=200)),
        }
        with served(store) as url:
            headers = {"Content-Type": "application/json"}
            seconds["served"] = least_seconds(lambda: requests.post(url, body, headers=headers).raise_for_status())
    return seconds


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    table = pd.DataFrame({stations: measure(stations) for stations in (1, 10)})
    print((table / table.loc["Python", 1]).round(1).add_suffix(" station(s)").to_string())
    print(f"As multiples of one forecast in Python for one station, which took {table.loc['Python', 1]:.2f} s.")
