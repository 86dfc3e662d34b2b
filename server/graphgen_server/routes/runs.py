"""Creating, listing, cancelling and deleting runs."""

from contextlib import ExitStack
from functools import partial
from uuid import UUID

from starlette.responses import Response

from graphgen_server import bodies
from graphgen_server.errors import Refusal, invalid
from graphgen_server.routes import following
from graphgen_server.routes.call import Call, answer, check_select, listing, no_content, page_of
from graphgen_server.routes.following import Following
from graphgen_server.routes.streams import EVENT_STREAM, locations
from graphgen_server.runs import orders, stopping
from graphgen_server.settings import LARGEST_PAGE
from graphgen_server.storage import runs, threads
from graphgen_server.storage.database import Row
from graphgen_server.storage.where import Where


async def _prepare(call: Call, request: bodies.RunCreate, thread_id: str | None) -> orders.Order:
    return await orders.prepare(call.server, call.user, request, thread_id, call.header_keys())


async def _order(call: Call) -> orders.Order:
    thread_id = call.id("thread_id") if call.request.path_params else None
    return await _prepare(call, await call.body(bodies.RunCreate), thread_id)


def _locations(call: Call, order: orders.Order, rejoin_at: str) -> dict[str, str]:
    own = {} if call.request.path_params else {"content-location": f"/runs/{order.run_id}"}
    return locations(order.thread_id, order.run_id, rejoin_at) | own


async def create(call: Call) -> Response:
    order = await _order(call)
    async with call.database.transaction() as tx:
        run = await orders.place(call.server, tx, order)
    return answer(runs.shown(run), headers={"content-location": _locations(call, order, "")["content-location"]})


async def create_and_follow(call: Call, streams: bool) -> Following:
    server, order = call.server, await _order(call)
    cancel = partial(stopping.cancel, server, order.thread_id, None, [order.run_id], "interrupt", "client_disconnected")
    on_leave = cancel if order.request.on_disconnect == "cancel" else None
    with ExitStack() as stack:
        reader = stack.enter_context(following.run_reader(server, order.thread_id, order.run_id, not streams))
        async with call.database.transaction() as tx:
            await orders.place(server, tx, order)
        if streams:
            body = following.run_events(server, reader)
            return Following(stack, body, EVENT_STREAM, _locations(call, order, "stream"), on_leave)
        body = following.result(server, reader)
        return Following(stack, body, "application/json", _locations(call, order, "join"), on_leave)


async def create_batch(call: Call) -> Response:
    """All of the runs are made, or none."""
    given = await call.json()
    if not isinstance(given, list) or not 0 < len(given) <= LARGEST_PAGE:
        raise invalid(f"The body must be a list of 1 to {LARGEST_PAGE} runs")
    requests = [bodies.parse(each, bodies.BatchedRun) for each in given]
    batch = [await _prepare(call, each, str(each.thread_id) if each.thread_id else None) for each in requests]
    made: dict[str, Row] = {}
    async with call.database.transaction() as tx:
        for order in sorted(batch, key=lambda order: order.thread_id):  # two batches lock their threads in one order
            made[order.run_id] = await orders.place(call.server, tx, order)
    return answer([runs.shown(made[order.run_id]) for order in batch])


async def search(call: Call) -> Response:
    given = {name: value for name, value in call.request.query_params.items() if value}
    asked = bodies.parse(given | {"select": call.query_list("select")}, bodies.RunsList, strict=False)
    check_select(asked.select, runs.SHOWN.split(", "))
    await call.thread("read", "thread_id")  # a handler of searches may narrow them by `metadata`, with no filter
    thread = await call.thread("search", "thread_id", metadata={}, limit=asked.limit, offset=asked.offset)
    found = Where(call.database).equal(thread_id=thread["thread_id"], status=asked.status)
    return listing(asked, await found.page("runs", page_of(asked, "position"), runs.SHOWN), runs.shown)


async def get(call: Call) -> Response:
    thread_id, run_id = call.id("thread_id"), call.id("run_id")
    filter = await call.thread_filter("read", thread_id, run_id=UUID(run_id))
    await threads.get(call.database, thread_id, filter, "thread_id", lingering=True)
    return answer(runs.shown(await runs.get(call.database, thread_id, run_id, runs.SHOWN)))


async def delete(call: Call) -> Response:
    thread_id, run_id = call.id("thread_id"), call.id("run_id")
    filter = await call.thread_filter("delete", thread_id, run_id=UUID(run_id))
    async with call.database.transaction() as tx:
        thread = await threads.get(tx, thread_id, filter, lock=True, lingering=True)
        run = await runs.get(tx, thread_id, run_id, "run_id, status, attempt, cancel_action")
        if not runs.is_finished(run):
            if run["attempt"]:
                raise Refusal(409, f"Run {run_id} is under way. Cancel it first.")
            await stopping.stop_runs(call.server, tx, thread, [run], "rollback", None)
        await runs.delete(tx, thread_id, run_id)
    return no_content()


async def cancel(call: Call) -> Response | Following:
    server, thread_id, run_id = call.server, call.id("thread_id"), call.id("run_id")
    action, reason = call.query("action", bodies.CancelAction, "interrupt"), call.query("reason", bodies.Name, None)
    waits = call.query("wait", bool, False)
    filter = await call.thread_filter("update", thread_id, action=action, metadata={})
    with ExitStack() as stack:
        reader = stack.enter_context(following.run_reader(server, thread_id, run_id, only_end=True))
        if not await stopping.cancel(server, thread_id, filter, [run_id], action, reason):
            raise Refusal(404, f"Run {run_id} not found among the thread's unfinished runs")
        if not waits:
            return Response(status_code=202)
        await reader.start_after(None)
        body = following.result(server, reader, instead={})
        return Following(stack, body, "application/json", locations(thread_id, run_id, "join"))


async def cancel_many(call: Call) -> Response:
    asked, action = await call.body(bodies.RunsCancel), call.query("action", bodies.CancelAction, "interrupt")
    if not (asked.status or (asked.thread_id and asked.run_ids)):
        raise invalid("Give `status`, or `thread_id` and `run_ids`.")
    found = Where(call.database).add(runs.UNFINISHED).among("run_id", [str(each) for each in asked.run_ids or ()])
    found.equal(
        thread_id=asked.thread_id and str(asked.thread_id), status=None if asked.status == "all" else asked.status
    )
    chosen: dict[str, list[str]] = {}
    for run in await call.database.all(f"SELECT thread_id, run_id FROM runs WHERE {found}", found.parameters):
        chosen.setdefault(run["thread_id"], []).append(run["run_id"])
    cancelled = 0
    for thread_id, run_ids in chosen.items():
        try:
            filter = await call.thread_filter("update", thread_id, action=action, metadata={})
            cancelled += await stopping.cancel(call.server, thread_id, filter, run_ids, action, None)
        except Refusal:
            continue  # another user's
    if not cancelled:
        raise Refusal(404, "No unfinished run was found to cancel")
    return no_content()
