"""`invoke` and `stream`. A lone task runs on the caller's thread, and all others on the run's workers."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextvars import Context, copy_context
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.core.attempts import attempt_inline
from graphgen_runtime.engine.core.recovery import conclude, has_failed
from graphgen_runtime.engine.core.task import Crowd, Step, Task, finish_inline, sends_first, tasks_of

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.run import Run
    from graphgen_runtime.engine.core.wiring import Live
    from graphgen_runtime.engine.drivers.pool import Workers

_NOTHING = Crowd()


def drive(run: Run) -> Iterator[Any]:
    """Take the run's generated loop to its end, yielding the chunks of its stream if it has one."""
    hooks, controls = run.hooks, run.settings.controls
    outbox, has_gates, succeeded = hooks.outbox, hooks.has_gates, hooks.succeeded
    items: Any = outbox and outbox.items
    runs_apart = run.runs_apart()
    enter, live, is_traced = hooks.enter, run.live, hooks.tracer is not None
    workers = error = None
    try:
        if hooks.is_watching:
            finish_inline(hooks.open(run))
        for step in run.program.wiring.supersteps(run, live):
            if (has_gates or controls) and not hooks.lets_through(run, step):
                step = finish_inline(hooks.admit(run, step))
            # A lone task's chunks wait until here, as in LangGraph: who stops reading at one finds its step saved.
            if outbox is not None:
                while items:
                    if outbox.is_bare:
                        yield items.popleft()[2]
                    else:
                        yield from outbox.take()
            if type(step) is Task and not (runs_apart and step.node.runs_user_code):
                context = copy_context()
                context.run(enter, step)
                try:  # `run_task`, written out
                    context.run(attempt_inline if is_traced else step.node.call_inline, step, live)
                except BaseException as failure:
                    raised: BaseException | None = failure
                else:
                    if succeeded is not None:
                        succeeded(step)
                    if step.is_simple and not has_gates:
                        continue
                    raised = None
                step = _NOTHING if raised is None else _after_failure(step, raised, context, copy_context())
            if step:
                workers = workers or _workers_for(run)
                yield from _run_on(workers, run, tasks_of(step))
            if run.has_raised or hooks.cache or run.calls:
                # As in LangGraph, a handler's chunks do not wait for the step's end.
                if outbox and run.has_raised and run.tasks[0].handler:
                    yield from outbox.take()
                finish_inline(hooks.settle(run))
    except BaseException as stop:
        error = stop
    if workers or error or hooks.is_watching:
        yield from _finish(run, workers, error)


def run_task(task: Task, enter: Callable[[Task], Any], live: Live, is_traced: bool) -> BaseException | None:
    """Make a task's first attempt in the current context, which must be its own. Returns what it raised."""
    enter(task)
    try:
        (attempt_inline if is_traced else task.node.call_inline)(task, live)
    except BaseException as error:
        return error
    return None


def _after_failure(task: Task, error: BaseException, context: Context, outer: Context) -> Step:
    """Returns the task's handler, if it has to run."""
    context.run(finish_inline, conclude(task, error, outer))
    return task.handler or _NOTHING


def _workers_for(run: Run) -> Workers:
    from graphgen_runtime.engine.drivers.pool import Workers

    return Workers(run.settings.max_concurrency)


def _run_on(workers: Workers, run: Run, tasks: list[Task]) -> Iterator[Any]:
    """Leave the tasks to the workers, and yield the run's chunks as they come."""
    outer, outbox, timeout = copy_context(), run.hooks.outbox, run.settings.step_timeout
    deadline = time.monotonic() + timeout if timeout else None
    enter, live, is_traced = run.hooks.enter, run.live, run.hooks.tracer is not None
    succeeded, failed = run.hooks.succeeded, list[Task]()

    def work(task: Task) -> None:
        context = outer.copy()
        if (error := context.run(run_task, task, enter, live, is_traced)) is not None:
            for handler in tasks_of(_after_failure(task, error, context, outer)):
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
