"""The source code that a module needs, as syntax trees without comments or docstrings."""

import ast
import hashlib
import importlib.util
import sys
import sysconfig
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from windexp.errors import WindexpError

LIBRARY_FOLDERS = {Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")}


@dataclass(frozen=True)
class SourceFile:
    module: str
    is_package: bool
    code: str  # in one layout, so that only a change of meaning changes it
    imports: tuple[str, ...]  # names that may be modules


def needed_sources(modules: Iterable[str]) -> list[SourceFile]:
    """These modules, and all that they import from windexp, from their own packages and from outside libraries."""
    waiting = list(modules)
    packages = {"windexp", *map(top_level, waiting)}
    found: dict[str, SourceFile | None] = {}
    while waiting:
        module = waiting.pop()
        if module and module not in found:
            found[module] = source = _source(module)
            waiting.append(module.rpartition(".")[0])
            for name in source.imports if source else ():
                is_users = top_level(module) != "windexp" and _is_loose(top_level(name))
                if top_level(name) in packages or is_users:
                    waiting.append(name)
    return [source for _, source in sorted(found.items()) if source]


def fingerprint(sources: Iterable[SourceFile]) -> str:
    text = "\n".join(f"# {source.module}\n{source.code}" for source in sources)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def class_module(kind: type) -> str:
    if kind.__module__ == "__main__" or "<locals>" in kind.__qualname__ or _source(kind.__module__) is None:
        raise WindexpError(
            f"The class {kind.__name__} cannot be copied into a registered model. Import it from a .py file."
        )
    return kind.__module__


def with_portable_imports(source: SourceFile, bundled: Collection[str]) -> SourceFile:
    """A user's module whose calls to import by name find the copies beside it, in whichever package they lie."""
    if top_level(source.module) == "windexp":
        return source
    return replace(source, code=ast.unparse(_PortableImports(source, bundled).visit(ast.parse(source.code))))


def top_level(module: str) -> str:
    return module.partition(".")[0]


def _location(package: str) -> Path | None:
    """A top-level module's file or a package's folder, found without importing it."""
    spec = None if package in sys.stdlib_module_names else importlib.util.find_spec(package)
    if spec is None:
        return None
    return Path(next(iter(spec.submodule_search_locations or [spec.origin or ""])))


def _is_loose(package: str) -> bool:
    """Whether it is a user's own code, which no requirements file could install."""
    location = _location(package)
    return (
        location is not None and LIBRARY_FOLDERS.isdisjoint(location.parents) and "site-packages" not in location.parts
    )


def _source(module: str) -> SourceFile | None:
    package, *parts = module.split(".")
    if (location := _location(package)) is None:
        return None
    path = location.joinpath(*parts)
    for file in (path / "__init__.py", path.with_suffix(".py")):
        if file.is_file():
            return _parsed(module, file.name == "__init__.py", file.read_bytes())
    return SourceFile(module, True, "", ()) if path.is_dir() else None


@cache
def _parsed(module: str, is_package: bool, text: bytes) -> SourceFile:
    tree = _WithoutRemarks().visit(ast.parse(text))
    package = module if is_package else module.rpartition(".")[0]
    return SourceFile(module, is_package, ast.unparse(tree), tuple(_imported(tree, package)))


class _WithoutRemarks(ast.NodeTransformer):
    """Drops docstrings, and the imports that only a type checker reads."""

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else node

    def visit_If(self, node: ast.If) -> ast.AST | list[ast.stmt]:
        is_for_types = isinstance(node.test, ast.Name) and node.test.id == "TYPE_CHECKING"
        return node.orelse if is_for_types else self.generic_visit(node)

    def generic_visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.expr):
            return node
        super().generic_visit(node)
        if getattr(node, "body", None) == [] and not isinstance(node, ast.Module):
            node.body = [ast.Pass()]  # type: ignore[attr-defined]
        return node


def _imported(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (module, *(f"{module}.{alias.name}" for alias in node.names))
        elif isinstance(node, ast.Call) and _imports_by_name(node) and (name := _named_module(node, package)):
            yield name


def _function_name(call: ast.Call) -> str | None:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", None)


def _imports_by_name(call: ast.Call) -> bool:
    return _function_name(call) in ("import_module", "__import__")


def _named_module(call: ast.Call, package: str) -> str | None:
    """The module that a call imports, if that is plain from its text."""
    match call.args, call.keywords:
        case [ast.Constant(str(name))], [] if not name.startswith("."):
            return name
        case [ast.Constant(str(name)), ast.Name("__package__")], [] if package and name.startswith("."):
            return importlib.util.resolve_name(name, package)
        case [ast.Constant(str(name))], [ast.keyword("package", ast.Name("__package__"))] if package:
            return importlib.util.resolve_name(name, package)
    return None


class _PortableImports(ast.NodeTransformer):
    def __init__(self, source: SourceFile, bundled: Collection[str]) -> None:
        self.module, self.bundled = source.module, bundled
        self.package = source.module if source.is_package else source.module.rpartition(".")[0]

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if not _imports_by_name(node):
            return self.generic_visit(node)
        if (name := _named_module(node, self.package)) is None:
            raise WindexpError(
                f"The module {self.module} calls {ast.unparse(node)}, so a registered model cannot tell which code "
                "to carry. Use an import statement, or give only the module's name, in quotes."
            )
        if top_level(name) not in self.bundled:
            return node
        call = f"{ast.unparse(node.func)}(__name__.removesuffix({self.module!r}) + {name!r})"
        # __import__ returns the outermost package, which is now the one around the copies.
        call += f".{top_level(name)}" * (_function_name(node) == "__import__")
        return ast.parse(call, mode="eval").body
