"""Agents that use only what LangChain 1.0.0 has. It prints what happens, as JSON, for a test to compare."""

import asyncio
import json
from typing import Annotated

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.tools import InjectedState, ToolRuntime
from langchain_core.language_models.fake_chat_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import tool
from langgraph import prebuilt
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, interrupt


class Model(FakeMessagesListChatModel):
    def bind_tools(self, tools, **options):
        return self


def calling(*names):
    calls = [AIMessage("", tool_calls=[{"name": name, "args": {}, "id": name}]) for name in names]
    return Model(responses=[*calls, AIMessage("done")])


@tool
def count(state: Annotated[dict, InjectedState]) -> str:
    """Count the messages."""
    return str(len(state["messages"]))


@tool
def remember(runtime: ToolRuntime) -> Command:
    """Keep a fact."""
    runtime.store.put(("facts",), "drink", {"is": "tea"})
    return Command(update={"messages": [ToolMessage("kept", tool_call_id=runtime.tool_call_id)]})


@tool
def ask(state: Annotated[dict, prebuilt.InjectedState]) -> str:
    """Ask first."""
    return f"{interrupt('go on?')} after {len(state['messages'])}"


def agents():
    saved = {"checkpointer": InMemorySaver(), "store": InMemoryStore()}
    approval = HumanInTheLoopMiddleware({"remember": True})
    agent = create_agent(calling("count", "remember"), [count, remember], middleware=[approval], **saved)
    yield "agent", agent, {"decisions": [{"type": "approve"}]}
    yield "react", prebuilt.create_react_agent(calling("ask"), [ask], **saved), "yes"


WAYS = {
    "invoke": lambda graph, *args: graph.invoke(*args),
    "ainvoke": lambda graph, *args: asyncio.run(graph.ainvoke(*args)),
    "stream": lambda graph, *args: list(graph.stream(*args, stream_mode="values"))[-1],
}
built = list(agents())

if __name__ == "__main__":
    report = {}
    for way, run in WAYS.items():
        for name, graph, answer in agents():
            config = {"configurable": {"thread_id": name}}
            run(graph, {"messages": [("user", "hi")]}, config)
            waiting = graph.get_state(config).next
            messages = run(graph, Command(resume=answer), config)["messages"]
            report[f"{name} {way}"] = [waiting, [each.content for each in messages]]
    print(json.dumps(report))
