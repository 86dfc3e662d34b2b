"""The attributes of a compiled graph that no run needs, and what setting one after `compile()` does."""

from __future__ import annotations

from typing import Any

from graphgen_runtime.engine.api.fixed import FixedDict, FixedList, refuse_change
from graphgen_runtime.engine.api.nodes import Nodes, own_program
from graphgen_runtime.engine.core.program import CompiledGraph, Program


def read(graph: CompiledGraph, name: str) -> Any:
    views = vars(graph).setdefault("_views", {})
    if name not in views:
        views.setdefault(name, Nodes(graph) if name == "nodes" else _VIEWS[name](graph.program))
    return views[name]


def _channels(program: Program) -> FixedDict:
    from graphgen_runtime.engine.api.channel_views import of_graph

    return of_graph(program)


def _trigger_to_nodes(program: Program) -> FixedDict:
    what = "graph.trigger_to_nodes"
    pairs = ((trigger, FixedList([name], what)) for name, node in program.nodes.items() for trigger in node.triggers)
    return FixedDict(pairs, what)


_VIEWS: dict[str, Any] = {"channels": _channels, "trigger_to_nodes": _trigger_to_nodes}


def write(graph: Any, name: str, value: Any) -> None:
    if name in ("retry_policy", "cache_policy"):
        program = own_program(graph)
        program.policies = {**program.policies, name: value}
        for node in program.nodes.values():
            node.options.inherit(program.policies)
        vars(graph)[name] = value
    elif value == getattr(graph, name):
        return
    elif name == "output_channels":
        keys = [value] if isinstance(value, str) else list(value)
        if unknown := [key for key in keys if key not in graph.program.key_set]:
            raise ValueError(f"Output channel '{unknown[0]}' not in known channels")
        program = own_program(graph)
        program.output_channels, program.output_set = value if isinstance(value, str) else keys, frozenset(keys)
        vars(graph)[name] = value if isinstance(value, str) else FixedList(keys, "graph.output_channels in place")
    elif name == "nodes" and value.keys() == graph.nodes.keys():
        for key, node in value.items():
            graph.nodes[key] = node
    else:
        refuse_change(f"graph.{name}")
