"""A `sqlite3` connection that works off the event loop, with the interface of an aiosqlite connection."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Awaitable, Callable, Generator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from typing import Any, Self


async def _off_loop(executor: Executor | None, function: Callable[..., Any], *args: Any) -> Any:
    """Call a blocking function on the executor's thread, or in place if it has none."""
    if executor is None:
        return function(*args)
    return await asyncio.get_running_loop().run_in_executor(executor, copy_context().run, function, *args)


def _one_thread() -> Executor | None:
    """None where no thread can start."""
    executor = ThreadPoolExecutor(1, "graphgen-sqlite")
    try:
        executor.submit(int)  # starts it
    except RuntimeError:
        return None
    return executor


class _Remote:
    """A connection or cursor whose methods are awaited."""

    def __init__(self, target: Any, executor: Executor | None) -> None:
        vars(self).update(target=target, executor=executor)

    def __getattr__(self, name: str) -> Any:
        found = getattr(self.target, name)
        if not callable(found) or name.endswith("_factory"):
            return found
        return lambda *args, **kwargs: _Result(self._call(partial(found, *args, **kwargs)))

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self.target, name, value)

    async def _call(self, method: Callable[[], Any]) -> Any:
        result = await _off_loop(self.executor, method)
        return _Remote(result, self.executor) if isinstance(result, sqlite3.Cursor) else result

    async def __aiter__(self) -> AsyncIterator[Any]:
        while rows := await self.fetchmany(64):
            for row in rows:
                yield row


class _Result:
    """Serves both `await conn.execute(...)` and `async with conn.execute(...) as cursor`."""

    def __init__(self, call: Awaitable[Any]) -> None:
        self._call = call

    def __await__(self) -> Generator[Any, None, Any]:
        return self._call.__await__()

    async def __aenter__(self) -> Any:
        self._cursor = await self._call
        return self._cursor

    async def __aexit__(self, *error: object) -> None:
        await self._cursor.close()


class AsyncConnection(_Remote):
    @classmethod
    async def open(cls, path: str) -> Self:
        executor = _one_thread()
        return cls(await _off_loop(executor, partial(sqlite3.connect, path, check_same_thread=False)), executor)

    async def dispose(self) -> None:
        is_idle = False
        try:
            await self.close()
            is_idle = True
        finally:
            if self.executor:
                self.executor.shutdown(wait=is_idle)


async def run_on(conn: Any, function: Callable[..., Any], *args: Any) -> Any:
    """Call `function(sqlite3 connection, *args)` on the thread of an AsyncConnection or an aiosqlite connection."""
    if isinstance(conn, AsyncConnection):
        return await _off_loop(conn.executor, function, conn.target, *args)
    # aiosqlite has no public way to run several statements in one visit, which keeps a cancelled save whole.
    if conn._connection is None and conn._running:
        await conn
    return await conn._execute(function, conn._conn, *args)
