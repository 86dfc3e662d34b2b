"""Runs' rows."""

from typing import Any

from graphgen_server.clock import now
from graphgen_server.encoding import stored
from graphgen_server.errors import not_found
from graphgen_server.storage import where
from graphgen_server.storage.database import Queries, Row

UNFINISHED = "status IN ('pending', 'running')"  # spelt as in the index
SHOWN = (
    "run_id, thread_id, assistant_id, created_at, updated_at, status, multitask_strategy, cancel_reason, "
    "metadata, kwargs"
)


def is_finished(run: Row) -> bool:
    return run["status"] not in ("pending", "running")


async def find(queries: Queries, thread_id: str, run_id: str, columns: str) -> Row | None:
    return await queries.one(f"SELECT {columns} FROM runs WHERE run_id = ? AND thread_id = ?", [run_id, thread_id])


async def get(queries: Queries, thread_id: str, run_id: str, columns: str) -> Row:
    if run := await find(queries, thread_id, run_id, columns):
        return run
    raise not_found("Run", run_id)


async def unfinished(queries: Queries, thread_id: str) -> list[Row]:
    columns = "run_id, status, attempt, due_at, cancel_action"
    return await queries.all(
        f"SELECT {columns} FROM runs WHERE thread_id = ? AND {UNFINISHED} ORDER BY position", [thread_id]
    )


async def is_busy(queries: Queries, thread_id: str) -> bool:
    """A run that is delayed does not count until it is due."""
    sql = f"SELECT 1 FROM runs WHERE thread_id = ? AND {UNFINISHED} AND (due_at IS NULL OR due_at <= ?) LIMIT 1"
    return await queries.one(sql, [thread_id, now()]) is not None


async def update(queries: Queries, run_id: str, **changes: Any) -> None:
    await where.update(queries, "runs", "run_id", run_id, {"updated_at": now(), **changes})


async def delete(queries: Queries, thread_id: str, run_id: str) -> None:
    await queries.execute("DELETE FROM frames WHERE thread_id = ? AND run_id = ?", [thread_id, run_id])
    await queries.execute("DELETE FROM runs WHERE run_id = ?", [run_id])


def shown(run: Row) -> dict[str, Any]:
    plain = {name: run[name] for name in SHOWN.split(", ")}
    return {**plain, "metadata": stored(run["metadata"]), "kwargs": stored(run["kwargs"])}
