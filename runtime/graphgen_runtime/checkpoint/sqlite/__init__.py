"""A saver on the standard library's `sqlite3`, for sync runs. `aio` has the one for async runs."""

import sqlite3
from _thread import allocate_lock
from collections.abc import AsyncIterator, Iterator
from contextlib import closing, contextmanager
from typing import Any, Self

from graphgen_runtime.checkpoint.base import BaseCheckpointSaver, CheckpointTuple, SerializerProtocol
from graphgen_runtime.engine.storage.records import Config, Filter, Writes, next_text_version
from graphgen_runtime.engine.storage.sqlite import tables
from graphgen_runtime.engine.storage.sqlite.batch import Batch, Watcher

_NOT_ASYNC = "SqliteSaver serves only sync runs. For async runs, use AsyncSqliteSaver from checkpoint.sqlite.aio."


class SqliteSaver(BaseCheckpointSaver[str]):
    """Commits each save before it returns. Open `conn` with `check_same_thread=False`: a lock guards its use."""

    jsonplus_serde = BaseCheckpointSaver.serde
    _has_task_path = True

    def __init__(self, conn: sqlite3.Connection, *, serde: SerializerProtocol | None = None) -> None:
        super().__init__(serde=serde)
        self.conn = conn
        self.lock = allocate_lock()
        self.is_setup = False
        self._batch_watcher = Watcher()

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

    def _prepare_connection(self) -> None:
        """Each use of the connection starts here, with the lock, and so sees all that runs have saved."""
        if not self.is_setup:
            self.setup()
        for batch in [*self._batch_watcher.batches]:
            self._batch_watcher.commit(batch)

    def saves_for_run(self, config: Config, may_lag: bool) -> Batch:
        """What the engine saves a run through. With `may_lag`, a save need not be committed when it returns."""
        return Batch(self, config, may_lag)

    @contextmanager
    def cursor(self, transaction: bool = True) -> Iterator[sqlite3.Cursor]:
        """A cursor for one's own SQL on the tables, under the saver's lock."""
        with self.lock, closing(self.conn.cursor()) as cursor:
            self._prepare_connection()
            if transaction:
                with self.conn:
                    yield cursor
            else:
                yield cursor

    get_next_version = next_text_version

    def get_tuple(self, config: Config) -> CheckpointTuple | None:
        with self.lock:
            self._prepare_connection()
            return tables.load(self.conn, self.serde, self._has_task_path, config)

    def put(self, config: Config, checkpoint: Any, metadata: Any, new_versions: Any) -> Any:
        self.__commit(
            tables.to_put(self.serde, tables.place_of(config), checkpoint, tables.dump_metadata(config, metadata))
        )
        return tables.saved_as(config, checkpoint)

    # The engine calls this on the run's own thread. A subclass's `put` does not inherit the mark.
    put.runs_inline = True  # type: ignore[attr-defined]

    def put_writes(self, config: Config, writes: Writes, task_id: str, task_path: str = "") -> None:
        self.__commit(tables.to_put_writes(self.serde, tables.place_of(config), writes, task_id, task_path))

    put_writes.runs_inline = True  # type: ignore[attr-defined]

    def delete_thread(self, thread_id: str) -> None:
        self.__commit(tables.to_delete(thread_id))

    def __commit(self, statements: list[tables.Statement]) -> None:
        with self.lock:
            self._prepare_connection()
            tables.commit(self.conn, statements)

    def list(
        self, config: Config | None, *, filter: Filter = None, before: Config | None = None, limit: int | None = None
    ) -> Iterator[CheckpointTuple]:
        with self.lock:
            self._prepare_connection()
            matches = tables.search(self.conn, config, filter, before, limit)
        for match in matches:
            with self.lock:
                saved = tables.load(self.conn, self.serde, self._has_task_path, match)
            if saved:
                yield saved

    async def aget_tuple(self, config: Config) -> CheckpointTuple | None:
        raise NotImplementedError(_NOT_ASYNC)

    async def alist(self, config: Config | None, **options: Any) -> AsyncIterator[CheckpointTuple]:
        raise NotImplementedError(_NOT_ASYNC)
        yield

    async def aput(self, config: Config, checkpoint: Any, metadata: Any, new_versions: Any) -> Any:
        raise NotImplementedError(_NOT_ASYNC)
