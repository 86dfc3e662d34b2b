"""Group commit for runs with durability "async". A commit, above all its fsync, costs more than a quick step."""

from __future__ import annotations

from math import inf
from sqlite3 import Error
from time import sleep
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.storage.records import Config, Writes
from graphgen_runtime.engine.storage.sqlite import tables

if TYPE_CHECKING:
    from graphgen_runtime.checkpoint.sqlite import SqliteSaver

FIRST_SAVES = 16  # are not held, so a short run starts no thread
MOST_HELD = 64  # statements
TICK_SECONDS = 0.01


class Batch:
    """One run's saves. They are held until there are enough, a tick passes, the saver is used or the run flushes."""

    def __init__(self, saver: SqliteSaver, config: Config, may_lag: bool) -> None:
        self.saver, self.config = saver, config
        self.place = tables.place_of(config)  # of the checkpoint that was stored last, or else loaded
        self.held: list[tables.Statement] = []
        self.direct_saves_left = FIRST_SAVES if may_lag else inf
        self.metadata_end = b""

    def put(self, checkpoint: Any, metadata: Any, new_versions: Any) -> None:
        if len(metadata) == 3 and self.metadata_end:  # of source, step and parents, the last never changes in a run
            text = b'{"source": "%s", "step": %d%s' % (metadata["source"].encode(), metadata["step"], self.metadata_end)
        else:
            text = tables.dump_metadata(self.config, metadata)
            self.metadata_end = text[text.find(b', "parents"') :] if len(metadata) == 3 else b""
        parent = self.place
        self._add(tables.to_put(self.saver.serde, parent, checkpoint, text))
        self.place = parent[0], parent[1], checkpoint["id"]

    def put_writes(self, writes: Writes, task_id: str, task_path: str) -> None:
        self._add(tables.to_put_writes(self.saver.serde, self.place, writes, task_id, task_path))

    def flush(self) -> None:
        with self.saver.lock:
            self._commit()

    def _add(self, statements: list[tables.Statement]) -> None:
        with self.saver.lock:
            is_watched = bool(self.held)
            self.held += statements
            self.direct_saves_left -= 1
            if self.direct_saves_left >= 0 or len(self.held) >= MOST_HELD:
                self._commit()
            elif not (is_watched or self.saver._batch_watcher.watch(self)):
                self.direct_saves_left = inf
                self._commit()

    def _commit(self) -> None:
        held, self.held = self.held, []
        self.saver._batch_watcher.batches.pop(self, None)
        if held:
            self.saver._prepare_connection()
            tables.commit(self.saver.conn, held)


class Watcher:
    """The batches of one saver that hold saves, and a thread that commits those whose run is busy with a slow node."""

    def __init__(self) -> None:
        self.batches: dict[Batch, None] = {}  # oldest first
        self.thread: Any = None
        self.was_asked = False

    def watch(self, batch: Batch) -> bool:
        """False on a platform that has no threads. Call this and `commit` with the saver's lock."""
        self.was_asked = True
        if not (self.thread and self.thread.is_alive()):
            from threading import Thread

            # Not a daemon, so the saves are stored even if the program abandons its stream and exits.
            self.thread = Thread(target=self._tick, args=[batch.saver.lock], name="graphgen-commit", daemon=False)
            try:
                self.thread.start()
            except RuntimeError:
                return False
        self.batches[batch] = None
        return True

    def commit(self, batch: Batch) -> None:
        """What fails here is left for the run to try again on its own thread, and to raise."""
        del self.batches[batch]
        try:
            tables.commit(batch.saver.conn, batch.held)
            batch.held = []
        except Error:
            batch.direct_saves_left = inf

    def _tick(self, lock: Any) -> None:
        while True:
            before = [(batch, batch.held) for batch in [*self.batches]]
            self.was_asked = False
            sleep(TICK_SECONDS)
            for batch, held in before:
                if batch.held is held:
                    with lock:
                        if batch in self.batches:
                            self.commit(batch)
            if not (self.was_asked or self.batches):
                with lock:
                    if not self.batches:
                        self.thread = None
                        return
