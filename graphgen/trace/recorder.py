"""The child's toolchain: it builds graphs as the in-process one does, and notes every call."""

from __future__ import annotations

import copy
import inspect
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType
from typing import Any, NoReturn

from graphgen import builder as in_process
from graphgen import limits
from graphgen.diagnostics import Diagnostic, Site
from graphgen.lines import line_of
from graphgen.link.plain import BUILDER_METHODS
from graphgen.project import Project
from graphgen.project.model import absolute
from graphgen.trace.live import CompileCall, LiveGraph
from graphgen.trace.results import TracedBuilder
from graphgen_runtime.engine.core.shape import Shape
from graphgen_runtime.engine.core.wiring import Wiring
from graphgen_runtime.graph.state import StateGraph


@dataclass
class _History:
    builder: StateGraph
    site: Site
    maker: str
    function: str
    calls: list[str] = field(default_factory=list)
    graph: LiveGraph | None = None  # None if there have been calls since the last one


class Recorder(in_process.InProcess):
    def __init__(self, project: Project, scripts: Sequence[Path], refuse: Callable[[Diagnostic], NoReturn]) -> None:
        self.project = project
        self.scripts = scripts
        self.refuse = refuse  # ends the trace, where an exception could be caught by the program
        self.histories: dict[int, _History] = {}
        self.graphs: dict[tuple[Site, Shape], LiveGraph] = {}
        self.reached: set[Site] = set()
        self.class_patches: set[str] = set()
        self.base: FrameType | None = None  # those below it are an earlier target's, which was stopped
        self._own_files: dict[str, str | None] = {}

    def install(self) -> None:
        in_process.use(self)
        compile_graph, signature = StateGraph.compile, inspect.signature(StateGraph.compile)

        def compile(builder: StateGraph, *args: Any, **keywords: Any) -> Any:
            graph = compile_graph(builder, *args, **keywords)
            _, *arguments = signature.bind(builder, *args, **keywords).arguments.items()
            if live := self._history(builder).graph:
                live.compiles.append(CompileCall(self.locate(), dict(arguments), graph))
            return graph

        StateGraph.compile = compile  # type: ignore[method-assign, assignment]
        self._members = {cls: dict(vars(cls)) for cls in (StateGraph, in_process.StateGraph)}

    def note_class_patches(self) -> None:
        """Tracing libraries wrap the methods of `StateGraph`, some only for a while."""
        for cls, members in self._members.items():
            for name, member in list(vars(cls).items()):
                is_pythons_own = name.startswith("__") and not callable(member)  # such as copy's `__slotnames__`
                if member is not members.get(name) and not is_pythons_own:
                    self.class_patches.add(name)

    def own_file(self, filename: str) -> str | None:
        """The absolute path of a frame's file, if it is first-party."""
        if filename not in self._own_files:
            path = absolute(filename)
            is_own = os.path.isfile(path) and (self.project.owns(path) or path in self.scripts)
            self._own_files[filename] = str(path) if is_own else None
        return self._own_files[filename]

    def locate(self) -> Site:
        return next((site for site, _ in self.own_frames()), None) or Site(str(self.project.targets[0].file))

    def record(self, builder: StateGraph, method: str) -> None:
        history = self._history(builder)
        if history.calls[-1:] != [method]:  # once for a long run of edges
            self.note_class_patches()
        if method == "__init__":
            self.reached.update(site for site, _ in self.own_frames())
        elif method in BUILDER_METHODS:
            history.calls.append(method)
            history.graph = None
            self.reached.add(self.locate())
        nodes = len(builder.nodes) + (method == "add_node")
        for noun, count, limit in (("nodes", nodes, limits.NODES), ("edges", len(builder.edge_sites), limits.EDGES)):
            if count > limit:
                message = f"this graph has more than the limit of {limit:,} {noun}"
                self.refuse(Diagnostic(message, self.locate(), "Run one node many times with Send, or use subgraphs."))

    def wiring_for(self, builder: StateGraph, interrupts: Sequence[str]) -> Wiring:
        self.note_class_patches()
        self.validate(builder, interrupts)
        return in_process.generate_wiring(self.keep(builder).shape, builder.callable_names())

    def keep(self, builder: StateGraph) -> LiveGraph:
        """Note the builder's present shape, which must be valid."""
        history, shape = self._history(builder), builder.shape()
        if (history.site, shape) not in self.graphs:
            graph = LiveGraph(history.function, shape, history.site, _snapshot(builder), history.maker)
            self.graphs[history.site, shape] = graph
        history.graph = self.graphs[history.site, shape]
        return history.graph

    def graph_of(self, builder: Any) -> LiveGraph | None:
        history = self.histories.get(id(builder))
        return history.graph if history else None

    def keep_uncompiled(self) -> list[Diagnostic]:
        """Builders may be compiled later, at run time. Returns a warning for each that could not be."""
        warnings = {}
        for history in list(self.histories.values()):
            if history.graph is None:
                try:
                    self.validate(history.builder, ())
                    self.keep(history.builder)
                except ValueError as error:
                    why = error.problems[0].message if hasattr(error, "problems") else error
                    message = f"this builder was not a valid graph when the trace ended ({why})"
                    remedy = "If the program finishes it later, run a script that gets there with --exercise SCRIPT."
                    warnings[history.site] = Diagnostic(message, history.site, remedy, "warning")
        return [warnings[site] for site in sorted(warnings)]

    def builders(self) -> frozenset[TracedBuilder]:
        return frozenset(
            TracedBuilder(each.site, each.maker, tuple(each.calls), each.graph is not None)
            for each in list(self.histories.values())
        )

    def _history(self, builder: StateGraph) -> _History:
        if id(builder) not in self.histories:  # a copy of a builder gets here without `__init__`
            frame = next((frame for _, frame in self.own_frames()), None)
            function = frame.f_code.co_qualname if frame else ""
            words = [word.strip("_") for word in function.split(".") if word.isidentifier() and word != "__init__"]
            site = Site(*builder.site) if builder.site else self.locate()
            self.histories[id(builder)] = _History(builder, site, self._maker(builder), "_".join(words))
        return self.histories[id(builder)]

    def _maker(self, builder: StateGraph) -> str:
        frame: FrameType | None = sys._getframe()
        while frame and frame is not self.base and not self.own_file(frame.f_code.co_filename):
            module = frame.f_globals.get("__name__") or "generated code"
            if module.partition(".")[0] not in ("graphgen", "graphgen_runtime"):
                return str(module)
            frame = frame.f_back
        is_subclass = type(builder) not in (StateGraph, in_process.StateGraph)
        return f"the subclass {type(builder).__name__}" if is_subclass else ""

    def own_frames(self) -> Iterator[tuple[Site, FrameType]]:
        frame: FrameType | None = sys._getframe()
        while frame and frame is not self.base:
            if file := self.own_file(frame.f_code.co_filename):
                yield Site(file, line_of(frame)), frame
            frame = frame.f_back


def _snapshot(builder: StateGraph) -> StateGraph:
    """A builder that later calls on the original leave as it is."""
    snapshot = object.__new__(StateGraph)
    for name, value in vars(builder).items():
        vars(snapshot)[name] = copy.copy(value) if type(value) in (dict, set) else value
    snapshot.routers = {source: list(routers) for source, routers in builder.routers.items()}
    return snapshot
