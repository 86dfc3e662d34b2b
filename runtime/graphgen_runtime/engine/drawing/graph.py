"""The value of `get_graph()`. It has the shape of langchain-core's `Graph`, so a chain can draw itself around it."""

from __future__ import annotations

from collections import defaultdict
from typing import Any, NamedTuple

from graphgen_runtime.engine.drawing.mermaid import STYLES, mermaid
from graphgen_runtime.engine.drawing.walk import Route, walk
from graphgen_runtime.engine.names import END, START
from graphgen_runtime.engine.optional import needs_langchain

_FROM_LANGCHAIN = {"draw_ascii", "draw_mermaid_png", "draw_png", "print_ascii", "reid", "to_json"}


class Node(NamedTuple):
    id: str
    name: str
    data: Any
    metadata: dict[str, Any] | None

    def copy(self, *, id: str | None = None, name: str | None = None) -> Node:
        return self._replace(id=id or self.id, name=name or self.name)


class Edge(NamedTuple):
    source: str
    target: str
    data: Any = None
    conditional: bool = False

    def copy(self, *, source: str | None = None, target: str | None = None) -> Edge:
        return self._replace(source=source or self.source, target=target or self.target)


class Graph:
    def __init__(self, nodes: dict[str, Node], edges: list[Edge]) -> None:
        self.nodes = nodes
        self.edges = edges

    def __repr__(self) -> str:
        return f"Graph(nodes={self.nodes!r}, edges={self.edges!r})"

    def __eq__(self, other: object) -> bool:
        return (self.nodes, self.edges) == (getattr(other, "nodes", None), getattr(other, "edges", None))

    def first_node(self, without: str | None = None) -> Node | None:
        """The node that no edge enters, if there is just one."""
        return self._only_node_outside({without, *(edge.target for edge in self.edges if edge.source != without)})

    def last_node(self, without: str | None = None) -> Node | None:
        """The node that no edge leaves, if there is just one."""
        return self._only_node_outside({without, *(edge.source for edge in self.edges if edge.target != without)})

    def _only_node_outside(self, ids: set[str | None]) -> Node | None:
        found = [node for node in self.nodes.values() if node.id not in ids]
        return found[0] if len(found) == 1 else None

    def trim_first_node(self) -> None:
        node = self.first_node()
        if node and self.first_node(node.id) and sum(edge.source == node.id for edge in self.edges) == 1:
            self.remove_node(node)

    def trim_last_node(self) -> None:
        node = self.last_node()
        if node and self.last_node(node.id) and sum(edge.target == node.id for edge in self.edges) == 1:
            self.remove_node(node)

    def remove_node(self, node: Node) -> None:
        del self.nodes[node.id]
        self.edges[:] = [edge for edge in self.edges if node.id not in edge[:2]]

    def expand(self, name: str, child: Graph) -> None:
        """Put a child graph in the place of its node, if it has one way in and one way out."""
        if len(child.nodes) < 2 or not child.first_node() or not child.last_node():
            return
        child.trim_first_node()
        child.trim_last_node()
        first, last = child.first_node(), child.last_node()
        if first is None or last is None:
            return
        del self.nodes[name]
        self.nodes.update({f"{name}:{id}": node.copy(id=f"{name}:{id}") for id, node in child.nodes.items()})
        self.edges = [
            edge.copy(
                source=f"{name}:{last.id}" if edge.source == name else None,
                target=f"{name}:{first.id}" if edge.target == name else None,
            )
            for edge in self.edges
        ] + [edge.copy(source=f"{name}:{edge.source}", target=f"{name}:{edge.target}") for edge in child.edges]

    def draw_mermaid(
        self,
        *,
        with_styles: bool = True,
        curve_style: Any = None,
        node_colors: Any = None,
        wrap_label_n_words: int = 9,
        frontmatter_config: dict[str, Any] | None = None,
    ) -> str:
        curve = "linear" if curve_style is None else curve_style.value
        styles = STYLES if node_colors is None else vars(node_colors)
        return mermaid(self, with_styles, curve, styles, wrap_label_n_words, frontmatter_config)

    def draw_mermaid_png(self, **options: Any) -> bytes:
        """By default langchain-core sends the graph to a web service. The trace guards this method by its name."""
        return self.__getattr__("draw_mermaid_png")(**options)

    def __getattr__(self, name: str) -> Any:
        if name not in _FROM_LANGCHAIN:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        with needs_langchain(f"get_graph().{name}"):
            from graphgen_runtime.engine.bridge.views import langchain_graph
        return getattr(langchain_graph(self), name)


def drawable(graph: Any, config: Any = None, xray: int | bool = False) -> Graph:
    """`xray` opens child graphs: all of them if it is True, or that many levels."""
    shape = graph.program.shape
    nodes = {START: Node(START, START, None, None)}
    for name, node in graph.program.nodes.items():
        if name != START:
            nodes[name] = Node(name, name, node.options.runnable, _notes(graph, node.options) or None)
    ids = {id: id for id in (END, *nodes)}  # a member of a string enum equals its text, but prints otherwise
    edges = [
        Edge(ids[source], ids[target], None if label == target else label, conditional)
        for source, target, conditional, label in walk(shape, _declared_routes(graph))
    ]
    if any(edge.target == END for edge in edges):
        nodes[END] = Node(END, END, None, None)
    drawn = Graph(nodes, edges)
    for name, child in graph.get_subgraphs() if xray else ():
        drawn.expand(name, child.get_graph(config, xray=xray if xray is True or xray < 0 else xray - 1))
    return drawn


def _notes(graph: Any, node: Any) -> dict[str, Any]:
    notes = dict(node.metadata or {})
    if node.defer:
        notes["defer"] = True
    stops = {"before": graph.interrupt_before_nodes, "after": graph.interrupt_after_nodes}
    if moments := [moment for moment, names in stops.items() if node.name in (names or ())]:
        notes["__interrupt"] = ",".join(moments)
    return notes


def _declared_routes(graph: Any) -> dict[str, list[Route]]:
    """Where each node says that it may go, with a label: its `destinations`, and its routers' path maps."""
    shape = graph.program.shape
    routes: dict[str, list[Route]] = defaultdict(list)
    for name, node in graph.program.nodes.items():
        ends = node.options.ends or ()
        routes[name] += ends.items() if isinstance(ends, dict) else [(end, None) for end in ends]
        for router in node.routers:
            routes[name] += [(target, str(answer)) for answer, target in (router.path_map or {}).items()]
    name_of = {END: END} | {node.label: node.name for node in shape.nodes}
    return {
        source: [(name_of[format(target)], label) for target, label in found if format(target) in name_of]
        for source, found in routes.items()
    }
