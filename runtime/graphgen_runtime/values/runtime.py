"""The values of one run that a node can ask for by naming a parameter `runtime`."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any, Generic, Self

from graphgen_runtime.engine.names import CONFIG_KEY_RUNTIME
from graphgen_runtime.typing import ContextT


@dataclass(frozen=True, slots=True)
class ExecutionInfo:
    checkpoint_id: str
    checkpoint_ns: str
    task_id: str
    thread_id: str | None = None
    run_id: str | None = None
    node_attempt: int = 1
    node_first_attempt_time: float | None = None

    def patch(self, **overrides: Any) -> "ExecutionInfo":
        return replace(self, **overrides)


@dataclass(frozen=True, slots=True)
class ServerInfo:
    assistant_id: str
    graph_id: str
    user: Any = None


class RunControl:
    """Asks a run to stop after its current step, with that step saved."""

    __slots__ = ("_reason",)

    def __init__(self) -> None:
        self._reason: str | None = None

    def request_drain(self, reason: str = "shutdown") -> None:
        self._reason = reason

    @property
    def drain_requested(self) -> bool:
        return self._reason is not None

    @property
    def drain_reason(self) -> str | None:
        return self._reason


def no_stream_writer(chunk: Any) -> None:
    """Drops the chunk: nothing streams it."""


def no_heartbeat() -> None:
    """Does nothing: no idle timeout is running."""


@dataclass(kw_only=True, slots=True, frozen=True)
class Runtime(Generic[ContextT]):
    context: ContextT = None  # type: ignore[assignment]
    store: Any = None
    stream_writer: Callable[[Any], None] = no_stream_writer
    heartbeat: Callable[[], None] = no_heartbeat
    previous: Any = None
    execution_info: ExecutionInfo | None = None
    server_info: ServerInfo | None = None
    control: RunControl | None = None

    def merge(self, other: "Runtime[ContextT]") -> Self:
        """This runtime, with each value that `other` sets."""
        given = {field.name: getattr(other, field.name) for field in fields(self)}
        unset = {field.name for field in fields(self) if given[field.name] is field.default}
        unset |= {name for name in ("context", "store") if not given[name]}
        return replace(self, **{name: value for name, value in given.items() if name not in unset})

    def override(self, **overrides: Any) -> Self:
        return replace(self, **overrides)

    def patch_execution_info(self, **overrides: Any) -> Self:
        if self.execution_info is None:
            raise RuntimeError("This runtime has no execution_info to patch")
        return replace(self, execution_info=self.execution_info.patch(**overrides))

    @property
    def drain_requested(self) -> bool:
        return self.drain_reason is not None

    @property
    def drain_reason(self) -> str | None:
        return self.control.drain_reason if self.control else None


DEFAULT_RUNTIME: Runtime[Any] = Runtime()


def server_info_from(configurable: dict[str, Any]) -> ServerInfo | None:
    assistant, graph, user = map(configurable.get, ("assistant_id", "graph_id", "langgraph_auth_user"))
    user = user if hasattr(user, "identity") else None
    if assistant is None and graph is None and user is None:
        return getattr(configurable.get(CONFIG_KEY_RUNTIME), "server_info", None)
    return ServerInfo(str(assistant or ""), str(graph or ""), user)
