"""What follows when a task raises: a parent's command, retries, and the error handler."""

from __future__ import annotations

import sys
import time
from collections.abc import Awaitable, Sequence
from contextvars import Context
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.core.attempts import attempt, finish_with, finish_with_runnable
from graphgen_runtime.engine.core.config import without_task_ids
from graphgen_runtime.engine.core.task import ReturnedRunnable, Task, finish_inline, sends_first
from graphgen_runtime.errors import (
    GraphBubbleUp,
    GraphDrained,
    GraphInterrupt,
    NodeCancelledError,
    ParentCommand,
    is_invalid_resume,
)

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.run import Run


async def conclude(task: Task, error: BaseException, outer: Context) -> None:
    """Bring a task whose first attempt raised to its end: it has its writes, or `error` and perhaps `handler`.

    `outer` is the context that the task's own was copied from.
    """
    hooks = task.run.hooks
    if type(error) is GraphInterrupt:
        _give_up(task, error.with_traceback(None))
    elif (left := await recover(task, error, outer)) is not None:
        _give_up(task, left)
    hooks.finished(task)
    if task.handler and hooks.saver:
        await hooks.saver.wait()  # a thread that stops in the handler must not run the failed task again


async def recover(task: Task, error: BaseException, outer: Context) -> BaseException | None:
    """Try what may still finish the task. Returns the error that is left."""
    while True:
        error = _translate_cancellation(task, error)
        try:
            remedy = _remedy(task, error, outer)
        except Exception as faulty_policy:
            error, remedy = faulty_policy, None
        if remedy is None:
            return error
        try:
            await remedy
            return None
        except GeneratorExit:
            raise
        except BaseException as again:
            was_commanded, error = isinstance(error, ParentCommand), again
            if was_commanded and is_failure(error):
                return error  # as in LangGraph, the subgraph that gave the command does not run again


def _give_up(task: Task, error: BaseException) -> None:
    task.error = error
    if task.node.handler and is_failure(error) and not is_invalid_resume(error):
        task.handler = handler_for(task)
    mark_raised(task)


def mark_raised(task: Task) -> None:
    run = task.run
    task.is_simple, run.has_raised, run.tasks = False, True, run.tasks or [task]


def _remedy(task: Task, error: BaseException, outer: Context) -> Awaitable[None] | None:
    if isinstance(error, ReturnedRunnable):
        return finish_with_runnable(task, error.args[0])
    if isinstance(error, ParentCommand) and _is_addressed_to(task, error):
        return finish_with(task, error.args[0])
    if is_failure(error) and (delay := _retry_delay(task, error)) is not None:
        return _retry(task, error, delay, outer)
    return None


def is_failure(error: BaseException | None) -> bool:
    """Whether it is an error that retries and handlers are for: not a pause, a command or a Ctrl-C."""
    return isinstance(error, Exception) and not isinstance(error, GraphBubbleUp)


def has_failed(task: Task) -> bool:
    """Whether the task ends the step. One that paused does not: its siblings finish."""
    error = (task.handler or task).error
    return error is not None and not isinstance(error, GraphBubbleUp)


def handler_for(task: Task) -> Task:
    assert task.node.handler
    handler = task.run.new_task(task.node.handler, task.input)
    handler.step, handler.failed = task.step, task
    return handler


def _translate_cancellation(task: Task, error: BaseException) -> BaseException:
    """A node that raises CancelledError, or whose own task is cancelled, has failed. The run's cancellation goes on."""
    asyncio = sys.modules.get("asyncio")
    if asyncio is None or not isinstance(error, asyncio.CancelledError):
        return error
    caller = task.run.caller
    is_stopping = caller is None or caller.done() or caller.cancelling()
    if task.run.settings.loop and is_stopping and asyncio.current_task().cancelling():
        raise error
    failure = NodeCancelledError(task.node.name)
    failure.__cause__ = error
    return failure


def _is_addressed_to(task: Task, signal: ParentCommand) -> bool:
    command, namespace = signal.args[0], task.namespace()
    if command.graph == command.PARENT:
        from dataclasses import replace

        parent = task.run.settings.parent
        signal.args = (replace(command, graph=parent.namespace() if parent else ""),)
        return False
    return command.graph in (namespace, without_task_ids(namespace), task.node.name)


def _retry_delay(task: Task, error: BaseException) -> float | None:
    if isinstance(error, NodeCancelledError) and error.node == task.node.name:
        return None
    error.add_note(f"During task with name '{task.node.name}' and id '{task.id()}'")
    policy = next((policy for policy in task.node.options.retry_policies() if _matches(policy.retry_on, error)), None)
    if policy is None or task.attempt >= policy.max_attempts or is_invalid_resume(error):
        return None
    delay = min(policy.max_interval, policy.initial_interval * policy.backoff_factor ** (task.attempt - 1))
    if policy.jitter:
        import random

        delay += random.uniform(0, 1)
    return delay


def _matches(retry_on: Any, error: BaseException) -> bool:
    if isinstance(retry_on, (type, Sequence)):
        return isinstance(error, retry_on if isinstance(retry_on, type) else tuple(retry_on))
    return retry_on(error)


async def _retry(task: Task, error: BaseException, delay: float, outer: Context) -> None:
    task.first_attempt_time = task.first_attempt_time or time.time()
    if task.run.settings.loop:
        await sys.modules["asyncio"].sleep(delay)
    else:
        time.sleep(delay)
    if "logging" in sys.modules:  # if nothing imported it, nothing listens
        from graphgen_runtime.engine.logs import INFO, log

        message = "Retrying task %s after %.2f seconds (attempt %d)"
        log("langgraph.pregel._retry", INFO, message, task.node.name, delay, task.attempt, error=error)
    task.attempt += 1
    task.asked, task.known_config = 0, None
    task.take_writes_of(task.run.new_task(task.node))  # which has none
    context = outer.copy()  # without what the failed attempt set
    context.run(task.run.hooks.enter, task)
    if task.run.settings.loop:
        await task.run.settings.loop.create_task(attempt(task), context=context)
    else:
        context.run(finish_inline, attempt(task))


def resolve(run: Run, questions: Sequence[Any] = ()) -> None:
    """After a step in which something raised: put each handler after its task, and raise what went unhandled.

    `questions` are those of the tasks' calls. They stop the run even if no task passed them on. As in LangGraph, a
    parent graph sees twice those that one did.
    """
    run.tasks = tasks = [each for task in run.tasks for each in ((task, task.handler) if task.handler else (task,))]
    run.has_raised = False
    unhandled = [task for task in tasks if task.error is not None and not task.handler]
    errors = [task.error for task in sends_first(unhandled) if task.error is not None]
    if len(tasks) == 1 and not questions:
        raise errors[0]
    if others := [error for error in errors if not isinstance(error, GraphInterrupt)]:
        raise min(others, key=_urgency)
    if errors or questions:
        raise GraphInterrupt((*(pause for error in errors for pause in error.args[0]), *questions))


def _urgency(error: BaseException) -> tuple[bool, ...]:
    """A failure comes before the cancellations that it caused, and both before a command or a drain."""
    is_cancellation = type(error).__name__ == "CancelledError"
    return isinstance(error, GraphBubbleUp), isinstance(error, GraphDrained), is_cancellation
