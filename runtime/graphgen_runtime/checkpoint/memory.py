"""A saver that keeps threads in this process."""

from __future__ import annotations

import builtins
import os
from _thread import RLock
from bisect import bisect_left
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager, ExitStack
from itertools import islice
from typing import Any, Self

from graphgen_runtime.checkpoint.base import BaseCheckpointSaver
from graphgen_runtime.checkpoint.records import (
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
    next_text_version,
    record_name,
)
from graphgen_runtime.checkpoint.serde.base import SerializerProtocol
from graphgen_runtime.checkpoint.serde.format import naming

Stored = tuple[str, bytes]
Entry = tuple[Stored, Stored, str | None]  # checkpoint, metadata, parent's id
Key = tuple[Any, str, str]  # thread id, namespace, checkpoint id

_EMPTY = ("empty", b"")
_NOTHING: dict[Any, Any] = {}

# Held only while a dict changes. One lock serves all savers, so that they can be copied and survive a fork.
_lock = RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


class _KeysByThread:
    """The keys of `blobs` or of `writes`, so that deleting a thread does not search the others."""

    def __init__(self) -> None:
        self.of: defaultdict[Any, list[tuple[Any, ...]]] = defaultdict(list)
        self.count = 0

    def delete(self, thread_id: Any, table: dict[Any, Any]) -> None:
        if self.count != len(table):  # the program has changed the table itself
            self.of.clear()
            for key in table:
                self.of[key[0]].append(key)
        for key in self.of.pop(thread_id, ()):
            table.pop(key, None)
        self.count = len(table)


class InMemorySaver(BaseCheckpointSaver[str], AbstractContextManager[Any], AbstractAsyncContextManager[Any]):
    """Keeps serialized checkpoints in three dicts, laid out as LangGraph's are."""

    # thread id -> namespace -> checkpoint id, in rising order
    storage: defaultdict[Any, dict[str, dict[str, Entry]]]
    # checkpoint -> (task id, index) -> (task id, channel, value, task path)
    writes: defaultdict[Key, dict[tuple[str, int], tuple[str, str, Stored, str]]]
    # (thread id, namespace, channel, version) -> value
    blobs: dict[tuple[Any, str, str, Any], Stored]

    def __init__(self, *, serde: SerializerProtocol | None = None, factory: Any = defaultdict) -> None:
        super().__init__(serde=serde)
        self.storage = factory(lambda: defaultdict(dict))
        self.writes = factory(dict)
        self.blobs = factory()
        self._blob_keys, self._write_keys = _KeysByThread(), _KeysByThread()
        self.stack = ExitStack()
        for table in (self.storage, self.writes, self.blobs):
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

    def put(
        self, config: Config, checkpoint: Checkpoint, metadata: CheckpointMetadata, new_versions: ChannelVersions
    ) -> Any:
        conf, dumps = config["configurable"], self.serde.dumps_typed
        thread_id, namespace, checkpoint_id = conf["thread_id"], conf["checkpoint_ns"], checkpoint["id"]
        outline: dict[str, Any] = {**checkpoint}
        values = outline.pop("channel_values")
        blobs = {}
        for channel, version in new_versions.items():
            blobs[thread_id, namespace, channel, version] = dumps(values[channel]) if channel in values else _EMPTY
        entry = dumps(outline), dumps(get_checkpoint_metadata(config, metadata)), conf.get("checkpoint_id")
        with _lock:
            self.blobs.update(blobs)
            keys = self._blob_keys
            keys.of[thread_id] += blobs
            keys.count += len(blobs)
            entries = self.storage[thread_id][namespace]
            latest = next(reversed(entries), checkpoint_id)
            entries[checkpoint_id] = entry
            if checkpoint_id < latest:
                self.storage[thread_id][namespace] = dict(sorted(entries.items()))
        return {"configurable": {"thread_id": thread_id, "checkpoint_ns": namespace, "checkpoint_id": checkpoint_id}}

    def put_writes(self, config: Config, writes: Writes, task_id: str, task_path: str = "") -> None:
        conf, dumps = config["configurable"], self.serde.dumps_typed
        key = conf["thread_id"], conf.get("checkpoint_ns", ""), conf["checkpoint_id"]
        new = {}
        for index, (channel, value) in enumerate(writes):
            place = WRITES_IDX_MAP[channel] if channel in WRITES_IDX_MAP else index
            new[task_id, place] = task_id, channel, dumps(value), task_path
        if not new:
            return
        with _lock:
            saved = self.writes.setdefault(key, new)
            if saved is new:
                keys = self._write_keys
                keys.of[key[0]].append(key)
                keys.count += 1
            else:
                saved.update({place: write for place, write in new.items() if place[1] < 0 or place not in saved})

    def get_tuple(self, config: Config) -> CheckpointTuple | None:
        key, entry = self._find(config)
        if entry is None:
            return None
        return self._load(key, entry, config if get_checkpoint_id(config) else config_of(*key))

    def list(
        self, config: Config | None, *, filter: Filter = None, before: Config | None = None, limit: int | None = None
    ) -> Iterator[CheckpointTuple]:
        limit = None if limit is None else max(limit, 0)
        matches = self._newest_first(config, before and get_checkpoint_id(before), None if filter else limit)
        if filter:
            matches = (match for match in matches if self._has_metadata(*match, filter))
        for key, entry in islice(matches, limit):
            yield self._load(key, entry, config_of(*key))

    def delete_thread(self, thread_id: str) -> None:
        with _lock:
            self.storage.pop(thread_id, None)
            self._blob_keys.delete(thread_id, self.blobs)
            self._write_keys.delete(thread_id, self.writes)

    def get_delta_channel_history(
        self, *, config: Config, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        walk = DeltaWalk(channels)
        key, entry = self._find(config)
        while entry and walk.goes_on_to(entry[2]):
            key, entry = self._find(config_of(key[0], key[1], entry[2]))
            try:
                if entry:
                    versions = checked(self.serde.loads_typed(entry[0]), key[2])["channel_versions"]
                    wanted = {channel: versions[channel] for channel in walk.wanted if channel in versions}
                    walk.add(self._load_blobs(key[0], key[1], wanted), self._load_writes(key, walk.wanted))
            except Exception as error:
                raise naming(record_name(*key), error)  # noqa: B904
        return walk.result()

    def _find(self, config: Config) -> tuple[Key, Entry | None]:
        conf = config["configurable"]
        thread_id, namespace = conf["thread_id"], conf.get("checkpoint_ns", "")
        with _lock:
            entries = self.storage.get(thread_id, _NOTHING).get(namespace, _NOTHING)
            checkpoint_id = conf.get("checkpoint_id") or next(reversed(entries), "")
            return (thread_id, namespace, checkpoint_id), entries.get(checkpoint_id)

    def _newest_first(self, config: Config | None, before: Any, limit: int | None) -> Iterator[tuple[Key, Entry]]:
        conf = config["configurable"] if config else _NOTHING
        only_namespace, only_id = conf.get("checkpoint_ns"), conf.get("checkpoint_id")
        for thread_id in [conf["thread_id"]] if config else [*self.storage]:
            namespaces = self.storage.get(thread_id, _NOTHING)
            for namespace in [*namespaces] if only_namespace is None else [only_namespace]:
                entries = namespaces.get(namespace, _NOTHING)
                with _lock:  # ids are copied, since the caller may save while it iterates
                    if only_id or before:
                        ids = [only_id] if only_id else [*entries]
                        ids = ids[: bisect_left(ids, before) if before else None][::-1]
                    else:
                        ids = [*islice(reversed(entries), limit)]
                yield from (((thread_id, namespace, id), entries[id]) for id in ids if id in entries)

    def _has_metadata(self, key: Key, entry: Entry, wanted: dict[str, Any]) -> bool:
        try:
            metadata = self.serde.loads_typed(entry[1])
            return all(value == metadata.get(name) for name, value in wanted.items())
        except Exception as error:
            raise naming(record_name(*key), error)  # noqa: B904

    def _load(self, key: Key, entry: Entry, config: Config) -> CheckpointTuple:
        thread_id, namespace, checkpoint_id = key
        try:
            checkpoint = checked(self.serde.loads_typed(entry[0]), checkpoint_id)
            checkpoint["channel_values"] = self._load_blobs(thread_id, namespace, checkpoint["channel_versions"])
            metadata, writes = self.serde.loads_typed(entry[1]), self._load_writes(key)
        except Exception as error:
            raise naming(record_name(*key), error)  # noqa: B904
        return CheckpointTuple(config, checkpoint, metadata, config_of(thread_id, namespace, entry[2]), writes)

    def _load_blobs(self, thread_id: Any, checkpoint_ns: str, versions: ChannelVersions) -> dict[str, Any]:
        values = {}
        for channel, version in versions.items():
            blob = self.blobs.get((thread_id, checkpoint_ns, channel, version), _EMPTY)
            if blob[0] != "empty":
                values[channel] = self.serde.loads_typed(blob)
        return values

    def _load_writes(self, key: Key, channels: set[str] | None = None) -> builtins.list[PendingWrite]:
        if key not in self.writes:
            return []
        with _lock:
            ordered = sorted([(write[3], place, write) for place, write in self.writes.get(key, _NOTHING).items()])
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

    async def aput(
        self, config: Config, checkpoint: Checkpoint, metadata: CheckpointMetadata, new_versions: ChannelVersions
    ) -> Any:
        return self.put(config, checkpoint, metadata, new_versions)

    async def aput_writes(self, config: Config, writes: Writes, task_id: str, task_path: str = "") -> None:
        self.put_writes(config, writes, task_id, task_path)

    async def adelete_thread(self, thread_id: str) -> None:
        self.delete_thread(thread_id)

    async def aget_delta_channel_history(
        self, *, config: Config, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        return self.get_delta_channel_history(config=config, channels=channels)

    # The engine calls these on the run's own thread. A subclass's `put` may block, and does not inherit the mark.
    put.runs_inline = aput.runs_inline = True  # type: ignore[attr-defined]
    put_writes.runs_inline = aput_writes.runs_inline = True  # type: ignore[attr-defined]


MemorySaver = InMemorySaver
