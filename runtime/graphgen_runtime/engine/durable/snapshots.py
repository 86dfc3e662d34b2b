"""A checkpoint as programs see it: `get_state`, its history, and the `checkpoints` stream."""

from __future__ import annotations

import sys
from collections.abc import Coroutine, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.bridge.subgraphs import children_of, is_remote
from graphgen_runtime.engine.core.config import (
    Config,
    complete_config,
    ensure_config,
    merge_configs,
    patch_configurable,
    without_task_ids,
)
from graphgen_runtime.engine.core.run import Run
from graphgen_runtime.engine.core.stream import interrupt_as_dict
from graphgen_runtime.engine.core.task import as_result, restore_writes, sends_first
from graphgen_runtime.engine.durable.ledger import Ledger, Outcome, Pending
from graphgen_runtime.engine.durable.saving import Access, allowing_schemas, with_checkpoint_map
from graphgen_runtime.engine.names import CONF, CONFIG_KEY_CHECKPOINTER
from graphgen_runtime.values.snapshots import PregelTask, StateSnapshot

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.program import CompiledGraph
    from graphgen_runtime.engine.core.task import Task
    from graphgen_runtime.engine.durable.ledger import Ledger
    from graphgen_runtime.engine.durable.session import Session


class Thread:
    """One namespace of one thread."""

    def __init__(self, graph: CompiledGraph, config: Config, is_async: bool) -> None:
        given = config.get(CONF) or {}
        saver = given.get(CONFIG_KEY_CHECKPOINTER, graph.checkpointer)
        if saver is None or isinstance(saver, bool):
            raise ValueError("No checkpointer set. Compile the graph with one, such as checkpointer=InMemorySaver().")
        saver = allowing_schemas(saver, graph)
        namespace = given.get("checkpoint_ns") or ""
        if namespace and CONFIG_KEY_CHECKPOINTER not in given:
            path = without_task_ids(namespace)
            found = next(graph.get_subgraphs(namespace=path, recurse=True), None)
            if found is None:
                raise ValueError(f"Subgraph {path} not found")
            if is_remote(found[1]):
                raise ValueError(f"Subgraph {path} keeps its threads on a server. Call this method of the RemoteGraph.")
            graph, saver = found[1], allowing_schemas(saver, found[1])
        self.graph, self.access = graph, Access(saver, is_async)
        self.config = merge_configs(graph.config, config)
        place = self.config[CONF]
        place["thread_id"] = place["thread_id"] if isinstance(place["thread_id"], str) else str(place["thread_id"])
        if graph.checkpointer is True:
            place["checkpoint_ns"] = without_task_ids(namespace)

    async def at(self, saved: Any) -> Ledger:
        """The ledger of a run that stands at the checkpoint, or at nothing, and will never take a step."""
        run = Run(self.graph.program, None, sys.modules["asyncio"].get_running_loop() if self.access.is_async else None)
        run.known_config, run.settings.store = complete_config(None, self.config), self.graph.store
        ledger = Ledger(run, self.access.saver)
        if saved is not None:
            await ledger.load(self.access, saved)
        run.step += 1
        run.stop = run.step + 2
        return ledger


def next_tasks(ledger: Ledger) -> list[Task]:
    """The tasks that wait at the ledger's checkpoint, in the order in which their writes apply."""
    run = ledger.run
    tasks = [task for task in run.waiting() if task.index is not None or run.has_input_for(task.node)]
    for task in tasks:
        ledger.name(task)
    return tasks


async def get_state(graph: CompiledGraph, config: Config, subgraphs: bool, is_async: bool) -> StateSnapshot:
    if is_remote(graph):
        remote: Any = graph
        if is_async:
            return await remote.aget_state(config, subgraphs=subgraphs)
        return remote.get_state(config, subgraphs=subgraphs)
    thread = Thread(graph, config, is_async)
    saved = await thread.access.call("get_tuple", thread.config)
    if saved is None:
        return StateSnapshot({}, (), thread.config, None, None, None, (), ())
    return await _snapshot(thread, saved, subgraphs, is_live="checkpoint_id" not in thread.config[CONF])


async def history(
    graph: CompiledGraph, config: Config, query: dict[str, Any], is_async: bool
) -> Iterator[Coroutine[Any, Any, StateSnapshot]]:
    thread = Thread(graph, ensure_config(config), is_async)
    thread.config[CONF].setdefault("checkpoint_ns", "")
    return (_snapshot(thread, saved, False, False) for saved in await thread.access.history(thread.config, **query))


async def _snapshot(thread: Thread, saved: Any, subgraphs: bool, is_live: bool) -> StateSnapshot:
    """A live one shows the writes of the tasks that have finished, and leaves those tasks out of `next`."""
    ledger, pending = await thread.at(saved), Pending(saved.pending_writes)
    run, tasks = ledger.run, next_tasks(ledger)
    shown = []
    for task in _in_shown_order(ledger, tasks):
        outcome, state = pending.of(task.id()), _child_config(task, saved.config)
        if state and subgraphs:
            child_config = {CONF: {CONFIG_KEY_CHECKPOINTER: thread.access.saver, **state[CONF]}}
            state = await get_state(
                children_of(run.program)[task.node.name], child_config, True, thread.access.is_async
            )
        result = _result(outcome, run.program.stream_channels)
        questions = () if is_live and outcome.writes else outcome.interrupts  # a finished task's were answered
        shown.append(PregelTask(task.id(), task.node.name, task.path(), outcome.error, questions, state, result))
    if pending.callers_writes:
        run.commit([ledger.carrier(pending.callers_writes)], ends_step=False)
    finished = [task for task in tasks if is_live and pending.of(task.id()).writes]
    for task in finished:
        restore_writes(task, pending.of(task.id()).writes)
    if finished:
        run.commit(finished)
        if run.channels:
            run.update_channels(run.program.channels)  # as in LangGraph, what lasts one step is not shown
    return StateSnapshot(
        values=run.values(run.program.stream_channels),
        next=tuple(task.name for task in shown if not (is_live and pending.of(task.id).writes)),
        config=with_checkpoint_map(saved.config, saved.metadata),
        metadata=saved.metadata,
        created_at=saved.checkpoint["ts"],
        parent_config=with_checkpoint_map(saved.parent_config, saved.metadata),
        tasks=tuple(shown),
        interrupts=tuple(pause for task in shown for pause in task.interrupts),
    )


def _in_shown_order(ledger: Ledger, tasks: list[Task], by_name: bool = False) -> list[Task]:
    """Sends, and then nodes: in the order in which they were added, unless `by_name`."""
    if len(tasks) > 1 and not by_name:
        tasks = sorted(tasks, key=lambda task: task.node.position if task.index is None else -1)
    return sends_first(tasks)


def _child_config(task: Task, config: Config) -> Any:
    if task.node.name not in children_of(task.run.program):
        return None
    return {CONF: {"thread_id": config[CONF]["thread_id"], "checkpoint_ns": task.namespace()}}


def _result(outcome: Outcome, keys: str | Sequence[str]) -> Any:
    if not outcome.writes:
        return None
    result = as_result(write for write in outcome.writes if write[0] in ((keys,) if isinstance(keys, str) else keys))
    return result.get(keys) if isinstance(keys, str) else result


def show_checkpoint(session: Session, tasks: list[Task]) -> None:
    """Stream the current checkpoint, with the tasks that start from it."""
    run, ledger = session.run, session.ledger
    tasks = _in_shown_order(ledger, tasks, by_name=bool(ledger.updated))

    def public(config: Config | None) -> Config | None:
        config = with_checkpoint_map(config, session.metadata)
        return config and {CONF: {key: value for key, value in config[CONF].items() if not key.startswith("__pregel_")}}

    def describe(task: Task) -> dict[str, Any]:
        outcome, shown = session.pending.of(task.id()), {"id": task.id(), "name": task.node.name}
        if outcome.error:
            return {**shown, "error": outcome.error, "state": _child_config(task, session.config)}
        if result := _result(outcome, run.settings.output_keys):
            shown["result"] = result
        interrupts = tuple(map(interrupt_as_dict, outcome.interrupts))
        return {**shown, "interrupts": interrupts, "state": _child_config(task, session.config)}

    payload = {
        "config": public(patch_configurable(session.config, {"checkpoint_id": ledger.id})),
        "parent_config": public(session.parent_config),
        "values": run.values(run.program.stream_channels),
        "metadata": session.metadata.copy(),
        "next": [task.node.name for task in tasks],
        "tasks": [describe(task) for task in tasks],
    }
    assert run.hooks.emitter
    run.hooks.emitter.emit_with_debug("checkpoints", "checkpoint", run.step - 1, payload)
