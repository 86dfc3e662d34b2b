"""The chunks of the `tasks` and `debug` streams."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.core.monitor import sends_first
from graphgen_runtime.engine.core.writes import as_result, state_writes
from graphgen_runtime.errors import GraphInterrupt

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.monitor import Monitor
    from graphgen_runtime.engine.core.task import Task

_PLACE_KEYS = ("thread_id", "checkpoint_id", "checkpoint_ns", "checkpoint_map")
_OWN_KEYS = ("langgraph_step", "langgraph_node", "langgraph_triggers", "langgraph_path", "langgraph_checkpoint_ns")


def show(monitor: Monitor, mode: str, kind: str, step: int, payload: dict[str, Any]) -> None:
    monitor.emit(mode, payload)
    if "debug" in monitor.outlets:
        from graphgen_runtime.engine.clock import timestamp

        monitor.emit("debug", {"step": step, "timestamp": timestamp(), "type": kind, "payload": payload})


def show_starts(monitor: Monitor, tasks: list[Task]) -> None:
    config = monitor.run.config()
    resumed_handlers = [task.handler for task in tasks if task.handler]
    for task in filter(monitor.shows, (*sends_first(tasks), *resumed_handlers)):
        payload = {"id": task.id(), "name": task.node.name, "input": task.input, "triggers": task.triggers()}
        metadata = {**config["metadata"], **(task.node.metadata or {})}
        metadata = {key: value for key, value in metadata.items() if key not in _PLACE_KEYS + _OWN_KEYS}
        if tags := [tag for tag in config["tags"] if not tag.startswith("seq:step")]:
            metadata["tags"] = tags
        show(monitor, "tasks", "task", task.step, {**payload, "metadata": metadata} if metadata else payload)


def show_result(monitor: Monitor, task: Task) -> None:
    if not monitor.shows(task):
        return
    paused = isinstance(task.error, GraphInterrupt)
    payload = {
        "id": task.id(),
        "name": task.node.name,
        "error": None if paused else task.error,
        "result": {} if paused else as_result(state_writes(task, task.run.program.key_set)),
        "interrupts": list(map(interrupt_as_dict, task.error.args[0])) if task.error and paused else [],
    }
    show(monitor, "tasks", "task_result", task.step, payload)


def interrupt_as_dict(pause: Any) -> dict[str, Any]:
    from dataclasses import asdict

    return asdict(pause)
