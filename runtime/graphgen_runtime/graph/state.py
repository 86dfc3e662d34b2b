"""`langgraph.graph.state`."""

from typing import TYPE_CHECKING

from graphgen_runtime.engine.api.graph import CompiledStateGraph
from graphgen_runtime.engine.lazy import lazy_exports
from graphgen_runtime.engine.names import END, START

if TYPE_CHECKING:
    from graphgen_runtime.engine.api.stand_in import StateGraph

__all__ = ["END", "START", "CompiledStateGraph", "StateGraph"]

# A program whose builders were all rewritten may annotate with CompiledStateGraph, and must not load the stand-in.
__getattr__ = lazy_exports(__name__, {"engine.api.stand_in": "StateGraph"})
