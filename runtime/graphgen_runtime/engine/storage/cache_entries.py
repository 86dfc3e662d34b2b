"""One cached value, as both caches keep it."""

import time
from typing import Any

from graphgen_runtime.engine.storage.format import naming

Entry = tuple[str, bytes, float | None]  # format tag, bytes, time of expiry


def to_entry(serde: Any, value: Any, ttl: float | None) -> Entry:
    tag, data = serde.dumps_typed(value)
    return tag, data, None if ttl is None else time.time() + ttl


def has_expired(entry: Entry) -> bool:
    """An entry whose time of expiry is damaged counts as expired."""
    return entry[2] is not None and not (isinstance(entry[2], (int, float)) and time.time() < entry[2])


def from_entry(serde: Any, entry: Entry, namespace: tuple[str, ...]) -> Any:
    try:
        return serde.loads_typed((entry[0], entry[1]))
    except Exception as error:
        raise naming(f"a cached value of {namespace!r} (clear() empties the cache)", error)  # noqa: B904
