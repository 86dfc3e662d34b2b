"""What a reviewer sees of a program: its graphs' shapes, with the names of what is bound to them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Literal

from graphgen.analysis import paths
from graphgen.plan import Frozen
from graphgen.review.kinds import ClassName, Kind
from graphgen_runtime.engine.core.shape import JoinShape
from graphgen_runtime.engine.names import DEFAULT_ERROR_HANDLER, END, START

LAMBDA = "<lambda>"


class Function(Frozen):
    name: str
    digest: str = ""  # of its code, so that renaming a function is told from replacing it

    def __str__(self) -> str:
        return "a lambda" if self.name == LAMBDA else self.name

    def is_replaced_by(self, other: Function) -> bool:
        return self.name != other.name and not (self.digest and self.digest == other.digest)


class Option(Frozen):
    """One of `NodeSpec.OPTIONS` that a node has."""

    name: str
    shown: str
    digest: str


class Router(Frozen):
    function: Function | None
    routes: tuple[tuple[str, str], ...]  # (answer as written, target); no answer if it is the target's own name
    is_open: bool  # it may also choose any other node


class Node(Frozen):
    """What the analysis found of a node, as data that can leave the trace's process."""

    name: str
    label: str  # differs from the name for a member of a string enum
    function: Function | None = None
    edges: tuple[str, ...] = ()
    routers: tuple[Router, ...] = ()
    gotos: tuple[str, ...] = ()  # where its Command may lead
    is_read: bool = True  # false if its code is beyond the reader, so that it may have other gotos and pauses
    has_computed_goto: bool = False  # and it declares no destinations
    options: tuple[Option, ...] = ()
    defer: bool = False
    handles: str | None = None  # for an error handler: its node, or DEFAULT_ERROR_HANDLER
    subgraphs: tuple[int, ...] = ()  # places in `Survey.graphs`
    questions: tuple[str, ...] = ()  # what its interrupt() calls ask, and then its routers'
    pauses_before: bool = False
    pauses_after: bool = False

    @property
    def is_open(self) -> bool:
        return any(router.is_open for router in self.routers)


class Key(Frozen):
    name: str
    holder: Literal["value", "reducer", "channel", "managed"]
    channel: str = ""  # the class of its channel or managed value
    reducer: Function | None = None
    type: str = ""
    kind: Kind = Kind(name="any")
    is_validated: bool = False  # the state is a pydantic model
    is_required: bool = False  # the state cannot be constructed without it
    is_input: bool = True
    is_output: bool = True


class Outline(Frozen):
    name: str
    nodes: tuple[Node, ...]  # START first
    joins: tuple[JoinShape, ...]
    keys: tuple[Key, ...]
    classes: tuple[ClassName, ...] = ()  # those that the state's types name
    memory: Literal["call", "thread", "none"] = "call"  # as a subgraph: checkpointer=None, True or False
    is_bound: bool = True  # false for a wiring that the import did not use: only its shape is known

    @cached_property
    def by_name(self) -> dict[str, Node]:
        return {node.name: node for node in self.nodes}

    @cached_property
    def steps(self) -> dict[str, Node]:
        """The nodes that the user added: neither START nor an error handler."""
        return {node.name: node for node in self.nodes if node.name != START and node.handles is None}

    @cached_property
    def successors(self) -> dict[str, set[str]]:
        """What each node is known to lead to. A node also leads where its own error handler does."""
        found = {node.name: set(_targets(node)) for node in self.nodes}
        for join in self.joins:
            for source in join.sources:
                found[source].add(join.target)
        for node in self.nodes:
            if node.handles in found:
                found[node.handles] |= found[node.name]
        return found

    def reachable(self, starts: Iterable[str], stop_at: str = END) -> set[str]:
        """`starts`, and every node that may run after them without passing `stop_at`."""
        seen = paths.reach(starts, {**self.successors, stop_at: ()}).keys() & self.by_name.keys()
        is_open = any(self.by_name[name].is_open for name in seen if name != stop_at)
        return seen | self.steps.keys() if is_open else seen

    def spoken(self, name: str) -> str:
        """A node as a sentence names it."""
        handles = self.by_name[name].handles if name in self.by_name else None
        if handles == DEFAULT_ERROR_HANDLER:
            return "the default error handler"
        return quoted(name) if handles is None else f"the error handler of {quoted(handles)}"


class Root(Frozen):
    graph: int
    graph_id: str = ""  # its key in langgraph.json
    module: str = ""  # one that holds it in a global


class Survey(Frozen):
    graphs: tuple[Outline, ...]  # a subgraph comes before the graphs that use it
    roots: tuple[Root, ...]
    classes: frozenset[ClassName]  # every name under which a first-party module offers a class
    module: str  # the first target's

    def name(self, root: Root) -> str:
        return root.graph_id or self.graphs[root.graph].name

    def title(self, root: Root) -> str:
        """With its module, where another module has a graph of that name."""
        name = self.name(root)
        is_shared = any(self.name(other) == name and other.module != root.module for other in self.roots)
        return f"{root.module}:{name}" if is_shared and root.module else name


def printable(text: str) -> str:
    """On one line, and with nothing that a terminal would act on."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def quoted(name: str) -> str:
    return {START: "START", END: "END"}.get(name) or f'"{printable(name)}"'


def _targets(node: Node) -> Iterator[str]:
    yield from node.edges
    yield from node.gotos
    yield from (target for router in node.routers for _, target in router.routes)
