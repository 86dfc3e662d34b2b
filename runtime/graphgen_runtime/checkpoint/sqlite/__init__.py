"""A saver on the standard library's `sqlite3`, for sync runs. `aio` has the one for async runs."""

import sqlite3
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any, Self

from graphgen_runtime.checkpoint.base import BaseCheckpointSaver, CheckpointTuple, SerializerProtocol
from graphgen_runtime.engine.storage.records import Config, Filter, Writes, is_stock, next_text_version, stock
from graphgen_runtime.engine.storage.sqlite import tables
from graphgen_runtime.engine.storage.sqlite.batch import Batch

_NOT_ASYNC = "SqliteSaver serves only sync runs. For async runs, use AsyncSqliteSaver from checkpoint.sqlite.aio."


class SqliteSaver(BaseCheckpointSaver[str]):
    """Open `conn` with `check_same_thread=False`, so that runs can save in the background. A lock guards its use."""

    jsonplus_serde = BaseCheckpointSaver.serde
    _has_task_path = True
    _shared_conn: Any = None  # one that other threads are known to be able to use

    def __init__(self, conn: sqlite3.Connection, *, serde: SerializerProtocol | None = None) -> None:
        super().__init__(serde=serde)
        self.conn = conn
        self.lock = threading.Lock()
        self.is_setup = False
        self._batches: dict[Batch, None] = {}  # of the runs that have saves queued

    @classmethod
    @contextmanager
    def from_conn_string(cls, conn_string: str) -> Iterator[Self]:
        """A saver on a file or on ":memory:", closed when the `with` block ends."""
        with closing(sqlite3.connect(conn_string, check_same_thread=False)) as conn:
            yield cls(conn)

    def setup(self) -> None:
        """Create the tables. The first use of the saver calls this."""
        if not self.is_setup:
            self._has_task_path = tables.create(self.conn)
            self.is_setup = True

    @stock
    @contextmanager
    def cursor(self, transaction: bool = True) -> Iterator[sqlite3.Cursor]:
        """A cursor under the saver's lock, which sees all that runs have saved. Every method gets its own here."""
        with self.lock:
            self.setup()
            with closing(self.conn.cursor()) as cursor:
                for batch in [*self._batches]:
                    batch.store()
                try:
                    yield cursor
                finally:
                    if transaction:
                        self.conn.commit()

    def _way_to_save_runs(self) -> type[Batch] | None:
        return Batch if is_stock(self, "cursor") and type(self.conn) is sqlite3.Connection else None

    @stock
    def _is_bound_to_a_thread(self) -> bool:
        """Whether `conn` was opened without `check_same_thread=False`. Only trying it on another thread tells."""
        if not is_stock(self, "cursor") or type(getattr(type(self), "conn", None)) is property:
            return False  # it may have a connection for each thread
        conn = self.conn

        def try_it() -> None:
            with suppress(sqlite3.ProgrammingError):
                conn.getlimit(sqlite3.SQLITE_LIMIT_LENGTH)
                self._shared_conn = conn

        if conn is not self._shared_conn and isinstance(conn, sqlite3.Connection):
            try:
                (trial := threading.Thread(target=try_it)).start()
            except RuntimeError:  # no thread can start
                return False
            trial.join()
            return conn is not self._shared_conn
        return False

    get_next_version = next_text_version

    def get_tuple(self, config: Config) -> CheckpointTuple | None:
        return self.__load(config)

    def __load(self, config: Config) -> CheckpointTuple | None:
        with self.cursor(transaction=False) as cursor:
            return tables.decode(self.serde, tables.fetch(cursor, self._has_task_path, config))

    @stock
    def put(self, config: Config, checkpoint: Any, metadata: Any, new_versions: Any) -> Any:
        text = tables.dump_metadata(config, metadata)
        row = tables.checkpoint_row(self.serde, tables.place_of(config), checkpoint, text)
        with self.cursor() as cursor:
            tables.insert(cursor, row)
        return tables.saved_as(config, checkpoint)

    @stock
    def put_writes(self, config: Config, writes: Writes, task_id: str, task_path: str = "") -> None:
        rows = tables.write_rows(self.serde, tables.place_of(config), writes, task_id, task_path)
        with self.cursor() as cursor:
            tables.insert(cursor, rows)

    def delete_thread(self, thread_id: str) -> None:
        with self.cursor() as cursor:
            tables.delete(cursor, thread_id)

    def list(
        self, config: Config | None, *, filter: Filter = None, before: Config | None = None, limit: int | None = None
    ) -> Iterator[CheckpointTuple]:
        with self.cursor(transaction=False) as cursor:
            matches = tables.search(cursor, config, filter, before, limit)
        yield from (saved for match in matches if (saved := self.__load(match)))

    async def aget_tuple(self, config: Config) -> CheckpointTuple | None:
        raise NotImplementedError(_NOT_ASYNC)

    async def alist(self, config: Config | None, **options: Any) -> AsyncIterator[CheckpointTuple]:
        raise NotImplementedError(_NOT_ASYNC)
        yield

    async def aput(self, config: Config, checkpoint: Any, metadata: Any, new_versions: Any) -> Any:
        raise NotImplementedError(_NOT_ASYNC)
