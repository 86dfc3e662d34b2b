"""Checkpoints in the tables of LangGraph's Postgres saver, which also reads them. The writes are ours, and fenced."""

import copy
import re
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

from langgraph.checkpoint.base import WRITES_IDX_MAP, get_serializable_checkpoint_metadata
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver

from graphgen_runtime.engine.storage.serializer import JsonPlusSerializer
from graphgen_server.backend import Checkpoints, Lease
from graphgen_server.errors import Superseded
from graphgen_server.postgres.blocking import blocking
from graphgen_server.postgres.database import PostgresDatabase
from graphgen_server.postgres.saving import Saving, Value
from graphgen_server.storage.database import Transaction

_NOT_IN_JSONB = re.compile("[\0\ud800-\udfff]")
_LONGEST_INLINE = 1000  # characters; longer text is stored once, and not again at each step
_COPIED = {
    "checkpoints": "checkpoint_ns, checkpoint_id, parent_checkpoint_id, type, checkpoint, metadata",
    "checkpoint_blobs": "checkpoint_ns, channel, version, type, blob",
    "checkpoint_writes": "checkpoint_ns, checkpoint_id, task_id, task_path, idx, channel, type, blob",
}


class FencedSaver(AsyncPostgresSaver):
    def __init__(self, database: PostgresDatabase) -> None:
        super().__init__(database.pool, serde=JsonPlusSerializer())  # type: ignore[arg-type]
        self.database, self.saving = database, Saving(database)
        self.lease: Lease | None = None

    @asynccontextmanager
    async def _cursor(self, *, pipeline: bool = False) -> AsyncIterator[Any]:
        """The inherited one lets only one query run at a time, even with a pool."""
        async with self.database.connection() as connection, connection.cursor(binary=True) as cursor:
            yield cursor

    async def _load_checkpoint_tuple(self, value: Any) -> Any:
        """The inherited one decodes in a thread, which costs more than the decoding."""
        return PostgresSaver._load_checkpoint_tuple(self, value)  # type: ignore[arg-type]

    async def aget_tuple(self, config: Any) -> Any:
        read = super().aget_tuple
        return await self.database.patiently(lambda: read(config))

    async def alist(self, config: Any, **options: Any) -> AsyncIterator[Any]:
        # All at once: a caller that reads more between two items would otherwise hold two connections.
        for saved in await self._all(config, options):
            yield saved

    async def _all(self, config: Any, options: dict[str, Any]) -> Sequence[Any]:
        return [each async for each in super().alist(config, **options)]

    async def aput(self, config: Any, checkpoint: Any, metadata: Any, new_versions: Any) -> Any:
        place = config["configurable"]
        thread, namespace = str(place["thread_id"]), place["checkpoint_ns"]
        inline: dict[str, Any] = {}
        blobs: list[Value] = []
        for channel, value in checkpoint["channel_values"].items():
            if _fits_jsonb(value):
                inline[channel] = value
                continue
            if type(value).__name__ == "_DeltaSnapshot":  # the runtime has a class of its own
                inline[channel] = True
            if channel in new_versions:
                blobs.append((channel, str(new_versions[channel]), *self.serde.dumps_typed(value)))
        fields = {
            "parent": place.get("checkpoint_id"),
            "checkpoint": {**checkpoint, "channel_values": inline},
            "metadata": _cleaned(get_serializable_checkpoint_metadata(config, metadata)),
        }
        await self._store(place, checkpoint["id"], fields, blobs, replaces=False)
        return {"configurable": {"thread_id": thread, "checkpoint_ns": namespace, "checkpoint_id": checkpoint["id"]}}

    async def aput_writes(self, config: Any, writes: Sequence[Any], task_id: str, task_path: str = "") -> None:
        place = config["configurable"]
        replaces = all(channel in WRITES_IDX_MAP for channel, _ in writes)
        rows: dict[int, Value] = {}
        for position, (channel, value) in enumerate(writes):
            index = WRITES_IDX_MAP.get(channel, position)
            if replaces or index not in rows:
                rows[index] = (channel, index, *self.serde.dumps_typed(value))
        fields = {"task_id": task_id, "task_path": task_path}
        await self._store(place, place["checkpoint_id"], fields, list(rows.values()), replaces)

    async def _store(self, place: Any, id: str, fields: dict[str, Any], values: list[Value], replaces: bool) -> None:
        if self.lease is None:
            raise Superseded("this saver is only for reading")
        fields |= {"thread_id": str(place["thread_id"]), "ns": place["checkpoint_ns"], "id": id}
        await self.saving.store(self.lease, fields, values, replaces)

    def get_tuple(self, config: Any) -> Any:
        return blocking(self.aget_tuple(config))

    def get_delta_channel_history(self, *, config: Any, channels: Sequence[str]) -> Any:
        return blocking(self.aget_delta_channel_history(config=config, channels=channels))

    def put(self, config: Any, checkpoint: Any, metadata: Any, new_versions: Any) -> Any:
        return blocking(self.aput(config, checkpoint, metadata, new_versions))

    def put_writes(self, config: Any, writes: Sequence[Any], task_id: str, task_path: str = "") -> None:
        blocking(self.aput_writes(config, writes, task_id, task_path))

    def list(self, config: Any, **options: Any) -> Iterator[Any]:
        return iter(blocking(self._all(config, options)))


def _fits_jsonb(value: Any) -> bool:
    """Whether it comes back as it went in. jsonb has no NUL or NaN, and gives 1e20 back as an integer."""
    kind = type(value)
    if kind is str:
        return len(value) <= _LONGEST_INLINE and not _NOT_IN_JSONB.search(value)
    if kind is int:
        return abs(value) < 2**63
    return value is None or kind is bool or (kind is float and 0 < abs(value) < 1e15)


def _cleaned(value: Any) -> Any:
    if isinstance(value, str):
        return _NOT_IN_JSONB.sub("\ufffd", value)
    if isinstance(value, dict):
        return {_cleaned(str(key)): _cleaned(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_cleaned, value))
    return float(value) if isinstance(value, int) and abs(value) >= 2**63 else value


class PostgresCheckpoints(Checkpoints):
    def __init__(self, database: PostgresDatabase) -> None:
        self._reader = FencedSaver(database)

    def saver(self, lease: Lease | None) -> FencedSaver:
        saver = copy.copy(self._reader)
        saver.lease = lease
        return saver

    async def delete_run(self, tx: Transaction, thread_id: str, run_id: str) -> None:
        both = [thread_id, run_id]
        await tx.execute("DELETE FROM checkpoint_writes WHERE thread_id = ? AND run_id = ?", both)
        await tx.execute(
            """WITH earlier AS (DELETE FROM replaced_writes WHERE thread_id = ? AND replaced_by = ? RETURNING *)
            INSERT INTO checkpoint_writes
                (thread_id, checkpoint_ns, checkpoint_id, task_id, task_path, idx, channel, type, blob, run_id)
            SELECT thread_id, checkpoint_ns, checkpoint_id, task_id, task_path, idx, channel, type, blob, run_id
            FROM earlier ON CONFLICT DO NOTHING""",
            both,
        )
        await tx.execute("DELETE FROM checkpoints WHERE thread_id = ? AND metadata ->> 'run_id' = ?", both)
        await tx.execute(
            """DELETE FROM checkpoint_blobs WHERE thread_id = $1 AND (checkpoint_ns, channel, version) IN (
                SELECT checkpoint_ns, channel, version FROM checkpoint_blobs WHERE thread_id = $1
                EXCEPT
                SELECT checkpoint_ns, key, value FROM checkpoints, jsonb_each_text(checkpoint -> 'channel_versions')
                WHERE thread_id = $1
            )""",
            [thread_id],
        )

    async def delete_thread(self, tx: Transaction, thread_id: str) -> None:
        steps = ", ".join(f"no_{table} AS (DELETE FROM {table} WHERE thread_id = $1)" for table in _COPIED)
        await tx.execute(f"WITH {steps} DELETE FROM replaced_writes WHERE thread_id = $1", [thread_id])

    async def copy_thread(self, tx: Transaction, source: str, target: str) -> None:
        """One statement, so that it sees all three tables at one moment."""
        steps = (
            f"new_{table} AS (INSERT INTO {table} (thread_id, {columns}) "
            f"SELECT $2, {columns} FROM {table} WHERE thread_id = $1)"
            for table, columns in _COPIED.items()
        )
        await tx.execute(f"WITH {', '.join(steps)} SELECT", [source, target])
