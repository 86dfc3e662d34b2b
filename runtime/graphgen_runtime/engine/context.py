"""How code inside a node finds the task that is running it."""

from __future__ import annotations

import sys
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from graphgen_runtime.constants import CONF, CONFIG_KEY_TASK

if TYPE_CHECKING:
    from graphgen_runtime.engine.task import Task

LANGCHAIN_CONFIG = "langchain_core.runnables.config"

current_task: ContextVar[Task | None] = ContextVar("graphgen_task", default=None)


def enter_with_langchain(task: Task) -> None:
    """Models and tools that are called with no config read LangChain's variable, so it needs the config up front."""
    current_task.set(task)
    if task.node.runs_user_code:
        sys.modules[LANGCHAIN_CONFIG].var_child_runnable_config.set(task.config())


def ambient_config() -> dict[str, Any] | None:
    """The config of the innermost task or LangChain run around the caller."""
    variable = getattr(sys.modules.get(LANGCHAIN_CONFIG), "var_child_runnable_config", None)
    config = variable.get() if variable else None
    task = current_task.get()
    # If a node was the first to import LangChain, that variable knows nothing of the task.
    if task is not None and not (config and task.run.enter is enter_with_langchain):
        return task.config()
    return config or None


def running_task(what: str) -> Task:
    task = current_task.get() or (ambient_config() or {}).get(CONF, {}).get(CONFIG_KEY_TASK)
    if task is None:
        raise RuntimeError(f"Called {what} outside of a runnable context")
    return task
