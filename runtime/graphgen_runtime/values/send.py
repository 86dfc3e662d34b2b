"""`Send`: one task for a node, with its own input."""

from typing import Any

from graphgen_runtime.values.stored import stored_as_langgraph


@stored_as_langgraph
class Send:
    __slots__ = ("node", "arg", "timeout")

    def __init__(self, /, node: str, arg: Any, *, timeout: Any = None) -> None:
        if timeout is not None:
            from graphgen_runtime.values.policies import TimeoutPolicy

            timeout = TimeoutPolicy.coerce(timeout)
        self.node = node
        self.arg = arg
        self.timeout = timeout

    def __hash__(self) -> int:
        return hash((self.node, self.arg, self.timeout))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Send) and (self.node, self.arg, self.timeout) == (other.node, other.arg, other.timeout)

    def __repr__(self) -> str:
        timeout = "" if self.timeout is None else f", timeout={self.timeout!r}"
        return f"Send(node={self.node!r}, arg={self.arg!r}{timeout})"
