"""Speed MAE at held-out stations as a share of the raw forecast's, over five studies with one test fold each.

    python benchmarks/terrain.py SHARED [SET ...]

Each study runs `experiment=terrain` in a scratch store. The five test folds are then scored as one, with 95% intervals
from a bootstrap over stations.
"""

import json
import sys
import tempfile
from pathlib import Path

import pandas as pd
from harness import windexp

from windexp.verification.comparison import Comparison
from windexp.verification.scores import losses

PAIRS = [
    *((method, "raw") for method in ("selected", "no_terrain", "lightgbm", "mlp", "terrain", "terrain_pretrained")),
    ("terrain", "lightgbm"),
    ("terrain_pretrained", "terrain"),
]


def test_fold(folder: Path, fold: int) -> pd.DataFrame:
    protocol = json.loads((folder / "protocol.json").read_text())
    site = ["site=files", f"site.path={folder}", f"site.delay_hours={protocol['delay_hours']}"]
    with tempfile.TemporaryDirectory() as scratch:
        settings = [f"horizon.hours={protocol['horizons']}", f"split.test_fold={fold}", "evaluate=true"]
        windexp(scratch, "study", "experiment=terrain", *site, *settings)
        (opening,) = Path(scratch).rglob("opening.json")
        return pd.read_parquet(opening.with_name("comparison.parquet")).assign(fold=fold)


def measure(folder: Path) -> dict[str, str]:
    table = pd.concat([test_fold(folder, fold) for fold in range(5)], ignore_index=True)
    at_run_start = table.issue_time.isin(pd.read_parquet(folder / "forecasts.parquet").init_time.unique())

    def share(rows: pd.DataFrame, method: str = "selected", against: str = "raw") -> str:
        gain = Comparison(rows, "station").gain(method, against, "mae")
        return f"{1 - gain.gain:.3f} ({1 - gain.high:.3f} to {1 - gain.low:.3f})"

    raw, selected = (table[at_run_start & (table.method == method)] for method in ("raw", "selected"))
    return {
        "raw MAE": f"{losses(raw).mae.mean():.3f}",
        **{f"{method} / {against}": share(table[at_run_start], method, against) for method, against in PAIRS},
        "selected / raw, fold 0": share(table[at_run_start & (table.fold == 0)]),
        "selected / raw, every issue hour": share(table),
        "80% covers": f"{losses(selected).coverage80.mean():.1%}",
    }


if __name__ == "__main__":
    data = Path(sys.argv[1]).resolve() / "data"
    print(pd.DataFrame({name: measure(data / name) for name in sys.argv[2:] or ("nordic", "butte")}).to_string())
