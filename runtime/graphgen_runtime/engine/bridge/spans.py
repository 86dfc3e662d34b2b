"""One run in the tree that callback handlers see. As in the engine, one coroutine serves sync and async callers."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping
from typing import Any, Self

from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tracers.langchain import LangChainTracer

from graphgen_runtime.engine.bridge.releases import traced_context


class Span:
    """`async with` reports the run's start, and then its `output` or the error that ended it."""

    output: Any = None
    started: Any  # langchain-core's manager of the run

    def __init__(self, manager: Any, input: Any, name: str | None, run_id: Any = None) -> None:
        self.manager = manager
        self.input = input
        self.identity = {"name": name, "run_id": run_id}

    async def __aenter__(self) -> Self:
        self.started = await self._settled(self.manager.on_chain_start(None, self.input, **self.identity))
        return self

    async def __aexit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        if kind is not GeneratorExit:  # a coroutine that is being closed may not await
            await self.end(error)

    async def end(self, error: BaseException | None) -> None:
        await self._settled(self.started.on_chain_error(error) if error else self.started.on_chain_end(self.output))

    async def _settled(self, result: Any) -> Any:
        return await result if self.manager.is_async else result

    def child_config(self, config: Mapping[str, Any], tag: str | None = None) -> Any:
        inherited = {key: value for key, value in config.items() if key not in ("run_name", "run_id")}
        return inherited | {"callbacks": self.started.get_child(tag)}

    async def call(self, config: Any, function: Callable[[], Any]) -> Any:
        """Call `function` where code that is given no config finds this one. An async run awaits its coroutine."""
        if any(isinstance(handler, LangChainTracer) for handler in self.manager.inheritable_handlers):
            with traced_context(config) as context:
                if self.manager.is_async:
                    return await asyncio.create_task(function(), context=context)
                return context.run(function)
        outer = var_child_runnable_config.get()
        var_child_runnable_config.set(config)
        try:
            return await self._settled(function())
        finally:
            var_child_runnable_config.set(outer)
