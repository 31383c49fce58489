"""What adaptive calibration is worth, in backtests of the default network before the test period.

python benchmarks/calibration.py SHARED
"""

import json
import sys
import tempfile
from pathlib import Path

import pandas as pd
from harness import SETS, site_arguments, windexp

NETWORK_ALONE = [
    "model=mlp",
    *(f"~model@baselines.{name}" for name in ("lightgbm", "emos", "persistence", "raw_rescaled")),
]


def backtest(folder: Path, adaptive: bool) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        windexp(
            scratch, "backtest", *site_arguments(folder), *NETWORK_ALONE, f"calibration.adaptive={adaptive}", "output=."
        )
        folds = pd.DataFrame(json.loads(Path(scratch, "backtest.json").read_text())["by_fold"]).query("method == 'mlp'")
    return f"CRPS {folds.crps.mean():.3f}, covers {folds.coverage80.min():.0%} to {folds.coverage80.max():.0%}"


if __name__ == "__main__":
    data = Path(sys.argv[1]).resolve() / "data"
    table = {name: {"fixed": backtest(data / name, False), "adaptive": backtest(data / name, True)} for name in SETS}
    print(pd.DataFrame(table).to_string())
