"""`invoke` and `stream`. A lone task runs on the caller's thread, and all others on the run's workers."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextvars import Context, copy_context
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.core.attempts import attempt_inline, finish_inline
from graphgen_runtime.engine.core.recovery import conclude, has_failed
from graphgen_runtime.engine.core.task import Task, sends_first

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.run import Run
    from graphgen_runtime.engine.drivers.pool import Workers


def drive(run: Run) -> Iterator[Any]:
    """Take the run's generated loop to its end, yielding the chunks of its stream if it has one."""
    hooks, controls = run.hooks, run.settings.controls
    outbox, has_gates, succeeded = hooks.outbox, hooks.has_gates, hooks.succeeded
    items: Any = outbox.items if outbox else ()
    stays_free = (outbox and outbox.is_live) or run.settings.step_timeout
    workers = error = None
    try:
        if hooks.is_watching:
            finish_inline(hooks.open(run))
        for tasks in run.program.wiring.supersteps(run, run.live):
            if has_gates or controls:
                tasks = finish_inline(hooks.admit(run))
            # A lone task's chunks wait until here, as in LangGraph: who stops reading at one finds its step saved.
            while items and outbox.is_bare:  # type: ignore[union-attr]
                yield items.popleft()[2]
            if items:
                yield from outbox.take()  # type: ignore[union-attr]
            if len(tasks) == 1 and not (stays_free and tasks[0].node.runs_user_code):
                context = copy_context()
                if (raised := context.run(run_task, tasks[0])) is not None:
                    tasks = _after_failure(tasks[0], raised, context, copy_context())
                else:
                    if succeeded:
                        succeeded(tasks[0])
                    if not has_gates:
                        continue
                    tasks = []
            if tasks:
                workers = workers or _workers_for(run)
                yield from _run_on(workers, run, tasks)
            if run.raised or hooks.cache:
                if outbox and run.tasks[0].handler:  # as in LangGraph, its chunks do not wait for the step's end
                    yield from outbox.take()
                finish_inline(hooks.settle(run))
    except BaseException as stop:
        error = stop
    if workers or error or hooks.is_watching:
        yield from _finish(run, workers, error)


def run_task(task: Task) -> BaseException | None:
    """Make a task's first attempt in the current context, which must be its own. Returns what it raised."""
    run = task.run
    hooks = run.hooks
    enter = hooks.enter
    enter(task)
    call = attempt_inline if hooks.tracer else task.node.call_inline
    try:
        call(task, run.live)
    except BaseException as error:
        return error
    return None


def _after_failure(task: Task, error: BaseException, context: Context, outer: Context) -> list[Task]:
    """Returns the task's handler, if it has to run."""
    context.run(finish_inline, conclude(task, error, outer))
    return [task.handler] if task.handler else []


def _workers_for(run: Run) -> Workers:
    from graphgen_runtime.engine.drivers.pool import Workers

    return Workers(run.settings.max_concurrency)


def _run_on(workers: Workers, run: Run, tasks: list[Task]) -> Iterator[Any]:
    """Leave the tasks to the workers, and yield the run's chunks as they come."""
    outer, outbox, timeout = copy_context(), run.hooks.outbox, run.settings.step_timeout
    deadline = time.monotonic() + timeout if timeout else None
    succeeded, failed = run.hooks.succeeded, list[Task]()

    def work(task: Task) -> None:
        context = outer.copy()
        if (error := context.run(run_task, task)) is not None:
            for handler in _after_failure(task, error, context, outer):
                work(handler)
            if has_failed(task):
                failed.append(task)
        elif succeeded:
            succeeded(task)
        if outbox or failed:
            workers.wake()

    if outbox:
        outbox.wake = workers.wake
    workers.start(sends_first(tasks) if tasks[0].index is None and tasks[-1].index is not None else tasks, work)
    while not workers.are_done():
        if not workers.wait(deadline):
            workers.drop_queued()
            raise TimeoutError(f"Timed out: step {run.step} took more than its step_timeout of {timeout} s")
        if failed:
            workers.drop_queued()
        if outbox and outbox.items:
            yield from outbox.take()
    if outbox and outbox.items:
        yield from outbox.take()


def _finish(run: Run, workers: Workers | None, error: BaseException | None) -> Iterator[Any]:
    hooks, is_abandoned = run.hooks, isinstance(error, GeneratorExit)
    try:
        if workers:
            workers.close()
    except BaseException as raised:  # a second Ctrl-C
        error = raised
    if error or hooks.is_watching:
        error = finish_inline(hooks.close(run, error))
    try:
        if hooks.outbox and not is_abandoned:
            yield from hooks.outbox.take()
    except BaseException as raised:
        error = raised
    if hooks.tracer:
        finish_inline(hooks.tracer.end(run.values(run.settings.output_keys), error))
    if error:
        raise error
