"""The databases in tests/fixtures hold this graph's threads, so it never changes."""

import asyncio
import operator
import os
from typing import Annotated

from langgraph.graph import START, StateGraph
from langgraph.types import interrupt
from typing_extensions import TypedDict


class State(TypedDict, total=False):
    asks: bool
    waits: bool
    log: Annotated[list[str], operator.add]


def draft(state: State, config):
    return {"log": [config["configurable"].get("tone", "plain")]}


async def send(state: State):
    if state.get("waits") and "WAITS_FOR_EVER" in os.environ:
        await asyncio.Event().wait()
    return {"log": [interrupt("send?") if state.get("asks") else "sent"]}


graph = StateGraph(State).add_sequence([draft, send]).add_edge(START, "draft").compile()
