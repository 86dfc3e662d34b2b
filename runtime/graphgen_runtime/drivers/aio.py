"""`ainvoke` and `astream`."""

from __future__ import annotations

import asyncio
import types
from collections.abc import AsyncIterator, Callable, Coroutine, Generator
from contextvars import Context, copy_context
from typing import TYPE_CHECKING, Any

from graphgen_runtime.drivers.flight import Flight, run_task
from graphgen_runtime.errors import GraphInterrupt

if TYPE_CHECKING:
    from graphgen_runtime.engine.run import Run

# A graph whose nodes never suspend must still let the loop breathe, or it could not be cancelled.
_STEPS_BETWEEN_BREATHS = 64


async def ainvoke(run: Run) -> Any:
    if run.monitor:
        async for _ in astream(lambda _: run):
            pass
        return run.result()
    tasks: Any = []
    try:
        for tasks in run.program.wiring.supersteps(run):
            if run.controls:
                run.check_drain()
            if len(tasks) == 1:
                context, coroutine = copy_context(), run_task(tasks[0], None)
                try:
                    waiting = context.run(coroutine.send, None)
                except StopIteration:
                    if run.step % _STEPS_BETWEEN_BREATHS == _STEPS_BETWEEN_BREATHS - 1:
                        await asyncio.sleep(0)
                else:
                    await _resume_in(context, coroutine, waiting)
            else:
                async with Flight(run, tasks) as flight:
                    while await flight.wait():
                        pass
            if run.troubled:
                run.resolve(tasks)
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
                if run.step % _STEPS_BETWEEN_BREATHS == _STEPS_BETWEEN_BREATHS - 1:
                    await asyncio.sleep(0)
                continue
            to_run = await monitor.before_tasks(monitor.admit(tasks))
            for chunk in drain():
                yield chunk
            if len(to_run) == 1 and not stays_free:
                await _in_own_context(run_task(to_run[0], None))
            elif to_run:
                async with Flight(run, to_run) as flight:
                    while await flight.wait():
                        for chunk in drain():
                            yield chunk
            await monitor.after_tasks()
            for chunk in drain():
                yield chunk
            if run.troubled:
                run.resolve(tasks)
    except BaseException as raised:
        error = raised
    abandoned = isinstance(error, (GeneratorExit, asyncio.CancelledError))
    error = await monitor.close(error)
    for chunk in () if abandoned else drain():
        yield chunk
    if error:
        raise error


async def _in_own_context(coroutine: Coroutine[Any, Any, None]) -> None:
    """Await a lone task in place, which costs a tenth of an `asyncio.Task`."""
    context = copy_context()
    try:
        waiting = context.run(coroutine.send, None)
    except StopIteration:
        return
    await _resume_in(context, coroutine, waiting)


@types.coroutine
def _resume_in(context: Context, coroutine: Coroutine[Any, Any, None], waiting: Any) -> Generator[Any, Any, None]:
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
