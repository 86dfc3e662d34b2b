"""Which functions and classes of the loaded libraries may build a graph, so that a call the trace missed is named."""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

from graphgen_runtime.graph.state import StateGraph

_OURS = ("graphgen", "graphgen_runtime")


def subclass_names(base: type[StateGraph] = StateGraph) -> Iterator[str]:
    for subclass in base.__subclasses__():
        if subclass.__name__ != StateGraph.__name__:
            yield subclass.__name__
        yield from subclass_names(subclass)


def library_makers(libraries: frozenset[str]) -> frozenset[tuple[str, str]]:
    """(top-level package, name) of each one whose code names `StateGraph`, or names another such one."""
    holders: defaultdict[int, list[tuple[str, dict[str, Any]]]] = defaultdict(list)
    for module in list(sys.modules.values()):
        namespace = vars(module) if type(module) is ModuleType else {}
        top = namespace.get("__name__", "").partition(".")[0]
        if top in libraries and top not in sys.stdlib_module_names and top not in _OURS:
            for name, value in list(namespace.items()):
                if type(value) is FunctionType or issubclass(type(value), type):
                    holders[id(value)].append((name, namespace))

    found: set[tuple[str, str]] = set()
    makers: list[Any] = [StateGraph, *StateGraph.__subclasses__()]
    for maker in makers:  # it grows as their users are found
        for name, namespace in holders.pop(id(maker), ()):
            found.add((namespace["__name__"].partition(".")[0], name))
            makers += [value for value in list(namespace.values()) if _names(value, name, namespace)]
    return frozenset(found)


def _names(value: Any, name: str, namespace: dict[str, Any]) -> bool:
    """Whether a function, or a method of a class, uses that global of the module."""
    members = vars(value).values() if issubclass(type(value), type) else [value]
    for function in members:
        while type(function) in (FunctionType, staticmethod, classmethod):
            if type(function) is FunctionType and function.__globals__ is namespace:
                if name in _globals_of(function.__code__):
                    return True
            function = getattr(function, "__wrapped__", None)
    return False


def _globals_of(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _globals_of(inner)
