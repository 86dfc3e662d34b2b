"""Threads that pause twice. Each line of input, [file, scenario, turn, durability], gets that turn's outcome.

The files in tests/fixtures hold threads of these graphs, so add scenarios and leave the existing ones as they are.
"""

import asyncio
import enum
import json
import operator
import sys
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from typing import Annotated, TypedDict

from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, ToolMessage
from langgraph.channels import DeltaChannel, EphemeralValue, Topic
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Command, Overwrite, Send, interrupt
from pydantic import BaseModel

NO_FSYNC = "PRAGMA synchronous = OFF"
ran = []
failing = set()


class State(TypedDict):
    log: Annotated[list, operator.add]


def say(name, asks=0):
    def node(state):
        answers = [interrupt(f"{name} {number}") for number in range(asks)]
        if name in failing:
            raise ConnectionError(name)
        ran.append(name)
        return {"log": [name, *answers]}

    return node


def graph_of(nodes, edges, schema=State, deferred=()):
    builder = StateGraph(schema)
    for name, node in nodes.items():
        builder.add_node(name, node, defer=name in deferred)
    for edge in edges.split():
        sources, target = edge.split(">")
        builder.add_edge(sources.split("+") if "+" in sources else sources or START, target)
    return builder


def parallel():
    nodes = {"done": say("done"), "left": say("left", 1), "right": say("right", 1), "last": say("last")}
    return graph_of(nodes, ">done >left >right right>last").compile()


def two_questions():
    return graph_of({"done": say("done"), "ask": say("ask", 2)}, ">done >ask").compile()


def sends():
    builder = graph_of({"work": lambda n: say(f"work{n}", n in (2, 10))({}), "last": say("last")}, "work>last")
    return builder.add_conditional_edges(START, lambda state: [Send("work", n) for n in range(12)]).compile()


def join():
    nodes = {"a": say("a"), "b": say("b"), "c": say("c", 1), "both": say("both", 1)}
    return graph_of(nodes, ">a >b b>c a+c>both").compile()


def defer():
    nodes = {"a": say("a"), "b": say("b"), "c": say("c", 1), "late": say("late", 1), "both": say("both")}
    return graph_of(nodes, ">a >b a>late b>c a+b>both", deferred=["late", "both"]).compile()


def breakpoints():
    builder = graph_of({name: say(name) for name in "abcd"}, ">a a>b b>c c>d")
    return builder.compile(interrupt_before=["b"], interrupt_after=["c"])


def failure():
    nodes = {"done": say("done"), "fails0": say("fails0"), "too": say("too"), "fails1": say("fails1")}
    return graph_of(nodes, ">done done>fails0 fails0>too too>fails1").compile()


def subgraphs():
    leaf = graph_of({"x": say("x"), "y": say("y", 1)}, ">x x>y").compile()
    middle = graph_of({"m": say("m"), "leaf": leaf, "n": say("n", 1)}, ">m m>leaf leaf>n").compile()
    return graph_of({"middle": middle, "beside": say("beside")}, ">middle >beside").compile()


def beside_a_question():
    inner = graph_of({"done": say("done"), "ask": say("ask", 2)}, ">done >ask").compile()
    return graph_of({"inner": inner}, ">inner").compile()


def sent_subgraphs():
    inner = graph_of({"x": say("x"), "y": lambda state: say(state["log"][0], 1)(state)}, ">x x>y").compile()
    builder = graph_of({"call": lambda name: inner.invoke({"log": [name]})}, "")
    return builder.add_conditional_edges(START, lambda state: [Send("call", "p"), Send("call", "q")]).compile()


def remembering_subgraph():
    inner = graph_of({"x": say("x"), "y": say("y", 1)}, ">x x>y").compile(checkpointer=True)
    builder = graph_of({"inner": inner}, ">inner")
    return builder.add_conditional_edges(
        "inner", lambda state: END if state["log"].count("y") > 1 else "inner"
    ).compile()


def messages():
    def model(state):
        ran.append("model")
        call = {"name": "look", "args": {"for": "é"}, "id": "c1"}
        return {"messages": [HumanMessage("hi", id="1"), AIMessage("", id="2", tool_calls=[call])]}

    def tool(state):
        return {"messages": [ToolMessage(interrupt(state["messages"][-1].tool_calls), id="3", tool_call_id="c1")]}

    nodes = {"model": model, "tool": tool, "trim": lambda state: {"messages": [RemoveMessage("1")]}}
    nodes["reply"] = lambda state: {"messages": [AIMessage(interrupt(len(state["messages"])), id="4")]}
    return graph_of(nodes, ">model model>tool model>trim tool>reply", MessagesState).compile()


def extend(items, writes):
    return [*items, *(item for write in writes for item in write)]


class DeltaState(TypedDict):
    log: Annotated[list, DeltaChannel(extend, snapshot_frequency=3)]


def delta():
    nodes = {name: say(name, name in "cg") for name in "abcdefgh"}
    nodes["reset"] = lambda state: {"log": Overwrite(state["log"][1:])}
    return graph_of(nodes, ">a a>b b>c c>d d>reset reset>e e>f f>g g>h", DeltaState).compile()


class ChannelState(TypedDict):
    log: Annotated[list, Topic(str, accumulate=True)]
    note: Annotated[str, EphemeralValue]


def channels():
    nodes = {"a": lambda state: {"log": "a", "note": "brief"}}
    nodes |= {name: lambda state: {"log": interrupt(state.get("note", "gone"))} for name in "bc"}
    return graph_of(nodes, ">a a>b b>c", ChannelState).compile()


class Stage(enum.Enum):
    PAID = "paid"


@dataclass
class Line:
    price: Decimal
    stage: Stage


class Order(BaseModel):
    log: Annotated[list, operator.add]
    lines: list[Line] = []
    placed: datetime | None = None
    tags: set[str] = set()
    scan: bytes = b""


def values():
    order = {"lines": [Line(Decimal("1.10"), Stage.PAID)], "placed": datetime(2026, 1, 2, tzinfo=UTC), "tags": {"x"}}
    nodes = {"fill": lambda state: {**order, "scan": b"\xff"}, "ask": lambda state: {"log": [interrupt(state.lines)]}}
    return graph_of({**nodes, "last": say("last", 1)}, ">fill fill>ask ask>last", Order).compile()


MAKERS = [parallel, two_questions, sends, join, defer, breakpoints, failure, subgraphs, sent_subgraphs]
MAKERS += [remembering_subgraph, messages, delta, channels, values, beside_a_question]
GRAPHS = {make.__name__: make() for make in MAKERS}


async def invoke(graph, file, *arguments, durability):
    """The default durability runs as async code, so that both savers take part."""
    if durability != "async":
        return await asyncio.to_thread(graph.invoke, *arguments, durability=durability)
    async with AsyncSqliteSaver.from_conn_string(file) as saver:
        await saver.conn.execute(NO_FSYNC)
        return await graph.copy({"checkpointer": saver}).ainvoke(*arguments)


def take_turn(file, scenario, turn, durability):
    graph, config = GRAPHS[scenario], {"configurable": {"thread_id": scenario}}
    ran.clear(), failing.clear(), failing.add(f"fails{turn}")
    with SqliteSaver.from_conn_string(file) as graph.checkpointer:
        graph.checkpointer.conn.execute(NO_FSYNC)
        found = graph.get_state(config)
        waiting = [pause for task in found.tasks for pause in task.interrupts]
        given = None
        if turn == 0:
            given = {"messages": []} if scenario == "messages" else {"log": []}
        elif waiting:
            given = Command(resume={waiting[0 if turn == 1 else -1].id: f"answer {turn}"})
        try:
            result = asyncio.run(invoke(graph, file, given, config, durability=durability))
        except ConnectionError as error:
            result = {"error": error}
        asked = sorted(repr(pause.value) for pause in result.pop("__interrupt__", ()))
        state = graph.get_state(config)
    outcome = {"found": found.values, "result": result, "state": state.values, "step": state.metadata["step"]}
    return {"ran": sorted(ran), "asked": asked, "ended": not state.tasks} | {k: repr(v) for k, v in outcome.items()}


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(take_turn(*json.loads(line))), flush=True)
