"""Storing checkpoints and writes in order. After one failure nothing more is stored, since it would have a gap."""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Coroutine
from contextvars import copy_context
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.core.attempts import finish_inline
from graphgen_runtime.engine.core.configs import Config, patch_configurable

if TYPE_CHECKING:
    from graphgen_runtime.engine.durable.access import Access

Save = Coroutine[Any, Any, Any]

_LONGEST_BACKLOG = 32  # saves; a run that is further ahead than this waits
_LINGER_SECONDS = 0.05


def writer_for(access: Access, durability: str | None) -> Writer:
    saver = access.saver
    if not (_is_own(saver, "put") and _is_own(saver, "put_writes")):
        return _writer_for_any_saver(access, durability)
    if access.is_async and not (_is_own(saver, "aput") and _is_own(saver, "aput_writes")):
        return _writer_for_any_saver(access, durability)
    return DirectWriter(saver, may_lag=durability in (None, "async"))


def _is_own(saver: Any, name: str) -> bool:
    """Whether nothing has replaced the method. A mock answers to any name, and `functools.wraps` copies the mark."""
    method = getattr(saver, name, None)
    return getattr(method, "runs_inline", False) is True and not hasattr(method, "__wrapped__")


def _writer_for_any_saver(access: Access, durability: str | None) -> Writer:
    if access.is_async:
        return TaskWriter(access, 0 if durability == "sync" else _LONGEST_BACKLOG)
    return Writer(access) if durability in ("sync", "exit") else ThreadWriter(access, _LONGEST_BACKLOG)


class Writer:
    """Saves on the calling thread."""

    error: BaseException | None = None

    def __init__(self, access: Access) -> None:
        self.access = access

    @property
    def is_behind(self) -> bool:
        """Whether the run has to call `wait` before its next step."""
        return self.error is not None

    def start_at(self, config: Config) -> None:
        """The run has loaded the checkpoint that `config` names, if any, and has saved nothing yet."""
        self.config = config

    def put(self, checkpoint: Any, metadata: Any, new_versions: Any) -> None:
        """Store a child of the last checkpoint. The writer may keep all three, so the caller never changes them."""
        config, self.config = self.config, patch_configurable(self.config, {"checkpoint_id": checkpoint["id"]})
        self.submit(self.access.call("put", config, checkpoint, metadata, new_versions))

    def put_writes(self, writes: Any, task_id: str, path: str) -> None:
        self.submit(self.access.put_writes(self.config, writes, task_id, path))

    def submit(self, save: Save) -> None:
        finish_inline(self.attempt(save))

    async def attempt(self, save: Save) -> None:
        try:
            if self.error is None:
                await save
        except BaseException as error:
            self.error = error
            if not isinstance(error, Exception):
                raise
        finally:
            save.close()

    def check(self) -> None:
        if self.error is not None:
            raise self.error

    async def wait(self) -> None:
        """Return once all that was submitted is stored, or raise why it is not."""
        self.check()


class DirectWriter(Writer):
    """For the savers that are marked `runs_inline`, which take a run's saves through an object of their own.

    What fails there is raised at once. Their async methods only call the sync ones.
    """

    target: Any = None
    is_behind = False

    def __init__(self, saver: Any, may_lag: bool) -> None:
        self.saver, self.may_lag = saver, may_lag

    def start_at(self, config: Config) -> None:
        self.target = target = self.saver.saves_for_run(config, self.may_lag)
        self.put, self.put_writes = target.put, target.put_writes  # type: ignore[method-assign]

    async def wait(self) -> None:
        if self.target:
            self.target.flush()


class BackgroundWriter(Writer):
    def __init__(self, access: Access, allowed_backlog: int) -> None:
        super().__init__(access)
        self.allowed_backlog = allowed_backlog
        self.backlog: deque[Save] = deque()  # a save leaves it when it has ended
        self.worker: Any = None

    @property
    def is_behind(self) -> bool:
        return len(self.backlog) > self.allowed_backlog or self.error is not None


class ThreadWriter(BackgroundWriter):
    def __init__(self, access: Access, allowed_backlog: int) -> None:
        import threading

        super().__init__(access, allowed_backlog)
        self.changed = threading.Condition()
        self.is_awaited = False

    def submit(self, save: Save) -> None:
        with self.changed:
            if self.worker is None:
                # Not a daemon, so what was submitted is stored even if the program abandons its stream and exits.
                worker = sys.modules["threading"].Thread(target=copy_context().run, args=(self._work,))
                try:
                    worker.start()
                except RuntimeError:  # this platform has no threads
                    return super().submit(save)
                self.worker = worker
            self.backlog.append(save)
            self.changed.notify_all()

    def _work(self) -> None:
        while True:
            with self.changed:
                if (
                    not self.changed.wait_for(lambda: self.backlog or self.is_awaited, _LINGER_SECONDS)
                    or not self.backlog
                ):
                    self.worker = None
                    self.changed.notify_all()
                    return
            try:
                super().submit(self.backlog[0])
            except BaseException:  # it is in `error`, for the run's own thread to raise
                pass
            del self.backlog[0]

    async def wait(self) -> None:
        with self.changed:
            self.is_awaited = True
            self.changed.notify_all()
            self.changed.wait_for(lambda: self.worker is None)
            self.is_awaited = False
        self.check()


class TaskWriter(BackgroundWriter):
    def submit(self, save: Save) -> None:
        self.backlog.append(save)
        if self.worker is None:
            self.worker = sys.modules["asyncio"].create_task(self._work())

    async def _work(self) -> None:
        try:
            while self.backlog:
                await self.attempt(self.backlog[0])
                del self.backlog[0]
        finally:
            self.worker = None
            while self.backlog:  # the event loop is shutting down
                self.backlog.popleft().close()

    async def wait(self) -> None:
        if self.worker is not None:
            # Cancelling the run must not cancel a save halfway.
            await sys.modules["asyncio"].wait([self.worker])
        self.check()
