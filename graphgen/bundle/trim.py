"""Cutting what only readers and type checkers need out of a runtime module. Every line keeps its number."""

from __future__ import annotations

import ast
import io
import re
import tokenize
from collections.abc import Iterator

from graphgen.bundle.modules import is_for_typing

_Position = tuple[int, int]  # a line from 1, and a column in UTF-8 bytes
_Span = tuple[_Position, _Position]

_FUNCTIONS = ast.FunctionDef | ast.AsyncFunctionDef
_TYPING_MODULES = ("typing", "collections.abc")
_ARROW = re.compile(rb" -> $")


def trimmed(source: str) -> str:
    """Without comments and docstrings. Where annotations are never evaluated, without those of functions too."""
    tree = ast.parse(source)
    lines = source.encode().splitlines(keepends=True)
    spans = [*_comments(source), *_idle_statements(tree)]
    if any(isinstance(node, ast.ImportFrom) and node.module == "__future__" for node in tree.body):
        spans += _annotations(tree, lines)
    source = _without(source, spans)
    return _without(source, list(_unused_typing_imports(ast.parse(source))))


def _without(source: str, spans: list[_Span]) -> str:
    lines = source.encode().split(b"\n")
    keeps = [bytearray(b"\1" * len(line)) for line in lines]
    for (first, start), (last, end) in spans:
        for number in range(first, last + 1):
            keep = keeps[number - 1]
            left, right = start if number == first else 0, end if number == last else len(keep)
            keep[left:right] = bytes(right - left)
    cut = (
        line if all(keep) else bytes(byte for byte, kept in zip(line, keep, strict=True) if kept).rstrip()
        for line, keep in zip(lines, keeps, strict=True)
    )
    return b"\n".join(cut).decode()


def _span(node: ast.stmt | ast.expr | ast.arg) -> _Span:
    return (node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset or 0)


def _comments(source: str) -> Iterator[_Span]:
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        if token.type == tokenize.COMMENT:
            (line, start), (_, end) = token.start, token.end
            yield (line, len(token.line[:start].encode())), (line, len(token.line[:end].encode()))


def _idle_statements(tree: ast.Module) -> Iterator[_Span]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | _FUNCTIONS) and ast.get_docstring(node) is not None:
            if len(node.body) > 1 or node is tree:
                yield _span(node.body[0])
    yield from (
        _span(node) for node in tree.body if isinstance(node, ast.If) and is_for_typing(node) and not node.orelse
    )


def _annotations(tree: ast.Module, lines: list[bytes]) -> Iterator[_Span]:
    for node in ast.walk(tree):
        if isinstance(node, ast.arg) and node.annotation and _span(node)[1] == _span(node.annotation)[1]:
            yield (node.lineno, node.col_offset + len(node.arg.encode())), _span(node)[1]
        elif isinstance(node, _FUNCTIONS) and node.returns:
            (line, start), end = _span(node.returns)
            if end[0] == line and (arrow := _ARROW.search(lines[line - 1][:start])):
                yield (line, arrow.start()), end
        # The annotations in a class with a base or a decorator may be its fields.
        if isinstance(node, _FUNCTIONS) or isinstance(node, ast.ClassDef) and not (node.bases or node.decorator_list):
            for each in node.body:
                if isinstance(each, ast.AnnAssign) and each.value and each.lineno == each.annotation.end_lineno:
                    if lines[each.lineno - 1][each.annotation.end_col_offset :].startswith(b" = "):
                        yield _span(each.target)[1], _span(each.annotation)[1]


def _unused_typing_imports(tree: ast.Module) -> Iterator[_Span]:
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    for node in tree.body:
        if isinstance(node, ast.ImportFrom) and node.module in _TYPING_MODULES:
            if not any(alias.asname or alias.name in used for alias in node.names):
                yield _span(node)
