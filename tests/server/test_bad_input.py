"""Bad input gets a 4xx that names the cause."""

import copy
import json
import os
import random
import uuid

import pytest

from tests.server.routes import routes_left_out

RUN = {"assistant_id": "upper", "input": {}}


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/runs", b"{", 422, "not valid JSON"),
        ("/runs", b"\xff", 422, "not valid JSON"),
        ("/runs", b"[]", 422, "JSON object"),
        ("/runs", b'{"input": ' + b"[" * 101 + b"]" * 101 + b"}", 422, "100 levels"),
        ("/runs", {}, 422, "assistant_id"),
        ("/runs", {"assistant_id": "uper"}, 422, "upper"),
        ("/runs", {"assistant_id": "0" * 32}, 404, "Assistant"),
        ("/runs", {**RUN, "stream_mode": ["lifecycle"]}, 422, "stream_mode"),
        ("/runs", {**RUN, "config": {"recursion_limit": "9"}}, 422, "recursion_limit"),
        ("/runs", {**RUN, "command": {"resumed": 1}}, 422, "resumed"),
        ("/runs", {**RUN, "context": {"a": 1}, "config": {"configurable": {"b": 1}}}, 400, "not both"),
        ("/runs", {**RUN, "feedback_keys": ["a"]}, 422, "feedback_keys"),
        ("/runs", {**RUN, "webhook": "mailto:a"}, 422, "https://"),
        ("/threads", {"ttl": {"ttl": 5}}, 422, "ttl"),
        ("/threads/nope/history", {}, 422, "UUID"),
        ("/threads/search", {"limit": 1001}, 422, "limit"),
        ("/threads/search", {"sort_by": "state"}, 422, "sort_by"),
        ("/threads/search", {"select": ["holder"]}, 422, "holder"),
        ("/assistants", {"graph_id": "nope"}, 404, "nope"),
        ("/store/items/search", {"namespace_prefix": ["a.b"]}, 422, "a.b"),
        ("/store/items/search", {"filter": {"a": {"$near": 1}}}, 422, "$near"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_the_cause_is_named(http, path, body, status, cause):
    response = http.post(path, content=body if isinstance(body, bytes) else json.dumps(body))
    assert response.status_code == status and cause in response.json()["detail"]


def test_the_deepest_body_that_is_taken_is_served(client, thread):
    nested = json.loads("[" * 98 + "]" * 98)
    assert client.runs.wait(thread, "trick", input={"do": "nothing", "given": nested})["given"] == nested
    assert client.threads.get_history(thread)[0]["values"]["given"] == nested


def test_a_field_that_has_no_effect_is_logged(server, http, unique):
    assert http.post("/threads/count", json={unique: 1}).is_success
    assert unique in server.output()
    body = {**RUN, "input": {"text": "a"}, "command": {"update": {"text": "b"}, "goto": "shout", f"x{unique}": 1}}
    assert http.post("/runs/wait", json=body).json()["text"] == "B"
    assert f"x{unique}" in server.output() and "its input has no effect" in server.output()


@pytest.mark.parametrize("path", ["/threads", "/hook"])
def test_a_body_over_the_limit_gets_413(http, path):
    assert http.post(path, content=iter([b" " * 2**20] * 26)).status_code == 413
    assert http.post(path, content=b" " * (25 * 2**20 + 1)).status_code == 413


TEXTS = [
    "",
    "\0",
    "\n",
    "*",
    "-1",
    "a.b",
    "a|b:c",
    "%s?'\"\\",
    "$eq",
    "__start__",
    "check",
    "é😀",
    "x" * 5000,
    "0" * 32,
]
ODD = [None, True, 0, -1, 1.5, 2**31, 2**63, 10**30, 1e308, [], {}, [[]], [None], {"": None}, *TEXTS]
KEYS = [*TEXTS, "configurable", "checkpoint_id", "checkpoint_ns", "checkpoint_map", "metadata", "step", "source", "$gt"]


def valid_requests(thread, run, assistant, cron, place):
    """One of each route, with every field. No webhook: its mutations could name any host."""
    T, A, tags = f"/threads/{thread}", f"/assistants/{assistant}", {"a": "b", "n": [1]}
    config = {"configurable": tags, "tags": ["t"], "recursion_limit": 9, "metadata": tags}
    asked = {
        **{"assistant_id": "upper", "input": {"text": "a"}, "config": config, "metadata": tags, "durability": "sync"},
        **{"stream_mode": ["values", "debug"], "interrupt_before": ["shout"], "interrupt_after": "*"},
        **{"multitask_strategy": "enqueue", "stream_resumable": True, "stream_subgraphs": True},
    }
    command = {"resume": "a", "update": {"text": "a"}, "goto": [{"node": "shout", "input": {}}, "check"]}
    paged = {
        "metadata": tags,
        "limit": 5,
        "offset": 0,
        "sort_by": "created_at",
        "sort_order": "asc",
        "select": ["metadata"],
    }
    schedule = {"schedule": "0 0 1 1 *", "timezone": "UTC", "end_time": "2999-01-01T00:00:00Z", "enabled": False}
    item = {"namespace": ["fuzz", "a"], "key": "k"}
    updates = [{"updates": [{"values": {"text": "a"}, "as_node": "check", "command": None}]}]
    return [
        ("POST", "/threads", {"thread_id": None, "metadata": {"graph_id": "upper"}, "supersteps": updates}),
        ("POST", "/threads/search", {**paged, "ids": [thread], "values": tags, "extract": {"a": "values.log[0]"}}),
        ("POST", "/threads/count", {"metadata": tags, "status": "idle"}),
        ("PATCH", T, {"metadata": {"graph_id": "upper", "assistant_id": "a"}}),
        ("GET", T, {}),
        ("POST", f"{T}/copy", {}),
        ("GET", f"{T}/state/{place['checkpoint_id']}", {"subgraphs": True, "select": "values"}),
        ("POST", f"{T}/state", {"values": {"text": "a", "log": ["a"]}, "as_node": "check", "checkpoint": place}),
        ("POST", f"{T}/state/checkpoint", {"checkpoint": {**place, "checkpoint_map": {}}, "subgraphs": True}),
        (
            "POST",
            f"{T}/history",
            {"limit": 2, "before": {"configurable": place}, "metadata": tags, "checkpoint": place},
        ),
        ("GET", f"{T}/history", {"limit": 2, "before": place["checkpoint_id"]}),
        ("POST", f"{T}/runs/wait", {**asked, "checkpoint": place}),
        ("POST", f"{T}/runs/stream", {"assistant_id": assistant, "command": command, "context": tags}),
        ("POST", "/runs/wait", {**asked, "on_completion": "keep"}),
        ("POST", "/runs/batch", [{**asked, "after_seconds": 3600}]),
        ("GET", f"{T}/runs", {"limit": 1, "offset": 0, "status": "success", "select": "kwargs"}),
        ("GET", f"{T}/runs/{run}/stream", {"stream_mode": "values", "cancel_on_disconnect": False}),
        ("POST", f"{T}/runs/{run}/cancel", {}),
        ("POST", "/runs/cancel", {"thread_id": thread, "run_ids": [run], "status": "pending"}),
        (
            "POST",
            "/assistants",
            {"graph_id": "probe", "config": config, "name": "a", "description": "a", "metadata": tags},
        ),
        ("PATCH", A, {"context": tags, "name": "a", "metadata": tags}),
        ("POST", "/assistants/search", {**paged, "name": "a", "graph_id": "upper"}),
        ("POST", f"{A}/versions", {"metadata": tags, "limit": 1}),
        ("POST", f"{A}/latest", {"version": 1}),
        ("GET", f"{A}/graph", {"xray": 1}),
        ("GET", f"{A}/subgraphs/inner", {"recurse": True}),
        ("POST", f"{T}/runs/crons", {**asked, **schedule}),
        ("PATCH", f"/runs/crons/{cron}", {**schedule, "context": tags, "metadata": tags}),
        ("POST", "/runs/crons/search", {**paged, "assistant_id": "upper", "thread_id": thread, "enabled": False}),
        ("PUT", "/store/items", {**item, "value": {"text": "cat", **tags}, "index": ["text", "n[*]"], "ttl": 5}),
        ("GET", "/store/items", {"namespace": "fuzz.a", "key": "k", "refresh_ttl": True}),
        ("DELETE", "/store/items", item),
        (
            "POST",
            "/store/items/search",
            {"namespace_prefix": ["fuzz"], "filter": {"a": {"$gt": 1}, "b": 1}, "query": "a"},
        ),
        ("POST", "/store/namespaces", {"prefix": ["fuzz"], "suffix": ["*"], "max_depth": 2, "limit": 1, "offset": 0}),
        *[("POST", path, {**asked, "after_seconds": 3600}) for path in ("/runs", f"{T}/runs")],
        ("POST", "/runs/stream", asked),
        ("POST", "/runs/crons", {**asked, **schedule, "on_run_completed": "keep"}),
        *[("POST", f"/{kind}/count", {"metadata": tags}) for kind in ("assistants", "runs/crons")],
        *[("GET", path, {"subgraphs": True, "recurse": True}) for path in (f"{T}/state", f"{A}/subgraphs")],
        *[("GET", path, {}) for path in (A, f"{A}/schemas", f"{T}/runs/{run}", f"/runs/crons/{cron}")],
        *[
            ("GET", path, {"cancel_on_disconnect": False})
            for path in (f"{T}/runs/{run}/join", f"/runs/{run}/join", f"/runs/{run}/stream")
        ],
        *[("DELETE", path, {}) for path in (f"/runs/crons/{cron}", f"{T}/runs/{run}", A)],
        ("DELETE", T, {}),
        ("GET", f"{T}/stream", {"stream_mode": "lifecycle"}),  # of a thread that has gone, or it would never end
    ]


def test_every_route_has_a_valid_request():
    assert routes_left_out(valid_requests(*"abcd", {"checkpoint_id": "e"})) == set()


def odd(rng):
    return rng.choice([rng.choice(ODD)] * 4 + [[rng.choice(ODD)], {rng.choice(KEYS): rng.choice(ODD)}])


def mutated(value, rng):
    if not (value and isinstance(value, dict | list)) or rng.random() < 0.1:
        return rng.choice(TEXTS) if isinstance(value, str) and rng.random() < 0.6 else odd(rng)
    value = copy.copy(value)
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if (roll := rng.random()) < 0.1:
        del value[key]
    elif roll < 0.3 and isinstance(value, dict):
        value[rng.choice(KEYS)] = odd(rng)
    else:
        value[key] = mutated(value[key], rng)
    return value


@pytest.mark.parametrize(("seed", "rounds"), [(0, 6), pytest.param(1, 25, marks=pytest.mark.slow)])
def test_no_mutation_of_a_valid_request_gets_a_500(server, http, seed, rounds):
    rng, name = random.Random(int(os.environ.get("GRAPHGEN_SEED", seed))), uuid.uuid4().hex
    user, statuses = server.connect(name), set()
    for round in range(rounds):
        thread = user.threads.create()["thread_id"]
        run = user.runs.create(thread, "upper", input={"text": "a"}, stream_resumable=True)["run_id"]
        user.runs.join(thread, run)
        assistant = user.assistants.create("upper")["assistant_id"]
        cron = user.crons.create("upper", schedule="0 0 1 1 *")["cron_id"]
        for method, path, body in valid_requests(
            thread, run, assistant, cron, user.threads.get_state(thread)["checkpoint"]
        ):
            for _ in range(round and rng.randint(1, 2)):
                body = mutated(body, rng)
            if round and rng.random() < 0.05 and path != f"/threads/{thread}":
                path = f"{path.rpartition('/')[0]}/{rng.choice(['%00', '%ff', 'a%2Fb', '%F0%9F%98%80'])}"
            query = {key: str(value) for key, value in body.items()} if isinstance(body, dict) else None
            headers = {"Authorization": f"Bearer {name}.x", "Last-Event-ID": rng.choice(["-1", "7", "9" * 19, "x"])}
            response = http.request(
                method, path, headers=headers, **{"params": query} if method == "GET" else {"json": body}
            )
            statuses.add(response.status_code)
            problem = method, path, body, response.text[:500]
            assert response.status_code < 500 and "Traceback" not in response.text, problem
            assert response.is_success or response.json()["detail"], problem
            is_refused_anyway = "cancel" in path or path in (f"/assistants/{assistant}", f"/threads/{thread}/stream")
            assert round or response.is_success or is_refused_anyway, problem  # the first round changes nothing
    assert {200, 204, 404, 422} <= statuses
