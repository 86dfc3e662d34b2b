"""What LangGraph has and graphgen does not build. These names import, the compiler warns of them, and running fails."""

from __future__ import annotations

from types import GenericAlias
from typing import Any, NoReturn

_USE_A_BUILDER = "Build the graph with StateGraph, or keep this part of the program on LangGraph."

# A name's path under `langgraph`, and what to do instead.
UNSUPPORTED = {
    "pregel.NodeBuilder": _USE_A_BUILDER,
    "pregel.main.NodeBuilder": _USE_A_BUILDER,
    "types.PregelExecutableTask": "Read a thread's tasks from get_state().tasks, or stream the mode 'tasks'.",
}


class UnsupportedError(NotImplementedError):
    """The program ran a feature of LangGraph that graphgen does not have."""

    def __init__(self, feature: str, remedy: str) -> None:
        super().__init__(feature, remedy)
        self.feature = feature
        self.remedy = remedy

    def __str__(self) -> str:
        return f"graphgen does not support {self.feature}. {self.remedy}"


def refuse(path: str) -> NoReturn:
    raise UnsupportedError(f"langgraph.{path}", UNSUPPORTED[path])


class UnsupportedGraph:
    """A graph that can be made, named and added as a node, so that its module imports. It cannot be run."""

    path: str
    name: str | None = None
    __class_getitem__: Any = classmethod(GenericAlias)

    def get_name(self) -> str | None:
        return self.name

    def with_config(self, *args: Any, **kwargs: Any) -> UnsupportedGraph:
        return self

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        refuse(self.path)

    invoke = stream = batch = stream_events = get_graph = get_state = get_state_history = update_state = __call__
    ainvoke = astream = abatch = astream_events = aget_graph = aget_state = aget_state_history = __call__
    aupdate_state = __call__


class NodeBuilder:
    """LangGraph's way to write a node against raw channels."""

    def __init__(self) -> None:
        refuse("pregel.NodeBuilder")


class PregelExecutableTask:
    """A task of LangGraph's own engine."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        refuse("types.PregelExecutableTask")
