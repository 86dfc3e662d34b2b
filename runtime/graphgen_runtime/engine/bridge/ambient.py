"""How a model or tool that is called with no config finds its task's: in a context variable of langchain-core."""

from __future__ import annotations

from collections.abc import Iterator, MutableMapping
from typing import TYPE_CHECKING, Any

from langchain_core.runnables.config import var_child_runnable_config

from graphgen_runtime.engine.core.config import current_task

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.task import Task


def enter(task: Task) -> None:
    current_task.set(task)
    config = TaskConfig()
    config.task = task
    var_child_runnable_config.set(config)  # type: ignore[arg-type]


class TaskConfig(MutableMapping[str, Any]):
    """A task's config, built when it is first read. Building it costs eight times as much as the rest of a step."""

    __slots__ = ("task",)
    task: Task

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, key: str) -> Any:
        return self.task.config()[key]

    def __setitem__(self, key: str, value: Any) -> None:
        self.task.config()[key] = value

    def __delitem__(self, key: str) -> None:
        del self.task.config()[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.task.config())

    def __len__(self) -> int:
        return len(self.task.config())

    def items(self) -> Any:
        return self.task.config().items()

    def copy(self) -> dict[str, Any]:
        return self.task.config().copy()
