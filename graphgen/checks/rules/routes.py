"""Checks on the ways from node to node."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from graphgen.analysis import paths
from graphgen.analysis.graph import Chooser, Graph, Node, Router
from graphgen.analysis.reading.outcomes import Target
from graphgen.checks.rules.finding import Finding, listed, quoted, suggestion
from graphgen.diagnostics import Site
from graphgen_runtime.engine.core.specs import text
from graphgen_runtime.engine.names import DEFAULT_ERROR_HANDLER, END, START

_MOST_CORRECTED = 100  # each correction scans all the names


def unknown_target(graph: Graph) -> Iterator[Finding]:
    seen: set[tuple[Site, Any]] = set()  # many nodes may share one router
    for chooser in graph.choosers:
        is_router = isinstance(chooser, Router)
        who = f"the router of {quoted(chooser.name)}" if is_router else quoted(chooser.name)
        for target in chooser.outcome.targets:
            is_mapped = chooser.path_map is not None and not target.is_send
            if not target.is_sure or target.value == "" or (target.site, target.value) in seen:
                continue
            if graph.destination(chooser, target) or (is_mapped and target.value in (chooser.path_map or ())):
                continue
            seen.add((target.site, target.value))
            name = quoted(target.value)
            if isinstance(chooser, Router) and is_mapped:
                table = "Literal return annotation" if chooser.spec.by_hint else "path map"
                message = f"{who} returns {name}, which its {table} lacks: the run raises KeyError"
                choices, remedy = set(chooser.path_map or ()), f"Add {name} to the {table}."
            else:
                verb = "sends to" if target.is_send else "returns" if is_router else "goes to"
                message = f"{who} {verb} {name}, which is not a node: the branch ends there"
                choices = {*graph.nodes} if target.is_send else {*graph.nodes, END}
                remedy = "Add that node, or correct the name."
            correction = _correction(target.value, choices) if len(seen) <= _MOST_CORRECTED else ""
            yield Finding(target.site, message, correction or remedy, name)


def _correction(value: Any, choices: Any) -> str:
    if value in ("END", "end") and END in choices:
        return f"Use the constant END, not the text {quoted(value)}."
    if isinstance(value, str) and type(value) is not str and text(value) in choices:
        return f"An enum member is looked up as it prints. Use {quoted(value)}.value, or a StrEnum."
    return "" if value == END else suggestion(value, choices)


def unreachable(graph: Graph) -> Iterator[Finding]:
    for name, node in graph.nodes.items():
        if not graph.may_run(name) and not node.spec.is_error_handler:
            message = f"{quoted(name)} never runs: no edge, router, goto or Send reaches it from START"
            yield Finding(node.site, message, "Add an edge that leads to it, or remove the node.", name)


def no_exit(graph: Graph) -> Iterator[Finding]:
    cycles = [cycle for cycle in paths.cycles(graph.edges) if cycle[0] in graph.reachable]
    if not cycles or graph.program.has_unseen_breakpoints:
        return
    stops = [name for name, node in graph.nodes.items() if _may_stop(graph, node)]
    before_stop = paths.reach(stops, paths.reverse(graph.edges))
    for cycle in cycles:
        members = set(cycle)
        # A handler takes its node's place, and does not follow the node's edges.
        if cycle[0] not in before_stop and not any(graph.handler_of(graph.nodes[name]) for name in cycle):
            site = max(site for name in cycle for target, site in graph.edges[name].items() if target in members)
            message = f"the edges through {listed(sorted(cycle))} form a cycle with no way out"
            remedy = "Replace one of them with add_conditional_edges, and a router that can return END."
            yield Finding(site, f"{message}: the run ends in GraphRecursionError", remedy)


def _may_stop(graph: Graph, node: Node) -> bool:
    """Whether it may pause the run, or leave for the parent graph."""
    if node.name in graph.breakpoints or node.outcome.for_parent or graph.may_get_command(node):
        return True
    if node.subgraph:
        return any(_may_stop(node.subgraph, inner) for inner in node.subgraph.nodes.values())
    usage = graph.program.usage
    may_pause = usage.may_use("interrupt", "NodeInterrupt", "GraphInterrupt") or bool(usage.breakpoint_calls)
    return bool(node.code.pauses or any(each.code.pauses for each in node.routers)) or (node.is_blind and may_pause)


def dead_join(graph: Graph) -> Iterator[Finding]:
    for join in graph.joins if not graph.is_open else ():
        if missing := [source for source in join.sources if source not in graph.reachable]:
            why, remedy = f"nothing leads to {listed(missing)}", "Add an edge to that node, or take it out of the join."
        elif rivals := graph.schedule.rivals(join.sources):
            why = f"{listed(rivals[1:])} are alternatives of one choice at {quoted(rivals[0])}"
            remedy = f"Give each its own edge to {quoted(join.target)}, in place of the list."
        else:
            continue
        yield Finding(join.site, f"the join into {quoted(join.target)} never fills: {why}", remedy, join.target)


def runs_twice(graph: Graph) -> Iterator[Finding]:
    for timeline in graph.schedule.timelines:
        first_sources: dict[str, list[str]] = {}
        for step in timeline:
            for name, sources in step.items():
                by_edge = [source for source in sources if name in graph.edges[source]]
                earlier = first_sources.setdefault(name, by_edge)
                if earlier is by_edge or not earlier or name in graph.cyclic:
                    continue
                if later := next(iter(sorted(set(by_edge).difference(earlier))), None):
                    message = f"{quoted(name)} runs twice: {listed([earlier[0], later])} reach it in different steps"
                    yield Finding(graph.edges[later][name], message, _one_run(graph, name, earlier[0], later), name)


def _one_run(graph: Graph, name: str, earlier: str, later: str) -> str:
    if earlier == START:
        return f"Remove the edge from START to {quoted(name)}."
    join = f"Wait for both with one edge: add_edge([{quoted(earlier)}, {quoted(later)}], {quoted(name)})"
    return f"{join}." if graph.nodes[name].spec.defer else f"{join}, or add the node with defer=True."


def goto_and_edge(graph: Graph) -> Iterator[Finding]:
    for chooser in graph.choosers:
        edges = graph.edges[chooser.name]
        followed = [name for name in edges if name != chooser.name]
        if chooser.name == START or not followed:
            continue
        if elsewhere := [(site, name) for site, name in _named_choices(graph, chooser) if name not in edges]:
            site, name = min(elsewhere)
            source, edge = quoted(chooser.name), quoted(followed[0])
            how, who = ("its router chooses", "router") if isinstance(chooser, Router) else ("it goes to", "goto")
            result = "END stops nothing" if name == END else "both run"
            message = f"{source} follows its edge to {edge} even when {how} {quoted(name)}: {result}"
            remedy = f"Remove the edge to {edge}, and let the {who} choose that too."
            yield Finding(site, message, remedy)


def _named_choices(graph: Graph, chooser: Chooser) -> Iterator[tuple[Site, str]]:
    outcome = chooser.outcome
    targets = [target for target in outcome.targets if target.is_sure and not target.is_send]
    if (outcome.has_unread_name or outcome.has_unread_value) and not chooser.may_send:
        targets += [Target(answer, chooser.site, True) for answer in chooser.path_map or ()]
    # Beside Sends, END is a way to say "no Sends this time".
    ignored = (END,) if outcome.has_unread_send or any(each.is_send for each in outcome.targets) else ()
    for target in targets:
        if (name := graph.destination(chooser, target)) and name not in ignored:
            yield chooser.site if isinstance(chooser, Router) else target.site, name


def handler_ends_run(graph: Graph) -> Iterator[Finding]:
    joined = {source: join.target for join in graph.joins for source in join.sources}
    for name, node in graph.nodes.items():
        handler = graph.handler_of(node)
        following = next((each for each in graph.edges[name] if each != name), joined.get(name))
        if not following or not handler or handler.name == DEFAULT_ERROR_HANDLER or not handler.code.reading:
            continue
        outcome = handler.outcome
        may_go_on = any(target.value is not None for target in outcome.targets) or outcome.for_parent
        if not (may_go_on or outcome.is_unread or handler.code.reading.raises):
            message = f"after {quoted(name)} fails, its handler ends the path: {quoted(following)} does not run"
            remedy = f"Return Command(goto={quoted(following)}) from the handler, or Command(goto=END) to stop there."
            yield Finding(node.site, message, remedy, name)
