"""Checks on `interrupt()`, and on what `compile()` must be given."""

from __future__ import annotations

from collections.abc import Iterator

from graphgen.analysis.graph import Graph
from graphgen.analysis.reading.values import Pause
from graphgen.checks.rules.finding import Finding, listed, quoted
from graphgen.trace.live import CompileCall


def no_checkpointer(graph: Graph) -> Iterator[Finding]:
    asking = next((name for name, pause in _pauses(graph, nested=True) if not pause.caught_at), None)
    for call in graph.compiles if not graph.program.is_served else ():
        has_breakpoint = call.graph.interrupt_before_nodes or call.graph.interrupt_after_nodes
        if (asking or has_breakpoint) and _is_root_without(graph, call, "checkpointer"):
            why = f"{quoted(asking)} calls interrupt()" if asking else "it has a breakpoint"
            message = f"this graph has no checkpointer, and {why}: a paused run cannot be resumed"
            yield Finding(call.site, message, "Pass one, as in compile(checkpointer=InMemorySaver()).")


def caught_interrupt(graph: Graph) -> Iterator[Finding]:
    for name, pause in _pauses(graph):
        if pause.caught_at:
            message = f"this interrupt() in {quoted(name)} does not pause: it raises, and an `except` catches that"
            remedy = "Move the call out of the `try`, or put `except GraphInterrupt: raise` first."
            yield Finding(pause.site, message, remedy)


def effect_before_interrupt(graph: Graph) -> Iterator[Finding]:
    for name, pause in _pauses(graph):
        if pause.effect and not pause.caught_at:
            message = f"{pause.effect.what} comes before interrupt() in {quoted(name)}, so every resume repeats it"
            yield Finding(pause.effect.site, message, "Move it after interrupt(), or into a node of its own.")


def unused_cache(graph: Graph) -> Iterator[Finding]:
    cached = [name for name, node in graph.nodes.items() if graph.option(node, "cache_policy")]
    for call in graph.compiles if cached else ():
        if _is_root_without(graph, call, "cache"):
            message = f"this graph has no cache, so the cache_policy of {listed(cached)} does nothing"
            yield Finding(call.site, message, "Pass one, as in compile(cache=InMemoryCache()).")


def _pauses(graph: Graph, nested: bool = False) -> Iterator[tuple[str, Pause]]:
    for chooser in graph.choosers:
        if graph.may_run(chooser.name):
            yield from ((chooser.name, pause) for pause in chooser.code.pauses if pause.is_sure)
    for node in graph.nodes.values() if nested else ():
        if node.subgraph and graph.may_run(node.name):
            yield from _pauses(node.subgraph, nested)


def _is_root_without(graph: Graph, call: CompileCall, keyword: str) -> bool:
    return graph.program.surely_lacks(call, keyword) and not graph.program.may_be_subgraph(graph, call)
