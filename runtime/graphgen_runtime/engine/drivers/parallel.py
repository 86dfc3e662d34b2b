"""Running the tasks of one step of a sync run at the same time."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from contextvars import copy_context
from functools import partial
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.drivers.sync import conclude, run_task
from graphgen_runtime.engine.drivers.threads import Batch
from graphgen_runtime.engine.lazy import layer

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.run import Run
    from graphgen_runtime.engine.core.task import Task


def _batch(run: Run, tasks: list[Task]) -> Batch[Task]:
    if tasks[0].index is None and tasks[-1].index is not None:
        tasks = layer("engine.core.monitor").sends_first(tasks)
    outer, enter, live = copy_context(), run.enter, run.live

    def run_unwatched(task: Task) -> bool:
        context = outer.copy()
        context.run(enter, task)
        try:
            context.run(task.node.call_inline, task, live)
            return False
        except BaseException as raised:
            error = raised
        return conclude(task, context, outer, error)

    return Batch(tasks, partial(run_task, outer) if run.monitor else run_unwatched, run.max_concurrency)


def run_together(run: Run, tasks: list[Task]) -> None:
    # Where the caller's thread runs an event loop, a node's own `asyncio.run` would fail on it.
    asyncio = sys.modules.get("asyncio")
    with _batch(run, tasks) as batch:
        batch.start(caller_works=asyncio is None or asyncio._get_running_loop() is None)
        while not batch.is_finished():
            batch.wait(None)


def run_streaming(run: Run, tasks: list[Task]) -> Iterator[Any]:
    """Leave the tasks to other threads, and yield the run's chunks as they come."""
    stream, timeout = run.stream, run.graph.step_timeout
    deadline = time.monotonic() + timeout if timeout else None
    with _batch(run, tasks) as batch:
        if stream:
            stream.wake = batch.wake
        try:
            batch.start(caller_works=False)
            while not batch.is_finished():
                if not batch.wait(deadline):
                    raise TimeoutError(f"Timed out: step {run.step} took more than its step_timeout of {timeout} s")
                if stream and stream.items:
                    yield from stream.drain()
        finally:
            if stream:
                stream.wake = None
    if stream:
        yield from stream.drain()
