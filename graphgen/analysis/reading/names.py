"""From the live objects that a function names to values. None of the program's code is run."""

from __future__ import annotations

import builtins
import enum
import functools
import importlib.util
import inspect
import sys
from collections.abc import Hashable
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType, NoneType
from typing import Any

from graphgen.analysis.reading.values import Foreign, Literal, Live, Vague
from graphgen.analysis.sources import Sources
from graphgen.analysis.usage import API_PACKAGES, Usage, local
from graphgen.diagnostics import Site
from graphgen_runtime.engine.names import END, START

API = "langgraph"
_SCALARS = (str, int, float, bool, NoneType)
_CONTAINERS = (list, tuple, dict, set, frozenset, functools.partial)
_SAME_PACKAGE = {**dict.fromkeys(API_PACKAGES, API), "_io": "builtins", "io": "builtins", "posix": "os", "nt": "os"}
_API_CONSTANTS = {"END": END, "START": START}
_ABSENT = object()


class Names:
    def __init__(self, sources: Sources, usage: Usage) -> None:
        self.sources = sources
        self.usage = usage

    def lift(self, value: Any, site: Site, is_constant: bool = True) -> Hashable:
        # It goes by `type`, since a proxy object may act on any lookup, even that of `isinstance`.
        kind = type(value)
        if kind in _SCALARS or issubclass(kind, enum.Enum):
            return Literal(value, site) if is_constant else Live(id(value), value)
        if kind is MethodType:
            function = self.lift(value.__func__, site)
            return Live((id(value.__func__), id(value.__self__)), value) if isinstance(function, Live) else function
        if issubclass(kind, ModuleType):
            name = object.__getattribute__(value, "__dict__").get("__name__", "")
            return Live(id(value), value) if name in self.sources.modules else _foreign(name, "")
        if kind is FunctionType:  # a wrapper has the name and module of what it wraps, but its own code and globals
            is_own = self.sources.file(value.__code__.co_filename)
            return Live(id(value), value) if is_own else _foreign(value.__globals__.get("__name__"), value.__name__)
        if kind is BuiltinFunctionType:
            return _foreign(value.__module__, value.__name__)
        cls = value if issubclass(kind, type) else kind
        if kind in _CONTAINERS or cls.__module__ in self.sources.modules:
            return Live(id(value), value)
        if cls is kind and inspect.getattr_static(value, "__wrapped__", None) is not None:
            return Vague.ANY
        return _foreign(cls.__module__, cls.__name__, is_instance=cls is kind)

    def outer(self, function: FunctionType, name: str, site: Site) -> Hashable:
        """A name that is not the function's own: a variable around it, a global or a builtin."""
        free = function.__code__.co_freevars
        if name in free and function.__closure__:
            try:
                value = function.__closure__[free.index(name)].cell_contents
            except ValueError:
                return Vague.ANY
            return self._named(value, local(site.file, name), site)
        if name in function.__globals__:
            return self._named(function.__globals__[name], name, site)
        return Foreign("builtins", name) if hasattr(builtins, name) else Vague.ANY

    def attribute(self, owner: Hashable, name: str, site: Site) -> Hashable:
        if isinstance(owner, Foreign):
            if owner.package == API and name in _API_CONSTANTS:
                return Literal(_API_CONSTANTS[name], site)
            return Foreign(owner.package, name)
        if isinstance(owner, Literal) and isinstance(owner.value, enum.Enum) and name in ("value", "name"):
            return self.lift(getattr(owner.value, f"_{name}_"), site)
        if not isinstance(owner, Live):
            return Vague.ANY
        holder = owner.value
        is_class = issubclass(type(holder), type)
        if is_class and issubclass(holder, enum.Enum) and name in holder.__members__:
            return Literal(holder.__members__[name], site)
        found = inspect.getattr_static(holder, name, _ABSENT)
        cls = holder if is_class else type(holder)
        if type(found) is staticmethod:
            found = found.__func__
        elif type(found) is classmethod:
            found = MethodType(found.__func__, cls)
        elif type(found) is FunctionType:
            if not is_class and inspect.getattr_static(cls, name, None) is found:
                found = MethodType(found, holder)
        elif found is _ABSENT or hasattr(type(found), "__get__"):
            return Vague.ANY
        # Some other object's fields are likely to be settings, read from the environment.
        return self._named(found, name, site, is_class or owner.is_self or type(holder) is ModuleType)

    def imported(self, function: FunctionType, module: str, site: Site) -> Hashable:
        """The module of an import statement in a function. The statement is not run."""
        if module.startswith("."):
            try:
                module = importlib.util.resolve_name(module, function.__globals__.get("__package__"))
            except ImportError:
                return Vague.ANY
        return self.lift(sys.modules[module], site) if module in self.sources.modules else _foreign(module, "")

    def _named(self, value: Any, name: str, site: Site, may_be_constant: bool = True) -> Hashable:
        if name.rpartition(":")[2] in self.usage.rebound:
            return Live(id(_ABSENT), _ABSENT)
        return self.lift(value, site, may_be_constant and self.usage.is_constant(name))


def _foreign(module: str | None, name: str, is_instance: bool = False) -> Foreign:
    package = (module or "").partition(".")[0]
    return Foreign(_SAME_PACKAGE.get(package, package), name, is_instance)
