"""A thread pool in which quick jobs rarely change thread, and blocking jobs overlap at once.

The owner of a batch works through it after waking one spare thread. The spare needs the GIL, so it gets a job only
when the owner blocks, and it wakes the next spare before it starts. Threads are limited per batch and never per
process, since nested fan-outs would deadlock. Where no thread can start, the owner does all the jobs in turn.
"""

from __future__ import annotations

import os
import threading
import time
from _queue import Empty, SimpleQueue  # `queue` would bring `heapq` into every cold start
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any, Generic, Self, TypeVar

from graphgen_runtime.engine.lazy import layer

T = TypeVar("T")

DEFAULT_WIDTH = 32  # the most threads that one batch uses, unless it is given a limit
_IDLE_SECONDS = 5.0


class _Pool:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.batches: dict[Batch[Any], None] = {}  # those with jobs to give, oldest first
        self.idle: list[threading.Lock] = []  # each is the gate of one sleeping thread
        self.waking = False
        self.threads = 0

    def wake(self) -> bool:
        """See that a spare thread is on its way. False if none can be had."""
        with self.lock:
            if not self.waking:
                if self.idle:
                    self.idle.pop().release()
                elif self.threads and self.threads >= layer("engine.drivers.allowance").thread_allowance():
                    return False
                else:
                    try:
                        threading.Thread(target=self._serve, name="graphgen-worker", daemon=True).start()
                    except RuntimeError:
                        return False
                    self.threads += 1
                self.waking = True
        return True

    def _serve(self) -> None:
        gate = threading.Lock()
        gate.acquire()
        while True:
            with self.lock:
                self.waking = False
            while self._help(gate):
                pass
            if not gate.acquire(timeout=_IDLE_SECONDS):
                with self.lock:
                    if gate in self.idle:
                        self.idle.remove(gate)
                        self.threads -= 1
                        return
                gate.acquire()

    def _help(self, gate: threading.Lock) -> bool:
        with self.lock:
            batch = next((batch for batch in self.batches if batch.jobs and batch.workers < batch.width), None)
            if batch is None:
                self.idle.append(gate)
                return False
            batch.workers += 1
        if len(self.batches) > 1:
            self.wake()
        batch.work()
        batch.wake()
        return True


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.__init__)  # type: ignore[misc]  # a child has none of the threads


class Batch(Generic[T]):
    """Jobs that may overlap. Leaving the `with` block drops those that have not started and waits for the rest.

    `do` returns True to say that its job failed, and that those which are still queued should not start.
    """

    def __init__(self, jobs: Iterable[T], do: Callable[[T], Any], width: int | None = None) -> None:
        self.jobs = deque(jobs)
        self.count = len(self.jobs)
        self.do = do
        self.width = width or DEFAULT_WIDTH
        self.workers = 0
        self.error: BaseException | None = None
        self.signals: SimpleQueue[None] = SimpleQueue()

    def start(self, caller_works: bool) -> None:
        with _pool.lock:
            _pool.batches[self] = None
            self.workers += caller_works
        if not caller_works:
            if _pool.wake():
                return
            with _pool.lock:
                self.workers += 1
        self.work()

    def work(self) -> None:
        jobs, do, pool = self.jobs, self.do, _pool
        try:
            while jobs:
                try:
                    job = jobs.popleft()
                except IndexError:  # another worker took the last one
                    break
                if not pool.waking and jobs and self.workers < self.width:
                    pool.wake()
                if do(job):
                    self._drop_unstarted()
        except BaseException as error:
            self.error = self.error or error
            jobs.clear()
        finally:
            with pool.lock:
                self.workers -= 1
                pool.batches.pop(self, None)

    def _drop_unstarted(self) -> None:
        """Drop the jobs that had to queue. The first `width` count as started, whichever thread got to them."""
        with _pool.lock:
            try:
                for _ in range(self.count - self.width):
                    self.jobs.pop()
            except IndexError:
                pass
            self.count = self.width

    def wake(self) -> None:
        self.signals.put(None)

    def wait(self, deadline: float | None) -> bool:
        """Sleep until a worker leaves or someone calls `wake`. False if the deadline came first."""
        try:
            self.signals.get(timeout=None if deadline is None else max(0, deadline - time.monotonic()))
        except Empty:
            return False
        return True

    def is_finished(self) -> bool:
        return not self.jobs and not self.workers

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: Any, *_: Any) -> None:
        if not self.is_finished():
            with _pool.lock:
                self.jobs.clear()
                _pool.batches.pop(self, None)
            while self.workers:
                self.wait(None)
        del self.do  # it may refer back to the batch
        if self.error and kind is None:
            raise self.error
