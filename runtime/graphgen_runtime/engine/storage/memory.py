"""A saver that keeps threads in this process.

A run saves drafts to it: values are encoded at once, and the rest of a record is kept as it is, since the engine never
changes what it has handed over. A thread is either all drafts or all in the saver's three tables, where it moves for
good when anything but a run writes to it, or the program looks at a table.
"""

from __future__ import annotations

import builtins
import os
from _thread import RLock
from bisect import bisect_left
from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager, ExitStack
from functools import partial
from itertools import islice
from typing import Any, Self

from graphgen_runtime.checkpoint.base import BaseCheckpointSaver
from graphgen_runtime.checkpoint.serde.base import SerializerProtocol
from graphgen_runtime.checkpoint.serde.jsonplus import JsonPlusSerializer
from graphgen_runtime.engine.storage.format import naming
from graphgen_runtime.engine.storage.records import (
    WRITES_IDX_MAP,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    Config,
    DeltaChannelHistory,
    DeltaWalk,
    Filter,
    PendingWrite,
    Writes,
    checked,
    config_of,
    get_checkpoint_id,
    get_checkpoint_metadata,
    is_stock,
    next_text_version,
    record_name,
    stock,
)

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


Entry = tuple[Stored, Stored, str | None] | Draft  # checkpoint, metadata, parent's id
Key = tuple[Any, str, str]  # thread id, namespace, checkpoint id

_NOTHING: dict[Any, Any] = {}


class _Table:
    """A table that a program may read, change or keep. From its first use, the saver holds no drafts."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = f"_{name}_table"

    def __get__(self, saver: Any, owner: type) -> Any:
        return self if saver is None else getattr(saver._stop_drafting(), self.name)

    def __set__(self, saver: Any, table: Any) -> None:
        setattr(saver._stop_drafting(), self.name, table)


class _KeysByThread:
    """The keys of `blobs` or of `writes`, so that deleting a thread does not search the others."""

    def __init__(self) -> None:
        self.of: defaultdict[Any, list[tuple[Any, ...]]] = defaultdict(list)
        self.count = 0

    def add(self, thread_id: Any, keys: Collection[tuple[Any, ...]]) -> None:
        self.of[thread_id] += keys
        self.count += len(keys)

    def delete(self, thread_id: Any, table: dict[Any, Any]) -> None:
        if self.count != len(table):  # the program has changed the table itself
            self.of.clear()
            for key in table:
                self.of[key[0]].append(key)
        for key in self.of.pop(thread_id, ()):
            table.pop(key, None)
        self.count = len(table)


class InMemorySaver(BaseCheckpointSaver[str], AbstractContextManager[Any], AbstractAsyncContextManager[Any]):
    """Keeps serialized checkpoints in three dicts, laid out as LangGraph's are.

    Programs subclass it, often with a `_load` or `_writes` of their own, so its private names keep out of their way.
    """

    storage = _Table()  # thread id -> namespace -> checkpoint id, in rising order -> Entry
    writes = _Table()  # Key -> StoredWrites
    blobs = _Table()  # (thread id, namespace, channel, version) -> value

    def __init__(self, *, serde: SerializerProtocol | None = None, factory: Any = defaultdict) -> None:
        super().__init__(serde=serde)
        self._storage_table, self._writes_table, self._blobs_table = (
            factory(partial(defaultdict, dict)),
            factory(dict),
            factory(),
        )
        self._drafts = Drafts(are_allowed=factory is defaultdict)
        self._blob_keys, self._write_keys = _KeysByThread(), _KeysByThread()
        self.stack = ExitStack()
        for table in (self._storage_table, self._writes_table, self._blobs_table):
            if isinstance(table, AbstractContextManager):
                self.stack.enter_context(table)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> bool | None:
        return self.stack.__exit__(*error)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: Any) -> bool | None:
        return self.stack.__exit__(*error)

    get_next_version = next_text_version

    @stock
    def put(
        self, config: Config, checkpoint: Checkpoint, metadata: CheckpointMetadata, new_versions: ChannelVersions
    ) -> Any:
        conf, dumps = config["configurable"], self.serde.dumps_typed
        key = conf["thread_id"], conf["checkpoint_ns"], checkpoint["id"]
        outline: dict[str, Any] = {**checkpoint}
        values = outline.pop("channel_values")
        encoded = {channel: dumps(values[channel]) if channel in values else EMPTY for channel in new_versions}
        entry = dumps(outline), dumps(get_checkpoint_metadata(config, metadata)), conf.get("checkpoint_id")
        with lock:
            self.__settle(key[0])
            self.__add_blobs(key, encoded, new_versions)
            insert(self._storage_table[key[0]], key[1], key[2], entry)
        return config_of(*key)

    @stock
    def put_writes(self, config: Config, writes: Writes, task_id: str, task_path: str = "") -> None:
        dumps = self.serde.dumps_typed
        self._put_encoded_writes(config, task_id, task_path, [(channel, dumps(value)) for channel, value in writes])

    def _put_encoded_writes(self, config: Config, task_id: str, task_path: str, writes: Any) -> None:
        conf = config["configurable"]
        key = conf["thread_id"], conf.get("checkpoint_ns", ""), conf["checkpoint_id"]
        with lock:
            self.__settle(key[0])
            if writes:
                self._write_keys.add(key[0], [] if key in self._writes_table else [key])
                add_writes(self._writes_table.setdefault(key, {}), task_id, task_path, writes)

    def __add_blobs(self, key: Key, values: dict[str, Stored], versions: ChannelVersions) -> None:
        blobs = {(key[0], key[1], channel, versions[channel]): value for channel, value in values.items()}
        self._blob_keys.add(key[0], [place for place in blobs if place not in self._blobs_table])
        self._blobs_table.update(blobs)

    def _way_to_save_runs(self) -> type[Drafter] | None:
        """None if a table is of the program's own class, which may wait for a disk."""
        kinds = {type(self._storage_table), type(self._writes_table), type(self._blobs_table)}
        return Drafter if kinds <= {dict, defaultdict} else None

    def _drafted(self, thread_id: Any) -> Any:
        """The thread's namespaces if it is new or all drafts, or else None."""
        if type(self.serde) is not JsonPlusSerializer or not is_stock(self, "_load_blobs"):
            return None
        with lock:
            if self._drafts.are_allowed and thread_id not in self._storage_table:
                self._drafts.threads[thread_id] = self._storage_table[thread_id]
            return self._drafts.threads.get(thread_id)

    def _stop_drafting(self) -> Self:
        with lock:
            self._drafts.are_allowed = False
            for thread_id in [*self._drafts.threads]:
                self.__settle(thread_id)
        return self

    def __settle(self, thread_id: Any) -> None:
        """Turn a thread's drafts into the records that `put` and `put_writes` would have made."""
        dumps = self.serde.dumps_typed
        for namespace, entries in self._drafts.threads.pop(thread_id, _NOTHING).items():
            for checkpoint_id, draft in entries.items():
                key = thread_id, namespace, checkpoint_id
                self.__add_blobs(key, draft.values, draft.outline["channel_versions"])
                for task in draft.tasks:
                    self._put_encoded_writes(config_of(*key), *task)
                entries[checkpoint_id] = dumps(draft.outline), dumps(draft.metadata), draft.parent_id

    def get_tuple(self, config: Config) -> CheckpointTuple | None:
        key, entry = self.__find(config)
        if entry is None:
            return None
        return self.__load(key, entry, config if get_checkpoint_id(config) else config_of(*key))

    def list(
        self, config: Config | None, *, filter: Filter = None, before: Config | None = None, limit: int | None = None
    ) -> Iterator[CheckpointTuple]:
        limit = None if limit is None else max(limit, 0)
        matches = self.__newest_first(config, before and get_checkpoint_id(before), None if filter else limit)
        if filter:
            matches = (match for match in matches if self.__has_metadata(*match, filter))
        for key, entry in islice(matches, limit):
            yield self.__load(key, entry, config_of(*key))

    def delete_thread(self, thread_id: str) -> None:
        with lock:
            self._storage_table.pop(thread_id, None)
            self._drafts.threads.pop(thread_id, None)
            self._blob_keys.delete(thread_id, self._blobs_table)
            self._write_keys.delete(thread_id, self._writes_table)

    def get_delta_channel_history(
        self, *, config: Config, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        with lock:
            self.__settle(config["configurable"]["thread_id"])
        walk = DeltaWalk(channels)
        key, entry = self.__find(config)
        while entry and walk.goes_on_to(entry[2]):
            key, entry = self.__find(config_of(key[0], key[1], entry[2]))
            try:
                if entry:
                    versions = checked(self.serde.loads_typed(entry[0]), key[2])["channel_versions"]
                    wanted = {channel: versions[channel] for channel in walk.wanted if channel in versions}
                    writes = self.__load_writes(self._writes_table.get(key, _NOTHING), walk.wanted)
                    walk.add(self._load_blobs(key[0], key[1], wanted), writes)
            except Exception as error:
                raise naming(record_name(*key), error)  # noqa: B904
        return walk.result()

    def __find(self, config: Config) -> tuple[Key, Any]:
        conf = config["configurable"]
        thread_id, namespace = conf["thread_id"], conf.get("checkpoint_ns", "")
        with lock:
            entries = self._storage_table.get(thread_id, _NOTHING).get(namespace, _NOTHING)
            checkpoint_id = conf.get("checkpoint_id") or next(reversed(entries), "")
            return (thread_id, namespace, checkpoint_id), entries.get(checkpoint_id)

    def __newest_first(self, config: Config | None, before: Any, limit: int | None) -> Iterator[tuple[Key, Entry]]:
        conf = config["configurable"] if config else _NOTHING
        only_namespace, only_id = conf.get("checkpoint_ns"), conf.get("checkpoint_id")
        for thread_id in [conf["thread_id"]] if config else [*self._storage_table]:
            namespaces = self._storage_table.get(thread_id, _NOTHING)
            for namespace in [*namespaces] if only_namespace is None else [only_namespace]:
                entries = namespaces.get(namespace, _NOTHING)
                with lock:  # ids are copied, since the caller may save while it iterates
                    if only_id or before:
                        ids = [only_id] if only_id else [*entries]
                        ids = ids[: bisect_left(ids, before) if before else None][::-1]
                    else:
                        ids = [*islice(reversed(entries), limit)]
                yield from (((thread_id, namespace, id), entries[id]) for id in ids if id in entries)

    def __has_metadata(self, key: Key, entry: Entry, wanted: dict[str, Any]) -> bool:
        try:
            metadata = entry.metadata if isinstance(entry, Draft) else self.serde.loads_typed(entry[1])
            return all(value == metadata.get(name) for name, value in wanted.items())
        except Exception as error:
            raise naming(record_name(*key), error)  # noqa: B904

    def __load(self, key: Key, entry: Entry, config: Config) -> CheckpointTuple:
        thread_id, namespace, checkpoint_id = key
        loads = self.serde.loads_typed
        try:
            if isinstance(entry, Draft):
                (checkpoint, metadata), parent_id, writes = entry.copies(), entry.parent_id, entry.writes()
                values = {channel: loads(value) for channel, value in entry.values.items() if value[0] != "empty"}
            else:
                checkpoint, metadata, parent_id = checked(loads(entry[0]), checkpoint_id), loads(entry[1]), entry[2]
                values = self._load_blobs(thread_id, namespace, checkpoint["channel_versions"])
                writes = self._writes_table.get(key, _NOTHING)
            checkpoint["channel_values"] = values
            pending = self.__load_writes(writes) if writes else []
        except Exception as error:
            raise naming(record_name(*key), error)  # noqa: B904
        return CheckpointTuple(config, checkpoint, metadata, config_of(thread_id, namespace, parent_id), pending)

    @stock
    def _load_blobs(self, thread_id: Any, checkpoint_ns: str, versions: ChannelVersions) -> dict[str, Any]:
        values = {}
        for channel, version in versions.items():
            blob = self._blobs_table.get((thread_id, checkpoint_ns, channel, version), EMPTY)
            if blob[0] != "empty":
                values[channel] = self.serde.loads_typed(blob)
        return values

    def __load_writes(self, saved: StoredWrites, channels: set[str] | None = None) -> builtins.list[PendingWrite]:
        with lock:
            ordered = sorted([(write[3], place, write) for place, write in saved.items()])
        return [
            (task_id, channel, self.serde.loads_typed(value))
            for _, _, (task_id, channel, value, _) in ordered
            if channels is None or channel in channels
        ]

    async def aget_tuple(self, config: Config) -> CheckpointTuple | None:
        return self.get_tuple(config)

    async def alist(
        self, config: Config | None, *, filter: Filter = None, before: Config | None = None, limit: int | None = None
    ) -> AsyncIterator[CheckpointTuple]:
        for saved in self.list(config, filter=filter, before=before, limit=limit):
            yield saved

    @stock
    async def aput(
        self, config: Config, checkpoint: Checkpoint, metadata: CheckpointMetadata, new_versions: ChannelVersions
    ) -> Any:
        return self.put(config, checkpoint, metadata, new_versions)

    @stock
    async def aput_writes(self, config: Config, writes: Writes, task_id: str, task_path: str = "") -> None:
        self.put_writes(config, writes, task_id, task_path)

    async def adelete_thread(self, thread_id: str) -> None:
        self.delete_thread(thread_id)

    async def aget_delta_channel_history(
        self, *, config: Config, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        return self.get_delta_channel_history(config=config, channels=channels)


MemorySaver = InMemorySaver
