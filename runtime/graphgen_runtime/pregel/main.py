"""`langgraph.pregel.main`."""

from graphgen_runtime.pregel import Pregel
from graphgen_runtime.unsupported import NodeBuilder

__all__ = ["NodeBuilder", "Pregel"]
