"""Lowering: from a valid graph's Shape to its Plan. Edges, joins and branches become triggers and writers."""

from __future__ import annotations

from dataclasses import dataclass, field

from graphgen import plan
from graphgen_runtime.constants import BRANCH, DEFAULT_ERROR_HANDLER, END, ERROR_HANDLER_PREFIX, ROOT, START
from graphgen_runtime.engine.core.shape import MANAGED, JoinShape, NodeShape, Reads, RouterShape, Shape, router_key


@dataclass
class Draft:
    """A Plan's nodes while they are being wired. Freezing after each edge would cost time quadratic in the graph."""

    shape: Shape
    nodes: dict[str, NodeShape] = field(default_factory=dict)
    triggers: dict[str, list[str]] = field(default_factory=dict)
    writers: dict[str, list[plan.Writer]] = field(default_factory=dict)
    edges: dict[str, list[str]] = field(default_factory=dict)
    joins: list[plan.Join] = field(default_factory=list)


def lower(shape: Shape, name: str = "graph") -> plan.Plan:
    draft = Draft(shape)
    for node in (NodeShape(START, START, shape.input), *shape.nodes):
        attach_node(draft, node)
    edges: list[tuple[str, str] | JoinShape] = [*shape.edges, *shape.joins]
    for edge in edges:
        attach_edge(draft, edge)
    for source, routers in shape.routers:
        for index, router in enumerate(routers):
            attach_branch(draft, source, index, router)
    return freeze(draft, name)


def attach_node(draft: Draft, node: NodeShape) -> None:
    """Give the node its trigger channel, and the writer for its result."""
    if node.name == START:
        trigger, writer = START, plan.WriteUpdate(form="input")
    else:
        is_root = len(draft.shape.keys) == 1 and draft.shape.keys[0][0] == ROOT
        trigger, writer = BRANCH + node.label, plan.WriteUpdate(form="root" if is_root else "keys")
    draft.nodes[node.name] = node
    draft.triggers[node.name] = [trigger]
    draft.writers[node.name] = [writer]
    draft.edges[node.name] = []


def attach_edge(draft: Draft, edge: tuple[str, str] | JoinShape) -> None:
    """A plain edge writes its target's trigger. A join is a further trigger, which each of its sources writes."""
    if isinstance(edge, JoinShape):
        join = plan.Join(channel=edge.channel, sources=edge.sources, target=edge.target)
        draft.joins.append(join)
        if edge.target != END:
            draft.triggers[edge.target].append(edge.channel)
            for source in dict.fromkeys(edge.sources):
                draft.writers[source].append(plan.WriteArrival(join=join))
        return
    source, target = edge
    draft.edges[source].append(target)
    if target != END:
        draft.writers[source].append(plan.WriteTrigger(channel=BRANCH + target, target=target))


def attach_branch(draft: Draft, source: str, index: int, router: RouterShape) -> None:
    """A branch is its source's last writer, so that the router sees the source's update."""
    lowered = plan.Router(
        source=source,
        call=_call(router_key(source, index), router),
        reads=_schema(router.reads),
        extras=router.extras,
        targets=router.targets,
        routes=router.routes,
        by_hint=router.by_hint,
    )
    draft.writers[source].append(plan.WriteRoute(router=lowered))


def freeze(draft: Draft, name: str) -> plan.Plan:
    shape = draft.shape
    managed = {key for key, kind in shape.keys if kind == MANAGED}
    nodes = (
        plan.Node(
            name=node.name,
            label=node.label,
            call=None if node.name == START else _call(node.name, node),
            reads=_schema(node.reads),
            triggers=tuple(draft.triggers[node.name]),
            writers=tuple(draft.writers[node.name]),
            edges=tuple(draft.edges[node.name]),
            defer=node.defer,
            is_handler=node.is_handler,
        )
        for node in sorted(draft.nodes.values(), key=_place)
    )
    return plan.Plan(
        name=name,
        keys=tuple(plan.Key.model_validate({"name": key, "kind": kind}) for key, kind in shape.keys),
        state=_schema(shape.state),
        input=_schema(shape.input),
        output=_schema(shape.output),
        output_channels=_bare_if_root(tuple(key for key in shape.output.keys if key not in managed)),
        stream_channels=_bare_if_root(tuple(key for key, _ in shape.keys if key not in managed)),
        nodes=tuple(nodes),
        joins=tuple(draft.joins),
        error_handlers=tuple(error_handlers(shape).items()),
    )


def error_handlers(shape: Shape) -> dict[str, str]:
    """Each node's own handler, or else the default one. A handler has none."""
    handlers = {node.name for node in shape.nodes if node.is_handler}
    found = {}
    for node in shape.nodes:
        candidates = () if node.is_handler else (ERROR_HANDLER_PREFIX + node.label, DEFAULT_ERROR_HANDLER)
        if handler := next((name for name in candidates if name in handlers), None):
            found[node.name] = handler
    return found


def _place(node: NodeShape) -> tuple[bool, str, bool]:
    owner = node.name.removeprefix(ERROR_HANDLER_PREFIX) if node.is_handler else node.name
    return node.name != START, owner, node.is_handler


def _call(key: str, shape: NodeShape | RouterShape) -> plan.Call:
    return plan.Call.model_validate({"key": key, "kind": shape.kind, "takes": shape.takes})


def _schema(reads: Reads) -> plan.Schema:
    return plan.Schema(keys=reads.keys, model=reads.model)


def _bare_if_root(keys: tuple[str, ...]) -> str | tuple[str, ...]:
    return ROOT if keys == (ROOT,) else keys
