"""Running chosen nodes on a `concurrent.futures.Executor`: `{"configurable": {"graphgen_executors": {node: pool}}}`."""


class ExecutorError(RuntimeError):
    """A node was sent to another process, and something that it needs cannot go there or come back."""
