"""`RemoteGraph` sends what LangGraph's sends, and makes the same of the answers. The server is a mock transport."""

import asyncio
import json
import operator
from importlib import import_module
from typing import Annotated, TypedDict

import httpx
import pytest
from langgraph_sdk.client import LangGraphClient, SyncLangGraphClient

from tests.support.chat import OURS, loopback_server, on_both

THREAD = {"configurable": {"thread_id": "t"}}
PAUSE = {"value": "Go on?", "id": "a" * 32}
STEPS = [
    ("metadata", {"run_id": "r"}),
    ("values", {"log": []}),
    ("custom", "working"),
    ("messages", [{"type": "AIMessageChunk", "content": "hi"}, {"langgraph_node": "far"}]),
    ("updates|inner:1", {"deep": {"log": ["deep"]}}),
    ("updates", {"far": {"log": ["far"]}}),
    ("values", {"log": ["far"]}),
]
ENDINGS = {
    "done": [],
    "pause": [("updates", {"__interrupt__": [PAUSE]}), ("values", {"log": ["far"], "__interrupt__": [PAUSE]})],
    "error": [("error", {"error": "ValueError", "message": "no"})],
    "parent": [("command", {"graph": "__parent__", "goto": "other", "update": {"log": ["handed over"]}})],
}
CHECKPOINT = {"thread_id": "t", "checkpoint_ns": "", "checkpoint_id": "2"}
FINISHED = {"values": {"log": []}, "next": None, "tasks": [], "metadata": {"step": 1}, "created_at": "then"}
FINISHED |= {"checkpoint": CHECKPOINT, "parent_checkpoint": None}
TASK = {"id": "1", "name": "far", "error": None, "interrupts": [], "state": None, "checkpoint": None}
TASKS = [{**TASK, "interrupts": [PAUSE], "checkpoint": CHECKPOINT}, {**TASK, "error": "no", "state": FINISHED}]
WAITING = {**FINISHED, "next": ["far"], "tasks": TASKS, "parent_checkpoint": {**CHECKPOINT, "checkpoint_id": "1"}}
DRAWING = {
    "nodes": [{"id": "__start__", "data": "in"}, {"id": "far", "data": {"name": "Far"}}, {"id": "__end__"}],
    "edges": [{"source": "__start__", "target": "far"}, {"source": "far", "target": "__end__", "conditional": True}],
}
ANSWERS = {"checkpoint": WAITING, "history": [WAITING, FINISHED], "state": {"checkpoint": CHECKPOINT}, "graph": DRAWING}


class State(TypedDict):
    log: Annotated[list, operator.add]


def as_event_stream(events):
    return "".join(f"event: {name}\ndata: {json.dumps(data)}\n\n" for name, data in events)


class Server:
    def __init__(self, events=()):
        self.events, self.requests = events, []

    def __call__(self, request):
        body = json.loads(request.content or "{}")
        if "stream_mode" in body:
            body["stream_mode"] = sorted(set(body["stream_mode"]))
            configurable = body["config"]["configurable"]  # a server drops the engine's own keys
            body["config"]["configurable"] = {k: v for k, v in configurable.items() if not k.startswith("__pregel")}
        headers = {name: value for name, value in request.headers.items() if name.startswith(("x-", "langsmith"))}
        self.requests.append([request.method, request.url.raw_path.decode(), body, headers])
        if not request.url.path.endswith("/stream"):
            return httpx.Response(200, json=ANSWERS[request.url.path.rpartition("/")[2]])
        events = [(name, data) for name, data in self.events if body["stream_subgraphs"] or "|" not in name]
        return httpx.Response(200, text=as_event_stream(events), headers={"content-type": "text/event-stream"})

    def graph(self, side, **options):
        where = {"base_url": "http://server.invalid", "transport": httpx.MockTransport(self)}
        client, sync_client = LangGraphClient(httpx.AsyncClient(**where)), SyncLangGraphClient(httpx.Client(**where))
        return remote_graph(side)("helper", client=client, sync_client=sync_client, **options)


def remote_graph(side):
    return import_module(f"{side.package}.pregel.remote").RemoteGraph


async def both_ways(graph, method, *arguments, **options):
    """What the method and its async twin give, with the error that ends each."""
    found = []
    for name in (method, f"a{method}"):
        try:
            result = getattr(graph, name)(*arguments, **options)
            if hasattr(result, "__anext__"):
                async for each in result:
                    found.append(each)
            elif hasattr(result, "__next__"):
                found += result
            else:
                found.append(await result if asyncio.iscoroutine(result) else result)
        except Exception as error:
            found.append((error, error.args))
    return found


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("version", ["v1", "v2"])
def test_runs(ending, version):
    async def scenario(side):
        server = Server(STEPS + ENDINGS[ending])
        graph = server.graph(side).with_config(tags=["t"], metadata={"kept": [1, object()], "left": object()})
        config = {"configurable": {"thread_id": "t", "checkpoint_id": "1", "user": {"id": 1}}, "recursion_limit": 5}
        options = {"context": {"a": 1}, "headers": {"x-mine": "1"}, "params": {"p": "1"}, "interrupt_after": ["far"]}
        found = await both_ways(graph, "invoke", {"log": []}, config, version=version, durability="sync", **options)
        found += await both_ways(graph, "invoke", side.Command(resume="yes"), version=version)
        for mode in (None, "messages", "messages-tuple", ["values", "custom", "events"]):
            for subgraphs in (False, True):
                found += await both_ways(graph, "stream", {}, stream_mode=mode, subgraphs=subgraphs, version=version)
        return found, server.requests

    found, requests = on_both(scenario)
    assert len(requests) == 20 and len(found) > 20


@pytest.mark.parametrize("ending", ENDINGS)
def test_as_a_node(ending):
    async def scenario(side):
        server = Server(STEPS + ENDINGS[ending])
        builder = side.StateGraph(State).add_node(server.graph(side))
        graph = builder.set_entry_point("helper").compile(checkpointer=side.InMemorySaver())
        found = await both_ways(graph, "invoke", {"log": []}, THREAD)
        for modes in (["updates", "custom", "messages"], "values"):
            found += await both_ways(graph, "stream", {"log": []}, THREAD, stream_mode=modes, subgraphs=True)
        return found, graph.get_state(THREAD).interrupts, server.requests

    found, interrupts, _ = on_both(scenario)
    assert [["helper:ID"], "custom", "working"] in found
    assert bool(interrupts) == (ending == "pause")


def test_a_command_for_the_parent_leaves_the_graph_that_holds_the_node():
    async def scenario(side):
        inner = side.StateGraph(State).add_node(Server(ENDINGS["parent"]).graph(side)).set_entry_point("helper")
        builder = side.StateGraph(State).add_node("inner", inner.compile()).set_entry_point("inner")
        return await both_ways(builder.add_node("other", lambda state: {"log": ["near"]}).compile(), "invoke", {})

    assert on_both(scenario) == [{"log": ["handed over", "near"]}] * 2


def test_a_remote_node_counts_as_a_subgraph():
    async def scenario(side):
        server = Server(ENDINGS["pause"])
        builder = side.StateGraph(State).add_node(server.graph(side)).set_entry_point("helper")
        graph = builder.compile(checkpointer=side.InMemorySaver())
        graph.invoke({"log": []}, THREAD)
        states = [graph.get_state(THREAD), *await both_ways(graph, "get_state", THREAD, subgraphs=True)]
        names, drawn = [name for name, _ in graph.get_subgraphs(recurse=True)], graph.get_graph(xray=True)
        return names, [state.tasks[0].state for state in states], drawn.draw_mermaid(), server.requests

    assert on_both(scenario)[0] == ["helper"]


def test_state_and_drawing():
    async def scenario(side):
        server = Server()
        graph, before = server.graph(side, config=THREAD), {"configurable": CHECKPOINT}
        found = await both_ways(graph, "get_state", {}, subgraphs=True, headers={"x-mine": "1"})
        found += await both_ways(graph, "get_state_history", {})
        found += await both_ways(graph, "get_state_history", {}, before=before, limit=2, filter={"step": 1})
        found += await both_ways(graph, "update_state", before, {"log": ["edit"]}, "far")
        found += [drawn.draw_mermaid() for drawn in await both_ways(graph, "get_graph", xray=2)]
        found += [error for error, _ in await both_ways(graph, "bulk_update_state", {}, [])]
        return found, server.requests

    assert len(on_both(scenario)[1]) == 10


def test_no_values_and_no_client():
    async def scenario(side):
        unconnected = await both_ways(remote_graph(side)("helper"), "invoke", {})
        return await both_ways(Server().graph(side), "invoke", {}), [error for error, _ in unconnected]

    assert on_both(scenario) == [[None, None], ["ValueError", "ValueError"]]


def test_distributed_tracing_names_the_callers_run():
    from langsmith import RunTree, tracing_context

    server, caller = Server(STEPS), RunTree(name="caller")
    with tracing_context(parent=caller, enabled="local"):
        server.graph(OURS, distributed_tracing=True).invoke({}, headers={"x-mine": "1"})
    assert server.requests[0][3] == {"x-mine": "1", "langsmith-trace": caller.dotted_order}


def test_a_url_makes_both_clients():
    with loopback_server(lambda path, body: ("text/event-stream", as_event_stream(STEPS[:2]))) as url:
        graph = remote_graph(OURS)("helper", url=url, api_key="none")
        assert asyncio.run(both_ways(graph, "invoke", {})) == [{"log": []}] * 2


def v3_event(seq, method, data):
    return {
        "type": "event",
        "seq": seq,
        "event_id": str(seq),
        "method": method,
        "params": {"namespace": [], "data": data},
    }


class V3Server(Server):
    EVENTS = [
        ("updates", {"far": {"log": ["far"]}}),
        ("values", {"log": ["far"]}),
        ("lifecycle", {"event": "completed"}),
    ]

    def __call__(self, request):
        body, last = json.loads(request.content or "{}"), request.url.path.rpartition("/")[2]
        if last == "events":
            events = [v3_event(seq, *each) for seq, each in enumerate(self.EVENTS, 1) if each[0] in body["channels"]]
            text = as_event_stream((each["method"], each) for each in events)
            return httpx.Response(200, text=text, headers={"content-type": "text/event-stream"})
        if last != "state":
            self.requests.append([request.url.raw_path.decode(), body])
        started = {"type": "success", "id": body.get("id"), "result": {"run_id": "r"}}
        return httpx.Response(200, json={**FINISHED, "values": {"log": ["far"]}} if last == "state" else started)


@pytest.mark.filterwarnings("ignore:.*threads.stream:DeprecationWarning")
def test_v3_events():
    async def scenario(side):
        server = V3Server()
        graph = server.graph(side, config=THREAD)
        with graph.stream_events({"log": []}, version="v3", metadata={"m": 1}) as run:
            found = [list(run.extensions["updates"]), run.output, run.interrupted, run.interrupts, list(run.extensions)]
            run.abort()
        async with await graph.astream_events(side.Command(resume="yes"), version="v3") as run:
            found += [[each async for each in run.extensions["updates"]], await run.output(), await run.interrupts()]
            await run.abort()
        for given, options in ((side.Command(goto="far"), {}), ({}, {"interrupt_before": ["far"]})):
            with pytest.raises(NotImplementedError):
                graph.stream_events(given, version="v3", **options)
        return found, server.requests

    found, requests = on_both(scenario)
    assert found[:2] == [[{"far": {"log": ["far"]}}], {"log": ["far"]}]
    assert sum("/runs/r/cancel" in path for path, _ in requests) == 2
