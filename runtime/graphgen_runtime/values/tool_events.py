"""The annotations of `stream_mode="tools"`, which LangGraph names from 1.3 on."""

from typing import Any, Literal, NotRequired, TypedDict


class _OfCall(TypedDict):
    tool_call_id: str


class _Started(_OfCall):
    event: Literal["tool-started"]
    tool_name: str
    input: NotRequired[dict[str, Any]]


class _Delta(_OfCall):
    event: Literal["tool-output-delta"]
    delta: Any


class _Finished(_OfCall):
    event: Literal["tool-finished"]
    output: Any


class _Failed(_OfCall):
    event: Literal["tool-error"]
    message: str


ToolsPayload = _Started | _Delta | _Finished | _Failed


class ToolsStreamPart(TypedDict):
    type: Literal["tools"]
    ns: tuple[str, ...]
    data: ToolsPayload
