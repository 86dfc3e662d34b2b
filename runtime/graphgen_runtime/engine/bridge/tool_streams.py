"""Where `ToolRuntime.emit_output_delta` finds the stream of the tool call that is running."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

_tool_call_writer: ContextVar[Callable[[Any], None] | None] = ContextVar("tool_call_writer", default=None)
