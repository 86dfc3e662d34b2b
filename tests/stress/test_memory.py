"""A long-lived process does not grow with the runs that it has finished."""

import asyncio
import contextlib
import gc
import sys

import pytest
from graphgen.checkpoint.memory import InMemorySaver
from graphgen.types import Command, Send, interrupt

from tests.support.graphs import chain, fail, fan, say, thread


async def later(state):
    return {"log": ["later"]}


def plain():
    graph = chain(a=say("a"), b=say("b")).compile()
    return lambda number: graph.invoke({"log": [number]})


def parallel_and_nested():
    split = (lambda state: Command(goto=[Send("each", state)] * 3), {})
    graph = fan(split=split, inner=chain(a=say("a")).compile()).add_node("each", say("each")).compile()
    return lambda number: graph.invoke({"log": []}, {"configurable": {f"key {number}": number}})


def abandoned_stream():
    graph = fan(a=say("a"), b=say("b")).compile()
    return lambda number: next(graph.stream({"log": []}, stream_mode=["updates", "custom"]))


def failing():
    graph = chain(a=(fail, {"error_handler": fail})).compile()

    def run(number):
        with contextlib.suppress(ConnectionError):
            graph.invoke({"log": []})

    return run


def asynchronous():
    graph, runner = fan(a=later, b=later).compile(), asyncio.Runner()
    return lambda number: runner.close() if number is None else runner.run(graph.ainvoke({"log": []}))


def paused_and_deleted():
    graph = chain(ask=lambda state: {"log": [interrupt("?")]}).compile(checkpointer=InMemorySaver())

    def run(number):
        graph.invoke({"log": []}, thread(f"{number}"))
        graph.invoke(Command(resume="yes"), thread(f"{number}"))
        graph.checkpointer.delete_thread(f"{number}")

    return run


def growth(run, count):
    """In blocks of the allocator: at least one for each object that a run leaves behind."""
    blocks = []
    for numbers in (range(500), range(500, 500 + count)):
        for number in numbers:
            run(number)
        gc.collect()
        blocks.append(sys.getallocatedblocks())
    run(None)
    return blocks[1] - blocks[0]


@pytest.mark.parametrize("count", [3000, pytest.param(20_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "kind", [plain, parallel_and_nested, abandoned_stream, failing, asynchronous, paused_and_deleted]
)
def test_memory_is_flat(kind, count):
    assert growth(kind(), count) < 1000


@pytest.mark.slow
def test_memory_is_flat_over_100_000_plain_runs():
    assert growth(plain(), 100_000) < 1000


def test_the_measure_sees_one_object_kept_for_each_run():
    run, kept = plain(), []
    assert growth(lambda number: kept.append(run(number)["log"][0]), 3000) > 1000
