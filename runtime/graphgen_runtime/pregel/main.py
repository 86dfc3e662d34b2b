"""`langgraph.pregel.main`."""

from graphgen_runtime.engine.unsupported import NodeBuilder
from graphgen_runtime.pregel import Pregel

__all__ = ["NodeBuilder", "Pregel"]
