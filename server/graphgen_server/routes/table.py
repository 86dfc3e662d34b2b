"""Which handler serves which path."""

from functools import partial

from starlette.responses import Response
from starlette.routing import Route

from graphgen_server import __version__
from graphgen_server.errors import Refusal
from graphgen_server.routes import assistants, crons, runs, states, store, streams, threads
from graphgen_server.routes.call import Call, Endpoint, Handler, answer
from graphgen_server.server import Server

T, A, C = "/threads/{thread_id}", "/assistants/{assistant_id}", "/runs/crons/{cron_id}"
R = T + "/runs/{run_id}"
_stream, _wait = partial(runs.create_and_follow, streams=True), partial(runs.create_and_follow, streams=False)


async def ok(call: Call) -> Response:
    if call.server.executor.is_draining:
        raise Refusal(503, "The server is shutting down")
    if call.query("check_db", bool, False):
        await call.database.all("SELECT 1")
    return answer({"ok": True})


async def info(call: Call) -> Response:
    http = call.server.project.served.http
    flags = {"assistants": not http.disable_assistants, "crons": not http.disable_runs, "langsmith": False}
    return answer({"server": "graphgen", "version": __version__, "flags": flags, "host": {"kind": "self-hosted"}})


# By the name in `http.disable_*`. They are tried in order, so those of a chat page come first.
_GROUPS: dict[str, list[tuple[str, str, Handler]]] = {
    "threads": [
        ("POST", "/threads", threads.create),
        ("GET", f"{T}/state", states.get),
        ("GET POST", f"{T}/history", states.history),
        ("POST", "/threads/search", threads.search),
        ("POST", "/threads/count", threads.count),
        ("GET", T, threads.get),
        ("PATCH", T, threads.update),
        ("DELETE", T, threads.delete),
        ("POST", f"{T}/copy", threads.copy),
        ("POST", f"{T}/state", states.edit),
        ("POST", f"{T}/state/checkpoint", states.get_at),
        ("GET", T + "/state/{checkpoint_id}", states.get),
        ("GET", f"{T}/stream", streams.follow_thread),
    ],
    "runs": [
        ("POST", f"{T}/runs/stream", _stream),
        ("POST", f"{T}/runs/wait", _wait),
        ("POST", f"{T}/runs", runs.create),
        ("POST", f"{T}/runs/crons", crons.create),
        ("POST", "/runs/stream", _stream),
        ("POST", "/runs/wait", _wait),
        ("POST", "/runs", runs.create),
        ("POST", "/runs/crons", crons.create),
        ("GET", R, runs.get),
        ("GET", f"{R}/stream", streams.join_stream),
        ("GET", f"{R}/join", streams.join),
        ("POST", f"{R}/cancel", runs.cancel),
        ("DELETE", R, runs.delete),
        ("GET", f"{T}/runs", runs.search),
        ("POST", "/runs/batch", runs.create_batch),
        ("POST", "/runs/cancel", runs.cancel_many),
        ("POST", "/runs/crons/search", crons.search),
        ("POST", "/runs/crons/count", crons.count),
        ("GET", C, crons.get),
        ("PATCH", C, crons.update),
        ("DELETE", C, crons.delete),
        ("GET", "/runs/{run_id}/stream", streams.join_stream),
        ("GET", "/runs/{run_id}/join", streams.join),
    ],
    "assistants": [
        ("POST", "/assistants", assistants.create),
        ("POST", "/assistants/search", assistants.search),
        ("POST", "/assistants/count", assistants.count),
        ("GET", A, assistants.get),
        ("PATCH", A, assistants.update),
        ("DELETE", A, assistants.delete),
        ("POST", f"{A}/versions", assistants.versions),
        ("POST", f"{A}/latest", assistants.set_latest),
        ("GET", f"{A}/graph", assistants.drawing),
        ("GET", f"{A}/schemas", assistants.schemas),
        ("GET", f"{A}/subgraphs", assistants.subgraphs),
        ("GET", A + "/subgraphs/{namespace}", assistants.subgraphs),
    ],
    "store": [
        ("PUT", "/store/items", store.put),
        ("GET", "/store/items", store.get),
        ("DELETE", "/store/items", store.delete),
        ("POST", "/store/items/search", store.search),
        ("POST", "/store/namespaces", store.namespaces),
    ],
    "meta": [("GET", "/info", info), ("GET", "/", ok)],
    "health": [("GET", "/ok", ok)],
}


def api_routes(server: Server) -> list[Route]:
    return [
        Route(path, Endpoint(server, handler, handler in (ok, info)), methods=methods.split(), include_in_schema=False)
        for group, entries in _GROUPS.items()
        if not getattr(server.project.served.http, f"disable_{group}", False)
        for methods, path, handler in entries
    ]
