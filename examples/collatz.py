from typing import TypedDict

from langgraph.graph import END, START, StateGraph


class State(TypedDict):
    n: int


builder = StateGraph(State)
builder.add_node("step", lambda s: {"n": s["n"] * 3 + 1 if s["n"] % 2 else s["n"] // 2})
builder.add_edge(START, "step")
builder.add_conditional_edges("step", lambda s: s["n"] == 1, {True: END, False: "step"})
graph = builder.compile()

if __name__ == "__main__":
    print([state["n"] for state in graph.stream({"n": 6}, stream_mode="values")])
