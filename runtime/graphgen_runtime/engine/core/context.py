"""How code inside a node finds the task that is running it, and `interrupt()`, which pauses that task."""

from __future__ import annotations

import sys
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.names import CONF, CONFIG_KEY_TASK, interrupt_id
from graphgen_runtime.errors import GraphInterrupt, mark_invalid_resume

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.hooks import Saver
    from graphgen_runtime.engine.core.task import Task

LANGCHAIN_CONFIG = "langchain_core.runnables.config"

current_task: ContextVar[Task | None] = ContextVar("graphgen_task", default=None)


def ambient_config() -> dict[str, Any] | None:
    """The config of the innermost task or LangChain run around the caller."""
    variable = getattr(sys.modules.get(LANGCHAIN_CONFIG), "var_child_runnable_config", None)
    config = variable.get() if variable else None
    task = current_task.get()
    # If a node was the first to import LangChain, that variable knows nothing of the task.
    if task is not None and (not config or task.run.hooks.enter == current_task.set):
        return task.config()
    # What the bridge puts in the variable stands for a task's config, and is not a dict.
    return config.task.config() if config and hasattr(config, "task") else config or None


def current_config() -> dict[str, Any]:
    if (config := ambient_config()) is None:
        raise RuntimeError("Called get_config outside of a runnable context")
    return config


def running_task(what: str) -> Task:
    task = current_task.get() or (ambient_config() or {}).get(CONF, {}).get(CONFIG_KEY_TASK)
    if task is None:
        raise RuntimeError(f"Called {what} outside of a runnable context")
    return task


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
        saver = saver_with_answer(task)
        answer = saver.take_answer(task) if saver else None  # only one question gets it
        if answer is None:
            from graphgen_runtime.values.control import Interrupt

            schema = adapter.json_schema() if adapter else response_schema
            raise GraphInterrupt((Interrupt(value, interrupt_id(task.namespace()), schema),))
        position, task.answers = len(task.answers), [*task.answers, answer]
    try:
        return adapter.validate_python(task.answers[position]) if adapter else task.answers[position]
    except ValueError as error:
        task.answers = task.answers[:position]  # so that the question can be answered again
        mark_invalid_resume(error)
        raise


def saver_with_answer(task: Task | None) -> Saver | None:
    """That of the nearest run, at or above the task, which was given an answer without an interrupt id."""
    while task is not None:
        saver = task.run.hooks.saver
        if saver is not None and saver.has_answer:
            return saver
        task = task.run.settings.parent
    return None
