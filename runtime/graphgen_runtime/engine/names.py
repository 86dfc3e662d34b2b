"""Names and ids that programs and stored checkpoints see. Each has LangGraph's value or form."""

import os
from collections.abc import Callable, Iterable
from functools import cache
from time import gmtime, strftime, time_ns
from typing import Any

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
PREVIOUS = "__previous__"  # what an entrypoint saved
RETURN = "__return__"  # the result of a `@task`
CACHED_WRITES = "__pregel_ns_writes"  # the first part of a cache's namespaces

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


def trigger_channel(label: str) -> str:
    """The channel that edges, routes and gotos write in order to start a node."""
    return BRANCH + label


def join_channel(sources: Iterable[str], label: str) -> str:
    return f"join:{'+'.join(sources)}:{label}"


def node_triggers(label: str, join_channels: Iterable[str] = ()) -> tuple[str, ...]:
    """All the channels that start a node, in the order in which its tasks' ids list them."""
    return (START,) if label == START else tuple(sorted((trigger_channel(label), *join_channels)))


def as_uuid(digits: str) -> str:
    return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"


def task_id(checkpoint_id: str, scope: str, step: int, node: str, cause: str) -> str:
    """How saved writes find their task again. `scope` is the task's namespace without its id.

    `cause` is what `by_triggers`, `by_send`, `by_call` or `by_failure` gives.
    """
    text = f"{scope}{step}{node}{cause}"
    return as_uuid(_hasher()(bytes.fromhex(checkpoint_id.replace("-", "")) + text.encode()))


def by_triggers(triggers: Iterable[str]) -> str:
    return PULL + "".join(triggers)


def by_send(index: int) -> str:
    return f"{PUSH}{index}"


def by_call(callers_path: tuple[Any, ...], index: int) -> str:
    return f"{PUSH}{path_text(callers_path)}{index}"


def by_failure(failed_task_id: str) -> str:
    return f"{PUSH}node_error_handler{failed_task_id}"


def path_text(path: Any) -> str:
    """A task's path as savers keep it, which sorts as the path does."""
    if isinstance(path, tuple):
        return "~" + ", ".join(map(path_text, path))
    return f"{path:010d}" if isinstance(path, int) else str(path)


def interrupt_id(namespace: str) -> str:
    return _hasher()(namespace.encode())


@cache
def _hasher() -> Callable[[bytes], str]:
    from graphgen_runtime.engine.xxh3 import xxh3_128_hex  # only a run that saves or pauses needs it

    return xxh3_128_hex


# A version 6 UUID counts ticks of 100 ns from 15 October 1582.
_TICKS_BEFORE_1970 = 0x01B21DD213814000

_last_tick = 0
_node = ""
_second = (-1, "")


# These two are formatted directly: `uuid` and `datetime` are slow to import and to call.


def new_checkpoint_id(step: int) -> str:
    """A version 6 UUID with `step` as its clock sequence. Each sorts after the last, however coarse the clock."""
    global _last_tick, _node
    tick = time_ns() // 100 + _TICKS_BEFORE_1970
    # No call or loop lies between reading `_last_tick` and setting it, so another thread cannot come between them.
    _last_tick = tick = tick if tick > _last_tick else _last_tick + 1
    if not _node:
        _node = os.urandom(6).hex()
    digits = hex(tick << 16 | 0x8000 | step & 0x3FFF)
    return f"{digits[2:10]}-{digits[10:14]}-6{digits[14:17]}-{digits[17:]}-{_node}"


def timestamp() -> str:
    """The time now, as `datetime.now(UTC).isoformat()` gives it."""
    global _second
    seconds, micros = divmod(time_ns() // 1000, 1_000_000)
    known, text = _second
    if seconds != known:
        text = strftime("%Y-%m-%dT%H:%M:%S", gmtime(seconds))
        _second = seconds, text
    return f"{text}.{str(micros).zfill(6)}+00:00" if micros else f"{text}+00:00"


def _start_afresh() -> None:
    global _node
    _node = ""


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)
