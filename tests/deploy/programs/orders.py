"""Branches, fans out, joins, pauses and resumes. `orders.py DATABASE start|resume|small` prints the result."""

import json
import operator
import sys
from typing import Annotated, TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, Send, interrupt


class Order(TypedDict):
    counts: list[int]
    prices: Annotated[list[int], operator.add]
    log: Annotated[list[str], operator.add]


def approve(order):
    return {"log": [f"approved by {interrupt(sum(order['prices']))}"]}


def reserve(order):
    print("reserving", file=sys.stderr)
    return {"log": ["reserved"]}


builder = StateGraph(Order)
builder.add_node("price", lambda count: {"prices": [count * 10]})
builder.add_node("total", lambda order: {"log": [f"total {sum(order['prices'])}"]})
builder.add_node(approve)
builder.add_node(reserve)
builder.add_node("ship", lambda order: {"log": ["shipped"]})
builder.add_conditional_edges(START, lambda order: [Send("price", count) for count in order["counts"]], ["price"])
builder.add_edge("price", "total")
builder.add_conditional_edges(
    "total", lambda order: ["approve", "reserve"] if sum(order["prices"]) > 50 else END, ["approve", "reserve", END]
)
builder.add_edge(["approve", "reserve"], "ship")


def main(database, action):
    given = {"start": {"counts": [1, 2, 3]}, "small": {"counts": [1, 2]}, "resume": Command(resume="Ada")}[action]
    with SqliteSaver.from_conn_string(database) as saver:
        graph = builder.compile(checkpointer=saver)
        config = {"configurable": {"thread_id": "small" if action == "small" else "large"}}
        result = graph.invoke(given, config)
        result["__interrupt__"] = [pause.value for pause in result.get("__interrupt__", ())]
        print(json.dumps({**result, "next": graph.get_state(config).next}))


if __name__ == "__main__":
    main(*sys.argv[1:])
