"""Reading and adding the imports of a module that is already compiled."""

from __future__ import annotations

import ast
import warnings

import libcst as cst
from libcst import matchers as m

_DOCSTRING = m.Expr(m.SimpleString() | m.ConcatenatedString())
_FUTURE = m.ImportFrom(module=m.Name("__future__"))


def imported_tops(source: bytes) -> set[str]:
    """Empty for a file that is not Python, whatever its name."""
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return set()
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    modules += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    return {module.partition(".")[0] for module in modules}


def with_first_import(source: bytes, name: str) -> bytes:
    """Ahead of all but what has to be first. Every other byte stays."""
    module = cst.parse_module(source)
    body, added = list(module.body), cst.Import([cst.ImportAlias(cst.Name(name))])
    for at, line in enumerate(body):
        parts = list(line.body) if isinstance(line, cst.SimpleStatementLine) else []
        leading = [m.matches(part, _FUTURE if at or n else _FUTURE | _DOCSTRING) for n, part in enumerate(parts)]
        if not any(leading):
            body[at : at + 1] = (
                cst.SimpleStatementLine([added], leading_lines=line.leading_lines),
                line.with_changes(leading_lines=()),
            )
            break
        if not all(leading):  # they share a line with other statements
            parts.insert(leading.index(False), added)
            body[at] = line.with_changes(body=parts)
            break
    return module.with_changes(body=body).bytes
