"""Errors. Those that LangGraph also raises have its names and base classes, since programs catch them."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.lazy import lazy_exports

if TYPE_CHECKING:
    from graphgen_runtime.values.control import Command, Interrupt
    from graphgen_runtime.values.control import NodeError as NodeError

_INVALID_RESUME = "_graphgen_invalid_resume"


class ErrorCode(Enum):
    GRAPH_RECURSION_LIMIT = "GRAPH_RECURSION_LIMIT"
    INVALID_CONCURRENT_GRAPH_UPDATE = "INVALID_CONCURRENT_GRAPH_UPDATE"
    INVALID_GRAPH_NODE_RETURN_VALUE = "INVALID_GRAPH_NODE_RETURN_VALUE"
    MULTIPLE_SUBGRAPHS = "MULTIPLE_SUBGRAPHS"
    INVALID_CHAT_HISTORY = "INVALID_CHAT_HISTORY"


def create_error_message(*, message: str, error_code: ErrorCode) -> str:
    return f"{message}\nError code: {error_code.value}"


class ShapeError(Exception):
    """The program built a graph that differs from every graph that was compiled."""

    def __init__(self, message: str, differences: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.differences = tuple(differences)


class EmptyChannelError(Exception):
    """A channel was read before it had a value."""


class EmptyInputError(Exception):
    """A run got no input and has nothing to resume."""


class InvalidUpdateError(Exception):
    """A write that the state cannot take."""


class TaskNotFound(Exception):
    pass


class GraphRecursionError(RecursionError):
    """The run took more steps than its `recursion_limit`."""


class GraphBubbleUp(Exception):
    """A signal, not a failure: it passes through retries and error handlers."""


class GraphDrained(GraphBubbleUp):
    def __init__(self, reason: str = "shutdown") -> None:
        super().__init__(f"Graph drained: {reason}")
        self.reason = reason


class GraphInterrupt(GraphBubbleUp):
    def __init__(self, interrupts: Sequence[Interrupt] = ()) -> None:
        super().__init__(interrupts)


class NodeInterrupt(GraphInterrupt):
    """The old way to pause. Use `interrupt()`."""

    def __init__(self, value: Any, id: str | None = None) -> None:
        from graphgen_runtime.engine.deprecation import warn_replaced
        from graphgen_runtime.values.control import Interrupt

        warn_replaced("NodeInterrupt", "interrupt()")
        super().__init__([Interrupt(value) if id is None else Interrupt(value, id)])


class ParentCommand(GraphBubbleUp):
    def __init__(self, command: Command[Any]) -> None:
        super().__init__(command)


class NodeCancelledError(Exception):
    def __init__(self, node: str, message: str | None = None) -> None:
        super().__init__(message or f"Node {node!r} raised asyncio.CancelledError")
        self.node = node


class NodeTimeoutError(Exception):
    def __init__(
        self,
        node: str,
        elapsed: float,
        *,
        kind: str,
        idle_timeout: float | None = None,
        run_timeout: float | None = None,
    ) -> None:
        timeout = {"idle": idle_timeout, "run": run_timeout}.get(kind)
        if timeout is None:
            raise ValueError("kind must be 'idle' or 'run', and the timeout of that kind is required")
        super().__init__(f"Node '{node}' exceeded its {kind} timeout of {timeout:.3f}s (elapsed: {elapsed:.3f}s).")
        self.node, self.elapsed, self.kind = node, elapsed, kind
        self.timeout, self.idle_timeout, self.run_timeout = timeout, idle_timeout, run_timeout


class UnknownInterruptError(Exception):
    """For programs to catch. LangGraph 1.3 raises it only in a private mode of its server's, which graphgen lacks."""

    def __init__(
        self, message: str, *, reason: str, interrupt_ids: Sequence[str] = (), pending_ids: Sequence[str] = ()
    ) -> None:
        super().__init__(message)
        self.reason, self.interrupt_ids, self.pending_ids = reason, tuple(interrupt_ids), tuple(pending_ids)


def mark_invalid_resume(error: BaseException) -> None:
    setattr(error, _INVALID_RESUME, True)


def is_invalid_resume(error: BaseException) -> bool:
    """Whether an answer failed its `response_schema`. That is the caller's mistake: nothing retries or handles it."""
    return getattr(error, _INVALID_RESUME, False) is True


__getattr__ = lazy_exports(__name__, {"values.control": "NodeError"})
