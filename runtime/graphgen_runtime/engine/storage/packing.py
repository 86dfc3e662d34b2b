"""Values to msgpack, in the bytes that LangGraph writes."""

from collections.abc import Callable, Iterator
from enum import Enum
from functools import lru_cache
from operator import attrgetter, methodcaller
from typing import Any

from msgpack import ExtType, Packer, packb, unpackb

from graphgen_runtime.checkpoint.serde.types import _DeltaSnapshot
from graphgen_runtime.engine.storage import format as ext
from graphgen_runtime.engine.storage.allowlist import VALUE_TYPES
from graphgen_runtime.engine.storage.format import MAX_BYTES, MAX_TYPED_DEPTH, SHALLOW
from graphgen_runtime.engine.storage.messages import EVERYDAY_MESSAGES, is_settled

# An encoder gives what stands for a value: plain data or an ExtType.
Encoder = Callable[["Writer", Any], Any]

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

    def typed(self, code: int, payload: Any, value: Any) -> ExtType:
        if self.depth >= MAX_TYPED_DEPTH:
            raise TypeError(f"Cannot store a value that contains itself or nests over {MAX_TYPED_DEPTH} objects deep")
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
            return {_plain_key(key, originals): value for key, value in pairs}

        return self.pack(unpackb(data, strict_map_key=False, object_pairs_hook=rekey))


class DeepWriter(Writer):
    """Packs in two passes, with the typed parts in between, so that no packer runs inside another."""

    __slots__ = ("parts", "packed_parts")

    def pack_in_turns(self, value: Any) -> bytes:
        self.parts: list[tuple[int, Any, Any]] = []
        self.packed_parts: Iterator[ExtType] | None = None
        data = self.pack(value)
        self.packed_parts = iter([Writer.typed(self, *part) for part in self.parts])
        return self.pack(value) if self.parts else data

    def typed(self, code: int, payload: Any, value: Any) -> Any:
        return self.parts.append((code, payload, value)) if self.packed_parts is None else next(self.packed_parts)


_idle: list[Writer] = []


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
    # msgpack writes one more level of nesting than it reads. The list around the value uses that level up.
    data: bytes = writer.pack([value])[1:]
    if writer.possible_keys:
        data = writer.with_plain_keys(data)
    if len(data) < _LARGEST_BUFFER_KEPT:
        _idle.append(writer)
        return data
    return within_limit(data)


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
    "collections.deque": (ext.EXT_ONE_ARGUMENT, list),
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
    "zoneinfo.ZoneInfo": (ext.EXT_ONE_ARGUMENT, attrgetter("key")),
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
            return lambda writer, value: convert(value)
    if (cls.__module__, cls.__name__) in EVERYDAY_MESSAGES:
        return _message_encoder(cls)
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
    return lambda writer, value: writer.typed(code, [module, name, data_of(value), *last], value)


def _dataclass_encoder(cls: type, is_interrupt: bool) -> Encoder:
    from dataclasses import fields

    names = [field.name for field in fields(cls)]

    def data_of(value: Any) -> dict[str, Any]:
        data = {name: getattr(value, name) for name in names}
        if is_interrupt and getattr(value, "response_schema", None) is not None:
            data["response_schema"] = value.response_schema
        return data

    return _typed_encoder(cls, ext.EXT_KEYWORDS, data_of)


def _message_encoder(cls: type) -> Encoder:
    dumped = _typed_encoder(cls, ext.EXT_PYDANTIC_V2, methodcaller("model_dump"))
    module, name, code = cls.__module__, cls.__name__, ext.EXT_PYDANTIC_V2

    def encode(writer: Writer, message: Any) -> Any:
        fields = message.__dict__
        try:
            if not message.__pydantic_extra__ and is_settled(fields) and writer.depth < MAX_TYPED_DEPTH:
                return _new_tuple(
                    ExtType, (code, writer.pack_plain([[module, name, fields, "model_validate_json"]])[1:])
                )
        except (TypeError, ValueError, OverflowError, KeyError):
            pass  # it holds more than plain data
        return dumped(writer, message)

    return encode


def _encode_array(writer: Writer, array: Any) -> ExtType:
    if array.dtype.hasobject or array.dtype.names:
        raise TypeError(f"Cannot store a numpy array of dtype {array.dtype}. Convert it with tolist().")
    order = "F" if array.flags.f_contiguous and not array.flags.c_contiguous else "C"
    return writer.typed(ext.EXT_NUMPY_ARRAY, [array.dtype.str, array.shape, order, array.tobytes(order)], array)
