"""`langgraph.callbacks`: handlers that are told when a graph pauses and when it resumes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal
from uuid import UUID

from graphgen_runtime.engine.optional import needs_langchain

with needs_langchain("GraphCallbackHandler"):
    from langchain_core.callbacks import BaseCallbackHandler
    from langchain_core.callbacks.manager import ahandle_event, handle_event

GraphLifecycleStatus = Literal["input", "pending", "done", "interrupt_before", "interrupt_after", "out_of_steps"]


@dataclass(frozen=True)
class GraphResumeEvent:
    run_id: UUID | None
    status: GraphLifecycleStatus
    checkpoint_id: str
    checkpoint_ns: tuple[str, ...]


@dataclass(frozen=True)
class GraphInterruptEvent:
    run_id: UUID | None
    status: GraphLifecycleStatus
    checkpoint_id: str
    checkpoint_ns: tuple[str, ...]
    interrupts: tuple[Any, ...]


GraphLifecycleEvent = GraphInterruptEvent | GraphResumeEvent


class GraphCallbackHandler(BaseCallbackHandler):
    """Pass one in `config["callbacks"]`. Either method may be a coroutine function."""

    def on_interrupt(self, event: GraphInterruptEvent) -> Any:
        """The root graph has paused, and its thread is saved."""

    def on_resume(self, event: GraphResumeEvent) -> Any:
        """A graph or subgraph has loaded the checkpoint that it continues from."""


class GraphCallbacks:
    """The graph handlers of a config. With `is_async`, the results of the two methods have to be awaited."""

    def __init__(self, config: Mapping[str, Any], run_id: UUID | None, is_async: bool) -> None:
        given = config.get("callbacks") or ()
        handlers: Any = [given] if isinstance(given, BaseCallbackHandler) else getattr(given, "handlers", given)
        self.handlers: list[Any] = [each for each in handlers if isinstance(each, GraphCallbackHandler)]
        self.run_id, self.is_async = run_id, is_async
        self._tell = ahandle_event if is_async else handle_event

    def on_interrupt(self, event: GraphInterruptEvent) -> Any:
        return self._tell(self.handlers, "on_interrupt", None, event)

    def on_resume(self, event: GraphResumeEvent) -> Any:
        return self._tell(self.handlers, "on_resume", None, event)


def get_sync_graph_callback_manager_for_config(
    config: Mapping[str, Any], *, run_id: UUID | None = None
) -> GraphCallbacks:
    return GraphCallbacks(config, run_id, is_async=False)


def get_async_graph_callback_manager_for_config(
    config: Mapping[str, Any], *, run_id: UUID | None = None
) -> GraphCallbacks:
    return GraphCallbacks(config, run_id, is_async=True)
