"""`update_state`: checkpoints that the caller makes, as if nodes had run."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextvars import copy_context
from typing import TYPE_CHECKING, Any
from uuid import UUID, uuid5

from graphgen_runtime.engine.core.attempts import finish_with
from graphgen_runtime.engine.core.config import LANGCHAIN_CONFIG, Config, complete_config, patch_configurable
from graphgen_runtime.engine.core.hooks import Hooks
from graphgen_runtime.engine.core.task import all_writes, finish_inline, identify_messages, restore_writes, sends_first
from graphgen_runtime.engine.durable.deltas import COUNTERS
from graphgen_runtime.engine.durable.ledger import Ledger, Pending
from graphgen_runtime.engine.durable.saving import with_checkpoint_map
from graphgen_runtime.engine.durable.snapshots import Thread, next_tasks
from graphgen_runtime.engine.names import CONF, END, INPUT, INTERRUPT, START, new_checkpoint_id, timestamp
from graphgen_runtime.engine.storage.records import version_rank
from graphgen_runtime.errors import InvalidUpdateError

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.program import CompiledGraph
    from graphgen_runtime.engine.core.task import Task

COPY = "__copy__"
Update = tuple[Any, Any, Any]  # values, node, task id


async def update_state(
    graph: CompiledGraph, config: Config, supersteps: Sequence[Sequence[Any]], is_async: bool
) -> Config:
    thread = Thread(graph, config, is_async)
    if not supersteps:
        raise ValueError("No supersteps provided")
    if not all(supersteps):
        raise ValueError("No updates provided")
    for updates in supersteps:
        config = await _superstep(thread, [(*update, None, None)[:3] for update in updates])
    return config


async def _superstep(thread: Thread, updates: list[Update]) -> Config:
    """Save one checkpoint, and move the thread's config on to it."""
    edit = Edit(thread, await thread.access.call("get_tuple", thread.config))
    values, node, _ = updates[0]
    if len(updates) > 1 and (node in (INPUT, COPY) or (node == END and values is None)):
        raise InvalidUpdateError(f"Cannot apply multiple updates in the same superstep as one by {node}")
    await edit.load()
    if node == END and values is None:
        stored = await edit.clear()
    elif node == INPUT:
        stored = await edit.give_input(values)
    else:
        stored = await (edit.copy() if node == COPY else edit.as_nodes(updates))
    stored = with_checkpoint_map(stored, edit.saved and edit.saved.metadata)
    thread.config = complete_config(None, thread.graph.config, stored)
    if node == COPY and isinstance(values, list) and values:
        for item in values:
            if not isinstance(item, Sequence):
                raise InvalidUpdateError(f"Invalid update item: {item} when copying checkpoint")
        order = list(dict.fromkeys(item[1] for item in values))
        return await _superstep(thread, [(*item[:2], None) for item in sorted(values, key=lambda i: order.index(i[1]))])
    return stored


class Edit:
    ledger: Ledger

    def __init__(self, thread: Thread, saved: Any) -> None:
        self.thread, self.access, self.saved = thread, thread.access, saved
        self.pending = Pending(saved and saved.pending_writes)
        place = saved.config[CONF] if saved else {"checkpoint_ns": thread.config[CONF].get("checkpoint_ns", "")}
        self.config = patch_configurable(complete_config(None, thread.config), place)
        self.parents = saved.metadata.get("parents", {}) if saved else {}

    async def load(self) -> None:
        self.ledger = await self.thread.at(self.saved)
        self.run = self.ledger.run
        self.anchor = self.ledger.id or new_checkpoint_id(-2)
        if deltas := self.ledger.deltas:
            deltas.abandon(self.pending)
            deltas.force(self.pending.callers_writes)
            deltas.shares_anchor = not self.saved or await self.access.is_superseded(self.thread.config, self.saved)

    async def clear(self) -> Config:
        """End the step with what its tasks have saved, and drop the rest of them."""
        tasks = next_tasks(self.ledger)
        if self.pending.callers_writes:
            self.ledger.commit([self.ledger.carrier(self.pending.callers_writes)], ends_step=False)
        for task in tasks:
            restore_writes(task, self.pending.of(task.id()).writes)
        if tasks:
            self.ledger.commit(tasks)
        return await self._store("update")

    async def give_input(self, values: Any) -> Config:
        if values is None:
            raise InvalidUpdateError(f"Received no input writes for {START}")
        carrier = self.ledger.carrier(())
        self.run.input, carrier.next = values, (START,)
        self.ledger.commit([carrier], ends_step=False)
        if not self.saved:
            self.run.step = -1
        stored = await self._store("input")
        await self.access.put_writes(stored, [(START, values)], str(uuid5(UUID(self.anchor), INPUT)))
        return stored

    async def copy(self) -> Config:
        """A sibling of the checkpoint, with nothing saved against it."""
        saved = self.saved
        if saved is None:
            raise InvalidUpdateError("Cannot copy a non-existent checkpoint")
        stamp = {"id": new_checkpoint_id(self.run.step - 1), "ts": timestamp(), "updated_channels": None}
        metadata = {"source": "fork", "step": self.run.step, "parents": self.parents}
        metadata |= {key: value for key, value in saved.metadata.items() if key == COUNTERS}
        parent = saved.parent_config or patch_configurable(saved.config, {"checkpoint_id": None})
        return await self.access.call("put", parent, {**saved.checkpoint, **stamp}, metadata, {})

    async def as_nodes(self, updates: list[Update]) -> Config:
        if len(updates) == 1 and updates[0][1] is None:
            updates = [(updates[0][0], self._last_node(), updates[0][2])]
        for _, name, _ in updates:
            if name is None:
                raise InvalidUpdateError("as_node is required when applying multiple updates")
            if name not in self.run.program.nodes:
                raise InvalidUpdateError(f"Node {name} does not exist")
        waiting_ids: dict[str, list[str]] = {}
        for task in reversed(sends_first(next_tasks(self.ledger))):
            waiting_ids.setdefault(task.node.name, []).append(task.id())
        tasks = []
        for values, name, task_id in updates:
            if not task_id and waiting_ids.get(name):
                task_id = waiting_ids[name].pop()
            tasks.append(await self._write_as(name, values, task_id or str(uuid5(UUID(self.anchor), INTERRUPT))))
        self.ledger.commit(tasks)
        # A saver keeps a write by its task and position, so a second list for one task would be mixed with the first.
        written = {task_id for task_id, outcome in self.pending.tasks.items() if outcome.writes}
        for task in tasks:
            writes = all_writes(task)
            if self.ledger.deltas and (len(tasks) > 1 or task.id() in self.pending.tasks):
                self.ledger.deltas.force(writes)  # they would be replayed in another order, or not be stored at all
            if self.saved and task.id() not in written and (writes := self.ledger.storable_writes(writes)):
                written.add(task.id())
                await self.access.put_writes(self.config, writes, task.id())
        return await self._store("update")

    def _last_node(self) -> str:
        nodes, seen = self.run.program.nodes, self.ledger.seen
        if len(nodes) == 1 or not any(version for versions in seen.values() for version in versions.values()):
            return self.run.program.by_label[START].name
        latest = [(version, name) for name in seen.keys() & nodes.keys() for version in seen[name].values()]
        if len({isinstance(version, str) for version, _ in latest}) > 1:
            latest = [(version_rank(version), name) for version, name in latest]
        latest.sort()
        if not latest or (len(latest) > 1 and latest[-1][0] == latest[-2][0]):
            raise InvalidUpdateError("Ambiguous update, specify as_node")
        return latest[-1][1]

    async def _write_as(self, name: str, values: Any, task_id: str) -> Task:
        """Run the node's writers and routers on the values."""
        run = self.run
        task = run.new_task(run.program.nodes[name], values)
        task.is_callers, task.known_id, task.checkpoint_id = True, task_id, self.anchor
        task.step, run.stop = run.step - 1, run.step + 1
        if LANGCHAIN_CONFIG in sys.modules:
            from graphgen_runtime.engine.bridge.ambient import enter

            run.hooks = Hooks()
            run.hooks.enter = enter
        context, writing = copy_context(), finish_with(task, values)
        context.run(run.hooks.enter, task)
        if run.settings.loop:
            await run.settings.loop.create_task(writing, context=context)
        else:
            context.run(finish_inline, writing)
        identify_messages(run, all_writes(task))
        return task

    async def _store(self, source: str) -> Config:
        ledger, metadata = self.ledger, {"source": source, "step": self.run.step, "parents": self.parents}
        checkpoint = ledger.checkpoint() | {"updated_channels": None}
        if ledger.deltas:
            ledger.deltas.count(metadata)
            ledger.deltas.snapshot(checkpoint, metadata)
        return await self.access.call("put", self.config, checkpoint, metadata, ledger.take_new_versions())
