import asyncio
import operator
import os
from dataclasses import dataclass
from typing import Annotated, NotRequired

from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime
from langgraph.types import interrupt
from typing_extensions import TypedDict


class State(TypedDict, total=False):
    text: str
    log: Annotated[list[str], operator.add]


def check(state: State, runtime: Runtime):
    runtime.stream_writer("checking")
    if state.get("text") == "bad":
        raise ValueError("bad text")
    return {"log": ["check"]}


def shout(state: State):
    return {"text": state.get("text", "").upper(), "log": ["shout"]}


upper = StateGraph(State).add_sequence([check, shout]).add_edge(START, "check")  # a builder


class Steps(State, total=False):
    left: int
    gate: str


async def step(state: Steps):
    """The last step but one waits until the file `gate` exists."""
    while state["left"] == 2 and state.get("gate") and not os.path.exists(state["gate"]):
        await asyncio.sleep(0.02)
    return {"left": state["left"] - 1, "log": [f"{state['text']}{state['left']}"]}


steps = (
    StateGraph(Steps)
    .add_node(step)
    .add_edge(START, "step")
    .add_conditional_edges("step", lambda state: "step" if state["left"] else END, ["step", END])
    .compile()
)


def ask(state: Steps):
    return {"log": [interrupt("first?"), interrupt("second?")], "left": 2}


asks = StateGraph(Steps).add_sequence([ask, step]).add_edge(START, "ask").compile()


class Text(TypedDict, total=False):
    text: str


def confirm(state: Text):
    return {"text": state["text"] + interrupt("sure?")}


inner = StateGraph(Text).add_node(confirm).add_edge(START, "confirm").compile()
outer = StateGraph(State).add_sequence([("inner", inner), shout]).add_edge(START, "inner").compile()
twice = StateGraph(Steps).add_sequence([confirm, step, ("again", confirm)]).add_edge(START, "confirm").compile()
deep = StateGraph(Steps).add_node("twice", twice).add_edge(START, "twice").compile()


class Wide(State):
    asides: Annotated[NotRequired[list[int]], "as middleware writes it"]


narrow = StateGraph(Wide, output_schema=Text).add_node(shout).add_edge(START, "shout").compile()


@dataclass
class Taste:
    tone: str = "plain"
    thread_id: str = ""


class Seen(TypedDict, total=False):
    keys: dict
    metadata: dict
    tone: str
    team: str


def look(state: Seen, config, runtime: Runtime[Taste]):
    keys = {key: value for key, value in config["configurable"].items() if isinstance(value, (str, int, list))}
    user = config["configurable"].get("langgraph_auth_user")
    return {
        "keys": keys,
        "metadata": config["metadata"],
        "tone": runtime.context.tone + runtime.context.thread_id,
        "team": user and user.team,
    }


probe = StateGraph(Seen, context_schema=Taste).add_node(look).add_edge(START, "look").compile()
