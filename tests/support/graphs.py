"""Small graphs over one appended list, on either side of a comparison."""

import operator
from itertools import pairwise
from typing import Annotated, TypedDict

import graphgen


class Log(TypedDict):
    log: Annotated[list, operator.add]


def say(word):
    return lambda state: {"log": [word]}


def fail(state):
    raise ConnectionError("the line is down")


def chain(side=graphgen, state=Log, **nodes):
    """A builder with the nodes in a row. A node is a callable, or a callable and its options."""
    builder = side.StateGraph(state)
    for name, node in nodes.items():
        action, options = node if isinstance(node, tuple) else (node, {})
        builder.add_node(name, action, **options)
    for start, end in pairwise((graphgen.START, *nodes)):
        builder.add_edge(start, end)
    return builder


def fan(side=graphgen, state=Log, **nodes):
    """A builder with the nodes side by side."""
    builder = side.StateGraph(state)
    for name, node in nodes.items():
        action, options = node if isinstance(node, tuple) else (node, {})
        builder.add_node(name, action, **options).add_edge(graphgen.START, name)
    return builder


def thread(name="1"):
    return {"configurable": {"thread_id": name}}
