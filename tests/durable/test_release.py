"""A run that saves leaves nothing for the garbage collector, as on LangGraph. A long chat is loaded anew each turn."""

import gc
import weakref
from contextvars import copy_context
from typing import Any, TypedDict

import langgraph.checkpoint.memory
import langgraph.config
import langgraph.graph
import pytest

import graphgen_runtime.config
from graphgen import START, StateGraph
from graphgen_runtime.checkpoint.memory import InMemorySaver

THREAD = {"configurable": {"thread_id": "1"}}
SIDES = {
    "langgraph": (langgraph.graph.StateGraph, langgraph.checkpoint.memory.InMemorySaver, langgraph.config.get_config),
    "graphgen": (StateGraph, InMemorySaver, graphgen_runtime.config.get_config),
}


class State(TypedDict):
    value: Any


def graph_of(side, node):
    builder, saver, _ = SIDES[side]
    return builder(State).add_node("node", node).add_edge(START, "node").compile(checkpointer=saver())


@pytest.mark.parametrize("side", SIDES)
def test_the_input_of_a_node_that_takes_its_config_is_freed_with_the_run(side):
    seen = []

    def node(state, config):
        seen.append(weakref.ref(state["value"]))
        return {"value": None}

    graph = graph_of(side, node)
    graph.invoke({"value": {0}}, THREAD)  # a first run's imports leave garbage of their own
    gc.disable()
    try:
        graph.invoke({"value": {1}}, THREAD)
        assert seen[-1]() is None
    finally:
        gc.enable()


@pytest.mark.parametrize("side", SIDES)
def test_work_that_a_node_leaves_running_keeps_its_config(side):
    left = []

    def node(state, config):
        config["configurable"]["mine"] = 1
        left.extend((config, copy_context()))

    graph_of(side, node).invoke({"value": 1}, THREAD)
    given, context = left
    late = context.run(SIDES[side][2])
    assert late["configurable"]["mine"] == 1 and late["metadata"] == given["metadata"]
    assert late["callbacks"] is given["callbacks"]
    for config in (given, late):
        assert config["configurable"]["__pregel_read"]("value") == 1
