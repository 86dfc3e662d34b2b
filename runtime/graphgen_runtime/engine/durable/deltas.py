"""Delta channels in checkpoints. One is rebuilt from its last snapshot and the writes saved against later ancestors.

That is right only while those writes are exactly the ones that were applied. Wherever they might not be, the next
checkpoint takes a snapshot.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from graphgen_runtime.channels.delta import snapshot_value
from graphgen_runtime.checkpoint.serde.types import _DeltaSnapshot
from graphgen_runtime.engine.core.task import Write, state_writes
from graphgen_runtime.engine.core.updates import overwrite_value
from graphgen_runtime.engine.names import INTERRUPT, MISSING
from graphgen_runtime.engine.storage.records import highest_version

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.task import Task
    from graphgen_runtime.engine.durable.ledger import Ledger, Pending
    from graphgen_runtime.engine.durable.saving import Access

COUNTERS = "counters_since_delta_snapshot"
_MOST_STEPS_BETWEEN_SNAPSHOTS = int(os.environ.get("LANGGRAPH_DELTA_MAX_SUPERSTEPS_SINCE_SNAPSHOT", 5000))


async def rebuild(ledger: Ledger, access: Access, saved: Any) -> None:
    """Replay the keys that the checkpoint has no value for. A reducer key is one if it used to be a delta channel."""
    run, values = ledger.run, saved.checkpoint["channel_values"]
    for key in run.program.reducers.keys() & values.keys():
        run.state[key] = snapshot_value(values[key])
    wanted = [
        key for key in (*run.program.delta_keys, *run.program.reducers) if key in ledger.versions and key not in values
    ]
    histories = await access.call("get_delta_channel_history", config=saved.config, channels=wanted) if wanted else {}
    for key, history in histories.items():
        if run.channels and key in run.channels.by_key:
            channel = run.channels.by_key[key] = run.channels.by_key[key].from_checkpoint(history.get("seed", MISSING))
            channel.replay_writes(history["writes"])
            continue
        if "seed" in history:
            run.state[key] = snapshot_value(history["seed"])
        for _, _, write in history["writes"]:
            run.program.fold(run.state, {key: write})
    if ledger.deltas:
        ledger.deltas.counters |= {key: tuple(count) for key, count in (saved.metadata.get(COUNTERS) or {}).items()}


class Deltas:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.keys = ledger.run.program.delta_keys
        self.counters: dict[str, tuple[int, ...]] = {}  # by key: updates and steps since its snapshot
        self.forced: set[str] = set()  # the keys that the next stored checkpoint must hold whole
        self.applied: list[Write] = []  # since the last stored checkpoint
        self.shares_anchor = False  # another branch also descends from the checkpoint that writes are saved against

    def force(self, writes: Iterable[Write]) -> None:
        self.forced.update(key for key, _ in writes if key in self.keys)

    def abandon(self, pending: Pending, kept: Iterable[Task] = ()) -> None:
        """Saved writes that are not applied would still be replayed."""
        for task_id in pending.tasks.keys() - {task.id() for task in kept}:
            self.force(pending.tasks[task_id].writes)

    def kept_from_anchor(self) -> frozenset[str]:
        return self.keys if self.shares_anchor else frozenset()

    def note(self, tasks: Iterable[Task]) -> None:
        writes = [write for task in tasks for write in state_writes(task, self.keys)]
        self.applied += writes
        self.force(write for write in writes if self.shares_anchor or overwrite_value(write[1]) is not MISSING)

    def count(self, metadata: dict[str, Any]) -> None:
        """A checkpoint has been taken, whether or not it will be stored."""
        for key in self.keys:
            updates, steps = self.counters.get(key, (0, 0))
            self.counters[key] = (updates + (key in (self.ledger.updated or ())), steps + 1)
        metadata[COUNTERS] = {key: self.counters[key] for key in sorted(self.keys)}

    def snapshot(self, checkpoint: dict[str, Any], metadata: dict[str, Any]) -> list[Write]:
        """Put the values that are due into a checkpoint about to be stored. Returns the other keys' applied writes."""
        ledger, counters = self.ledger, metadata.pop(COUNTERS, {})
        assert ledger.run.channels
        due = set()
        for key, (updates, steps) in counters.items():
            channel = ledger.run.channels.by_key[key]
            is_late = updates >= channel.snapshot_frequency or steps >= _MOST_STEPS_BETWEEN_SNAPSHOTS
            if key in self.forced or (is_late and key in ledger.versions):
                due.add(key)
                self.counters[key] = (0, 0)
                checkpoint["channel_values"][key] = _DeltaSnapshot(channel.copy().get())
                if key not in ledger.new_versions:
                    self._bump(key, checkpoint)
        if left := {key: count for key, count in counters.items() if key not in due}:
            metadata[COUNTERS] = left
        replayed = [write for write in self.applied if write[0] not in due]
        self.forced, self.applied, self.shares_anchor = set(), [], False
        return replayed

    def _bump(self, key: str, checkpoint: dict[str, Any]) -> None:
        """Savers store a value only under a new version. That version is no change to a breakpoint."""
        ledger, old = self.ledger, self.ledger.versions.get(key)
        new = ledger.versions[key] = ledger.new_versions[key] = ledger.next_version(old, None)
        ledger.highest = highest_version(ledger.versions.values())
        checkpoint["channel_versions"][key] = new
        if INTERRUPT in ledger.seen and ledger.seen[INTERRUPT].get(key) == old:
            checkpoint["versions_seen"][INTERRUPT] = ledger.seen[INTERRUPT] = {**ledger.seen[INTERRUPT], key: new}
