"""Room to recurse. LibCST takes several frames for each call of a chain and for each `elif`."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")

# Enough for the longest chain that Python itself compiles, about 10,000 calls.
_FRAMES = 200_000
_STACK_BYTES = 255 * 1024 * 1024

_one_at_a_time = threading.Lock()  # both settings are the whole process's


def with_deep_stack(job: Callable[[], T]) -> T:
    result: Future[T] = Future()

    def run() -> None:
        try:
            result.set_result(job())
        except BaseException as error:
            result.set_exception(error)

    with _one_at_a_time:
        frames, stack_bytes = sys.getrecursionlimit(), threading.stack_size(_STACK_BYTES)
        sys.setrecursionlimit(max(frames, _FRAMES))
        try:
            threading.Thread(target=run, daemon=True).start()
            threading.stack_size(stack_bytes)
            return result.result()
        finally:
            threading.stack_size(stack_bytes)
            if result.done():  # lowering it under a thread that is deep in its work aborts Python
                sys.setrecursionlimit(frames)
