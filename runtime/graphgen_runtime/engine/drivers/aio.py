"""`ainvoke` and `astream`."""

from __future__ import annotations

import asyncio
import types
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Generator
from contextvars import Context, copy_context
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.drivers.flight import Flight, conclude, run_task
from graphgen_runtime.engine.drivers.stretches import run_stretch
from graphgen_runtime.errors import GraphInterrupt

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.run import Run
    from graphgen_runtime.engine.core.task import Task

# A graph whose nodes never suspend must still let the loop breathe, or it could not be cancelled.
_STEPS_BETWEEN_BREATHS = 64
_ENDED = object()


async def ainvoke(run: Run) -> Any:
    if run.monitor:
        async for _ in astream(lambda _: run):
            pass
        return run.result()
    live, enter, controls = run.live, run.enter, run.controls
    steps: Any = run.program.wiring.supersteps(run)
    tasks: Any = []
    try:
        tasks = next(steps, ())
        while tasks:
            if controls:
                run.check_drain()
            task, error = tasks[0], None
            if len(tasks) > 1:
                async with Flight(run, tasks) as flight:
                    while await flight.wait():
                        pass
            elif task.node.awaits_directly:
                # _run_alone, written out: this is the path on which most steps spend all their time.
                while True:
                    context = copy_context()
                    context.run(enter, task)
                    try:
                        running = task.node.function(task, live).__await__()
                        waiting = context.run(next, running, _ENDED)
                        if waiting is not _ENDED:
                            await _resume_in(context, running, waiting)
                    except GeneratorExit:
                        raise
                    except BaseException as raised:
                        error = raised
                        break
                    if not (task.step + 1) % _STEPS_BETWEEN_BREATHS or (task := run.advance(task)) is None:
                        break
                    tasks[0] = task
                    if not task.node.awaits_directly:
                        break
                if task is not None and not task.node.awaits_directly:
                    continue  # it has yet to run
            elif task.node.needs_thread:
                tasks, context, error = await run_stretch(run, steps, tasks)
                if error is None:
                    continue
            else:
                await _run_alone(task)
            if error is not None:
                await _in_context(context, conclude(tasks[0], error, copy_context()))
            if run.troubled:
                run.resolve(tasks)
            if not (run.step + 1) % _STEPS_BETWEEN_BREATHS:
                await asyncio.sleep(0)
            tasks = next(steps, ())
    except GraphInterrupt as signal:
        if run.parent:
            raise
        run.pause(tasks, signal)
    return run.result()


async def astream(start: Callable[[Any], Run]) -> AsyncIterator[Any]:
    """Run the steps of a run that has a monitor, yielding its chunks if it has a stream. It starts when pulled."""
    run = start(asyncio.get_running_loop())
    monitor, chunks = run.monitor, run.stream
    assert monitor
    drain = chunks.drain if chunks else tuple
    stays_free = bool(chunks and chunks.is_live or run.graph.step_timeout)
    error = None
    try:
        await monitor.open()
        for tasks in run.program.wiring.supersteps(run):
            if tasks is None:
                monitor.applied()
                if run.session and run.session.writer.is_behind:
                    await run.session.writer.wait()
                continue
            if not (run.step + 1) % _STEPS_BETWEEN_BREATHS:
                await asyncio.sleep(0)
            to_run = monitor.admit(tasks)
            if monitor.cache:
                to_run = await monitor.cache.look_up(to_run)
            for chunk in drain():
                yield chunk
            if len(to_run) == 1 and not stays_free:
                await _run_alone(to_run[0])
            elif to_run:
                async with Flight(run, to_run) as flight:
                    while await flight.wait():
                        for chunk in drain():
                            yield chunk
                for chunk in drain():
                    yield chunk
            if monitor.cache:
                await monitor.cache.store()
            if run.troubled:
                for chunk in drain() if tasks[0].handler else ():
                    yield chunk
                run.resolve(tasks)
    except BaseException as raised:
        error = raised
    abandoned = isinstance(error, (GeneratorExit, asyncio.CancelledError))
    error = await monitor.close(error)
    try:
        for chunk in () if abandoned else drain():
            yield chunk
    except BaseException as raised:
        error = raised
    if run.tracer:  # last, since `astream_events` drops the chunks of a run that has ended
        await run.tracer.end(run.values(run.output_keys), error)
    if error:
        raise error


def _run_alone(task: Task) -> Awaitable[None]:
    """Await a lone task in place, which costs a tenth of an `asyncio.Task`."""
    outer = copy_context()
    return _in_context(outer.copy(), run_task(task, outer))


async def _in_context(context: Context, coroutine: Coroutine[Any, Any, None]) -> None:
    running = coroutine.__await__()
    waiting = context.run(next, running, _ENDED)
    if waiting is not _ENDED:
        await _resume_in(context, running, waiting)


@types.coroutine
def _resume_in(context: Context, coroutine: Generator[Any, Any, None], waiting: Any) -> Generator[Any, Any, None]:
    """Relay between the event loop and a coroutine that has suspended, resuming it in its own context each time."""
    resume: Any
    while True:
        try:
            resume, value = coroutine.send, (yield waiting)
        except BaseException as thrown:
            resume, value = coroutine.throw, thrown
        try:
            waiting = context.run(resume, value)
        except StopIteration:
            return
