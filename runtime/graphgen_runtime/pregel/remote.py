"""`langgraph.pregel.remote`."""

from graphgen_runtime.engine.remote.graph import RemoteGraph
from graphgen_runtime.engine.remote.runs import RemoteException

__all__ = ["RemoteException", "RemoteGraph"]
