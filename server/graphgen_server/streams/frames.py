"""A frame, and the table that keeps frames for readers who come late or are on another worker."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from graphgen_server.backend import Lease, Signals
from graphgen_server.clock import now
from graphgen_server.storage.database import Queries

# An id is the turn of the lease on the thread, times this, plus a count from 1. So ids grow through a thread's life.
IDS_PER_TURN = 10**9
RUN_DONE = "run_done"  # the event of a run's last frame, which only a thread's stream shows
_ROWS_AT_ONCE = 16


class Frame(NamedTuple):
    id: int
    run_id: str
    event: str
    data: bytes  # JSON

    @property
    def opens_turn(self) -> bool:
        return self.id % IDS_PER_TURN == 1

    @property
    def size(self) -> int:
        return len(self.data) + 200  # about what the objects take


async def store(
    queries: Queries, signals: Signals | None, lease: Lease, frames: Sequence[Frame], seconds: float, is_held: bool
) -> None:
    """One statement, since a stream makes many. It stores nothing under a lease that has ended, unless `is_held`."""
    batch = msgspec.msgpack.encode([frame[2:] for frame in frames])
    fence, token = ("", []) if is_held else (f" AND holder = ?{queries.dialect.for_share}", [lease.token])
    telling, told = signals.returning("frames", lease.thread_id) if signals else ("", [])
    await queries.execute(
        "INSERT INTO frames (thread_id, last_id, run_id, expires_at, batch) "
        f"SELECT thread_id, ?, ?, ?, ? FROM threads WHERE thread_id = ?{fence} ON CONFLICT DO NOTHING{telling}",
        [frames[-1].id, frames[-1].run_id, now(seconds), batch, lease.thread_id, *token, *told],
    )


async def load(queries: Queries, thread_id: str, run_id: str | None, after: int) -> tuple[list[list[Frame]], bool]:
    """The next few batches that end after an id, and whether there may be more."""
    of_run, parameters = (" AND run_id = ?", [run_id]) if run_id else ("", [])
    rows = await queries.all(
        f"SELECT last_id, run_id, batch FROM frames WHERE thread_id = ? AND last_id > ?{of_run} "
        "ORDER BY last_id LIMIT ?",
        [thread_id, after, *parameters, _ROWS_AT_ONCE],
    )
    batches = []
    for row in rows:
        pairs = msgspec.msgpack.decode(row["batch"])
        first = row["last_id"] - len(pairs) + 1
        batches.append([Frame(first + n, row["run_id"], event, data) for n, (event, data) in enumerate(pairs)])
    return batches, len(rows) == _ROWS_AT_ONCE


async def newest_id(queries: Queries, thread_id: str) -> int:
    (row,) = await queries.all("SELECT max(last_id) AS id FROM frames WHERE thread_id = ?", [thread_id])
    return row["id"] or 0
