"""Lowering: from a valid graph's Shape to its Plan. Edges, joins and branches become the work of their nodes."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from graphgen import plan
from graphgen.render.text import Names
from graphgen_runtime.engine.core.shape import (
    REDUCER,
    NodeShape,
    Reads,
    RouterShape,
    Shape,
    checksum,
    reducer_key,
    router_key,
)
from graphgen_runtime.engine.names import END, ERROR_HANDLER_PREFIX, START


def lower(
    shape: Shape,
    name: str = "graph",
    names: Iterable[tuple[str, str]] = (),
    gotos: Iterable[tuple[str, tuple[str | None, ...]]] = (),
    is_looked_up: bool = False,
) -> plan.Plan:
    """`names` is a builder's `callable_names()`, and `gotos` says where each node's own result may go."""
    live, gotos_of = live_names(shape, dict(names)), dict(gotos)
    labels = {node.name: node.label for node in shape.nodes}
    joins = tuple(plan.Join(sources=join.sources, triggers=labels.get(join.target)) for join in shape.joins)
    edges, arrivals = defaultdict(list), defaultdict(list)
    for source, label in shape.edges:
        edges[source].append(label)
    for join in joins:
        for source in dict.fromkeys(join.sources) if join.triggers is not None else ():
            arrivals[source].append(join)
    routers, handlers, awaiting = dict(shape.routers), shape.handlers(), shape.awaiting()

    def lower_node(node: NodeShape) -> plan.Node:
        return plan.Node(
            name=node.name,
            label=None if node.label == node.name else node.label,
            is_handler=node.is_handler,
            reads=_schema(node.reads, unless=shape.state),
            on_error=handlers.get(node.name),
            awaits=node.name in awaiting,
            call=None if node.name == START else plan.Call(name=live[node.name], takes=node.takes),
            gotos=gotos_of.get(node.name, ()),
            triggers=tuple(label for label in edges[node.name] if label != END),
            ends=END in edges[node.name],
            arrivals=tuple(arrivals[node.name]),
            routers=tuple(
                _router(router, live[router_key(node.name, index)])
                for index, router in enumerate(routers.get(node.name, ()))
            ),
        )

    keys = ({"name": key, "kind": kind, "reducer": live.get(reducer_key(key))} for key, kind in shape.keys)
    return plan.Plan(
        name=name,
        keys=tuple(map(plan.Key.model_validate, keys)),
        state=plan.Schema(keys=shape.state.keys, model=shape.state.model),
        input=_schema(shape.input, unless=shape.state),
        output=_schema(shape.output, unless=shape.state),
        nodes=tuple(map(lower_node, (NodeShape(START, START, shape.state), *sorted(shape.nodes, key=_place)))),
        joins=joins,
        deferred=tuple(node.label for node in shape.nodes if node.defer),
        checksum=checksum(shape) if is_looked_up else None,
    )


def live_names(shape: Shape, own: Mapping[str, str]) -> dict[str, str]:
    """A name on `live` for each callable: a node's is the node's, and any other has its own, if that is its alone.

    Two uses of one function get two names, since the program may bind other functions when it runs.
    """
    # By key: what to call it if it has no name, and how to tell it from a namesake
    others = {reducer_key(key): ("reducer", f"for_{key}") for key, kind in shape.keys if kind == REDUCER}
    for source, routers in shape.routers:
        for index in range(len(routers)):
            number = f"_{index + 1}" if index else ""
            others[router_key(source, index)] = ("router", f"after_{source.strip('_')}{number}")
    for node in shape.nodes:
        if node.is_handler:
            owner = (
                node.name.removeprefix(ERROR_HANDLER_PREFIX) if node.name.startswith(ERROR_HANDLER_PREFIX) else "any"
            )
            others[node.name] = ("handler", f"for_{owner}")
    # A name that is an identifier as it stands has the first claim to that spelling.
    nodes = sorted((node.name for node in shape.nodes if not node.is_handler), key=lambda name: not name.isidentifier())
    uses = Counter([*nodes, *(own.get(key) for key in others)])
    wanted = {name: name for name in nodes}
    for key, (kind, place) in others.items():
        name = own.get(key)
        wanted[key] = name if name and uses[name] == 1 else f"{name or kind}_{place}"
    allocator = Names.for_attributes()
    return {key: allocator.allocate(name.strip("_") if name.startswith("__") else name) for key, name in wanted.items()}


def _router(router: RouterShape, name: str) -> plan.Router:
    return plan.Router(
        call=plan.Call(name=name, takes=router.takes),
        reads=None if router.extras else _schema(router.reads),
        routes=router.routes,
        targets=router.targets if router.routes is None else None,
        is_annotated=router.by_hint and router.routes is not None,
    )


def _place(node: NodeShape) -> tuple[str, bool]:
    return node.name.removeprefix(ERROR_HANDLER_PREFIX) if node.is_handler else node.name, node.is_handler


def _schema(reads: Reads, unless: Reads | None = None) -> plan.Schema | None:
    return None if reads == unless else plan.Schema(keys=reads.keys, model=reads.model)
