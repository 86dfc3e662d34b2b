"""A module's imports, and who serves those of `langgraph` and `graphgen` in the output."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from graphgen.link.scopes import API_PACKAGES, ModuleIndex
from graphgen_runtime import aliases

UNSERVED_REMEDY = (
    "graphgen serves the public API of LangGraph 1.2, not its internals or older paths. "
    "Use a public name, or keep this part of the program on LangGraph."
)

_IMPORT_ERRORS = frozenset(("ImportError", "ModuleNotFoundError", "Exception", "BaseException"))


@dataclass(frozen=True)
class Import:
    """One name of an import statement, or one call of `import_module`."""

    module: str  # absolute
    name: str | None  # what `from` takes
    line: int
    is_optional: bool = False  # under `except ImportError`
    is_for_typing: bool = False  # under `if TYPE_CHECKING`
    is_dynamic: bool = False  # by a string, which link does not rewrite

    @property
    def top(self) -> str:
        return self.module.partition(".")[0]

    @property
    def dotted(self) -> str:
        return f"{self.module}.{self.name}" if self.name else self.module

    @property
    def is_functional_api(self) -> bool:
        return self.top in ("langgraph", "graphgen") and self.dotted.split(".")[1:2] == ["func"]

    @property
    def foreign_path(self) -> str | None:
        """The path under `langgraph`, if this import is of a module that another distribution supplies."""
        if self.top != "langgraph":
            return None
        path = self.module.partition(".")[2]
        if (not path or path in aliases.STORAGE) and self.name and self.name.islower() and self.name[0] != "_":
            path = self.dotted.partition(".")[2]
        return path if _is_foreign(path) else None


def runtime_module(module: str) -> str | None:
    """The name that an import of `module` has in the output, or None if it stays as it is."""
    package, _, path = module.partition(".")
    if package not in API_PACKAGES or _is_foreign(path):
        return None
    return aliases.RUNTIME + module.removeprefix(package)


def _is_foreign(path: str) -> bool:
    return bool(path) and path.partition(".")[0] not in aliases.ENGINE and not aliases.in_runtime(path)


def imports_of(index: ModuleIndex, package: str) -> Iterator[Import]:
    """Every import, in function bodies too. Relative ones start from `package`."""
    for node in index.nodes(ast.Import, ast.ImportFrom):
        guards = _guards(index, node)
        for alias in node.names:
            if isinstance(node, ast.Import):
                yield Import(alias.name, None, alias.lineno, *guards)
            elif module := _absolute(node, package):
                yield Import(module, alias.name, alias.lineno, *guards)
    for call in index.nodes(ast.Call):
        match call:
            case ast.Call(
                func=ast.Name(id="import_module" | "__import__") | ast.Attribute(attr="import_module"),
                args=[argument, *_],
            ) if all(part.isidentifier() for part in _certain_module(argument).split(".")):
                yield Import(_certain_module(argument), None, call.lineno, *_guards(index, call), is_dynamic=True)


def _certain_module(name: ast.expr) -> str:
    """The module that a string names, or the package that a computed one starts with."""
    match name:
        case ast.Constant(value=str(module)):
            return module
        case ast.JoinedStr(values=[ast.Constant(value=str(head)), *_]) | ast.BinOp(left=ast.Constant(value=str(head))):
            return head.rpartition(".")[0]
    return ""


def _absolute(node: ast.ImportFrom, package: str) -> str | None:
    if not node.level:
        return node.module
    parts = package.split(".") if package else []
    if node.level > len(parts):
        return None
    return ".".join([*parts[: len(parts) - node.level + 1], *filter(None, [node.module])])


def _guards(index: ModuleIndex, node: ast.AST) -> tuple[bool, bool]:
    is_optional = is_for_typing = False
    for outer in index.ancestors(node):
        if isinstance(outer, ast.Try):  # in a handler too: that is the import to fall back on
            is_optional |= any(not each.type or _IMPORT_ERRORS & _words(each.type) for each in outer.handlers)
        elif isinstance(outer, ast.If) and isinstance(outer.test, ast.Name | ast.Attribute):
            is_for_typing |= "TYPE_CHECKING" in _words(outer.test) and node in outer.body
        node = outer
    return is_optional, is_for_typing


def _words(node: ast.expr) -> set[str]:
    return {getattr(each, "id", None) or getattr(each, "attr", "") for each in ast.walk(node)}
