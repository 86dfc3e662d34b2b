"""A run's saves to a `SqliteSaver`. Those that queue up are stored together, since a commit costs more than a step."""

from __future__ import annotations

import time
from collections import deque
from itertools import chain, groupby
from operator import itemgetter
from sqlite3 import SQLITE_BUSY, Connection, Error
from typing import Any

from graphgen_runtime.engine.storage.records import Config, Writes
from graphgen_runtime.engine.storage.sqlite import tables

_LARGEST_GROUP = 64  # saves
_GRACE_MILLISECONDS = 5
_REASONS_TO_WAIT = (
    "SELECT 1 FROM pragma_database_list WHERE file != '' UNION ALL SELECT 1 FROM sqlite_master WHERE type = 'trigger' "
    "UNION ALL SELECT 1 FROM sqlite_temp_master WHERE type = 'trigger'"
)


class Batch:
    may_wait = True
    error: Exception | None = None

    def __init__(self, saver: Any, config: Config) -> None:
        self.saver, self.config = saver, config
        self.place = tables.place_of(config)  # of the checkpoint that was queued last, or else loaded
        self.queue: deque[tables.Rows] = deque()
        self.metadata_end = b""

    def put(self, checkpoint: Any, metadata: Any) -> None:
        if len(metadata) == 3 and self.metadata_end:  # of source, step and parents, the last never changes in a run
            text = b'{"source": "%s", "step": %d%s' % (metadata["source"].encode(), metadata["step"], self.metadata_end)
        else:
            text = tables.dump_metadata(self.config, metadata)
            self.metadata_end = text[text.find(b', "parents"') :] if len(metadata) == 3 else b""
        parent = self.place
        self.queue.append(tables.checkpoint_row(self.saver.serde, parent, checkpoint, text))
        self.saver._batches[self] = None
        self.place = parent[0], parent[1], checkpoint["id"]

    def put_writes(self, writes: Writes, task_id: str, task_path: str) -> None:
        self.queue.append(tables.write_rows(self.saver.serde, self.place, writes, task_id, task_path))
        self.saver._batches[self] = None

    def flush(self) -> None:
        if self.queue:
            with self.saver.lock:
                self.saver.setup()
                self.store()
        if self.error:
            raise self.error

    def is_in_memory(self) -> bool:
        """Whether storing only computes: the database has no file, and no trigger to call the program's functions."""
        if not self.saver.lock.acquire(False):
            return False
        try:
            return not self.saver.conn.execute(_REASONS_TO_WAIT).fetchall()
        except Error:
            return False
        finally:
            self.saver.lock.release()

    def store_if_free(self) -> None:
        """Store what is queued, unless someone else is using the connection."""
        saver = self.saver
        if saver.is_setup and not saver.conn.in_transaction and saver.lock.acquire(False):
            try:
                self.store()
            finally:
                saver.lock.release()

    def store(self) -> None:
        """Call this with the saver's lock. A failure is kept for the run to raise, since any reader may get here."""
        self.saver._batches.pop(self, None)
        # Saves stay queued until they are stored, so `flush` cannot return early. Storing one twice changes nothing.
        while group := [self.queue[index] for index in range(min(len(self.queue), _LARGEST_GROUP))]:
            try:
                if not self.error:
                    _store_in_order(self.saver.conn, group)
            except Exception as error:
                self.error = error
            for _ in group:
                self.queue.popleft()


def _store_in_order(conn: Connection, group: list[tables.Rows]) -> None:
    try:
        _commit(conn, group)
    except Exception as error:
        if len(group) == 1 or getattr(error, "sqlite_errorcode", 0) & 0xFF == SQLITE_BUSY:
            raise
        for rows in group:  # keep those before the one that fails
            _commit(conn, [rows])


def _commit(conn: Connection, group: list[tables.Rows]) -> None:
    """No transaction is opened, so no lock is held while this thread waits for the GIL, and nodes may share `conn`.

    One that the program has open gets a moment to end. Then it is committed, as LangGraph's next save would do.
    """
    for _ in range(0 if getattr(conn, "autocommit", None) is False else _GRACE_MILLISECONDS):
        if not conn.in_transaction:
            _insert(conn, group)
            if not conn.in_transaction:
                return
        time.sleep(0.001)
    try:
        _insert(conn, group)
    finally:
        conn.commit()


def _insert(conn: Connection, group: list[tables.Rows]) -> None:
    # Writes go first: they do no harm without their checkpoint, but its child may need them.
    ordered = sorted(group, key=lambda rows: rows[0] is tables.CHECKPOINTS)
    cursor = conn.cursor()
    for target, saves in groupby(ordered, itemgetter(0)):
        tables.insert(cursor, (target, [*chain.from_iterable(map(itemgetter(1), saves))]), by_itself=True)
