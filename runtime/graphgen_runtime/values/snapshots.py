"""What `get_state` returns and `bulk_update_state` takes."""

from typing import Any, NamedTuple


class StateUpdate(NamedTuple):
    values: Any
    as_node: str | None = None
    task_id: str | None = None


class PregelTask(NamedTuple):
    id: str
    name: str
    path: tuple[Any, ...]
    error: Any = None
    interrupts: tuple[Any, ...] = ()
    state: Any = None
    result: Any = None


class StateSnapshot(NamedTuple):
    values: Any
    next: tuple[str, ...]
    config: Any
    metadata: Any
    created_at: str | None
    parent_config: Any
    tasks: tuple[PregelTask, ...]
    interrupts: tuple[Any, ...]
