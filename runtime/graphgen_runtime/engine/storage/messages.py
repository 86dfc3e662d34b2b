"""Shortcuts for LangChain's four everyday messages, which a chat thread saves and loads in full on every turn."""

from functools import cache
from typing import Any

EVERYDAY_MESSAGES = frozenset(
    (f"langchain_core.messages.{kind.lower()}", f"{kind}Message") for kind in ("AI", "Human", "System", "Tool")
)
_TOOL_CALL_KEYS = ("name", "args", "id", "type")
_USAGE_KEYS = ("input_tokens", "output_tokens", "total_tokens", "input_token_details", "output_token_details")


def is_settled(fields: dict[str, Any]) -> bool:
    """Whether pydantic would keep all of a message's fields as they are, both in validating it and in dumping it."""
    content = fields["content"]
    if type(content) is not str and not (type(content) is list and {str, dict}.issuperset(map(type, content))):
        return False
    if type(fields["id"]) is not str:
        return False
    if "tool_calls" not in fields:
        return "tool_call_id" not in fields or type(fields["tool_call_id"]) is str
    if calls := fields["tool_calls"]:
        if type(calls) is not list or not all(map(_is_settled_call, calls)):
            return False
    elif fields["additional_kwargs"] and "tool_calls" in fields["additional_kwargs"]:
        return False
    usage = fields["usage_metadata"]
    return not fields["invalid_tool_calls"] and (usage is None or _is_settled_usage(usage))


def _is_settled_call(call: Any) -> bool:
    return type(call) is dict and tuple(call) == _TOOL_CALL_KEYS and call["type"] == "tool_call"


def _is_settled_usage(usage: Any) -> bool:
    return type(usage) is dict and tuple(usage) == _USAGE_KEYS[: len(usage)] and all(map(_is_count, usage.values()))


def _is_count(count: Any) -> bool:
    return type(count) is int or (type(count) is dict and all(type(part) is int for part in count.values()))


@cache
def message_builder(cls: Any) -> Any:
    """A function that makes a `cls` of stored fields without validating them again, or gives None if it must."""
    names = list(getattr(cls, "__pydantic_fields__", ()))
    if not names or cls.__private_attributes__:
        return lambda fields: None
    all_set, new = set(names), object.__new__
    slots = ("__dict__", "__pydantic_fields_set__", "__pydantic_extra__", "__pydantic_private__")
    set_dict, set_given, set_extra, set_private = (
        next(vars(base)[slot] for base in cls.__mro__ if slot in vars(base)).__set__ for slot in slots
    )

    def build(fields: Any) -> Any:
        if type(fields) is not dict or [*fields] != names or not is_settled(fields):
            return None
        message = new(cls)
        set_dict(message, fields)
        set_given(message, all_set.copy())
        set_extra(message, {})
        set_private(message, None)
        return message

    return build
