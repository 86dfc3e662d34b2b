"""Bytecode for the Python that runs the compiler. The same source always gives the same bytes."""

from __future__ import annotations

import marshal
import sys
import warnings
from importlib.util import MAGIC_NUMBER, source_hash
from itertools import groupby
from types import CodeType

# Later versions record which objects happen to be shared or interned, which depends on what the process did before.
MARSHAL_VERSION = 2
# Python 3.14 has slices among its constants, which only its own version can hold. There, what is shared or interned in
# new code no longer depends on the process.
_CODE_VERSION = marshal.version if sys.version_info >= (3, 14) else MARSHAL_VERSION
_HASH_BASED, _CHECKED = 0b01, 0b10  # the flags of PEP 552
_LINE_ONLY, _NO_LOCATION = 0x80 | 13 << 3, 0x80 | 15 << 3  # kinds of entry in a location table
_MOST_UNITS = 8  # of code, that one entry covers


def marshalled(source: str | bytes, path: str, *, columns: bool = True) -> bytes:
    """Without `columns`, a traceback names the line and does not underline a part of it, for a quarter fewer bytes."""
    with warnings.catch_warnings(action="ignore"):  # about the user's escapes, which the trace has shown
        code = compile(source, path, "exec", dont_inherit=True, optimize=0)
    return marshal.dumps(code if columns else without_columns(code), _CODE_VERSION)


def without_columns(code: CodeType) -> CodeType:
    """The same code, with a location table that has only lines. CPython's Objects/locations.md gives the format."""
    table, previous = bytearray(), code.co_firstlineno
    for line, run in groupby(position[0] for position in code.co_positions()):
        for left in range(len(list(run)), 0, -_MOST_UNITS):
            table.append((_NO_LOCATION if line is None else _LINE_ONLY) | min(left, _MOST_UNITS) - 1)
            if line is not None:
                table += _signed_varint(line - previous)
                previous = line
    constants = tuple(without_columns(each) if isinstance(each, CodeType) else each for each in code.co_consts)
    return code.replace(co_linetable=bytes(table), co_consts=constants)


def _signed_varint(number: int) -> bytes:
    rest, digits = abs(number) << 1 | (number < 0), bytearray()
    while rest >= 64:
        digits.append(64 | rest & 63)
        rest >>= 6
    return bytes([*digits, rest])


def pyc(source: bytes, path: str, *, checked: bool, columns: bool = True) -> bytes:
    """A .pyc with no time in it. Python compares a `checked` one with its source, so that an edit takes effect."""
    flags = _HASH_BASED | (_CHECKED if checked else 0)
    return MAGIC_NUMBER + flags.to_bytes(4, "little") + source_hash(source) + marshalled(source, path, columns=columns)
