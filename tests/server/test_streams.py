"""Streams: each mode, leaving and rejoining, and RemoteGraph."""

import json
import socket

import pytest
from langgraph.pregel.remote import RemoteGraph
from langgraph.types import Command

from tests.support.served import until

ASKED = {"messages": ["cat"]}


@pytest.fixture
def stream(client, thread):
    def parts(graph, given, mode, **options):
        opening, *rest = client.runs.stream(thread, graph, input=given, stream_mode=mode, **options)
        assert (opening.event, opening.data["attempt"]) == ("metadata", 1)
        return [(part.event, part.data) for part in rest]

    return parts


def logs(parts):
    return [part.data["step"]["log"][0] for part in parts if part.event == "updates"]


def test_the_bytes_of_a_stream(http, thread):
    body = {"assistant_id": "upper", "input": {"text": "é\n"}, "stream_mode": ["custom", "updates"]}
    response = http.post(f"/threads/{thread}/runs/stream", json=body)
    blocks = [block for block in response.text.removesuffix("\n\n").split("\n\n") if not block.startswith(":")]
    frames = [dict(line.split(": ", 1) for line in block.split("\n")) for block in blocks]
    assert [frame["event"] for frame in frames] == ["metadata", "custom", "updates", "updates"]
    assert frames[-1]["data"] == '{"shout":{"text":"É\\n","log":["shout"]}}'
    assert [int(frame["id"]) - int(frames[0]["id"]) for frame in frames] == [0, 1, 2, 3]
    run = f"/threads/{thread}/runs/{json.loads(frames[0]['data'])['run_id']}"
    assert [response.headers[name] for name in ("content-location", "location")] == [run, f"{run}/stream"]
    assert [response.headers[name] for name in ("cache-control", "x-accel-buffering")] == ["no-store", "no"]
    assert http.get(run).json()["status"] == "success"


def test_tokens_as_tuples(stream):
    messages = [
        (data[0]["type"], data[0]["content"], data[1]["langgraph_node"])
        for _, data in stream("chat", ASKED, "messages-tuple")
    ]
    tokens = [("AIMessageChunk", token, "reply") for token in ("It", " ", "weighs", " ", "3")]
    assert messages == [("ai", "", "plan"), ("tool", "3", "tools"), *tokens]


def test_tokens_as_a_growing_message(stream):
    parts = stream("chat", ASKED, "messages")
    assert [event.partition("/")[2] for event, _ in parts[:6]] == ["metadata", "complete"] * 2 + ["metadata", "partial"]
    assert [data[0]["content"] for _, data in parts[5:]] == ["It", "It ", "It weighs", "It weighs ", "It weighs 3"]


def test_events_beside_another_mode(stream):
    parts = stream("chat", ASKED, ["events", "updates"])
    assert [list(data) for event, data in parts if event == "updates"] == [["plan"], ["tools"], ["reply"]]
    events = [(data["event"], data["name"]) for event, data in parts if event == "events"]
    assert (events[0], events[-1]) == (("on_chain_start", "chat"), ("on_chain_end", "chat"))
    assert ("on_tool_end", "weigh") in events


def test_tool_events(stream):
    (_, start), (_, end) = stream("chat", ASKED, "tools")
    assert start == {"event": "on_tool_start", "toolCallId": "call", "name": "weigh", "input": {"word": "cat"}}
    assert (end["event"], end["name"], end["output"]["content"]) == ("on_tool_end", "weigh", "3")


def test_tasks_checkpoints_and_debug(stream, thread):
    parts = stream("upper", {"text": "a"}, ["tasks", "checkpoints", "debug"])
    assert [data["name"] for event, data in parts if event == "tasks"] == ["check", "check", "shout", "shout"]
    saved = [data for event, data in parts if event == "checkpoints"]
    assert [data["next"] for data in saved] == [["__start__"], ["check"], ["shout"], []]
    assert saved[1]["parent_config"] == saved[0]["config"] and saved[0]["config"]["configurable"]["thread_id"] == thread
    debugged = [data["payload"] for event, data in parts if event == "debug" and data["type"] == "checkpoint"]
    places = [(data.pop("parent_checkpoint"), data.pop("checkpoint")) for data in debugged]
    assert debugged == saved and places[1] == tuple(data["config"]["configurable"] for data in saved[:2])


def test_a_subgraphs_events_name_it(stream):
    (inside, pause), (outside, same) = stream("outer", {"text": "a"}, "updates", stream_subgraphs=True)
    assert (inside.partition(":")[0], outside, pause) == ("updates|inner", "updates", same)
    assert pause["__interrupt__"][0]["value"] == "sure?"


def test_a_failure_is_the_last_event(stream):
    assert stream("upper", {"text": "bad"}, "custom") == [
        ("custom", "checking"),
        ("error", {"error": "ValueError", "message": "bad text"}),
    ]


@pytest.mark.parametrize(("choice", "status"), [(None, "success"), ("cancel", "interrupted")])
def test_leaving_a_stream(client, thread, gate, choice, status):
    given = {"text": "a", "left": 3, "gate": str(gate)}
    parts = client.runs.stream(thread, "steps", input=given, on_disconnect=choice)
    run = next(parts).data["run_id"]
    parts.close()
    if choice is None:
        gate.touch()
    client.runs.join(thread, run)
    assert client.runs.get(thread, run)["status"] == status


def test_rejoining(client, thread, hold, gate):
    run = hold(client, thread, stream_mode=["updates", "values"], stream_resumable=True)
    live = client.runs.join_stream(thread, run, last_event_id="-1")
    seen = [next(live) for _ in range(4)]
    gate.touch()
    seen += live
    assert logs(seen) == ["a3", "a2", "a1"]
    assert list(client.runs.join_stream(thread, run, last_event_id="-1")) == seen
    assert list(client.runs.join_stream(thread, run, last_event_id=seen[2].id)) == seen[3:]
    assert list(client.runs.join_stream(thread, run, last_event_id=seen[-1].id)) == []
    assert list(client.runs.join_stream(thread, run)) == []
    only = client.runs.join_stream(thread, run, last_event_id="-1", stream_mode="updates")
    assert [part.event for part in only] == ["metadata", "updates", "updates", "updates"]
    (notice,) = client.runs.join_stream(thread, run, last_event_id="9" * 18)
    assert (notice.event, notice.data) == ("gap", {"reason": "unknown_id"})


def test_joining_with_no_id_gives_what_follows(client, http, thread, hold, gate):
    run = hold(client, thread, stream_mode="updates", stream_resumable=True)
    early = client.runs.join_stream(thread, run, last_event_id="-1")
    assert logs([next(early), next(early)]) == ["a3"]
    early.close()
    with http.stream("GET", f"/threads/{thread}/runs/{run}/stream") as joined:
        gate.touch()
        text = joined.read().decode()
    assert [step in text for step in ("a3", "a2", "a1", "gap")] == [False, True, True, False]


def test_a_thread_stream_follows_runs_and_edits_until_the_thread_is_deleted(client, http, thread):
    with http.stream("GET", f"/threads/{thread}/stream?stream_modes=lifecycle,state_update") as followed:
        lines = (json.loads(line[6:]) for line in followed.iter_lines() if line.startswith("data: "))
        for _ in range(2):
            run = client.runs.create(thread, "upper", input={"text": "a"})["run_id"]
            assert [next(lines), next(lines)] == [{"run_id": run, "attempt": 1}, {"run_id": run, "status": "run_done"}]
        client.threads.update_state(thread, {"text": "edited"})
        assert next(lines)["state"]["values"]["text"] == "edited"
        client.threads.delete(thread)
        assert list(lines) == []


@pytest.mark.slow
def test_a_reader_that_stalls_holds_up_nothing_and_is_told_what_it_lost(server, client, thread):
    body = json.dumps({"assistant_id": "trick", "input": {"do": "flood", "given": 1500}, "stream_mode": "custom"})
    head = f"POST /threads/{thread}/runs/stream HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n"
    with socket.create_connection(("127.0.0.1", server.http.base_url.port), timeout=60) as stalled:
        stalled.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
        until(lambda: client.runs.list(thread, status="success"))
        received = stalled.makefile("rb").read()
    assert b"event: gap" in received and b"data: [1499," in received and received.count(b"event: custom") < 1500


@pytest.mark.slow
def test_a_silent_run_sends_heartbeats(client, http, thread, hold):
    run = f"/threads/{thread}/runs/{hold(client, thread)}"
    with http.stream("GET", f"{run}/stream") as events, http.stream("GET", f"{run}/join") as result:
        assert ": heartbeat" in events.iter_lines() and next(result.iter_bytes()).isspace()


def test_remote_graph(server, thread):
    remote, config = RemoteGraph("outer", url=server.url, api_key=None), {"configurable": {"thread_id": thread}}
    assert remote.invoke({"text": "a"}, config)["__interrupt__"][0]["value"] == "sure?"
    assert remote.get_state(config, subgraphs=True).tasks[0].state.next == ("confirm",)
    assert remote.invoke(Command(resume="b"), config)["text"] == "AB"
    remote.update_state(config, {"text": "edited"})
    newest, *earlier = remote.get_state_history(config)
    assert newest.values["text"] == "edited" and list(remote.get_state_history(config, before=newest.config)) == earlier
    assert "inner:confirm" in remote.get_graph(xray=True).nodes
