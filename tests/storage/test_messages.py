"""Messages skip pydantic where that changes nothing, so each kind is compared with LangGraph, which never skips it."""

from datetime import date

import pytest
from langchain_core import messages as lc
from langgraph.checkpoint.serde import jsonplus as real_jsonplus

from graphgen_runtime.checkpoint.serde.jsonplus import JsonPlusSerializer
from tests.storage.samples import Box, Person, typed

ours, real = JsonPlusSerializer(), real_jsonplus.JsonPlusSerializer()
CALL = {"name": "search", "args": {"q": ["a", {"b": None}]}, "id": "call-1"}
RAW_CALL = {"id": "call-1", "type": "function", "function": {"name": "search", "arguments": "{}"}}
USAGE = {"input_tokens": 1, "output_tokens": 2, "total_tokens": 3}
DETAILS = {"input_token_details": {"cache_read": 1, "audio": 0, "other": 4}, "output_token_details": {"reasoning": 2}}


class Reply(lc.AIMessage):
    mood: str = "calm"


def changed(message, **fields):
    for name, value in fields.items():
        setattr(message, name, value)
    return message


EVERYDAY = {
    "human": lc.HumanMessage("hi", name="ann"),
    "system": lc.SystemMessage("rules"),
    "tool": lc.ToolMessage("42", tool_call_id="call-1", artifact={"rows": [1]}, status="error"),
    "tool calls": lc.AIMessage("", tool_calls=[CALL], additional_kwargs={"tool_calls": [RAW_CALL]}),
    "usage": lc.AIMessage("a", usage_metadata={**USAGE, **DETAILS}, response_metadata={"model": "m"}),
    "blocks": lc.AIMessage(["a", {"type": "text", "text": "b", "annotations": []}]),
    "tool blocks": lc.ToolMessage([{"type": "text", "text": "b"}], tool_call_id="call-1"),
}
UNUSUAL = {
    "no id": lc.HumanMessage("hi", id=None),
    "extra field": lc.HumanMessage("hi", source="web"),
    "invalid call": lc.AIMessage("", invalid_tool_calls=[{"name": "f", "args": "{", "id": "1", "error": "bad"}]),
    "chunk": lc.AIMessageChunk("a", tool_call_chunks=[{"name": "f", "args": "{}", "id": "1", "index": 0}]),
    "removal": lc.RemoveMessage("1"),
    "role": lc.ChatMessage("a", role="judge"),
    "subclass": Reply("a"),
    "objects inside": lc.ToolMessage("a", tool_call_id="1", artifact=[Box(1), Person(name="p"), date.min, (1,)]),
    "tuple key": lc.AIMessage("a", response_metadata={(1, 2): 3}),
    "surrogate": lc.HumanMessage("\ud800"),
    "only output details": lc.AIMessage("a", usage_metadata={**USAGE, "output_token_details": {"reasoning": 2}}),
    "calls set later": changed(lc.AIMessage(""), tool_calls=[CALL]),
    "calls removed": changed(lc.AIMessage("", additional_kwargs={"tool_calls": [RAW_CALL]}), tool_calls=[]),
    "number as id": changed(lc.HumanMessage("a"), id=7),
    "number as call id": changed(lc.ToolMessage("a", tool_call_id="1"), tool_call_id=7),
    "number as content": changed(lc.ToolMessage("a", tool_call_id="1"), content=[7]),
    "no content": changed(lc.AIMessage("a"), content=None),
    "usage as text": changed(lc.AIMessage("a"), usage_metadata={**USAGE, "total_tokens": "3"}),
}


def everything_in(message):
    return type(message), vars(message), message.model_fields_set, message.model_extra, message.__pydantic_private__


@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
@pytest.mark.parametrize("message", (EVERYDAY | UNUSUAL).values(), ids=EVERYDAY | UNUSUAL)
def test_a_message_is_stored_and_loaded_as_on_langgraph(message):
    stored = ours.dumps_typed([message] * 2)
    assert stored == real.dumps_typed([message] * 2)
    assert list(map(everything_in, ours.loads_typed(stored))) == list(map(everything_in, real.loads_typed(stored)))


@pytest.mark.parametrize("message", EVERYDAY.values(), ids=EVERYDAY)
def test_everyday_messages_do_not_go_through_pydantic(message, monkeypatch):
    ours.loads_typed(ours.dumps_typed(message))
    monkeypatch.setattr(type(message), "__init__", lambda *_, **__: pytest.fail("it was validated"))
    monkeypatch.setattr(type(message), "model_dump", lambda *_: pytest.fail("it was dumped"))
    assert vars(ours.loads_typed(ours.dumps_typed(message))) == vars(message)


def test_loaded_messages_share_nothing_and_later_changes_are_saved():
    stored = ours.dumps_typed([lc.AIMessage("a", id="1")] * 3)
    _, first, second = ours.loads_typed(stored)
    first.content, first.note = "b", "extra"
    first.additional_kwargs["seen"] = True
    assert ours.dumps_typed([second] * 3) == stored
    assert everything_in(ours.loads_typed(ours.dumps_typed(first))) == everything_in(first)


def test_a_message_from_another_langchain_release_is_validated():
    ours.loads_typed(ours.dumps_typed(lc.AIMessage("a")))
    fields = {"content": "a", "id": "1", "example": False}
    message = ours.loads_typed(typed(5, "langchain_core.messages.ai", "AIMessage", fields, "model_validate_json"))
    assert (message.tool_calls, message.model_extra) == ([], {"example": False})
