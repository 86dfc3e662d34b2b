"""Following a run or a thread. A reader that falls behind loses frames and is told so: it never holds up the run."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from typing import Self

from graphgen_server.errors import Unavailable
from graphgen_server.settings import HEARTBEAT_SECONDS
from graphgen_server.storage import threads
from graphgen_server.streams import frames
from graphgen_server.streams.frames import IDS_PER_TURN, RUN_DONE, Frame
from graphgen_server.streams.hub import Hub

BACKLOG_BYTES = 2**24
FEWEST_KEPT = 4  # frames, however large they are
_BYTES_AT_ONCE = 2**18
_SAVED_WITHIN_SECONDS = 0.1


class ShuttingDown(Exception):
    """The server stops before the run has ended. The client is to come back."""


def gap(reason: str) -> Frame:
    """Tells the SDKs that frames are missing, so that they read the state again."""
    return Frame(0, "", "gap", b'{"reason":"%s"}' % reason.encode())


class Reader:
    def __init__(
        self,
        hub: Hub,
        thread_id: str,
        run_id: str | None,
        is_over: Callable[[], Awaitable[bool]],
        only_end: bool = False,
    ) -> None:
        """With no `run_id` it follows the thread. `is_over` asks the tables whether there is anything to wait for."""
        self.hub, self.thread_id, self.run_id, self.is_over, self.only_end = hub, thread_id, run_id, is_over, only_end
        self.cursor = 0  # the id of the last frame that was given out, or that is not wanted
        self.backlog: deque[Frame] = deque()
        self.backlog_bytes = 0
        self.must_look = False
        self.has_seen_end = False
        self.news = asyncio.Event()
        self.loop = asyncio.get_running_loop()
        self.is_silent = False

    def __enter__(self) -> Self:
        self.hub.readers.setdefault(self.thread_id, set()).add(self)
        self.active_at = self.loop.time()
        self.timer = self.loop.call_later(HEARTBEAT_SECONDS, self._check_silence)
        return self

    def __exit__(self, *_: object) -> None:
        self.timer.cancel()
        readers = self.hub.readers[self.thread_id]
        readers.remove(self)
        if not readers:
            del self.hub.readers[self.thread_id]

    async def start_after(self, frame_id: int | None) -> None:
        """For a reader that joins late. None skips all that has been sent so far."""
        if frame_id is None and not self.only_end:
            if self.hub.is_shared and self.thread_id not in self.hub.writers and await self._is_being_written():
                await asyncio.sleep(_SAVED_WITHIN_SECONDS)  # the other worker's last frames are not in the table yet
            writer = self.hub.writers.get(self.thread_id)
            self.cursor = writer.last_id if writer else await frames.newest_id(self.hub.database, self.thread_id)
        else:
            self.cursor = frame_id or 0
        self.must_look = True

    async def _is_being_written(self) -> bool:
        thread = await threads.find(self.hub.database, self.thread_id, None, "holder")
        return bool(thread and thread["holder"])

    def offer(self, frame: Frame) -> None:
        if self.run_id not in (None, frame.run_id) or (self.only_end and frame.event != RUN_DONE):
            return
        # An earlier turn may have been on another worker. And a thread may have changed hands since its last run.
        if frame.opens_turn and (self.run_id is None or (self.hub.is_shared and not _is_first_attempt(frame))):
            self.must_look = True
        self.backlog.append(frame)
        self.backlog_bytes += frame.size
        while self.backlog_bytes > BACKLOG_BYTES and len(self.backlog) > FEWEST_KEPT:
            self.backlog_bytes -= self.backlog.popleft().size
            self.must_look = True
        self.news.set()

    def look_again(self) -> None:
        self.must_look = True
        self.news.set()

    def _check_silence(self) -> None:
        left = self.active_at + HEARTBEAT_SECONDS - self.loop.time()
        if left <= 0:
            self.is_silent, left = True, HEARTBEAT_SECONDS
            self.look_again()  # a signal may have been lost
        self.timer = self.loop.call_later(left, self._check_silence)

    async def batches(self) -> AsyncGenerator[list[Frame]]:
        """Frames in order, each once. An empty batch stands for a silence."""
        is_over = False
        while not self.has_seen_end:
            self.news.clear()
            if self.must_look:
                self.must_look = False
                try:
                    is_over = await self.is_over()  # first, since the last frames are committed with the status
                    if is_over and (self.only_end or self.run_id is None):
                        return
                    if not self.only_end:
                        async for batch in self._stored():
                            yield batch
                except Unavailable:
                    is_over = False
            elif self.backlog:
                if batch := self._fresh(self._from_backlog()):
                    yield batch
            elif is_over:
                return
            elif self.hub.is_closed:
                raise ShuttingDown
            elif self.is_silent:
                self.is_silent = False
                yield []
            else:
                await self.news.wait()

    async def _stored(self) -> AsyncIterator[list[Frame]]:
        may_have_more = True
        while may_have_more and not self.has_seen_end:
            writer = self.hub.writers.get(self.thread_id)
            unsaved = writer.unsaved[:] if writer and self.run_id in (None, writer.run_id) else []
            batches, may_have_more = await frames.load(self.hub.database, self.thread_id, self.run_id, self.cursor)
            for stored in batches if may_have_more or not unsaved else [*batches, unsaved]:
                while self.backlog and self.backlog[0].id < stored[0].id:
                    if batch := self._fresh(self._from_backlog(before=stored[0].id)):
                        yield batch
                if batch := self._fresh(stored):
                    yield batch

    def _from_backlog(self, before: float = float("inf")) -> list[Frame]:
        taken, enough = [], self.backlog_bytes - _BYTES_AT_ONCE
        while self.backlog and self.backlog_bytes > enough and self.backlog[0].id < before:
            taken.append(frame := self.backlog.popleft())
            self.backlog_bytes -= frame.size
        return taken

    def _fresh(self, found: list[Frame]) -> list[Frame]:
        fresh = []
        for frame in found:
            if frame.id > self.cursor:
                if frame.id != self.cursor + 1 and frame.id % IDS_PER_TURN != 1:
                    fresh.append(gap("expired"))
                fresh.append(frame)
                self.cursor = frame.id
            if frame.event == RUN_DONE and self.run_id:
                self.has_seen_end = True
        if fresh:
            self.active_at, self.is_silent = self.loop.time(), False
        return fresh


def _is_first_attempt(frame: Frame) -> bool:
    return frame.data.endswith(b'"attempt":1}')
