"""LangGraph's SQLite store, on a connection of its own in the server's file."""

import asyncio
import math
import operator
import sqlite3
from array import array
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import asynccontextmanager, closing, contextmanager
from typing import Any

from langgraph.store.base import BaseStore, ensure_embeddings

from graphgen_server.embedding import is_only_async
from graphgen_server.errors import Unavailable
from graphgen_server.sqlite.database import may_pass
from graphgen_server.sqlite.library import AsyncSqliteStore, SqliteStore


class _Cursor:
    """Holds the connection for one query at a time, and so never while a model embeds text.

    Nor may a transaction need the event loop in order to end: the server's connection holds the loop while it waits.
    """

    def __init__(self, plain: SqliteStore) -> None:
        self.plain = plain
        self.held: list[tuple[str, Sequence[Any]]] = []
        self.is_holding = False
        self.rows: list[Any] = []
        self.rowcount = 0

    def execute(self, query: str, parameters: Sequence[Any] = ()) -> None:
        self.held.append((query, parameters))
        if not self.is_holding:
            self.flush()

    def fetchall(self) -> list[Any]:
        return self.rows

    def flush(self) -> None:
        queries, self.held = self.held, []
        try:
            with self.plain.lock, self.plain.conn as connection:
                if len(queries) > 1:
                    connection.execute("BEGIN IMMEDIATE")
                for query in queries:
                    cursor = connection.execute(*query)
                    self.rows, self.rowcount = cursor.fetchall(), cursor.rowcount
        except sqlite3.Error as error:
            raise (Unavailable if may_pass(error) else ValueError)(str(error)) from error


class _AsyncCursor:
    def __init__(self, plain: SqliteStore, thread: Executor) -> None:
        self.inner, self.thread = _Cursor(plain), thread

    rowcount = property(lambda self: self.inner.rowcount)

    async def execute(self, query: str, parameters: Sequence[Any] = ()) -> None:
        self.inner.held.append((query, parameters))
        if not self.inner.is_holding:
            await self.flush()

    async def fetchall(self) -> list[Any]:
        return self.inner.rows

    async def flush(self) -> None:
        await asyncio.get_running_loop().run_in_executor(self.thread, self.inner.flush)


class _Plain(SqliteStore):
    @contextmanager
    def _cursor(self, *, transaction: bool = True) -> Iterator[Any]:
        yield _Cursor(self)

    def _batch_put_ops(self, put_ops: Any, cur: Any) -> None:
        """An item and its vectors are written together."""
        cur.is_holding = True
        super()._batch_put_ops(put_ops, cur)
        cur.flush()


class Store(AsyncSqliteStore):
    supports_ttl = True
    # The inherited ones put all callers' operations in one batch, where one's bad filter fails the others' too.
    aget, aput, adelete = BaseStore.aget, BaseStore.aput, BaseStore.adelete
    asearch, alist_namespaces = BaseStore.asearch, BaseStore.alist_namespaces
    # And these refuse an async node.
    get, put, delete = BaseStore.get, BaseStore.put, BaseStore.delete
    search, list_namespaces = BaseStore.search, BaseStore.list_namespaces

    def __init__(self, connection: Any, thread: Executor, index: Any = None, ttl: Any = None) -> None:
        """`thread` is not of the loop's own pool, which plain nodes that wait for the store may have filled."""
        embed = index and index.get("embed")
        self.thread, self.embeds_async = thread, is_only_async(index)
        # This store has its own name for `fields`.
        index = index and {**index, "text_fields": index.get("fields"), "embed": ensure_embeddings(embed)}
        self.plain = _Plain(connection, index=index, ttl=ttl)
        self.plain.setup()
        super().__init__(connection, index=index, ttl=ttl)

    @asynccontextmanager
    async def _cursor(self, *, transaction: bool = True) -> AsyncIterator[Any]:
        yield _AsyncCursor(self.plain, self.thread)

    async def _batch_put_ops(self, put_ops: Any, cur: Any) -> None:
        cur.inner.is_holding = True
        await super()._batch_put_ops(put_ops, cur)
        await cur.flush()

    def batch(self, ops: Iterable[Any]) -> list[Any]:
        if self.embeds_async and asyncio._get_running_loop() is not self.loop:
            return asyncio.run_coroutine_threadsafe(self.abatch(ops), self.loop).result()
        return self.plain.batch(ops)


class _WithoutExtensions(sqlite3.Connection):
    """For a Python that cannot load sqlite-vec. The store needs one function of it, which is slower here."""

    def enable_load_extension(self, enable: bool, /) -> None:
        """There is nothing to enable."""

    def load_extension(self, name: str, /, **_: Any) -> None:
        self.create_function("vec_distance_cosine", 2, cosine_distance, deterministic=True)


def cosine_distance(first: bytes, second: bytes) -> float | None:
    a, b = array("f", first), array("f", second)
    if len(a) != len(b):
        raise ValueError("The vectors differ in length")
    scale = math.hypot(*a) * math.hypot(*b)
    return 1 - sum(map(operator.mul, a, b)) / scale if scale else None


@asynccontextmanager
async def open_store(path: str, options: dict[str, Any]) -> AsyncIterator[Store]:
    kind = sqlite3.Connection if hasattr(sqlite3.Connection, "load_extension") else _WithoutExtensions
    connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False, factory=kind)
    with closing(connection), ThreadPoolExecutor(1, "graphgen-store") as thread:
        connection.executescript("PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON")
        store = Store(connection, thread, **options)
        await store.start_ttl_sweeper()
        try:
            yield store
        finally:
            await store.stop_ttl_sweeper()
