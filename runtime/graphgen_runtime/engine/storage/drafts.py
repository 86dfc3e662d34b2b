"""How runs save to an `InMemorySaver`: values are encoded at once, and the rest of a record is kept as it is.

The engine never changes what it has handed over. A thread is either all drafts or all in the saver's three tables,
where it moves for good when anything but a run writes to it, or the program looks at a table.
"""

from __future__ import annotations

import os
from _thread import RLock
from typing import Any

from graphgen_runtime.engine.storage.records import WRITES_IDX_MAP, Config, Writes, get_checkpoint_metadata

Stored = tuple[str, bytes]
# (task id, index) -> (task id, channel, value, task path)
StoredWrites = dict[tuple[str, int], tuple[str, str, Stored, str]]
EMPTY = ("empty", b"")

# Held only while a saver's dicts change, so gevent never switches under it.
# One lock serves all savers, so that they can be copied and survive a fork.
lock = RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)


class Draft:
    __slots__ = ("outline", "metadata", "parent_id", "values", "tasks")

    outline: dict[str, Any]  # the checkpoint without its values
    metadata: dict[str, Any]
    parent_id: str | None
    values: dict[str, Stored]
    tasks: list[tuple[str, str, list[tuple[str, Stored]]]]  # id, path and writes, in the order of saving

    def copies(self) -> tuple[Any, Any]:
        """The outline and the metadata, for a caller who may change them."""
        outline = self.outline.copy()
        outline["channel_versions"] = outline["channel_versions"].copy()
        outline["versions_seen"] = {node: seen.copy() for node, seen in outline["versions_seen"].items()}
        if outline["updated_channels"] is not None:
            outline["updated_channels"] = outline["updated_channels"].copy()
        return outline, {**self.metadata, "parents": self.metadata["parents"].copy()}

    def writes(self) -> StoredWrites:
        found: StoredWrites = {}
        for task in self.tasks:
            add_writes(found, *task)
        return found


def add_writes(saved: StoredWrites, task_id: str, task_path: str, writes: list[tuple[str, Stored]]) -> None:
    """A task's first write at each index stands. Its errors, questions and answers replace earlier ones."""
    for index, (channel, value) in enumerate(writes):
        if channel in WRITES_IDX_MAP:
            saved[task_id, WRITES_IDX_MAP[channel]] = task_id, channel, value, task_path
        else:
            saved.setdefault((task_id, index), (task_id, channel, value, task_path))


def insert(namespaces: Any, namespace: str, checkpoint_id: str, entry: Any) -> None:
    entries = namespaces[namespace]
    latest = next(reversed(entries), checkpoint_id)
    entries[checkpoint_id] = entry
    if checkpoint_id < latest:
        namespaces[namespace] = dict(sorted(entries.items()))


class Drafts:
    """Which of a saver's threads are drafts. Copies of the saver share it."""

    def __init__(self, are_allowed: bool) -> None:
        self.are_allowed = are_allowed
        self.threads: dict[Any, Any] = {}  # each with its entry in `storage`


class Drafter:
    """One run's saves. Each is for the checkpoint that it stored last, or at first for the one that it loaded."""

    may_wait = False

    def __init__(self, saver: Any, config: Config) -> None:
        conf = config["configurable"]
        self.saver, self.threads, self.dumps = saver, saver._drafts.threads, saver.serde.dumps_typed
        self.config, self.id = config, conf.get("checkpoint_id")
        self.thread_id, self.namespace = conf["thread_id"], conf["checkpoint_ns"]
        self.namespaces: Any = saver._drafted(self.thread_id)
        self.current: Any = (self.namespaces or {}).get(self.namespace, {}).get(self.id)
        self.fixed_metadata: dict[str, Any] | None = None

    def put(self, checkpoint: Any, metadata: Any, new_versions: Any) -> None:
        if self.namespaces is not None and len(metadata) == 3:  # source, step and parents
            draft, dumps, values = Draft(), self.dumps, checkpoint["channel_values"]
            draft.metadata = metadata | (self.fixed_metadata or self._fix_metadata(metadata))
            draft.parent_id = self.id
            draft.tasks = []
            draft.values = encoded = self.current.values.copy() if self.current else {}
            for channel in new_versions:
                encoded[channel] = dumps(values[channel]) if channel in values else EMPTY
            with lock:
                if self.threads.get(self.thread_id) is self.namespaces:
                    del checkpoint["channel_values"]
                    draft.outline, self.current, self.id = checkpoint, draft, checkpoint["id"]
                    return insert(self.namespaces, self.namespace, self.id, draft)
        self.namespaces = self.current = None
        self.saver.put(self._place(), checkpoint, metadata, new_versions)
        self.id = checkpoint["id"]

    def put_writes(self, writes: Writes, task_id: str, task_path: str) -> None:
        dumps, encoded = self.dumps, []
        for channel, value in writes:
            encoded.append((channel, dumps(value)))
        with lock:
            if self.current and self.threads.get(self.thread_id) is self.namespaces:
                return self.current.tasks.append((task_id, task_path, encoded))
        self.saver._put_encoded_writes(self._place(), task_id, task_path, encoded)

    def _place(self) -> Config:
        return {**self.config, "configurable": {**self.config["configurable"], "checkpoint_id": self.id}}

    def _fix_metadata(self, metadata: Any) -> dict[str, Any]:
        """What all of the run's checkpoints have in their metadata, as it would come back from its bytes."""
        fixed: Any = get_checkpoint_metadata(self.config, {"parents": metadata["parents"]})
        fixed.pop("source", None)
        fixed.pop("step", None)
        is_bare = fixed == {"parents": {}}
        self.fixed_metadata = {"parents": {}} if is_bare else self.saver.serde.loads_typed(self.dumps(fixed))
        return self.fixed_metadata
