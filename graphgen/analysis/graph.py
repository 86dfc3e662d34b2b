"""One graph: its Shape, its builder's specs with what their code does, and every way from one node to another."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from graphgen.analysis import paths
from graphgen.analysis.code import Code
from graphgen.analysis.reading.outcomes import Outcome, Target
from graphgen.analysis.schedule import Schedule
from graphgen.analysis.writes import Writes
from graphgen.diagnostics import Site
from graphgen.trace.live import CompileCall
from graphgen_runtime.engine.core.shape import RouterShape, Shape
from graphgen_runtime.engine.core.specs import NodeSpec, RouterSpec, text
from graphgen_runtime.engine.names import DEFAULT_ERROR_HANDLER, END, ERROR_HANDLER_PREFIX, ROOT, START

if TYPE_CHECKING:
    from graphgen.analysis.program import Program


@dataclass(eq=False, kw_only=True)
class Chooser:
    """What picks the next nodes at run time: a router, or a node by its own `goto`s."""

    name: str  # the node's, also for its router
    spec: NodeSpec | RouterSpec
    site: Site
    code: Code
    path_map: dict[Any, str] | None = None
    is_open: bool = False  # it may lead to any node at all
    may_send: bool = False  # it may make Sends that were not read

    @property
    def outcome(self) -> Outcome:
        return self.code.outcome


@dataclass(eq=False, kw_only=True)
class Router(Chooser):
    spec: RouterSpec


@dataclass(eq=False, kw_only=True)
class Node(Chooser):
    spec: NodeSpec
    subgraph: Graph | None  # the graph that it is
    routers: list[Router] = field(default_factory=list)

    @property
    def is_blind(self) -> bool:
        return any(each.code.is_blind for each in (self, *self.routers))


class Link(NamedTuple):
    source: str
    target: str
    kind: Literal["edge", "choice", "send", "handler"]
    chooser: Chooser | None = None


class Join(NamedTuple):
    sources: tuple[str, ...]
    target: str
    site: Site


class Graph:
    def __init__(
        self, program: Program, shape: Shape, builder: Any, site: Site, compiles: Sequence[CompileCall] = ()
    ) -> None:
        """The builder may have grown since it had this shape. In a compiled output it knows no lines."""
        self.program, self.shape, self.builder, self.site, self.compiles = program, shape, builder, site, compiles
        self.kinds = dict(shape.keys)
        self.is_bare = ROOT in self.kinds  # the state is one value, such as a plain dict
        self.labels = {END: END} | {node.name: node.label for node in shape.nodes}
        self.by_label = {label: name for name, label in self.labels.items()}
        specs = builder.all_nodes().values()
        self.nodes = {text(spec.name): self._node(spec) for spec in specs if spec.name in self.labels}
        self.routers = {
            source: list(map(self._router, builder.routers[source], found)) for source, found in shape.routers
        }
        for name, node in self.nodes.items():
            node.routers = self.routers.get(name, [])
        self.choosers = [*self.nodes.values(), *(router for found in self.routers.values() for router in found)]
        sites = getattr(builder, "edge_sites", {})
        self.edges: dict[str, dict[str, Site]] = {name: {} for name in (START, *self.nodes)}  # without those to END
        for source, label in shape.edges:
            if (target := self.by_label.get(label, END)) != END:
                self.edges[source][target] = self._site(sites.get((source, target)))
        self.joins = [
            Join(tuple(dict.fromkeys(join.sources)), join.target, self._site(sites.get((join.sources, join.target))))
            for join in shape.joins
            if join.target != END
        ]

    @cached_property
    def schedule(self) -> Schedule:
        return Schedule(self)

    @cached_property
    def writes(self) -> Writes:
        return Writes(self)

    def handler_of(self, node: Node) -> Node | None:
        own = self.nodes.get(f"{ERROR_HANDLER_PREFIX}{node.spec.name}")
        return None if node.spec.is_error_handler else own or self.nodes.get(DEFAULT_ERROR_HANDLER)

    def option(self, node: Node, name: str) -> Any:
        """One of `NodeSpec.OPTIONS`: the node's own, or else the graph's default."""
        if node.spec.is_error_handler:  # the program gives it none
            return None
        own = getattr(node.spec, name)
        return self.builder.defaults.get(name) if own is None else own

    def input_schema(self, chooser: Chooser) -> Any:
        spec = chooser.spec
        return self.builder.router_schema(spec) if isinstance(spec, RouterSpec) else spec.input_schema

    def destination(self, chooser: Chooser, target: Target) -> str | None:
        """The node or END that a literal leads to, as the engine finds it. None if there is none."""
        value = target.value
        if target.is_send:
            return text(value) if isinstance(value, str) and text(value) in self.nodes else None
        if chooser.path_map is not None:
            value = chooser.path_map.get(value)
        return END if value == END else None if value is None else self.by_label.get(format(value))

    def choices(self, chooser: Chooser, only_fixed: bool = False) -> list[Link]:
        """Where it is known to lead, END included, in the order of the names."""
        targets = (target for outcome in self._outcomes(chooser) for target in outcome.targets)
        found = {(self.destination(chooser, each), each.is_send) for each in targets if each.is_fixed or not only_fixed}
        declared: Iterable[str] = chooser.spec.ends if isinstance(chooser, Node) else (chooser.path_map or {}).values()
        # What is declared counts, though the code never gives it. Declaring a Send's target does not make it a name.
        names = (self.by_label.get(format(each)) or text(each) for each in declared)
        found |= {(name, False) for name in names if name in self.labels and (name, True) not in found}
        known = sorted((name, is_send) for name, is_send in found if name)
        return [Link(chooser.name, name, "send" if is_send else "choice", chooser) for name, is_send in known]

    def has_unread_goto(self, node: Node) -> bool:
        """Whether it makes a `goto` or a Send whose target is computed."""
        return any(outcome.has_unread_name or outcome.has_unread_send for outcome in self._outcomes(node))

    def _outcomes(self, chooser: Chooser) -> Iterator[Outcome]:
        """Its own, and what the graphs that it runs hand up with `Command.PARENT`."""
        yield chooser.outcome
        if isinstance(chooser, Node) and self.program.usage.may_use("PARENT", "__parent__"):
            for compiled in self.program.graphs_in(chooser.spec.action.target):
                yield from self.program.compiled(compiled).for_parent

    @cached_property
    def for_parent(self) -> list[Outcome]:
        return [outcome for node in self.nodes.values() for outcome in node.outcome.for_parent]

    @cached_property
    def links(self) -> list[Link]:
        """Every known way in which one node may start another, but for joins."""
        links = [Link(source, target, "edge") for source, targets in self.edges.items() for target in targets]
        links += [link for chooser in self.choosers for link in self.choices(chooser) if link.target != END]
        handlers = ((name, self.handler_of(node)) for name, node in self.nodes.items())
        return links + [Link(name, handler.name, "handler") for name, handler in handlers if handler]

    @cached_property
    def successors(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {name: [] for name in self.edges}
        for link in self.links:
            found[link.source].append(link.target)
        for join in self.joins:
            for source in join.sources:
                found[source].append(join.target)
        return found

    @cached_property
    def entries(self) -> list[str]:
        """START, and the nodes that a caller names with `Command(goto=)` or `as_node`."""
        return [START, *sorted(self.program.usage.entered & self.nodes.keys())]

    @cached_property
    def reachable(self) -> dict[str, None]:
        """The nodes that a known way leads to, nearest first."""
        return paths.reach(self.entries, self.successors)

    @cached_property
    def is_open(self) -> bool:
        """Whether there may be more ways than are known."""
        return any(chooser.is_open and chooser.name in self.reachable for chooser in self.choosers)

    def may_run(self, name: str) -> bool:
        return self.is_open or name in self.reachable

    @cached_property
    def cyclic(self) -> set[str]:
        return {name for cycle in paths.cycles(self.successors) for name in cycle}

    @cached_property
    def sent_to(self) -> set[str]:
        """The nodes whose input may come from a Send, and so need not be the state."""
        if any(chooser.may_send for chooser in self.choosers):
            return set(self.nodes)
        return {link.target for link in self.links if link.kind == "send"}

    @cached_property
    def inner_sites(self) -> set[Site]:
        """Where it and the graphs inside it are built."""
        return {self.site}.union(*(node.subgraph.inner_sites for node in self.nodes.values() if node.subgraph))

    @cached_property
    def may_leave(self) -> bool:
        """Whether it may end with a `Command.PARENT`."""
        return bool(self.for_parent) or any(map(self.may_get_command, self.nodes.values()))

    def may_get_command(self, node: Node) -> bool:
        """Whether a graph that the node runs may hand it a `Command.PARENT`."""
        if node.subgraph:
            return node.subgraph.may_leave
        return node.code.is_blind and self.program.usage.may_use("PARENT", "__parent__")

    @cached_property
    def breakpoints(self) -> set[str]:
        graphs = (call.graph for call in self.compiles)
        given = [each for graph in graphs for each in (graph.interrupt_before_nodes, graph.interrupt_after_nodes)]
        return {text(name) for names in given for name in (self.nodes if names == "*" else names or ())}

    def _site(self, site: tuple[str, int] | None) -> Site:
        return Site(*site) if site else self.site

    def _node(self, spec: NodeSpec) -> Node:
        # The default handler's spec is made only now, so it has no line of its own.
        site = self.site if spec.name == DEFAULT_ERROR_HANDLER else self._site(spec.site)
        code, usage = self.program.reader.code(spec.action, site, is_router=False), self.program.usage
        subgraph = self.program.subgraph(spec.action.target)
        node = Node(name=text(spec.name), spec=spec, site=site, code=code, subgraph=subgraph)
        may_be_command = code.outcome.has_unread_value and not subgraph and usage.may_use("Command", "Send")
        is_unread = may_be_command or code.outcome.has_unread_send or self.may_get_command(node)
        node.is_open, node.may_send = is_unread or code.outcome.has_unread_name, is_unread and usage.may_use("Send")
        return node

    def _router(self, spec: RouterSpec, shape: RouterShape) -> Router:
        site = self._site(spec.site)
        code = self.program.reader.code(spec.action, site, is_router=True)
        # In a compiled output, the path map may have moved into the wiring.
        path_map = dict(shape.routes) if spec.by_hint and shape.routes and not shape.by_hint else spec.ends
        router = Router(name=text(spec.source), spec=spec, site=site, code=code, path_map=path_map)
        outcome = code.outcome
        # A path map bounds the names that a router may give, but not its Sends.
        router.may_send = outcome.has_unread_send or (outcome.has_unread_value and self.program.usage.may_use("Send"))
        router.is_open = router.may_send or (outcome.is_unread and not path_map)
        return router
