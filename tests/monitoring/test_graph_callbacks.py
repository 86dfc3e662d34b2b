"""`GraphCallbackHandler` is told what it is told on LangGraph, at the same moments."""

import asyncio
import operator
from importlib import import_module
from typing import Annotated, TypedDict

import pytest

from tests.support.chat import on_both

THREAD = {"configurable": {"thread_id": "1"}}


class State(TypedDict):
    log: Annotated[list, operator.add]


def line(side, middle, **options):
    steps = [("a", lambda state: {"log": ["a"]}), ("b", middle), ("c", lambda state: {"log": ["c"]})]
    return side.StateGraph(State).add_sequence(steps).set_entry_point("a").compile(**options)


def asks(side):
    return lambda state: {"log": [side.interrupt("Go on?")]}


GRAPHS = {
    "interrupt": lambda side, **saved: line(side, asks(side), **saved),
    "before": lambda side, **saved: line(side, lambda state: {}, interrupt_before=["b"], **saved),
    "after": lambda side, **saved: line(side, lambda state: {}, interrupt_after=["b"], **saved),
    "after an answer": lambda side, **saved: line(side, asks(side), interrupt_after=["b"], **saved),
    "child": lambda side, **saved: line(side, GRAPHS["interrupt"](side), **saved),
    "child's breakpoint": lambda side, **saved: line(side, GRAPHS["before"](side), **saved),
}


def listener(side, heard, awaits=False):
    def hear(self, event):
        heard.append(event)

    async def hear_later(self, event):
        await asyncio.sleep(0)
        heard.append(event)

    class Listener(import_module(f"{side.package}.callbacks").GraphCallbackHandler):
        on_interrupt = on_resume = hear_later if awaits else hear

        def on_chain_start(self, serialized, inputs, *, run_id, name, **run):
            self.names[run_id] = name

    handler = Listener()
    handler.names = {}
    return handler


@pytest.mark.parametrize("durability", ["sync", "exit"])
@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("name", GRAPHS)
def test_events_and_their_order_among_the_chunks(name, is_async, durability):
    async def scenario(side):
        saver, heard = side.InMemorySaver(), []
        graph, handler = GRAPHS[name](side, checkpointer=saver), listener(side, heard, awaits=is_async)
        config = {**THREAD, "callbacks": [handler]}
        answer = side.Command(resume="yes") if name in ("interrupt", "child", "after an answer") else None
        for given in ({"log": []}, answer, None):
            if is_async:
                async for chunk in graph.astream(given, config, durability=durability):
                    heard.append(chunk)
            else:
                for chunk in graph.stream(given, config, durability=durability):
                    heard.append(chunk)
        steps = {saved.checkpoint["id"]: saved.metadata["step"] for saved in saver.list(THREAD)}
        return [
            each if isinstance(each, dict) else (each, steps[each.checkpoint_id], handler.names[each.run_id])
            for each in heard
        ]

    assert {"GraphInterruptEvent", "GraphResumeEvent"} == {
        kind for each in on_both(scenario) if isinstance(each, list) for kind in each[0]
    }


def test_a_pause_without_a_saver_is_reported():
    def scenario(side):
        heard = []
        GRAPHS["interrupt"](side).with_config(callbacks=[listener(side, heard)]).invoke({"log": []})
        return heard

    assert len(on_both(scenario)) == 1


@pytest.mark.parametrize("raise_error", [False, True])
def test_a_failing_handler_stops_the_run_only_if_it_asks_to(raise_error):
    def scenario(side):
        graph, handler = GRAPHS["interrupt"](side, checkpointer=side.InMemorySaver()), listener(side, None)
        handler.raise_error = raise_error
        try:
            result = graph.invoke({"log": []}, {**THREAD, "callbacks": [handler]})
        except AttributeError as error:
            result = error
        return result, graph.get_state(THREAD).next

    assert (on_both(scenario)[0] == "AttributeError") == raise_error
