"""`langgraph.graph.message`."""

import uuid as uuid  # tests patch `langgraph.graph.message.uuid.uuid4`
from typing import TYPE_CHECKING

from graphgen_runtime.engine.bridge.message_lists import *  # noqa: F403
from graphgen_runtime.engine.bridge.message_lists import _messages_delta_reducer as _messages_delta_reducer
from graphgen_runtime.engine.lazy import lazy_exports

if TYPE_CHECKING:
    from graphgen_runtime.engine.api.message_graph import MessageGraph as MessageGraph

__getattr__ = lazy_exports(__name__, {"engine.api.message_graph": "MessageGraph"})
