"""`forecast` and `verify` for one site and for twenty, and one `forecast` against importing its libraries.

python benchmarks/fleet.py [FOLDER]

The sites are simulated, as files, each with a model of its own. They are kept in FOLDER for the next run.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from windexp.data.simulated.weather import Simulated

SITES = [f"site{number:02d}" for number in range(20)]
REPEATS = 3
ISSUE_TIMES = [f"2024-12-{day}T06:00Z" for day in range(10, 18)]
WINDEXP = ["-m", "windexp"]


def timed(folder: Path, *arguments: str) -> dict[str, float]:
    """The wall and processor seconds of one Python process, with those that it starts."""
    environment = os.environ | {"MLFLOW_TRACKING_URI": f"sqlite:///{folder}/mlruns/mlflow.db"}
    started, used = time.perf_counter(), _processor_seconds()
    done = subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode not in (0, 3):  # 3 is an alarm of `verify`
        raise SystemExit(done.stderr)
    return {"wall": time.perf_counter() - started, "processor": _processor_seconds() - used}


def _processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def on(sites: list[str]) -> list[str]:
    return ["site=files", f"site.path={','.join(sites)}"]


def prepare(folder: Path) -> None:
    """A year of data and a registered model for each site, and some forecasts for `verify` to score."""
    for seed, site in enumerate(SITES):
        (folder / site).mkdir(parents=True)
        Simulated(seed=seed, end="2024-12-01").read().save(folder / site)
    timed(folder, *WINDEXP, "study", *on(SITES), "model=ridge,lightgbm", "evaluate=false")
    for seed, site in enumerate(SITES):
        Simulated(seed=seed, end="2025-01-01").read().save(folder / site)
    timed(folder, *WINDEXP, "forecast", "-m", *on(SITES), f"issue_time={','.join(ISSUE_TIMES)}")


def measure(folder: Path) -> pd.DataFrame:
    forecast = [*WINDEXP, "forecast", f"issue_time={ISSUE_TIMES[-1]}"]
    commands = {
        "import torch, lightning, mlflow": ["-c", "import torch, lightning, mlflow"],
        "forecast, 1 site": [*forecast, *on(SITES[:1])],
        "forecast, 20 sites": [*forecast, *on(SITES)],
        "verify, 1 site": [*WINDEXP, "verify", *on(SITES[:1])],
        "verify, 20 sites": [*WINDEXP, "verify", *on(SITES)],
    }
    # In turns, so that a busy spell of the machine slows all alike.
    runs = [{"command": name} | timed(folder, *words) for _ in range(REPEATS) for name, words in commands.items()]
    return pd.DataFrame(runs).groupby("command", sort=False).min()


def main(folder: Path) -> None:
    if not (folder / "mlruns").exists():
        prepare(folder)
    seconds = measure(folder)
    pairs = [
        ("forecast, 20 sites", "forecast, 1 site"),
        ("verify, 20 sites", "verify, 1 site"),
        ("forecast, 1 site", "import torch, lightning, mlflow"),
    ]
    ratios = pd.DataFrame({f"{one} / {other}": seconds.loc[one] / seconds.loc[other] for one, other in pairs}).T
    print(f"Seconds, the least of {REPEATS}:", seconds.round(2).to_string(), ratios.round(2).to_string(), sep="\n\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else scratch).resolve())
