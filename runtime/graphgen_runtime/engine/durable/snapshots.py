"""A checkpoint as programs see it: `get_state`, its history, and the `checkpoints` stream."""

from __future__ import annotations

from collections.abc import Coroutine, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.bridge.subgraphs import children_of
from graphgen_runtime.engine.core import events
from graphgen_runtime.engine.core.configs import Config, ensure_config, patch_configurable
from graphgen_runtime.engine.core.monitor import sends_first
from graphgen_runtime.engine.core.writes import as_result, restore_writes
from graphgen_runtime.engine.durable.access import with_checkpoint_map
from graphgen_runtime.engine.durable.pending import Outcome, Pending
from graphgen_runtime.engine.durable.stored import Thread, next_tasks
from graphgen_runtime.engine.names import CONF, CONFIG_KEY_CHECKPOINTER
from graphgen_runtime.values.snapshots import PregelTask, StateSnapshot

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.task import Task
    from graphgen_runtime.engine.durable.ledger import Ledger
    from graphgen_runtime.engine.durable.session import Session
    from graphgen_runtime.pregel import CompiledStateGraph


async def get_state(graph: CompiledStateGraph, config: Config, subgraphs: bool, is_async: bool) -> StateSnapshot:
    thread = Thread(graph, config, is_async)
    saved = await thread.access.call("get_tuple", thread.config)
    if saved is None:
        return StateSnapshot({}, (), thread.config, None, None, None, (), ())
    return await _snapshot(thread, saved, subgraphs, is_live="checkpoint_id" not in thread.config[CONF])


async def history(
    graph: CompiledStateGraph, config: Config, query: dict[str, Any], is_async: bool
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
            run.settle_channels([])  # as in LangGraph, what lasts one step is not shown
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
        if result := _result(outcome, run.output_keys):
            shown["result"] = result
        interrupts = tuple(map(events.interrupt_as_dict, outcome.interrupts))
        return {**shown, "interrupts": interrupts, "state": _child_config(task, session.config)}

    payload = {
        "config": public(patch_configurable(session.config, {"checkpoint_id": ledger.id})),
        "parent_config": public(session.parent_config),
        "values": run.values(run.program.stream_channels),
        "metadata": session.metadata.copy(),
        "next": [task.node.name for task in tasks],
        "tasks": [describe(task) for task in tasks],
    }
    assert run.monitor
    events.show(run.monitor, "checkpoints", "checkpoint", run.step - 1, payload)
