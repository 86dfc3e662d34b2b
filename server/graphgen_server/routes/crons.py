"""Crons."""

from datetime import UTC, datetime
from uuid import UUID

import orjson
from msgspec import UNSET
from starlette.responses import Response

from graphgen_server import bodies
from graphgen_server.bodies import Json
from graphgen_server.clock import new_id, now, stamp
from graphgen_server.encoding import searchable, stored, text
from graphgen_server.errors import Refusal, invalid, not_found
from graphgen_server.routes.call import Call, answer, check_select, listing, no_content, page_of
from graphgen_server.runs import crons
from graphgen_server.runs.orders import assistant_id_of
from graphgen_server.storage import threads, where
from graphgen_server.storage.database import Row
from graphgen_server.storage.where import Filter, Where

_PLAIN = (
    *("cron_id", "assistant_id", "thread_id", "user_id", "schedule", "timezone", "end_time", "next_run_date"),
    *("on_run_completed", "created_at", "updated_at"),
)


def _shown(cron: Row) -> Json:
    times = {name: cron[name] and cron[name].replace(".000000", "") for name in ("end_time", "next_run_date")}
    encoded = {name: stored(cron[name]) for name in ("metadata", "payload")}
    return {name: cron[name] for name in _PLAIN} | times | encoded | {"enabled": bool(cron["enabled"])}


async def _given(call: Call) -> tuple[Row, Json]:
    """The changes to a cron's own columns, and to the request for its runs."""
    given, own = await call.json(), bodies.fields_of(bodies.CronChange)
    if not isinstance(given, dict):
        raise invalid("The body must be a JSON object")
    asked = bodies.parse({name: given[name] for name in own & given.keys()}, bodies.CronChange)
    columns = {name: value for name in own - {"end_time"} if (value := getattr(asked, name)) is not None}
    if "enabled" in columns:
        columns["enabled"] = int(columns["enabled"])
    if (end := asked.end_time) is not UNSET:
        try:
            columns["end_time"] = end and stamp(end if end.tzinfo else end.replace(tzinfo=UTC))
        except OverflowError:
            raise invalid("`end_time` is out of range") from None
    payload = {name: value for name, value in given.items() if name not in own and value is not None}
    bodies.checked(payload.setdefault("metadata", {}), Json, "metadata")
    return columns, payload


async def _completed(call: Call, cron: Row, payload: Json, metadata: Json) -> Row:
    """The cron's runs are its caller's, so the caller has to be allowed such a run now."""
    user = call.user
    cron = cron | {"user_id": user and str(user.identity), "caller": user and user.stored(), "updated_at": now()}
    cron |= {"payload": text(payload | {"metadata": metadata}), "metadata": searchable(metadata)}
    cron["next_run_date"] = crons.next_time(cron)
    order = await crons.order_of(call.server, cron)
    if cron["thread_id"]:
        await threads.get(call.database, cron["thread_id"], order.filter)
    cron["payload"] = text(payload | {"metadata": metadata, "assistant_id": order.labels["assistant_id"]})
    return cron | {"assistant_id": order.labels["assistant_id"], "run_metadata": searchable(order.own_metadata)}


def _metadata(value: Json) -> Json:
    """A handler may have stamped either."""
    return {**(value["payload"].get("metadata") or {}), **(value.get("metadata") or {})}


async def create(call: Call) -> Response:
    thread_id = call.id("thread_id") if call.request.path_params else None
    columns, payload = await _given(call)
    if "schedule" not in columns:
        raise invalid("A cron needs a `schedule`")
    cron: Row = {"cron_id": new_id(), "thread_id": thread_id, "timezone": None, "end_time": None, "enabled": 1}
    cron |= {"on_run_completed": None if thread_id else "delete", "created_at": now()} | columns
    value = {"cron_id": UUID(cron["cron_id"]), "thread_id": thread_id and UUID(thread_id), "schedule": cron["schedule"]}
    value |= {"payload": payload, "metadata": payload["metadata"], "user_id": call.user and call.user.identity}
    value["end_time"] = cron["end_time"] and datetime.fromisoformat(cron["end_time"])
    await call.allow("crons", "create", value)
    cron = await _completed(call, cron, value["payload"], _metadata(value))
    async with call.database.transaction() as tx:
        if thread_id:
            await threads.get(tx, thread_id, None, lock=True)
        await where.insert(tx, "crons", cron)
    return answer(_shown(cron))


async def _visible(call: Call, action: str, value: Json) -> Where:
    """A cron on a thread is that thread's data too. With no handler for crons, so is one that makes its own threads."""
    found = Where(call.database).allowed(await call.allow("crons", action, value))
    if call.user is None:
        return found
    has_handler = call.server.project.access.handler("crons", action) is not None
    try:
        filter: Filter = await call.allow("threads", "search", {"metadata": {}})
    except Refusal:
        return found if has_handler else found.equal(user_id=str(call.user.identity))
    if filter:
        on_thread, alone = threads.visible(call.database, filter), Where(call.database)
        alone.add("thread_id IS NULL").allowed(None if has_handler else filter, "run_metadata")
        sql = f"({alone}) OR EXISTS (SELECT 1 FROM threads WHERE threads.thread_id = crons.thread_id AND {on_thread})"
        found.add(sql, [*alone.parameters, *on_thread.parameters])
    return found


async def _one(call: Call, action: str, value: Json) -> Row:
    cron_id = call.id("cron_id")
    value["cron_id"] = UUID(cron_id)
    if cron := await (await _visible(call, action, value)).equal(cron_id=cron_id).first("crons"):
        return cron
    raise not_found("Cron", cron_id)


async def get(call: Call) -> Response:
    return answer(_shown(await _one(call, "read", {})))


async def update(call: Call) -> Response:
    columns, payload = await _given(call)
    value = {"payload": payload, "metadata": payload["metadata"], "schedule": columns.get("schedule")}
    cron = await _one(call, "update", value)
    earlier = orjson.loads(cron["payload"])
    if "context" in payload and "config" not in payload:  # each stands for the other
        earlier.get("config", {}).pop("configurable", None)
    elif isinstance(payload.get("config"), dict) and payload["config"].get("configurable"):
        earlier.pop("context", None)
    metadata = orjson.loads(cron["metadata"]) | _metadata(value)
    changed = await _completed(call, cron | columns, earlier | value["payload"], metadata)
    differing = {name: changed[name] for name in changed if changed[name] != cron[name] or name == "next_run_date"}
    await where.update(call.database, "crons", "cron_id", cron["cron_id"], differing)
    return answer(_shown(changed))


async def delete(call: Call) -> Response:
    await call.database.execute("DELETE FROM crons WHERE cron_id = ?", [(await _one(call, "delete", {}))["cron_id"]])
    return no_content()


async def _matching(call: Call, asked: bodies.CronsSearch) -> Where:
    assistant_id = asked.assistant_id and assistant_id_of(call.server, asked.assistant_id)
    value = {name: getattr(asked, name) for name in ("thread_id", "metadata", "limit", "offset")}
    value["assistant_id"] = assistant_id and UUID(assistant_id)
    found = (await _visible(call, "search", value)).contains("metadata", value.get("metadata"))
    found.equal(assistant_id=assistant_id or None, thread_id=asked.thread_id and str(asked.thread_id))
    return found.equal(enabled=None if asked.enabled is None else int(asked.enabled))


async def search(call: Call) -> Response:
    asked = await call.body(bodies.CronsSearch)
    check_select(asked.select, (*_PLAIN, "metadata", "payload", "enabled", "now"))
    rows = await (await _matching(call, asked)).page("crons", page_of(asked, asked.sort_by))
    return listing(asked, rows, lambda cron: _shown(cron) | ({"now": now()} if asked.select else {}))


async def count(call: Call) -> Response:
    return answer(await (await _matching(call, await call.body(bodies.CronsSearch))).count("crons"))
