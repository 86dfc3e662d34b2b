"""The one transaction in which a run ends."""

from __future__ import annotations

from typing import TYPE_CHECKING

from graphgen_server.bodies import Json
from graphgen_server.encoding import stored
from graphgen_server.storage import runs, threads
from graphgen_server.storage.database import Row, Transaction

if TYPE_CHECKING:
    from graphgen_server.server import Server


async def close_run(
    server: Server, tx: Transaction, thread: Row, run: Row, kwargs: Json, status: str, output: str, changes: Row
) -> None:
    """`thread` is locked, and `changes` are for its row. `output` is the JSON that `wait` and `join` answer."""
    thread_id, run_id, checkpoints = thread["thread_id"], run["run_id"], server.backend.checkpoints
    if run["cancel_action"] == "rollback":
        if run["attempt"]:
            await checkpoints.delete_run(tx, thread_id, run_id)
        await runs.delete(tx, thread_id, run_id)
    else:
        await runs.update(tx, run_id, status=status, output=output, caller=None)
        if kwargs.get("webhook"):
            ended = runs.shown(await runs.get(tx, thread_id, run_id, runs.SHOWN))
            result = {"values": stored(changes.get("state")), "error": stored(changes.get("error"))}
            times = {"run_started_at": run.get("started_at"), "run_ended_at": ended["updated_at"]}
            await server.webhooks.enqueue(tx, run_id, kwargs["webhook"], ended | result | times)
    is_busy = await runs.is_busy(tx, thread_id)
    await threads.update(
        tx, thread_id, **changes, status="busy" if is_busy else changes.get("outcome", thread["outcome"])
    )
    if kwargs.get("temporary") and not is_busy:
        await threads.give_back(tx, checkpoints, thread_id)
