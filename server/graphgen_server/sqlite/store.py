"""LangGraph's SQLite store, on a connection and a thread of its own."""

import math
import operator
import sqlite3
from array import array
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from typing import Any

import aiosqlite
from langgraph.store.sqlite.aio import AsyncSqliteStore

from graphgen_server.errors import Unavailable
from graphgen_server.sqlite.database import may_pass


class _Store(AsyncSqliteStore):
    def _cursor(self, *, transaction: bool = True) -> Any:
        # An open transaction needs the event loop to end it, while the server's connection would hold the loop to wait.
        return super()._cursor(transaction=False)

    async def abatch(self, ops: Iterable[Any]) -> list[Any]:
        try:
            return await super().abatch(ops)
        except sqlite3.Error as error:
            raise (Unavailable if may_pass(error) else ValueError)(str(error)) from error


class _WithoutExtensions(aiosqlite.Connection):
    """For a Python that cannot load sqlite-vec. The store needs one function of it, which is slower here."""

    async def enable_load_extension(self, value: bool) -> None:
        """There is nothing to enable."""

    async def load_extension(self, path: str) -> None:
        await self.create_function("vec_distance_cosine", 2, cosine_distance, deterministic=True)


def cosine_distance(first: bytes, second: bytes) -> float | None:
    a, b = array("f", first), array("f", second)
    if len(a) != len(b):
        raise ValueError("The vectors differ in length")
    scale = math.hypot(*a) * math.hypot(*b)
    return 1 - sum(map(operator.mul, a, b)) / scale if scale else None


@asynccontextmanager
async def open_store(path: str, options: dict[str, Any]) -> AsyncIterator[AsyncSqliteStore]:
    kind = aiosqlite.Connection if hasattr(sqlite3.Connection, "load_extension") else _WithoutExtensions
    async with kind(lambda: sqlite3.connect(path, isolation_level=None), 64) as connection:
        await connection.executescript("PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON")
        store = _Store(connection, **options)
        await store.setup()
        await store.start_ttl_sweeper()
        try:
            yield store
        finally:
            await store.stop_ttl_sweeper()
