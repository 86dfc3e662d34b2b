"""Running a task's node function, and what follows when it raises.

These are coroutines so that one copy serves both kinds of run. In a sync run nothing in them suspends, and
`finish_inline` steps them to their end without an event loop.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Coroutine, Mapping
from contextvars import copy_context
from typing import TYPE_CHECKING, Any, TypeVar

from graphgen_runtime.engine.lazy import layer

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.task import Task

T = TypeVar("T")
Live = Mapping[str, Callable[..., Any]]

_SUSPENDED = "Something awaited the event loop during a sync call. Use the async form of the call."


class ReturnedRunnable(Exception):
    """A node returned a Runnable, whose output is the node's real result. Calling it may need an `await`."""


def finish_inline(coroutine: Coroutine[Any, Any, T]) -> T:
    try:
        coroutine.send(None)
    except StopIteration as finished:
        return finished.value
    coroutine.close()
    raise RuntimeError(_SUSPENDED)


def step_through(task: Task, live: Live) -> None:
    """Run a node's `async def` function in a sync run, where it awaits only what has already finished."""
    for _ in task.node.function(task, live).__await__():
        raise RuntimeError(_SUSPENDED)


def in_thread(loop: Any, function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    """A future for a plain function's result, which the loop's default executor computes in a copy of this context."""

    def call() -> Any:
        try:
            return function(*arguments, **keywords)
        except StopIteration as error:  # a future cannot hold one, and would never finish
            raise stopped_iteration(error)  # noqa: B904

    return loop.run_in_executor(layer("engine.drivers.allowance").executor_for(loop), copy_context().run, call)


def stopped_iteration(error: StopIteration) -> RuntimeError:
    failure = RuntimeError("A node or router raised StopIteration")
    failure.__cause__ = error
    return failure


def attempt_inline(task: Task, live: Live) -> None:
    finish_inline(attempt(task))


async def attempt(task: Task) -> None:
    """One attempt, under the node's timeout and the run's tracer."""
    if task.node.timeout is not None and task.clock is None:
        from graphgen_runtime.engine.core.timeouts import attempt_in_time

        await attempt_in_time(task)
    elif task.run.tracer and task.node.runs_user_code:
        await task.run.tracer.attempt(task)
    else:
        await call_node(task, task.run.live)


async def call_node(task: Task, live: Live) -> None:
    node, loop = task.node, task.run.loop
    try:
        if node.awaits:
            await node.function(task, live)
        elif loop and node.runs_user_code:
            await in_thread(loop, node.function, task, live)
        else:
            node.function(task, live)
        return
    except ReturnedRunnable as returned:
        runnable = returned.args[0]
    await finish_with_runnable(task, runnable, live)


async def finish_with_runnable(task: Task, runnable: Any, live: Live) -> None:
    from graphgen_runtime.engine.core.awaitables import call_runnable

    await finish_with(task, await call_runnable(runnable, task.run.loop is not None)(task.input), live)


async def finish_with(task: Task, result: Any, live: Live) -> None:
    """Run the node's writers and routers as if the node had returned `result`."""

    def supply(*_: Any, **__: Any) -> Any:
        return result

    async def supply_later(*_: Any, **__: Any) -> Any:
        return result

    supplied = {task.node.key: supply_later if task.node.awaits else supply}
    await call_node(task, ChainMap(supplied, live))  # type: ignore[arg-type]
