"""Steps that have several tasks, or a Send: which tasks there are, what each reads, and how their writes combine."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.core.task import Task
from graphgen_runtime.engine.core.updates import Update, reconcile
from graphgen_runtime.engine.names import MISSING, ROOT, START

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.run import Run


@lru_cache(maxsize=256)
def _in_order(labels: tuple[str, ...]) -> list[str]:
    return sorted(set(labels))


def waiting(run: Run) -> list[Task]:
    """A task for each triggered node, by name, and then for each Send. Only a whole state is read yet."""
    tasks, step, state, by_label, by_name = [], run.step, run.state, run.nodes, run.program.nodes
    for label in _in_order((*run.ready, *run.due)):
        try:
            node = by_label[label]
        except KeyError:
            _warn("Ignoring a route to %r, which is not a node", label)
            continue
        task = Task()
        task.run = run
        task.node = node
        task.step = step
        task.next = task.sends = task.earlier = task.arrivals = ()
        task.input = state.copy() if node.reads_whole_state else MISSING
        tasks.append(task)
    for index, send in enumerate(run.sends):
        try:
            node = by_name[send.node]
        except (KeyError, AttributeError):
            _warn("Ignoring a Send to %r, which is not a node", getattr(send, "node", send))
            continue
        task = Task()
        task.run = run
        task.node = node if send.timeout is None else node.with_timeout(send.timeout)
        task.step = step
        task.next = task.sends = task.earlier = ()
        task.input = send.arg
        task.index = index
        tasks.append(task)
    return tasks


def plan(run: Run) -> list[Task]:
    tasks = waiting(run)
    if run.program.all_read_whole_state and START not in run.ready:
        return tasks
    models: dict[type, Any] = {}
    for task in tasks:
        if task.index is not None:
            break
        if task.node.model in models:
            import copy

            task.input = copy.copy(models[task.node.model])  # as in LangGraph, a step validates each model once
        elif task.input is MISSING:
            task.input = run.read(task)
            if task.node.model:
                models[task.node.model] = task.input
    return [task for task in tasks if task.input is not MISSING] if ROOT in run.program.key_set else tasks


def collect(run: Run, tasks: list[Task]) -> Sequence[Update]:
    written: list[Update] = []
    ready: list[str] = []
    sends: list[Any] = []
    for task in tasks:
        if task.earlier:
            written += task.earlier
        written.append(task.update)
        if task.next:
            ready += task.next
        if task.sends:
            sends += task.sends
    updates = reconcile(run.program, run.state, written)
    run.ready, run.sends = tuple(set(ready)), sends
    run.silent = run.silent and run.output_set.isdisjoint(updates[0])
    return updates


def _warn(message: str, *values: Any) -> None:
    import logging

    logging.getLogger("graphgen").warning(message, *values)
