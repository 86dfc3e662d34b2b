"""Group commit for runs with durability "async". A commit, above all its fsync, costs more than a quick step."""

from __future__ import annotations

from math import inf
from sqlite3 import Error
from typing import TYPE_CHECKING, Any

from graphgen_runtime.checkpoint.records import Config, Writes
from graphgen_runtime.checkpoint.sqlite import tables

if TYPE_CHECKING:
    from graphgen_runtime.checkpoint.sqlite import SqliteSaver

FIRST_SAVES = 16  # are not held, so a short run starts no timer
MOST_HELD = 64  # statements
LONGEST_HOLD_SECONDS = 0.01


class Batch:
    """One run's saves. They are held until there are enough, the timer ends, the saver is used or the run flushes."""

    def __init__(self, saver: SqliteSaver, may_lag: bool) -> None:
        self.saver = saver
        self.held: list[tables.Statement] = []
        self.direct_saves_left: float = FIRST_SAVES if may_lag else inf
        self.metadata_end = b""
        self.timer: Any = None

    def put(self, config: Config, checkpoint: Any, metadata: Any, new_versions: Any) -> None:
        if len(metadata) == 3 and self.metadata_end:  # of source, step and parents, the last never changes in a run
            text = b'{"source": "%s", "step": %d%s' % (metadata["source"].encode(), metadata["step"], self.metadata_end)
        else:
            text = tables.dump_metadata(config, metadata)
            self.metadata_end = text[text.find(b', "parents"') :] if len(metadata) == 3 else b""
        self._add(tables.to_put(self.saver.serde, config, checkpoint, text))

    def put_writes(self, config: Config, writes: Writes, task_id: str, task_path: str) -> None:
        self._add(tables.to_put_writes(self.saver.serde, config, writes, task_id, task_path))

    def flush(self) -> None:
        with self.saver.lock:
            if self.timer:
                self.timer.cancel()
                self.timer = None
            self._commit()

    def commit_for_another_thread(self) -> None:
        """Call it with the saver's lock. What fails here is left for the run to try again, and to raise."""
        try:
            if self.held:
                tables.commit(self.saver.conn, self.held)
                self.held = []
        except Error:
            self.direct_saves_left = inf
        self.saver._batches.pop(self, None)

    def _add(self, statements: list[tables.Statement]) -> None:
        with self.saver.lock:
            self.held += statements
            self.direct_saves_left -= 1
            if self.direct_saves_left < 0 and len(self.held) < MOST_HELD and (self.timer or self._start_timer()):
                self.saver._batches[self] = None
            else:
                self._commit()

    def _commit(self) -> None:
        held, self.held = self.held, []
        self.saver._batches.pop(self, None)
        if held:
            self.saver._prepare()
            tables.commit(self.saver.conn, held)

    def _start_timer(self) -> Any:
        from threading import Timer

        try:
            timer = Timer(LONGEST_HOLD_SECONDS, self._on_timer)
            timer.start()
            self.timer = timer
        except RuntimeError:  # this platform has no threads
            self.direct_saves_left = inf
        return self.timer

    def _on_timer(self) -> None:
        with self.saver.lock:
            self.timer = None
            self.commit_for_another_thread()
