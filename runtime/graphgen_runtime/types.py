"""`langgraph.types`. Each name loads on first use, since `dataclasses` alone doubles a small program's start."""

from typing import TYPE_CHECKING

from graphgen_runtime.engine.lazy import lazy_exports

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.config import interrupt as interrupt
    from graphgen_runtime.values.annotations import *  # noqa: F403
    from graphgen_runtime.values.control import *  # noqa: F403
    from graphgen_runtime.values.policies import *  # noqa: F403
    from graphgen_runtime.values.retry import *  # noqa: F403
    from graphgen_runtime.values.send import *  # noqa: F403
    from graphgen_runtime.values.snapshots import *  # noqa: F403
    from graphgen_runtime.values.tool_events import *  # noqa: F403

_HOMES = {
    "values.send": "Send",
    "values.control": "Command GraphOutput Interrupt Overwrite",
    "values.retry": "RetryPolicy default_retry_on",
    "values.policies": "CachePolicy TimeoutPolicy TracePolicy default_cache_key omit_payload",
    "values.snapshots": "PregelTask StateSnapshot StateUpdate",
    "values.annotations": "All Checkpointer CheckpointPayload CheckpointStreamPart CheckpointTask CustomStreamPart "
    "DebugPayload DebugStreamPart Durability MessagesStreamPart StreamMode StreamPart StreamWriter TaskPayload "
    "TaskResultPayload TasksStreamPart UpdatesStreamPart ValuesStreamPart",
    "values.tool_events": "ToolsPayload ToolsStreamPart",
    "engine.core.config": "interrupt",
    "engine.unsupported": "PregelExecutableTask",
    "engine.api.builders": "ensure_valid_checkpointer",
}

if not TYPE_CHECKING:
    __all__ = " ".join(_HOMES.values()).split()
__getattr__ = lazy_exports(__name__, _HOMES)
