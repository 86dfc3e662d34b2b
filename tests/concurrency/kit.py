"""What the programs share. In a child, `langgraph` is whichever engine that child was started with."""

import asyncio
import functools
import inspect
import itertools
import os
import threading
import time
from dataclasses import dataclass

import langgraph.graph
import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Send

from tests.support import graphs

PATIENCE = float(os.environ.get("GRAPHGEN_TEST_PATIENCE", 20))  # seconds. Only a wrong engine waits so long
MOMENT = 0.02
POOL = min(32, (getattr(os, "process_cpu_count", os.cpu_count)() or 1) + 4)  # a ThreadPoolExecutor's default
ENGINES = ("langgraph", "graphgen", "graphgen+langchain")
UNDER_GEVENT = ("langgraph+gevent", "graphgen+gevent")

chain, fan = (functools.partial(build, langgraph.graph) for build in (graphs.chain, graphs.fan))


def gives(right, engines=ENGINES, hangs_langgraph=(), **choices):
    """Make a program a test: on each engine, and with each combination of `choices`, it must return `right`."""
    cases = []
    for engine, *values in itertools.product(engines, *choices.values()):
        arguments = dict(zip(choices, values, strict=True))
        way = arguments["way"]
        if engine.startswith("graphgen") or way not in hangs_langgraph:
            marks = () if way.around == "bare" and "+" not in engine else pytest.mark.slow
            cases.append(pytest.param(engine, arguments, marks=marks, id="-".join(map(str, (*values, engine)))))

    def as_test(program):
        @pytest.mark.parametrize("engine, arguments", cases)
        def test(child, arguments):
            found = child.ask(program.__module__, program.__name__, arguments)
            if found != right:
                child.stop()  # it may have threads that are stuck
            assert found == right, found

        test.program = program
        return test

    return as_test


@dataclass(frozen=True)
class Way:
    """One way to run a graph: a method, and what is around the graph."""

    method: str  # "live" and "alive" are streams that a node can write to while it runs
    around: str = "bare"

    def __str__(self):
        return f"{self.method}.{self.around}"

    def compile(self, builder, **attributes):
        saver = InMemorySaver() if "saved" in self.around else None
        graph = builder.compile(checkpointer=None if "nested" in self.around else saver)
        for name, value in attributes.items():
            setattr(graph, name, value)
        return chain(inner=graph).compile(checkpointer=saver) if "nested" in self.around else graph

    def start(self, graph, **config):
        """What the method returns."""
        given, config = {"log": []}, {**graphs.thread(), **config}
        if "batch" in self.method:
            return getattr(graph, self.method)([given], config)
        if "live" in self.method:
            return getattr(graph, self.method.replace("live", "stream"))(given, config, stream_mode=LIVE)
        return getattr(graph, self.method)(given, config)

    def run(self, graph, **config):
        if self.method.startswith("a"):
            return asyncio.run(self.arun(graph, **config))
        return list(self.start(graph, **config))

    async def arun(self, graph, **config):
        started = self.start(graph, **config)
        return await started if inspect.isawaitable(started) else [chunk async for chunk in started]


def ways(*methods, around=("bare", "saved", "nested", "saved_nested")):
    """The first method with everything around it, and the others with the least and the most."""
    first, *others = methods
    pairs = [*itertools.product([first], around), *itertools.product(others, dict.fromkeys((around[0], around[-1])))]
    return [Way(*pair) for pair in pairs]


LIVE = ["updates", "custom"]
AT_THE_ROOT = ("bare", "saved")
PULLED = ways("invoke", "stream", "batch", "batch_as_completed")
SYNC = [*PULLED, *ways("live")]
IN_CALLERS_TASK = ways("ainvoke", "astream", "alive")
ASYNC = [*IN_CALLERS_TASK, *ways("abatch", around=("saved",))]


def sends(node, count):
    """A builder whose first step is `count` tasks of the node, each of which is given its number."""
    builder = langgraph.graph.StateGraph(graphs.Log).add_node("node", node)
    return builder.add_conditional_edges("__start__", lambda state: [Send("node", n) for n in range(count)])


def wait(event):
    """Works on an event or a barrier, and fails where a wrong engine would hang."""
    assert event.wait(PATIENCE) is not False, "it never happened"


def linger():
    """Give a wrong engine the time to show it. A right engine's result does not depend on how long this is."""
    time.sleep(MOMENT)


def outcome(function, *arguments, **keywords):
    try:
        function(*arguments, **keywords)
    except (Exception, KeyboardInterrupt) as error:
        return type(error).__name__
    return "returned"


async def aoutcome(awaitable):
    try:
        await awaitable
    except (Exception, asyncio.CancelledError) as error:
        return type(error).__name__
    return "returned"


def as_coroutine(function):
    async def node(state):
        return function(state)

    return node


class Crowd:
    """A node that counts how many of its tasks overlap. None goes on until `size` of them do."""

    def __init__(self, size):
        self.size, self.inside, self.most = size, 0, 0
        self.lock, self.is_full = threading.Lock(), threading.Event()

    def enter(self):
        with self.lock:
            self.inside += 1
            self.most = max(self.most, self.inside)
            return self.inside == self.size and not self.is_full.is_set()

    def leave(self):
        with self.lock:
            self.inside -= 1

    def plain(self, state):
        if self.enter():
            linger()
            self.is_full.set()
        wait(self.is_full)
        self.leave()

    async def coroutine(self, state):
        if self.enter():
            await asyncio.sleep(MOMENT)
            self.is_full.set()
        async with asyncio.timeout(PATIENCE):
            while not self.is_full.is_set():
                await asyncio.sleep(0.001)
        self.leave()
