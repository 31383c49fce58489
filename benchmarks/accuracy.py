"""The default study on each real data set, scored by an independent yardstick.

    python benchmarks/accuracy.py SHARED [key=value ...]

SHARED holds data/<set>/ with its protocol.json, and tools/yardstick.py. Each study runs in a scratch store.
"""

import io
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
from harness import SETS, site_arguments, windexp


def tenths(table: pd.DataFrame) -> str:
    """What the 80% band covers in the tenths of the forecasts with the lowest and the highest median."""
    inside = table.observed_wind_speed.between(table.wind_speed_q10, table.wind_speed_q90)
    rank = table.wind_speed.rank(pct=True)
    return f"{100 * inside[rank <= 0.1].mean():.1f} / {100 * inside[rank > 0.9].mean():.1f}"


def measure(shared: Path, name: str, overrides: list[str]) -> dict[str, object]:
    folder = shared / "data" / name
    with tempfile.TemporaryDirectory() as scratch:
        seconds, memory = windexp(scratch, "study", *site_arguments(folder), "output=out", *overrides)
        metrics = json.loads(Path(scratch, "out/metrics.json").read_text())
        file = Path(
            scratch, "out", "predictions.parquet" if metrics["period"] == "test" else "validation_predictions.parquet"
        )
        command = [sys.executable, shared / "tools/yardstick.py", folder, file, "--period", metrics["period"], "--json"]
        theirs = pd.read_json(io.StringIO(subprocess.check_output(command, text=True))).set_index(["method", "horizon"])
        table = pd.read_parquet(file).filter(regex="^(observed_)?wind_speed")
    product, ours = (
        theirs.loc["product"],
        pd.DataFrame(metrics["scores"]).set_index(["method", "horizon"]).loc["selected"],
    )
    gains = {
        g["score"]: g
        for g in metrics["gains"]
        if (g["method"], g["against"], g["horizon"]) == ("selected", "raw", "all")
    }
    return {
        "MAE": " / ".join(f"{value:.3f}" for value in product.mae),
        "MAE to trees": round(product.mae_vs_trees.mean(), 3),
        "CRPS to trees": round(product.crps_vs_trees.mean(), 3),
        "80% covers": " / ".join(f"{value:.1f}" for value in product.coverage80),
        **({"in the lightest and strongest tenth": tenths(table)} if "observed_wind_speed" in table else {}),
        **{
            f"{score} gain over raw": "{gain:.1%} ({low:.1%} to {high:.1%})".format(**gain)
            for score, gain in gains.items()
        },
        "largest disagreement": f"{(ours - product)[['mae', 'rmse', 'crps', 'targets']].abs().max(axis=None):.1e}",
        "seconds": round(seconds),
        "peak GB": round(memory, 2),
    }


if __name__ == "__main__":
    print(pd.DataFrame({name: measure(Path(sys.argv[1]).resolve(), name, sys.argv[2:]) for name in SETS}).to_string())
