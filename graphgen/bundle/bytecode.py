"""Bytecode for the Python that runs the compiler. The same source always gives the same bytes."""

from __future__ import annotations

import ast
import marshal
import warnings
from importlib.util import MAGIC_NUMBER, source_hash

# Later versions record which objects happen to be shared or interned, which depends on what the process did before.
MARSHAL_VERSION = 2
_HASH_BASED, _CHECKED = 0b01, 0b10  # the flags of PEP 552


def parsed(source: str | bytes, path: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):  # about the user's escapes, which the trace has shown
        return ast.parse(source, path)


def marshalled(source: str | bytes, path: str, *, columns: bool = True) -> bytes:
    """Without `columns`, a traceback names the line and does not underline a part of it, for a fifth fewer bytes."""
    program = source if columns else _without_columns(parsed(source, path))
    with warnings.catch_warnings(action="ignore"):
        return marshal.dumps(compile(program, path, "exec", dont_inherit=True, optimize=0), MARSHAL_VERSION)


def _without_columns(tree: ast.Module) -> ast.Module:
    for place in map(vars, ast.walk(tree)):
        if "col_offset" in place:
            place.update(col_offset=-1, end_col_offset=-1, end_lineno=place["lineno"])
    return tree


def pyc(source: bytes, path: str, *, checked: bool, columns: bool = True) -> bytes:
    """A .pyc with no time in it. Python compares a `checked` one with its source, so that an edit takes effect."""
    flags = _HASH_BASED | (_CHECKED if checked else 0)
    return MAGIC_NUMBER + flags.to_bytes(4, "little") + source_hash(source) + marshalled(source, path, columns=columns)
