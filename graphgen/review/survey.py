"""The analysis that outlines a program. It runs in the trace's child, on a source or on a compiled output alike."""

from __future__ import annotations

import dataclasses
import gc
import os
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from pydantic import BaseModel

from graphgen.review import kinds
from graphgen.review.bodies import Body, describe, function_of
from graphgen.review.outline import Join, Key, Node, Outline, Root, Router, Survey, printable
from graphgen.trace.live import LiveProgram
from graphgen_runtime.engine.bridge.subgraphs import named_values
from graphgen_runtime.engine.core.binder import Binder, Collector
from graphgen_runtime.engine.core.lookup import fits
from graphgen_runtime.engine.core.shape import CHANNEL, MANAGED, REDUCER, RouterShape, Shape, router_key
from graphgen_runtime.engine.core.signatures import is_runnable
from graphgen_runtime.engine.core.specs import text
from graphgen_runtime.engine.core.wiring import REGISTERED
from graphgen_runtime.engine.names import END, ERROR_HANDLER_PREFIX, START
from graphgen_runtime.engine.storage.allowlist import allowlist_for
from graphgen_runtime.pregel import CompiledStateGraph

_SHORTEST_SECRET = 12


def survey(program: LiveProgram) -> Any:
    surveyor = _Surveyor(program)
    held = [(module, *each) for module in sorted(program.modules) for each in list(vars(sys.modules[module]).items())]
    roots = [
        Root(graph=surveyor.place(graph), graph_id=target.graph_id or "", module=target.module)
        for target, value in program.values
        if (graph := surveyor.graph_of(value))
    ]
    if len(roots) < len(program.values):  # a bare module, or an object that wraps a graph
        places = surveyor.place_all()
        taken = {place for graph in surveyor.places for node in graph.nodes for place in node.subgraphs}
        taken |= {root.graph for root in roots}
        homes = {surveyor.seen.get(value): module for module, _, value in held if type(value) is CompiledStateGraph}
        roots += [Root(graph=place, module=homes.get(place, "")) for place in places if place not in taken]
    classes = ((module, name) for module, name, value in held if issubclass(type(value), type))
    return Survey(
        graphs=tuple(surveyor.places),
        roots=tuple(dict.fromkeys(roots)),
        classes=frozenset(classes),
        module=program.project.targets[0].module,
    ).model_dump(mode="json")


class _Surveyor:
    def __init__(self, program: LiveProgram) -> None:
        self.program = program
        self.is_first_party = cache(program.project.owns)
        self.places: dict[Outline, int] = {}
        self.seen: dict[CompiledStateGraph, int] = {}
        self.names = {call.graph.program: live.name for live in program.graphs for call in live.compiles}
        self.names_by_shape = {live.shape: live.name for live in program.graphs}
        # A path map's key may come from the environment, and what is printed here ends up in pull requests.
        self.secrets = {value: f"${name}" for name, value in os.environ.items() if len(value) >= _SHORTEST_SECRET}

    def graph_of(self, value: Any) -> CompiledStateGraph | None:
        if issubclass(type(value), Collector):
            value = value.compile()
        return value if issubclass(type(value), CompiledStateGraph) else None

    def place_all(self) -> list[int]:
        graphs = []
        for live in self.program.graphs:
            graphs += [call.graph for call in live.compiles] or [live.builder.compile()]
        if REGISTERED:
            graphs += _bound_to_wirings()
        places = list(map(self.place, graphs))
        shapes = [graph.wiring.shape() for graph in self.seen]
        for wiring in REGISTERED:
            if not any(fits(shape, wiring.shape()) for shape in shapes):
                places.append(self._add(_unbound(wiring.name, wiring.shape())))
        return places

    def place(self, graph: CompiledStateGraph) -> int:
        if graph not in self.seen:
            self.seen[graph] = self._add(self._outline(graph))
        return self.seen[graph]

    def _add(self, outline: Outline) -> int:
        return self.places.setdefault(outline, len(self.places))

    def _outline(self, graph: CompiledStateGraph) -> Outline:
        program, shape = graph.program, graph.wiring.shape()
        outline = _unbound(self.names.get(program) or self.names_by_shape.get(shape) or graph.wiring.name, shape)
        known = {END: END} | {said: node.name for node in outline.steps.values() for said in (node.label, node.name)}
        started = {key for key, _ in program.initial}
        return outline.model_copy(
            update={
                "nodes": tuple(self._bind_node(node, graph, known) for node in outline.nodes),
                "keys": tuple(_bind_key(key, program, key.name in started) for key in outline.keys),
                "classes": tuple(sorted(allowlist_for(field.annotation for field in program.fields.values()))),
                "memory": "thread" if graph.checkpointer is True else "none" if graph.checkpointer is False else "call",
                "is_bound": True,
            }
        )

    def _bind_node(self, node: Node, graph: CompiledStateGraph, known: dict[str, str]) -> Node:
        program = graph.program
        keys = (router_key(node.name, index) for index in range(len(node.routers)))
        routers = (self._router(program.actions[key].target, program.path_maps.get(key), known) for key in keys)
        found: dict[str, Any] = {"routers": tuple(routers)}
        if node.name != START:
            live = program.nodes[node.name]
            body = Body.of(live.action, self.is_first_party)
            gotos = (*map(text, live.destinations), *(body.gotos() if body else ()))
            found |= {
                "function": describe(live.action),
                "gotos": tuple(sorted({known[name] for name in gotos if name in known})),
                "subgraphs": tuple(dict.fromkeys(map(self.place, _subgraphs(live.action, program.serial)))),
                "questions": tuple(body.questions() if body else ()),
                "pauses_before": _is_listed(node, graph.interrupt_before_nodes),
                "pauses_after": _is_listed(node, graph.interrupt_after_nodes),
            }
        return node.model_copy(update=found)

    def _router(self, action: Any, path_map: dict[Any, str] | None, known: dict[str, str]) -> Router:
        if path_map is not None:
            pairs = ((self.secrets.get(key, key) if key != end else key, end) for key, end in path_map.items())
            return Router(function=describe(action), routes=_routes(pairs, known), is_open=False)
        body = Body.of(action, self.is_first_party)
        answers = set(body.answers()) if body else {None}
        routes = _routes(((name, name) for name in answers if name in known), known)
        return Router(function=describe(action), routes=routes, is_open=None in answers)


def _unbound(name: str, shape: Shape) -> Outline:
    """What a shape alone shows."""
    known = {node.label: node.name for node in shape.nodes}
    edges: dict[str, list[str]] = {}
    for source, target in shape.edges:
        edges.setdefault(source, []).append(known.get(target, target))
    routers = {source: tuple(_unbound_router(each, known) for each in found) for source, found in shape.routers}

    def node(name: str, label: str, **more: Any) -> Node:
        return Node(name=name, label=label, edges=tuple(edges.get(name, ())), routers=routers.get(name, ()), **more)

    nodes = [node(START, START)]
    for each in shape.nodes:
        owner = each.name.removeprefix(ERROR_HANDLER_PREFIX)
        handles = known.get(owner, owner) if each.is_handler else None
        nodes.append(node(each.name, each.label, defer=each.defer, handles=handles))
    inputs, outputs = set(shape.input.keys), set(shape.output.keys)
    keys = (
        Key.model_validate({"name": key, "holder": kind, "is_input": key in inputs, "is_output": key in outputs})
        for key, kind in shape.keys
    )
    joins = tuple(Join(**join._asdict()) for join in shape.joins)
    return Outline(name=name, nodes=tuple(nodes), joins=joins, keys=tuple(keys), is_bound=False)


def _unbound_router(shape: RouterShape, known: dict[str, str]) -> Router:
    routes = _routes(shape.routes or ((target, target) for target in shape.targets or ()), known)
    return Router(function=None, routes=routes, is_open=shape.targets is None)


def _routes(pairs: Iterable[tuple[Any, Any]], known: dict[str, str]) -> tuple[tuple[str, str], ...]:
    def route(answer: Any, end: Any) -> tuple[str, str]:
        target = known.get(format(end), format(end))
        if isinstance(answer, str) and target in (text(answer), known.get(format(answer))):
            return "", target
        return "END" if answer == END else printable(format(answer)) or '""', target

    return tuple(sorted({route(answer, end) for answer, end in pairs}))


def _bind_key(key: Key, program: Any, has_initial_value: bool) -> Key:
    field, state = program.fields[key.name], program.state_schema
    found = {"type": kinds.spelling(field.annotation), "kind": kinds.kind_of(field.annotation)}
    if field.kind == MANAGED:
        return key.model_copy(update={**found, "channel": field.live.__name__})
    reducer = field.live if field.kind == REDUCER else getattr(field.live, "reducer", None)
    is_validated = isinstance(state, type) and issubclass(state, BaseModel) and key.name in state.model_fields
    if is_validated:
        is_required = state.model_fields[key.name].is_required()
    else:
        declared = getattr(state, "__dataclass_fields__", {}).get(key.name)
        is_required = declared is not None and declared.default is declared.default_factory is dataclasses.MISSING
    found |= {
        "channel": type(field.live).__name__ if field.kind == CHANNEL else "",
        "reducer": describe(reducer) if reducer else None,
        "is_validated": is_validated,
        "is_required": is_required and not has_initial_value and field.kind != CHANNEL,
    }
    return key.model_copy(update=found)


def _is_listed(node: Node, breakpoints: Any) -> bool:
    return node.handles is None and (breakpoints == "*" or node.name in breakpoints)


def _subgraphs(action: Any, compiled_at: int) -> Iterator[CompiledStateGraph]:
    """The graph that is the node, or those that its function names. Each is older than its parent, so none recurs."""
    candidates = [action] if is_runnable(action) else list(named_values(function_of(action)))
    owner = getattr(action, "__self__", None)
    if is_runnable(owner):  # child.invoke
        candidates.append(owner)
    seen = set()
    for candidate in candidates:
        if id(candidate) in seen or not is_runnable(candidate):
            continue
        seen.add(id(candidate))
        if not isinstance(candidate, CompiledStateGraph):
            from graphgen_runtime.engine.bridge.runnable import nested_graphs

            candidates.extend(nested_graphs(candidate))
        elif candidate.program.serial < compiled_at:
            yield candidate


def _bound_to_wirings() -> list[CompiledStateGraph]:
    """The graphs of a compiled program's plain builders. Those builders tell the trace nothing."""
    gc.collect()  # or the answer would depend on when the collector last ran
    alive = [each for each in gc.get_objects() if type(each) in (Binder, CompiledStateGraph)]
    graphs = [each for each in alive if type(each) is CompiledStateGraph and type(each.builder) is Binder]
    used = {id(graph.builder) for graph in graphs}
    graphs += [each.compile() for each in alive if type(each) is Binder and id(each) not in used]
    return sorted(graphs, key=lambda graph: (REGISTERED.index(graph.wiring), graph.program.serial))
