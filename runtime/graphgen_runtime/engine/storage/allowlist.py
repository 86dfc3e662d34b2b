"""Which classes stored bytes may name. The bytes never choose what is imported or called."""

import os
import sys
from collections.abc import Iterable
from enum import Enum
from functools import cache
from typing import Annotated, Any, get_args, get_origin, get_type_hints

from graphgen_runtime.engine.storage import format as ext

TypeName = tuple[str, str]

# (extension code, module in the stored bytes, class names)
_VALUE_TYPES = (
    (ext.EXT_ONE_ARGUMENT, "builtins", "set frozenset"),
    (ext.EXT_ONE_ARGUMENT, "collections", "deque"),
    (ext.EXT_ONE_ARGUMENT, "decimal", "Decimal"),
    (ext.EXT_ONE_ARGUMENT, "uuid", "UUID"),
    (ext.EXT_ONE_ARGUMENT, "zoneinfo", "ZoneInfo"),
    (ext.EXT_ONE_ARGUMENT, "ipaddress", "IPv4Address IPv4Interface IPv4Network IPv6Address IPv6Interface IPv6Network"),
    (ext.EXT_ONE_ARGUMENT, "pydantic.types", "SecretStr SecretBytes"),
    (ext.EXT_ONE_ARGUMENT, "pydantic.v1.types", "SecretStr SecretBytes"),
    (ext.EXT_ARGUMENTS, "datetime", "date timedelta timezone"),
    (ext.EXT_KEYWORDS, "datetime", "time"),
    (ext.EXT_METHOD, "datetime", "datetime"),
    (ext.EXT_ARGUMENTS, "pathlib", "Path PosixPath WindowsPath"),
    (ext.EXT_ARGUMENTS, "pathlib._local", "Path PosixPath WindowsPath"),
    (ext.EXT_ARGUMENTS, "re", "compile"),
    (ext.EXT_ARGUMENTS, "langgraph.types", "Send"),
    (ext.EXT_KEYWORDS, "langgraph.types", "Command Interrupt Overwrite TimeoutPolicy"),
    (ext.EXT_KEYWORDS, "langgraph.types", "GraphOutput PregelTask StateSnapshot StateUpdate"),
    (ext.EXT_KEYWORDS, "langgraph.errors", "NodeError"),
    (ext.EXT_KEYWORDS, "langgraph.store.base", "GetOp PutOp SearchOp ListNamespacesOp MatchCondition"),
    (ext.EXT_PYDANTIC_V1, "langgraph.store.base", "Item SearchItem"),
    (ext.EXT_PYDANTIC_V2, "langchain_core.documents.base", "Document"),
    (ext.EXT_PYDANTIC_V2, "langchain_core.messages.modifier", "RemoveMessage"),
    *(
        (ext.EXT_PYDANTIC_V2, f"langchain_core.messages.{kind.lower()}", f"{kind}Message {kind}MessageChunk")
        for kind in ("AI", "Base", "Chat", "Function", "Human", "System", "Tool")
    ),
)
VALUE_TYPES = {(module, name): code for code, module, names in _VALUE_TYPES for name in names.split()}
_HOMES = {
    "langgraph.types": "graphgen_runtime.types",
    "langgraph.errors": "graphgen_runtime.errors",
    "langgraph.store.base": "graphgen_runtime.store.base",
    "pathlib._local": "pathlib",
}


def strict_msgpack() -> bool:
    """Whether only the fixed value types and listed classes are rebuilt."""
    return os.environ.get("LANGGRAPH_STRICT_MSGPACK", "").lower() in ("1", "true", "yes")


def import_class(module: str, name: str) -> Any:
    """Import a name that is on a list. None if it is not installed or no longer exists."""
    try:
        return getattr(__import__(module, fromlist=["__name__"]), name, None)
    except ImportError:
        return None


@cache
def value_type(module: str, name: str) -> Any:
    """The class for a key of `VALUE_TYPES`."""
    return import_class(_HOMES.get(module, module), name)


def loaded_data_class(module: str, name: str) -> type | None:
    """The model, dataclass, enum or named tuple of that name, if the program has imported it already."""
    # Not getattr: a module's `__getattr__` may import.
    found = getattr(sys.modules.get(module), "__dict__", {}).get(name)
    return found if is_data_class(found) else None


def is_data_class(cls: Any) -> bool:
    if not isinstance(cls, type):
        return False
    if hasattr(cls, "__dataclass_fields__") or (issubclass(cls, tuple) and hasattr(cls, "_fields")):
        return True
    models = (getattr(sys.modules.get(module), "BaseModel", ()) for module in ("pydantic.main", "pydantic.v1.main"))
    return issubclass(cls, (Enum, *models))


def type_names(entries: Iterable[Any]) -> frozenset[TypeName]:
    """The names of a user's list of classes and `(module, name)` tuples."""
    names = set()
    for entry in entries:
        if isinstance(entry, type):
            names.add((entry.__module__, entry.__name__))
        elif isinstance(entry, (tuple, list)) and entry and all(isinstance(part, str) for part in entry):
            names.add((".".join(entry[:-1]), entry[-1]))
        else:
            raise TypeError(f"An allowlist holds classes and (module, class name) tuples, not {entry!r}")
    return frozenset(names)


def allowlist_for(types: Iterable[Any]) -> set[TypeName]:
    """The models, dataclasses, enums and named tuples that these schemas and annotations name, at any depth."""
    seen: dict[int, Any] = {}
    waiting = list(types)
    while waiting:
        annotation = waiting.pop()
        if id(annotation) not in seen:
            seen[id(annotation)] = annotation
            waiting += _named_by(annotation)
    return {(cls.__module__, cls.__name__) for cls in seen.values() if is_data_class(cls)}


def _named_by(annotation: Any) -> Iterable[Any]:
    origin = get_origin(annotation)
    if origin is not None:
        return get_args(annotation)[:1] if origin is Annotated else (origin, *get_args(annotation))
    if isinstance(annotation, list):  # the parameters of a Callable
        return annotation
    if isinstance(annotation, Enum):  # in a Literal
        return [type(annotation)]
    if is_data_class(annotation) or (isinstance(annotation, type) and hasattr(annotation, "__required_keys__")):
        return _field_types(annotation)
    # A NewType, a `type` statement or a TypeVar
    return [getattr(annotation, link, None) for link in ("__supertype__", "__value__", "__bound__")]


def _field_types(cls: type) -> Iterable[Any]:
    # Fields are resolved one by one, so that a name imported only for type checkers does not hide the others.
    for base in cls.__mro__:
        if not base.__module__.startswith("pydantic."):
            for annotation in getattr(base, "__annotations__", {}).values():
                holder = type("Field", (), {"__annotations__": {"field": annotation}, "__module__": base.__module__})
                try:
                    yield get_type_hints(holder, localns={**vars(base), base.__name__: base})["field"]
                except (NameError, AttributeError, TypeError):
                    yield annotation
    yield from (field.annotation for field in getattr(cls, "__pydantic_fields__", {}).values())
