"""Where the supported releases of langchain-core differ."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from contextvars import Context, copy_context
from functools import cache
from inspect import signature
from typing import Any

import langchain_core

from graphgen_runtime.engine.supported import complaint

# A deployment may have another release than the compiler saw.
if _complaint := complaint("langchain-core", langchain_core.__version__):
    raise ImportError(". ".join(_complaint))

from langchain_core.runnables import config as configs
from langchain_core.tracers._streaming import _StreamingCallbackHandler

from graphgen_runtime.engine.bridge.messages import StreamHandler

# Later releases know a handler that wants tokens by its methods, and early ones only by its class.
_StreamingCallbackHandler.register(StreamHandler)

_FOR_TRACES = "langsmith_inheritable_metadata"


def metadata_arguments(manager_class: Any, metadata: Any, for_traces: dict[str, Any]) -> dict[str, Any]:
    """For `configure`. Before 1.3 it has no metadata for traces alone, and LangGraph gave it to every handler."""
    if _keeps_traces_apart(manager_class):
        return {"inheritable_metadata": metadata, _FOR_TRACES: for_traces}
    return {"inheritable_metadata": {**for_traces, **(metadata or {})}}


@cache
def _keeps_traces_apart(manager_class: Any) -> bool:
    return _FOR_TRACES in signature(manager_class.configure).parameters


def traced_context(config: Any) -> AbstractContextManager[Context]:
    """A context in which both LangChain and `@traceable` functions find the config's run."""
    if hasattr(configs, "set_config_context"):
        return configs.set_config_context(config)
    context = copy_context()
    context.run(configs._set_config_context, config)
    return nullcontext(context)
