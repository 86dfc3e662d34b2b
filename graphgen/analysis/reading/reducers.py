"""Reading a reducer, for one question: does calling it twice append the update twice?"""

from __future__ import annotations

import ast
import operator
from collections.abc import Iterator, Sequence
from types import FunctionType
from typing import Any

from graphgen.analysis.sources import Sources, last_name, parameters
from graphgen.diagnostics import Site

_APPENDS = ("append", "extend", "insert", "appendleft", "extendleft")


def appends_in_place(sources: Sources, reducer: Any, is_list: bool) -> Site | bool:
    """The line where it appends to its first argument, True if it is a library's function that does, or False."""
    if reducer is operator.iadd or reducer is operator.iconcat:
        return is_list
    found = sources.definition(reducer.__code__) if type(reducer) is FunctionType else None
    if not found:
        return False
    file, definition = found
    body = [ast.Return(definition.body)] if isinstance(definition, ast.Lambda) else definition.body
    uses = _Uses(parameters(definition)[0].arg, is_list)
    uses.block(body, is_guarded=False)
    # Any other use may be a copy, or a test for what is already there.
    named = (node for statement in body for node in ast.walk(statement) if isinstance(node, ast.Name))
    if not uses.appends or any(node.id == uses.current and node not in uses.understood for node in named):
        return False
    return Site(file, uses.appends[0])


class _Uses:
    def __init__(self, current: str, is_list: bool) -> None:
        self.current = current
        self.is_list = is_list
        self.appends: list[int] = []
        self.understood: set[ast.AST] = set()

    def block(self, statements: Sequence[ast.stmt], is_guarded: bool) -> None:
        for statement in statements:
            match statement:
                case ast.If(test=test) if _is_guard(test):
                    self.understood.update(ast.walk(test))
                    self.block([*statement.body, *statement.orelse], is_guarded=True)
                case ast.For():
                    self.block(statement.body, is_guarded)
                case ast.Assign(targets=[target], value=value) if self._keeps_identity(value, is_guarded):
                    self.understood.update(ast.walk(statement) if self._is_current(target) else ())
                case ast.AugAssign(target=target, op=ast.Add()) if self.is_list:
                    self._append(target)
                case ast.Expr(value=ast.expr() as value) | ast.Return(value=ast.expr() as value):
                    for part in _operands(value):
                        self._operand(part)
                case ast.If() | ast.Try() | ast.While() | ast.Match():
                    return  # what comes after it may be skipped for a repeated update

    def _operand(self, node: ast.expr) -> None:
        match node:
            case ast.Call(func=ast.Attribute(value=owner, attr=method)) if method in _APPENDS:
                self._append(owner)
            case ast.Name():
                self.understood.add(node)

    def _append(self, owner: ast.expr) -> None:
        if self._is_current(owner):
            self.understood.add(owner)
            self.appends.append(owner.lineno)

    def _is_current(self, node: ast.expr) -> bool:
        return isinstance(node, ast.Name) and node.id == self.current

    def _keeps_identity(self, value: ast.expr, is_guarded: bool) -> bool:
        """`current or []`, and `[]` in place of a missing value."""
        match value:
            case ast.BoolOp(op=ast.Or(), values=[first, ast.List(elts=[])]):
                return self._is_current(first)
            case ast.IfExp(test=test, body=first, orelse=second):
                return _is_guard(test) and (self._is_current(first) or self._is_current(second))
        return is_guarded and isinstance(value, ast.List) and not value.elts


def _operands(node: ast.expr) -> Iterator[ast.expr]:
    """A lambda appends with `current.extend(update) or current`."""
    yield from node.values if isinstance(node, ast.BoolOp) and isinstance(node.op, ast.Or) else (node,)


def _is_guard(test: ast.expr) -> bool:
    """Whether it only asks if a value is there, or of what type."""
    match test:
        case ast.BoolOp(values=operands):
            return all(map(_is_guard, operands))
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return _is_guard(operand)
        case ast.Compare(left=ast.Name(), comparators=[ast.Constant(value=None)]) | ast.Name():
            return True
    return isinstance(test, ast.Call) and last_name(test.func) == "isinstance"
