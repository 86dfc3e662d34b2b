"""Chat graphs that use only what langchain-core 0.3 has. It prints what happens, as JSON, for a test to compare."""

import asyncio
import json
from types import SimpleNamespace

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import RemoveMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langchain_core.tracers.langchain import LangChainTracer
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt


class Models(BaseCallbackHandler):
    def __init__(self):
        self.seen = []

    def on_chat_model_start(self, serialized, messages, *, metadata, **run):
        self.seen.append([metadata["langgraph_node"], metadata["thread_id"], len(messages[0])])


class Unsent(LangChainTracer):
    """LangSmith's tracer, which keeps its runs' names and sends nothing."""

    def _persist_run_single(self, run):
        self.client.names.append(run.name)

    def _update_run_single(self, run):
        pass


@tool
def note(text: str) -> Command:
    """Add a note."""
    return Command(update={"messages": [{"role": "tool", "content": text, "tool_call_id": "1"}]})


def build():
    model = GenericFakeChatModel(messages=iter(["on its way"]))
    builder = StateGraph(MessagesState)
    builder.add_node("reply", RunnableLambda(lambda state: {"messages": model.invoke(state["messages"])}))
    builder.add_node("note", lambda _: note.invoke({"type": "tool_call", "id": "1", "args": {"text": interrupt("?")}}))
    builder.add_node("trim", lambda state: {"messages": RemoveMessage(state["messages"][0].id)})
    builder.add_edge(START, "reply").add_conditional_edges("reply", lambda _: "note", ["note"])
    return builder.add_edge("note", "trim").set_finish_point("trim").compile(InMemorySaver())


async def collect(parts):
    return [part async for part in parts]


def tokens(parts):
    return [(message.content, metadata["langgraph_node"]) for message, metadata in parts]


def events(graph, *args):
    found = asyncio.run(collect(graph.astream_events(*args, version="v2")))
    return [each["data"]["chunk"].content for each in found if each["event"] == "on_chat_model_stream"]


WAYS = {
    "invoke": lambda graph, *args: len(graph.invoke(*args)["messages"]),
    "ainvoke": lambda graph, *args: len(asyncio.run(graph.ainvoke(*args))["messages"]),
    "stream": lambda graph, *args: tokens(graph.stream(*args, stream_mode="messages")),
    "astream": lambda graph, *args: tokens(asyncio.run(collect(graph.astream(*args, stream_mode="messages")))),
    "events": events,
}
drawn = build()

if __name__ == "__main__":
    report = {"nodes": [node["id"] for node in drawn.get_graph().to_json()["nodes"]]}
    report["schema"] = list(drawn.get_output_schema().model_fields)
    for way, run in WAYS.items():
        graph, models, tracer = build(), Models(), Unsent(client=SimpleNamespace(names=[]))
        config = {"configurable": {"thread_id": "1"}, "callbacks": [models, tracer]}
        turns = [run(graph, given, config) for given in ({"messages": "hi"}, Command(resume="noted"))]
        kept = [(each.type, each.content) for each in graph.get_state(config).values["messages"]]
        traced = [name for name in tracer.client.names if name in ("reply", "note", "trim", "GenericFakeChatModel")]
        report[way] = [turns, kept, models.seen, traced]
    print(json.dumps(report))
