"""The wind track of GEFCom2014 with the default study: each month of 2013 from all earlier data.

    python benchmarks/gefcom.py SHARED [key=value ...]

SHARED holds data/gefcom2014 and tools/leaderboard.py, which gives the score. Each month runs in a scratch store.
This opens the competition's test year: choose settings with `windexp backtest` on 2012.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
from harness import windexp

RECORD_START = pd.Timestamp("2012-01-01")
# The shares of the earlier days that an automatic split gives to calibration and validation.
CALIBRATION, VALIDATION = 0.12, 0.23


def month_arguments(start: pd.Timestamp) -> list[str]:
    days = (start - RECORD_START).days
    calibration = start - pd.Timedelta(days=round(CALIBRATION * days))
    dates = {
        "validation_start": calibration - pd.Timedelta(days=round(VALIDATION * days)),
        "calibration_start": calibration,
        "test_start": start,
        "test_end": start + pd.DateOffset(months=1, hours=1),  # the last hour is stamped with the next midnight
    }
    return ["split=dates", *(f"split.{key}={time:%Y-%m-%dT%H:%M}" for key, time in dates.items())]


def site_arguments(folder: Path) -> list[str]:
    protocol = json.loads((folder / "protocol.json").read_text())
    return [
        "site=files",
        f"site.path={folder}",
        f"site.delay_hours={protocol['delay_hours']}",
        f"site.live_observations={json.dumps(protocol['live_observations'])}",
        "target=power",
        f"issue.times={json.dumps(protocol['issue_times'])}",
        f"horizon.hours={json.dumps(protocol['horizons'])}",
    ]


if __name__ == "__main__":
    shared, files, seconds = Path(sys.argv[1]).resolve(), [], 0.0
    with tempfile.TemporaryDirectory() as scratch:
        for start in pd.date_range("2013-01-01", periods=12, freq="MS"):
            (folder := Path(scratch, f"{start:%m}")).mkdir()
            arguments = [*site_arguments(shared / "data/gefcom2014"), *month_arguments(start), *sys.argv[2:]]
            seconds += windexp(str(folder), "study", *arguments, "output=out")[0]
            files.append(folder / "out/predictions.parquet")
        subprocess.run([sys.executable, shared / "tools/leaderboard.py", *files], check=True)
    print(f"A month's study took {seconds / len(files):.0f} s on average.")
