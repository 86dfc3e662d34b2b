"""Running nodes on an Executor. Only the node's own function moves: its routers, retries and handler stay."""
