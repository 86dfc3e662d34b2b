"""Threads."""

import re
from typing import Any
from uuid import UUID

import orjson
from starlette.responses import Response

from graphgen_runtime.values.snapshots import StateUpdate
from graphgen_server import bodies
from graphgen_server.bodies import Json
from graphgen_server.clock import new_id
from graphgen_server.encoding import dumps, searchable
from graphgen_server.errors import Refusal, invalid, not_found
from graphgen_server.routes.call import Call, answer, check_select, listing, no_content, page_of
from graphgen_server.runs import states, stopping
from graphgen_server.runs.config import as_command
from graphgen_server.storage import threads
from graphgen_server.storage.database import Row
from graphgen_server.storage.where import Where

_FIELDS = (*threads.shown(threads.blank("", {})), "context")
_STEP = r"\.([^.\[\]]+)|\[(-?\d{1,9})\]"
_PATH = re.compile(rf"(?:values|metadata|config|interrupts)(?:{_STEP})*")


async def create(call: Call) -> Response:
    asked = await call.body(bodies.ThreadCreate)
    thread_id = str(asked.thread_id or new_id())
    value: Json = {"thread_id": UUID(thread_id), "metadata": asked.metadata, "if_exists": asked.if_exists}
    filter = await call.allow("threads", "create", value)
    thread = threads.blank(thread_id, value.get("metadata") or {})
    if not await threads.insert(call.database, thread):
        # The answer shows the thread, so the caller has to be one who may read it.
        if asked.if_exists == "do_nothing" and await threads.find(call.database, thread_id, filter):
            if found := await threads.find(call.database, thread_id, await call.thread_filter("read", thread_id), "*"):
                return answer(threads.shown(found))
        raise Refusal(409, f"Thread {thread_id} exists already")
    if asked.supersteps:
        steps = [
            [
                StateUpdate(as_command(each.command) if each.command else each.values, each.as_node)
                for each in step.updates
            ]
            for step in asked.supersteps
        ]
        try:
            await states.edit(call.server, thread_id, None, call.user, call.header_keys(), {}, steps)
        except Refusal as refusal:
            if refusal.status != 409:  # or else someone has begun to use it
                await stopping.delete_thread(call.server, thread_id, None)
            raise
        thread = await threads.get(call.database, thread_id, None, "*")
    return answer(threads.shown(thread))


async def get(call: Call) -> Response:
    return answer(threads.shown(await call.thread("read", "*")))


async def update(call: Call) -> Response:
    thread_id, asked = call.id("thread_id"), await call.body(bodies.ThreadChange)
    value: Json = {"thread_id": UUID(thread_id), "metadata": asked.metadata}
    filter = await call.allow("threads", "update", value)
    async with call.database.transaction() as tx:
        thread = await threads.get(tx, thread_id, filter, lock=True)
        merged = orjson.loads(thread["metadata"]) | (value.get("metadata") or {})
        await threads.update(tx, thread_id, metadata=searchable(merged))
        if "return=minimal" in call.request.headers.get("prefer", ""):
            return no_content()
        return answer(threads.shown(await threads.get(tx, thread_id, None, "*")))


async def delete(call: Call) -> Response:
    thread_id = call.id("thread_id")
    if not await stopping.delete_thread(call.server, thread_id, await call.thread_filter("delete", thread_id)):
        raise not_found("Thread", thread_id)
    return no_content()


async def copy(call: Call) -> Response:
    source_id, target_id = call.id("thread_id"), new_id()
    filter = await call.thread_filter("read", source_id)
    metadata = orjson.loads((await threads.get(call.database, source_id, filter))["metadata"])
    value: Json = {"thread_id": UUID(target_id), "metadata": metadata, "if_exists": "raise"}
    await call.allow("threads", "create", value)
    async with call.database.transaction() as tx:
        source = await threads.get(tx, source_id, filter, "*", lock=True)
        kept = {
            name: source[name] for name in ("graph_id", "turn", "outcome", "config", "interrupts", "error", "state")
        }
        target = threads.blank(target_id, value.get("metadata") or {}) | kept | {"status": source["outcome"]}
        await threads.insert(tx, target)
        await call.server.backend.checkpoints.copy_thread(tx, source_id, target_id)
    return answer(threads.shown(target))


async def _matching(call: Call, asked: bodies.ThreadsSearch) -> Where:
    value = {name: getattr(asked, name) for name in ("metadata", "values", "status", "limit", "offset", "ids")}
    found = threads.visible(call.database, await call.allow("threads", "search", value))
    found.contains("metadata", value.get("metadata")).contains("state", asked.values)
    return found.equal(status=asked.status).among("thread_id", [str(each) for each in asked.ids or ()])


async def search(call: Call) -> Response:
    asked = await call.body(bodies.ThreadsSearch)
    check_select(asked.select, _FIELDS)
    for path in asked.extract.values():
        if not _PATH.fullmatch(path):
            raise invalid(f"Cannot extract {path!r}. A path is like `values.messages[-1]`, or begins with `metadata`.")

    def show(thread: Row) -> Json:
        shown = threads.shown(thread)
        if asked.extract:
            whole = orjson.loads(dumps(shown))
            shown["extracted"] = {name: _at(whole, path) for name, path in asked.extract.items()}
        return shown

    needs_state = not asked.select or "values" in asked.select or asked.extract
    columns = "*" if needs_state else f"{threads.HEAD}, updated_at, state_updated_at, interrupts, error"
    rows = await (await _matching(call, asked)).page("threads", page_of(asked, asked.sort_by), columns)
    return listing(asked, rows, show, ["extracted"] if asked.extract else ())


def _at(value: Any, path: str) -> Any:
    for key, index in re.findall(_STEP, f".{path}"):
        if key:
            value = value.get(key) if isinstance(value, dict) else None
        else:
            value = value[int(index)] if isinstance(value, list) and -len(value) <= int(index) < len(value) else None
    return value


async def count(call: Call) -> Response:
    return answer(await (await _matching(call, await call.body(bodies.ThreadsSearch))).count("threads"))
