"""Running the checks, in the trace's child process. Each graph's gotos are noted on the way, for the wiring."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from graphgen.analysis.graph import Graph
from graphgen.analysis.program import Program, collector_paused
from graphgen.checks.rules import RULES
from graphgen.checks.rules.finding import listed, quoted
from graphgen.checks.silence import is_silenced, read_silences
from graphgen.diagnostics import Diagnostic, Site
from graphgen.trace.live import LiveGraph, LiveProgram

_REPORT_IT = "This is a fault in graphgen, not in the program. Please report it."
_UNBUILT = "this graph is not checked: the import did not build it"
_BUILD_IT = "Name its factory as file.py:name, or run a script that builds it with --exercise."


def analyse(live: LiveProgram) -> dict[str, list[dict[str, Any]]]:
    """The fields of a Diagnostic for each finding and each unread graph, in the order of the source."""
    run = _Run()
    with collector_paused(), run.guarded("the checks", *live.graphs):
        program = Program(live)
        for graph in live.graphs:
            with run.guarded("the checks of this graph", graph):
                run.check(program, graph)
        for graph in live.graphs:
            with run.guarded("reading the gotos of this graph", graph):
                graph.gotos = program.gotos(graph)
        for site in program.unbuilt:
            run.unread[site] = Diagnostic(_UNBUILT, site, _BUILD_IT, "note")
    return {"findings": _in_order(run.findings), "unread": _in_order(list(run.unread.values()))}


class _Run:
    def __init__(self) -> None:
        self.findings: list[Diagnostic] = []
        self.unread: dict[LiveGraph | Site, Diagnostic] = {}
        self._silences = cache(read_silences)
        self._seen: set[tuple[str, Site, str]] = set()

    def check(self, program: Program, live: LiveGraph) -> None:
        if live.maker and not live.maker.startswith("the subclass"):  # a library's graph is not the user's to mend
            self._note_unread(live, f"is not checked: {live.maker} builds it")
            return
        graph = program.graph(live)
        if parts := _unread_parts(graph):
            self._note_unread(live, f"is checked in part: the code of {parts} cannot be read")
        for name, rule in RULES.items():
            with self.guarded(f"the check {name}", live):
                for site, message, remedy, subject in rule(graph):
                    is_new = (name, site, subject) not in self._seen
                    if is_new and not is_silenced(self._silences(site.file), site.line, name):
                        self._seen.add((name, site, subject))
                        self.findings.append(Diagnostic(message, site, remedy, "warning", name))

    @contextmanager
    def guarded(self, what: str, *graphs: LiveGraph) -> Iterator[None]:
        """A fault here is only a note."""
        try:
            yield
        except Exception as fault:
            message = f"{what} could not finish ({type(fault).__name__}: {fault})"
            self.findings.append(Diagnostic(message, graphs[0].site if len(graphs) == 1 else None, _REPORT_IT, "note"))
            for graph in graphs:
                self._note_unread(graph, f"is not checked in full: {what} could not finish")

    def _note_unread(self, graph: LiveGraph, why: str) -> None:
        self.unread[graph] = Diagnostic(f"the graph {quoted(graph.name)} {why}", graph.site, severity="note")


def _unread_parts(graph: Graph) -> str:
    """A subgraph answers for itself."""
    unread = (node for node in graph.nodes.values() if not (node.code.reading or node.code.runs_tools or node.subgraph))
    nodes = [node.name for node in unread]
    routed = [name for name, routers in graph.routers.items() if not all(each.code.reading for each in routers)]
    parts = [listed(nodes)] if nodes else []
    return " and of ".join(parts + ([f"the router after {listed(routed)}"] if routed else []))


def _in_order(found: list[Diagnostic]) -> list[dict[str, Any]]:
    ordered = sorted(found, key=lambda each: (each.site or (), each.name, each.message))
    return [{name: value for name, value in vars(each).items() if name != "callers"} for each in ordered]
