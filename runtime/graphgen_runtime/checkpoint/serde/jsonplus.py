"""`langgraph.checkpoint.serde.jsonplus`."""

from graphgen_runtime.engine.storage.serializer import JsonPlusSerializer

__all__ = ["JsonPlusSerializer"]
