"""Running the tasks of one step of an async run at the same time."""

from __future__ import annotations

import asyncio
from contextvars import Context, copy_context
from threading import get_ident
from typing import TYPE_CHECKING, Any, Self

from graphgen_runtime.engine.attempts import attempt
from graphgen_runtime.engine.monitor import sends_first
from graphgen_runtime.engine.recovery import has_failed, recover

if TYPE_CHECKING:
    from graphgen_runtime.engine.run import Run
    from graphgen_runtime.engine.task import Task

_TURNS_OF_GRACE = 4  # of the event loop, in which the quick siblings of a failed task still finish


async def run_task(task: Task, outer: Context | None) -> None:
    """Run a task to its end in the current context, which must be its own, and then its handler in a new one."""
    run, node = task.run, task.node
    if outer is None and node.handler:
        outer = copy_context()
    run.enter(task)
    error = None
    try:
        await (node.function(task, run.live) if node.awaits and not (node.timeout or run.tracer) else attempt(task))
    except GeneratorExit:
        raise
    except BaseException as raised:
        error = raised
    if error is not None:
        await recover(task, error)
    if run.monitor:
        run.monitor.finished(task)
    if task.handler and outer is not None:
        if run.monitor:
            await run.monitor.before_handler(task.handler)
        await run.loop.create_task(run_task(task.handler, outer), context=outer.copy())


class Flight:
    """A step's tasks as `asyncio` tasks. Leaving the `async with` block cancels and awaits those still running."""

    def __init__(self, run: Run, tasks: list[Task]) -> None:
        self.run = run
        self.tasks = sends_first(tasks) if tasks[0].index is None and tasks[-1].index is not None else tasks
        self.left = len(tasks)
        self.has_failed = False
        self.error: BaseException | None = None  # one that no task could take as its own
        self.news = asyncio.Event()
        self.thread = get_ident()
        self.slots = asyncio.Semaphore(run.max_concurrency) if run.max_concurrency else None
        timeout = run.graph.step_timeout
        self.deadline = run.loop.time() + timeout if timeout else None

    async def __aenter__(self) -> Self:
        outer, create_task = copy_context(), self.run.loop.create_task
        self.jobs = [create_task(self._fly(task, outer), context=outer.copy()) for task in self.tasks]
        if self.run.stream:
            self.run.stream.wake = self._wake
        return self

    async def _fly(self, task: Task, outer: Context) -> None:
        try:
            if self.slots is None:
                await run_task(task, outer)
            else:
                async with self.slots:
                    if not self.has_failed:
                        await run_task(task, outer)
        except Exception as error:
            self.error = error
        self.left -= 1
        if self.error or (self.run.troubled and has_failed(task)):
            self.has_failed = True
        if self.has_failed or not self.left:
            self.news.set()

    def _wake(self) -> None:
        if get_ident() == self.thread:
            self.news.set()
        else:
            self.run.loop.call_soon_threadsafe(self.news.set)

    async def wait(self) -> bool:
        """Sleep until there is a chunk to yield or the step is over. Returns whether it goes on."""
        if self.deadline is None:
            await self.news.wait()
        else:
            async with asyncio.timeout_at(self.deadline):
                await self.news.wait()
        self.news.clear()
        return bool(self.left) and not self.has_failed

    async def __aexit__(self, kind: Any, *_: Any) -> None:
        if self.run.stream:
            self.run.stream.wake = None
        if self.left:
            await self._land(after_failure=kind is None)
        if self.error and kind is None:
            raise self.error

    async def _land(self, after_failure: bool) -> None:
        running = list(zip(self.tasks, self.jobs, strict=True))
        try:
            for _ in range(_TURNS_OF_GRACE if after_failure else 0):
                await asyncio.sleep(0)
        finally:
            # A thread cannot be stopped. After a failure it is awaited, so that its work is saved and not repeated.
            cancelled = [
                (task, job) for task, job in running if (task.node.awaits or not after_failure) and job.cancel()
            ]
        await asyncio.wait(self.jobs)
        for task, job in cancelled:
            if job.cancelled() and self.run.monitor and after_failure:
                ended = task.handler or task
                ended.error = asyncio.CancelledError()
                self.run.monitor.finished(ended)
