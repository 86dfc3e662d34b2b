"""`langgraph.channels`: the classes that a state key may name in `Annotated`."""

from graphgen_runtime.channels.any_value import AnyValue
from graphgen_runtime.channels.base import BaseChannel
from graphgen_runtime.channels.binop import BinaryOperatorAggregate
from graphgen_runtime.channels.delta import DeltaChannel
from graphgen_runtime.channels.ephemeral_value import EphemeralValue
from graphgen_runtime.channels.last_value import LastValue, LastValueAfterFinish
from graphgen_runtime.channels.named_barrier_value import NamedBarrierValue, NamedBarrierValueAfterFinish
from graphgen_runtime.channels.topic import Topic
from graphgen_runtime.channels.untracked_value import UntrackedValue

__all__ = [
    "AnyValue",
    "BaseChannel",
    "BinaryOperatorAggregate",
    "DeltaChannel",
    "EphemeralValue",
    "LastValue",
    "LastValueAfterFinish",
    "NamedBarrierValue",
    "NamedBarrierValueAfterFinish",
    "Topic",
    "UntrackedValue",
]
