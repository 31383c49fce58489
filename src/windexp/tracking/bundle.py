"""The code that makes a forecast: its fingerprint, and the copy that a registered model carries."""

import hashlib
import inspect
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[1]
RUNTIME = (
    "__init__.py",
    "errors.py",
    "data/__init__.py",
    "data/cells.py",
    "data/patches.py",
    "data/places.py",
    "data/tables.py",
    "data/wind.py",
)
RUNTIME_PACKAGES = ("samples", "models")


def _runtime_files() -> list[Path]:
    return [ROOT / name for name in RUNTIME] + [
        f for name in RUNTIME_PACKAGES for f in sorted((ROOT / name).rglob("*.py"))
    ]


def _own_files(classes: Iterable[type]) -> dict[str, Path]:
    """The modules of model classes that users wrote."""
    return {
        base.__module__: Path(inspect.getfile(base))
        for kind in classes
        for base in kind.__mro__
        if hasattr(base, "training_horizons") and not base.__module__.startswith("windexp.")
    }


@cache
def code_fingerprint(*classes: type) -> str:
    digest = hashlib.sha256()
    for file in [*_runtime_files(), *_own_files(classes).values()]:
        digest.update(file.read_text(encoding="utf-8").encode())
    return digest.hexdigest()[:12]


def write_bundle(folder: Path, classes: Iterable[type]) -> str:
    """Copy the code under a name of its own, so that no installed windexp, older or newer, can stand in for it."""
    package = f"windexp_{code_fingerprint()}"
    copies = {folder / package / file.relative_to(ROOT): file for file in _runtime_files()}
    copies |= {folder / f"{module.replace('.', '/')}.py": file for module, file in _own_files(classes).items()}
    for copy, file in copies.items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        source = re.sub(r"(?m)^(\s*from )windexp\.", rf"\1{package}.", file.read_text(encoding="utf-8"))
        copy.write_text(source, encoding="utf-8")
    return package
