"""One connection, used in place: a statement takes less time than handing it to a thread would."""

import fcntl
import os
import sqlite3
import threading
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager, closing, contextmanager
from functools import lru_cache
from typing import Any

import orjson

from graphgen_server.encoding import text
from graphgen_server.errors import StartupError, Unavailable
from graphgen_server.storage.database import Condition, Database, Dialect, Row, Transaction

# NORMAL survives a kill, though a power cut may cost the last commits. FULL would hold the event loop for each.
_PRAGMAS = "journal_mode = WAL", "synchronous = NORMAL", "foreign_keys = ON", "journal_size_limit = 16777216"
_PASSING_FAILURES = ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY", "SQLITE_NOMEM")
_MOST_HINTS = 4


def may_pass(error: BaseException) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith(_PASSING_FAILURES)


class SqliteDialect(Dialect):
    json_type, blob_type, for_update, for_share = "TEXT", "BLOB", "", ""

    def contains(self, column: str, wanted: dict[str, Any]) -> Condition:
        return self._matching(column, wanted, "graphgen_contains")

    def has_entry(self, column: str, key: str, value: Any) -> Condition:
        return self._matching(column, {key: value}, "graphgen_has_entries")

    def _matching(self, column: str, wanted: dict[str, Any], function: str) -> Condition:
        # Text is always spelt the same way, so a search for it spares most rows the call into Python.
        hints = [text({key: value})[1:-1] for key, value in wanted.items() if isinstance(value, str)][:_MOST_HINTS]
        return f"instr({column}, ?) AND " * len(hints) + f"{function}({column}, ?)", [*hints, text(wanted)]


_parse_wanted = lru_cache(maxsize=1)(orjson.loads)


def _contains(found: Any, wanted: Any) -> bool:
    if isinstance(wanted, dict):
        return isinstance(found, dict) and all(key in found and _contains(found[key], wanted[key]) for key in wanted)
    if isinstance(wanted, list):
        return isinstance(found, list) and all(any(_contains(item, each) for item in found) for each in wanted)
    return _is_same(found, wanted)


def _is_same(found: Any, wanted: Any) -> bool:
    return found == wanted and isinstance(found, bool) == isinstance(wanted, bool)


def _has_entries(found: Any, wanted: dict[str, Any]) -> bool:
    return isinstance(found, dict) and all(key in found and _is_same(found[key], wanted[key]) for key in wanted)


def _on_json(test: Callable[[Any, Any], bool]) -> Callable[[str | None, str], bool]:
    def call(found: str | None, wanted: str) -> bool:
        try:
            return found is not None and test(orjson.loads(found), _parse_wanted(wanted))
        except orjson.JSONDecodeError:  # a number beyond a float's range
            return False

    return call


class SqliteDatabase(Database, Transaction):
    """Its own transaction, too. Nothing in one suspends, so the lock only keeps out the threads of plain nodes."""

    dialect = SqliteDialect()

    def __init__(self, path: str, connection: sqlite3.Connection) -> None:
        self.path, self.connection = path, connection
        self.lock = threading.RLock()
        self.callbacks: list[Callable[[], object]] = []

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with self.lock:
            try:
                yield self.connection
            except sqlite3.OperationalError as error:
                if may_pass(error):
                    raise Unavailable(str(error)) from error
                raise

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        with self.reading() as connection:
            connection.execute("BEGIN IMMEDIATE")
            try:
                yield connection
                connection.execute("COMMIT")
            finally:
                if connection.in_transaction:
                    connection.execute("ROLLBACK")

    async def all(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        with self.reading() as connection:
            cursor = connection.execute(sql, parameters)
            rows = cursor.fetchall()
        names = [column[0] for column in cursor.description] if rows else []
        return [dict(zip(names, row, strict=True)) for row in rows]

    async def execute(self, sql: str, parameters: Sequence[Any] = ()) -> int:
        with self.reading() as connection:
            return connection.execute(sql, parameters).rowcount

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Transaction]:
        with self.writing():
            callbacks = self.callbacks = []
            yield self
        for callback in callbacks:
            callback()

    def after_commit(self, callback: Callable[[], object]) -> None:
        self.callbacks.append(callback)

    async def lock_schema(self, tx: Transaction) -> None:
        """The file's lock has done that."""


@contextmanager
def open_database(path: str) -> Iterator[SqliteDatabase]:
    path = os.path.realpath(path)
    with ExitStack() as stack:
        try:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            # A file of its own, since on some systems this kind of lock and SQLite's get in each other's way.
            lock = os.open(f"{path}.lock", os.O_CREAT | os.O_RDWR, 0o600)
            stack.callback(os.close, lock)
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)  # which a child of a node does not inherit
            os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))  # SQLite gives its other files the same mode
            connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False, cached_statements=256)
            stack.enter_context(closing(connection))
            _refuse_anothers(path, connection)
            for pragma in _PRAGMAS:
                connection.execute(f"PRAGMA {pragma}")
        except BlockingIOError:
            raise StartupError(f"Another server is using {path}. Stop it, or give another --database.") from None
        except (OSError, sqlite3.Error) as error:
            raise StartupError(f"Cannot open the database {path}: {error}") from error
        connection.create_function("graphgen_contains", 2, _on_json(_contains), deterministic=True)
        connection.create_function("graphgen_has_entries", 2, _on_json(_has_entries), deterministic=True)
        yield SqliteDatabase(path, connection)


def _refuse_anothers(path: str, connection: sqlite3.Connection) -> None:
    tables = [name for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
    if tables and "graphgen_schema" not in tables:
        raise StartupError(
            f"{path} has tables that are not the server's, such as {tables[0]!r}. Give another --database."
        )
