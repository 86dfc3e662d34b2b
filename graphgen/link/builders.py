"""The source's builders beside the trace's: which are rewritten, which stay on the stand-in, and which never ran."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from graphgen.diagnostics import Diagnostic, Site
from graphgen.link.module import Module
from graphgen.link.needed import Exports
from graphgen.link.neighbours import Neighbours
from graphgen.link.plain import WrittenBuilder, written_builders
from graphgen.link.reach import STILL_CALLED, Changes, Reach
from graphgen.link.scopes import call_lines, end, method_of
from graphgen.link.unreached import edited_edges, unreached_builder, unreached_code
from graphgen.trace import Trace, TracedBuilder
from graphgen_runtime.engine.core.shape import Shape


@dataclass(frozen=True)
class Stayed:
    """A builder that is left as written, and runs on the stand-in."""

    site: Site
    reason: str


@dataclass(frozen=True)
class Builders:
    plain: dict[Site, tuple[Module, WrittenBuilder]]  # by the site that the trace has
    stayed: tuple[Stayed, ...]
    unreached: tuple[Diagnostic, ...]  # code whose graphs are wired late


def sort_builders(modules: Sequence[Module], trace: Trace, *, strict: bool = False) -> Builders:
    traced: defaultdict[Site, list[TracedBuilder]] = defaultdict(list)
    for builder in sorted(trace.builders, key=lambda each: (each.site, each.maker, each.calls)):
        traced[builder.site].append(builder)
    shapes: defaultdict[Site, list[Shape]] = defaultdict(list)
    for graph in trace.graphs:
        shapes[graph.site].append(graph.shape)

    written: defaultdict[Site, list[tuple[Module, WrittenBuilder]]] = defaultdict(list)
    made: defaultdict[Module, list[ast.Call]] = defaultdict(list)
    claimed: set[ast.AST] = set()
    unreached = []
    for module in modules:
        for found in written_builders(module.index):
            claimed.update(found.calls)
            sites = [site for line in call_lines(found.constructor) if (site := module.site(line)) in traced]
            for site in sites:
                written[site].append((module, found))
            if sites:
                made[module].append(found.constructor)
            else:
                unreached.append(unreached_builder(module, found.constructor))

    neighbours = Neighbours(modules)
    reach = Reach(neighbours, claimed)
    plain, stayed, additions = {}, [], set[ast.AST]()
    for site, builders in traced.items():
        reason = _why_the_trace_differs([found for _, found in written[site]], builders, shapes[site])
        if not reason and not strict:  # which has no late wiring to offer a sequence that turns out otherwise
            reason = written[site][0][1].computed_sequence
        if not reason:
            changes = reach.changes_to(*written[site][0])
            additions.update(method for _, method in changes.additions)
            reason = _what_reaches_it(*written[site][0], changes, reach)
        if not reason and (missed := trace.class_patches.difference(STILL_CALLED)):
            reason = f"other code has set StateGraph.{min(missed)}, which a rewritten builder would miss"
        if reason:
            stayed.append(Stayed(site, reason))
        else:
            plain[site] = written[site][0]
            unreached += [edited_edges(*edit) for edit in changes.edge_edits]

    exports = Exports(neighbours)
    needed = {module: exports.of(module) for module in {module for module, _ in plain.values()}}
    for module, found in plain.values():
        found.needed_elsewhere = needed[module]
    unreached += unreached_code(modules, trace, made, additions)
    return Builders(plain, tuple(stayed), tuple(sorted(dict.fromkeys(unreached), key=lambda each: each.site or ())))


def _why_the_trace_differs(written: list[WrittenBuilder], traced: list[TracedBuilder], shapes: list[Shape]) -> str:
    if maker := traced[-1].maker:
        return f"it is made by {maker}"
    if not written:
        return "its class is not imported straight from langgraph or graphgen, or its file is not in the output"
    if len(written) > 1:
        return "another builder is made on the same line"
    if written[0].obstacle:
        return written[0].obstacle
    expected = tuple(map(method_of, written[0].calls))
    for builder in traced:
        if builder.calls[: len(expected)] != expected and len(builder.calls) <= len(expected):
            return "not all of its calls ran"
        if builder.calls != expected:
            return "other code adds to it, such as a helper that it is passed to"
        if not builder.is_valid:
            return "it was not a valid graph"
    if len(shapes) != 1:
        return f"it was built in {len(shapes)} shapes"
    # The wiring's edges stand in for the deleted calls, so they must be those very edges.
    edges = {*shapes[0].edges, *((join.sources, join.target) for join in shapes[0].joins)}
    if not (written[0].edges <= edges if written[0].computed_sequence else written[0].edges == edges):
        return "its graph has other edges than its calls name"
    return ""


def _what_reaches_it(module: Module, builder: WrittenBuilder, changes: Changes, reach: Reach) -> str:
    if reach.class_patch:
        return f"{reach.class_patch} may replace a method of StateGraph"
    for adder, method in changes.additions:
        return f"{method.attr} at {adder.site(end(method)[0])} may add to it"
    if window := builder.window:
        for taker, node in reach.takers(module, window.variable):
            is_circular = taker in reach.neighbours.imported_by(module)
            if window.may_be_left or (is_circular and window.runs_code):
                return f"{taker.site(end(node)[0])} can reach it before all its calls have run"
    return ""
