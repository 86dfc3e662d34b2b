"""`langgraph.channels.transcript`, of LangGraph 1.3."""

import warnings
from typing import Any

from graphgen_runtime.channels.binop import BinaryOperatorAggregate
from graphgen_runtime.engine.bridge.message_lists import add_messages
from graphgen_runtime.engine.core.schemas import Field
from graphgen_runtime.engine.core.shape import REDUCER


class TranscriptChannel(BinaryOperatorAggregate):
    """A list of messages. Nodes see what they do on LangGraph 1.3, and checkpoints hold it whole, as a plain list."""

    def __init__(self, typ: Any, *, search_text: Any = None) -> None:
        super().__init__(list, add_messages)
        if search_text is not None:
            warnings.warn("`search_text` has no effect, since graphgen stores no transcript to search.", stacklevel=2)

    def as_field(self, key: str, annotation: Any) -> Field:
        if type(self) is TranscriptChannel:
            return Field(REDUCER, list, add_messages)
        return super().as_field(key, annotation)
