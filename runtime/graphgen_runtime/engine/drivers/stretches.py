"""Plain functions under `ainvoke`. They must leave the event loop, and one hand-off can carry several steps of them."""

from __future__ import annotations

from collections.abc import Iterator
from contextvars import Context, copy_context
from time import monotonic
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.core.attempts import in_thread, stopped_iteration

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.run import Run

# After this long the thread goes back to the loop's executor, where other runs may be waiting for one.
_LONGEST_STRETCH_SECONDS = 0.002


async def run_stretch(run: Run, steps: Iterator[Any], tasks: Any) -> tuple[Any, Context, BaseException | None]:
    """Run the step of `tasks` on a thread, and those after it while each is one plain function.

    Returns the first step that has not run, if any. Or else a step whose task raised, with its context and the error.
    """
    is_wanted = True

    def work(tasks: Any) -> tuple[Any, Context, BaseException | None]:
        live, enter, deadline = run.live, run.enter, monotonic() + _LONGEST_STRETCH_SECONDS
        while True:
            task, context = tasks[0], copy_context()
            context.run(enter, task)
            try:
                context.run(task.node.function, task, live)
            except BaseException as error:
                return tasks, context, stopped_iteration(error) if isinstance(error, StopIteration) else error
            if not is_wanted:
                return (), context, None
            if following := run.advance(task):
                tasks[0] = following
            else:
                tasks = next(steps, ())
            if len(tasks) != 1 or not tasks[0].node.needs_thread or monotonic() > deadline:
                return tasks, context, None
            if run.controls:
                run.check_drain()

    try:
        return await in_thread(run.loop, work, tasks)
    finally:
        is_wanted = False  # if the run was cancelled, the node that is running is the last
