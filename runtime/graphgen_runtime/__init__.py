"""What a program compiled by graphgen needs in order to run. Modules mirror the `langgraph.*` paths."""

from graphgen_runtime.engine.lazy import lazy_exports

__version__ = "0.2.0"

# The short imports: `from graphgen import Command` compiles to `from graphgen_runtime import Command`.
EXPORTS = {
    "constants": "END START",
    "graph.state": "StateGraph",
    "graph.message": "MessagesState add_messages",
    "pregel": "CompiledStateGraph",
    "types": "CachePolicy Command GraphOutput Interrupt Overwrite RetryPolicy Send StateSnapshot StateUpdate "
    "StreamWriter TimeoutPolicy interrupt",
    "config": "get_config get_store get_stream_writer",
    "runtime": "RunControl Runtime get_runtime",
    "errors": "GraphDrained GraphRecursionError InvalidUpdateError NodeError NodeTimeoutError ShapeError",
    "managed": "IsLastStep RemainingSteps",
    "checkpoint.memory": "InMemorySaver",
    "checkpoint.sqlite": "SqliteSaver",
    "store.memory": "InMemoryStore",
    "cache.memory": "InMemoryCache",
}

__getattr__ = lazy_exports(__name__, EXPORTS)
