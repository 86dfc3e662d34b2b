import asyncio
import operator
from typing import Annotated

from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime
from typing_extensions import TypedDict


class State(TypedDict, total=False):
    text: str
    left: int
    log: Annotated[list[str], operator.add]


def first(state: State, runtime: Runtime):
    runtime.stream_writer({"progress": "half"})
    return {"log": ["first"]}


def second(state: State):
    return {"text": state["text"].upper(), "log": ["second"]}


async def tick(state: State):
    await asyncio.sleep(0.1)
    return {"left": state["left"] - 1, "log": [f"{state['text']}/{state['left']}"]}


async def pour(state: State, runtime: Runtime):
    for _ in range(state["left"]):
        runtime.stream_writer(state["text"])
        await asyncio.sleep(0)


flood = StateGraph(State).add_node(pour).add_edge(START, "pour").compile()
echo = StateGraph(State).add_sequence([first, second]).add_edge(START, "first").compile()
ticks = (
    StateGraph(State)
    .add_node(tick)
    .add_edge(START, "tick")
    .add_conditional_edges("tick", lambda state: state["left"] > 0, {True: "tick", False: END})
    .compile()
)
