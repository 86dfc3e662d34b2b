"""The facts about the whole program: its graphs, how they nest, and how they were compiled."""

from __future__ import annotations

import ast
from functools import cached_property
from typing import Any

from graphgen.checks.code import CodeReader
from graphgen.checks.graph import Graph
from graphgen.checks.sources import Sources, covers
from graphgen.checks.survey import Survey
from graphgen.trace.live import CompileCall, LiveGraph, LiveProgram
from graphgen_runtime.pregel import CompiledStateGraph


class Program:
    def __init__(self, live: LiveProgram) -> None:
        self.live = live
        self.sources = Sources(live)
        self.survey = Survey(self.sources)
        self.reader = CodeReader(self.sources, self.survey)
        self._graphs: dict[LiveGraph, Graph] = {}
        # `with_config` copies a compiled graph, and the copy shares its `program`.
        self._by_program = {id(call.graph.program): graph for graph in live.graphs for call in graph.compiles}

    def graph(self, live: LiveGraph) -> Graph:
        if live not in self._graphs:
            self._graphs[live] = Graph(self, live)
        return self._graphs[live]

    def subgraph(self, target: Any) -> Graph | None:
        """The graph that a node is, if it is one."""
        live = self._by_program.get(id(target.program)) if issubclass(type(target), CompiledStateGraph) else None
        return self.graph(live) if live else None

    @property
    def is_served(self) -> bool:
        """Whether a server runs its graphs, and gives them a checkpointer."""
        return any(target.graph_id for target in self.live.project.targets)

    def may_be_subgraph(self, graph: Graph, call: CompileCall) -> bool:
        if id(call.graph.program) in self._nested or self._has_unbuilt_graph:
            return True
        # A node of another graph may call it, anywhere in code that was not read.
        return any(other.live.site != graph.live.site and other not in graph.descendants for other in self._blind)

    def surely_lacks(self, call: CompileCall, keyword: str) -> bool:
        """Whether the graph has no `checkpointer` or `cache`, here and wherever else the program runs."""
        if getattr(call.graph, keyword) not in (None, False) or self.survey.may_use(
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
        return self.survey.may_use(".interrupt_before_nodes=", ".interrupt_after_nodes=") or not all(
            any(site.file == place.file and covers(call, site.line) for site in seen)
            for place, call in self.survey.breakpoint_calls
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
    def _has_unbuilt_graph(self) -> bool:
        built = {graph.site for graph in self.live.graphs}
        return self.survey.may_use("entrypoint") or any(
            not any((file.path, line) in built for line in range(call.lineno, (call.end_lineno or call.lineno) + 1))
            for file in self.sources.files
            for call in file.calls.get("StateGraph", ())
        )
