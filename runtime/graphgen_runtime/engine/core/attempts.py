"""One attempt of a task: calling its generated function, under its timeout, with each callable in the right form.

These are coroutines so that one copy serves both kinds of run. In a sync run nothing in them suspends, and
`finish_inline` steps them to their end without an event loop.
"""

from __future__ import annotations

import sys
import time
from collections.abc import Awaitable, Callable
from contextvars import copy_context
from functools import partial
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.allowance import executor_for
from graphgen_runtime.engine.core.config import ambient_config, current_task
from graphgen_runtime.engine.core.shape import ASYNC, PLAIN, RUNNABLE
from graphgen_runtime.engine.core.task import SUSPENDED, ReturnedRunnable, finish_inline
from graphgen_runtime.errors import NodeTimeoutError

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.signatures import Action
    from graphgen_runtime.engine.core.task import Task
    from graphgen_runtime.engine.core.wiring import Live


def step_through(task: Task, live: Live) -> None:
    """Run a node's `async def` function in a sync run, where it awaits only what has already finished."""
    for _ in task.node.function(task, live).__await__():
        raise RuntimeError(SUSPENDED)


def attempt_inline(task: Task, live: Live) -> None:
    finish_inline(attempt(task))


async def attempt(task: Task) -> None:
    """One attempt, under the node's timeout and the run's tracer."""
    tracer = task.run.hooks.tracer
    if task.node.timeout is not None and task.clock is None:
        await _attempt_in_time(task)
    elif tracer and task.node.runs_user_code:
        await tracer.attempt(task)
    else:
        await _call_function(task, task.run.live)


async def _call_function(task: Task, live: Live) -> None:
    node, loop = task.node, task.run.settings.loop
    try:
        if node.awaits:
            await node.function(task, live)
        elif loop and node.runs_user_code:
            job = in_thread(loop, node.function, task, live)
            try:
                await job
            finally:
                if job.cancelled():
                    task.abandon()
        else:
            node.function(task, live)
        return
    except ReturnedRunnable as returned:
        runnable = returned.args[0]
    await finish_with_runnable(task, runnable)


async def finish_with_runnable(task: Task, runnable: Any) -> None:
    await finish_with(task, await _call_runnable(runnable, task.run.settings.loop is not None)(task.input))


async def finish_with(task: Task, result: Any) -> None:
    """Run the node's writers and routers as if the node had returned `result`."""
    await _call_function(task, replacing(task, {task.node.live_name: lambda *_, **__: result}))


def replacing(task: Task, functions: dict[str, Callable[..., Any]]) -> Live:
    """The run's `live`, with these plain functions in the place of some of the task's own."""
    if task.node.awaits:
        functions = {name: _as_coroutine(function) for name, function in functions.items()}
    return Overlay(task.run.live, functions)  # type: ignore[return-value]


class Overlay:
    def __init__(self, below: Live, functions: dict[str, Callable[..., Any]]) -> None:
        vars(self).update(functions)
        self.__below = below

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__below, name)


# The forms of a callable


def awaitable_form(action: Action, name: str, is_async: bool, is_router: bool) -> Callable[..., Awaitable[Any]]:
    """What a generated `async def` awaits, in a sync or an async run."""
    target = action.target
    if action.kind == PLAIN:
        return _off_the_loop(target) if is_async else _as_coroutine(target)
    if action.kind == RUNNABLE:
        target = _call_runnable(target, is_async)
    if is_async:
        return _in_own_task(target) if is_router else target

    def refuse(*_: Any, **__: Any) -> Any:
        raise TypeError(f'No synchronous function provided to "{name}". It is async: use ainvoke or astream.')

    return refuse if action.kind == ASYNC else target


def _as_coroutine(function: Callable[..., Any]) -> Callable[..., Awaitable[Any]]:
    async def call(state: Any, **injected: Any) -> Any:
        return function(state, **injected)

    return call


def _off_the_loop(function: Callable[..., Any]) -> Callable[..., Awaitable[Any]]:
    return lambda state, **injected: in_thread(sys.modules["asyncio"].get_running_loop(), function, state, **injected)


def _in_own_task(function: Callable[..., Any]) -> Callable[..., Awaitable[Any]]:
    return lambda state, **injected: sys.modules["asyncio"].ensure_future(function(state, **injected))


def _call_runnable(runnable: Any, is_async: bool) -> Callable[[Any], Awaitable[Any]]:
    is_graph = getattr(type(runnable), "is_compiled_graph", False)

    def config() -> Any:
        # A child graph finds its parent task by itself. It needs a config only where one has to be merged.
        task = current_task.get()
        if is_graph and task is not None and task.run.settings.is_unconfigured and runnable.config is None:
            return None
        return ambient_config()

    async def invoke(state: Any) -> Any:
        return runnable.invoke(state, config())

    return (lambda state: runnable.ainvoke(state, config())) if is_async else invoke


def in_thread(loop: Any, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    """A future for a plain function's result, which the loop's default executor computes in a copy of this context."""
    return loop.run_in_executor(executor_for(loop), as_job(function, *arguments, **keywords))


def as_job(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Callable[[], Any]:
    """The call as an executor has to make it, in a copy of this context."""

    def call() -> Any:
        try:
            return function(*arguments, **keywords)
        except StopIteration as error:  # a future cannot hold one, and would never finish
            raise RuntimeError("A node or router raised StopIteration") from error

    return partial(copy_context().run, call)


# Timeouts, which cover one attempt of an async node


class Clock:
    def __init__(self, policy: Any) -> None:
        self.policy = policy
        self.started = self.progressed = time.monotonic()
        self.running = True
        # Whether a chunk or a callback counts as progress, and not only a heartbeat.
        self.is_automatic = policy.idle_timeout is not None and policy.refresh_on == "auto"

    def touch(self) -> None:
        self.progressed = time.monotonic()

    def deadline(self) -> tuple[float, str]:
        limits = (self.started, self.policy.run_timeout, "run"), (self.progressed, self.policy.idle_timeout, "idle")
        return min((since + limit, kind) for since, limit, kind in limits if limit is not None)


def sync_timeout_error(name: str, kind: str = "node") -> ValueError:
    return ValueError(
        f"Node timeouts are only supported for async nodes, and {kind} {name!r} is sync. "
        "Make it a coroutine function and use ainvoke or astream, or remove its timeout."
    )


async def _attempt_in_time(task: Task) -> None:
    if task.run.settings.loop is None:
        raise sync_timeout_error(task.node.name)
    import asyncio
    import copy

    # The attempt writes to a copy, so one that ignores its cancellation cannot write late.
    task.id()
    task.run.tasks = task.run.tasks or [task]
    timed = copy.copy(task)
    timed.known_config = None
    timed.clock = clock = Clock(task.node.timeout)
    job = asyncio.ensure_future(_enter_and_attempt(timed))
    try:
        while not job.done():
            deadline, kind = clock.deadline()
            if (now := time.monotonic()) >= deadline:
                limits = {"run_timeout": clock.policy.run_timeout, "idle_timeout": clock.policy.idle_timeout}
                raise NodeTimeoutError(task.node.name, now - clock.started, kind=kind, **limits)
            await asyncio.wait([job], timeout=deadline - now)
        task.take_writes_of(timed)
        task.first_attempt_time = timed.first_attempt_time
        job.result()
    finally:
        clock.running = False
        task.answers, task.asked, task.children = timed.answers, timed.asked, timed.children
        if job.cancel():
            job.add_done_callback(lambda ended: ended.cancelled() or ended.exception())


async def _enter_and_attempt(task: Task) -> None:
    task.run.hooks.enter(task)
    await attempt(task)
