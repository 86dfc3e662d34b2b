"""Threads' rows, and the leases on them."""

from typing import Any

from graphgen_server.backend import Checkpoints, Lease
from graphgen_server.clock import new_id, now
from graphgen_server.encoding import searchable, stored, text
from graphgen_server.errors import Superseded, not_found
from graphgen_server.storage import where
from graphgen_server.storage.database import Database, Queries, Row, Transaction
from graphgen_server.storage.where import Filter, Where

# All but the state, which may be large.
HEAD = "thread_id, status, outcome, holder, turn, runs_made, graph_id, created_at, metadata, config"
_LINGER_SECONDS = 60


def visible(queries: Queries, filter: Filter, lingering: bool = False) -> Where:
    """The threads that a caller may reach. Every route that has to do with a thread starts here."""
    found = Where(queries).allowed(filter)
    return found if lingering else found.add("forget_at IS NULL")


async def find(
    queries: Queries, thread_id: str, filter: Filter, columns: str = HEAD, lock: bool = False, lingering: bool = False
) -> Row | None:
    return await visible(queries, filter, lingering).equal(thread_id=thread_id).first("threads", columns, lock)


async def get(
    queries: Queries, thread_id: str, filter: Filter, columns: str = HEAD, lock: bool = False, lingering: bool = False
) -> Row:
    if thread := await find(queries, thread_id, filter, columns, lock, lingering):
        return thread
    raise not_found("Thread", thread_id)


def blank(thread_id: str, metadata: dict[str, Any]) -> Row:
    times = dict.fromkeys(("created_at", "updated_at", "state_updated_at"), now())
    counts = {"status": "idle", "outcome": "idle", "holder": None, "turn": 0, "runs_made": 0, "graph_id": None}
    contents = {"metadata": searchable(metadata), "config": "{}", "interrupts": "{}", "error": None, "state": None}
    return {"thread_id": thread_id, **counts, **times, **contents}


async def insert(queries: Queries, thread: Row) -> bool:
    """False if the id is taken."""
    if await where.insert(queries, "threads", thread):
        return True
    lingered = "DELETE FROM threads WHERE thread_id = ? AND forget_at IS NOT NULL"
    return bool(await queries.execute(lingered, [thread["thread_id"]])) and await where.insert(
        queries, "threads", thread
    )


async def update(queries: Queries, thread_id: str, **changes: Any) -> None:
    await where.update(queries, "threads", "thread_id", thread_id, {"updated_at": now(), **changes})


async def take_lease(tx: Transaction, thread: Row, run_id: str | None, **changes: Any) -> Lease:
    lease = Lease(thread["thread_id"], new_id(), thread["turn"] + 1, run_id)
    await update(tx, lease.thread_id, holder=lease.token, turn=lease.turn, **changes)
    return lease


async def hold(tx: Transaction, lease: Lease) -> Row:
    """The thread, locked, if the lease is still current."""
    thread = await find(tx, lease.thread_id, None, lock=True)
    if thread is None or thread["holder"] != lease.token:
        raise Superseded
    return thread


async def update_held(database: Database, lease: Lease, changes: Row) -> None:
    async with database.transaction() as tx:
        await hold(tx, lease)
        await update(tx, lease.thread_id, **changes)


def state_columns(snapshot: Any) -> Row:
    """What a thread's row repeats of its newest checkpoint, for lists and searches."""
    questions = {task.id: task.interrupts for task in snapshot.tasks if task.interrupts}
    return {
        "state": searchable(snapshot.values),
        "interrupts": text(questions),
        "outcome": "interrupted" if snapshot.next or questions else "idle",
        "error": None,
        "state_updated_at": now(),
    }


async def delete(tx: Transaction, checkpoints: Checkpoints, thread_id: str) -> None:
    """Its runs, frames and crons go with it."""
    await checkpoints.delete_thread(tx, thread_id)
    await tx.execute("DELETE FROM threads WHERE thread_id = ?", [thread_id])


async def give_back(tx: Transaction, checkpoints: Checkpoints, thread_id: str) -> None:
    """Delete a borrowed thread, but let its run's result be fetched for a while."""
    await checkpoints.delete_thread(tx, thread_id)
    await update(tx, thread_id, forget_at=now(_LINGER_SECONDS), holder=None, state=None)


def shown(thread: Row) -> dict[str, Any]:
    plain = {name: thread[name] for name in ("thread_id", "created_at", "updated_at", "state_updated_at", "status")}
    encoded = {name: stored(thread[name]) for name in ("metadata", "config", "interrupts", "error")}
    return {**plain, **encoded, "values": stored(thread.get("state"))}
