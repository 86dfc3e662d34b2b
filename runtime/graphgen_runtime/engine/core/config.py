"""What code inside a node can ask for: the task that is running it, its config, and `interrupt()`.

Configs merge by LangGraph's rules. A task's own is built only when something asks for it.
"""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from functools import partial
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine import names
from graphgen_runtime.engine.names import (
    CONF,
    CONFIG_KEY_TASK,
    DEFAULT_RECURSION_LIMIT,
    NS_END,
    NS_SEP,
    START,
    TAG_HIDDEN,
    as_uuid,
    interrupt_id,
)
from graphgen_runtime.errors import GraphInterrupt, mark_invalid_resume

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.hooks import Saver
    from graphgen_runtime.engine.core.run import Run, Settings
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


Config = dict[str, Any]

_TOP_LEVEL = {"tags", "metadata", "callbacks", "run_name", "max_concurrency", "recursion_limit", CONF, "run_id"}
_COORDINATES = ("thread_id", "checkpoint_ns", "checkpoint_id", "checkpoint_map")
_ALSO_METADATA = ("thread_id", "checkpoint_id", "checkpoint_ns", "task_id", "run_id", "assistant_id", "graph_id")


def _is_set(value: Any) -> bool:
    return bool(value) if isinstance(value, (list, tuple, dict)) else value is not None


def _merge_entry(into: Config, key: str, value: Any) -> None:
    base = into.get(key)
    if key == CONF:
        value = {**(base or {}), **value}
    elif key == "tags":
        value = [*(base or ()), *value]
    elif key == "metadata":
        versions = [part["lc_versions"] for part in (base or {}, value) if isinstance(part.get("lc_versions"), Mapping)]
        value = {**(base or {}), **value}
        if len(versions) == 2:
            value["lc_versions"] = {**versions[0], **versions[1]}
    elif key == "callbacks":
        if isinstance(value, list) and (base is None or isinstance(base, list)):
            value = [*(base or ()), *value]
        else:
            value = _merge_callbacks(base, value)
    into[key] = value


def _merge_callbacks(base: Any, added: Any) -> Any:
    """Each is a list of handlers or one of langchain-core's managers."""
    from langchain_core.callbacks import BaseCallbackManager

    for given in (base, added):
        if not (given is None or isinstance(given, (list, BaseCallbackManager))):
            raise TypeError(f"`callbacks` must be a list of handlers or a manager, not a {type(given).__name__}")
    if isinstance(base, BaseCallbackManager) and isinstance(added, BaseCallbackManager):
        return base.merge(added)
    manager, handlers = (base, added) if isinstance(base, BaseCallbackManager) else (added, base)
    manager = manager.copy()
    for handler in handlers or ():
        manager.add_handler(handler)
    return manager


def merge_configs(*configs: Mapping[str, Any] | None) -> Config:
    """Later configs win. Empty entries and the default recursion limit count as not given."""
    merged: Config = {}
    for config in configs:
        for key, value in (config or {}).items():
            if value and not (key == "recursion_limit" and value == DEFAULT_RECURSION_LIMIT):
                _merge_entry(merged, key, value)
    merged.setdefault(CONF, {})
    return merged


def ensure_config(*configs: Mapping[str, Any] | None) -> Config:
    """A complete config of its own: the surrounding run's, then each of `configs`."""
    return complete_config(ambient_config(), *configs)


def complete_config(ambient: Mapping[str, Any] | None, *configs: Mapping[str, Any] | None) -> Config:
    result: Config = {
        "tags": [],
        "metadata": {},
        "callbacks": None,
        "recursion_limit": DEFAULT_RECURSION_LIMIT,
        CONF: {},
    }
    if ambient:
        for key, value in ambient.items():
            if _is_set(value):
                _merge_entry(result, key, value)
        # A call that names its own thread or checkpoint is no child of the surrounding task.
        if any(_is_set((config.get(CONF) or {}).get(key)) for config in configs if config for key in _COORDINATES):
            result[CONF] = {}
    for config in configs:
        others = {}
        for key, value in config.items() if config else ():
            if _is_set(value):
                if key in _TOP_LEVEL:
                    _merge_entry(result, key, value)
                else:
                    others[key] = value
        if others:
            result[CONF].update(others)
    if configurable := result[CONF]:
        for key in filter(configurable.get, _ALSO_METADATA):
            result["metadata"].setdefault(key, configurable[key])
    return result


def patch_configurable(config: Mapping[str, Any] | None, patch: Mapping[str, Any]) -> Config:
    config = config or {}
    return {**config, CONF: {**config.get(CONF, {}), **patch}}


def without_task_ids(namespace: str) -> str:
    """`a:ID|1|b:ID` as `a|b`: the path of node names to a subgraph."""
    return NS_SEP.join(part.partition(NS_END)[0] for part in namespace.split(NS_SEP) if not part.isdigit())


def placed(config: Config, settings: Settings) -> Config:
    """Give a run's own complete config the namespace that the run saves under."""
    configurable = config[CONF]
    if settings.parent:
        namespace = configurable.get("checkpoint_ns", "")
        if settings.checkpointer is True:
            namespace = without_task_ids(namespace)
        configurable["checkpoint_ns"] = f"{namespace}|{settings.call_number}" if settings.call_number else namespace
    elif configurable.get("checkpoint_ns"):
        # This is a subgraph's config, given to the root: `checkpoint_map` says where each level starts.
        configurable.update(checkpoint_ns="", checkpoint_id=None)
    return config


# A task's config


def random_id() -> str:
    return as_uuid(os.urandom(16).hex())


def build_config(task: Task, owner: Task | None) -> dict[str, Any]:
    """`owner` is the task that it runs for: the one whose error it handles, or the one that called it."""
    if released := task.released_config:
        return patch_configurable(released, _leading_to(task))
    run, node, namespace = task.run, task.node, task.namespace()
    base = _shared_config(run) if owner is None else owner.config()
    checkpoint_id = task.checkpoint_id or _unsaved_checkpoint_id(task)
    config = base.copy()
    if run.hooks.callbacks_for:
        config["callbacks"] = run.hooks.callbacks_for(task)
    if node.name == START or "tags" in base:
        config["tags"] = [*base.get("tags", ()), *([TAG_HIDDEN] if node.name == START else ())]
    config["metadata"] = {
        **base.get("metadata", {}),
        "langgraph_step": task.step,
        "langgraph_node": node.name,
        "langgraph_triggers": task.triggers(),
        "langgraph_path": task.path(),
        "langgraph_checkpoint_ns": namespace,
        **(node.options.metadata or {}),
    }
    outer = base[CONF]
    config[CONF] = {
        **outer,
        **_leading_to(task),
        names.CONFIG_KEY_TASK_ID: task.id(),
        names.CONFIG_KEY_CHECKPOINTER: run.settings.saver,
        "checkpoint_map": {**outer.get("checkpoint_map", {}), outer.get("checkpoint_ns", ""): checkpoint_id},
        "checkpoint_id": None,
        "checkpoint_ns": namespace,
        names.CONFIG_KEY_RUNTIME: _runtime(task, namespace, checkpoint_id),
    }
    if task.failed is not None:
        config[CONF][names.CONFIG_KEY_NODE_ERROR] = task.node_error()
    return config


def _leading_to(task: Task) -> dict[str, Any]:
    run = task.run
    return {
        CONFIG_KEY_TASK: task,
        names.CONFIG_KEY_SEND: partial(_write_early, task),
        names.CONFIG_KEY_READ: partial(_read_keys, task, run.program.keys, run.program.managed),
        names.CONFIG_KEY_READ_STATE: partial(run.read, task),
    }


def release_config(task: Task) -> None:
    """End the cycle of a finished task and its config, which would keep its state until a garbage collection.

    The task keeps all the other entries, for work that its node has left running.
    """
    own = CONFIG_KEY_TASK, names.CONFIG_KEY_SEND, names.CONFIG_KEY_READ, names.CONFIG_KEY_READ_STATE
    if task.known_config and type(task.known_config.get(CONF)) is dict:
        task.released_config = patch_configurable(task.known_config, dict.fromkeys(own))
        task.known_config = None


def _shared_config(run: Run) -> dict[str, Any]:
    """The part that all the run's tasks share."""
    if "task_base" not in vars(run):
        given = run.config()
        base = merge_configs({key: given[key] for key in given if key not in ("run_name", "run_id", "callbacks")})
        base["callbacks"] = given["callbacks"]
        vars(run)["task_base"] = base
    return vars(run)["task_base"]


def _unsaved_checkpoint_id(task: Task) -> str:
    """One id for all the tasks of a step, without keeping one for each step."""
    stem = vars(task.run).setdefault("id_stem", random_id()[:24])
    return f"{stem}{task.step:012x}"


def _runtime(task: Task, namespace: str, checkpoint_id: str) -> Any:
    from graphgen_runtime.values import runtime

    settings, config = task.run.settings, task.run.config()
    configurable = config[CONF]
    if not settings.controls:
        settings.controls.append(runtime.RunControl())
    task.first_attempt_time = task.first_attempt_time or time.time()
    run_id = str(config["run_id"]) if config.get("run_id") else None
    thread_id = configurable.get("thread_id")
    return runtime.Runtime(
        context=settings.context,
        store=settings.store,
        previous=task.previous(),
        stream_writer=_custom_writer(task, namespace),
        heartbeat=task.clock.touch if task.clock else runtime.no_heartbeat,
        execution_info=runtime.ExecutionInfo(
            checkpoint_id, namespace, task.id(), thread_id, run_id, task.attempt, task.first_attempt_time
        ),
        server_info=runtime.server_info_from(configurable),
        control=settings.controls[0],
    )


def _custom_writer(task: Task, namespace: str) -> Callable[[Any], None]:
    outlet, clock = task.run.settings.custom_outlet, task.clock

    def write(chunk: Any) -> None:
        if clock and clock.is_automatic:
            clock.touch()
        if outlet and (clock is None or clock.running):
            outlet((tuple(namespace.split(NS_SEP)[:-1]), "custom", chunk))

    return write


def _write_early(task: Task, writes: Sequence[tuple[str, Any]]) -> None:
    """Write to the state while the node is still running, as `push_message` does."""
    task.add_earlier({key: value} for key, value in writes)


def _read_keys(task: Task, channels: Any, managed: Any, select: str | Sequence[str], fresh: bool = False) -> Any:
    """`ToolNode` finds the keys to ask for among the bound arguments: `channels` second, and `managed` third."""
    keys = (select,) if isinstance(select, str) else tuple(select)
    values = task.run.select(task.state_with_writes(frozenset(keys)) if fresh else task.run.state, keys, task)
    return values.get(select) if isinstance(select, str) else values
