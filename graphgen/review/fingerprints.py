"""A live function or option as text that is the same in every process, so that two versions can be compared."""

from __future__ import annotations

import dataclasses
import enum
import hashlib
from datetime import timedelta
from functools import cache, partial
from types import CodeType, NoneType
from typing import Any

from graphgen.analysis.code import function_of
from graphgen.review.outline import Function, Option, printable

_DEEPEST = 6
_LONGEST_SHOWN = 120


def describe(action: Any) -> Function:
    function = function_of(action)
    if function is None or function.__name__ == "__call__":
        return Function(name=getattr(action, "__name__", None) or type(action).__name__)
    return Function(name=function.__name__, digest=_code_digest(function.__code__))


def describe_option(name: str, value: Any) -> Option:
    shown = _spelled(value, _DEEPEST, is_shown=True)
    digest = _digest(_spelled(value, _DEEPEST, is_shown=False))
    return Option(name=name, shown=printable(shown) if len(shown) <= _LONGEST_SHOWN else "...", digest=digest)


def _spelled(value: Any, depth: int, is_shown: bool) -> str:
    """A text may be a secret, and a report ends up in pull requests, so none is shown."""
    inner, kind = partial(_spelled, depth=depth - 1, is_shown=is_shown), type(value).__name__
    if isinstance(value, (NoneType, int, float, timedelta, enum.Enum)):
        return str(value)
    if not depth or (is_shown and isinstance(value, (str, bytes, dict))):
        return "..."
    if isinstance(value, (str, bytes)):
        return ascii(value)
    if (fields := _given_fields(value)) is not None:
        return f"{kind}({', '.join(f'{name}={inner(each)}' for name, each in fields.items())})"
    if isinstance(value, (list, tuple)):
        return f"[{', '.join(map(inner, value))}]"
    if isinstance(value, (dict, set, frozenset)):
        return f"{{{', '.join(sorted(map(inner, value.items() if isinstance(value, dict) else value)))}}}"
    if callable(value):
        function = describe(value)
        return str(function) if is_shown else function.digest or function.name
    return kind


def _given_fields(value: Any) -> dict[str, Any] | None:
    """Those of a dataclass or a named tuple that are not at their defaults."""
    if dataclasses.is_dataclass(type(value)):
        defaults = {field.name: field.default for field in dataclasses.fields(value)}
    elif isinstance(value, tuple) and hasattr(value, "_field_defaults"):
        defaults = dict.fromkeys(value._fields, dataclasses.MISSING) | value._field_defaults  # type: ignore[attr-defined]
    else:
        return None
    fields = ((name, getattr(value, name, default), default) for name, default in defaults.items())
    return {name: each for name, each, default in fields if default is dataclasses.MISSING or default != each}


@cache
def _code_digest(code: CodeType) -> str:
    def constant(each: Any) -> Any:
        if isinstance(each, CodeType):
            return _code_digest(each)
        return sorted(map(repr, each)) if type(each) is frozenset else each

    return _digest(ascii((code.co_code, code.co_names, *map(constant, code.co_consts))))


def _digest(text: str) -> str:
    return hashlib.sha256(ascii(text).encode()).hexdigest()[:16]
