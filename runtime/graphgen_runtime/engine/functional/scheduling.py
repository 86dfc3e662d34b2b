"""Starting the calls of one step, on threads or as asyncio tasks, and waiting for them at its end."""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from contextvars import Context, copy_context
from functools import partial
from itertools import count
from threading import Lock
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.allowance import thread_allowance
from graphgen_runtime.engine.core.attempts import attempt
from graphgen_runtime.engine.core.config import running_task
from graphgen_runtime.engine.core.recovery import has_failed
from graphgen_runtime.engine.core.task import Task, finish_inline
from graphgen_runtime.engine.drivers.pool import DEFAULT_WIDTH
from graphgen_runtime.engine.drivers.sync import run_task
from graphgen_runtime.engine.functional.calls import Call, Callee
from graphgen_runtime.engine.functional.nested import NestedCall, Spares
from graphgen_runtime.engine.names import RETURN
from graphgen_runtime.errors import GraphInterrupt

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.run import Run

_first_call = Lock()


def start_call(callee: Callee, input: Any) -> Any:
    """A future for the result: an asyncio one on the event loop, and one of `concurrent.futures` anywhere else."""
    caller = running_task("get_config")
    run = caller.run
    if caller.clock and not caller.clock.running:
        raise sys.modules["asyncio"].CancelledError  # the attempt has timed out, and ignores its cancellation
    if caller.step != run.step:
        raise RuntimeError(f"The task {callee.name!r} was called after the node {caller.node.name!r} had ended")
    if run.calls is None:
        with _first_call:
            run.calls = run.calls or (OnLoop if run.settings.loop else OnThreads)(run)
    assert isinstance(run.calls, Calls)
    caller.is_simple, run.tasks = False, run.tasks or [caller]
    if any(run.program.policies.values()):
        callee = callee.under(run.program.policies)
    return run.calls.start(Call(caller, callee, input, next(run.calls.counters[caller.path()])))


class Calls:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.counters = defaultdict[Any, Iterator[int]](count)  # by caller. As in LangGraph, a retry counts on
        self.running: set[Any] = set()
        self.pauses: list[Any] = []
        # In LangGraph the calls share the nodes' pool, in which a lone node has a place only if it runs apart.
        self.runs_apart = run.runs_apart()
        self.width = run.settings.max_concurrency and max(1, run.settings.max_concurrency - self.runs_apart)

    def start(self, call: Call) -> Any:
        raise NotImplementedError

    async def wait(self, cancels: bool) -> None:
        raise NotImplementedError

    async def finish(self) -> list[Any]:
        """The step's own tasks have ended. Returns the questions that its calls asked."""
        tasks = self.run.tasks
        await self.wait(cancels=(self.runs_apart or len(tasks) > 1) and any(map(has_failed, tasks)))
        self.run.calls = None
        return self.pauses

    def _watch(self, future: Any) -> Any:
        self.running.add(future)
        future.add_done_callback(self.running.discard)
        return future

    async def _conclude(self, call: Call, error: BaseException | None, outer: Context) -> Any:
        try:
            return await call.conclude(error, outer)
        except GraphInterrupt as signal:
            self.pauses += signal.args[0]
            raise


class OnThreads(Calls):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        width = min(self.width or DEFAULT_WIDTH - self.runs_apart, thread_allowance() - 1) or 1
        self.pool, self.spares = ThreadPoolExecutor(width, "graphgen-task"), Spares(width)
        self.has_threads = sys.platform not in ("emscripten", "wasi") and thread_allowance() > 2

    def start(self, call: Call) -> Future[Any]:
        if call.node.awaits:
            raise RuntimeError("In an sync context async tasks cannot be called. Use ainvoke or astream.")
        if call.announce() or call.is_cacheable() and finish_inline(call.find_in_cache()):
            return _finished(call.update.get, RETURN)
        if not self.has_threads:
            return _finished(self._work, call, copy_context())
        if not isinstance(call.caller, Call):
            return self._watch(self.pool.submit(self._work, call, copy_context()))
        nested = NestedCall(partial(self._work, call, copy_context()), self.spares)
        self.pool.submit(nested.run_unless_claimed)
        return self._watch(nested)

    def _work(self, call: Task, outer: Context) -> Any:
        context, hooks = outer.copy(), self.run.hooks
        error = context.run(run_task, call, hooks.enter, self.run.live, hooks.tracer is not None)
        return context.run(finish_inline, self._conclude(call, error, outer))  # type: ignore[arg-type]

    async def wait(self, cancels: bool) -> None:
        while running := self.running.copy():  # a call may make more
            for future in running if cancels else ():
                future.cancel()
            for future in running:
                if not future.cancelled():
                    Future.exception(future)  # not a nested call's own: this is no thread of the pool
            self.running -= running
        self.pool.shutdown()
        self.spares.join()


def _finished(function: Callable[..., Any], *arguments: Any) -> Future[Any]:
    future: Future[Any] = Future()
    try:
        future.set_result(function(*arguments))
    except Exception as error:
        future.set_exception(error)
    return future


class OnLoop(Calls):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.asyncio, self.loop = sys.modules["asyncio"], run.settings.loop
        self.slots = self.asyncio.Semaphore(self.width) if self.width else nullcontext()

    def start(self, call: Call) -> Any:
        if self.asyncio._get_running_loop() is self.loop:
            return self._watch(self.loop.create_task(self._work(call)))
        return self.asyncio.run_coroutine_threadsafe(self._work_for_thread(call), self.loop)

    async def _work_for_thread(self, call: Call) -> Any:
        self._watch(self.asyncio.current_task())
        return await self._work(call)

    async def _work(self, call: Call) -> Any:
        if call.announce() or call.is_cacheable() and await call.find_in_cache():
            return call.update[RETURN]
        if call.cache_key:
            await self.asyncio.sleep(0)  # as in LangGraph, calls that start together all miss the cache
        outer, error = copy_context(), None
        async with self.slots:
            call.run.hooks.enter(call)
            try:
                await attempt(call)
            except GeneratorExit:
                raise
            except BaseException as raised:
                if isinstance(raised, self.asyncio.CancelledError) and self.asyncio.current_task().cancelling():
                    call.error = self.asyncio.CancelledError()
                    call.report()
                    raise
                error = raised
            return await self._conclude(call, error, outer)

    async def wait(self, cancels: bool) -> None:
        await self.asyncio.sleep(0)  # a call from a thread may be on its way
        while running := self.running.copy():
            for job in running if cancels else ():
                job.cancel()
            await self.asyncio.wait(running)
            self.running -= running
