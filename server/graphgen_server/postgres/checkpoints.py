"""Checkpoints in the tables of LangGraph's Postgres saver, which also reads them. The writes are ours, and fenced."""

import copy
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any, TypeVar

import orjson
from langgraph.checkpoint.base import WRITES_IDX_MAP, get_serializable_checkpoint_metadata
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver

from graphgen_runtime.engine.storage.serializer import JsonPlusSerializer
from graphgen_server.backend import Checkpoints, Lease
from graphgen_server.errors import Superseded, Unavailable
from graphgen_server.postgres.database import PostgresDatabase
from graphgen_server.storage.database import Transaction

_Result = TypeVar("_Result")

_NOT_IN_JSONB = re.compile("[\0\ud800-\udfff]")
_TRIES = 3

# Each write is one statement, so a worker that freezes can never hold this lock.
_HELD = "WITH held AS (SELECT FROM threads WHERE thread_id = ? AND holder = ? FOR SHARE)"
_PUT = f"""{_HELD},
    blobs AS (
        INSERT INTO checkpoint_blobs (thread_id, checkpoint_ns, channel, version, type, blob)
        SELECT ?, ?, each.* FROM held, unnest(?::text[], ?::text[], ?::text[], ?::bytea[]) AS each
        ON CONFLICT DO NOTHING
    ),
    saved AS (
        INSERT INTO checkpoints (thread_id, checkpoint_ns, checkpoint_id, parent_checkpoint_id, checkpoint, metadata)
        SELECT ?, ?, ?, ?, ?::jsonb, ?::jsonb FROM held
        ON CONFLICT (thread_id, checkpoint_ns, checkpoint_id)
        DO UPDATE SET checkpoint = excluded.checkpoint, metadata = excluded.metadata
    )
    SELECT FROM held"""
_PUT_WRITES = f"""{_HELD},
    saved AS (
        INSERT INTO checkpoint_writes
            (thread_id, checkpoint_ns, checkpoint_id, task_id, task_path, run_id, idx, channel, type, blob)
        SELECT ?, ?, ?, ?, ?, ?, each.* FROM held, unnest(?::int[], ?::text[], ?::text[], ?::bytea[]) AS each
        ON CONFLICT (thread_id, checkpoint_ns, checkpoint_id, task_id, idx)
        DO UPDATE SET channel = excluded.channel, type = excluded.type, blob = excluded.blob, run_id = excluded.run_id
        WHERE ?::boolean
    )
    SELECT FROM held"""
_COPIED = {
    "checkpoints": "checkpoint_ns, checkpoint_id, parent_checkpoint_id, type, checkpoint, metadata",
    "checkpoint_blobs": "checkpoint_ns, channel, version, type, blob",
    "checkpoint_writes": "checkpoint_ns, checkpoint_id, task_id, task_path, idx, channel, type, blob",
}


class FencedSaver(AsyncPostgresSaver):
    def __init__(self, database: PostgresDatabase) -> None:
        super().__init__(database.pool, serde=JsonPlusSerializer())  # type: ignore[arg-type]
        self.database = database
        self.lease: Lease | None = None

    @asynccontextmanager
    async def _cursor(self, *, pipeline: bool = False) -> AsyncIterator[Any]:
        """The inherited one lets only one query run at a time, even with a pool."""
        async with self.database.connection() as connection, connection.cursor(binary=True) as cursor:
            yield cursor

    async def aget_tuple(self, config: Any) -> Any:
        read = super().aget_tuple
        return await _patiently(lambda: read(config))

    async def alist(self, config: Any, **options: Any) -> AsyncIterator[Any]:
        # All at once: a caller that reads more between two items would otherwise hold two connections.
        for saved in [each async for each in super().alist(config, **options)]:
            yield saved

    async def aput(self, config: Any, checkpoint: Any, metadata: Any, new_versions: Any) -> Any:
        place = config["configurable"]
        thread, namespace = str(place["thread_id"]), place["checkpoint_ns"]
        inline, blobs = {}, []
        for channel, value in checkpoint["channel_values"].items():
            if _fits_jsonb(value):
                inline[channel] = value
                continue
            if type(value).__name__ == "_DeltaSnapshot":  # the runtime has a class of its own
                inline[channel] = True
            if channel in new_versions:
                blobs.append((channel, str(new_versions[channel]), *self.serde.dumps_typed(value)))
        head = orjson.dumps({**checkpoint, "channel_values": inline}).decode()
        about = orjson.dumps(_cleaned(get_serializable_checkpoint_metadata(config, metadata)), default=str).decode()
        row = [thread, namespace, checkpoint["id"], place.get("checkpoint_id"), head, about]
        await self._write(_PUT, [thread, namespace, *_columns(blobs), *row])
        return {"configurable": {"thread_id": thread, "checkpoint_ns": namespace, "checkpoint_id": checkpoint["id"]}}

    async def aput_writes(self, config: Any, writes: Sequence[Any], task_id: str, task_path: str = "") -> None:
        place = config["configurable"]
        replaces = all(channel in WRITES_IDX_MAP for channel, _ in writes)
        rows: dict[int, tuple[Any, ...]] = {}
        for position, (channel, value) in enumerate(writes):
            index = WRITES_IDX_MAP.get(channel, position)
            if replaces or index not in rows:
                rows[index] = (index, channel, *self.serde.dumps_typed(value))
        task = [str(place["thread_id"]), place["checkpoint_ns"], place["checkpoint_id"], task_id, task_path]
        run_id = self.lease and self.lease.run_id
        await self._write(_PUT_WRITES, [*task, run_id, *_columns(list(rows.values())), replaces])

    async def _write(self, sql: str, parameters: list[Any]) -> None:
        lease = self.lease
        if lease is None:
            raise Superseded("this saver is only for reading")
        if not await _patiently(lambda: self.database.execute(sql, [lease.thread_id, lease.token, *parameters])):
            raise Superseded(f"thread {lease.thread_id} has passed to another run")


async def _patiently(query: Callable[[], Awaitable[_Result]]) -> _Result:
    """Outlast a restart of Postgres, so that no node has to run again. The pool does the waiting."""
    for _ in range(_TRIES - 1):
        try:
            return await query()
        except Unavailable:
            continue
    return await query()


def _fits_jsonb(value: Any) -> bool:
    """Whether it comes back as it went in. jsonb has no NUL or NaN, and gives 1e20 back as an integer."""
    kind = type(value)
    if kind is str:
        return not _NOT_IN_JSONB.search(value)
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


def _columns(rows: Sequence[Sequence[Any]]) -> list[list[Any]]:
    return [[row[column] for row in rows] for column in range(4)]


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
