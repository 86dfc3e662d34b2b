"""A thread's state and history."""

from collections.abc import Sequence
from typing import Any

import orjson
from starlette.responses import Response

from graphgen_runtime.values.snapshots import StateSnapshot, StateUpdate
from graphgen_server import bodies
from graphgen_server.bodies import Json
from graphgen_server.encoding import searchable
from graphgen_server.errors import not_found
from graphgen_server.routes.call import Call, answer, check_select
from graphgen_server.runs import states
from graphgen_server.runs.config import place_of
from graphgen_server.runs.orders import ensure_checkpoint
from graphgen_server.storage import threads

_EMPTY = states.shown(StateSnapshot({}, (), None, None, None, None, (), ()))


def _check(select: Sequence[str] | None) -> None:
    check_select([name for name in select or () if not name.startswith("values.")], _EMPTY)


def _selected(state: Json, select: Sequence[str] | None) -> Json:
    """`values.KEY` asks for one key of the state."""
    if not select:
        return state
    chosen = {name: state[name] for name in select if name in state}
    keys = [name.removeprefix("values.") for name in select if name.startswith("values.")]
    if keys and "values" not in chosen:
        values = state["values"]
        chosen["values"] = {key: values[key] for key in keys if key in values} if isinstance(values, dict) else values
    return chosen


async def _state(call: Call, place: Json, subgraphs: bool, select: Sequence[str] | None) -> Response:
    _check(select)
    thread, state = await call.thread("read"), _EMPTY
    if thread["graph_id"]:
        async with states.graph_of(call.server, thread, "threads.read", call.user, call.header_keys()) as graph:
            state = states.shown(await graph.aget_state(states.config_at(thread, place), subgraphs=subgraphs))
    if place.get("checkpoint_id") and state["checkpoint"] is None:
        raise not_found("Checkpoint", place["checkpoint_id"])
    return answer(_selected(state, select))


async def get(call: Call) -> Response:
    checkpoint_id = bodies.checked(call.request.path_params.get("checkpoint_id", ""), bodies.Name, "checkpoint_id")
    place = place_of(None, checkpoint_id)
    return await _state(call, place, call.query("subgraphs", bool, False), call.query_list("select"))


async def get_at(call: Call) -> Response:
    asked = await call.body(bodies.StateRead)
    return await _state(call, place_of(asked.checkpoint), asked.subgraphs, asked.select)


async def history(call: Call) -> Response:
    if call.request.method == "POST":
        asked = await call.body(bodies.History)
    else:
        asked = bodies.parse({**call.request.query_params, "select": call.query_list("select")}, bodies.History, False)
    _check(asked.select)
    thread = await call.thread("read")
    if not thread["graph_id"]:
        return answer([])
    before: Any = asked.before
    if isinstance(before, bodies.Before):
        before = (before.configurable or before).checkpoint_id
    before = {"configurable": {"thread_id": thread["thread_id"], "checkpoint_id": before}} if before else None
    config = states.config_at(thread, place_of(asked.checkpoint))
    wanted = orjson.loads(searchable(asked.metadata)) or None
    async with states.graph_of(call.server, thread, "threads.read", call.user, call.header_keys()) as graph:
        found = graph.aget_state_history(config, filter=wanted, before=before, limit=asked.limit)
        return answer([_selected(states.shown(snapshot), asked.select) async for snapshot in found])


async def edit(call: Call) -> Response:
    thread_id, asked = call.id("thread_id"), await call.body(bodies.StateEdit)
    filter = await call.thread_filter("update", thread_id, metadata={})
    place = place_of(asked.checkpoint, asked.checkpoint_id)
    await threads.get(call.database, thread_id, filter, "thread_id")
    await ensure_checkpoint(call.server, thread_id, place)
    steps = [[StateUpdate(asked.values, asked.as_node)]]
    saved = await states.edit(call.server, thread_id, filter, call.user, call.header_keys(), place, steps)
    return answer({"checkpoint": saved, "configurable": saved, "checkpoint_id": saved.get("checkpoint_id")})
