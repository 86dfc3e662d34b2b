"""Calls that a task makes on a thread. Waiting for one holds that thread, and a pool can run out of them that way."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future
from threading import Lock, Thread
from typing import Any


class Spares:
    """Gives a queued call a thread of its own when all the pool's threads wait, and the run would otherwise hang."""

    def __init__(self, width: int) -> None:
        self.width = width
        self.lock = Lock()
        self.awaited: list[NestedCall] = []  # one for each thread that waits
        self.threads: dict[NestedCall, Thread] = {}

    def before_waiting_for(self, call: NestedCall) -> None:
        with self.lock:
            self.awaited = [each for each in (*self.awaited, call) if not each.done()]
            self.threads = {each: thread for each, thread in self.threads.items() if thread.is_alive()}
            if len(self.awaited) < self.width + sum(not each.done() for each in self.threads):
                return
            if queued := next((each for each in self.awaited if each.claim()), None):
                thread = Thread(target=queued.run, name="graphgen-task")
                try:
                    thread.start()
                except RuntimeError as error:  # there is no memory for one
                    queued.set_exception(error)
                else:
                    self.threads[queued] = thread

    def join(self) -> None:
        with self.lock:
            threads = [*self.threads.values()]
        for thread in threads:
            thread.join()


class NestedCall(Future[Any]):
    """Whoever claims it first runs it: the pool, or a spare thread."""

    def __init__(self, work: Callable[[], Any], spares: Spares) -> None:
        super().__init__()
        self.work, self.spares, self.claimed = work, spares, Lock()

    def claim(self) -> bool:
        return self.claimed.acquire(blocking=False) and self.set_running_or_notify_cancel()

    def run_unless_claimed(self) -> None:
        if self.claim():
            self.run()

    def run(self) -> None:
        try:
            result = self.work()
        except BaseException as error:
            self.set_exception(error)
        else:
            self.set_result(result)

    def result(self, timeout: float | None = None) -> Any:
        if timeout is None:
            self.spares.before_waiting_for(self)
        return super().result(timeout)

    def exception(self, timeout: float | None = None) -> BaseException | None:
        if timeout is None:
            self.spares.before_waiting_for(self)
        return super().exception(timeout)
