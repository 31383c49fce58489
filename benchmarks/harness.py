"""Running windexp on the real data sets, each time in a scratch store."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

SETS = ("bondville", "budva", "champaign")


def site_arguments(folder: Path) -> list[str]:
    protocol = json.loads((folder / "protocol.json").read_text())
    dates = [f"split.{key}={value}" for key, value in protocol.items() if key.endswith(("_start", "_end"))]
    return ["site=files", f"site.path={folder}", f"site.delay_hours={protocol['delay_hours']}", "split=dates", *dates]


def windexp(scratch: str, *arguments: str) -> tuple[float, float]:
    """Seconds, and the peak memory in GB."""
    environment = os.environ | {"MLFLOW_TRACKING_URI": f"sqlite:///{scratch}/mlflow.db"}
    started = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "windexp", *arguments], cwd=scratch, env=environment, stdout=sys.stderr
    )
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 3):  # 3 is an alarm of `verify`
        raise SystemExit(f"windexp {arguments[0]} failed")
    return time.perf_counter() - started, usage.ru_maxrss / 2**20
