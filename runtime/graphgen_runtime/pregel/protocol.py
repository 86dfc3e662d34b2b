"""`langgraph.pregel.protocol`."""

from typing import Any

from graphgen_runtime.engine.bridge.subgraphs import is_remote
from graphgen_runtime.pregel import Pregel


class _OfAnyGraph(type):
    def __instancecheck__(cls, value: Any) -> bool:
        if cls is PregelProtocol:
            return isinstance(value, Pregel) or is_remote(value)
        return super().__instancecheck__(value)

    def __subclasscheck__(cls, other: type) -> bool:
        return issubclass(other, Pregel) if cls is PregelProtocol else super().__subclasscheck__(other)


class PregelProtocol(Pregel, metaclass=_OfAnyGraph):
    """What a compiled graph and a `RemoteGraph` both are."""
