"""What a function's own text says: the nodes that it names, and the questions that it asks."""

from __future__ import annotations

import ast
import hashlib
import inspect
import linecache
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from types import CodeType, FunctionType, MethodType
from typing import Any

from graphgen.review.outline import Function
from graphgen_runtime.engine.core.signatures import is_runnable
from graphgen_runtime.engine.names import MISSING

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_LONGEST_QUESTION = 200


def function_of(action: Any) -> FunctionType | None:
    """The Python function behind a method, a partial, a decorator, a callable object or a Runnable that wraps one."""
    if is_runnable(action):
        action = vars(action).get("func") or vars(action).get("afunc")
    while isinstance(action, partial):
        action = action.func
    if callable(action) and not isinstance(action, (FunctionType, MethodType)):
        action = type(action).__call__
    action = inspect.unwrap(getattr(action, "__func__", action)) if callable(action) else None
    return action if isinstance(action, FunctionType) else None


def describe(action: Any) -> Function:
    function = function_of(action)
    if function is None or function.__name__ == "__call__":
        return Function(name=getattr(action, "__name__", None) or type(action).__name__)
    return Function(name=function.__name__, digest=_digest(function.__code__))


@cache
def _digest(code: CodeType) -> str:
    constants = (
        _digest(each) if isinstance(each, CodeType) else sorted(map(repr, each)) if type(each) is frozenset else each
        for each in code.co_consts
    )
    return hashlib.sha256(ascii((code.co_code, code.co_names, *constants)).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Body:
    function: FunctionType
    definition: _Definition

    @classmethod
    def of(cls, action: Any, is_first_party: Callable[[str], bool]) -> Body | None:
        function = function_of(action)
        if function is None or not is_first_party(function.__code__.co_filename):
            return None
        code = function.__code__
        found = _definitions(code.co_filename).get((code.co_firstlineno, code.co_name), [])
        if len(found) > 1:  # lambdas that share a line
            spans = set(code.co_positions())
            found = [each for each in found if isinstance(each, ast.Lambda) and _has_code_at(each.body, spans)]
        return cls(function, found[0]) if len(found) == 1 else None

    def questions(self) -> list[str]:
        calls = sorted(self._calls("interrupt"), key=lambda call: (call.end_lineno, call.end_col_offset))
        asked = ([*call.args, *(keyword.value for keyword in call.keywords)] for call in calls)
        return [", ".join(map(ast.unparse, arguments))[:_LONGEST_QUESTION] for arguments in asked]

    def gotos(self) -> Iterator[str | None]:
        for call in self._calls("Command"):
            given = {keyword.arg: keyword.value for keyword in call.keywords}
            if "goto" in given and "graph" not in given:
                yield from self._names(given["goto"])

    def answers(self) -> Iterator[str | None]:
        """The names that it may return. None stands for a result that cannot be read."""
        if isinstance(self.definition, ast.Lambda):
            yield from self._names(self.definition.body)
        for node in _own_nodes(self.definition):
            if isinstance(node, ast.Return) and node.value:
                yield from self._names(node.value)

    def _names(self, node: ast.expr) -> Iterator[str | None]:
        match node:
            case ast.IfExp(body=first, orelse=second):
                yield from (*self._names(first), *self._names(second))
            case ast.List(elts=items) | ast.Tuple(elts=items) | ast.BoolOp(values=items):
                yield from (name for item in items for name in self._names(item))
            case ast.ListComp(elt=item):
                yield from self._names(item)
            case ast.Call(func=called, args=[target, *_]) if self._is_api(called, "Send"):
                yield from self._names(target)
            case _:
                value = node.value if isinstance(node, ast.Constant) else self._value(node)
                yield str.__str__(value) if isinstance(value, str) else None

    def _calls(self, name: str) -> list[ast.Call]:
        calls = (node for node in _own_nodes(self.definition) if isinstance(node, ast.Call))
        return [call for call in calls if self._is_api(call.func, name)]

    def _is_api(self, node: ast.expr, name: str) -> bool:
        value = self._value(node)
        if value is MISSING:  # it may be imported in the body
            return isinstance(node, ast.Name) and node.id == name
        is_named = isinstance(value, (type, FunctionType)) and value.__name__ == name
        return is_named and value.__module__.startswith(("langgraph", "graphgen"))

    def _value(self, node: ast.expr) -> Any:
        """What a global, a variable of the closure, or an attribute of a module or class holds now."""
        code = self.function.__code__
        if isinstance(node, ast.Attribute):
            owner = self._value(node.value)
            return getattr(owner, node.attr, MISSING) if inspect.ismodule(owner) or inspect.isclass(owner) else MISSING
        if not isinstance(node, ast.Name) or node.id in code.co_varnames or node.id in code.co_cellvars:
            return MISSING
        if node.id not in code.co_freevars:
            return self.function.__globals__.get(node.id, MISSING)
        try:
            return (self.function.__closure__ or ())[code.co_freevars.index(node.id)].cell_contents
        except ValueError:  # not assigned yet
            return MISSING


@cache
def _definitions(file: str) -> dict[tuple[int, str], list[_Definition]]:
    found: dict[tuple[int, str], list[_Definition]] = {}
    try:
        tree = ast.parse("".join(linecache.getlines(file)))
    except (SyntaxError, ValueError, RecursionError):  # code that was compiled under the name of another file
        return found
    for node in ast.walk(tree):
        if isinstance(node, _Definition):
            first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
            found.setdefault((first, getattr(node, "name", "<lambda>")), []).append(node)
    return found


def _has_code_at(body: ast.expr, spans: set[Any]) -> bool:
    parts = (node for node in ast.walk(body) if isinstance(node, ast.expr))
    return any((node.lineno, node.end_lineno, node.col_offset, node.end_col_offset) in spans for node in parts)


def _own_nodes(definition: _Definition) -> list[ast.AST]:
    """Without those of the functions and classes inside it."""
    nodes: list[ast.AST] = [definition.body] if isinstance(definition, ast.Lambda) else [*definition.body]
    for node in nodes:
        if not isinstance(node, _Definition | ast.ClassDef):
            nodes += ast.iter_child_nodes(node)
    return nodes
