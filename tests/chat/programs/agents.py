"""Prebuilt agents, used as applications use them. It prints what happens, as JSON, for a test to compare."""

import asyncio
import json
import warnings
from dataclasses import dataclass
from typing import Annotated

from langchain.agents import create_agent, middleware
from langchain.agents.structured_output import ToolStrategy
from langchain_core.messages import ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_stream_writer
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import InjectedState, ToolNode, ToolRuntime, create_react_agent, tools_condition
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, interrupt
from pydantic import BaseModel

from tests.support.chat import Scripted, plain

warnings.simplefilter("ignore")
ASK = {"messages": [("user", "mail me at ann@example.com")]}


@dataclass
class Context:
    user: str


class Answer(BaseModel):
    total: int


@tool
def add(a: int, b: int) -> int:
    """Add."""
    get_stream_writer()({"adding": [a, b]})
    return a + b


@tool
def remember(fact: str, runtime: ToolRuntime[Context]) -> Command:
    """Keep a fact."""
    runtime.store.put(("facts",), runtime.context.user, {"fact": fact})
    runtime.emit_output_delta("half way")
    reply = ToolMessage(f"kept after {len(runtime.state['messages'])}", tool_call_id=runtime.tool_call_id)
    return Command(update={"messages": [reply]})


@tool
def confirm(state: Annotated[dict, InjectedState]) -> str:
    """Ask first."""
    return interrupt(f"{len(state['messages'])} messages. Go on?")


@tool
def broken() -> str:
    """Fail."""
    raise ValueError("out of order")


@tool
def hand_over(runtime: ToolRuntime) -> Command:
    """Leave this agent."""
    reply = ToolMessage("handed over", tool_call_id=runtime.tool_call_id)
    return Command(graph=Command.PARENT, goto="second", update={"messages": [*runtime.state["messages"], reply]})


TOOLS = [add, remember, confirm, broken, hand_over]
ADD, REMEMBER = [("add", {"a": 1, "b": 2})], [("remember", {"fact": "tea"})]


def script(*replies):
    return Scripted(replies=list(replies))


def saved():
    return {"checkpointer": InMemorySaver(), "store": InMemoryStore()}


def agent(*replies, using=(), **options):
    return create_agent(script(*replies), TOOLS, middleware=using, context_schema=Context, **saved(), **options)


def tool_node():
    model = script(ADD + [("broken", {})], [("confirm", {})], "all done")
    builder = StateGraph(MessagesState).add_node("model", lambda state: {"messages": model.invoke(state["messages"])})
    builder.add_node(ToolNode(TOOLS, handle_tool_errors=True)).add_edge(START, "model").add_edge("tools", "model")
    return builder.add_conditional_edges("model", tools_condition).compile(**saved()), ASK, Command(resume="yes")


def react():
    def hook(state):
        return {"llm_input_messages": state["messages"]}

    model = script(ADD, REMEMBER, [("confirm", {})], "all done")
    graph = create_react_agent(model, TOOLS, pre_model_hook=hook, context_schema=Context, **saved())
    return graph, ASK, Command(resume="yes")


def approval():
    graph = agent(ADD, ADD, ADD, "all done", using=[middleware.HumanInTheLoopMiddleware({"add": True})])
    edit = {"type": "edit", "edited_action": {"name": "add", "args": {"a": 5, "b": 5}}}
    decisions = [{"type": "approve"}, edit, {"type": "reject", "message": "no"}]
    return graph, ASK, *(Command(resume={"decisions": [decision]}) for decision in decisions)


def summary():
    shorten = middleware.SummarizationMiddleware(script("in short"), trigger=("messages", 4), keep=("messages", 2))
    return agent(ADD, REMEMBER, "all done", using=[shorten]), ASK, ASK


def guards():
    plan = [("write_todos", {"todos": [{"content": "add", "status": "pending"}]})]
    using = [
        middleware.PIIMiddleware("email"),
        middleware.TodoListMiddleware(),
        middleware.ToolRetryMiddleware(max_retries=1, initial_delay=0),
        middleware.ToolCallLimitMiddleware(tool_name="add", run_limit=1),
        middleware.ModelCallLimitMiddleware(thread_limit=4, exit_behavior="end"),
        middleware.dynamic_prompt(lambda request: f"Help {request.runtime.context.user}"),
    ]
    return agent(plan, [("broken", {})], ADD, ADD, using=using), ASK


def structured():
    return agent(ADD, [("Answer", {"total": 3})], response_format=ToolStrategy(Answer)), ASK


def team():
    expert = create_agent(script([("confirm", {})], "expert says so"), TOOLS, name="expert")

    @tool
    def consult(question: str) -> str:
        """Ask the expert."""
        return expert.invoke({"messages": question})["messages"][-1].text

    first = create_agent(script([("consult", {"question": "why"})], [("hand_over", {})]), [consult, hand_over])
    builder = StateGraph(MessagesState).add_node("first", first, destinations=("second",)).add_edge(START, "first")
    builder.add_node("second", create_react_agent(script(ADD, "all done"), TOOLS))
    return builder.compile(**saved()), ASK, Command(resume="yes")


async def collect(parts):
    return [part async for part in parts]


def events(graph, given, config, **options):
    found = asyncio.run(collect(graph.astream_events(given, config, **options)))
    return sorted((len(event["parent_ids"]), event["event"], event["name"]) for event in found)


def projections(graph, given, config, **options):
    run = graph.stream_events(given, config, version="v3", **options)
    wanted = [
        name for name in ("messages", "tool_calls", "subagents", "subgraphs", "lifecycle") if name in run.extensions
    ]
    items = list(run.interleave(*wanted))
    details = ("node", "tool_name", "graph_name", "status", "output")
    shown = [
        (name, item if name == "lifecycle" else [getattr(item, key, None) for key in details]) for name, item in items
    ]
    return sorted(map(json.dumps, plain(shown))), run.interrupts


def streams(parts):
    """Parallel tools finish in any order."""
    brief = [
        (ns, mode, (data[0], data[1]["langgraph_node"]) if mode == "messages" else data) for ns, mode, data in parts
    ]
    return sorted(map(json.dumps, plain(brief)))


MODES = {"stream_mode": ["messages", "updates", "custom"], "subgraphs": True}
WAYS = {
    "invoke": lambda graph, *args, **options: graph.invoke(*args, **options),
    "ainvoke": lambda graph, *args, **options: asyncio.run(graph.ainvoke(*args, **options)),
    "stream": lambda graph, *args, **options: streams(graph.stream(*args, **options, **MODES)),
    "astream": lambda graph, *args, **options: streams(asyncio.run(collect(graph.astream(*args, **options, **MODES)))),
    "events": events,
    "projections": projections,
}

if __name__ == "__main__":
    report = {}
    for build in (tool_node, react, approval, summary, guards, structured, team):
        for way, run in WAYS.items():
            graph, *turns = build()
            thread = {"configurable": {"thread_id": "1"}, "recursion_limit": 100}
            report[f"{build.__name__} {way}"] = [
                (run(graph, turn, thread, context=Context("ann")), graph.get_state(thread)[:2]) for turn in turns
            ]
    print(json.dumps(plain(report)))
