"""A hand-built agent: ChatOpenAI, a ToolNode and the SQLite saver. A turn is two model calls and a tool call."""

import sqlite3

from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition


@tool
def departures(station: str, count: int = 2) -> list[str]:
    """List the next trains from a station."""
    return [f"{station} 10:{minute}5" for minute in range(count)]


model = ChatOpenAI(model="gpt-4o-mini", max_retries=0).bind_tools([departures])
builder = StateGraph(MessagesState)
builder.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
builder.add_node("tools", ToolNode([departures]))
builder.add_edge(START, "model")
builder.add_conditional_edges("model", tools_condition)
builder.add_edge("tools", "model")
graph = builder.compile(SqliteSaver(sqlite3.connect(":memory:", check_same_thread=False)))


def turn(thread, text):
    return graph.invoke({"messages": [("user", text)]}, {"configurable": {"thread_id": thread}})["messages"][-1].content
