"""The forms of a callable that a generated `async def` awaits, for sync and for async runs."""

from __future__ import annotations

import sys
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.core.attempts import in_thread
from graphgen_runtime.engine.core.context import ambient_config, current_task
from graphgen_runtime.engine.core.shape import ASYNC, RUNNABLE

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.signatures import Action


def awaitable_form(action: Action, name: str, is_async: bool) -> Callable[..., Awaitable[Any]]:
    target = action.target
    if action.kind == RUNNABLE:
        return call_runnable(target, is_async)
    if action.kind == ASYNC and is_async:
        return target

    def off_the_loop(state: Any, **injected: Any) -> Awaitable[Any]:
        return in_thread(sys.modules["asyncio"].get_running_loop(), target, state, **injected)

    async def inline(state: Any, **injected: Any) -> Any:
        if action.kind == ASYNC:
            raise TypeError(f'No synchronous function provided to "{name}". It is async: use ainvoke or astream.')
        return target(state, **injected)

    return off_the_loop if is_async else inline


def call_runnable(runnable: Any, is_async: bool) -> Callable[[Any], Awaitable[Any]]:
    is_graph = getattr(type(runnable), "is_compiled_graph", False)

    def config() -> Any:
        # A child graph finds its parent task by itself. It needs a config only where one has to be merged.
        task = current_task.get()
        if is_graph and runnable.config is None and task is not None and task.run.unconfigured:
            return None
        return ambient_config()

    async def invoke(state: Any) -> Any:
        return runnable.invoke(state, config())

    return (lambda state: runnable.ainvoke(state, config())) if is_async else invoke
