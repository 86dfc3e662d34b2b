"""From a request for a run to its row: what the caller may ask for, and what a busy thread does about it."""

from __future__ import annotations

import logging
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from uuid import UUID

import msgspec
import orjson

from graphgen_server import bodies
from graphgen_server.bodies import Json
from graphgen_server.clock import new_id, now
from graphgen_server.encoding import searchable, text
from graphgen_server.errors import Refusal, invalid, not_found
from graphgen_server.project.auth import User
from graphgen_server.runs.config import clients_config, layered, place_of, unreserved, with_user
from graphgen_server.runs.stopping import stop_runs
from graphgen_server.storage import assistants, runs, threads, where
from graphgen_server.storage.database import Row, Transaction
from graphgen_server.storage.where import Filter

if TYPE_CHECKING:
    from graphgen_server.server import Server

log = logging.getLogger("graphgen.server")


@dataclass
class Order:
    """A run that is valid and allowed, and not yet stored."""

    thread_id: str
    run_id: str
    request: bodies.RunCreate
    user: User | None
    filter: Filter
    may_create_thread: bool
    labels: Json  # the graph's id and the assistant's
    own_metadata: Json
    metadata: Json  # over the thread's, which is over the next
    assistants_metadata: Json
    kwargs: Json


def assistant_id_of(server: Server, name: str) -> str:
    if name in server.project.graphs:
        return assistants.default_id(name)
    try:
        return str(UUID(name))
    except ValueError:
        known = ", ".join(server.project.graphs)
        raise invalid(
            f"{name!r} is neither the id of an assistant nor the name of a graph. The graphs are: {known}."
        ) from None


async def assistant_to_run(server: Server, user: User | None, name: str) -> Row:
    """A graph's own assistant is there for everyone. Any other is someone's data."""
    assistant_id = assistant_id_of(server, name)
    if default := server.defaults.get(assistant_id):
        found = await assistants.find(server.database, assistant_id, None) or default
    else:
        value = {"assistant_id": UUID(assistant_id), "metadata": {}}
        filter = await server.project.access.authorize(user, "assistants", "read", value)
        found = await assistants.get(server.database, assistant_id, filter)
    server.source(found["graph_id"])
    return found


async def prepare(
    server: Server, user: User | None, request: bodies.RunCreate, thread_id: str | None, extra_keys: Json
) -> Order:
    """`extra_keys` go into `configurable`, and not into the context."""
    assistant = await assistant_to_run(server, user, request.assistant_id)
    if request.webhook:
        server.webhooks.policy.check(request.webhook)
    kwargs = _kwargs(request, assistant, extra_keys, is_borrowed=thread_id is None)
    run_id = new_id()
    value: Json = {
        "assistant_id": UUID(assistant["assistant_id"]),
        "thread_id": thread_id and UUID(thread_id),
        "run_id": UUID(run_id),
        "status": "pending",
        "metadata": unreserved(request.metadata),
        "prevent_insert_if_inflight": request.multitask_strategy == "reject",
        "multitask_strategy": request.multitask_strategy,
        "if_not_exists": request.if_not_exists,
        "after_seconds": request.after_seconds,
        "kwargs": kwargs,
    }
    filter = await server.project.access.authorize(user, "threads", "create_run", value)
    may_create = thread_id is None or request.if_not_exists == "create"
    thread_id, kwargs = thread_id or new_id(), value["kwargs"]
    labels = {"graph_id": assistant["graph_id"], "assistant_id": assistant["assistant_id"]}
    kwargs["config"] = with_user(kwargs["config"], user)
    configurable = kwargs["config"]["configurable"]
    configurable.update(labels, thread_id=thread_id, run_id=run_id, langgraph_request_id=new_id())
    configurable.pop("langgraph_auth_user", None)  # kwargs are shown and kept, and the user's fields may be secrets
    own = value.get("metadata") or {}
    metadata = unreserved(request.config.get("metadata")) | own | labels, orjson.loads(assistant["metadata"])
    order = Order(thread_id, run_id, request, user, filter, may_create, labels, own, *metadata, kwargs)
    if request.checkpoint_id or (request.checkpoint and request.checkpoint.checkpoint_id):
        await threads.get(server.database, thread_id, filter)
        await ensure_checkpoint(server, thread_id, place_of(request.checkpoint, request.checkpoint_id))
    return order


async def ensure_checkpoint(server: Server, thread_id: str, place: Json) -> None:
    """The runtime would take an unknown one for an empty thread, and the next step would hide the thread's state."""
    config = {"configurable": {"checkpoint_ns": "", **place, "thread_id": thread_id}}
    if place.get("checkpoint_id") and await server.reading_saver.aget_tuple(config) is None:
        raise not_found("Checkpoint", place["checkpoint_id"])


def assistants_config(assistant: Row) -> Json:
    return layered({"configurable": unreserved(orjson.loads(assistant["context"]))}, orjson.loads(assistant["config"]))


def _kwargs(request: bodies.RunCreate, assistant: Row, extra_keys: Json, is_borrowed: bool) -> Json:
    config, context, place = clients_config(request.config, request.context)
    config = layered(assistants_config(assistant), config)
    config["configurable"] |= extra_keys | place | place_of(request.checkpoint, request.checkpoint_id)
    command = request.command and {k: v for k, v in msgspec.to_builtins(request.command).items() if v is not None}
    if command and request.input:
        # Pages do send both, and LangGraph's server lets them.
        log.warning("A run has both `input` and `command`, so its input has no effect. Use the command's `update`.")
    modes = [request.stream_mode] if isinstance(request.stream_mode, str) else request.stream_mode
    return {
        "input": request.input,
        "command": command or None,
        "config": config,
        "context": orjson.loads(assistant["context"]) | context,
        "stream_mode": modes or ["values"],
        "interrupt_before": request.interrupt_before,
        "interrupt_after": request.interrupt_after,
        "webhook": request.webhook,
        "temporary": is_borrowed and request.on_completion == "delete",
        "subgraphs": request.stream_subgraphs,
        "resumable": request.stream_resumable,
        "durability": request.durability or ("exit" if request.checkpoint_during is False else "async"),
    }


async def place(server: Server, tx: Transaction, order: Order) -> Row:
    """Insert the run and hand it to the scheduler. It is acknowledged only once `tx` has committed."""
    thread = await _locked_thread(tx, order)
    thread_id, strategy, delay = order.thread_id, order.request.multitask_strategy, order.request.after_seconds
    if strategy == "reject" and await runs.is_busy(tx, thread_id):
        raise Refusal(409, f"Thread {thread_id} is busy with a run. Wait for it, or use another multitask_strategy.")
    if strategy in ("interrupt", "rollback"):
        await stop_runs(server, tx, thread, await runs.unfinished(tx, thread_id), strategy, "multitask_strategy")
    if await where.Where(tx).add(runs.UNFINISHED).count("runs") >= server.settings.max_pending:
        raise Refusal(429, f"{server.settings.max_pending} runs are waiting already.", {"Retry-After": "5"})
    threads_metadata = orjson.loads(thread["metadata"])
    run: dict[str, Any] = {
        "run_id": order.run_id,
        "thread_id": thread_id,
        "position": thread["runs_made"] + 1,
        "assistant_id": order.labels["assistant_id"],
        "status": "pending",
        "multitask_strategy": strategy,
        "cancel_reason": None,
        "due_at": now(delay) if delay else None,
        **dict.fromkeys(("created_at", "updated_at"), now()),
        "caller": order.user and order.user.stored(),
        "metadata": text(order.assistants_metadata | unreserved(threads_metadata) | order.metadata),
        "kwargs": text(order.kwargs),
    }
    await where.insert(tx, "runs", run)
    labelled = searchable(threads_metadata | order.labels)
    status = {} if delay else {"status": "busy"}
    await threads.update(tx, thread_id, runs_made=run["position"], metadata=labelled, **status)
    await server.backend.scheduler.enqueue(tx, thread_id, order.run_id, delay)
    return run


async def _locked_thread(tx: Transaction, order: Order) -> Row:
    if thread := await threads.find(tx, order.thread_id, order.filter, lock=True):
        return thread
    if order.may_create_thread and await threads.insert(tx, new := threads.blank(order.thread_id, order.own_metadata)):
        return new
    return await threads.get(tx, order.thread_id, order.filter, lock=True)  # another worker may just have made it
