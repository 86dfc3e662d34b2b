"""How code inside a node finds the task that is running it."""

from __future__ import annotations

import sys
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.names import CONF, CONFIG_KEY_TASK

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.task import Task

LANGCHAIN_CONFIG = "langchain_core.runnables.config"

current_task: ContextVar[Task | None] = ContextVar("graphgen_task", default=None)


def ambient_config() -> dict[str, Any] | None:
    """The config of the innermost task or LangChain run around the caller."""
    variable = getattr(sys.modules.get(LANGCHAIN_CONFIG), "var_child_runnable_config", None)
    config = variable.get() if variable else None
    task = current_task.get()
    # If a node was the first to import LangChain, that variable knows nothing of the task.
    if task is not None and (not config or task.run.enter == current_task.set):
        return task.config()
    # What the bridge puts in the variable stands for a task's config, and is not a dict.
    return config.task.config() if config and hasattr(config, "task") else config or None


def running_task(what: str) -> Task:
    task = current_task.get() or (ambient_config() or {}).get(CONF, {}).get(CONFIG_KEY_TASK)
    if task is None:
        raise RuntimeError(f"Called {what} outside of a runnable context")
    return task
