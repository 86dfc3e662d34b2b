"""Configs as the server takes them, and its answers as the values that a local graph gives."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any
from uuid import UUID

from graphgen_runtime.engine.core.config import Config
from graphgen_runtime.engine.names import CONF, CONFIG_KEY_TASK_ID
from graphgen_runtime.values.control import Interrupt
from graphgen_runtime.values.snapshots import PregelTask, StateSnapshot

_PLACE = ("thread_id", "checkpoint_ns", "checkpoint_id", "checkpoint_map")
_LOCAL = (*_PLACE, CONFIG_KEY_TASK_ID)  # these say where the caller is, which means nothing to the server's run


def sendable_config(config: Config) -> Config:
    """The parts that JSON can hold. The thread is not among them: it goes into the address."""
    sent: Config = {key: _sendable(config[key]) for key in ("recursion_limit", "tags", "metadata") if key in config}
    return {**sent, CONF: _sendable({key: value for key, value in config[CONF].items() if key not in _LOCAL})}


def _sendable(value: Any) -> Any:
    if isinstance(value, dict):
        items = ((key, _sendable(item)) for key, item in value.items() if isinstance(key, str))
        return {key: item for key, item in items if item is not None}
    if isinstance(value, (list, tuple)):
        return [item for item in map(_sendable, value) if item is not None]
    return value if isinstance(value, (str, int, float, UUID)) else None


def checkpoint_of(config: Mapping[str, Any] | None) -> dict[str, Any] | None:
    given = config[CONF] if config else {}
    return {key: given[key] for key in _PLACE if key in given} or None


def config_of(checkpoint: Mapping[str, Any]) -> Config:
    return {CONF: {key: checkpoint.get(key, {} if key == "checkpoint_map" else None) for key in _PLACE}}


def interrupts_of(listed: Any) -> tuple[Interrupt, ...]:
    return tuple(Interrupt(**each) if isinstance(each, dict) else each for each in listed)


def snapshot_of(state: Mapping[str, Any]) -> StateSnapshot:
    tasks = tuple(map(_task_of, state["tasks"]))
    return StateSnapshot(
        values=state["values"],
        next=tuple(state["next"] or ()),
        config=config_of(state["checkpoint"]),
        metadata=state["metadata"],
        created_at=state["created_at"],
        parent_config=config_of(state["parent_checkpoint"]) if state["parent_checkpoint"] else None,
        tasks=tasks,
        interrupts=tuple(pause for task in tasks for pause in task.interrupts),
    )


def _task_of(task: Mapping[str, Any]) -> PregelTask:
    error = Exception(task["error"]) if task["error"] else None
    state = snapshot_of(task["state"]) if task["state"] else {CONF: task["checkpoint"]} if task["checkpoint"] else None
    return PregelTask(task["id"], task["name"], (), error, interrupts_of(task["interrupts"]), state, task.get("result"))


def drawing_of(described: Mapping[str, Any]) -> Any:
    from langchain_core.runnables.graph import Edge, Graph, Node

    nodes = {}
    for node in described["nodes"]:
        id, data, name = str(node["id"]), node.get("data", {}), node.get("name")
        if name is None:
            name = data.get("name", id) if isinstance(data, dict) else id
        nodes[id] = Node(id, name, data, node.get("metadata"))
    return Graph(nodes, [Edge(**edge) for edge in described["edges"]])
