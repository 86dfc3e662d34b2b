"""`langgraph.pregel._tools`."""

from graphgen_runtime.engine.bridge.tool_streams import _tool_call_writer

__all__ = ["_tool_call_writer"]
