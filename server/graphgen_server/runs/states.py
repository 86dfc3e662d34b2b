"""Reading and editing a thread's state, outside any run."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any

import orjson

from graphgen_server.bodies import Json
from graphgen_server.encoding import failure
from graphgen_server.errors import Refusal, Superseded, Unavailable
from graphgen_server.project.auth import User
from graphgen_server.runs.config import checkpoint_of, with_user
from graphgen_server.storage import assistants, runs, threads
from graphgen_server.storage.database import Row
from graphgen_server.storage.where import Filter
from graphgen_server.streams.writer import Writer

if TYPE_CHECKING:
    from graphgen_server.server import Server

log = logging.getLogger("graphgen.server")


@asynccontextmanager
async def opened(
    server: Server, graph_id: str, purpose: str, config: Json, user: User | None, saver: Any = None
) -> AsyncIterator[Any]:
    """The project's code runs in this block, on what a client sent or once stored. What it raises is an answer."""
    source, config = server.source(graph_id), with_user(config, user)
    config["configurable"]["graph_id"] = graph_id
    try:
        async with source.open(purpose, config, saver or server.reading_saver, server.backend.store) as graph:
            yield graph
    except (Refusal, Superseded, Unavailable):
        raise
    except Exception as error:
        log.debug("Graph %r failed in %s", graph_id, purpose, exc_info=True)
        raise Refusal(400, "{error}: {message}".format_map(failure(error))) from error


def graph_id_of(thread: Row) -> str | None:
    """That of its last run, or else the one that a client has put in its metadata."""
    named = thread["graph_id"] or orjson.loads(thread["metadata"]).get("graph_id")
    return named if isinstance(named, str) else None


def graph_of(server: Server, thread: Row, purpose: str, user: User | None, keys: Json, saver: Any = None) -> Any:
    """`keys` are the request's own for `configurable`."""
    if (graph_id := graph_id_of(thread)) is None:
        raise Refusal(
            400, f"Thread {thread['thread_id']} has no graph yet. Run one, or set `graph_id` in its metadata."
        )
    labelled = orjson.loads(thread["metadata"]).get("assistant_id")
    ids = {"thread_id": thread["thread_id"], "assistant_id": labelled or assistants.default_id(graph_id)}
    config = {"configurable": orjson.loads(thread["config"]).get("configurable", {}) | keys | ids}
    return opened(server, graph_id, purpose, config, user, saver)


def config_at(thread: Row, place: Json) -> Json:
    return {"configurable": {"checkpoint_ns": "", **place, "thread_id": thread["thread_id"]}}


async def edit(
    server: Server, thread_id: str, filter: Filter, user: User | None, keys: Json, place: Json, steps: Sequence[Any]
) -> Json:
    """Returns the new checkpoint. The edit holds a lease, which a run that starts meanwhile takes from it."""
    lock = server.edit_locks.setdefault(thread_id, asyncio.Lock())
    busy = Refusal(409, f"Thread {thread_id} is busy with a run or another edit. Wait for it to end.")
    async with lock:
        async with server.database.transaction() as tx:
            thread = await threads.get(tx, thread_id, filter, lock=True)
            if await runs.is_busy(tx, thread_id):
                raise busy
            lease = await threads.take_lease(tx, thread, None)
        with suppress(Superseded):
            saver = server.backend.checkpoints.saver(lease)
            async with graph_of(server, thread, "threads.update", user, keys, saver) as graph:
                config = with_user(config_at(thread, place), user)
                config["configurable"]["graph_id"] = graph_id_of(thread)
                saved = await graph.abulk_update_state(config, steps)
                snapshot = await graph.aget_state(config_at(thread, {}))
            async with server.database.transaction() as tx:
                await threads.hold(tx, lease)
                changes = threads.state_columns(snapshot)
                status = "busy" if await runs.is_busy(tx, thread_id) else changes["outcome"]
                await threads.update(tx, thread_id, **changes, status=status, holder=None, graph_id=graph_id_of(thread))
                news = ("state_update", {"state": shown(snapshot), "thread_id": thread_id})
                await Writer(server.hub, lease, is_resumable=False).finish(tx, [news])
            return checkpoint_of(saved) or {}
    raise busy


def shown(snapshot: Any) -> Json:
    own = checkpoint_of(snapshot.config) if snapshot.created_at else None
    parent = checkpoint_of(snapshot.parent_config)
    return {
        "values": snapshot.values,
        "next": snapshot.next,
        "tasks": [_shown_task(task) for task in snapshot.tasks],
        "metadata": own and {**snapshot.metadata, "thread_id": own["thread_id"]},
        "created_at": snapshot.created_at,
        "checkpoint": own,
        "parent_checkpoint": parent,
        "interrupts": snapshot.interrupts,
        "checkpoint_id": own and own.get("checkpoint_id"),
        "parent_checkpoint_id": parent and parent.get("checkpoint_id"),
    }


def _shown_task(task: Any) -> Json:
    is_place = isinstance(task.state, dict)  # a subgraph's, unless its state was asked for
    return {
        **task._asdict(),
        "error": repr(task.error) if isinstance(task.error, BaseException) else task.error,
        "checkpoint": checkpoint_of(task.state) if is_place else None,
        "state": None if is_place or task.state is None else shown(task.state),
    }
