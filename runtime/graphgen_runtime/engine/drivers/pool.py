"""The worker threads of one run or one batch. They start on demand, and end with it.

One worker is woken for a list of jobs. It wakes the owner, who then needs the GIL, and so gets to add more workers only
once that one blocks or has finished. Quick jobs share a thread, and blocking ones overlap at once, with no timer.

Only `threading.Lock` and `threading.Thread` are used, which gevent patches. No lock guards the lists: each change to
one is a single call, which is atomic.
"""

from __future__ import annotations

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

from graphgen_runtime.engine.allowance import thread_allowance

# That of `ThreadPoolExecutor`, which LangGraph runs tasks on.
DEFAULT_WIDTH = min(32, (getattr(os, "process_cpu_count", os.cpu_count)() or 1) + 4)

_open: set[Workers] = set()
_is_exiting = False


class Workers:
    """The owner calls `start`, then `wait` until they `are_done`, as often as it likes, and at last `close`."""

    def __init__(self, width: int | None) -> None:
        if width is not None and width < 0:
            raise ValueError(f"max_concurrency must be greater than 0, not {width}")
        self.width = width or DEFAULT_WIDTH
        self.jobs: deque[Any] = deque()
        self.threads: list[threading.Thread] = []
        self.idle: list[threading.Lock] = []  # each is the gate of one sleeping thread
        self.error: BaseException | None = None
        self.is_closed = False
        self.news = threading.Lock()  # unlocked while there is something that the owner has not seen
        _open.add(self)

    def start(self, jobs: Iterable[Any], do: Callable[[Any], None]) -> None:
        self.news.acquire(blocking=False)
        self.do = do
        self.jobs.extend(jobs)
        self.queued = len(self.jobs) - self.width  # how many have to wait for a thread
        if not self._add_worker():
            self._work()  # this platform has no threads, or no memory for one

    def are_done(self) -> bool:
        """Raises what escaped from a job."""
        if self.jobs or len(self.idle) < len(self.threads):
            return False
        if self.error:
            raise self.error
        return True

    def wait(self, deadline: float | None = None) -> bool:
        """Sleep until a worker has news or someone calls `wake`. False if the deadline came first."""
        if not self.news.acquire(timeout=-1 if deadline is None else max(0, deadline - time.monotonic())):
            return False
        self._spread()
        return True

    def wake(self) -> None:
        """Safe to call from any thread."""
        if self.news.locked():
            try:
                self.news.release()
            except RuntimeError:  # another thread has just done so
                pass

    def drop_queued(self) -> None:
        """The first `width` jobs count as started, whether or not a thread has got to them."""
        queued, self.queued = self.queued, 0
        try:
            for _ in range(queued):
                self.jobs.pop()
        except IndexError:
            pass

    def close(self) -> None:
        """Wait until the jobs that were not dropped have run, and the threads have ended."""
        try:
            self._spread()
        finally:
            threads, self.is_closed = self.threads.copy(), True
            self._dismiss_idle()
        for thread in threads:
            if thread is not threading.current_thread():  # the collector may close an abandoned stream anywhere
                thread.join()
        _open.discard(self)
        if not self.threads:
            vars(self).pop("do", None)  # it refers back to this

    def _spread(self) -> None:
        for _ in range(len(self.jobs)):
            if not (self.jobs and self._add_worker()):
                break

    def _add_worker(self) -> bool:
        try:
            self.idle.pop().release()
            return True
        except IndexError:
            pass
        if len(self.threads) >= self.width or threading.active_count() > thread_allowance():
            return False
        thread = threading.Thread(target=self._serve, name="graphgen-worker")
        self.threads.append(thread)
        try:
            thread.start()
        except RuntimeError:
            self.threads.remove(thread)
            return False
        return True

    def _serve(self) -> None:
        gate = threading.Lock()
        gate.acquire()
        while True:
            if len(self.jobs) > 1:
                self.wake()
            self._work()
            self.idle.append(gate)
            # Looked at after going idle, so that a `close` cannot come between and miss this thread.
            if self.is_closed or _is_exiting:
                try:
                    self.idle.remove(gate)
                    break
                except ValueError:  # somebody is opening the gate
                    pass
            self.wake()
            gate.acquire()
        self.threads.remove(threading.current_thread())
        self.wake()

    def _work(self) -> None:
        jobs = self.jobs
        while jobs:
            try:
                job = jobs.popleft()
            except IndexError:  # another worker took the last one
                return
            try:
                self.do(job)
            except BaseException as error:
                self.error = self.error or error
                jobs.clear()

    def _dismiss_idle(self) -> None:
        try:
            while True:
                self.idle.pop().release()
        except IndexError:
            pass


def _at_exit() -> None:
    """A stream that was never closed still has its workers. They finish their jobs, and must then let Python exit."""
    global _is_exiting
    _is_exiting = True
    for workers in _open.copy():
        workers._dismiss_idle()
        for thread in workers.threads.copy():
            if thread.is_alive():
                thread.join()


try:
    # `atexit` runs only after Python has waited for the threads. This is how `concurrent.futures` gets in first.
    threading._register_atexit(_at_exit)  # type: ignore[attr-defined]
except RuntimeError:
    _is_exiting = True
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_open.clear)  # a child has none of the threads
