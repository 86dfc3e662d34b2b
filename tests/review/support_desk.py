"""The program in docs/images/graph.png, which `graphgen draw --horizontal` made."""

import operator
from typing import Annotated, Literal, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, interrupt


class Ticket(TypedDict, total=False):
    text: str
    notes: Annotated[list, operator.add]


def note(text):
    return lambda state: {"notes": [text]}


def needs_research(state):
    return "known" if "password" in state["text"] else "new"


def use_template(state) -> Command[Literal["approve"]]:
    return Command(update={"notes": ["template"]}, goto="approve")


def approve(state):
    return Command(goto="send" if interrupt("Send it?") == "yes" else "draft")


search = StateGraph(Ticket)
search.add_node("docs", note("docs"))
search.add_node("orders", note("orders"))
search.add_node("rank", note("ranked"))
search.add_edge(START, "docs")
search.add_edge(START, "orders")
search.add_edge(["docs", "orders"], "rank")
search.add_edge("rank", END)

builder = StateGraph(Ticket)
builder.add_node("research", search.compile())
builder.add_node("draft", note("draft"), error_handler=use_template)
builder.add_node(approve)
builder.add_node("send", note("sent"))
builder.add_conditional_edges(START, needs_research, {"new": "research", "known": "draft"})
builder.add_edge("research", "draft")
builder.add_edge("draft", "approve")
builder.add_edge("send", END)
graph = builder.compile()
