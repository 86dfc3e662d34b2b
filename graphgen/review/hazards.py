"""What a change does to a thread that was stored before it. The tests confirm each by continuing such a thread."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

Sign = Literal["+", "-", "~"]


class Hazard(StrEnum):
    GRAPH_GONE = "its threads have no graph to continue them"
    NODE_GONE = "a thread that waits at this node looks finished: its answer and all later nodes are dropped"
    NODE_GONE_IN_SUBGRAPH = "a thread that waits at this node ends the subgraph early, and goes on without its answer"
    NODE_SKIPPED = "a thread that is already past this point never runs the new node, even if it is an approval"
    SUBGRAPH_RESTARTS = "a thread that is paused inside the subgraph loses its progress there"
    DEFER_ON = "a thread that waits at this node fails on loading"
    DEFER_ON_JOIN = "a thread that has reached this node's join fails on loading, even a finished one"
    ARRIVALS_FORGOTTEN = "earlier arrivals are forgotten, so in a thread that is under way the target does not run"
    JOIN_GONE = "a thread that waits at the join's target looks finished"
    ANSWERS_MISPLACED = "in a thread that is paused in this node, answers go to the wrong questions"
    KEY_GONE = "its stored value is lost, and a thread that comes to an interrupt_before pauses there on every resume"
    KEY_REQUIRED = "a paused thread has no value for it, so building the state fails"
    TYPE_REFUSED = "a stored value of the old type fails with ValidationError"
    TYPE_MIXED = "nodes and the reducer get stored values of the old type"
    DELTA_UNREAD = "on LangGraph 1.2.9 the stored value reads as empty"
    CHANNEL_MISREAD = "the new channel may drop or misread the stored value"
    CLASS_GONE = "its stored instances load as plain data"


@dataclass(frozen=True)
class Change:
    sign: Sign
    text: str
    hazard: Hazard | None = None
    node: str | None = None  # the node that it alters, by its new name
