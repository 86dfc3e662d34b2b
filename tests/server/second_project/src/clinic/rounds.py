"""A subgraph for each bed, all of which pause at once."""

import operator
from typing import Annotated

from langgraph.config import get_stream_writer
from langgraph.graph import START, StateGraph
from langgraph.types import Send, interrupt
from typing_extensions import TypedDict


class Charts(TypedDict):
    charts: Annotated[list[str], operator.add]


class Bed(Charts):
    bed: str


class Ward(Charts):
    beds: list[str]


def examine(state: Bed):
    get_stream_writer()({"at": state["bed"]})
    return {"bed": state["bed"].upper()}


def sign(state: Bed):
    return {"charts": [f"{state['bed']}: {interrupt(state['bed'])}"]}


visit = StateGraph(Bed, output_schema=Charts).add_sequence([examine, sign]).add_edge(START, "examine").compile()


def each_bed(state: Ward):
    return [Send("visit", {"bed": bed}) for bed in state["beds"]]


graph = StateGraph(Ward).add_node("visit", visit).add_conditional_edges(START, each_bed, ["visit"]).compile()
