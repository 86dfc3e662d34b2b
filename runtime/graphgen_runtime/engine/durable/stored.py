"""Reaching a stored thread from outside a run: the graph that owns a namespace, and a `Run` put at a checkpoint."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.core.configs import Config, complete_config, merge_configs, without_task_ids
from graphgen_runtime.engine.core.run import Run
from graphgen_runtime.engine.durable.access import Access, allowing_schemas
from graphgen_runtime.engine.durable.ledger import Ledger
from graphgen_runtime.engine.names import CONF, CONFIG_KEY_CHECKPOINTER

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.task import Task
    from graphgen_runtime.pregel import CompiledStateGraph


class Thread:
    """One namespace of one thread."""

    def __init__(self, graph: CompiledStateGraph, config: Config, is_async: bool) -> None:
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
            graph, saver = found[1], allowing_schemas(saver, found[1])
        self.graph, self.access = graph, Access(saver, is_async)
        self.config = merge_configs(graph.config, config)
        place = self.config[CONF]
        place["thread_id"] = place["thread_id"] if isinstance(place["thread_id"], str) else str(place["thread_id"])
        if graph.checkpointer is True:
            place["checkpoint_ns"] = without_task_ids(namespace)

    async def at(self, saved: Any) -> Ledger:
        """The ledger of a run that stands at the checkpoint, or at nothing, and will never take a step."""
        run = Run(self.graph, self.access.is_async)
        run.known_config, run.store = complete_config(None, self.config), self.graph.store
        if self.access.is_async:
            run.loop = sys.modules["asyncio"].get_running_loop()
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
