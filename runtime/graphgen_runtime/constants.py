"""`langgraph.constants`."""

from typing import Any

from graphgen_runtime.engine.names import *  # noqa: F403


def __getattr__(name: str) -> Any:
    if name not in ("Send", "Interrupt"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from graphgen_runtime import types
    from graphgen_runtime.engine.deprecation import warn_replaced

    warn_replaced(f"constants.{name}", f"types.{name}")
    return getattr(types, name)
