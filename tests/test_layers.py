import ast
from graphlib import TopologicalSorter

from helpers import ROOT

SOURCE = ROOT / "src"
LAYERS = [
    "cli",
    "api",
    "study",
    "operation",
    "protocol",
    "tracking",
    "report",
    "selection",
    "verification",
    "serving",
    "models",
    "samples",
    "data",
]


def imports_by_module():
    """Wherever in a file they stand. `from a import b` counts as the module a.b if there is one."""
    files = {".".join(f.relative_to(SOURCE).with_suffix("").parts): f for f in SOURCE.rglob("*.py")}
    imports = {module: set() for module in files}
    for module, file in files.items():
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                imports[module] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                names = {f"{node.module}.{alias.name}" for alias in node.names}
                imports[module] |= {name if name in files else node.module for name in names}
    return imports


def test_imports_go_down_the_layers_and_only_tracking_knows_mlflow():
    for module, imported in imports_by_module().items():
        if (layer := module.split(".")[1]) in LAYERS:
            layers = {name.split(".")[1] for name in imported if name.startswith("windexp.")}
            assert layers.isdisjoint(LAYERS[: LAYERS.index(layer)]), module
            assert layer == "tracking" or not any(name.startswith("mlflow") for name in imported), module


def test_no_files_import_each_other_in_a_circle():
    imports = imports_by_module()
    assert set(TopologicalSorter(imports).static_order()) >= set(imports)
