"""A list of chat messages as a key of the state."""

import uuid
from collections.abc import Container, Sequence
from functools import partial
from operator import attrgetter
from typing import Annotated, Any, Literal

from graphgen_runtime.engine.core.config import current_config
from graphgen_runtime.engine.names import CONF, CONFIG_KEY_SEND
from graphgen_runtime.engine.optional import needs_langchain

with needs_langchain("A state of chat messages (add_messages, MessagesState)"):
    from langchain_core.messages import (
        AnyMessage,
        BaseMessage,
        BaseMessageChunk,
        MessageLikeRepresentation,
        RemoveMessage,
        convert_to_messages,
        convert_to_openai_messages,
        message_chunk_to_message,
    )

# It comes with langchain-core. Before Python 3.12, pydantic reads only this TypedDict.
from typing_extensions import TypedDict

Messages = list[MessageLikeRepresentation] | MessageLikeRepresentation
Format = Literal["langchain-openai"] | None
REMOVE_ALL_MESSAGES = "__remove_all__"

_id_of = attrgetter("id")
_whole_classes: set[type] = set()  # message classes that were seen to need no conversion


def add_messages(left: Messages | None = None, right: Messages | None = None, **options: Any) -> Any:
    """Append `right` to `left`. A message whose id is already there replaces that one, or removes it.

    `add_messages(format="langchain-openai")` is a reducer that also gives the contents OpenAI's form.
    """
    if left is not None and right is not None:
        return _merge(left, right, **options)
    if left is None and right is None:
        return partial(_merge, **options)
    raise ValueError(f"add_messages needs two values, but {'left' if left is None else 'right'!r} is None")


def _merge(left: Messages, right: Messages, *, format: Format = None) -> list[BaseMessage]:
    old, old_ids = _identified(left)
    new, new_ids = _identified(right)
    removals = [index for index, message in enumerate(new) if isinstance(message, RemoveMessage)]
    for index in reversed(removals):
        if new_ids[index] == REMOVE_ALL_MESSAGES:
            return _edit([], [], new[index + 1 :], cleared={*old_ids, *new_ids[:index]})
    fresh_ids = set(new_ids)
    if not removals and len(fresh_ids) == len(new) and fresh_ids.isdisjoint(old_ids):
        merged = old + new
    else:
        merged = _edit(old, old_ids, new)
    if format == "langchain-openai":
        return convert_to_messages(convert_to_openai_messages(merged))
    if format:
        raise ValueError(f"add_messages has no format {format!r}. Use 'langchain-openai' or None.")
    return merged


def _identified(value: Any) -> tuple[list[BaseMessage], list[str]]:
    """Whole messages and their ids. This runs over the history on every write, so it keeps out of Python loops."""
    messages = value if isinstance(value, list) else [value]
    if not _whole_classes.issuperset(map(type, messages)):
        classes = set(map(type, messages))
        _whole_classes.update(filter(_is_whole, classes))
        if not _whole_classes.issuperset(classes):
            messages = [message_chunk_to_message(message) for message in convert_to_messages(messages)]
    ids = list(map(_id_of, messages))
    if not all(ids):
        for index, message in enumerate(messages):
            if message.id is None:
                message.id = str(uuid.uuid4())
            ids[index] = message.id
    return messages, ids


def _is_whole(cls: type) -> bool:
    return issubclass(cls, BaseMessage) and not issubclass(cls, BaseMessageChunk)


def _edit(
    old: list[BaseMessage], old_ids: list[str], new: list[BaseMessage], cleared: Container[str | None] = ()
) -> list[BaseMessage]:
    merged = old.copy()
    position: dict[str | None, int] = {id: index for index, id in enumerate(old_ids)}
    removed = set()
    for message in new:
        if isinstance(message, RemoveMessage):
            if message.id not in position and message.id not in cleared:
                raise ValueError(f"Cannot remove the message with the id {message.id!r}: it doesn't exist")
            removed.add(message.id)
        elif message.id in position:
            merged[position[message.id]] = message
            removed.discard(message.id)
        else:
            position[message.id] = len(merged)
            merged.append(message)
            removed.discard(message.id)
    return [message for message in merged if message.id not in removed] if removed else merged


def _messages_delta_reducer(state: list[Any], writes: Sequence[Any]) -> list[BaseMessage]:
    """The reducer for a `DeltaChannel` of messages. Its writes are replayed, so it must not invent ids."""
    flat = [item for write in writes for item in (write if isinstance(write, list) else [write])]
    slots = dict(enumerate(convert_to_messages(state)))
    slot_of = {message.id: slot for slot, message in slots.items() if message.id is not None}
    for free_slot, message in enumerate(convert_to_messages(flat), len(slots)):
        if message.id is None:
            slots[free_slot] = message
        elif not isinstance(message, RemoveMessage):
            slots[slot_of.setdefault(message.id, free_slot)] = message
        elif message.id in slot_of:
            del slots[slot_of.pop(message.id)]
    return list(slots.values())


class MessagesState(TypedDict):
    messages: Annotated[list[AnyMessage], add_messages]


def push_message(message: MessageLikeRepresentation, *, state_key: str | None = "messages") -> BaseMessage:
    """From inside a node: stream a message now, and write it to `state_key` with the node's update."""
    from graphgen_runtime.engine.bridge.messages import stream_pushed

    config = current_config()
    (pushed,) = convert_to_messages([message])
    if pushed.id is None:
        raise ValueError("push_message needs a message that has an id")
    stream_pushed(pushed, config)
    if state_key:
        config[CONF][CONFIG_KEY_SEND]([(state_key, pushed)])
    return pushed
