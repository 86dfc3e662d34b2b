"""Saving and loading a message without pydantic, where that would change nothing."""

from collections.abc import Callable
from typing import Any

from msgpack import ExtType

from graphgen_runtime.engine.storage.format import EXT_PYDANTIC_V2, MAX_TYPED_DEPTH

NOT_PLAIN = (TypeError, ValueError, OverflowError, KeyError)  # what packing a message's fields may raise

_EVERYDAY = frozenset(
    (f"langchain_core.messages.{kind.lower()}", f"{kind}Message") for kind in ("AI", "Human", "System", "Tool")
)
_TOOL_CALL_KEYS = ("name", "args", "id", "type")
_USAGE_KEYS = ("input_tokens", "output_tokens", "total_tokens", "input_token_details", "output_token_details")
_INT = frozenset((int,))
_SLOTS = ("__dict__", "__pydantic_fields_set__", "__pydantic_extra__", "__pydantic_private__")
_new_tuple = tuple.__new__  # for ExtType, whose constructor's checks cost as much as packing a message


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
    if type(usage) is not dict or tuple(usage) != _USAGE_KEYS[: len(usage)]:
        return False
    for count in usage.values():
        if type(count) is not int and not (type(count) is dict and _INT.issuperset(map(type, count.values()))):
            return False
    return True


class Shortcut:
    def __init__(self, cls: Any) -> None:
        self.module, self.name = cls.__module__, cls.__name__
        self.fields = [] if cls.__private_attributes__ else list(getattr(cls, "__pydantic_fields__", ()))
        self.make = _maker(cls, set(self.fields))

    def stored(self, fields: dict[str, Any], pack_plain: Callable[[Any], bytes]) -> ExtType:
        payload = [self.module, self.name, fields, "model_validate_json"]
        return _new_tuple(ExtType, (EXT_PYDANTIC_V2, pack_plain([payload])[1:]))

    def encoder(self, dumped: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
        """`dumped` is the encoder that goes through pydantic."""

        def encode(writer: Any, message: Any) -> Any:
            fields = message.__dict__
            try:
                if not message.__pydantic_extra__ and is_settled(fields) and writer.depth < MAX_TYPED_DEPTH:
                    return self.stored(fields, writer.pack_plain)
            except NOT_PLAIN:
                pass
            return dumped(writer, message)

        return encode

    def can_make(self, fields: Any) -> bool:
        """Whether `make` may take these stored fields without validating them again."""
        return type(fields) is dict and bool(fields) and [*fields] == self.fields and is_settled(fields)


BY_CLASS: dict[type, Shortcut] = {}


def shortcut_for(cls: type) -> Shortcut | None:
    if cls not in BY_CLASS and (cls.__module__, cls.__name__) in _EVERYDAY:
        BY_CLASS[cls] = Shortcut(cls)
    return BY_CLASS.get(cls)


def _maker(cls: type, names: set[str]) -> Callable[[dict[str, Any]], Any]:
    new = object.__new__
    set_dict, set_given, set_extra, set_private = (
        next(vars(base)[slot] for base in cls.__mro__ if slot in vars(base)).__set__ for slot in _SLOTS
    )

    def make(fields: dict[str, Any]) -> Any:
        message: Any = new(cls)
        set_dict(message, fields)
        set_given(message, names.copy())
        set_extra(message, {})
        set_private(message, None)
        return message

    return make
