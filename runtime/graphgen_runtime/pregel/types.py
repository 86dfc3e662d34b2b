"""`langgraph.pregel.types`, the old home of `langgraph.types`."""

from graphgen_runtime import types
from graphgen_runtime.engine.deprecation import warn_replaced


def __getattr__(name: str) -> object:
    if name not in types.__all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    warn_replaced("langgraph.pregel.types", "langgraph.types")
    return getattr(types, name)
