"""Which classes stored bytes may name. The bytes never choose what is imported or called."""

import os
import sys
from collections.abc import Iterable
from enum import Enum
from functools import cache
from typing import Annotated, Any, get_args, get_origin, get_type_hints

from graphgen_runtime.engine.storage import format as ext

TypeName = tuple[str, str]
Allowed = frozenset[TypeName] | None  # None allows every data class that the program has imported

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


def allowed_class(module: str, path: str, allowed: Allowed) -> Any:
    """The class of that name, which has dots if it is nested in others. None if it is missing or not allowed."""
    outermost, *inner = (path,) if "[" in path else path.split(".")
    if allowed is None:
        # Not getattr: a module's `__getattr__` may import.
        found = getattr(sys.modules.get(module), "__dict__", {}).get(outermost)
    else:
        found = import_class(module, outermost) if (module, path) in allowed else None
    for name in inner:
        found = vars(found).get(name) if isinstance(found, type) else None
    if allowed is None:
        return found if is_data_class(found) else None
    if found is not None and not isinstance(found, type):
        raise ext.StoredDataError(f"{module}.{path} is on the allowlist but is not a class, so it is not called")
    return found


def path_to(cls: type) -> str | None:
    """The dotted name under which its module holds a class. One that a call made may be held under any name."""
    members = getattr(sys.modules.get(cls.__module__), "__dict__", {})
    if members.get(cls.__name__) is cls:
        return cls.__name__
    waiting, seen = [("", members)], set()
    for prefix, members in waiting:
        for name, member in list(members.items()):
            if member is cls:
                return prefix + name
            if issubclass(type(member), type) and member.__module__ == cls.__module__ and id(member) not in seen:
                seen.add(id(member))
                waiting.append((f"{prefix}{name}.", vars(member)))
    # A class that was defined again, as in a notebook, loads as its new self.
    return None if "<locals>" in cls.__qualname__ or cls.__name__ not in waiting[0][1] else cls.__name__


def generic_parts(cls: Any) -> tuple[Any, tuple[Any, ...]]:
    """`Page` and `(int,)` for the pydantic model `Page[int]`. Any other class is its own origin."""
    if (generic := getattr(cls, "__pydantic_generic_metadata__", None)) and generic["origin"]:
        return generic["origin"], generic["args"]
    assigned = getattr(sys.modules.get("pydantic.v1.generics"), "_assigned_parameters", {})
    if isinstance(cls, type) and cls in assigned:
        return cls.__bases__[0], tuple(assigned[cls].values())
    return cls, ()


def _names_of(cls: type) -> set[TypeName]:
    origin = generic_parts(cls)[0]
    return {(cls.__module__, cls.__name__), (origin.__module__, path_to(origin) or origin.__name__)}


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
            names |= _names_of(entry)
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
    return {name for cls in seen.values() if is_data_class(cls) for name in _names_of(cls)}


def _named_by(annotation: Any) -> Iterable[Any]:
    origin = get_origin(annotation)
    if origin is not None:
        return get_args(annotation)[:1] if origin is Annotated else (origin, *get_args(annotation))
    if isinstance(annotation, list):  # the parameters of a Callable
        return annotation
    if isinstance(annotation, Enum):  # in a Literal
        return [type(annotation)]
    if is_data_class(annotation) or (isinstance(annotation, type) and hasattr(annotation, "__required_keys__")):
        return (*_field_types(annotation), *generic_parts(annotation)[1])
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
