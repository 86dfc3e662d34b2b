"""The default serializer: values to msgpack in LangGraph's bytes, and back under the rules of docs/stored-format.md."""

import re
from collections.abc import Callable, Iterable, Iterator
from enum import Enum
from functools import lru_cache
from operator import attrgetter, methodcaller
from typing import Any, Literal, Self

from graphgen_runtime.checkpoint.serde.base import SerializerProtocol
from graphgen_runtime.checkpoint.serde.types import _DeltaSnapshot
from graphgen_runtime.engine.names import MISSING
from graphgen_runtime.engine.storage import format as ext
from graphgen_runtime.engine.storage.allowlist import (
    VALUE_TYPES,
    Allowed,
    TypeName,
    allowed_class,
    import_class,
    is_data_class,
    strict_msgpack,
    type_names,
    value_type,
)
from graphgen_runtime.engine.storage.format import (
    EXT_KEYWORDS,
    MAX_BYTES,
    MAX_TYPED_DEPTH,
    SHALLOW,
    StoredDataError,
    UnknownFormatError,
    warn_of_loss,
    warn_once,
)
from graphgen_runtime.engine.storage.records import stock

try:
    from msgpack import ExtType, OutOfData, Packer, Timestamp, Unpacker, packb, unpackb
except ModuleNotFoundError as missing:
    missing.add_note("Savers and caches store values with msgpack. Install it: pip install msgpack")
    raise

# Writing

# An encoder gives what stands for a value: plain data or an ExtType.
Encoder = Callable[["Writer", Any], Any]
Notes = dict[str, Any]  # see the package `notes`

_LARGEST_BUFFER_KEPT = 2**20
_TIME_FIELDS = ("hour", "minute", "second", "microsecond", "tzinfo", "fold")
_new_tuple = tuple.__new__  # for ExtType, whose constructor's checks cost as much as packing a message
# Threads can share the C packer for a value that never calls back into Python.
pack_scalar = packb if Packer.__module__ == "msgpack.fallback" else Packer().pack


class Writer:
    """Packs one value at a time. A typed value's payload is msgpack too, so it takes another Writer."""

    __slots__ = ("pack", "pack_plain", "depth", "possible_keys")

    def __init__(self) -> None:
        self.pack = Packer(default=self._stand_in, strict_types=True, unicode_errors="replace").pack
        self.pack_plain = Packer(strict_types=True).pack
        self.depth = 0
        self.possible_keys: dict[ExtType, Any] = {}

    def _stand_in(self, value: Any) -> Any:
        cls: Any = type(value)
        return _encoder_for(cls)(self, value)

    def whole(self, value: Any) -> bytes:
        # msgpack writes one more level of nesting than it reads. The list around the value uses that level up.
        data: bytes = self.pack([value])[1:]
        return self.with_plain_keys(data) if self.possible_keys else data

    def typed(self, code: int, payload: Any, value: Any, notes: Notes | None = None) -> ExtType:
        if self.depth >= MAX_TYPED_DEPTH:
            raise TypeError(f"Cannot store a value that contains itself or nests over {MAX_TYPED_DEPTH} objects deep")
        if notes:
            payload = [*payload, _pack_notes(notes, self.depth + 1, type(value))]
        packed = _new_tuple(ExtType, (code, pack(payload, self.depth + 1)))
        if type(value).__hash__ is not None:
            self.possible_keys[packed] = value
        return packed

    def with_plain_keys(self, data: bytes) -> bytes:
        """The format has no typed dict keys, and a Packer does not say whether it is packing a key."""
        originals, self.possible_keys = self.possible_keys, {}
        try:
            unpackb(data, ext_hook=lambda code, payload: None)
            return data
        except ValueError:  # some key is not text
            pass

        def rekey(pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
            for key, _ in pairs if self.depth == 0 else ():  # deeper down, a model may convert them back
                if type(key) is ExtType:
                    warn_of_loss(type(originals[key]), "as a dict's key, it loads as text or as its value.")
            return {_plain_key(key, originals): value for key, value in pairs}

        return self.pack(unpackb(data, strict_map_key=False, object_pairs_hook=rekey))


class DeepWriter(Writer):
    """Packs in two passes, with the typed parts in between, so that no packer runs inside another."""

    __slots__ = ("parts", "packed_parts")

    def pack_in_turns(self, value: Any) -> bytes:
        self.parts: list[tuple[int, Any, Any, Notes | None]] = []
        self.packed_parts: Iterator[ExtType] | None = None
        data = self.pack(value)
        self.packed_parts = iter([Writer.typed(self, *part) for part in self.parts])
        return self.pack(value) if self.parts else data

    def typed(self, code: int, payload: Any, value: Any, notes: Notes | None = None) -> Any:
        part = code, payload, value, notes
        return self.parts.append(part) if self.packed_parts is None else next(self.packed_parts)


_idle: list[Writer] = []
_recent: Any = None  # see `messages.recent`; it is loaded with the first message


def pack(value: Any, depth: int = 0) -> bytes:
    if depth > SHALLOW:
        deep = DeepWriter()
        deep.depth = depth
        return within_limit(deep.with_plain_keys(deep.pack_in_turns([value])[1:]))
    try:
        writer = _idle.pop()
    except IndexError:
        writer = Writer()
    writer.depth = depth
    data: bytes = _recent.pack(value, writer.whole, writer.pack_plain) if _recent and not depth else writer.whole(value)
    if len(data) < _LARGEST_BUFFER_KEPT:
        _idle.append(writer)
        return data
    return within_limit(data)


def _pack_notes(notes: Notes, depth: int, cls: type) -> bytes:
    try:
        return pack(notes, depth)
    except (TypeError, ValueError, OverflowError, AttributeError):
        if "fields" not in notes:
            raise
        warn_of_loss(cls, "it holds objects that can be stored only as the dicts in its dump.")
        return pack({**notes, "fields": {}}, depth)


def within_limit(data: Any) -> Any:
    if len(data) > MAX_BYTES:
        raise TypeError(f"Cannot store a value of {len(data):,} bytes: the limit is {MAX_BYTES:,}")
    return data


def _plain_key(key: Any, originals: dict[ExtType, Any]) -> Any:
    if type(key) is ExtType:
        key = originals[key]
    while isinstance(key, Enum):
        key = key.value
    if type(key) in (list, tuple):
        return tuple(_plain_key(part, originals) for part in key)
    if key is None or isinstance(key, (str, int, float, bytes)):
        return key
    families = _families(type(key))
    if "uuid.UUID" in families:
        return str(key)
    if "datetime.date" in families or ("datetime.time" in families and key.tzinfo is None):
        return key.isoformat()
    raise TypeError(f"Cannot store a dict whose key is a {type(key).__name__}. Use text, numbers or tuples as keys.")


def _families(cls: type) -> list[str]:
    """The class and its bases as `package.Name`, so that recognizing a value imports nothing."""
    return [f"{base.__module__.partition('.')[0]}.{base.__name__}" for base in cls.__mro__]


def _deque_items(queue: Any) -> list[Any]:
    if queue.maxlen is not None:
        warn_of_loss(type(queue), "it loads without its maxlen.")
    return list(queue)


def _zone_key(zone: Any) -> str:
    if zone.key is None:
        raise TypeError("Cannot store a ZoneInfo that has no key. Pass key= to ZoneInfo.from_file.")
    return zone.key


_SUBCLASSED: dict[type, Callable[[Any], Any]] = {dict: dict, list: list, str: str.__str__, int: int.__int__}
_BY_METHOD = {
    "model_dump": ext.EXT_PYDANTIC_V2,
    "get_secret_value": ext.EXT_ONE_ARGUMENT,
    "dict": ext.EXT_PYDANTIC_V1,
    "_asdict": ext.EXT_KEYWORDS,
}
_BY_FAMILY: dict[str, tuple[int, Callable[[Any], Any]]] = {
    "builtins.set": (ext.EXT_ONE_ARGUMENT, list),
    "builtins.frozenset": (ext.EXT_ONE_ARGUMENT, list),
    "collections.deque": (ext.EXT_ONE_ARGUMENT, _deque_items),
    "datetime.date": (ext.EXT_ARGUMENTS, attrgetter("year", "month", "day")),
    "datetime.datetime": (ext.EXT_METHOD, methodcaller("isoformat")),
    "datetime.time": (ext.EXT_KEYWORDS, lambda time: {name: getattr(time, name) for name in _TIME_FIELDS}),
    "datetime.timedelta": (ext.EXT_ARGUMENTS, attrgetter("days", "seconds", "microseconds")),
    "datetime.timezone": (ext.EXT_ARGUMENTS, methodcaller("__getinitargs__")),
    "decimal.Decimal": (ext.EXT_ONE_ARGUMENT, str),
    "enum.Enum": (ext.EXT_ONE_ARGUMENT, attrgetter("value")),
    "langgraph.Send": (ext.EXT_ARGUMENTS, lambda send: [send.node, send.arg, send.timeout][: 3 if send.timeout else 2]),
    "pathlib.Path": (ext.EXT_ARGUMENTS, attrgetter("parts")),
    "re.Pattern": (ext.EXT_ARGUMENTS, attrgetter("pattern", "flags")),
    "uuid.UUID": (ext.EXT_ONE_ARGUMENT, attrgetter("hex")),
    "zoneinfo.ZoneInfo": (ext.EXT_ONE_ARGUMENT, _zone_key),
    **{f"ipaddress.IPv{v}{kind}": (ext.EXT_ONE_ARGUMENT, str) for v in (4, 6) for kind in ("Address", "Network")},
}
_LAST_ITEM = {ext.EXT_METHOD: ["fromisoformat"], ext.EXT_PYDANTIC_V2: ["model_validate_json"]}


@lru_cache(maxsize=1024)
def _encoder_for(cls: type) -> Encoder:
    if cls is tuple:
        return lambda writer, value: list(value)
    if cls is _DeltaSnapshot:
        return lambda writer, value: writer.typed(ext.EXT_DELTA_SNAPSHOT, value.value, value)
    if cls is int:
        raise TypeError("Cannot store an integer of more than 64 bits. Keep it as text or as a Decimal.")
    for base, convert in _SUBCLASSED.items():
        if issubclass(cls, base) and not issubclass(cls, Enum):
            if not cls.__module__.startswith(("langchain", "langgraph", "graphgen_runtime")):
                warn_of_loss(cls, f"it loads as a plain {base.__name__}.")
            return lambda writer, value: convert(value)
    if shortcut := _message_shortcut(cls):
        return shortcut.encoder(_typed_encoder(cls, ext.EXT_PYDANTIC_V2, methodcaller("model_dump")))
    for method, code in _BY_METHOD.items():
        if callable(getattr(cls, method, None)):
            return _typed_encoder(cls, code, methodcaller(method))
    families = _families(cls)
    for family in families:
        if family in _BY_FAMILY:
            return _typed_encoder(cls, *_BY_FAMILY[family])
    if hasattr(cls, "__dataclass_fields__"):
        return _dataclass_encoder(cls, is_interrupt="langgraph.Interrupt" in families)
    if "numpy.ndarray" in families:
        return _encode_array
    if issubclass(cls, BaseException):
        return lambda writer, error: repr(error)
    raise TypeError(
        f"Type is not msgpack serializable: {cls.__name__}. Keep it out of the state, make it a dataclass or a "
        "pydantic model, or give the saver JsonPlusSerializer(pickle_fallback=True)."
    )


def _stored_name(cls: type) -> tuple[str, str]:
    if cls.__module__.startswith("graphgen_runtime."):
        for module, name in VALUE_TYPES:
            if name == cls.__name__ and module.startswith("langgraph."):
                return module, name
    return ("re", "compile") if (cls.__module__, cls.__name__) == ("re", "Pattern") else (cls.__module__, cls.__name__)


def _typed_encoder(cls: type, code: int, data_of: Callable[[Any], Any]) -> Encoder:
    (module, name), last = _stored_name(cls), _LAST_ITEM.get(code, [])
    if (notes_on := _note_taker(cls, code)) is None:
        return lambda writer, value: writer.typed(code, [module, name, data_of(value), *last], value)
    return lambda writer, value: writer.typed(code, [module, name, data_of(value), *last], value, notes_on(value))


def _note_taker(cls: type, code: int) -> Callable[[Any], Notes] | None:
    if _stored_name(cls) == ("datetime", "datetime"):
        from graphgen_runtime.engine.storage.notes import zones

        return zones.notes_on
    if _stored_name(cls) in VALUE_TYPES:
        return None
    from graphgen_runtime.engine.storage.notes import classes, fields

    on_class = classes.notes_on(cls)
    if code == ext.EXT_KEYWORDS and hasattr(cls, "__dataclass_fields__") and not hasattr(cls, "_asdict"):
        return lambda value: on_class | fields.notes_on_dataclass(value)
    if code >= ext.EXT_PYDANTIC_V1 and is_data_class(cls) and hasattr(cls, "__private_attributes__"):
        return lambda value: on_class | fields.notes_on_model(value)
    return lambda value: on_class


def _dataclass_encoder(cls: type, is_interrupt: bool) -> Encoder:
    from dataclasses import fields

    names = [field.name for field in fields(cls)]

    def data_of(value: Any) -> dict[str, Any]:
        # A field that the constructor does not take may never have been set.
        data = {name: part for name in names if (part := getattr(value, name, MISSING)) is not MISSING}
        if is_interrupt and getattr(value, "response_schema", None) is not None:
            data["response_schema"] = value.response_schema
        return data

    return _typed_encoder(cls, ext.EXT_KEYWORDS, data_of)


def _message_shortcut(cls: type) -> Any:
    """None for any class but an everyday message, and in a bundle that leaves the LangChain layer out."""
    global _recent
    if not cls.__module__.startswith("langchain_core.messages."):
        return None
    try:
        from graphgen_runtime.engine.storage.messages import recent, shortcuts
    except ImportError:
        return None
    _recent = recent.RECENT
    return shortcuts.shortcut_for(cls)


def _encode_array(writer: Writer, array: Any) -> ExtType:
    if array.dtype.hasobject or array.dtype.names:
        raise TypeError(f"Cannot store a numpy array of dtype {array.dtype}. Convert it with tolist().")
    order = "F" if array.flags.f_contiguous and not array.flags.c_contiguous else "C"
    return writer.typed(ext.EXT_NUMPY_ARRAY, [array.dtype.str, array.shape, order, array.tobytes(order)], array)


# Loading

# msgpack decodes extension -1 without asking. These byte pairs are all the ways in which one can begin.
# A pattern that starts with the one rare byte finds them ten times sooner than a search for each.
_TIMESTAMP_MARK = rb"\xff(?<=[\xd6\xd7\x04\x08\x0c]\xff)"
_message_shortcuts: dict[TypeName, Any] = {}


def unpack(data: bytes, allowed: Allowed) -> Any:
    if len(data) > MAX_BYTES:
        raise StoredDataError(f"it has {len(data):,} bytes, and the limit is {MAX_BYTES:,}")
    try:
        if data and (data[0] < 0x80 or 0xA0 <= data[0] < 0xC7):  # a small number, short text or the like
            return unpackb(data)
        if 0xFF not in data or not re.search(_TIMESTAMP_MARK, data):
            try:
                return unpackb(data, ext_hook=_Reader(allowed, len(data)).typed, strict_map_key=False)
            except TypeError:
                pass  # a tuple is a dict's key, and was read as a list
        return _Reader(allowed, len(data), careful=True).payload(data)
    except StoredDataError:
        raise
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError, OutOfData) as error:
        raise StoredDataError(f"its bytes are damaged, cut off or nested too deeply ({error!r})") from error


class _Reader:
    __slots__ = ("allowed", "size", "careful", "depth", "expected")

    def __init__(self, allowed: Allowed, size: int, careful: bool = False) -> None:
        self.allowed, self.size, self.careful, self.depth = allowed, size, careful, 0
        self.expected: Any = None  # see `messages.recent`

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
        if self.expected:
            payload, make, fields = self.expected.pop()
            if data == payload and code == ext.EXT_PYDANTIC_V2:
                return make(fields)
            self.expected = None
        if not ext.EXT_ONE_ARGUMENT <= code <= ext.EXT_PYDANTIC_V2:
            return self._unnamed(code, data)
        parts = self.payload(data)
        if type(parts) is not list or len(parts) < 3 or type(parts[0]) is not str or type(parts[1]) is not str:
            raise StoredDataError("a typed value does not have the form [module, name, data]")
        module, name, fields = parts[0], parts[1], parts[2]
        if code == ext.EXT_PYDANTIC_V2 and (shortcut := _message_shortcuts.get((module, name))):
            if shortcut.can_make(fields):
                if not (self.depth or self.careful):
                    self.expected = _recent.expected_after(fields["id"], self.size)
                return shortcut.make(fields)
        notes = self.payload(parts.pop()) if len(parts) > 3 and type(parts[-1]) is bytes else None
        if code == ext.EXT_METHOD and (module, name, *parts[3:]) != ("datetime", "datetime", "fromisoformat"):
            return _left_plain(module, name, fields, "loading it would call a method that the stored data names")
        return rebuild(code, module, name, fields, self.allowed, notes)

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


def rebuild(code: int, module: str, name: str, fields: Any, allowed: Allowed, notes: Notes | None = None) -> Any:
    """The value that a stored class name and its data stand for, or the data itself if the class is not allowed."""
    key = (module, name)
    is_fixed = key in VALUE_TYPES
    if not isinstance(fields, _DATA_OF[code]) or (is_fixed and not _fits(code, VALUE_TYPES[key])):
        raise StoredDataError(f"a stored {module}.{name} does not have that type's form")
    if notes is not None and type(notes) is not dict:
        raise StoredDataError(f"the notes on a stored {module}.{name} are damaged")
    if is_fixed:
        cls = value_type(module, name)
    elif notes and "class" in notes:
        from graphgen_runtime.engine.storage.notes import classes

        cls, key = classes.find(notes["class"], allowed), tuple(notes["class"][:2])
    else:
        cls = allowed_class(module, name, allowed)
    if cls is None:
        remedy = f"if it exists, allow it with JsonPlusSerializer(allowed_msgpack_modules=[{key!r}])"
        return _left_plain(module, name, fields, f"the class is missing or not allowed; {remedy}")
    if is_fixed and code == ext.EXT_PYDANTIC_V2 and key not in _message_shortcuts:
        _message_shortcuts[key] = _message_shortcut(cls)
    try:
        return _construct_by_notes(code, cls, fields, notes) if notes else _construct(code, cls, fields)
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


def _construct_by_notes(code: int, cls: Any, stored: Any, notes: Notes) -> Any:
    from graphgen_runtime.engine.storage.notes import fields, zones

    if code == ext.EXT_METHOD:
        return zones.restore(cls.fromisoformat(stored), notes)
    if "fields" in notes and hasattr(cls, "__private_attributes__"):
        return fields.build_model(cls, stored, notes["fields"])
    if "construct" in notes and hasattr(cls, "__dataclass_fields__"):
        return fields.build_dataclass(cls, stored, notes)
    return _construct(code, cls, stored)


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


# The serializer

Allowlist = Iterable[tuple[str, ...] | type]


class JsonPlusSerializer(SerializerProtocol):
    """Stores values as msgpack, in LangGraph's format.

    `allowed_msgpack_modules` lists the classes to rebuild beyond the fixed value types. True, the default unless
    LANGGRAPH_STRICT_MSGPACK is set, stands for every model, dataclass, enum and named tuple that is already imported.
    `allowed_json_modules` does the same for the JSON records of early LangGraph releases, and is empty by default.
    """

    def __init__(
        self,
        *,
        pickle_fallback: bool = False,
        allowed_json_modules: Allowlist | Literal[True] | None = None,
        allowed_msgpack_modules: Allowlist | Literal[True] | None = MISSING,
    ) -> None:
        if allowed_msgpack_modules is MISSING:
            allowed_msgpack_modules = None if strict_msgpack() else True
        self.pickle_fallback = pickle_fallback
        self._allowed_in_json = _allowed(allowed_json_modules)
        self._allowed = _allowed(allowed_msgpack_modules)

    def with_msgpack_allowlist(self, extra_allowlist: Allowlist) -> Self:
        """A serializer that also rebuilds these classes. This one is left as it is."""
        extra = type_names(extra_allowlist)
        if self._allowed is None or extra <= self._allowed:
            return self
        from copy import copy

        wider = copy(self)
        wider._allowed = self._allowed | extra
        return wider

    @stock
    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        if obj is None:
            return "null", b""
        kind = type(obj)
        if kind is int and -(2**63) <= obj < 2**63 or kind is str and len(obj) < 4096 and obj.isascii():
            return "msgpack", pack_scalar(obj)
        if kind is not dict and kind is not list and isinstance(obj, (bytes, bytearray)):
            return "bytes" if isinstance(obj, bytes) else "bytearray", within_limit(bytes(obj))
        try:
            return "msgpack", pack(obj)
        except (TypeError, ValueError, OverflowError, RecursionError) as error:
            if self.pickle_fallback:
                import pickle

                return "pickle", within_limit(pickle.dumps(obj))
            if isinstance(error, TypeError):
                raise
            raise TypeError(f"Cannot store this {type(obj).__name__}: {error}") from error

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        tag, payload = data
        if type(payload) is not bytes:
            if not isinstance(payload, (bytes, bytearray, memoryview)):
                raise StoredDataError(f"it holds {type(payload).__name__} where bytes were stored")
            payload = bytes(payload)
        if tag == "msgpack":
            return unpack(payload, self._allowed)
        if tag == "null":
            if payload:
                raise StoredDataError("it is marked as None but holds data")
            return None
        if tag == "bytes":
            return payload
        if tag == "bytearray":
            return bytearray(payload)
        if tag == "json":
            return self._load_json(payload)
        if tag == "pickle" and self.pickle_fallback:
            return _unpickle(payload)
        if tag == "pickle":
            raise UnknownFormatError("it is a pickle. If you trust it, use JsonPlusSerializer(pickle_fallback=True).")
        hint = " It looks encrypted: use an EncryptedSerializer." if "+" in str(tag) else ""
        raise UnknownFormatError(f"it has the unknown format tag {tag!r}.{hint}")

    def _load_json(self, payload: bytes) -> Any:
        import json

        try:
            return json.loads(payload, object_hook=self._revive)
        except (ValueError, RecursionError) as error:
            raise StoredDataError(f"its JSON is damaged or cut off ({error})") from error

    def _revive(self, record: dict[str, Any]) -> Any:
        allowed = self._allowed_in_json
        match record:
            case {"lc": 1 | 2, "type": "constructor", "id": [*path, str() as name], "kwargs": dict() as fields}:
                module = ".".join(map(str, path))
                if (allowed is None or (module, name) in allowed) and "args" not in record and "method" not in record:
                    value = rebuild(EXT_KEYWORDS, module, name, fields, allowed)
                    return record if value is fields else value
        return record


def with_wider_serde(owner: Any, allowlist: Allowlist) -> Any:
    """A saver, cache or encrypting serializer like `owner`, whose `serde` also rebuilds these classes."""
    serde = owner.serde
    if hasattr(serde, "with_msgpack_allowlist"):
        serde = serde.with_msgpack_allowlist(allowlist)
    elif hasattr(serde, "cipher") and hasattr(serde, "serde"):
        serde = with_wider_serde(serde, allowlist)
    else:
        warn_once(f"{type(serde).__name__} takes no allowlist, so strict msgpack does not limit what it loads")
    if serde is not owner.serde:
        from copy import copy

        owner = copy(owner)
        owner.serde = serde
    return owner


def _unpickle(payload: bytes) -> Any:
    import pickle

    try:
        return pickle.loads(payload)
    except (pickle.UnpicklingError, EOFError) as error:
        raise StoredDataError(f"its pickle is damaged or cut off ({error})") from error


def _allowed(entries: Allowlist | Literal[True] | None) -> Allowed:
    return None if entries is True else type_names(entries or ())
