"""LangGraph's Postgres store, on the server's connections and with no need of pgvector."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from typing import Any

from langgraph.store.base import BaseStore, PutOp
from langgraph.store.postgres.aio import AsyncPostgresStore

from graphgen_server.embedding import is_only_async
from graphgen_server.errors import StartupError
from graphgen_server.postgres.blocking import blocking
from graphgen_server.postgres.database import PostgresDatabase
from graphgen_server.postgres.queue import check_job_is_held

_LIBRARYS_GAP = "sv.embedding <=> %s::vector"
_GAP = "cosine_gap(sv.embedding, %s::real[])"
_PGVECTOR_GAP = "sv.embedding::vector <=> %s::real[]::vector"


class _Cursor:
    """Takes a connection for each query, so that none is held while a model embeds text."""

    def __init__(self, store: "Store") -> None:
        self.store = store
        self.rows: list[Any] = []
        self.rowcount = 0

    async def execute(self, query: str, parameters: Sequence[Any] = ()) -> None:
        async with self.store.database.connection() as connection:
            query = query.replace(_LIBRARYS_GAP, self.store.gap)
            cursor = await connection.execute(query, _with_floats(query, parameters), binary=True)
            self.rows = await cursor.fetchall() if cursor.description else []
            self.rowcount = cursor.rowcount

    async def fetchall(self) -> list[Any]:
        return self.rows


class _Collector:
    def __init__(self) -> None:
        self.queries: list[tuple[str, Sequence[Any]]] = []

    async def execute(self, query: str, parameters: Sequence[Any]) -> None:
        self.queries.append((query, _with_floats(query, parameters)))


def _with_floats(query: str, parameters: Sequence[Any]) -> Sequence[Any]:
    """A model may give NumPy's arrays, or integers among floats."""
    if "store_vectors" not in query:
        return parameters
    is_vector = (isinstance(each, list) or hasattr(each, "tolist") for each in parameters)
    return [list(map(float, each)) if flag else each for each, flag in zip(parameters, is_vector, strict=True)]


class _Embeddings:
    """A model's async client is bound to the server's event loop, so a sync call uses its sync one."""

    def __init__(self, model: Any, database: PostgresDatabase) -> None:
        self.model, self.database = model, database

    def __getattr__(self, name: str) -> Any:
        return getattr(self.model, name)

    async def aembed_documents(self, texts: list[str]) -> Any:
        if self.database.is_on_own_loop:
            return await self.model.aembed_documents(texts)
        return self.model.embed_documents(texts)


class Store(AsyncPostgresStore):
    # The inherited ones put all callers' operations in one batch, where one's bad value fails the others' too,
    # and where a write is no longer known to be a run's.
    aget, asearch, alist_namespaces = BaseStore.aget, BaseStore.asearch, BaseStore.alist_namespaces
    aput, adelete = BaseStore.aput, BaseStore.adelete
    # And these refuse an async node.
    get, put, delete = BaseStore.get, BaseStore.put, BaseStore.delete
    search, list_namespaces = BaseStore.search, BaseStore.list_namespaces

    def __init__(self, database: PostgresDatabase, gap: str, **options: Any) -> None:
        super().__init__(database.pool, **options)  # type: ignore[arg-type]
        self.database, self.gap = database, gap
        self.embeds_async = is_only_async(options.get("index"))
        if self.embeddings and not self.embeds_async:
            self.embeddings = _Embeddings(self.embeddings, database)  # type: ignore[assignment]

    def batch(self, ops: Iterable[Any]) -> list[Any]:
        if self.embeds_async and not self.database.is_on_own_loop:
            return asyncio.run_coroutine_threadsafe(self.abatch(ops), self.loop).result()
        return blocking(self.abatch(ops))

    @asynccontextmanager
    async def _cursor(self, *, pipeline: bool = False) -> AsyncIterator[Any]:
        yield _Cursor(self)

    async def _batch_put_ops(self, put_ops: Sequence[tuple[int, PutOp]], cur: Any) -> None:
        """An item and its vectors are written together."""
        collector: Any = _Collector()
        await super()._batch_put_ops(put_ops, collector)
        async with self.database.transaction() as tx:
            await check_job_is_held(tx)
            for query, parameters in collector.queries:
                await tx.connection.execute(query, parameters)


@asynccontextmanager
async def open_store(database: PostgresDatabase, options: dict[str, Any]) -> AsyncIterator[Store]:
    index = options.get("index") or {}
    if index.get("distance_type", "cosine") != "cosine" or "ann_index_config" in index:
        raise StartupError(
            'The store compares vectors by cosine, with no index. Of "store.index", keep dims, embed and fields.'
        )
    has_pgvector = await database.one("SELECT 1 WHERE to_regtype('vector') IS NOT NULL")
    store = Store(database, _PGVECTOR_GAP if has_pgvector else _GAP, **options)
    await store.start_ttl_sweeper()
    try:
        yield store
    finally:
        await store.stop_ttl_sweeper(timeout=5)
