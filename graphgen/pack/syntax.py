"""What the top level of a module runs, reads and binds."""

from __future__ import annotations

import ast
from collections.abc import Iterator

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


def run_on_import(*statements: ast.stmt, annotations: bool = False) -> Iterator[ast.AST]:
    """The nodes outside function bodies."""
    pending: list[ast.AST] = list(statements)
    for node in pending:
        yield node
        if isinstance(node, FUNCTIONS):
            defaults = filter(None, (*node.args.defaults, *node.args.kw_defaults))
            pending += [*getattr(node, "decorator_list", ()), *defaults]
            if annotations:
                hints = (each.annotation for each in ast.walk(node.args) if isinstance(each, ast.arg))
                pending += filter(None, (*hints, getattr(node, "returns", None)))
        elif isinstance(node, ast.AnnAssign) and not annotations:
            pending += [node.target, *filter(None, [node.value])]
        elif type(node).__name__ != "TypeAlias":
            pending += ast.iter_child_nodes(node)


def read_by(statement: ast.stmt) -> set[str]:
    """The names that it reads whenever it runs."""
    nodes = () if isinstance(statement, ast.If | ast.Try) else run_on_import(statement)
    return {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}


def bound_by(statement: ast.stmt) -> Iterator[str]:
    """The names that it may bind or delete, or whose object it changes by an assignment. A star import gives "*"."""
    pending: list[ast.AST] = [statement]
    for node in pending:
        match node:
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
                yield name
                continue
            case ast.alias(name=name, asname=alias):
                yield alias or name.partition(".")[0]
            case ast.ExceptHandler(name=str(name)) | ast.MatchAs(name=str(name)) | ast.MatchStar(name=str(name)):
                yield name
            case ast.Name(ctx=ctx) | ast.Attribute(ctx=ctx) | ast.Subscript(ctx=ctx) if type(ctx) is not ast.Load:
                yield root_of(node)
        pending += ast.iter_child_nodes(node)


def root_of(node: ast.AST) -> str:
    """The `a` of `a.b[c]`. Empty if it begins with anything but a name."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""
