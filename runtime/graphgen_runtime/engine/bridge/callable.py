"""`RunnableCallable`, the base of `ToolNode`: a Runnable whose function is given what a node's function is given."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

from graphgen_runtime.engine.core.attempts import in_thread
from graphgen_runtime.engine.core.config import ensure_config
from graphgen_runtime.engine.core.shape import ASYNC, RUNNABLE
from graphgen_runtime.engine.core.signatures import Action
from graphgen_runtime.engine.core.task import finish_inline
from graphgen_runtime.engine.names import CONF, CONFIG_KEY_NODE_ERROR, CONFIG_KEY_RUNTIME
from graphgen_runtime.engine.optional import needs_langchain
from graphgen_runtime.values.runtime import DEFAULT_RUNTIME

with needs_langchain("RunnableCallable"):
    from langchain_core.runnables import Runnable, RunnableLambda, RunnableParallel, RunnableSequence
    from langchain_core.runnables.base import RunnableBindingBase
    from langchain_core.runnables.base import RunnableLike as RunnableLike

from graphgen_runtime.engine.bridge.configs import manager_for
from graphgen_runtime.engine.bridge.spans import Span


class RunnableCallable(Runnable[Any, Any]):
    """With `trace`, a call is a run of its own. With `recurse`, a Runnable that it returns is invoked in turn."""

    def __init__(
        self,
        func: Callable[..., Any] | None,
        afunc: Callable[..., Awaitable[Any]] | None = None,
        *,
        name: str | None = None,
        tags: Sequence[str] | None = None,
        trace: bool = True,
        recurse: bool = True,
        explode_args: bool = False,
        **kwargs: Any,
    ) -> None:
        if func is None and afunc is None:
            raise ValueError("RunnableCallable needs a function: pass func, afunc or both")
        own_name = getattr(func or afunc, "__name__", None)
        self.name = name if name is not None or own_name == "<lambda>" else own_name
        self.func, self.afunc, self.tags, self.kwargs = func, afunc, tags, kwargs
        self.trace, self.recurse, self.explode_args = trace, recurse, explode_args
        self.takes = Action(func or afunc, name).takes

    def __repr__(self) -> str:
        return f"{self.get_name()}(tags={self.tags!r})"

    def invoke(self, input: Any, config: Any = None, **kwargs: Any) -> Any:
        if self.func is None:
            raise TypeError(f'No synchronous function provided to "{self.name}". It is async: use ainvoke or astream.')
        config = ensure_config() if config is None else config
        call = self._bound(self.func, input, config, kwargs)
        result = finish_inline(self._traced(call, input, config, is_async=False)) if self.trace else call()
        return result.invoke(input, config) if self.recurse and isinstance(result, Runnable) else result

    async def ainvoke(self, input: Any, config: Any = None, **kwargs: Any) -> Any:
        if self.afunc is None:
            return self.invoke(input, config, **kwargs)
        config = ensure_config() if config is None else config
        call = self._bound(self.afunc, input, config, kwargs)
        result = await (self._traced(call, input, config, is_async=True) if self.trace else call())
        return await result.ainvoke(input, config) if self.recurse and isinstance(result, Runnable) else result

    def _bound(self, function: Callable[..., Any], input: Any, config: Any, given: dict[str, Any]) -> Callable[[], Any]:
        arguments, spread = input if self.explode_args else ((input,), {})
        keywords = {**self.kwargs, **spread, **given}
        for name in self.takes:
            if name not in keywords:
                keywords[name] = config if name == "config" else self._injected(name, config.get(CONF, {}))
        return partial(function, *arguments, **keywords)

    def _injected(self, name: str, configurable: dict[str, Any]) -> Any:
        if name == "error":
            return configurable.get(CONFIG_KEY_NODE_ERROR)
        runtime = configurable.get(CONFIG_KEY_RUNTIME)
        if runtime is None and name in ("runtime", "previous"):
            raise ValueError(f"Missing required config key for {self.name!r}: it takes `{name}`, so run it in a graph.")
        if name == "runtime":
            return runtime
        return getattr(runtime or DEFAULT_RUNTIME, "stream_writer" if name == "writer" else name)

    async def _traced(self, call: Callable[[], Any], input: Any, config: Any, is_async: bool) -> Any:
        manager = manager_for(config, is_async, self.tags)
        name = config.get("run_name") or (self.name if is_async else self.get_name())
        async with Span(manager, input, name, config.pop("run_id", None)) as span:
            span.output = await span.call(span.child_config(config), call)
        return span.output


def coerce_to_runnable(thing: Any, *, name: str | None, trace: bool) -> Any:
    action = Action(thing, name)
    if action.kind == RUNNABLE:
        return action.target
    if action.kind == ASYNC:
        return RunnableCallable(None, thing, name=name, trace=trace)
    return RunnableCallable(thing, partial(off_the_loop, thing), name=name, trace=trace)


async def off_the_loop(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    return await in_thread(asyncio.get_running_loop(), partial(function, *arguments, **keywords))


def has_native_async(runnable: Any) -> bool:
    """Whether `ainvoke` stays on the event loop throughout, so that a timeout can cancel it."""
    if isinstance(runnable, RunnableBindingBase):
        return has_native_async(runnable.bound)
    if isinstance(runnable, RunnableSequence):
        return all(map(has_native_async, runnable.steps))
    if isinstance(runnable, RunnableParallel):
        return all(map(has_native_async, runnable.steps__.values()))
    if isinstance(runnable, (RunnableCallable, RunnableLambda)):
        function = getattr(runnable, "afunc", None)
        return function is not None and getattr(function, "func", None) is not off_the_loop
    return type(runnable).ainvoke is not Runnable.ainvoke
