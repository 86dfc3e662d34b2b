"""Cancelling runs. The wish is a column of the run's row, so it reaches whichever worker has the run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import orjson

from graphgen_server.runs.ending import close_run
from graphgen_server.storage import runs, threads
from graphgen_server.storage.database import Row, Transaction
from graphgen_server.storage.where import Filter

if TYPE_CHECKING:
    from graphgen_server.server import Server


async def stop_runs(
    server: Server, tx: Transaction, thread: Row, chosen: Sequence[Row], action: str, reason: str | None
) -> None:
    """`thread` is locked. A run that has never begun ends here, and any other at the hands of its executor."""
    thread_id = thread["thread_id"]
    for run in chosen:
        if run["cancel_action"] != "rollback":
            await runs.update(tx, run["run_id"], cancel_action=action, cancel_reason=reason)
        if not run["attempt"]:
            whole = await runs.get(tx, thread_id, run["run_id"], "*")
            await close_run(server, tx, thread, whole, orjson.loads(whole["kwargs"]), "interrupted", "{}", {})
    if any(not run["attempt"] for run in chosen):
        await server.hub.announce(tx, thread_id)
    if any(run["attempt"] for run in chosen):
        await tell_executor(server, tx, thread_id)


async def tell_executor(server: Server, tx: Transaction, thread_id: str) -> None:
    if server.backend.signals:
        await server.backend.signals.send(tx, "cancel", thread_id)
    tx.after_commit(lambda: server.executor.review_soon(thread_id))


async def cancel(
    server: Server, thread_id: str, filter: Filter, run_ids: Sequence[str], action: str, reason: str | None
) -> int:
    """Returns how many of the runs were unfinished."""
    async with server.database.transaction() as tx:
        thread = await threads.get(tx, thread_id, filter, lock=True, lingering=True)
        chosen = [run for run in await runs.unfinished(tx, thread_id) if run["run_id"] in run_ids]
        await stop_runs(server, tx, thread, chosen, action, reason)
    return len(chosen)


async def delete_thread(server: Server, thread_id: str, filter: Filter) -> bool:
    """A run that is under way loses its lease with the row, and writes no more."""
    async with server.database.transaction() as tx:
        if await threads.find(tx, thread_id, filter, lock=True) is None:
            return False
        await threads.delete(tx, server.backend.checkpoints, thread_id)
        await server.hub.announce(tx, thread_id)
        await tell_executor(server, tx, thread_id)
    return True
