"""`langgraph.graph`."""

from typing import TYPE_CHECKING

from graphgen_runtime.engine.lazy import lazy_exports
from graphgen_runtime.engine.names import END, START

if TYPE_CHECKING:
    from graphgen_runtime.graph.message import MessageGraph, MessagesState, add_messages
    from graphgen_runtime.graph.state import StateGraph

__all__ = ["END", "START", "MessageGraph", "MessagesState", "StateGraph", "add_messages"]

# A program whose builders were all rewritten imports START and END from here, and must not load the stand-in.
__getattr__ = lazy_exports(
    __name__, {"graph.state": "StateGraph", "graph.message": "MessageGraph MessagesState add_messages"}
)
