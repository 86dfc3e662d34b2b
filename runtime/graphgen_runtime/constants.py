"""Names that programs and stored checkpoints see. Each has LangGraph's value."""

import os
from typing import Any

from graphgen_runtime.lazy import layer

START = "__start__"
END = "__end__"
TAG_NOSTREAM = "nostream"
TAG_HIDDEN = "langsmith:hidden"

# Channels and the kinds of a task's saved writes
ROOT = "__root__"
TASKS = "__pregel_tasks"
BRANCH = "branch:to:"
INPUT = "__input__"
INTERRUPT = "__interrupt__"
RESUME = "__resume__"
ERROR = "__error__"
ERROR_SOURCE_NODE = "__error_source_node__"
NO_WRITES = "__no_writes__"
OVERWRITE = "__overwrite__"

# Task paths and namespaces
PULL = "__pregel_pull"
PUSH = "__pregel_push"
NS_SEP = "|"
NS_END = ":"
NULL_TASK_ID = "00000000-0000-0000-0000-000000000000"

DEFAULT_RECURSION_LIMIT = int(os.environ.get("LANGGRAPH_DEFAULT_RECURSION_LIMIT", 10007))
DEFAULT_ERROR_HANDLER = "__default_error_handler__"
ERROR_HANDLER_PREFIX = "__error_handler__"

# Keys of config["configurable"]
CONF = "configurable"
CONFIG_KEY_THREAD_ID = "thread_id"
CONFIG_KEY_CHECKPOINT_ID = "checkpoint_id"
CONFIG_KEY_CHECKPOINT_NS = "checkpoint_ns"
CONFIG_KEY_CHECKPOINT_MAP = "checkpoint_map"
CONFIG_KEY_CACHE = "__pregel_cache"
CONFIG_KEY_CHECKPOINTER = "__pregel_checkpointer"
CONFIG_KEY_EXECUTORS = "graphgen_executors"  # ours: the nodes that run on an Executor
CONFIG_KEY_NODE_ERROR = "__pregel_node_error"
CONFIG_KEY_READ = "__pregel_read"
CONFIG_KEY_READ_STATE = "__pregel_read_state"
CONFIG_KEY_RUNTIME = "__pregel_runtime"
CONFIG_KEY_SEND = "__pregel_send"
CONFIG_KEY_TASK = "__pregel_task"  # ours: how a child graph finds the task that called it
CONFIG_KEY_TASK_ID = "__pregel_task_id"

MISSING: Any = object()


class OverwriteBase:
    """Lets the engine recognize an `Overwrite` without importing dataclasses."""

    __slots__ = ()
    value: Any


def __getattr__(name: str) -> Any:
    if name not in ("Send", "Interrupt"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    layer("deprecation").warn_replaced(f"constants.{name}", f"types.{name}")
    return getattr(layer("types"), name)
