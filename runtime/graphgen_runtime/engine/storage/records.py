"""What savers keep, and the helpers that every saver is built with.

This is apart from `base`, which LangGraph's own module replaces in a program that uses a third-party saver.
"""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import chain, count
from types import MethodType
from typing import Any, Literal, NamedTuple, NotRequired, TypedDict, TypeVar

from graphgen_runtime.engine.former_names import keep_module_name
from graphgen_runtime.engine.names import ERROR, INTERRUPT, RESUME, new_checkpoint_id, timestamp
from graphgen_runtime.engine.storage.format import StoredDataError

Config = Mapping[str, Any]
Filter = dict[str, Any] | None
Writes = Sequence[tuple[str, Any]]
PendingWrite = tuple[str, str, Any]  # task id, channel, value
ChannelVersions = dict[str, str | int | float]

LATEST_VERSION = 2  # of `empty_checkpoint`. A run writes version 4.
# These writes have a fixed place among a task's, so that a later one replaces an earlier one.
WRITES_IDX_MAP = {ERROR: -1, "__scheduled__": -2, INTERRUPT: -3, RESUME: -4}
EXCLUDED_METADATA_KEYS = {
    *("thread_id", "checkpoint_id", "checkpoint_ns", "checkpoint_map"),
    *("langgraph_step", "langgraph_node", "langgraph_triggers", "langgraph_path", "langgraph_checkpoint_ns"),
}
_PARTS = (
    *(("v", int), ("ts", str), ("updated_channels", (list, tuple, type(None)))),
    *(("channel_values", dict), ("channel_versions", dict), ("versions_seen", dict)),
)
_version_suffixes = count(10**15 + int.from_bytes(os.urandom(6)))
_last_version: tuple[str | None, int] = None, 0  # with its number, since a run asks for the one after it next


class CheckpointMetadata(TypedDict, total=False):
    source: Literal["input", "loop", "update", "fork"]
    step: int
    parents: dict[str, str]
    run_id: str
    counters_since_delta_snapshot: dict[str, tuple[int, int]]


class Checkpoint(TypedDict):
    """The channels of a thread between two steps."""

    v: int
    id: str
    ts: str
    channel_values: dict[str, Any]
    channel_versions: ChannelVersions
    versions_seen: dict[str, ChannelVersions]
    updated_channels: list[str] | None


class CheckpointTuple(NamedTuple):
    config: Any
    checkpoint: Checkpoint
    metadata: CheckpointMetadata
    parent_config: Any = None
    pending_writes: list[PendingWrite] | None = None


keep_module_name("graphgen_runtime.checkpoint.records", CheckpointTuple)


class DeltaChannelHistory(TypedDict):
    """A channel's last stored value before a checkpoint, if it has one, and the writes since, oldest first."""

    writes: list[PendingWrite]
    seed: NotRequired[Any]


def empty_checkpoint() -> Checkpoint:
    blank: Any = {"v": LATEST_VERSION, "id": new_checkpoint_id(-2), "ts": timestamp(), "channel_values": {}}
    blank.update(channel_versions={}, versions_seen={}, pending_sends=[], updated_channels=None)
    return blank


def copy_checkpoint(checkpoint: Checkpoint) -> Checkpoint:
    """A copy with containers of its own. The channels' values are shared."""
    source: Any = checkpoint
    copy: Any = {key: source[key] for key in ("v", "ts", "id")}
    copy["channel_values"] = dict(source["channel_values"])
    copy["channel_versions"] = dict(source["channel_versions"])
    copy["versions_seen"] = {node: dict(seen) for node, seen in source["versions_seen"].items()}
    copy["pending_sends"] = list(source.get("pending_sends", ()))
    copy["updated_channels"] = source.get("updated_channels")
    return copy


def create_checkpoint(
    checkpoint: Checkpoint, channels: Mapping[str, Any] | None, step: int, *, id: str | None = None
) -> Checkpoint:
    """The checkpoint after `checkpoint`, with the values that `channels` hold now."""
    from graphgen_runtime.errors import EmptyChannelError

    new = copy_checkpoint(checkpoint)
    new.update({"v": LATEST_VERSION, "ts": timestamp(), "id": id or new_checkpoint_id(step), "updated_channels": None})
    if channels is not None:
        new["channel_values"] = {}
        for name, channel in channels.items():
            try:
                if name in new["channel_versions"]:
                    new["channel_values"][name] = channel.checkpoint()
            except EmptyChannelError:
                pass
    return new


def get_checkpoint_id(config: Config) -> str | None:
    return config["configurable"].get("checkpoint_id")


def get_checkpoint_metadata(config: Config, metadata: Mapping[str, Any]) -> CheckpointMetadata:
    """`metadata` with the config's own text and numbers added. NUL is dropped, since Postgres cannot hold it."""
    merged: Any = {**metadata}
    for key, value in merged.items():
        if isinstance(value, str) and (type(value) is not str or "\0" in value):
            merged[key] = value.replace("\0", "")
    for source in (config.get("metadata"), config.get("configurable")):
        if source and not EXCLUDED_METADATA_KEYS.issuperset(source):
            for key, value in source.items():
                if isinstance(value, (str, int, float)) and not (key in EXCLUDED_METADATA_KEYS or key.startswith("__")):
                    merged.setdefault(key, value.replace("\0", "") if isinstance(value, str) else value)
    return merged


def get_serializable_checkpoint_metadata(config: Config, metadata: Mapping[str, Any]) -> CheckpointMetadata:
    merged: Any = get_checkpoint_metadata(config, metadata)
    merged.pop("writes", None)
    return merged


def writes_sort_key(task_path: str, task_id: str = "", idx: int = 0) -> tuple[str, str, int]:
    """The order in which a checkpoint's pending writes are returned."""
    return task_path, task_id, idx


def next_text_version(self: Any, current: str | int | None, channel: None) -> str:
    """The version after `current`. Its suffix keeps apart the versions of two forks of a thread."""
    global _last_version
    text, number = _last_version
    if current is not text:
        number = int(current.partition(".")[0]) if isinstance(current, str) else int(current or 0)
    text = f"{str(number + 1).zfill(32)}.0.{next(_version_suffixes)}"
    _last_version = text, number + 1
    return text


def highest_version(versions: Collection[Any]) -> Any:
    """A thread that was seeded by hand, or moved between savers, may have both numbers and text as versions."""
    try:
        return max(versions, default=None)
    except TypeError:
        return max(versions, key=version_rank)


def version_rank(version: Any) -> tuple[float, str]:
    return (int(version.partition(".")[0]), version) if isinstance(version, str) else (float(version), "")


def config_of(thread_id: Any, namespace: str, checkpoint_id: str | None) -> Any:
    """The config that names a checkpoint, or None for no checkpoint."""
    if not checkpoint_id:
        return None
    return {"configurable": {"thread_id": thread_id, "checkpoint_ns": namespace, "checkpoint_id": checkpoint_id}}


def record_name(thread_id: Any, namespace: str, checkpoint_id: str) -> str:
    checkpoint = f"checkpoint {checkpoint_id}" if checkpoint_id else "a checkpoint"
    return f"{checkpoint} of thread {thread_id!r}" + (f" (namespace {namespace!r})" if namespace else "")


def checked(checkpoint: Any, checkpoint_id: str) -> Any:
    """A loaded record, if it is the checkpoint that was asked for."""
    if not isinstance(checkpoint, dict) or str(checkpoint.get("id")) != str(checkpoint_id):
        raise StoredDataError("it is not a checkpoint, or not the one that its row names")
    return checkpoint


def ensure_whole(saved: CheckpointTuple, next_version: Any = None) -> None:
    """Refuse a checkpoint, from any saver, that lacks what a run reads. Savers themselves keep any dict with an id."""
    if part := _damaged_part(saved, getattr(next_version, "__func__", None) is next_text_version):
        conf = saved.config["configurable"]
        name = record_name(conf["thread_id"], conf.get("checkpoint_ns", ""), conf.get("checkpoint_id"))
        raise StoredDataError(f"Cannot load {name}: its {part!r} is missing or damaged")


def _damaged_part(saved: Any, has_counters: bool) -> str | None:
    checkpoint, metadata = saved.checkpoint, saved.metadata
    for part, kind in _PARTS:
        if not isinstance(checkpoint.get(part), kind):
            return part
    versions = checkpoint["channel_versions"].values()
    try:
        highest_version([*chain(versions, *map(dict.values, checkpoint["versions_seen"].values()))])
        if has_counters and isinstance(highest := highest_version(versions), str):
            int(highest.partition(".")[0])
    except (TypeError, ValueError):  # a run compares versions, and counts on from the highest
        return "channel_versions"
    if "source" in metadata and not isinstance(metadata.get("step"), int):
        return "step"
    for _, channel, value in saved.pending_writes or ():
        if channel == INTERRUPT:
            for pause in value if isinstance(value, (list, tuple)) else [value]:
                if not hasattr(pause, "id"):
                    return INTERRUPT
    return None


class DeltaWalk:
    """Collects the history of delta channels while a saver goes from a checkpoint's parent to its ancestors."""

    def __init__(self, channels: Any) -> None:
        self._found: dict[str, DeltaChannelHistory] = {channel: {"writes": []} for channel in channels}
        self._visited: set[str] = set()
        self.wanted = set(self._found)

    def goes_on_to(self, checkpoint_id: str | None) -> bool:
        if not checkpoint_id or not self.wanted or checkpoint_id in self._visited:
            return False
        self._visited.add(checkpoint_id)
        return True

    def add(self, values: Mapping[str, Any], writes: list[PendingWrite]) -> None:
        for write in reversed(writes):
            if write[1] in self.wanted:
                self._found[write[1]]["writes"].append(write)
        for channel in self.wanted & values.keys():
            self._found[channel]["seed"] = values[channel]
            self.wanted.remove(channel)

    def through(self, get_tuple: Callable[[Config], Any], config: Config) -> dict[str, DeltaChannelHistory]:
        saved = get_tuple(config) if self.wanted else None
        while saved and saved.parent_config and self.goes_on_to(get_checkpoint_id(saved.parent_config)):
            if saved := get_tuple(saved.parent_config):
                self.add(saved.checkpoint["channel_values"], saved.pending_writes or [])
        return self.result()

    def result(self) -> dict[str, DeltaChannelHistory]:
        for history in self._found.values():
            history["writes"].reverse()
        return self._found


F = TypeVar("F", bound=Callable[..., Any])

_METHODS: set[Any] = set()


def stock(method: F) -> F:
    """A run takes a quicker way round such a method, but only if the program has not replaced it."""
    _METHODS.add(method)
    return method


def is_stock(owner: Any, *names: str) -> bool:
    """False for a subclass's own method, a mock, a wrapper, and a method that is borrowed from another object."""
    for name in names:
        method = getattr(owner, name, None)
        # By its type, since a wrapt proxy gives the `__func__` of what it wraps.
        if type(method) is not MethodType or method.__self__ is not owner or method.__func__ not in _METHODS:
            return False
    return True


def never_waits(serde: Any) -> bool:
    """Whether a serializer only computes. A program's own, or its own cipher, may call a key service."""
    if not is_stock(serde, "dumps_typed"):
        return False
    return not hasattr(serde, "cipher") or is_stock(serde.cipher, "encrypt") and never_waits(serde.serde)
