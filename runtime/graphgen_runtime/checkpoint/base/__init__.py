"""`BaseCheckpointSaver`, and the records and helpers that a saver of one's own needs."""

from __future__ import annotations

import builtins
from collections.abc import AsyncIterator, Collection, Iterator, Mapping, Sequence
from typing import Any, Generic, Self, TypeVar

from graphgen_runtime.checkpoint.serde.base import SerializerProtocol, maybe_add_typed_methods
from graphgen_runtime.checkpoint.serde.jsonplus import JsonPlusSerializer
from graphgen_runtime.engine.lazy import lazy_exports
from graphgen_runtime.engine.storage.records import (  # noqa: F401 (programs import them from here)
    EXCLUDED_METADATA_KEYS,
    LATEST_VERSION,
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
    copy_checkpoint,
    create_checkpoint,
    empty_checkpoint,
    get_checkpoint_id,
    get_checkpoint_metadata,
    get_serializable_checkpoint_metadata,
    writes_sort_key,
)
from graphgen_runtime.engine.storage.serializer import with_wider_serde

__getattr__ = lazy_exports(
    __name__,
    {
        "errors": "EmptyChannelError",
        "checkpoint.base.id": "uuid6",
        "checkpoint.serde.encrypted": "EncryptedSerializer",
        "checkpoint.serde.types": "ERROR INTERRUPT RESUME SCHEDULED",
    },
)

V = TypeVar("V", int, float, str)


class BaseCheckpointSaver(Generic[V]):
    """Keeps the checkpoints of threads. A subclass supplies `get_tuple`, `list`, `put` and `put_writes` for sync runs,
    and their `a` forms for async runs."""

    serde: SerializerProtocol = JsonPlusSerializer()

    def __init__(self, *, serde: SerializerProtocol | None = None) -> None:
        self.serde = maybe_add_typed_methods(serde or self.serde)

    @property
    def config_specs(self) -> builtins.list[Any]:
        return []

    def _lacks(self, method: str) -> NotImplementedError:
        return NotImplementedError(f"{type(self).__name__} does not implement {method}()")

    def get(self, config: Config) -> Checkpoint | None:
        saved = self.get_tuple(config)
        return saved.checkpoint if saved else None

    def get_tuple(self, config: Config) -> CheckpointTuple | None:
        """The checkpoint that `config` names, or its thread's latest, with the writes saved against it."""
        raise self._lacks("get_tuple")

    def list(
        self, config: Config | None, *, filter: Filter = None, before: Config | None = None, limit: int | None = None
    ) -> Iterator[CheckpointTuple]:
        """Checkpoints whose metadata matches `filter`, newest first."""
        raise self._lacks("list")

    def put(
        self, config: Config, checkpoint: Checkpoint, metadata: CheckpointMetadata, new_versions: ChannelVersions
    ) -> Any:
        """Save a child of the checkpoint that `config` names, and return the config that names the child."""
        raise self._lacks("put")

    def put_writes(self, config: Config, writes: Writes, task_id: str, task_path: str = "") -> None:
        """Save one task's writes against the checkpoint that `config` names."""
        raise self._lacks("put_writes")

    def delete_thread(self, thread_id: str) -> None:
        raise self._lacks("delete_thread")

    def delete_for_runs(self, run_ids: Sequence[str]) -> None:
        raise self._lacks("delete_for_runs")

    def copy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        raise self._lacks("copy_thread")

    def prune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        raise self._lacks("prune")

    def get_delta_channel_history(
        self, *, config: Config, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        """What rebuilds each delta channel at the checkpoint that `config` names."""
        return DeltaWalk(channels).through(self.get_tuple, config)

    async def aget(self, config: Config) -> Checkpoint | None:
        saved = await self.aget_tuple(config)
        return saved.checkpoint if saved else None

    async def aget_tuple(self, config: Config) -> CheckpointTuple | None:
        raise self._lacks("aget_tuple")

    async def alist(
        self, config: Config | None, *, filter: Filter = None, before: Config | None = None, limit: int | None = None
    ) -> AsyncIterator[CheckpointTuple]:
        raise self._lacks("alist")
        yield

    async def aput(
        self, config: Config, checkpoint: Checkpoint, metadata: CheckpointMetadata, new_versions: ChannelVersions
    ) -> Any:
        raise self._lacks("aput")

    async def aput_writes(self, config: Config, writes: Writes, task_id: str, task_path: str = "") -> None:
        raise self._lacks("aput_writes")

    async def adelete_thread(self, thread_id: str) -> None:
        raise self._lacks("adelete_thread")

    async def adelete_for_runs(self, run_ids: Sequence[str]) -> None:
        raise self._lacks("adelete_for_runs")

    async def acopy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        raise self._lacks("acopy_thread")

    async def aprune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        raise self._lacks("aprune")

    async def aget_delta_channel_history(
        self, *, config: Config, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        walk = DeltaWalk(channels)
        saved = await self.aget_tuple(config) if channels else None
        while saved and saved.parent_config and walk.goes_on_to(get_checkpoint_id(saved.parent_config)):
            if saved := await self.aget_tuple(saved.parent_config):
                walk.add(saved.checkpoint["channel_values"], saved.pending_writes or [])
        return walk.result()

    def get_next_version(self, current: V | None, channel: None) -> V:
        """A channel version that sorts after `current`."""
        if isinstance(current, str):
            raise self._lacks("get_next_version")
        return (current or 0) + 1  # type: ignore[return-value]

    def with_allowlist(self, extra_allowlist: Collection[tuple[str, ...]]) -> Self:
        """A saver on the same storage whose serializer also rebuilds these classes."""
        return with_wider_serde(self, extra_allowlist)
