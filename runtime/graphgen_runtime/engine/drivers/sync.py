"""`invoke` and `stream`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextvars import Context, copy_context
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.core.attempts import attempt_inline, finish_inline
from graphgen_runtime.engine.lazy import layer
from graphgen_runtime.errors import GraphInterrupt

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.run import Run
    from graphgen_runtime.engine.core.task import Task


def invoke(run: Run) -> Any:
    if run.monitor:
        for _ in stream(lambda: run):
            pass
        return run.result()
    live, enter, controls = run.live, run.enter, run.controls
    tasks: Any = []
    try:
        for tasks in run.program.wiring.supersteps(run):
            if controls:
                run.check_drain()
            if len(tasks) > 1:
                layer("engine.drivers.parallel").run_together(run, tasks)
            else:
                task, error = tasks[0], None
                while task is not None:
                    # run_task, written out: this is the path on which most steps spend all their time.
                    tasks[0] = task
                    context = copy_context()
                    context.run(enter, task)
                    try:
                        context.run(task.node.call_inline, task, live)
                    except BaseException as raised:
                        error = raised
                        break
                    task = run.advance(task)
                if error is not None:
                    conclude(task, context, copy_context(), error)
            if run.troubled:
                run.resolve(tasks)
    except GraphInterrupt as signal:
        if run.parent:
            raise
        run.pause(tasks, signal)
    return run.result()


def stream(start: Callable[[], Run]) -> Iterator[Any]:
    """Run the steps of a run that has a monitor, yielding its chunks if it has a stream. It starts when pulled."""
    run = start()
    monitor, chunks = run.monitor, run.stream
    assert monitor
    items: Any = chunks.items if chunks else ()
    is_bare = chunks and chunks.is_bare
    stays_free = bool(chunks and chunks.is_live or run.graph.step_timeout)
    cache, writer = monitor.cache, run.session.writer if run.session else None
    takes_short_way = not (stays_free or monitor.has_gates or run.channels or (run.is_watched and run.barriers))
    error = None
    try:
        finish_inline(monitor.open())
        for tasks in run.program.wiring.supersteps(run):
            if tasks is None:
                monitor.applied()
                if writer and writer.is_behind:
                    finish_inline(writer.wait())
                continue
            to_run = monitor.admit(tasks)
            if cache:
                to_run = finish_inline(cache.look_up(to_run))
            # A lone task's chunks wait until here, as in LangGraph: who stops reading at one finds its step saved.
            while is_bare and items:
                yield items.popleft()[2]
            if items:
                yield from chunks.drain()  # type: ignore[union-attr]
            if len(to_run) == 1 and not (stays_free and to_run[0].node.runs_user_code):
                run_task(None, to_run[0])
                while takes_short_way and len(tasks) == 1 and not run.troubled and (task := run.advance(tasks[0])):
                    tasks[0] = task
                    monitor.tasks = tasks
                    if writer and writer.is_behind:
                        finish_inline(writer.wait())
                    while is_bare and items:
                        yield items.popleft()[2]
                    if items:
                        yield from chunks.drain()  # type: ignore[union-attr]
                    run_task(None, task)
            elif to_run and (stays_free or monitor.updates or monitor.shows_tasks):
                yield from layer("engine.drivers.parallel").run_streaming(run, to_run)
            elif to_run:
                layer("engine.drivers.parallel").run_together(run, to_run)
            if cache:
                finish_inline(cache.store())
            if run.troubled:
                if items and tasks[0].handler:  # as in LangGraph, a handler's chunks do not wait for the step's end
                    yield from chunks.drain()  # type: ignore[union-attr]
                run.resolve(tasks)
    except BaseException as raised:
        error = raised
    abandoned = isinstance(error, GeneratorExit)
    error = finish_inline(monitor.close(error))
    try:
        if items and not abandoned:
            yield from chunks.drain()  # type: ignore[union-attr]
    except BaseException as raised:
        error = raised
    if run.tracer:
        finish_inline(run.tracer.end(run.values(run.output_keys), error))
    if error:
        raise error


def run_task(outer: Context | None, task: Task) -> bool:
    """Run a task and then its handler, each in a copy of `outer` or else of the current context. True if it failed."""
    run = task.run
    context = copy_context() if outer is None else outer.copy()
    context.run(run.enter, task)
    try:
        context.run(attempt_inline if run.tracer else task.node.call_inline, task, run.live)
    except BaseException as raised:
        error = raised
    else:
        if run.monitor:
            run.monitor.succeeded(task)
        return False
    return conclude(task, context, outer, error)


def conclude(task: Task, context: Context, outer: Context | None, error: BaseException) -> bool:
    recovery = layer("engine.core.recovery")
    if type(error) is GraphInterrupt:
        recovery.give_up(task, error.with_traceback(None))
    else:
        context.run(finish_inline, recovery.recover(task, error, copy_context() if outer is None else outer))
    if monitor := task.run.monitor:
        monitor.finished(task)
    if task.handler:
        if monitor:
            finish_inline(monitor.before_handler())
        run_task(outer, task.handler)
    return recovery.has_failed(task)
