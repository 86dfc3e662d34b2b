"""How many threads to run under a cap on data memory, against which Linux counts each thread's whole stack."""

from __future__ import annotations

import sys
from functools import cache
from typing import Any

_USUAL_STACK = 8 * 2**20
_SHARE = 4  # stacks may take one part in this many
_PLENTY = 32


@cache
def thread_allowance() -> int:
    if sys.platform != "linux":
        return sys.maxsize
    import resource

    data, stack = (resource.getrlimit(limit)[0] for limit in (resource.RLIMIT_DATA, resource.RLIMIT_STACK))
    return sys.maxsize if data < 0 else max(1, data // _SHARE // (stack if stack > 0 else _USUAL_STACK))


def executor_for(loop: Any) -> Any:
    """None, for the loop's default executor, unless its threads would use the memory up."""
    if thread_allowance() >= _PLENTY:
        return None
    from concurrent.futures import ThreadPoolExecutor

    if loop not in _executors():
        _executors()[loop] = ThreadPoolExecutor(thread_allowance(), "graphgen-worker")
    return _executors()[loop]


@cache
def _executors() -> Any:
    from weakref import WeakKeyDictionary

    return WeakKeyDictionary()
