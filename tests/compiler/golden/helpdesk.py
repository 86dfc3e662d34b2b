"""Answers support tickets."""

import operator
from typing import Annotated, TypedDict

from langgraph.graph import END, START, StateGraph


class Ticket(TypedDict):
    text: str
    log: Annotated[list[str], operator.add]


def triage(ticket: Ticket):
    return {"log": ["read"]}


def is_spam(ticket: Ticket):
    return "$$$" in ticket["text"]


def draft(ticket: Ticket):
    return {"log": ["drafted"]}


def find_order(ticket: Ticket, config):
    return {"log": [config["configurable"].get("order", "no order found")]}


def apologize(ticket: Ticket):
    return {"log": ["sorry"]}


def send(ticket: Ticket):
    return {"log": ["sent"]}


builder = StateGraph(Ticket)
builder.add_node(triage)
builder.add_node(draft)
builder.add_node(find_order)
builder.add_node(send, error_handler=apologize)
builder.add_edge(START, "triage")
builder.add_conditional_edges("triage", is_spam, {True: END, False: "draft"})
builder.add_edge("draft", "find_order")
# Nothing is sent until both are done.
builder.add_edge(["draft", "find_order"], "send")
graph = builder.compile()

if __name__ == "__main__":
    for text in ("Where is my order?", "Win $$$"):
        print(graph.invoke({"text": text})["log"])
