"""The operating cycle on bondville, with one more year of data at each step.

python benchmarks/retraining.py SHARED
"""

import contextlib
import json
import os
import sys
import tempfile
from pathlib import Path

import pandas as pd

from windexp.cli.main import main
from windexp.data.files import Files
from windexp.data.tables import Tables

SITE = ["site=files", "site.path=bondville", "site.delay_hours=6", "output=out"]
FIRST_SPLIT = {
    "validation_start": "2011-01-01",
    "calibration_start": "2011-10-01",
    "test_start": "2012-01-01",
    "test_end": "2013-01-01",
}


def windexp(command: str, *arguments: str) -> None:
    with contextlib.redirect_stdout(sys.stderr):
        if main([command, *SITE, *arguments]) not in (0, 3):
            raise SystemExit(f"windexp {command} failed")


def publish_until(tables: Tables, end: str) -> None:
    observations, forecasts = tables.observations, tables.forecasts
    Tables(observations[observations.time < end], forecasts[forecasts.init_time < end], tables.stations).save(
        Path("bondville")
    )


def step(tables: Tables, year: int) -> dict[str, str]:
    publish_until(tables, f"{year + 1}-01-01")
    for day in pd.date_range(f"{year}-12-01", f"{year}-12-28", freq="3D"):
        windexp("forecast", f"issue_time={day:%Y-%m-%d}")
    windexp("verify")
    windexp("study", "split=next")
    verified, metrics = (json.loads(Path("out", name).read_text()) for name in ("verify.json", "metrics.json"))
    gains = {
        g["against"]: g
        for g in metrics["gains"]
        if (g["method"], g["score"], g["horizon"]) == ("selected", "mae", "all")
    }
    promoted = gains["champion"]["gain"] > 0
    if promoted:
        windexp("promote", f"reason=better in {year}")
    row = {
        f"gain over {name}": "{gain:+.1%} ({low:+.1%} to {high:+.1%})".format(**gains[name])
        for name in ("raw", "champion")
    }
    return {"verify": " ".join(verified["alarms"]) or "no alarm", **row, "promoted": "yes" if promoted else "no"}


if __name__ == "__main__":
    source = Files(path=Path(sys.argv[1]).resolve() / "data/bondville").read()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{scratch}/mlflow.db"
        Path("bondville").mkdir()
        publish_until(source, FIRST_SPLIT["test_end"])
        windexp("study", "split=dates", *(f"split.{key}={value}" for key, value in FIRST_SPLIT.items()))
        print(pd.DataFrame({year: step(source, year) for year in range(2013, 2018)}).T.to_string())
        windexp("promote", "version=1", "reason=a drill of the way back")
