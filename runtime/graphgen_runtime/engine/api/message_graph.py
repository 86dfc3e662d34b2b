"""`MessageGraph`. It is kept apart so that `add_messages` does not load the builder."""

from typing import Annotated

from langchain_core.messages import AnyMessage

from graphgen_runtime.engine.api.stand_in import StateGraph
from graphgen_runtime.engine.bridge.message_lists import add_messages
from graphgen_runtime.engine.deprecation import warn_replaced


class MessageGraph(StateGraph):
    """A graph whose whole state is one list of messages."""

    def __init__(self) -> None:
        warn_replaced("MessageGraph", "StateGraph(MessagesState)")
        super().__init__(Annotated[list[AnyMessage], add_messages])  # type: ignore[arg-type]
