"""Connections to Postgres, and the server's SQL on them."""

import asyncio
import itertools
import queue
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import cached_property, lru_cache
from typing import Any, TypeVar

import orjson
import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.rows import dict_row
from psycopg.types.string import TextLoader
from psycopg_pool import AsyncConnectionPool

from graphgen_server.errors import Refusal, StartupError, Unavailable
from graphgen_server.storage.database import Condition, Database, Dialect, Row, Transaction

SCHEMA = "graphgen"  # so that the database may also have the project's own `threads`, or its own procrastinate

_Result = TypeVar("_Result")
_TRIES = 3
_MOST_CONNECTIONS = 8
_MOST_SPARES = 3
_WAIT_SECONDS = 10.0  # for a connection, which covers a restart of Postgres
_SCHEMA_LOCK = int.from_bytes(b"graphgen")
# Unless the URL says otherwise. Without these, a connection to a machine that is gone hangs for many minutes.
_DEFAULTS = {
    "application_name": "graphgen",
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
}
_OPTIONS: dict[str, Any] = {"autocommit": True, "prepare_threshold": 2, "row_factory": dict_row}
# A worker that freezes in a transaction must lose its row locks, whether it was waiting or being sent rows.
SESSION = (
    f"SET search_path = {SCHEMA}, public; SET idle_in_transaction_session_timeout = '8s'; "
    "SET tcp_user_timeout = '30s'; SET default_transaction_isolation = 'read committed'; SET jit = off"
)


class Unstorable(Refusal, ValueError):
    """A value that Postgres does not take, such as text with a NUL, or a key too long for an index."""


class Connection(psycopg.AsyncConnection[Row]):
    @cached_property
    def plain(self) -> psycopg.AsyncRawCursor[Row]:
        """Leaves JSON as text. One cursor serves every query, since making one costs as much as a short query."""
        cursor = psycopg.AsyncRawCursor(self, row_factory=dict_row)
        cursor.adapters.register_loader("jsonb", TextLoader)
        return cursor


class PostgresDialect(Dialect):
    json_type = "JSONB"
    blob_type = "BYTEA"
    for_update = " FOR NO KEY UPDATE"
    for_share = " FOR SHARE"

    def contains(self, column: str, wanted: dict[str, Any]) -> Condition:
        return f"{column} @> ?::jsonb", [orjson.dumps(wanted).decode()]

    def has_entry(self, column: str, key: str, value: Any) -> Condition:
        return f"{column} -> ?::text = ?::jsonb", [key, orjson.dumps(value).decode()]


@lru_cache(maxsize=512)
def _numbered(sql: str) -> bytes:
    numbers = itertools.count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", sql).encode()


class PostgresTransaction(Transaction):
    """Also runs lone statements, on a connection where nothing has begun."""

    dialect = PostgresDialect()

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.callbacks: list[Callable[[], object]] = []

    async def all(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        return await (await self._send(sql, parameters)).fetchall()

    async def execute(self, sql: str, parameters: Sequence[Any] = ()) -> int:
        return (await self._send(sql, parameters)).rowcount

    async def _send(self, sql: str, parameters: Sequence[Any]) -> psycopg.AsyncRawCursor[Row]:
        try:
            return await self.connection.plain.execute(_numbered(sql) if parameters else sql, parameters or None)
        except psycopg.Error as error:
            raise translated(error, self.connection) from None

    def after_commit(self, callback: Callable[[], object]) -> None:
        self.callbacks.append(callback)


class _Spares:
    """Connections for event loops other than the server's, to which the pool is bound. Each is made on first need."""

    def __init__(self, conninfo: str) -> None:
        self.conninfo = conninfo
        self.free: queue.LifoQueue[Connection | None] = queue.LifoQueue()
        for _ in range(_MOST_SPARES):
            self.free.put(None)

    async def getconn(self) -> Connection:
        deadline = time.monotonic() + _WAIT_SECONDS
        while time.monotonic() < deadline:
            try:
                return await self._take()
            except queue.Empty:
                await asyncio.sleep(0.005)
            except psycopg.OperationalError:
                await asyncio.sleep(0.25)
        raise Unavailable(f"no connection within {_WAIT_SECONDS:g} seconds")

    async def _take(self) -> Connection:
        connection = self.free.get_nowait()
        try:
            if connection is None or connection.closed:
                connection = await Connection.connect(self.conninfo, **_OPTIONS)
                await _configure(connection)
        except BaseException:
            self.free.put(None)
            raise
        return connection

    async def putconn(self, connection: Connection) -> None:
        if connection.info.transaction_status != psycopg.pq.TransactionStatus.IDLE:
            await connection.close()
        self.free.put(connection)

    async def drain(self) -> None:
        with self.free.mutex:
            idle = self.free.queue[:]
            self.free.queue[:] = [None] * len(idle)
        for connection in filter(None, idle):
            await connection.close()


class PostgresDatabase(Database):
    dialect = PostgresDialect()

    def __init__(self, conninfo: str) -> None:
        self.conninfo, self.loop, self.spares = conninfo, asyncio.get_running_loop(), _Spares(conninfo)
        self.pool = AsyncConnectionPool(
            conninfo,
            connection_class=Connection,
            kwargs=_OPTIONS,
            configure=_configure,
            min_size=2,
            max_size=_MOST_CONNECTIONS,
            timeout=_WAIT_SECONDS,
            reconnect_timeout=3,  # the pool backs off without bound, so it gives up early, and starts again on demand
            open=False,
        )

    @property
    def is_on_own_loop(self) -> bool:
        return asyncio._get_running_loop() is self.loop

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[Connection]:
        pool = self.pool if self.is_on_own_loop else self.spares
        task: Any = asyncio.current_task()
        connection, cancels = None, task.cancelling()
        try:
            connection = await pool.getconn()
            if task.cancelling() > cancels:  # Python 3.11's wait_for drops a cancel that comes with the result
                raise asyncio.CancelledError
            yield connection
        except (psycopg.Error, Unavailable) as error:
            if task.cancelling() > cancels:  # psycopg raises its own error instead, if the query then fails
                raise asyncio.CancelledError from None
            raise translated(error, connection) if isinstance(error, psycopg.Error) else error from None
        finally:
            if connection:
                await pool.putconn(connection)

    async def all(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        async with self.connection() as connection:
            return await PostgresTransaction(connection).all(sql, parameters)

    async def execute(self, sql: str, parameters: Sequence[Any] = ()) -> int:
        async with self.connection() as connection:
            return await PostgresTransaction(connection).execute(sql, parameters)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[PostgresTransaction]:
        async with self.connection() as connection, connection.transaction():
            tx = PostgresTransaction(connection)
            yield tx
        for callback in tx.callbacks:
            callback()

    async def patiently(self, query: Callable[[], Awaitable[_Result]]) -> _Result:
        """For what may be repeated: outlast a restart of Postgres. The pool does the waiting."""
        for _ in range(_TRIES - 1):
            with suppress(Unavailable):
                return await query()
        return await query()

    async def lock_schema(self, tx: Transaction) -> None:
        await tx.execute("SELECT pg_advisory_xact_lock(?)", [_SCHEMA_LOCK])


async def _configure(connection: Connection) -> None:
    await connection.execute(SESSION, prepare=False)


def translated(error: psycopg.Error, connection: Connection | None = None) -> Exception:
    reason = error.diag.message_primary or str(error).partition("\n")[0]
    if isinstance(error, psycopg.DataError) or (error.sqlstate or "").startswith("54"):  # 54: past a size limit
        return Unstorable(422, f"Postgres does not take this value: {reason}")
    is_passing = isinstance(error, psycopg.OperationalError | psycopg.errors.ReadOnlySqlTransaction)
    return Unavailable(reason) if is_passing or (connection and connection.closed) else error


@asynccontextmanager
async def open_database(url: str) -> AsyncIterator[PostgresDatabase]:
    try:
        conninfo = make_conninfo("", **_DEFAULTS | conninfo_to_dict(url))  # type: ignore[arg-type]
    except psycopg.Error:  # its text quotes the URL, with the password
        raise StartupError("--database is not a URL such as postgresql://USER:PASSWORD@HOST:PORT/NAME.") from None
    try:
        async with await Connection.connect(conninfo) as probe:  # a pool would only say that it timed out
            encoding = probe.info.parameter_status("server_encoding")
    except psycopg.Error as error:
        raise StartupError(f"Cannot connect to Postgres: {str(error).strip()}") from None
    if encoding != "UTF8":
        raise StartupError(f"This database's encoding is {encoding}. Make one with: createdb -E UTF8 -T template0 NAME")
    database = PostgresDatabase(conninfo)
    async with database.pool:
        yield database
    await database.spares.drain()
