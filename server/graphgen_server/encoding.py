"""Python values as JSON. Any value that a graph can hold has some form here, so encoding never fails a run."""

import base64
import dataclasses
import re
import sys
from collections import deque
from collections.abc import Mapping, Set
from datetime import timedelta, tzinfo
from decimal import Decimal
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network
from pathlib import PurePath
from typing import Any

import orjson

from graphgen_runtime.values.control import Interrupt
from graphgen_runtime.values.send import Send

_OPTIONS = orjson.OPT_NON_STR_KEYS | orjson.OPT_PASSTHROUGH_DATACLASS
_SHOWN_AS_TEXT = (PurePath, tzinfo, IPv4Address, IPv6Address, IPv4Network, IPv6Network, complex)
_DEEPEST = 200  # levels; orjson stops at 255
_ESCAPE = re.compile(r"\\(u0000|.)")
_SURROGATE = re.compile("[\ud800-\udfff]")


def _options() -> int:
    """With the option for NumPy, orjson would import it."""
    return _OPTIONS | orjson.OPT_SERIALIZE_NUMPY if "numpy" in sys.modules else _OPTIONS


def dumps(value: Any) -> bytes:
    try:
        return orjson.dumps(value, _plain, _options())
    except TypeError:
        return orjson.dumps(_repaired(value, set()), _plain, _options())


def text(value: Any) -> str:
    return dumps(value).decode()


def searchable(value: Any) -> str:
    """JSON for a column that is searched. Postgres's jsonb takes no NUL, so U+FFFD stands for it."""
    encoded = text(value)
    if "\\u0000" in encoded:
        return _ESCAPE.sub(lambda escape: "\ufffd" if escape[1] == "u0000" else escape[0], encoded)
    return encoded


def stored(encoded: str | None) -> Any:
    """Lets JSON from the database into an answer without parsing it."""
    return None if encoded is None else orjson.Fragment(encoded)


def failure(error: BaseException) -> dict[str, str]:
    while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]
    return {"error": type(error).__name__, "message": str(error)}


def _plain(value: Any) -> Any:
    """One level of a value that orjson does not know. An object with no data form is null: its repr may hold a key."""
    if isinstance(value, type):
        return None
    if hasattr(value, "model_dump"):
        return value.model_dump()
    if isinstance(value, Interrupt):
        schema = {} if value.response_schema is None else {"response_schema": value.response_schema}
        return {"value": value.value, "id": value.id, **schema}
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    if isinstance(value, Send):
        return {"node": value.node, "input": value.arg}
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return value._asdict()
    if isinstance(value, (tuple, Set, deque, range)):
        return list(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, (bytes, bytearray, memoryview)):
        return base64.b64encode(value).decode()
    if isinstance(value, BaseException):
        return failure(value)
    if isinstance(value, Decimal):
        return _number(value)
    if isinstance(value, float):
        return float(value)
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, re.Pattern):
        return value.pattern
    if isinstance(value, _SHOWN_AS_TEXT) or type(value).__module__ == "pydantic.networks":
        return str(value)
    for method in ("dict", "tolist", "isoformat"):  # a store's Item or pydantic 1; an array; a subclass of datetime
        if callable(getattr(value, method, None)):
            return getattr(value, method)()
    return None


def _number(value: Decimal) -> int | float | None:
    if not value.is_finite():
        return None
    return int(value) if value.adjusted() < 18 and value.same_quantum(1) else float(value)


def _repaired(value: Any, above: set[int]) -> Any:
    """The slow way, for what orjson refuses: lone surrogates, huge integers, odd keys, cycles and failing methods."""
    if isinstance(value, str):
        return _SURROGATE.sub("\ufffd", value)
    if isinstance(value, int) and not -(2**63) <= value < 2**64:
        return orjson.Fragment(str(Decimal(value)))
    if id(value) in above or len(above) > _DEEPEST:
        return None
    above.add(id(value))
    try:
        if isinstance(value, dict):
            return {_repaired(str(key), above): _repaired(item, above) for key, item in value.items()}
        if isinstance(value, list) or type(value) is tuple:
            return [_repaired(item, above) for item in value]
        try:
            return orjson.Fragment(orjson.dumps(value, None, _options()))
        except TypeError:
            return _repaired(_plain(value), above)
    except Exception:
        return None
    finally:
        above.remove(id(value))
