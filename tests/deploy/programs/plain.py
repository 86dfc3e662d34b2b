"""A graph that branches and fans out, and saves nothing."""

import operator
from typing import Annotated, TypedDict

from langgraph.graph import END, START, StateGraph


class State(TypedDict):
    number: int
    messages: Annotated[list[str], operator.add]


builder = StateGraph(State)
builder.add_node("read", lambda state: {"messages": ["read"]})
builder.add_node("double", lambda state: {"messages": [f"double {state['number'] * 2}"]})
builder.add_node("invert", lambda state: {"messages": [f"inverse {1 / (state['number'] - 1)}"]})
builder.add_edge(START, "read")
builder.add_conditional_edges(
    "read", lambda state: ["double", "invert"] if state["number"] else END, ["double", "invert", END]
)
graph = builder.compile()

if __name__ == "__main__":
    print(graph.invoke({"number": 3}))
