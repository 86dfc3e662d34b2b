"""`langgraph.pregel`."""

from graphgen_runtime.engine.api.graph import CompiledStateGraph, Pregel
from graphgen_runtime.engine.lazy import lazy_exports

__all__ = ["CompiledStateGraph", "Pregel"]

__getattr__ = lazy_exports(__name__, {"engine.unsupported": "NodeBuilder"})
