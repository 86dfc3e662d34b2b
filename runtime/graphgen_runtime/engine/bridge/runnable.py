"""A compiled graph as a LangChain `Runnable`, and Runnables as nodes. This module loads without langchain-core."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from functools import cache, partial
from typing import Any

from graphgen_runtime.engine.core.context import LANGCHAIN_CONFIG
from graphgen_runtime.engine.lazy import layer
from graphgen_runtime.engine.optional import needs_langchain

# What a graph borrows from `Runnable`. They are listed so that `hasattr(graph, other)` imports nothing.
_BORROWED = frozenset(
    "__or__ __ror__ as_tool assign astream_log atransform bind config_specs get_input_schema get_prompts input_schema "
    "map output_schema pick pipe transform with_alisteners with_fallbacks with_listeners with_retry with_types".split()
)
_SCHEMA_METHODS = frozenset(
    "config_schema get_config_jsonschema get_context_jsonschema get_input_jsonschema get_output_jsonschema "
    "get_output_schema".split()
)
_SCHEMA_PROPERTIES = {"InputType": "input_type", "OutputType": "output_type"}
_INTERNALS = frozenset("attach_branch attach_edge attach_node channels trigger_to_nodes".split())


@cache
def adopt() -> None:
    """Make graphs pass for Runnables, and a `Command` for what a tool may return. Neither can inherit that up front."""
    from langchain_core.messages.tool import ToolOutputMixin
    from langchain_core.runnables import Runnable

    from graphgen_runtime.pregel import Pregel
    from graphgen_runtime.values.control import CommandBase

    Runnable.register(Pregel)
    for command in CommandBase.__subclasses__():
        if not issubclass(command, ToolOutputMixin):
            command.__bases__ += (ToolOutputMixin,)


def runnable_attribute(graph: Any, name: str) -> Any:
    """An attribute that a graph has on LangGraph, and that its class here leaves out because it needs a package."""
    if name in _SCHEMA_METHODS:
        return partial(getattr(_schemas(name), name), graph)
    if name in _SCHEMA_PROPERTIES:
        return getattr(_schemas(name), _SCHEMA_PROPERTIES[name])(graph)
    if name in ("stream_events", "astream_events"):
        return partial(_events, graph, name)
    if name in _BORROWED or LANGCHAIN_CONFIG in sys.modules and name in vars(_runnable_class(name)):
        return _borrow(graph, name)
    why = ": it is part of LangGraph's engine. Use get_graph(), or change the builder" if name in _INTERNALS else ""
    raise AttributeError(f"{type(graph).__name__!r} object has no attribute {name!r}{why}", name=name, obj=graph)


def _schemas(feature: str) -> Any:
    with needs_langchain(f"graph.{feature}"):
        return layer("engine.bridge.schemas")


def _runnable_class(feature: str) -> Any:
    with needs_langchain("A graph in a chain" if feature.startswith("__") else f"graph.{feature}"):
        from langchain_core.runnables import Runnable
    adopt()
    return Runnable


def _borrow(graph: Any, name: str) -> Any:
    member = vars(_runnable_class(name))[name]
    return member.__get__(graph) if hasattr(member, "__get__") else member


def _events(graph: Any, method: str, /, input: Any, config: Any = None, *, version: str = "v2", **options: Any) -> Any:
    if version != "v3":
        return _borrow(graph, method)(input, config, version=version, **options)

    async def opened() -> Any:
        return layer("engine.bridge.stream_events").project(graph, input, config, True, **options)

    return (
        opened()
        if method == "astream_events"
        else layer("engine.bridge.stream_events").project(graph, input, config, False, **options)
    )


def coerce_node(action: Any, name: str | None) -> Any:
    """The Runnable that a dict or a generator function stands for."""
    with needs_langchain("A node or router that is a dict or a generator"):
        from langchain_core.runnables import RunnableLambda, RunnableParallel
    return RunnableParallel(action) if isinstance(action, dict) else RunnableLambda(action, name=name)


def has_native_async(runnable: Any) -> bool:
    """Whether `ainvoke` stays on the event loop throughout, so that a timeout can cancel it."""
    from langchain_core.runnables import Runnable, RunnableLambda, RunnableParallel, RunnableSequence
    from langchain_core.runnables.base import RunnableBindingBase

    from graphgen_runtime._internal._runnable import RunnableCallable, off_the_loop

    if isinstance(runnable, RunnableBindingBase):
        return has_native_async(runnable.bound)
    if isinstance(runnable, RunnableSequence):
        return all(map(has_native_async, runnable.steps))
    if isinstance(runnable, RunnableParallel):
        return all(map(has_native_async, runnable.steps__.values()))
    if isinstance(runnable, (RunnableCallable, RunnableLambda)):
        function = getattr(runnable, "afunc", None)
        return function is not None and getattr(function, "func", None) is not off_the_loop
    return type(runnable).ainvoke is not Runnable.ainvoke


def nested_graphs(runnable: Any) -> Iterable[Any]:
    """What a Runnable is made of or refers to, among which a child graph may be."""
    from langchain_core.runnables import RunnableLambda, RunnableSequence

    from graphgen_runtime._internal._runnable import RunnableCallable
    from graphgen_runtime.engine.bridge.subgraphs import named_values

    if isinstance(runnable, (RunnableCallable, RunnableLambda)):
        return named_values(getattr(runnable, "func", None) or runnable.afunc)
    return runnable.steps if isinstance(runnable, RunnableSequence) else ()
