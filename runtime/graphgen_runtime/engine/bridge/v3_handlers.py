"""The callback handlers that feed `stream_events(version="v3")`."""

from __future__ import annotations

from contextlib import suppress
from typing import Any
from uuid import UUID

from langchain_core.messages import ToolMessage
from langchain_core.outputs import LLMResult
from langchain_core.tracers._streaming import _V2StreamingCallbackHandler

from graphgen_runtime.engine.bridge.messages import MessagesHandler, StreamHandler, reply_in
from graphgen_runtime.engine.bridge.tool_streams import _tool_call_writer
from graphgen_runtime.errors import GraphDrained, GraphInterrupt


class MessageEventsHandler(MessagesHandler, _V2StreamingCallbackHandler):
    """The second base asks models for protocol events, which take the place of tokens."""

    hidden = (ToolMessage,)
    gives_events = True

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.streamed: set[UUID] = set()

    def on_llm_new_token(self, token: Any, **run: Any) -> None:
        pass

    def on_stream_event(self, event: Any, *, run_id: UUID, **run: Any) -> None:
        if run_id in self.sources:
            self.streamed.add(run_id)
            ns, metadata = self.sources[run_id]
            self.emit((ns, "messages", (event, {**metadata, "run_id": str(run_id)})))

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **run: Any) -> None:
        if run_id in self.streamed and (message := reply_in(response)) is not None:
            self.mark_seen(message)
        super().on_llm_end(response, run_id=run_id)


class ToolsHandler(StreamHandler):
    """The stream mode `tools`: each tool call's start, partial outputs and end."""

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.calls: dict[UUID, Any] = {}

    def on_tool_start(self, serialized: Any, input_str: str, *, run_id: UUID, **run: Any) -> None:
        ns = self.namespace(run.get("metadata"), run.get("tags"))
        if ns is None:
            return

        def report(event: str, **details: Any) -> None:
            call_id = run.get("tool_call_id") or str(run_id)
            self.emit((ns, "tools", {"event": event, "tool_call_id": call_id, **details}))

        self.calls[run_id] = report, _tool_call_writer.set(lambda delta: report("tool-output-delta", delta=delta))
        given = {} if run.get("inputs") is None else {"input": run["inputs"]}
        report("tool-started", tool_name=(serialized or {}).get("name") or run.get("name") or "", **given)

    def on_tool_end(self, output: Any, *, run_id: UUID, **run: Any) -> None:
        self._finish(run_id, "tool-finished", output=output)

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **run: Any) -> None:
        if isinstance(error, (GraphInterrupt, GraphDrained)):  # the call is paused, and has not failed
            self._finish(run_id, None)
        else:
            self._finish(run_id, "tool-error", message=str(error))

    def _finish(self, run_id: UUID, event: str | None, **details: Any) -> None:
        if run_id in self.calls:
            report, token = self.calls.pop(run_id)
            with suppress(ValueError):  # an async tool ends in another context than it started in
                _tool_call_writer.reset(token)
            if event:
                report(event, **details)
