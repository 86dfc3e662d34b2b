"""Work that outlives the request which began it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from contextvars import Context
from typing import Any

from graphgen_server.errors import Unavailable

log = logging.getLogger("graphgen.server")


class Tasks:
    def __init__(self) -> None:
        self.running: set[asyncio.Task[Any]] = set()

    def spawn(self, work: Coroutine[Any, Any, Any], context: Context | None = None) -> asyncio.Task[Any]:
        # In the context of a node that calls its own server, a run would take itself for that node's subgraph.
        task = asyncio.create_task(work, context=Context() if context is None else context)
        self.running.add(task)
        task.add_done_callback(self._ended)
        return task

    def repeat(self, seconds: float, work: Callable[[], Awaitable[object]]) -> None:
        async def forever() -> None:
            while True:
                await asyncio.sleep(seconds)
                try:
                    await work()
                except Unavailable:
                    pass
                except Exception:
                    log.exception("%s failed", work.__qualname__)

        self.spawn(forever())

    def _ended(self, task: asyncio.Task[Any]) -> None:
        self.running.discard(task)
        if not task.cancelled() and (error := task.exception()) and not isinstance(error, Unavailable):
            log.error("A background task failed", exc_info=error)

    async def wait(self) -> None:
        if self.running:
            await asyncio.wait(self.running)

    async def cancel(self) -> None:
        for task in self.running:
            task.cancel()
        await self.wait()
