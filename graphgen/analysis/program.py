"""The facts about the whole program: its graphs, how they nest, and how they were compiled."""

from __future__ import annotations

import ast
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from graphgen.analysis.code import CodeReader, function_of
from graphgen.analysis.graph import Graph
from graphgen.analysis.sources import Sources, covers
from graphgen.analysis.usage import Usage
from graphgen.diagnostics import Site
from graphgen.trace.live import CompileCall, LiveGraph, LiveProgram
from graphgen_runtime.engine.bridge.subgraphs import named_values
from graphgen_runtime.engine.core.signatures import is_runnable
from graphgen_runtime.pregel import CompiledStateGraph


@contextmanager
def collector_paused() -> Iterator[None]:
    """Syntax trees are many small objects that all stay alive, and scanning them is wasted time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


class Program:
    def __init__(self, live: LiveProgram) -> None:
        self.live = live
        self.sources = Sources(live)
        self.usage = Usage(self.sources)
        self.reader = CodeReader(self.sources, self.usage)
        self._graphs: dict[object, Graph] = {}
        # `with_config` copies a compiled graph, and the copy shares its `program`.
        self._traced = {call.graph.program: graph for graph in live.graphs for call in graph.compiles}

    def graph(self, live: LiveGraph) -> Graph:
        if live not in self._graphs:
            self._graphs[live] = Graph(self, live.shape, live.builder, live.site, live.compiles)
        return self._graphs[live]

    def traced(self, compiled: CompiledStateGraph) -> LiveGraph | None:
        """None for a plain builder's graph in a compiled output, which tells the trace nothing."""
        return self._traced.get(compiled.program)

    def compiled(self, compiled: CompiledStateGraph) -> Graph:
        """The trace keeps one builder of each shape, and a factory may fill that shape with other callables."""
        live, builder = self.traced(compiled), compiled.builder
        if live and any(builder.nodes.get(name) is spec for name, spec in live.builder.nodes.items()):
            return self.graph(live)
        if compiled.program not in self._graphs:
            site, compiles = (live.site, live.compiles) if live else (Site(str(self.live.project.targets[0].file)), [])
            self._graphs[compiled.program] = Graph(self, compiled.wiring.shape(), builder, site, compiles)
        return self._graphs[compiled.program]

    def subgraph(self, target: Any) -> Graph | None:
        """The graph that a node is, if it is one."""
        return self.compiled(target) if issubclass(type(target), CompiledStateGraph) else None

    def graphs_in(self, target: Any) -> Iterator[CompiledStateGraph]:
        """The graph that a node is, or those that its function or its Runnable names."""
        candidates = [target] if is_runnable(target) else list(named_values(function_of(target)))
        candidates.append(getattr(target, "__self__", None))  # child.invoke
        seen = set()
        for candidate in candidates:
            # It goes by `type`, since a proxy object may act on any lookup, even that of `isinstance`.
            if issubclass(type(candidate), CompiledStateGraph):
                yield candidate
            elif id(candidate) not in seen and any(cls.__name__ == "Runnable" for cls in type(candidate).__mro__):
                from graphgen_runtime.engine.bridge.subgraphs import nested_graphs

                seen.add(id(candidate))
                candidates.extend(nested_graphs(candidate))

    def gotos(self, live: LiveGraph) -> dict[str, tuple[str | None, ...]]:
        """As `LiveGraph.gotos` has them. Every graph of this shape shares one wiring, so all of them count.

        A name that the environment may decide counts as unread, or the output would differ between machines.
        """
        graphs = dict.fromkeys([self.graph(live), *(self.compiled(call.graph) for call in live.compiles)])
        found: dict[str, tuple[str | None, ...]] = {}
        for name in sorted(self.graph(live).nodes):
            links = (link for graph in graphs for link in graph.choices(graph.nodes[name], only_fixed=True))
            labels = {self.graph(live).labels[link.target] for link in links}
            is_unread = any(graph.has_unread_goto(graph.nodes[name]) for graph in graphs)
            if labels or is_unread:
                found[name] = (*sorted(labels), *[None] * is_unread)
        return found

    @property
    def is_served(self) -> bool:
        """Whether a server runs its graphs, and gives them a checkpointer."""
        return any(target.graph_id for target in self.live.project.targets)

    def may_be_subgraph(self, graph: Graph, call: CompileCall) -> bool:
        if id(call.graph.program) in self._nested or self.unbuilt or self.usage.may_use("entrypoint"):
            return True
        # A node of another graph may call it, anywhere in code that was not read.
        return any(other.site not in graph.inner_sites for other in self._blind)

    def surely_lacks(self, call: CompileCall, keyword: str) -> bool:
        """Whether the graph has no `checkpointer` or `cache`, here and wherever else the program runs."""
        if getattr(call.graph, keyword) not in (None, False) or self.usage.may_use(
            f".{keyword}=", f"__pregel_{keyword}"
        ):
            return False
        written = self.sources.calls_at(call.site, "compile")
        given = [each.value for found in written for each in found.keywords if each.arg in (keyword, None)]
        given += [each for found in written for each in found.args if keyword == "checkpointer"]
        return bool(written) and all(isinstance(each, ast.Constant) for each in given)

    @cached_property
    def has_unseen_breakpoints(self) -> bool:
        """Whether breakpoints are set by anything but a `compile()` that ran, such as a call of `invoke`."""
        seen = {call.site for graph in self.live.graphs for call in graph.compiles}
        return self.usage.may_use(".interrupt_before_nodes=", ".interrupt_after_nodes=") or not all(
            any(site.file == place.file and covers(call, site.line) for site in seen)
            for place, call in self.usage.breakpoint_calls
        )

    @cached_property
    def _nested(self) -> set[int]:
        nodes = (node for live in self.live.graphs for node in self.graph(live).nodes.values())
        return {id(node.spec.action.target.program) for node in nodes if node.subgraph}

    @cached_property
    def _blind(self) -> list[Graph]:
        graphs = map(self.graph, self.live.graphs)
        return [graph for graph in graphs if any(node.is_blind and not node.subgraph for node in graph.nodes.values())]

    @cached_property
    def unbuilt(self) -> list[Site]:
        """The `StateGraph(...)` calls that the trace never ran."""
        built = {graph.site for graph in self.live.graphs}
        return sorted(
            Site(file.path, call.lineno)
            for file in self.sources.files
            for call in file.calls.get("StateGraph", ())
            if not any((file.path, line) in built for line in range(call.lineno, (call.end_lineno or call.lineno) + 1))
        )
