"""Scheduling in one process: the runs table is the queue, and each busy thread has an asyncio task."""

import asyncio
from collections import deque

from graphgen_server.backend import Execute, Scheduler, Turn
from graphgen_server.clock import now, seconds_until
from graphgen_server.storage.database import Database, Transaction
from graphgen_server.storage.runs import UNFINISHED
from graphgen_server.tasks import Tasks

_PAUSE_SECONDS = 0.5  # before a run is tried again


class LocalScheduler(Scheduler):
    def __init__(self, database: Database, jobs: int) -> None:
        self.database = database
        self.slots = asyncio.Semaphore(jobs)
        self.queues: dict[str, deque[str]] = {}
        self.tasks = Tasks()
        self.execute: Execute | None = None  # None unless runs are being taken
        # Only the next delayed run has a timer, so a cancelled one leaves nothing behind.
        self.alarm: asyncio.TimerHandle | None = None

    async def enqueue(self, tx: Transaction, thread_id: str, run_id: str, delay: float) -> None:
        if delay:
            tx.after_commit(lambda: self._wake_in(delay))
        else:
            tx.after_commit(lambda: self._queue(thread_id, run_id))

    async def start(self, execute: Execute) -> None:
        self.execute = execute
        begun_first = "CASE WHEN attempt > 0 THEN 0 ELSE 1 END, created_at"
        sql = f"SELECT thread_id, run_id FROM runs WHERE {UNFINISHED} AND due_at IS NULL ORDER BY {begun_first}"
        for run in await self.database.all(sql):
            self._queue(run["thread_id"], run["run_id"])
        await self._release_due()

    async def stop(self) -> None:
        self.execute = None
        if self.alarm:
            self.alarm.cancel()
        await self.tasks.wait()

    def _wake_in(self, seconds: float) -> None:
        loop = asyncio.get_running_loop()
        if self.execute and (self.alarm is None or loop.time() + seconds < self.alarm.when()):
            if self.alarm:
                self.alarm.cancel()
            self.alarm = loop.call_later(seconds, lambda: self.tasks.spawn(self._release_due()))

    async def _release_due(self) -> None:
        self.alarm, moment = None, now()
        delayed = f"SELECT thread_id, run_id, due_at FROM runs WHERE {UNFINISHED} AND due_at"
        try:
            due = await self.database.all(f"{delayed} <= ? ORDER BY due_at", [moment])
            following = await self.database.one(f"{delayed} > ? ORDER BY due_at LIMIT 1", [moment])
        except Exception:
            self._wake_in(_PAUSE_SECONDS)
            raise
        for run in due:
            if run["run_id"] not in self.queues.get(run["thread_id"], ()):
                self._queue(run["thread_id"], run["run_id"])
        if following:
            self._wake_in(max(seconds_until(following["due_at"]), 0))

    def _queue(self, thread_id: str, run_id: str) -> None:
        if thread_id in self.queues:
            self.queues[thread_id].append(run_id)
        elif self.execute:
            self.queues[thread_id] = deque([run_id])
            self.tasks.spawn(self._work_off(thread_id))

    async def _work_off(self, thread_id: str) -> None:
        queue = self.queues[thread_id]
        try:
            while queue:
                async with self.slots:
                    if self.execute is None:
                        return
                    turn = await self.execute(thread_id, queue[0])
                if turn is not Turn.AGAIN:
                    queue.popleft()
                elif self.execute is not None:
                    await asyncio.sleep(_PAUSE_SECONDS)
        finally:
            del self.queues[thread_id]
