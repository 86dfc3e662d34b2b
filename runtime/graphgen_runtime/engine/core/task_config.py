"""The `config` and `Runtime` that a node is given. Nothing here runs until something asks for one."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine import names
from graphgen_runtime.engine.core.configs import merge_configs
from graphgen_runtime.engine.core.results import state_with_writes
from graphgen_runtime.engine.lazy import layer
from graphgen_runtime.engine.names import CONF, NS_SEP, START, TAG_HIDDEN

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.run import Run
    from graphgen_runtime.engine.core.task import Task


def as_uuid(digits: str) -> str:
    return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"


def random_id() -> str:
    return as_uuid(os.urandom(16).hex())


def build_config(task: Task) -> dict[str, Any]:
    run, node, namespace = task.run, task.node, task.namespace()
    base = _shared_config(run) if task.failed is None else task.failed.config()
    checkpoint_id = task.checkpoint_id or _unsaved_checkpoint_id(task)
    config = base.copy()
    if run.callbacks_for:
        config["callbacks"] = run.callbacks_for(task)
    if node.name == START or "tags" in base:
        config["tags"] = [*base.get("tags", ()), *([TAG_HIDDEN] if node.name == START else ())]
    config["metadata"] = {
        **base.get("metadata", {}),
        "langgraph_step": task.step,
        "langgraph_node": node.name,
        "langgraph_triggers": task.triggers(),
        "langgraph_path": task.path(),
        "langgraph_checkpoint_ns": namespace,
        **(node.metadata or {}),
    }
    outer = base[CONF]
    config[CONF] = {
        **outer,
        names.CONFIG_KEY_TASK: task,
        names.CONFIG_KEY_TASK_ID: task.id(),
        names.CONFIG_KEY_SEND: partial(_write_early, task),
        names.CONFIG_KEY_READ: partial(_read_keys, task),
        names.CONFIG_KEY_READ_STATE: partial(run.read, task),
        names.CONFIG_KEY_CHECKPOINTER: run.saver,
        "checkpoint_map": {**outer.get("checkpoint_map", {}), outer.get("checkpoint_ns", ""): checkpoint_id},
        "checkpoint_id": None,
        "checkpoint_ns": namespace,
        names.CONFIG_KEY_RUNTIME: _runtime(task, namespace, checkpoint_id),
    }
    if task.failed is not None:
        config[CONF][names.CONFIG_KEY_NODE_ERROR] = task.node_error()
    return config


def _shared_config(run: Run) -> dict[str, Any]:
    if run.task_base is None:
        given = run.config()
        base = merge_configs({key: given[key] for key in given if key not in ("run_name", "run_id", "callbacks")})
        base["callbacks"] = given["callbacks"]
        run.task_base = base
    return run.task_base


def _unsaved_checkpoint_id(task: Task) -> str:
    """One id for all the tasks of a step, without keeping one for each step."""
    stem = vars(task.run).setdefault("id_stem", random_id()[:24])
    return f"{stem}{task.step:012x}"


def _runtime(task: Task, namespace: str, checkpoint_id: str) -> Any:
    runtime = layer("runtime")
    run, config = task.run, task.run.config()
    configurable = config[CONF]
    if not run.controls:
        run.controls.append(runtime.RunControl())
    task.first_attempt_time = task.first_attempt_time or time.time()
    run_id = str(config["run_id"]) if config.get("run_id") else None
    thread_id = configurable.get("thread_id")
    return runtime.Runtime(
        context=run.context,
        store=run.store,
        stream_writer=_custom_writer(task, namespace),
        heartbeat=task.clock.touch if task.clock else runtime.no_heartbeat,
        execution_info=runtime.ExecutionInfo(
            checkpoint_id, namespace, task.id(), thread_id, run_id, task.attempt, task.first_attempt_time
        ),
        server_info=runtime.server_info_from(configurable),
        control=run.controls[0],
    )


def _custom_writer(task: Task, namespace: str) -> Callable[[Any], None]:
    outlet, clock = task.run.custom_outlet, task.clock

    def write(chunk: Any) -> None:
        if clock and clock.is_automatic:
            clock.touch()
        if outlet and (clock is None or clock.running):
            outlet((tuple(namespace.split(NS_SEP)[:-1]), "custom", chunk))

    return write


def _write_early(task: Task, writes: Sequence[tuple[str, Any]]) -> None:
    """Write to the state while the node is still running, as `push_message` does."""
    task.earlier = [*task.earlier, *({key: value} for key, value in writes)]


def _read_keys(task: Task, select: str | Sequence[str], fresh: bool = False) -> Any:
    keys = (select,) if isinstance(select, str) else tuple(select)
    values = task.run.select(state_with_writes(task, frozenset(keys)) if fresh else task.run.state, keys, task)
    return values.get(select) if isinstance(select, str) else values
