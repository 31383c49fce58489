"""Every command on a simulated site of the usual size, and on one of ten times as many stations or places.

python benchmarks/commands.py
"""

import tempfile

import pandas as pd
from harness import windexp


def measure(times: int) -> dict[str, float]:
    site, hills = [f"site.stations={times}"], ["experiment=terrain", f"site.stations={30 * times}"]
    box = ["downscale.bbox=[4.0,45.0,4.28,45.2]", f"downscale.cell_metres={220 / times**0.5}"]
    commands = {
        "inspect": ["inspect", *site],
        "train": ["train", "-m", "model=ridge,lightgbm,mlp", *site],
        "select": ["select", *site],
        "evaluate": ["evaluate", *site],
        "forecast": ["forecast", *site, "issue_time=2026-02-10"],
        "verify": ["verify", *site],
        "explain": ["explain", *site],
        "promote": ["promote", *site, "version=1"],
        "tune, 2 trials": ["tune", *site, "tune.trials=2"],
        "backtest, 1 fold of ridge": ["backtest", *site, "backtest.folds=1", "model=ridge"],
        "study, terrain network": ["study", *hills, "model=terrain"],
        "downscale": ["downscale", *hills, *box],
    }
    with tempfile.TemporaryDirectory() as scratch:
        return {name: windexp(scratch, *command)[0] for name, command in commands.items()}


if __name__ == "__main__":
    table = pd.DataFrame({"usual": measure(1), "ten times": measure(10)})
    print(table.assign(ratio=table["ten times"] / table.usual).round(1).to_string())
