"""The answers of the experiment presets on the real data sets, as gains in MAE with their 95% intervals.

python benchmarks/experiments.py SHARED
"""

import json
import sys
import tempfile
from pathlib import Path

import pandas as pd
from harness import site_arguments, windexp


def answers(folder: Path, experiment: str, evaluate: bool) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as scratch:
        arguments = [*site_arguments(folder), f"experiment={experiment}", f"evaluate={evaluate}", "output=out"]
        windexp(scratch, "study", *arguments)
        metrics, selection = (
            json.loads(Path(scratch, "out", f).read_text()) for f in ("metrics.json", "selection.json")
        )
    result = {
        f"{row['method']} over {row['against']}": "{gain:+.1%} ({low:+.1%} to {high:+.1%})".format(**row)
        for row in metrics["answers"]
    }
    return result | {"selected": "; ".join(dict.fromkeys(selection["winners"].values()))}


if __name__ == "__main__":
    data = Path(sys.argv[1]).resolve() / "data"
    for experiment, evaluate in (("recurrent", True), ("horizons", False)):
        table = pd.DataFrame({name: answers(data / name, experiment, evaluate) for name in ("bondville", "budva")})
        print(f"{experiment}, on {'the test period' if evaluate else 'validation'}\n{table.to_string()}\n", flush=True)
