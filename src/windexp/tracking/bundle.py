"""The code that makes a forecast: its fingerprints, and the copy that a registered model carries."""

import ast
import sys
from collections.abc import Collection, Iterable
from importlib.metadata import packages_distributions
from pathlib import Path

from windexp.tracking.sources import SourceFile, class_module, fingerprint, needed_sources, top_level

FITTING, REFITTING = "windexp.selection.fitting", "windexp.selection.refitting"
SERVING = "windexp.serving.interface"


def training_fingerprint(model_class: type) -> str:
    """Of all code between the tables and a run's predictions. What the readers do shows in the data's fingerprint."""
    return fingerprint(needed_sources([FITTING, class_module(model_class)]))


def selection_fingerprint() -> str:
    """Of all code between the runs and a registered model's forecasts."""
    return fingerprint(needed_sources([REFITTING, SERVING]))


def bundled_sources(model_classes: Iterable[type]) -> list[SourceFile]:
    return needed_sources([SERVING, *map(class_module, model_classes)])


def write_bundle(folder: Path, sources: Collection[SourceFile]) -> str:
    """Copy the code into a package named after its content, so that no other version's code can stand in for it."""
    package, bundled = f"windexp_{fingerprint(sources)}", {top_level(source.module) for source in sources}
    (folder / package).mkdir(parents=True)
    (folder / package / "__init__.py").touch()
    for source in sources:
        path = folder.joinpath(package, *source.module.split("."))
        file = path / "__init__.py" if source.is_package else path.with_suffix(".py")
        file.parent.mkdir(parents=True, exist_ok=True)
        code = ast.unparse(_ImportsFromBundle(package, bundled).visit(ast.parse(source.code)))
        file.write_text(code + "\n", encoding="utf-8")
    return package


def users_libraries(sources: Collection[SourceFile]) -> set[str]:
    """The installed distributions that the users' modules among the sources import."""
    imported = {
        top_level(name) for source in sources if top_level(source.module) != "windexp" for name in source.imports
    }
    imported -= {top_level(source.module) for source in sources} | sys.stdlib_module_names
    distributions = packages_distributions() if imported else {}
    return {name for package in imported for name in distributions.get(package, [])[:1]}


class _ImportsFromBundle(ast.NodeTransformer):
    def __init__(self, package: str, bundled: set[str]) -> None:
        self.package, self.bundled = package, bundled

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.ImportFrom:
        if node.module and not node.level and top_level(node.module) in self.bundled:
            node.module = f"{self.package}.{node.module}"
        return node

    def visit_Import(self, node: ast.Import) -> list[ast.stmt]:
        lines = []
        for alias in node.names:
            if top_level(alias.name) not in self.bundled:
                lines.append(f"import {ast.unparse(alias)}")
            elif alias.asname:
                lines.append(f"import {self.package}.{ast.unparse(alias)}")
            else:  # `import a.b` binds the name a
                lines += [f"import {self.package}.{alias.name}", f"from {self.package} import {top_level(alias.name)}"]
        return ast.parse("\n".join(lines)).body
