"""`langgraph._internal._runnable`."""

from graphgen_runtime.engine.bridge.callable import RunnableCallable, RunnableLike, coerce_to_runnable

__all__ = ["RunnableCallable", "RunnableLike", "coerce_to_runnable"]
