"""`interrupt()`: pausing a task with a question, and giving it the answer when it runs again."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.core.context import running_task
from graphgen_runtime.engine.lazy import layer
from graphgen_runtime.errors import GraphInterrupt

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.task import Task

_INVALID_RESUME = "_graphgen_invalid_resume"


def interrupt(value: Any, *, response_schema: Any = None) -> Any:
    """Pause the run and show `value` to the caller, who answers with `Command(resume=...)`.

    The node then starts again from the top, and this call returns the answer. A `response_schema` that is a type
    validates the answer; one that is a dict is only shown to the caller.
    """
    task = running_task("interrupt()")
    adapter = None
    if response_schema is not None and not isinstance(response_schema, dict):
        from pydantic import TypeAdapter

        adapter = TypeAdapter(response_schema)
    position = task.asked
    task.asked += 1
    if position >= len(task.answers):
        answer = _take_bare_answer(task)
        if answer is None:
            pause_id = layer("engine.xxh3").xxh3_128_hex(task.namespace().encode())
            schema = adapter.json_schema() if adapter else response_schema
            raise GraphInterrupt((layer("values.control").Interrupt(value, pause_id, schema),))
        position, task.answers = len(task.answers), [*task.answers, answer]
    try:
        return adapter.validate_python(task.answers[position]) if adapter else task.answers[position]
    except ValueError as error:
        task.answers = task.answers[:position]  # so that the question can be answered again
        setattr(error, _INVALID_RESUME, True)
        raise


def is_invalid_resume(error: BaseException) -> bool:
    """Whether an answer failed its `response_schema`. That is the caller's mistake: nothing retries or handles it."""
    return getattr(error, _INVALID_RESUME, False) is True


def _take_bare_answer(asker: Task) -> Any:
    """The answer that came without an interrupt id. Only one question gets it."""
    session = session_with_answer(asker)
    return session.take_answer(asker) if session else None


def session_with_answer(task: Task | None) -> Any:
    """That of the nearest run, at or above the task, whose bare answer nobody has taken."""
    while task is not None:
        session = task.run.session
        if session is not None and session.has_answer:
            return session
        task = task.run.parent
    return None
