"""Running the tasks of one step of an async run at the same time."""

from __future__ import annotations

import asyncio
from contextvars import Context, copy_context
from threading import get_ident
from typing import TYPE_CHECKING, Any, Self

from graphgen_runtime.engine.core.attempts import attempt
from graphgen_runtime.engine.core.monitor import sends_first
from graphgen_runtime.engine.core.recovery import has_failed, recover

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.run import Run
    from graphgen_runtime.engine.core.task import Task

_TURNS_OF_GRACE = 4  # of the event loop, in which the quick siblings of a failed task still finish


async def run_task(task: Task, outer: Context) -> None:
    """Run a task to its end in the current context, which must be its own, then its handler in a copy of `outer`."""
    run, node = task.run, task.node
    run.enter(task)
    try:
        await (node.function(task, run.live) if node.awaits_directly and not run.tracer else attempt(task))
    except GeneratorExit:
        raise
    except BaseException as raised:
        error = raised
    else:
        if run.monitor:
            run.monitor.succeeded(task)
        return
    await conclude(task, error, outer)


async def conclude(task: Task, error: BaseException, outer: Context) -> None:
    run = task.run
    await recover(task, error, outer)
    if run.monitor:
        run.monitor.finished(task)
    if task.handler:
        if run.monitor:
            await run.monitor.before_handler()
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
        run, loop = self.run, self.run.loop
        self.outer = outer = copy_context()
        is_plain, has_factory = not (run.monitor or self.slots), loop.get_task_factory()
        self.jobs = []
        for task in self.tasks:
            flying = self._fly_plain(task) if is_plain and task.node.awaits_directly else self._fly(task)
            if has_factory:
                self.jobs.append(loop.create_task(flying, context=outer.copy()))
            else:  # `create_task` would make up a name, which takes a tenth of a quick task's time
                self.jobs.append(asyncio.Task(flying, loop=loop, name=task.node.key, context=outer.copy()))
        if run.stream:
            run.stream.wake = self._wake
        return self

    async def _fly_plain(self, task: Task) -> None:
        """What `_fly` does when nothing watches or limits the task, in fewer calls."""
        run = self.run
        run.enter(task)
        try:
            await task.node.function(task, run.live)
        except GeneratorExit:
            raise
        except BaseException as raised:
            error = raised
        else:
            self.left -= 1
            if not self.left:
                self.news.set()
            return
        await conclude(task, error, self.outer)
        self._count(task)

    async def _fly(self, task: Task) -> None:
        try:
            if self.slots is None:
                await run_task(task, self.outer)
            else:
                async with self.slots:
                    if not self.has_failed:
                        await run_task(task, self.outer)
        except Exception as error:
            self.error = error
        self._count(task)

    def _count(self, task: Task) -> None:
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
