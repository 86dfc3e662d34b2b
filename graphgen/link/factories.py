"""Functions whose arguments may decide the shape of the graph that they build."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator

from graphgen.link.plain import BUILDER_METHODS
from graphgen.link.scopes import ModuleIndex, assigned_by

_Function = ast.FunctionDef | ast.AsyncFunctionDef


def shaped_by_arguments(index: ModuleIndex, constructors: Iterable[ast.Call]) -> Iterator[str]:
    """The name by which each is called, of the functions that hold these `StateGraph(...)` calls."""
    for function in {index.function(constructor) for constructor in constructors}:
        if isinstance(function, _Function) and _arguments_steer_builder_calls(function):
            holder = index.parent[function]
            if not isinstance(holder, ast.ClassDef):
                yield function.name
            elif function.name == "__init__":
                yield holder.name


def _arguments_steer_builder_calls(function: _Function) -> bool:
    given = {node.arg for node in ast.iter_child_nodes(function.args) if isinstance(node, ast.arg)} - {"self"}
    for node in ast.walk(function):  # outer statements come first, each block in its order
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value and given & _names(node.value):
            given.update(*map(_names, assigned_by(node)))
    return any(given & _names(test) and _has_builder_call(block) for block, test in _choices(function))


def _choices(function: _Function) -> Iterator[tuple[ast.AST, ast.expr]]:
    for node in ast.walk(function):
        match node:
            case ast.For(iter=test) | ast.If(test=test) | ast.While(test=test) | ast.Match(subject=test):
                yield node, test


def _names(expression: ast.expr) -> set[str]:
    """Its variables, with each attribute of `self` as one."""
    names = {node.id for node in ast.walk(expression) if isinstance(node, ast.Name)}
    if "self" in names:
        attributes = (node for node in ast.walk(expression) if isinstance(node, ast.Attribute))
        names |= {f"self.{node.attr}" for node in attributes if getattr(node.value, "id", None) == "self"}
    return names - {"self"}


def _has_builder_call(block: ast.AST) -> bool:
    methods = (node.func for node in ast.walk(block) if isinstance(node, ast.Call))
    return any(isinstance(method, ast.Attribute) and method.attr in BUILDER_METHODS for method in methods)
