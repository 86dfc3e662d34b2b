"""msgpack to values, under the loading rules of docs/stored-format.md."""

import re
from collections.abc import Callable
from enum import Enum
from functools import lru_cache
from typing import Any

from msgpack import OutOfData, Timestamp, Unpacker, unpackb

from graphgen_runtime.checkpoint.serde.types import _DeltaSnapshot
from graphgen_runtime.engine.storage import format as ext
from graphgen_runtime.engine.storage.allowlist import (
    VALUE_TYPES,
    TypeName,
    import_class,
    loaded_data_class,
    value_type,
)
from graphgen_runtime.engine.storage.format import MAX_BYTES, MAX_TYPED_DEPTH, SHALLOW, StoredDataError
from graphgen_runtime.engine.storage.messages import EVERYDAY_MESSAGES, message_builder

# None allows every data class that the program has imported.
Allowed = frozenset[TypeName] | None

# msgpack decodes extension -1 without asking. These byte pairs are all the ways in which one can begin.
_TIMESTAMP_MARKS = (b"\xd6\xff", b"\xd7\xff", b"\x04\xff", b"\x08\xff", b"\x0c\xff")
_message_builders: dict[TypeName, Callable[[Any], Any]] = {}


def unpack(data: bytes, allowed: Allowed) -> Any:
    if len(data) > MAX_BYTES:
        raise StoredDataError(f"it has {len(data):,} bytes, and the limit is {MAX_BYTES:,}")
    try:
        if data and (data[0] < 0x80 or 0xA0 <= data[0] < 0xC7):  # a small number, short text or the like
            return unpackb(data)
        if 0xFF not in data or not any(mark in data for mark in _TIMESTAMP_MARKS):
            try:
                return unpackb(data, ext_hook=_Reader(allowed).typed, strict_map_key=False)
            except TypeError:
                pass  # a tuple is a dict's key, and was read as a list
        return _Reader(allowed, careful=True).payload(data)
    except StoredDataError:
        raise
    except (ValueError, TypeError, OverflowError, RecursionError, OutOfData) as error:
        raise StoredDataError(f"its bytes are damaged, cut off or nested too deeply ({error!r})") from error


class _Reader:
    __slots__ = ("allowed", "careful", "depth")

    def __init__(self, allowed: Allowed, careful: bool = False) -> None:
        self.allowed, self.careful, self.depth = allowed, careful, 0

    def payload(self, data: bytes) -> Any:
        depth = self.depth
        self.depth = depth + 1
        if depth <= SHALLOW and not self.careful:
            value = unpackb(data, ext_hook=self.typed, strict_map_key=False)
        elif depth <= MAX_TYPED_DEPTH:
            value = self._from_heap(data)
        else:
            raise StoredDataError(f"it nests more than {MAX_TYPED_DEPTH} objects deep")
        self.depth = depth
        return value

    def _from_heap(self, data: bytes) -> Any:
        """Each call of `unpackb` takes 40 KB of the C stack. An Unpacker keeps that state on the heap."""
        hooks: dict[str, Any] = {"list_hook": _list, "object_pairs_hook": _dict} if self.careful else {}
        unpacker = Unpacker(ext_hook=self.typed, strict_map_key=False, max_buffer_size=len(data) or 1, **hooks)
        unpacker.feed(data)
        (value,) = _list([unpacker.unpack()])
        if unpacker.tell() != len(data):
            raise StoredDataError("it has bytes left over after its value")
        return value

    def typed(self, code: int, data: bytes) -> Any:
        if not ext.EXT_ONE_ARGUMENT <= code <= ext.EXT_PYDANTIC_V2:
            return self._unnamed(code, data)
        parts = self.payload(data)
        if type(parts) is not list or len(parts) < 3 or type(parts[0]) is not str or type(parts[1]) is not str:
            raise StoredDataError("a typed value does not have the form [module, name, data]")
        module, name, fields = parts[0], parts[1], parts[2]
        if code == ext.EXT_PYDANTIC_V2 and (build := _message_builders.get((module, name))):
            if (message := build(fields)) is not None:
                return message
        if code == ext.EXT_METHOD and (module, name, *parts[3:]) != ("datetime", "datetime", "fromisoformat"):
            return _left_plain(module, name, fields, "loading it would call a method that the stored data names")
        return rebuild(code, module, name, fields, self.allowed)

    def _unnamed(self, code: int, data: bytes) -> Any:
        if code == ext.EXT_DELTA_SNAPSHOT:
            return _DeltaSnapshot(self.payload(data))
        if code == ext.EXT_NUMPY_ARRAY:
            dtype, shape, order, buffer = self.payload(data)
            if type(dtype) is not str or not re.fullmatch(r"[<>|][a-zA-Z]\d+(\[\w+\])?", dtype):
                raise StoredDataError(f"a stored numpy array has the unknown dtype {dtype!r}")
            if (frombuffer := import_class("numpy", "frombuffer")) is None:
                raise StoredDataError("it holds a numpy array, and numpy is not installed (pip install numpy)")
            return frombuffer(buffer, dtype=dtype).reshape(shape, order=order)
        if code == ext.EXT_TRANSCRIPT:
            raise StoredDataError("it points into a LangGraph 1.3 transcript, which graphgen does not read")
        raise StoredDataError(f"it has the unknown extension code {code}")


def _list(items: list[Any]) -> list[Any]:
    if Timestamp in map(type, items):
        raise StoredDataError("it has the unknown extension code -1")
    return items


def _dict(pairs: Any) -> dict[Any, Any]:
    result = {_hashable(key): value for key, value in pairs}
    _list([*result, *result.values()])
    return result


def _hashable(value: Any) -> Any:
    """A set member, dict key or enum value with its tuples back: it cannot have held a list."""
    if type(value) is list:
        return tuple(map(_hashable, value))
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(map(_hashable, value))
    if hasattr(value, "__dataclass_fields__") and type(value).__hash__ not in (None, object.__hash__):
        for name, field in value.__dataclass_fields__.items():
            is_hashed = field.compare if field.hash is None else field.hash
            if is_hashed and (old := getattr(value, name, None)) is not (new := _hashable(old)):
                object.__setattr__(value, name, new)
    return value


def rebuild(code: int, module: str, name: str, fields: Any, allowed: Allowed) -> Any:
    """The value that a stored class name and its data stand for, or the data itself if the class is not allowed."""
    key = (module, name)
    is_fixed = key in VALUE_TYPES
    if not isinstance(fields, _DATA_OF[code]) or (is_fixed and not _fits(code, VALUE_TYPES[key])):
        raise StoredDataError(f"a stored {module}.{name} does not have that type's form")
    if is_fixed:
        cls = value_type(module, name)
    elif allowed is None:
        cls = loaded_data_class(module, name)
    elif key in allowed:
        cls = import_class(module, name)
        if cls is not None and not isinstance(cls, type):
            raise StoredDataError(f"{module}.{name} is on the allowlist but is not a class, so it is not called")
    else:
        cls = None
    if cls is None:
        remedy = f"if it exists, allow it with JsonPlusSerializer(allowed_msgpack_modules=[{key!r}])"
        return _left_plain(module, name, fields, f"the class is missing or not allowed; {remedy}")
    if key in EVERYDAY_MESSAGES:
        _message_builders[key] = message_builder(cls)
    try:
        return _construct(code, cls, fields)
    except Exception as error:
        # A user's class may have changed since the value was stored, and a set's members may have stayed plain.
        if is_fixed and not (cls in (set, frozenset) and type(fields) is list):
            raise StoredDataError(f"a stored {module}.{name} cannot be rebuilt ({error!r})") from error
        return _left_plain(module, name, fields, f"rebuilding it raised {type(error).__name__}")


_DATA_OF: dict[int, type] = {
    ext.EXT_ONE_ARGUMENT: object,
    ext.EXT_ARGUMENTS: list,
    ext.EXT_KEYWORDS: dict,
    ext.EXT_METHOD: str,
    ext.EXT_PYDANTIC_V1: object,  # a root model dumps as its root
    ext.EXT_PYDANTIC_V2: object,
}


def _fits(code: int, expected: int) -> bool:
    # Early releases stored models as pydantic 1 models, or by their keywords.
    return code == expected or (expected >= ext.EXT_PYDANTIC_V1 and code in (ext.EXT_PYDANTIC_V1, ext.EXT_KEYWORDS))


def _construct(code: int, cls: Any, fields: Any) -> Any:
    if code == ext.EXT_KEYWORDS:
        return cls(**fields)
    if code == ext.EXT_METHOD:
        return cls.fromisoformat(fields)
    if code == ext.EXT_ARGUMENTS:
        if len(fields) == 3 and "timeout" in getattr(cls, "__slots__", ()):  # a Send
            return cls(fields[0], fields[1], timeout=fields[2])
        return cls(*fields)
    if code == ext.EXT_ONE_ARGUMENT:
        try:
            return cls(fields)
        except (TypeError, ValueError):
            if not issubclass(cls, (set, frozenset, Enum)):
                raise
            return cls(_hashable(fields))
    try:
        return cls(**fields)
    except Exception:  # a model that was changed after validation, or whose fields have aliases
        return (cls.model_construct if hasattr(cls, "model_construct") else cls.construct)(**fields)


def _left_plain(module: str, name: str, fields: Any, reason: str) -> Any:
    warn_once(f"A stored {module}.{name} was loaded as plain data: {reason}")
    return fields


@lru_cache(maxsize=1024)
def warn_once(message: str) -> None:
    import logging

    logging.getLogger("langgraph.checkpoint.serde.jsonplus").warning("%s", message)
