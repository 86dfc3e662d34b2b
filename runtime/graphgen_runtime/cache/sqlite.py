"""A cache in a SQLite file, with LangGraph's table."""

import sqlite3
import sys
from collections.abc import Callable, Mapping, Sequence
from threading import RLock
from typing import Any
from weakref import finalize

from graphgen_runtime.cache.base import BaseCache, FullKey, Namespace, ValueT
from graphgen_runtime.checkpoint.serde.base import SerializerProtocol
from graphgen_runtime.engine.storage.cache_entries import from_entry, has_expired, to_entry

_SCHEMA = """
PRAGMA journal_mode=WAL;
CREATE TABLE IF NOT EXISTS cache (
    ns TEXT, key TEXT, expiry REAL, encoding TEXT NOT NULL, val BLOB NOT NULL, PRIMARY KEY (ns, key)
);
"""


class SqliteCache(BaseCache[ValueT]):
    def __init__(self, *, path: str, serde: SerializerProtocol | None = None) -> None:
        super().__init__(serde=serde)
        self._lock = RLock()
        self._conn = sqlite3.connect(path, check_same_thread=False)
        finalize(self._lock, self._conn.close)  # copies of this cache share both
        self._conn.executescript(_SCHEMA)

    def get(self, keys: Sequence[FullKey]) -> dict[FullKey, ValueT]:
        found = {}
        with self._lock, self._conn as conn:
            for namespace, key in keys:
                place = _joined(namespace), key
                entry = conn.execute(
                    "SELECT encoding, val, expiry FROM cache WHERE ns = ? AND key = ?", place
                ).fetchone()
                if entry and has_expired(entry):
                    conn.execute("DELETE FROM cache WHERE ns = ? AND key = ?", place)
                elif entry:
                    found[tuple(namespace), key] = from_entry(self.serde, entry, namespace)
        return found

    def set(self, mapping: Mapping[FullKey, tuple[ValueT, int | None]]) -> None:
        rows = [(_joined(ns), key, *to_entry(self.serde, value, ttl)) for (ns, key), (value, ttl) in mapping.items()]
        with self._lock, self._conn as conn:
            conn.executemany("REPLACE INTO cache (ns, key, encoding, val, expiry) VALUES (?, ?, ?, ?, ?)", rows)

    def clear(self, namespaces: Sequence[Namespace] | None = None) -> None:
        with self._lock, self._conn as conn:
            if namespaces is None:
                conn.execute("DELETE FROM cache")
            else:
                conn.executemany("DELETE FROM cache WHERE ns = ?", [[_joined(namespace)] for namespace in namespaces])

    async def aget(self, keys: Sequence[FullKey]) -> dict[FullKey, ValueT]:
        return await _off_loop(self.get, keys)

    async def aset(self, mapping: Mapping[FullKey, tuple[ValueT, int | None]]) -> None:
        await _off_loop(self.set, mapping)

    async def aclear(self, namespaces: Sequence[Namespace] | None = None) -> None:
        await _off_loop(self.clear, namespaces)


def _joined(namespace: Namespace) -> str:
    # A node's name may hold the separator.
    return ",".join(label.replace("\\", "\\\\").replace(",", "\\,") for label in namespace)


async def _off_loop(method: Callable[..., Any], argument: Any) -> Any:
    import asyncio

    if sys.platform in ("emscripten", "wasi"):  # they have no threads
        return method(argument)
    return await asyncio.to_thread(method, argument)
