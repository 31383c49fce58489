import re

from helpers import ROOT

LAYERS = ["cli", "workflow", "tracking", "report", "verification", "models", "samples", "data"]


def test_imports_go_down_the_layers_and_only_tracking_knows_mlflow():
    for depth, layer in enumerate(LAYERS):
        for file in (ROOT / "src/windexp" / layer).rglob("*.py"):
            imported = set(re.findall(r"(?m)^\s*(?:from|import) (?:windexp\.)?(\w+)", file.read_text(encoding="utf-8")))
            assert imported.isdisjoint(LAYERS[:depth]), file
            assert layer == "tracking" or "mlflow" not in imported, file
