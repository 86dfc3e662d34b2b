"""`langgraph.checkpoint.memory`."""

from graphgen_runtime.engine.storage.memory import InMemorySaver, MemorySaver

__all__ = ["InMemorySaver", "MemorySaver"]
