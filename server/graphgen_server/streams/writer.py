"""The frames of one lease. Readers in this process get each at once, and the table gets them in batches."""

import asyncio
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Self

from graphgen_server.backend import Lease
from graphgen_server.encoding import dumps
from graphgen_server.errors import Unavailable
from graphgen_server.storage.database import Transaction
from graphgen_server.streams import frames
from graphgen_server.streams.frames import IDS_PER_TURN, Frame
from graphgen_server.streams.hub import Hub

BATCH_SECONDS = 0.02
BATCH_BYTES = 2**18
LOG_BYTES = 2**26  # of one run, past which its oldest frames are dropped
RESUMABLE_SECONDS = 3600
PASSING_SECONDS = 120  # for frames that are stored only to reach other workers


class Writer:
    def __init__(self, hub: Hub, lease: Lease, is_resumable: bool) -> None:
        self.hub, self.lease, self.run_id = hub, lease, lease.run_id or ""
        self.last_id = lease.turn * IDS_PER_TURN
        self.is_stored = is_resumable or hub.is_shared
        self.lifetime = RESUMABLE_SECONDS if is_resumable else PASSING_SECONDS
        self.unsaved: list[Frame] = []  # a frame leaves it only once readers can find it in the table
        self.unpaced_bytes = self.saved_bytes = 0
        self.marks: deque[tuple[int, int]] = deque([(0, 0)])  # an id, and the bytes saved up to it
        self.timer: asyncio.TimerHandle | None = None
        self.saving = asyncio.Lock()
        self.is_open = True

    def __enter__(self) -> Self:
        self.hub.writers[self.lease.thread_id] = self
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_timer()
        self.is_open = False
        if self.hub.writers.get(self.lease.thread_id) is self:
            del self.hub.writers[self.lease.thread_id]

    def add(self, event: str, data: Any) -> None:
        if not self.is_open:
            return
        self.last_id += 1
        # A copy, since orjson's bytes keep the kilobytes of its buffer, and a frame may be held for long.
        frame = Frame(self.last_id, self.run_id, event, memoryview(dumps(data)).tobytes())
        self.unpaced_bytes += frame.size
        self.hub.deliver(self.lease.thread_id, frame)
        if self.is_stored:
            self.unsaved.append(frame)
            if self.timer is None:
                self.timer = asyncio.get_running_loop().call_later(BATCH_SECONDS, self._save_soon)

    async def pace(self) -> None:
        """Between the frames of a burst, let the table and the readers have theirs. It never waits for a reader."""
        if self.unpaced_bytes > BATCH_BYTES:
            self.unpaced_bytes = 0
            await asyncio.shield(self.hub.tasks.spawn(self._save()))
            if len(self.unsaved) > 1 and sum(frame.size for frame in self.unsaved) > LOG_BYTES:
                raise Unavailable("The run's frames cannot be stored")

    async def seal(self) -> None:
        """Take no more frames, and let a save that is under way end."""
        self.is_open = False
        self._stop_timer()
        async with self.saving:
            pass

    async def finish(self, tx: Transaction, last: Sequence[tuple[str, Any]], keeps_earlier: bool = True) -> None:
        """Store what is left in the transaction that ends the lease. Readers get `last` once that has committed."""
        closing = [Frame(self.last_id + n, self.run_id, event, dumps(data)) for n, (event, data) in enumerate(last, 1)]
        if self.is_stored and (rest := [*(self.unsaved if keeps_earlier else ()), *closing]):
            await frames.store(tx, self.hub.signals, self.lease, rest, self.lifetime, is_held=True)

        def deliver() -> None:
            for frame in closing:
                self.hub.deliver(self.lease.thread_id, frame)

        tx.after_commit(deliver)

    def _stop_timer(self) -> None:
        if self.timer:
            self.timer.cancel()
            self.timer = None

    def _save_soon(self) -> None:
        self.hub.tasks.spawn(self._save_in_turn())

    async def _save_in_turn(self) -> None:
        async with self.hub.saving_turns:
            await self._save()

    async def _save(self) -> None:
        async with self.saving:
            self._stop_timer()
            if not (self.is_open and (batch := self.unsaved[:])):
                return
            with suppress(Unavailable):  # the next batch has these too
                await frames.store(self.hub.database, self.hub.signals, self.lease, batch, self.lifetime, is_held=False)
                del self.unsaved[: len(batch)]
                await self._trim(batch)

    async def _trim(self, batch: list[Frame]) -> None:
        self.saved_bytes += sum(frame.size for frame in batch)
        if self.saved_bytes - self.marks[-1][1] > LOG_BYTES // 16:
            self.marks.append((batch[-1].id, self.saved_bytes))
        while len(self.marks) > 2 and self.saved_bytes - self.marks[0][1] > LOG_BYTES:
            self.marks.popleft()
            sql = "DELETE FROM frames WHERE thread_id = ? AND run_id = ? AND last_id <= ?"
            await self.hub.database.execute(sql, [self.lease.thread_id, self.run_id, self.marks[0][0]])
