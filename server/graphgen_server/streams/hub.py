"""Where a thread's writer and its readers meet."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from graphgen_server.backend import Backend
from graphgen_server.storage.database import Transaction
from graphgen_server.streams.frames import Frame
from graphgen_server.tasks import Tasks

if TYPE_CHECKING:
    from graphgen_server.streams.reader import Reader
    from graphgen_server.streams.writer import Writer


class Hub:
    def __init__(self, backend: Backend) -> None:
        self.database, self.signals = backend.database, backend.signals
        self.is_shared = backend.signals is not None
        self.readers: dict[str, set[Reader]] = {}  # by thread, as is the next
        self.writers: dict[str, Writer] = {}
        self.tasks = Tasks()
        self.saving_turns = asyncio.Semaphore(2)  # so that batches grow, and not their number, when the database lags
        self.is_closed = False

    def deliver(self, thread_id: str, frame: Frame) -> None:
        for reader in self.readers.get(thread_id, ()):
            reader.offer(frame)

    def wake(self, thread_id: str | None) -> None:
        """Have this process's readers of a thread, or of all, look at the tables."""
        for readers in self.readers.values() if thread_id is None else [self.readers.get(thread_id, set())]:
            for reader in readers:
                reader.look_again()

    async def announce(self, tx: Transaction, thread_id: str) -> None:
        """For a change that ends streams and has no frame: a waiting run is cancelled, or the thread is deleted."""
        if self.signals:
            await self.signals.send(tx, "frames", thread_id)
        tx.after_commit(lambda: self.wake(thread_id))

    def close(self) -> None:
        self.is_closed = True
        self.wake(None)
