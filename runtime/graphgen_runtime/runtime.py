"""`langgraph.runtime`."""

from typing import Any

from graphgen_runtime.config import get_config
from graphgen_runtime.engine.names import CONF, CONFIG_KEY_RUNTIME
from graphgen_runtime.typing import ContextT
from graphgen_runtime.values.runtime import DEFAULT_RUNTIME, ExecutionInfo, RunControl, Runtime, ServerInfo

__all__ = ["DEFAULT_RUNTIME", "BaseUser", "ExecutionInfo", "RunControl", "Runtime", "ServerInfo", "get_runtime"]

BaseUser = Any


def get_runtime(context_schema: type[ContextT] | None = None) -> Runtime[ContextT]:
    """The running node's runtime. `context_schema` is only for type checkers."""
    return get_config()[CONF].get(CONFIG_KEY_RUNTIME)
