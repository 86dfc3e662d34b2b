"""The limit on graphs inside graphs."""

import asyncio
import sys

import pytest
from graphgen.checkpoint.memory import InMemorySaver
from graphgen.errors import GraphRecursionError
from graphgen.types import Command, interrupt

from tests.support.graphs import chain, fan, say, thread


def tower(levels, bottom, saver=None):
    graph = chain(bottom=bottom)
    for _ in range(levels):
        graph = chain(down=graph.compile())
    return graph.compile(checkpointer=saver)


@pytest.fixture(autouse=True)
def default_stack():
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(1000)
    yield
    sys.setrecursionlimit(limit)


@pytest.fixture(params=["invoke", "ainvoke"])
def call(request):
    if request.param == "invoke":
        return lambda graph, *arguments: graph.invoke(*arguments)
    return lambda graph, *arguments: asyncio.run(graph.ainvoke(*arguments))


def test_100_levels_run(call):
    assert call(tower(100, say("deep")), {"log": []}) == {"log": ["deep"]}


def test_100_levels_pause_and_resume(call):
    graph = tower(100, lambda state: {"log": [interrupt("?")]}, InMemorySaver())
    call(graph, {"log": []}, thread())
    snapshot = graph.get_state(thread(), subgraphs=True)
    for _ in range(100):
        snapshot = snapshot.tasks[0].state
    assert snapshot.next == ("bottom",)
    assert call(graph, Command(resume="deep"), thread()) == {"log": ["deep"]}


def test_101_levels_are_refused_with_a_remedy_that_works(call):
    graph = tower(101, say("deep"))
    with pytest.raises(GraphRecursionError, match=r"'down' calls a graph inside 100 levels.*setrecursionlimit"):
        call(graph, {"log": []})
    sys.setrecursionlimit(1010)
    assert call(graph, {"log": []}) == {"log": ["deep"]}


def test_a_graph_that_calls_itself_from_new_tasks_stops_at_the_limit():
    async def again(state):
        return await graph.ainvoke(state)

    graph = fan(again=again, beside=lambda state: None).compile()
    with pytest.raises(GraphRecursionError, match="100 levels"):
        asyncio.run(graph.ainvoke({"log": []}))
