"""The default serializer of savers and caches."""

from collections.abc import Iterable
from copy import copy
from typing import Any, Literal, Self

from graphgen_runtime.checkpoint.serde.base import SerializerProtocol
from graphgen_runtime.engine.names import MISSING
from graphgen_runtime.engine.storage.allowlist import strict_msgpack, type_names
from graphgen_runtime.engine.storage.format import EXT_KEYWORDS, StoredDataError, UnknownFormatError
from graphgen_runtime.engine.storage.stock import stock

try:
    from graphgen_runtime.engine.storage.packing import pack, pack_scalar, within_limit
    from graphgen_runtime.engine.storage.unpacking import Allowed, rebuild, unpack, warn_once
except ModuleNotFoundError as missing:
    if missing.name == "msgpack":
        missing.add_note("Savers and caches store values with msgpack. Install it: pip install msgpack")
    raise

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
