"""The runtime's modules, and what each one imports as soon as it loads. All of it is read from their source."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import graphgen_runtime
from graphgen_runtime.aliases import RUNTIME

_FOLDER = Path(graphgen_runtime.__file__).parent


@dataclass(frozen=True)
class RuntimeModule:
    name: str  # below the runtime, such as "engine.run"; empty for the top
    path: str  # below the runtime's folder, written with /

    @cached_property
    def source(self) -> str:
        return (_FOLDER / self.path).read_text(encoding="utf-8")

    @cached_property
    def tree(self) -> ast.Module:
        return ast.parse(self.source)

    @cached_property
    def imports(self) -> tuple[str, ...]:
        """The dotted names, of any package, that are imported outside its functions."""
        return tuple(_imports(self.tree))

    @cached_property
    def lazy_homes(self) -> dict[str, str]:
        """For each name that its `lazy_exports` serves, the module that defines it."""
        values = {
            target.id: node.value
            for node in self.tree.body
            if isinstance(node, ast.Assign)
            for target in node.targets
            if isinstance(target, ast.Name)
        }
        match values.get("__getattr__"):
            case ast.Call(func=ast.Name(id="lazy_exports"), args=[_, table]):
                homes = ast.literal_eval(values[table.id] if isinstance(table, ast.Name) else table)
                return {name: home for home, names in homes.items() for name in names.split()}
        return {}


@cache
def runtime_modules() -> dict[str, RuntimeModule]:
    paths = sorted(file.relative_to(_FOLDER).as_posix() for file in _FOLDER.rglob("*.py"))
    names = (path.removesuffix(".py").removesuffix("__init__").rstrip("/").replace("/", ".") for path in paths)
    return {name: RuntimeModule(name, path) for name, path in zip(names, paths, strict=True)}


def modules_behind(dotted: str) -> Iterator[str]:
    """The modules that `dotted`, such as "graphgen_runtime.types.Command", passes through and ends in."""
    modules = runtime_modules()
    top, *parts = dotted.split(".")
    if top != RUNTIME:
        return
    yield (name := "")
    for part in parts:
        if (inner := f"{name}.{part}".lstrip(".")) in modules:
            yield (name := inner)
            continue
        homes = modules[name].lazy_homes
        for exported in homes if part == "*" else homes.keys() & {part}:
            yield from modules_behind(f"{RUNTIME}.{homes[exported]}.{exported}")
        return


def with_imports(names: Iterable[str]) -> set[str]:
    """These modules, their packages, and every module that loading them loads."""
    modules, found = runtime_modules(), set[str]()
    pending = list(names)
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            pending.append(name.rpartition(".")[0])
            pending += [module for dotted in modules[name].imports for module in modules_behind(dotted)]
    return found


def is_for_typing(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and isinstance(node.test, ast.Name) and node.test.id == "TYPE_CHECKING"


def _imports(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    elif not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.expr):
        for child in node.orelse if isinstance(node, ast.If) and is_for_typing(node) else ast.iter_child_nodes(node):
            yield from _imports(child)
