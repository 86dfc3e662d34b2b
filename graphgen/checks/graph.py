"""The facts about one graph: its nodes with their code, and every way from one node to another."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from graphgen.checks import paths
from graphgen.checks.parts import Chooser, Join, Link, Node
from graphgen.checks.reading.outcomes import Target
from graphgen.checks.schedule import Schedule
from graphgen.checks.writes import Writes
from graphgen.diagnostics import Site
from graphgen.trace.live import LiveGraph
from graphgen_runtime.constants import DEFAULT_ERROR_HANDLER, END, ERROR_HANDLER_PREFIX, ROOT, START
from graphgen_runtime.engine.core.specs import NodeSpec, RouterSpec, text

if TYPE_CHECKING:
    from graphgen.checks.program import Program


class Graph:
    def __init__(self, program: Program, live: LiveGraph) -> None:
        self.program, self.live, self.builder = program, live, live.builder
        self.kinds = dict(live.shape.keys)
        self.is_bare = ROOT in self.kinds  # the state is one value, such as a plain dict
        self.nodes = {text(name): self._node(spec) for name, spec in self.builder.all_nodes().items()}
        self._by_label = {format(node.spec.name): name for name, node in self.nodes.items()}
        self.edges: dict[str, dict[str, Site]] = {name: {} for name in (START, *self.nodes)}  # without those to END
        self.joins: list[Join] = []
        for (start, end), site in self.builder.edge_sites.items():
            if not isinstance(start, str):
                self.joins.append(Join(tuple(dict.fromkeys(map(text, start))), text(end), self._site(site)))
            elif end != END:
                self.edges[text(start)][text(end)] = self._site(site)
        self.choosers = [*map(self._gotos, self.nodes.values())]
        self.choosers += [self._router(spec) for routers in self.builder.routers.values() for spec in routers]
        self.schedule, self.writes = Schedule(self), Writes(self)

    def handler_of(self, node: Node) -> Node | None:
        own = self.nodes.get(f"{ERROR_HANDLER_PREFIX}{node.spec.name}")
        return None if node.spec.is_error_handler else own or self.nodes.get(DEFAULT_ERROR_HANDLER)

    def destination(self, chooser: Chooser, target: Target) -> str | None:
        """The node or END that a literal leads to, as the engine finds it. None if there is none."""
        value = target.value
        if target.is_send:
            return text(value) if isinstance(value, str) and text(value) in self.nodes else None
        if chooser.path_map is not None:
            value = chooser.path_map.get(value)
        return END if value == END else None if value is None else self._by_label.get(format(value))

    @cached_property
    def links(self) -> list[Link]:
        """Every known way in which one node may start another, but for joins."""
        links = [Link(source, target, "edge") for source, targets in self.edges.items() for target in targets]
        links += [link for chooser in self.choosers for link in self._choices(chooser) if link.target in self.nodes]
        handlers = ((name, self.handler_of(node)) for name, node in self.nodes.items())
        return links + [Link(name, handler.name, "handler") for name, handler in handlers if handler]

    @cached_property
    def successors(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {name: [] for name in self.edges}
        for link in self.links:
            found[link.source].append(link.target)
        for join in self.joins:
            for source in join.sources if join.target != END else ():
                found[source].append(join.target)
        return found

    @cached_property
    def entries(self) -> list[str]:
        """START, and the nodes that a caller names with `Command(goto=)` or `as_node`."""
        return [START, *sorted(self.program.survey.entered & self.nodes.keys())]

    @cached_property
    def reachable(self) -> dict[str, None]:
        """The nodes that a known way leads to, nearest first."""
        return paths.reach(self.entries, self.successors)

    @cached_property
    def is_open(self) -> bool:
        """Whether there may be more ways than are known."""
        return any(chooser.is_open and chooser.source in self.reachable for chooser in self.choosers)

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
    def descendants(self) -> set[Graph]:
        inner = {node.subgraph for node in self.nodes.values() if node.subgraph}
        return inner.union(*(graph.descendants for graph in inner))

    @cached_property
    def may_leave(self) -> bool:
        """Whether it may end with a `Command.PARENT`."""
        return any(node.code.outcome.leaves_graph or self.may_get_command(node) for node in self.nodes.values())

    def may_get_command(self, node: Node) -> bool:
        """Whether a graph that the node runs may hand it a `Command.PARENT`."""
        if node.subgraph:
            return node.subgraph.may_leave
        return node.code.is_blind and self.program.survey.may_use("PARENT", "__parent__")

    @cached_property
    def breakpoints(self) -> set[str]:
        graphs = (call.graph for call in self.live.compiles)
        given = [each for graph in graphs for each in (graph.interrupt_before_nodes, graph.interrupt_after_nodes)]
        return {text(name) for names in given for name in (self.nodes if names == "*" else names or ())}

    def _site(self, site: tuple[str, int] | None) -> Site:
        return Site(*site) if site else self.live.site

    def _node(self, spec: NodeSpec) -> Node:
        # The default handler's spec is made only now, so it has no line of its own.
        site = self.live.site if spec.name == DEFAULT_ERROR_HANDLER else self._site(spec.site)
        code = self.program.reader.code(spec.action, site, is_router=False)
        return Node(text(spec.name), spec, site, code, self.program.subgraph(spec.action.target))

    def _gotos(self, node: Node) -> Chooser:
        outcome, survey = node.code.outcome, self.program.survey
        may_be_command = outcome.has_unread_value and not node.subgraph and survey.may_use("Command", "Send")
        is_unread = may_be_command or outcome.has_unread_send or self.may_get_command(node)
        may_send = is_unread and survey.may_use("Send")
        return Chooser(node.name, node.code, node.site, None, is_unread or outcome.has_unread_name, may_send)

    def _router(self, spec: RouterSpec) -> Chooser:
        site = self._site(spec.site)
        code = self.program.reader.code(spec.action, site, is_router=True)
        outcome = code.outcome
        # A path map bounds the names that a router may give, but not its Sends.
        may_send = outcome.has_unread_send or (outcome.has_unread_value and self.program.survey.may_use("Send"))
        is_unread = outcome.has_unread_name or outcome.has_unread_value
        chooser = Chooser(text(spec.source), code, site, spec, may_send or (is_unread and not spec.ends), may_send)
        if chooser.source != START:
            self.nodes[chooser.source].routers.append(chooser)
        return chooser

    def _choices(self, chooser: Chooser) -> Iterator[Link]:
        found = {(self.destination(chooser, target), target.is_send) for target in chooser.outcome.targets}
        declared = (chooser.path_map or {}).values() if chooser.router else self.nodes[chooser.source].spec.ends
        # What is declared counts, though the code never gives it. Declaring a Send's target does not make it a name.
        found |= {(text(name), False) for name in declared if (text(name), True) not in found}
        for name, is_send in sorted((name, is_send) for name, is_send in found if name):
            yield Link(chooser.source, name, "send" if is_send else "choice", chooser)
