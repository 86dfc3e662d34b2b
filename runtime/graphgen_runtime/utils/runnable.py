"""`langgraph.utils.runnable`."""

from graphgen_runtime._internal._runnable import RunnableCallable, RunnableLike

__all__ = ["RunnableCallable", "RunnableLike"]
