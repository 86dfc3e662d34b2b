"""Auth, and what keeps one user from another's data."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest
from langgraph_sdk import errors

from tests.server.routes import routes_left_out

RUN = {"assistant_id": "upper", "input": {}}
CRON = {**RUN, "schedule": "0 0 1 1 *"}


@pytest.fixture
def owned(server, unique):
    """A user with one of each thing, and "private" in all of them."""
    owner = server.connect(unique)
    thread = owner.threads.create(metadata={"title": "private"})["thread_id"]
    run = owner.runs.create(thread, "upper", input={"text": "private"}, stream_resumable=True)["run_id"]
    owner.runs.join(thread, run)
    waiting = owner.runs.create(thread, "upper", input={"text": "private"}, after_seconds=3600)["run_id"]
    assistant = owner.assistants.create("by_config", context={"word": "private"})["assistant_id"]
    given = {"schedule": "0 0 1 1 *", "input": {"text": "private"}}
    crons = [owner.crons.create_for_thread(thread, "upper", **given), owner.crons.create("upper", **given)]
    owner.store.put_item(["diary"], "key", {"text": "private"})

    def everything():
        lists = owner.threads.search(), owner.runs.list(thread), owner.assistants.search(), owner.crons.search()
        return lists, owner.threads.get_history(thread), owner.store.search_items([])

    place = owner.threads.get_state(thread)["checkpoint"]
    return SimpleNamespace(**locals())


def test_no_route_reaches_another_users_things(http, owned, unique):
    T, A = f"/threads/{owned.thread}", f"/assistants/{owned.assistant}"
    refused = [
        *[
            ("GET", T + path, None)
            for path in ("", "/state", "/history", "/runs", "/stream", f"/state/{owned.place['checkpoint_id']}")
        ],
        *[("POST", T + path, {}) for path in ("/state", "/state/checkpoint", "/history", "/copy")],
        *[
            ("POST", f"{T}/runs{path}", {**RUN, "if_not_exists": "create", "multitask_strategy": "rollback"})
            for path in ("", "/wait", "/stream")
        ],
        *[("GET", f"{T}/runs/{owned.run}{path}", None) for path in ("", "/join", "/stream")],
        *[("GET", f"/runs/{owned.run}{path}", None) for path in ("/join", "/stream")],
        *[("DELETE", path, None) for path in (T, f"{T}/runs/{owned.run}")],
        *[("PATCH", path, {"metadata": {"a": 1}}) for path in (T, A)],
        ("POST", f"{T}/runs/{owned.waiting}/cancel", None),
        ("POST", "/runs/cancel", {"thread_id": owned.thread, "run_ids": [owned.waiting]}),
        ("POST", "/runs/cancel", {"status": "all"}),
        ("POST", "/runs/batch", [{**RUN, "thread_id": owned.thread}]),
        ("POST", "/threads", {"thread_id": owned.thread, "if_exists": "do_nothing"}),
        ("POST", f"{T}/runs/crons", CRON),
        *[
            (method, f"/runs/crons/{cron['cron_id']}", {})
            for cron in owned.crons
            for method in ("GET", "PATCH", "DELETE")
        ],
        *[("GET", A + path, None) for path in ("", "/graph", "/schemas", "/subgraphs", "/subgraphs/a")],
        ("POST", f"{A}/versions", {}),
        ("POST", f"{A}/latest", {"version": 1}),
        ("POST", "/assistants", {"graph_id": "upper", "assistant_id": owned.assistant, "if_exists": "do_nothing"}),
        *[("POST", path, {**CRON, "assistant_id": owned.assistant}) for path in ("/runs/wait", "/runs/crons")],
        *[("POST", path, {**RUN, "assistant_id": owned.assistant}) for path in ("/runs", "/runs/stream")],
        ("DELETE", A, None),
    ]
    assert all(route.endswith(("/search", "/count")) or "/store/" in route for route in routes_left_out(refused))
    # This name begins the owner's, which a prefix search must not mind.
    headers, before = {"Authorization": f"Bearer {unique[:-1]}.x", "Last-Event-ID": "-1"}, owned.everything()
    for method, path, body in refused:
        response = http.request(method, path, json=body, headers=headers)
        assert response.status_code in ((403,) if (method, path) == ("DELETE", A) else (404, 409)), (method, path)
        assert "private" not in response.text.lower(), (method, path)
    for kind in "threads", "assistants", "runs/crons":
        claim = {"metadata": {"owner": unique}}
        assert [http.post(f"/{kind}/{how}", json=claim, headers=headers).json() for how in ("search", "count")] == [
            [],
            0,
        ]
    assert http.post("/store/items/search", headers=headers).json() == {"items": []}
    assert http.post("/store/namespaces", headers=headers).json() == {"namespaces": []}
    assert http.get("/store/items?namespace=diary&key=key", headers=headers).json() is None
    assert owned.everything() == before and [len(found) for found in before[0]] == [1, 2, 1, 2]


def test_a_users_own_thread_is_no_way_into_anothers(server, http, owned, unique):
    other = server.connect(f"other{unique}")
    thread = other.threads.create()["thread_id"]
    claims = {"thread_id": owned.thread, "langgraph_auth_user_id": unique, "__pregel_checkpointer": None}
    for options in {"config": {"configurable": claims}}, {"config": claims}, {"context": claims}, {"metadata": claims}:
        seen = other.runs.wait(thread, "probe", input={}, **options)
        assert (seen["keys"]["thread_id"], seen["metadata"]["thread_id"]) == (thread, thread)
        assert seen["keys"]["langgraph_auth_user_id"] == f"other{unique}"
    latest = {**owned.place, "checkpoint_id": None}
    answers = [
        other.threads.get_state(thread, latest),
        other.threads.get_history(thread, checkpoint=latest, before=owned.place),
        other.runs.wait(thread, "upper", input={}, checkpoint=latest),
    ]
    assert "private" not in str(answers).lower()
    for call in other.runs.get, other.runs.join, other.runs.cancel, other.runs.delete:
        with pytest.raises(Exception, match="not found|404"):
            call(thread, owned.waiting)


def test_a_stream_does_not_follow_an_id_to_its_next_owner(server, http, unique):
    first, second = server.connect(unique), server.connect(f"other{unique}")
    thread = first.threads.create()["thread_id"]
    with http.stream("GET", f"/threads/{thread}/stream", headers={"Authorization": f"Bearer {unique}.x"}) as followed:
        server.connect().threads.update(thread, metadata={"owner": f"other{unique}"})
        second.runs.wait(thread, "upper", input={"text": "private"})
        assert b"private" not in followed.read()


def test_runs_are_listed_only_for_one_who_may_read_their_thread(server, owned):
    other = server.connect("narrow")
    assert other.threads.search() == []
    with pytest.raises(errors.NotFoundError):
        other.runs.list(owned.thread)


def test_a_filter_for_the_store_is_warned_of(server):
    server.connect("reader").store.get_item(["a"], "key")
    assert "a filter for the store, which has no effect" in server.output()


def test_a_filter_may_ask_for_a_member_of_a_list(server, client, unique):
    reader = server.connect(f"reader{unique}")
    shared = client.threads.create(metadata={"readers": ["a", f"reader{unique}"]})
    client.threads.create(metadata={"readers": [f"reader{unique}x"]})
    assert reader.threads.search() == [shared]
    with pytest.raises(errors.PermissionDeniedError):
        reader.threads.delete(shared["thread_id"])


def test_the_most_specific_handler_decides(server, unique):
    user = server.connect(unique)
    with pytest.raises(errors.PermissionDeniedError, match="ask the admin"):
        user.assistants.delete(user.assistants.create("upper")["assistant_id"])


def test_a_graphs_own_assistant_is_there_for_all_and_belongs_to_none(server, unique):
    user = server.connect(unique)
    default = user.assistants.get("upper")["assistant_id"]
    with pytest.raises(errors.NotFoundError):
        user.assistants.update(default, name="mine")
    with pytest.raises(errors.ConflictError):
        user.assistants.create("probe", assistant_id=default)


def test_a_bad_token_gets_401(server, http):
    expired = http.post("/threads", headers={"Authorization": "Bearer a.expired"})
    assert (expired.status_code, expired.json(), expired.headers["www-authenticate"]) == (
        401,
        {"detail": "expired"},
        "Bearer",
    )
    assert http.post("/threads", headers={"Authorization": "garbled"}).status_code == 401  # the handler itself fails
    assert [http.get(path, headers={"Authorization": "garbled"}).status_code for path in ("/ok", "/about")] == [
        200,
        200,
    ]
    assert http.post("/noauth/threads/search", headers={"Authorization": "garbled"}).status_code == 404


def test_secrets_are_neither_shown_nor_kept(server, unique):
    user = server.connect(unique)
    thread = user.threads.create()["thread_id"]
    options = {"stream_mode": ["checkpoints", "debug"], "stream_resumable": True, "headers": {"X-Api-Key": "s3cret"}}
    parts = list(user.runs.stream(thread, "probe", input={}, **options))
    shown = json.dumps([parts, user.runs.list(thread), user.threads.get(thread), user.threads.get_history(thread)])
    assert "customers" in shown and "s3cret" not in shown and "for the graph alone" not in shown
    assert "s3cret" not in server.output()
    for file in Path(server.database).parent.glob("server.db*"):
        assert b"s3cret" not in file.read_bytes() and file.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("origin", "is_allowed"),
    [
        *[(origin, True) for origin in ("http://localhost:5173", "http://[::1]:3000", "https://shop.example")],
        *[(origin, False) for origin in ("null", "http://shop.example", "http://localhost.shop.example", "http://[")],
    ],
)
def test_only_a_known_page_may_call(client, http, unique, origin, is_allowed):
    response = http.post("/threads", content=json.dumps({"metadata": {"tag": unique}}), headers={"Origin": origin})
    assert (response.status_code, client.threads.count(metadata={"tag": unique})) == (
        (200, 1) if is_allowed else (403, 0)
    )
    assert response.headers.get("access-control-allow-origin") == (origin if is_allowed else None)
    assert ("content-location" in response.headers.get("access-control-expose-headers", "")) == is_allowed


def test_a_preflight_needs_no_token(http):
    asked = {"Access-Control-Request-Method": "PATCH", "Access-Control-Request-Headers": "authorization"}
    response = http.options("/threads", headers={"Origin": "https://shop.example", "Authorization": "garbled", **asked})
    assert (response.status_code, response.headers["access-control-allow-headers"]) == (200, "authorization")


def test_on_loopback_only_a_loopback_host_is_answered(http):
    hosts = ("localhost:1", "[::1]", "shop.example", "127.0.0.1.shop.example", "a@localhost")
    assert [http.get("/about", headers={"Host": host}).status_code for host in hosts] == [200, 200, 400, 400, 400]
