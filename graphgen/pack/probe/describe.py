"""What a module's names and models are, in words that are equal between two processes."""

from __future__ import annotations

import hashlib
import re
import sys
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

VALUE = "the value "
_OURS = frozenset(("__waiting__", "__builtins__", "__getattr__", "__dir__", "__warningregistry__"))
_ADDRESS = re.compile(r"0x[0-9a-f]+|(?<=:)\d{6,}")
_QUALIFIER = re.compile(r"\b\w+\.")
_LONGEST = 100
_globals_of = vars(ModuleType)["__dict__"].__get__


CULPRITS: dict[str, str] = {}  # the modules in whose own code an error began


def failure(error: BaseException) -> str:
    text, frames, culprit = f"{type(error).__name__}: {error}", error.__traceback__, ""
    while frames:
        names = frames.tb_frame.f_globals
        if "__waiting__" in names and names["__name__"].partition(".")[0] not in sys.stdlib_module_names:
            culprit = names["__name__"]
        frames = frames.tb_next
    if culprit:
        CULPRITS.setdefault(culprit, text)
    return text


def resolve_names(module: Any) -> dict[str, str]:
    """Use each waiting name, as code outside the module would. Gives the error of each that failed."""
    failures, waiting = {}, _namespace(module).get("__waiting__")
    lazy = [name for name, value in _named(module) if type(value).__name__ == "lazy_import"]
    for name in [*lazy, *waiting.names, *waiting.submodules] if waiting else lazy:
        try:
            getattr(module, name)
        except Exception as error:
            failures[name] = failure(error)
    return failures


def names_of(module: Any) -> dict[str, str]:
    if waiting := _namespace(module).get("__waiting__"):
        waiting.take_back()
    return {name: _word(value) for name, value in _named(module) if name not in _OURS}


def _named(module: Any) -> list[tuple[str, Any]]:
    """Without such as `Page[int]`, which pydantic puts in whichever module first asks for it."""
    return [(name, value) for name, value in list(_namespace(module).items()) if str(name).isidentifier()]


def _namespace(module: Any) -> dict[str, Any]:
    return _globals_of(module) if issubclass(type(module), ModuleType) else {}


def _word(value: Any) -> str:
    kind = type(value)
    if value is None or kind in (bool, int, float, str, bytes):
        return f"{VALUE}{ascii(value)[:_LONGEST] if kind is not int else hex(value)}"
    if issubclass(kind, type):
        shown = type.__repr__(value)
        return _QUALIFIER.sub("", shown) if "[" in shown else shown
    if kind in (FunctionType, BuiltinFunctionType):
        return f"function {value.__module__}.{value.__qualname__}"
    if issubclass(kind, ModuleType):
        return f"module {_globals_of(value).get('__name__')}"
    return f"a {kind.__module__}.{kind.__qualname__}"


def schemas_of(name: str) -> dict[str, str]:
    """A digest of the core schema of each model that the module defines, but for those that pydantic has not built."""
    base = getattr(sys.modules.get("pydantic.main"), "BaseModel", None)
    found = {}
    for key, value in _named(sys.modules.get(name)) if base else ():
        if issubclass(type(value), type) and base in value.__mro__[1:] and value.__module__ == name:
            try:
                if value.__pydantic_complete__:
                    text = _ADDRESS.sub("", _canonical(value.__pydantic_core_schema__, {}))
                    found[key] = hashlib.sha256(text.encode(errors="replace")).hexdigest()
            except Exception as error:
                found[key] = f"{type(error).__name__}: {error}"
    return found


def _canonical(schema: Any, known: dict[int, str]) -> str:
    if type(schema) is str:  # a reference has its class's module and address in it
        return _QUALIFIER.sub("", _ADDRESS.sub("", schema)) if _ADDRESS.search(schema) else schema
    if type(schema) not in (dict, list, tuple):
        return _word(schema)
    if id(schema) not in known:
        known[id(schema)] = "..."
        parts = schema.items() if type(schema) is dict else enumerate(schema)
        text = ",".join(f"{key}:{_canonical(part, known)}" for key, part in parts)
        known[id(schema)] = hashlib.sha256(_ADDRESS.sub("", text).encode(errors="replace")).hexdigest()[:16]
    return known[id(schema)]
