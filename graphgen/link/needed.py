"""Which imports of LangGraph's names may go with the edges: those that nothing in the program can need."""

from __future__ import annotations

import ast
import re
from collections.abc import Container, Iterator, Set
from functools import cached_property

from graphgen.link.module import Module
from graphgen.link.namespaces import FRAME_ATTRIBUTES, namespace_readers
from graphgen.link.neighbours import Neighbours
from graphgen.link.scopes import API_PACKAGES, ModuleIndex, last_name

_LAST_NAME = re.compile(r"[.:](\w+)")


def unneeded_imports(index: ModuleIndex, removed: Set[ast.AST]) -> Iterator[tuple[ast.stmt, int, str]]:
    """The statement, position and name of each import that only the `removed` code needs, as far as its module goes."""

    def stays(node: ast.AST) -> bool:
        return node not in removed and removed.isdisjoint(index.ancestors(node))

    candidates = [
        (statement, position, alias.asname or alias.name, variable)
        for statement in index.nodes(ast.Import, ast.ImportFrom)
        for position, alias in enumerate(statement.names)
        if (variable := index.variable(alias)).mentions and index.api_name(variable.mentions[0])
        # `import x as x` says that it is for other modules, and a class's imports are its attributes.
        if alias.asname != alias.name and not isinstance(variable.owner, ast.ClassDef)
        if "." not in (alias.asname or alias.name)
    ]
    names = {name for _, _, name, _ in candidates}
    # By spelling, not by variable: `END = END` in a class reads the global.
    used = {node.id for node in index.nodes(ast.Name) if node.id in names and stays(node)}
    if any(stays(node) for node in _whole_packages(index)):
        return  # `langgraph.graph` is an attribute only once that module has been imported
    for statement, position, name, variable in candidates:
        is_read = any(reader.may_read(variable) for reader in namespace_readers(index))
        if name not in used and not is_read and not any(map(stays, _texts_naming(index, name))):
            yield statement, position, name


def _whole_packages(index: ModuleIndex) -> Iterator[ast.Name]:
    for alias in index.nodes(ast.alias):
        if not index.variable(alias).origins.isdisjoint(API_PACKAGES):
            yield from index.variable(alias).mentions


def _texts_naming(index: ModuleIndex, name: str) -> Iterator[ast.Constant]:
    """The strings that may be evaluated or looked up, such as annotations, doctests and the entries of `__all__`."""
    as_code = re.compile(rf"(?<!\w)(?<!\w ){name}(?!\w)")  # in prose it follows another word
    for node in index.nodes(ast.Constant):
        if isinstance(text := node.value, str) and name in text:
            is_data = isinstance(index.parent[node], ast.Expr | ast.Compare) or (
                text == name and isinstance(index.parent[node], ast.Return | ast.IfExp)
            )
            if ">>>" in text or (as_code.search(text) and not is_data):
                yield node


class Exports:
    """The globals that one module of the program may need from another."""

    def __init__(self, neighbours: Neighbours) -> None:
        self.neighbours = neighbours

    def of(self, module: Module) -> Container[str]:
        neighbours, names = self.neighbours, module.index.identifiers
        is_open = module in neighbours.handled_whole or module in neighbours.star_takers
        if is_open or module.path.stem == "__init__" or not self._members.isdisjoint(FRAME_ATTRIBUTES):
            return names
        return {name for name in names if name in self._members or (module, name) in neighbours.takers}

    @cached_property
    def _members(self) -> set[str]:
        """What is read on any object, which may be a module: `x.END`, `getattr(x, "END")` or `patch("x.END")`."""
        found = set[str]()
        for index in (module.index for module in self.neighbours.modules):
            found.update(node.attr for node in index.nodes(ast.Attribute) if not index.api_name(node))
            for node in index.nodes(ast.Constant):
                if isinstance(node.value, str) and not isinstance(parent := index.parent[node], ast.Expr):
                    found.update(_LAST_NAME.findall(node.value))
                    if isinstance(parent, ast.Call) and parent.args[1:2] == [node] and _is_look_up(parent):
                        found.add(node.value)
        return found


def _is_look_up(call: ast.Call) -> bool:
    return last_name(call.func) in ("getattr", "hasattr", "setattr", "delattr", "object")
