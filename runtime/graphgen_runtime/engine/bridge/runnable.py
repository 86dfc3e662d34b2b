"""A compiled graph as a LangChain `Runnable`. This module loads without langchain-core."""

from __future__ import annotations

import sys
from functools import partial
from typing import Any

from graphgen_runtime.engine.bridge.tracing import adopt
from graphgen_runtime.engine.core.config import LANGCHAIN_CONFIG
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
_INTERNALS = frozenset("attach_branch attach_edge attach_node schema_to_mapper".split())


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
        from graphgen_runtime.engine.bridge import schemas
    return schemas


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

    from graphgen_runtime.engine.bridge.stream_events import project

    async def opened() -> Any:
        return project(graph, input, config, True, **options)

    return opened() if method == "astream_events" else project(graph, input, config, False, **options)
