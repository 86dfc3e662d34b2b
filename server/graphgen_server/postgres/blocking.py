"""Sync calls on the saver and the store. None needs the server's event loop, which an async node may be blocking."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any, TypeVar

_Result = TypeVar("_Result")


def blocking(work: Coroutine[Any, Any, _Result]) -> _Result:
    def run() -> _Result:
        with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:  # which leaves the thread's own loop set
            return runner.run(work)

    if asyncio._get_running_loop() is None:
        return run()
    with ThreadPoolExecutor(1, "graphgen-blocking") as thread:
        return thread.submit(copy_context().run, run).result()
