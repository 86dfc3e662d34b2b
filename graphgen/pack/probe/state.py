"""The objects that a module holds and that others could change, and the changes that mean nothing."""

from __future__ import annotations

import re
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from types import FunctionType, MemberDescriptorType, ModuleType
from typing import Any, NamedTuple

Path = tuple[str, ...]  # a module, then the names that lead to an object

_HEAP_TYPE = 1 << 9
_DEEPEST = 5
_WIDEST = 200  # of a container's items, those that are looked into
_ATOMS = frozenset((str, bytes, int, float, bool, complex, type(None), property, re.Pattern))
# What Python, `typing` and pydantic derive from a class, and keep on it.
_DERIVED = re.compile(
    r"__(pydantic_(?!complete)\w+|annotations?\w*|annotate\w*|signature|slotnames|builtins|warningregistry|"
    r"firstlineno|spec|loader|dataclass_\w+|orig_bases|parameters|wrapped)__|_abc_impl|_value2member_map_"
)
# The objects of these modules are types, or ours, or are looked at by `Gauges`.
_PASSED_OVER = frozenset(
    "typing typing_extensions annotationlib pydantic.fields logging "
    "graphgen_pack.store graphgen_pack.start graphgen_pack.waiting".split()
)
_CACHE = re.compile(r"cache|memo(?!r)|intern(?!al)", re.I)
# The standard library's notes on objects that exist. `Gauges` looks at what matters among them.
_NOTES = frozenset(
    "sys.modules sys.path_importer_cache sys.lazy_modules typing._overload_registry typing._cleanups "
    "typing_extensions._overload_registry "
    "threading._dangling threading._active threading._shutdown_locks weakref.finalize "
    "logging._handlers logging._handlerList logging._at_fork_reinit_lock_weakset warnings.onceregistry "
    "warnings._onceregistry tempfile.tempdir tempfile._name_sequence sysconfig._CONFIG_VARS "
    "sysconfig._CONFIG_VARS_INITIALIZED zoneinfo._tzpath.TZPATH".split()
)


class Held(NamedTuple):
    target: Any
    kind: str  # "module", "class", "instance", "slots", "cells", "dict", "items" or "subclasses"

    @property
    def is_namespace(self) -> bool:
        return self.kind in ("module", "class", "instance", "slots")

    @property
    def is_mapping(self) -> bool:
        return self.is_namespace or self.kind == "dict"


def contents(held: Held) -> list[object]:
    """Of a mapping, its keys and then its values. None of the object's own code runs."""
    target, kind = held
    if kind == "items":
        return list(next(base for base in (list, set, deque) if issubclass(type(target), base)).__iter__(target))
    if kind == "subclasses":
        return list(type.__subclasses__(target))
    if kind == "cells":
        return [value for _, value in _cells(target)]
    if kind == "class":
        return [*target, *target.values()]
    mapping = _slots(target) if kind == "slots" else target
    return [*dict.keys(mapping), *dict.values(mapping)]


def walk(name: str, seen: dict[int, object], with_subclasses: bool) -> Iterator[tuple[Path, Held]]:
    """Each object is given once, by the first path that leads to it."""
    if (own := _own_dict(sys.modules.get(name))) is None:
        return
    if id(own) not in seen:
        seen[id(own)] = own
        yield (name,), Held(own, "module")
    pending = deque[tuple[Path, Any]](((name, key), value) for key, value in list(own.items()) if id(value) not in seen)
    while pending:
        path, value = pending.popleft()
        kind = type(value)
        if kind in _ATOMS or id(value) in seen or issubclass(kind, ModuleType) or str(kind.__module__) in _PASSED_OVER:
            continue
        seen[id(value)] = value
        if _DERIVED.fullmatch(path[-1]) or ".".join(path) in _NOTES:
            continue
        parts: list[tuple[object, object]] = []
        for held, inner in _opened(value, with_subclasses):
            if held:
                yield (path if held.kind not in ("subclasses", "cells") else (*path, f"<{held.kind}>")), held
            parts += inner
        if len(path) <= _DEEPEST:
            pending += (((*path, key if type(key) is str else "[]"), part) for key, part in parts)


def _opened(value: Any, with_subclasses: bool) -> Iterator[tuple[Held | None, Any]]:
    """The ways in which an object can change, each with what it then holds."""
    kind = type(value)
    if issubclass(kind, type):
        if not type.__dict__["__flags__"].__get__(value) & _HEAP_TYPE:  # it is native, and cannot be changed
            return
        namespace = type.__dict__["__dict__"].__get__(value)
        yield Held(namespace, "class"), list(namespace.items())
        if with_subclasses:
            yield Held(value, "subclasses"), ()
        return
    if kind is FunctionType:
        if value.__closure__:
            yield Held(value, "cells"), _cells(value)
        yield None, [("<default>", each) for each in value.__defaults__ or ()]
        if not value.__dict__:
            return
    elif kind in (staticmethod, classmethod):
        yield None, [("__func__", value.__func__)]
        return
    elif issubclass(kind, dict):
        yield Held(value, "dict"), list(islice(dict.items(value), _WIDEST))
    elif issubclass(kind, list | set | deque):
        held = Held(value, "items")
        yield held, [(None, each) for each in contents(held)[:_WIDEST]]
    elif issubclass(kind, tuple):
        yield None, [(None, each) for each in islice(tuple.__iter__(value), _WIDEST)]
    elif any(vars(base).get("__slots__") for base in kind.__mro__):
        yield Held(value, "slots"), list(_slots(value).items())
    if (own := _own_dict(value)) is not None:
        yield Held(own, "instance"), list(own.items())


def _own_dict(value: object) -> dict[str, Any] | None:
    with suppress(Exception):
        if type(own := object.__getattribute__(value, "__dict__")) is dict:
            return own
    return None


def _slots(value: object) -> dict[str, object]:
    found = {}
    for base in type(value).__mro__:
        for name, slot in vars(base).items() if "__slots__" in vars(base) else ():
            if type(slot) is MemberDescriptorType:
                with suppress(AttributeError):
                    found[name] = slot.__get__(value)
    return found


def _cells(function: FunctionType) -> list[tuple[str, object]]:
    found = []
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=False):
        with suppress(ValueError):
            found.append((name, cell.cell_contents))
    return found


def is_cache(path: Path) -> bool:
    return any(map(_CACHE.search, path[1:]))


def is_bookkeeping(path: Path, held: Held, key: object, value: object, *, is_new: bool) -> bool:
    """Whether a change to an attribute is one that is made again on demand."""
    if type(key) is not str:
        return False
    if _DERIVED.fullmatch(key) or ".".join((*path, key)) in _NOTES:
        return True
    if key == "__module__" and f"{path[0]}.".startswith(f"{value}."):  # its package exports it
        return True
    if path[0].partition(".")[0] in sys.stdlib_module_names and (_CACHE.search(key) or type(value) is re.Pattern):
        return True
    if held.kind != "module":
        return False
    if path[0].partition(".")[0] == "graphgen_runtime" and issubclass(type(value), ModuleType):  # as `langgraph`
        return True
    return f"{path[0]}.{key}" in sys.modules or (is_new and _is_on_demand(held.target, key))


def _is_on_demand(namespace: dict[str, Any], key: str) -> bool:
    """Whether the module's own `__getattr__` has stored this answer."""
    with suppress(Exception):
        return "__getattr__" in namespace and namespace["__getattr__"](key) is namespace[key]
    return False
