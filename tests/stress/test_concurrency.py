"""Many runs of one compiled graph at once. Nothing of one may reach another."""

import asyncio
import contextvars
import operator
import sqlite3
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, TypedDict

import pytest
from graphgen.checkpoint.memory import InMemorySaver
from graphgen.checkpoint.sqlite import SqliteSaver
from graphgen.config import get_config, get_stream_writer
from graphgen.runtime import get_runtime
from graphgen.types import Command, RetryPolicy, Send, interrupt

from graphgen import START, StateGraph

pytestmark = pytest.mark.slow

caller = contextvars.ContextVar("caller")
NODES = ["left", "right", "each", "each", "inner", "flaky"]


class State(TypedDict):
    who: int
    seen: Annotated[list, operator.add]


def witness(name, state):
    """Every way in which a node can learn whose run it is in."""
    get_stream_writer()(state["who"])
    return {"seen": [(name, state["who"], caller.get(), get_config()["configurable"]["who"], get_runtime().context)]}


def make_graph(saver, is_async):
    def node(name):
        async def later(state):
            await asyncio.sleep(0)
            return witness(name, state)

        return later if is_async and name != "right" else lambda state: witness(name, state)

    def flaky(state):
        if get_runtime().execution_info.node_attempt == 1:
            raise ConnectionError
        return witness("flaky", state)

    def call_child(state):
        return {"seen": child.invoke({"who": state["who"]})["seen"]}

    child = (
        StateGraph(State).add_node("inner", lambda state: witness("inner", state)).set_entry_point("inner").compile()
    )
    builder = StateGraph(State)
    for name in ("left", "right", "each"):
        builder.add_node(name, node(name))
    builder.add_node("split", lambda state: Command(goto=[Send("each", {"who": state["who"]})] * 2))
    builder.add_node("child", call_child).add_node(flaky, retry_policy=RetryPolicy(0, jitter=False), defer=True)
    builder.add_node("ask", lambda state: {"who": interrupt(state["who"]) if saver else -state["who"]})
    builder.add_edge(START, "left").add_edge(START, "right").add_edge(["left", "right"], "split")
    builder.add_edge("each", "child").add_edge("child", "flaky").add_edge("flaky", "ask")
    return builder.compile(checkpointer=saver)


def arguments(who):
    caller.set(who)
    return {"config": {"configurable": {"thread_id": who, "who": who}}, "context": who}


def expected(who):
    return {"who": -who, "seen": [(name, who, who, who, who) for name in NODES]}


def as_tuples(state):
    return {**state, "seen": [tuple(each) for each in state["seen"]]}


@pytest.fixture
def eager_switching():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


SAVERS = {
    "none": lambda: None,
    "memory": InMemorySaver,
    "sqlite": lambda: SqliteSaver(sqlite3.connect(":memory:", check_same_thread=False)),
}


@pytest.mark.parametrize("saver", SAVERS)
def test_64_threads_share_one_graph_from_its_first_use(saver, eager_switching):
    graph, start = make_graph(SAVERS[saver](), is_async=False), threading.Barrier(64)

    def run(who):
        given = arguments(who)
        if who % 2:
            state = graph.invoke({"who": who}, **given)
        else:
            chunks = list(graph.stream({"who": who}, stream_mode=["custom", "values"], **given))
            assert [chunk for mode, chunk in chunks if mode == "custom"] == [who] * (len(NODES) - 1)
            state = chunks[-1][1]
        if graph.checkpointer:
            assert [pause.value for pause in state["__interrupt__"]] == [who]
            state = graph.invoke(Command(resume=-who), **given)
        return as_tuples(state)

    def runs(first):
        start.wait()
        return [run(who) for who in range(first, 257, 64)]

    with ThreadPoolExecutor(64) as pool:
        results = list(pool.map(runs, range(1, 65)))
    assert results == [[expected(who) for who in range(first, 257, 64)] for first in range(1, 65)]


@pytest.mark.parametrize("saver", ["none", "memory"])
def test_1000_asyncio_tasks_share_one_graph(saver):
    graph = make_graph(SAVERS[saver](), is_async=True)

    async def run(who):
        given = arguments(who)
        if who % 2:
            state = await graph.ainvoke({"who": who}, **given)
        else:
            chunks = [chunk async for chunk in graph.astream({"who": who}, stream_mode=["custom", "values"], **given)]
            assert [chunk for mode, chunk in chunks if mode == "custom"] == [who] * (len(NODES) - 1)
            state = chunks[-1][1]
        return as_tuples(await graph.ainvoke(Command(resume=-who), **given) if graph.checkpointer else state)

    async def main():
        return await asyncio.gather(*map(run, range(1, 1001))), len(asyncio.all_tasks())

    assert asyncio.run(main()) == ([expected(who) for who in range(1, 1001)], 1)
