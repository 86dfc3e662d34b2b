"""Assistants' rows, and their versions."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID, uuid5

from graphgen_server.clock import now
from graphgen_server.encoding import searchable, stored, text
from graphgen_server.errors import not_found
from graphgen_server.storage import where
from graphgen_server.storage.database import Database, Queries, Row, Transaction
from graphgen_server.storage.where import Filter, Where

VERSIONED = ("version", "graph_id", "name", "description", "config", "context", "metadata")
_DEFAULT_IDS = UUID("6ba7b821-9dad-11d1-80b4-00c04fd430c8")  # gives the ids that clients already know


def default_id(graph_id: str) -> str:
    return str(uuid5(_DEFAULT_IDS, graph_id))


def first_version(
    assistant_id: str, graph_id: str, name: str, description: str | None, config: Any, context: Any, metadata: Any
) -> Row:
    named = {"assistant_id": assistant_id, "version": 1, "graph_id": graph_id, "name": name, "description": description}
    contents = {"config": text(config), "context": text(context), "metadata": searchable(metadata)}
    return {**named, **contents, **dict.fromkeys(("created_at", "updated_at"), now())}


def default(graph_id: str, description: str | None) -> Row:
    return first_version(default_id(graph_id), graph_id, graph_id, description, {}, {}, {"created_by": "system"})


async def register_defaults(database: Database, defaults: Sequence[Row]) -> None:
    """Give each graph its assistant. One that a client has changed stays as it is."""
    async with database.transaction() as tx:
        await database.lock_schema(tx)
        for assistant in defaults:
            if not await insert(tx, assistant):
                sql = "UPDATE assistants SET description = ? WHERE assistant_id = ? AND version = 1"
                await tx.execute(sql, [assistant["description"], assistant["assistant_id"]])


async def find(queries: Queries, assistant_id: str, filter: Filter, lock: bool = False) -> Row | None:
    return await Where(queries).allowed(filter).equal(assistant_id=assistant_id).first("assistants", lock=lock)


async def get(queries: Queries, assistant_id: str, filter: Filter, lock: bool = False) -> Row:
    if assistant := await find(queries, assistant_id, filter, lock):
        return assistant
    raise not_found("Assistant", assistant_id)


async def insert(tx: Transaction, assistant: Row) -> bool:
    """False if the id is taken."""
    return await where.insert(tx, "assistants", assistant) and await _keep_version(tx, assistant)


async def add_version(tx: Transaction, assistant: Row, changes: Row) -> Row:
    sql = "SELECT max(version) AS newest FROM assistant_versions WHERE assistant_id = ?"
    (found,) = await tx.all(sql, [assistant["assistant_id"]])
    changed = await make_current(tx, assistant, {**assistant, **changes, "version": found["newest"] + 1})
    await _keep_version(tx, changed)
    return changed


async def make_current(tx: Transaction, assistant: Row, version: Row) -> Row:
    changes = {name: version[name] for name in VERSIONED} | {"updated_at": now()}
    await where.update(tx, "assistants", "assistant_id", assistant["assistant_id"], changes)
    return assistant | changes


async def _keep_version(tx: Transaction, assistant: Row) -> bool:
    version = {name: assistant[name] for name in ("assistant_id", *VERSIONED)}
    return await where.insert(tx, "assistant_versions", version | {"created_at": assistant["updated_at"]})


async def delete(tx: Transaction, assistant_id: str) -> None:
    await tx.execute("DELETE FROM crons WHERE assistant_id = ?", [assistant_id])
    await tx.execute("DELETE FROM assistants WHERE assistant_id = ?", [assistant_id])


def shown(assistant: Row) -> dict[str, Any]:
    return assistant | {name: stored(assistant[name]) for name in ("config", "context", "metadata")}
