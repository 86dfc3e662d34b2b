"""Storing checkpoints and writes under a lease. What runs save while one statement is under way goes in the next."""

import asyncio
from collections.abc import Sequence
from contextvars import Context
from typing import Any, NamedTuple

import orjson

from graphgen_server.backend import Lease
from graphgen_server.errors import Superseded
from graphgen_server.postgres.database import PostgresDatabase

_MOST_SAVES = 64
_LARGEST_SHARED = 2**18  # bytes; a larger save goes alone, and holds up no other

# One statement, so a worker that freezes never holds these locks. $1 has the saves, and $2 all their values' bytes.
_STORE = """
WITH held AS (
    SELECT save.* FROM jsonb_to_recordset($1::jsonb) AS save (
        n int, start int, leased text, token text, run_id text, thread_id text, ns text, id text,
        parent text, checkpoint jsonb, metadata jsonb, task_id text, task_path text, "values" jsonb
    ), LATERAL (SELECT FROM threads WHERE thread_id = leased AND holder = token FOR SHARE {waiting}) AS fence
), each AS (
    SELECT thread_id, ns, id, task_id, task_path, run_id, value ->> 0 AS channel, value ->> 1 AS label,
        value ->> 2 AS type, substring($2::bytea FROM 1 + start + (value -> 3)::int FOR (value -> 4)::int) AS blob
    FROM held, jsonb_array_elements("values")
), blobs AS (
    INSERT INTO checkpoint_blobs (thread_id, checkpoint_ns, channel, version, type, blob)
    SELECT thread_id, ns, channel, label, type, blob FROM each WHERE task_id IS NULL
    ON CONFLICT DO NOTHING
), checkpoints AS (
    INSERT INTO checkpoints (thread_id, checkpoint_ns, checkpoint_id, parent_checkpoint_id, checkpoint, metadata)
    SELECT thread_id, ns, id, parent, checkpoint, metadata FROM held WHERE task_id IS NULL
    ON CONFLICT (thread_id, checkpoint_ns, checkpoint_id)
    DO UPDATE SET checkpoint = excluded.checkpoint, metadata = excluded.metadata
), writes AS (
    INSERT INTO checkpoint_writes
        (thread_id, checkpoint_ns, checkpoint_id, task_id, task_path, run_id, idx, channel, type, blob)
    SELECT thread_id, ns, id, task_id, task_path, run_id, label::int, channel, type, blob
    FROM each WHERE task_id IS NOT NULL
    ON CONFLICT (thread_id, checkpoint_ns, checkpoint_id, task_id, idx)
    DO UPDATE SET channel = excluded.channel, type = excluded.type, blob = excluded.blob, run_id = excluded.run_id
    WHERE $3::boolean
)
SELECT n FROM held"""
_ALONE = _STORE.format(waiting="")
_TOGETHER = _STORE.format(waiting="SKIP LOCKED")

Value = tuple[str, str | int, str, bytes]  # a channel, its version or the write's index, a type and the bytes


class _Save(NamedTuple):
    fields: dict[str, Any]
    data: bytes


class Saving:
    def __init__(self, database: PostgresDatabase) -> None:
        self._database = database
        self._waiting: list[tuple[_Save, asyncio.Future[bool]]] = []
        self._task: asyncio.Task[None] | None = None

    async def store(self, lease: Lease, fields: dict[str, Any], values: Sequence[Value], replaces: bool) -> None:
        """`fields` has a checkpoint, or the task whose writes these are. `replaces`: also writes that it has made."""
        places, size = [], 0
        for channel, label, kind, data in values:
            places.append((channel, label, kind, size, len(data)))
            size += len(data)
        fields |= {"leased": lease.thread_id, "token": lease.token, "run_id": lease.run_id, "values": places}
        save = _Save(fields, b"".join(value[3] for value in values))
        may_share = not replaces and size <= _LARGEST_SHARED and self._database.is_on_own_loop
        if may_share and await self._with_others(save):
            return
        if not await self._database.patiently(lambda: self._send(_ALONE, [save], replaces)):
            raise Superseded(f"thread {lease.thread_id} has passed to another run")

    async def _with_others(self, save: _Save) -> bool:
        """False if it is to be tried alone: its thread was locked or has passed on, or the statement has failed."""
        is_stored = asyncio.get_running_loop().create_future()
        self._waiting.append((save, is_stored))
        if self._task is None:
            self._task = asyncio.create_task(self._send_waiting(), context=Context())
        try:
            return await asyncio.shield(is_stored)
        except asyncio.CancelledError:
            await is_stored  # whoever reads the thread next must not be overtaken by this
            raise

    async def _send_waiting(self) -> None:
        while batch := self._waiting[:_MOST_SAVES]:
            del self._waiting[:_MOST_SAVES]
            try:
                stored = await self._send(_TOGETHER, [save for save, _ in batch], False)
            except Exception:  # the save that is at fault raises it again
                stored = set()
            for number, (_, is_stored) in enumerate(batch):
                if not is_stored.done():
                    is_stored.set_result(number in stored)
        self._task = None

    async def _send(self, sql: str, saves: Sequence[_Save], replaces: bool) -> set[int]:
        rows, start = [], 0
        for number, save in enumerate(saves):
            rows.append({**save.fields, "n": number, "start": start})
            start += len(save.data)
        parameters = [orjson.dumps(rows, default=str).decode(), b"".join(save.data for save in saves), replaces]
        return {row["n"] for row in await self._database.all(sql, parameters)}
