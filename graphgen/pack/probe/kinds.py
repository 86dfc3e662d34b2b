"""What each global of a module is, as far as that bears on whether a definition which reads it can wait."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from types import BuiltinFunctionType, FunctionType, GenericAlias, ModuleType, UnionType
from typing import Any

TOOL = "tool"  # a function, class or module that declares types, and does nothing else
CLASS = "class"  # one that is made by such tools alone
TYPE = "type"  # such as a union
FIXED = "fixed"  # any other function, class or module, or a value that cannot change

_TOOLS = frozenset(
    "abc annotated_types contextlib dataclasses enum functools pydantic pydantic_core typing typing_extensions".split()
)
_HOOKS = frozenset(("__init_subclass__", "__pydantic_init_subclass__", "__pydantic_on_complete__"))
_CONSTANTS = (str, bytes, int, float, bool, type(None))


def kinds_of(name: str) -> dict[str, str]:
    module = sys.modules.get(name)
    named = list(vars(module).items()) if type(module) is ModuleType else []
    return {key: kind for key, value in named if type(key) is str and (kind := _kind(value, name))}


def _kind(value: Any, module: str) -> str:
    kind = type(value)
    if kind in _CONSTANTS:
        return FIXED
    if issubclass(kind, ModuleType):
        return TOOL if kind is ModuleType and _is_tool(vars(value).get("__name__")) else FIXED
    if kind in (FunctionType, BuiltinFunctionType):
        return TOOL if _is_tool(value.__module__) and value.__module__ != module else FIXED
    if kind in (GenericAlias, UnionType):
        return TYPE
    if not issubclass(kind, type):
        return TYPE if kind.__module__ in ("typing", "typing_extensions") else ""
    if _is_tool(home := vars(value).get("__module__")) and home != module:
        return TOOL
    if not all(each == "builtins" or (_is_tool(each) and each != module) for each in _makers(value)):
        return FIXED
    return CLASS


def _makers(cls: type) -> Iterator[object]:
    """The modules whose code runs when such a class is made."""
    yield type(cls).__module__
    for base in cls.__mro__:
        if not _HOOKS.isdisjoint(vars(base)):
            yield base.__module__


def _is_tool(module: object) -> bool:
    return type(module) is str and module.partition(".")[0] in _TOOLS
