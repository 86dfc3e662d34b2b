"""A graph's shape: everything that its wiring bakes in, and no live value.

The compiler lowers a Shape to wiring. At load, the shape that the program builds is compared with the wiring's.

A node has a name and a label. Edges start from the name and trigger the label, which is `format(name)`. The two
differ only for a member of a string enum, whose trigger channel is `branch:to:Step.DRAFT`.
"""

from typing import NamedTuple

from graphgen_runtime.engine.names import DEFAULT_ERROR_HANDLER, ERROR_HANDLER_PREFIX, ROOT

# How a state key takes a write
VALUE = "value"  # one write a step replaces it
REDUCER = "reducer"  # a function folds each write in
CHANNEL = "channel"  # a channel object decides
MANAGED = "managed"  # the engine computes it, and nothing writes it

# How a node or router is called
PLAIN = "plain"
ASYNC = "async"
RUNNABLE = "runnable"  # a graph or a LangChain Runnable: `invoke` or `ainvoke`, as the run is

RouteKey = str | int | bool | None


class Reads(NamedTuple):
    """A schema: its keys in order, and whether they are passed to a pydantic or dataclass constructor."""

    keys: tuple[str, ...]
    model: bool = False

    @property
    def is_root(self) -> bool:
        """Whether it is one bare value, such as a list, and has no keys of its own."""
        return self.keys == (ROOT,)


class NodeShape(NamedTuple):
    name: str
    label: str
    reads: Reads
    kind: str = PLAIN
    takes: tuple[str, ...] = ()  # injected parameters, such as "config"
    defer: bool = False
    is_handler: bool = False


class RouterShape(NamedTuple):
    reads: Reads
    kind: str = PLAIN
    takes: tuple[str, ...] = ()
    extras: bool = True  # with no schema of its own, a router also sees the other keys that its node returned
    targets: tuple[str, ...] | None = None  # sorted labels; None if it may name any node
    routes: tuple[tuple[RouteKey, str], ...] | None = None  # None with targets: the program supplies the map
    by_hint: bool = False  # the routes come from a `Literal` return annotation, not from a path map


class JoinShape(NamedTuple):
    sources: tuple[str, ...]
    target: str  # a node's name, or END
    channel: str


class Shape(NamedTuple):
    """Every collection is in a fixed order that does not depend on the order of the builder's calls."""

    keys: tuple[tuple[str, str], ...]  # (key, kind): the state schema's in order, then the others sorted
    state: Reads
    input: Reads
    output: Reads
    nodes: tuple[NodeShape, ...]  # by name; without START
    edges: tuple[tuple[str, str], ...]  # (name or START, label or END)
    joins: tuple[JoinShape, ...]
    routers: tuple[tuple[str, tuple[RouterShape, ...]], ...]  # by source, and in order of attachment

    def with_live_routes(self) -> "Shape":
        """Leave path maps to the program, except those that only list their targets: a key may be a secret."""

        def live(router: RouterShape) -> RouterShape:
            listed = all(key == target for key, target in router.routes or ())
            return router if listed else router._replace(routes=None)

        return self._replace(routers=tuple((source, tuple(map(live, found))) for source, found in self.routers))

    def awaiting(self) -> set[str]:
        """The nodes, START too, whose function is `async def`: those that call anything but plain functions."""
        found = {source for source, routers in self.routers if any(router.kind != PLAIN for router in routers)}
        return found.union(node.name for node in self.nodes if node.kind != PLAIN)

    def as_wired(self) -> "Shape":
        """Without what no wiring depends on: a function awaits all its calls, of whatever kind, or none."""
        awaiting = self.awaiting()
        if not awaiting:
            return self
        nodes = (node._replace(kind=ASYNC) if node.name in awaiting else node for node in self.nodes)
        routers = (
            (source, tuple(router._replace(kind=ASYNC) for router in found) if source in awaiting else found)
            for source, found in self.routers
        )
        return self._replace(nodes=tuple(nodes), routers=tuple(routers))

    def handlers(self) -> dict[str, str]:
        """Each node's own error handler, or else the default one. A handler has none."""
        known = {node.name for node in self.nodes if node.is_handler}
        found = {}
        for node in self.nodes if known else ():
            own = ERROR_HANDLER_PREFIX + node.label
            if not node.is_handler and (own in known or DEFAULT_ERROR_HANDLER in known):
                found[node.name] = own if own in known else DEFAULT_ERROR_HANDLER
        return found


def router_key(source: str, index: int) -> str:
    """The router's place in the table of callables. Node names have no colon, so it is never a node's."""
    return f"{source}:router" if index == 0 else f"{source}:router_{index + 1}"


def fits(built: Shape, wired: Shape) -> bool:
    """Whether a wiring of the second shape can run a builder of the first."""
    if built == wired:
        return True
    built, wired = built.as_wired(), wired.as_wired()
    if built._replace(routers=()) != wired._replace(routers=()):
        return False
    found, known = dict(built.routers), dict(wired.routers)
    return found.keys() == known.keys() and all(
        len(found[source]) == len(known[source]) and all(map(router_fits, found[source], known[source]))
        for source in found
    )


def router_fits(built: RouterShape, wired: RouterShape) -> bool:
    """A wiring that leaves the path map to the program takes any map with the same targets."""
    if wired.routes is not None and dict(wired.routes) != dict(built.routes or ()):
        return False
    return built._replace(routes=wired.routes, by_hint=wired.by_hint) == wired


def reducer_key(key: str) -> str:
    """Tells a state key's reducer from the nodes and routers, in a table of them all."""
    return f":{key}"


def checksum(shape: Shape) -> str:
    """Of the edges, joins and routes. Generated modules hold it, so what it covers may never change."""
    from binascii import crc32

    routes = [(source, [(router.targets, router.routes) for router in found]) for source, found in shape.routers]
    joins = [(join.sources, join.target) for join in shape.joins]
    return f"{crc32(ascii((shape.edges, joins, routes)).encode()):08x}"
