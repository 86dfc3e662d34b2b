"""The SQLite saver for async runs."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, closing
from typing import Any, Self

from graphgen_runtime.checkpoint.base import BaseCheckpointSaver, CheckpointTuple, SerializerProtocol
from graphgen_runtime.engine.storage.records import Config, Filter, Writes, next_text_version
from graphgen_runtime.engine.storage.sqlite import tables
from graphgen_runtime.engine.storage.sqlite.worker import AsyncConnection, run_on


class AsyncSqliteSaver(BaseCheckpointSaver[str]):
    """Takes an aiosqlite connection, or opens its own in `from_conn_string`. Its sync methods serve other threads."""

    jsonplus_serde = BaseCheckpointSaver.serde
    _has_task_path = True

    def __init__(self, conn: Any, *, serde: SerializerProtocol | None = None) -> None:
        if isinstance(conn, (sqlite3.Connection, str)):
            raise TypeError("AsyncSqliteSaver takes an aiosqlite connection. To open a file, use from_conn_string.")
        super().__init__(serde=serde)
        self.conn = conn
        self.lock = asyncio.Lock()
        self.loop = asyncio.get_running_loop()
        self.is_setup = False

    @classmethod
    @asynccontextmanager
    async def from_conn_string(cls, conn_string: str) -> AsyncIterator[Self]:
        """A saver on a file or on ":memory:", closed when the `async with` block ends."""
        conn = await AsyncConnection.open(conn_string)
        try:
            yield cls(conn)
        finally:
            await conn.dispose()

    async def setup(self) -> None:
        """Create the tables. The first use of the saver calls this."""
        async with self.lock:
            if not self.is_setup:
                self._has_task_path = await run_on(self.conn, tables.create)
                self.is_setup = True

    async def __run(self, function: Callable[..., Any], *args: Any, commits: bool = False) -> Any:
        """Call `function(cursor, *args)` in one visit to the connection's thread."""

        def visit(conn: sqlite3.Connection) -> Any:
            with closing(conn.cursor()) as cursor:
                try:
                    return function(cursor, *args)
                finally:
                    if commits:
                        conn.commit()

        if not self.is_setup:
            await self.setup()
        async with self.lock:
            return await run_on(self.conn, visit)

    def __fetch(self, cursor: sqlite3.Cursor, config: Config) -> Any:
        return tables.fetch(cursor, self._has_task_path, config)

    get_next_version = next_text_version

    # As on LangGraph, the serializer is called in the caller's task, where it has the caller's context variables.
    async def aget_tuple(self, config: Config) -> CheckpointTuple | None:
        return tables.decode(self.serde, await self.__run(self.__fetch, config))

    async def alist(
        self, config: Config | None, *, filter: Filter = None, before: Config | None = None, limit: int | None = None
    ) -> AsyncIterator[CheckpointTuple]:
        for match in await self.__run(tables.search, config, filter, before, limit):
            if saved := tables.decode(self.serde, await self.__run(self.__fetch, match)):
                yield saved

    async def aput(self, config: Config, checkpoint: Any, metadata: Any, new_versions: Any) -> Any:
        text = tables.dump_metadata(config, metadata)
        row = tables.checkpoint_row(self.serde, tables.place_of(config), checkpoint, text)
        await self.__run(tables.insert, row, commits=True)
        return tables.saved_as(config, checkpoint)

    async def aput_writes(self, config: Config, writes: Writes, task_id: str, task_path: str = "") -> None:
        rows = tables.write_rows(self.serde, tables.place_of(config), writes, task_id, task_path)
        await self.__run(tables.insert, rows, commits=True)

    async def adelete_thread(self, thread_id: str) -> None:
        await self.__run(tables.delete, thread_id, commits=True)

    def __wait(self, method: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        if asyncio._get_running_loop() is self.loop:
            raise asyncio.InvalidStateError(
                "A sync call to AsyncSqliteSaver would block its own event loop. "
                "Use the async form, such as `await graph.ainvoke(...)` or `await graph.aget_state(...)`."
            )
        return asyncio.run_coroutine_threadsafe(method(*args, **kwargs), self.loop).result()

    def get_tuple(self, config: Config) -> CheckpointTuple | None:
        return self.__wait(self.aget_tuple, config)

    def list(
        self, config: Config | None, *, filter: Filter = None, before: Config | None = None, limit: int | None = None
    ) -> Iterator[CheckpointTuple]:
        matches = self.alist(config, filter=filter, before=before, limit=limit)

        async def next_match() -> CheckpointTuple | None:
            return await anext(matches, None)

        while saved := self.__wait(next_match):
            yield saved

    def put(self, config: Config, checkpoint: Any, metadata: Any, new_versions: Any) -> Any:
        return self.__wait(self.aput, config, checkpoint, metadata, new_versions)

    def put_writes(self, config: Config, writes: Writes, task_id: str, task_path: str = "") -> None:
        self.__wait(self.aput_writes, config, writes, task_id, task_path)

    def delete_thread(self, thread_id: str) -> None:
        self.__wait(self.adelete_thread, thread_id)

    def get_delta_channel_history(self, *, config: Config, channels: Sequence[str]) -> Mapping[str, Any]:
        return self.__wait(self.aget_delta_channel_history, config=config, channels=channels)
