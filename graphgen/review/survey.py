"""The analysis that outlines a program. It runs in the trace's child, on a source or on a compiled output alike."""

from __future__ import annotations

import dataclasses
import gc
import os
import sys
from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel

from graphgen.analysis.graph import Graph
from graphgen.analysis.program import Program, collector_paused
from graphgen.review import kinds
from graphgen.review.fingerprints import describe, describe_option
from graphgen.review.outline import Key, Node, Outline, Root, Router, Survey, printable
from graphgen.trace.live import LiveProgram
from graphgen_runtime.engine.api.builders import Binder, Builder
from graphgen_runtime.engine.core.schemas import initial_factory
from graphgen_runtime.engine.core.shape import CHANNEL, MANAGED, REDUCER, RouterShape, Shape, fits
from graphgen_runtime.engine.core.specs import NodeSpec, text
from graphgen_runtime.engine.core.wiring import REGISTERED
from graphgen_runtime.engine.names import END, ERROR_HANDLER_PREFIX, START
from graphgen_runtime.engine.storage.allowlist import allowlist_for
from graphgen_runtime.pregel import CompiledStateGraph

_SHORTEST_SECRET = 12


@collector_paused()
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
        self.program = Program(program)
        self.places: dict[Outline, int] = {}
        self.seen: dict[CompiledStateGraph, int] = {}
        self.names_by_shape = {live.shape: live.name for live in program.graphs}
        # A path map's key may come from the environment, and what is printed here ends up in pull requests.
        self.secrets = {value: f"${name}" for name, value in os.environ.items() if len(value) >= _SHORTEST_SECRET}

    def graph_of(self, value: Any) -> CompiledStateGraph | None:
        if issubclass(type(value), Builder):
            value = value.compile()
        return value if issubclass(type(value), CompiledStateGraph) else None

    def place_all(self) -> list[int]:
        graphs = []
        for live in self.program.live.graphs:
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

    def _outline(self, compiled: CompiledStateGraph) -> Outline:
        graph, live = self.program.compiled(compiled), self.program.traced(compiled)
        name = live.name if live else self.names_by_shape.get(graph.shape) or compiled.wiring.name
        outline, memory = _unbound(name, graph.shape._replace(routers=())), compiled.checkpointer
        return outline.model_copy(
            update={
                "nodes": tuple(self._bind_node(node, graph, compiled) for node in outline.nodes),
                "keys": tuple(_bind_key(key, graph.builder) for key in outline.keys),
                "classes": tuple(sorted(allowlist_for(graph.builder.fields[key].annotation for key in graph.kinds))),
                "memory": "thread" if memory is True else "none" if memory is False else "call",
                "is_bound": True,
            }
        )

    def _bind_node(self, bare: Node, graph: Graph, compiled: CompiledStateGraph) -> Node:
        node, routers = graph.nodes.get(bare.name), []
        questions = node.code.questions() if node else []
        for router in graph.routers.get(bare.name, ()):
            path_map = router.path_map or {}
            pairs = [(self.secrets.get(key, key) if key != end else key, end) for key, end in path_map.items()]
            routes = _routes(pairs, graph.by_label)
            unlisted = {link.target for link in graph.choices(router)}.difference(target for _, target in routes)
            routes = tuple(sorted((*routes, *(("", target) for target in unlisted))))
            is_open = router.outcome.is_unread and not path_map
            routers.append(Router(function=describe(router.spec.action.target), routes=routes, is_open=is_open))
            questions += router.code.questions()
        found: dict[str, Any] = {"routers": tuple(routers), "questions": tuple(questions)}
        if node:
            target, options = node.spec.action.target, {name: graph.option(node, name) for name in NodeSpec.OPTIONS}
            # A function may name a graph that was compiled later, such as its own.
            inner = (each for each in self.program.graphs_in(target) if each.program.serial < compiled.program.serial)
            found |= {
                "function": describe(target),
                "is_read": node.code.reading is not None,
                "gotos": tuple(dict.fromkeys(link.target for link in graph.choices(node))),
                "has_computed_goto": graph.has_unread_goto(node) and not node.spec.ends,
                "options": tuple(describe_option(*each) for each in options.items() if each[1] is not None),
                "subgraphs": tuple(dict.fromkeys(map(self.place, inner))),
                "pauses_before": _is_listed(bare, compiled.interrupt_before_nodes),
                "pauses_after": _is_listed(bare, compiled.interrupt_after_nodes),
            }
        return bare.model_copy(update=found)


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
    return Outline(name=name, nodes=tuple(nodes), joins=shape.joins, keys=tuple(keys), is_bound=False)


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


def _bind_key(key: Key, builder: Builder) -> Key:
    field, state = builder.fields[key.name], builder.state_schema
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
    has_initial_value = field.kind == REDUCER and initial_factory(field.annotation)
    found |= {
        "channel": type(field.live).__name__ if field.kind == CHANNEL else "",
        "reducer": describe(reducer) if reducer else None,
        "is_validated": is_validated,
        "is_required": is_required and not has_initial_value and field.kind != CHANNEL,
    }
    return key.model_copy(update=found)


def _is_listed(node: Node, breakpoints: Any) -> bool:
    return node.handles is None and (breakpoints == "*" or node.name in breakpoints)


def _bound_to_wirings() -> list[CompiledStateGraph]:
    """The graphs of a compiled program's plain builders. Those builders tell the trace nothing."""
    gc.collect()  # or the answer would depend on when the collector last ran
    alive = [each for each in gc.get_objects() if type(each) in (Binder, CompiledStateGraph)]
    graphs = [each for each in alive if type(each) is CompiledStateGraph and type(each.builder) is Binder]
    used = {id(graph.builder) for graph in graphs}
    graphs += [each.compile() for each in alive if type(each) is Binder and id(each) not in used]
    return sorted(graphs, key=lambda graph: (REGISTERED.index(graph.wiring), graph.program.serial))
