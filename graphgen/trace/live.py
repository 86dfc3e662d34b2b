"""The traced program while it is still alive in the child. This is what an analysis is given."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from graphgen.diagnostics import Site
from graphgen.project import Project, Target
from graphgen.trace.results import TracedGraph
from graphgen_runtime.engine.core.shape import Shape
from graphgen_runtime.graph.state import StateGraph
from graphgen_runtime.pregel import CompiledStateGraph


@dataclass(frozen=True)
class CompileCall:
    site: Site
    arguments: dict[str, Any]  # those that were passed, by name
    graph: CompiledStateGraph


@dataclass(eq=False)
class LiveGraph:
    name: str
    shape: Shape
    site: Site
    builder: StateGraph  # as it was when it had this shape
    maker: str  # as in TracedBuilder
    compiles: list[CompileCall] = field(default_factory=list)
    targets: list[str] = field(default_factory=list)
    # By node name, the labels (or END) that its own result may go to. None among them: one that could not be read.
    # An analysis fills it in.
    gotos: dict[str, tuple[str | None, ...]] = field(default_factory=dict)

    def frozen(self, package: str) -> TracedGraph:
        return TracedGraph(
            name=self.name,
            shape=self.shape,
            site=self.site,
            targets=tuple(self.targets),
            package=package,
            names=self.builder.callable_names(),
            gotos=tuple(sorted(self.gotos.items())),
        )


@dataclass(frozen=True)
class LiveProgram:
    project: Project
    graphs: tuple[LiveGraph, ...]  # in the order of `Trace.graphs`
    modules: Mapping[str, Path]  # first-party
    values: tuple[tuple[Target, Any], ...] = ()  # what each target gave; None for a bare module


def builder_of(value: Any) -> StateGraph | None:
    """The builder of a graph, or the builder itself. It goes by `type`, since a proxy object may act on any lookup."""
    if issubclass(type(value), CompiledStateGraph):
        value = value.builder
    return value if issubclass(type(value), StateGraph) else None


def name_graphs(
    graphs: list[LiveGraph], modules: Mapping[str, Path], graph_of: Callable[[StateGraph], LiveGraph | None]
) -> None:
    """Name each graph after a global that holds it: a compiled graph before a builder, and its own module first."""
    by_compiled = {id(call.graph): graph for graph in graphs for call in graph.compiles}
    best: dict[LiveGraph, tuple[bool, bool, str]] = {}
    for module, file in sorted(modules.items()):
        for name, value in list(vars(sys.modules[module]).items()):
            builder = builder_of(value)
            graph = by_compiled.get(id(value)) or (graph_of(builder) if builder is not None else None)
            if graph and isinstance(name, str):
                rank = (value is builder, str(file) != graph.site.file, name)
                best[graph] = min(rank, best.get(graph, rank))
    for graph in graphs:
        graph.name = (best[graph][2].strip("_") if graph in best else graph.name) or "graph"
