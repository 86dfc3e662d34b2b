"""`ainvoke` and `astream`. Every task is an `asyncio.Task` of its own, so the event loop gets a turn between steps."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable, Generator, Sized
from contextvars import Context, copy_context
from threading import get_ident
from time import monotonic
from types import MethodType, coroutine
from typing import TYPE_CHECKING, Any, Self

from graphgen_runtime.engine.allowance import executor_for
from graphgen_runtime.engine.core.attempts import as_job, attempt, in_thread
from graphgen_runtime.engine.core.recovery import conclude, has_failed
from graphgen_runtime.engine.core.task import Task, sends_first, tasks_of

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

    from graphgen_runtime.engine.core.run import Run

_STOCK_GLOBALS = vars(asyncio.base_events)
_UNNOTICED_SECONDS = 0.0001  # a quarter of what LangGraph itself takes between two nodes
# After a failure, LangGraph's own overhead gives quick siblings the time to finish, so that their work is saved.
_TURNS_OF_GRACE = 4  # of the event loop
_SECONDS_OF_GRACE = 0.05  # for those on threads


async def drive(start: Callable[[Any], Run]) -> AsyncIterator[Any]:
    """Take a run's generated loop to its end, yielding the chunks of its stream if any. It starts when pulled."""
    loop = asyncio.get_running_loop()
    run = start(loop)
    hooks, controls = run.hooks, run.settings.controls
    take = hooks.outbox.take if hooks.outbox else tuple
    stays_free = bool(hooks.outbox and hooks.outbox.is_live or run.settings.step_timeout)
    waiting = getattr(loop, "_ready", None)  # the callbacks that are due on a loop of asyncio's own
    run.caller, error = asyncio.current_task(), None
    try:
        if hooks.is_watching:
            await hooks.open(run)
        for step in run.program.wiring.supersteps(run, run.live):
            if (hooks.has_gates or controls) and not hooks.lets_through(run, step):
                step = await hooks.admit(run, step)
            if hooks.outbox:
                for chunk in take():
                    yield chunk
                run.caller = asyncio.current_task()
            if type(step) is Task and not stays_free:
                if waiting is None or waiting:
                    await loop.create_task(run_task(step))
                elif step.node.needs_thread and not (hooks.tracer or run.caller.cancelling()):
                    await _hand_off(step, loop)
                else:
                    await _in_one_turn(loop.create_task(run_task(step)), waiting)
            elif step:
                async with Flight(run, tasks_of(step)) as flight:
                    while await flight.wait():
                        for chunk in take():
                            yield chunk
                for chunk in take():
                    yield chunk
            else:
                await asyncio.sleep(0)
            if run.has_raised or hooks.cache or run.calls:
                # As in LangGraph, a handler's chunks do not wait for the step's end.
                for chunk in take() if run.has_raised and run.tasks[0].handler else ():
                    yield chunk
                await hooks.settle(run)
    except BaseException as raised:
        error = raised
    run.caller = None
    is_unread = isinstance(error, (GeneratorExit, asyncio.CancelledError))
    error = await hooks.close(run, error)
    try:
        for chunk in () if is_unread else take():
            yield chunk
    except BaseException as raised:
        error = raised
    if hooks.tracer:  # last, since `astream_events` drops the chunks of a run that has ended
        await hooks.tracer.end(run.values(run.settings.output_keys), error)
    if error:
        raise error


@coroutine
def _in_one_turn(job: asyncio.Task[None], waiting: Sized) -> Generator[Any, None, None]:
    """`await job`, for a loop that has nothing else to do. The loop's second turn is left out if it would be empty.

    It is not empty if the job scheduled anything, or took long enough for a timer or a socket to matter.
    """
    began = monotonic()
    try:
        yield
    except asyncio.CancelledError:  # only the job can have done that, since nothing else has run
        if not job.cancel():
            raise
    if not job.done():
        yield from job.__await__()
    elif waiting or monotonic() - began > _UNNOTICED_SECONDS:
        yield
    job.result()


async def _hand_off(task: Task, loop: Any) -> None:
    """`run_task` for a lone plain node, on a loop with nothing else to do. It has a thread, and so needs no task."""
    hooks, context = task.run.hooks, copy_context()
    context.run(hooks.enter, task)
    try:
        if executor := _default_executor(loop):
            call = context.run(as_job, task.node.function, task, task.run.live)
            await _end_of(context.run(executor.submit, call), loop)
        else:
            await context.run(in_thread, loop, task.node.function, task, task.run.live)
    except GeneratorExit:
        raise
    except BaseException as raised:
        if isinstance(raised, asyncio.CancelledError) and task.run.caller.cancelling():
            task.abandon()
            raise
        error = raised
    else:
        if hooks.succeeded:
            hooks.succeeded(task)
        return
    await loop.create_task(_conclude(task, error, copy_context()), context=context)


def _default_executor(loop: Any) -> Executor | None:
    """None unless `loop.run_in_executor` would do nothing but submit to it."""
    method = loop.run_in_executor
    is_stock = type(method) is MethodType and getattr(method.__func__, "__globals__", None) is _STOCK_GLOBALS
    return loop._default_executor if is_stock and not (loop._executor_shutdown_called or executor_for(loop)) else None


async def _end_of(job: Future[None], loop: Any) -> None:
    """`await asyncio.wrap_future(job)`, which is a seventh of a hand-off and is needed only if the job fails."""
    ended = loop.create_future()
    job.add_done_callback(lambda _: loop.is_closed() or loop.call_soon_threadsafe(_release, ended))
    try:
        await ended
    except asyncio.CancelledError:
        job.cancel()
        raise
    if job.cancelled() or job.exception() is not None:
        await asyncio.wrap_future(job)


def _release(ended: asyncio.Future[None]) -> None:
    if not ended.cancelled():
        ended.set_result(None)


async def run_task(task: Task) -> None:
    """Run a task to its end in the current context, which must be its own. Its handler gets a task and context too."""
    run, node, outer = task.run, task.node, copy_context()
    hooks = run.hooks
    hooks.enter(task)
    try:
        await (node.function(task, run.live) if node.awaits_directly and not hooks.tracer else attempt(task))
    except GeneratorExit:
        raise
    except BaseException as raised:
        error = raised
    else:
        if hooks.succeeded:
            hooks.succeeded(task)
        return
    await _conclude(task, error, outer)


async def _conclude(task: Task, error: BaseException, outer: Context) -> None:
    await conclude(task, error, outer)
    if task.handler:
        await task.run.settings.loop.create_task(run_task(task.handler), context=outer.copy())


class Flight:
    """Several tasks at once, or one beside a live stream. Leaving the block cancels and awaits those still running."""

    def __init__(self, run: Run, tasks: list[Task]) -> None:
        settings = run.settings
        self.run, self.loop = run, settings.loop
        self.tasks = sends_first(tasks) if tasks[0].index is None and tasks[-1].index is not None else tasks
        self.left = len(tasks)
        self.has_failed = False
        self.error: BaseException | None = None  # one that no task could take as its own
        self.news = asyncio.Event()
        self.thread = get_ident()
        self.slots = asyncio.Semaphore(settings.max_concurrency) if settings.max_concurrency else None
        self.deadline = self.loop.time() + settings.step_timeout if settings.step_timeout else None

    async def __aenter__(self) -> Self:
        create_task = self.loop.create_task
        self.jobs = [create_task(self._fly(task)) for task in self.tasks]
        if self.run.hooks.outbox:
            self.run.hooks.outbox.wake = self._wake
        return self

    async def _fly(self, task: Task) -> None:
        try:
            if self.slots is None:
                await run_task(task)
            else:
                async with self.slots:
                    if not self.has_failed:
                        await run_task(task)
        except Exception as error:
            self.error = error
        self.left -= 1
        if self.error or (self.run.has_raised and has_failed(task)):
            self.has_failed = True
        if self.has_failed or not self.left or self.run.hooks.outbox:
            self.news.set()

    def _wake(self) -> None:
        if get_ident() == self.thread:
            self.news.set()
        else:
            self.loop.call_soon_threadsafe(self.news.set)

    async def wait(self) -> bool:
        """Sleep until there may be a chunk to yield, or the step is over. Returns whether it goes on."""
        if self.deadline is None:
            await self.news.wait()
        else:
            async with asyncio.timeout_at(self.deadline):
                await self.news.wait()
        self.news.clear()
        return bool(self.left) and not self.has_failed

    async def __aexit__(self, kind: Any, *_: Any) -> None:
        if self.run.hooks.outbox:
            self.run.hooks.outbox.wake = None
        if self.left:
            await self._land(after_failure=kind is None)
        if self.error and kind is None:
            raise self.error

    async def _land(self, after_failure: bool) -> None:
        running = dict(zip(self.jobs, self.tasks, strict=True))
        try:
            for _ in range(_TURNS_OF_GRACE if after_failure else 0):
                await asyncio.sleep(0)
            on_threads = [job for job, task in running.items() if not (task.node.awaits or job.done())]
            if after_failure and on_threads:
                self._cancel(running.keys() - on_threads)
                await asyncio.wait(on_threads, timeout=_SECONDS_OF_GRACE)
        finally:
            self._cancel(running)
        await asyncio.wait(self.jobs)
        for job, task in running.items() if after_failure else ():
            if job.cancelled():
                ended = task.handler or task
                ended.error = asyncio.CancelledError()
                self.run.hooks.finished(ended)

    def _cancel(self, jobs: Any) -> None:
        self.run.caller = None  # so a task takes its cancellation as the run's, and not as its own failure
        for job in jobs:
            if not job.cancelling():
                job.cancel()
