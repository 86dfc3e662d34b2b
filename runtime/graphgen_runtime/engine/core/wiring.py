"""`Wiring`: the object on which a generated module declares one graph."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from graphgen_runtime.engine.core.binder import Binder
from graphgen_runtime.engine.core.shape import (
    PLAIN,
    REDUCER,
    VALUE,
    JoinShape,
    NodeShape,
    Reads,
    RouteKey,
    RouterShape,
    Shape,
    join_channel,
    router_key,
)
from graphgen_runtime.engine.names import END, ROOT, START

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.run import Run
    from graphgen_runtime.engine.core.task import Task

F = TypeVar("F", bound=Callable[..., Any])

# Every wiring that has been imported. The stand-in looks a builder's shape up here.
REGISTERED: list[Wiring] = []


class Schema:
    """The keys that a node or router reads."""

    __slots__ = ("keys", "key_set", "model", "is_root", "is_whole_state")

    def __init__(self, keys: tuple[str, ...], model: bool, kinds: dict[str, str]) -> None:
        self.keys = keys
        self.key_set = frozenset(keys)
        self.model = model
        self.is_root = keys == (ROOT,)
        # Then reading it is a plain copy of the state.
        self.is_whole_state = False if self.is_root else keys == tuple(kinds) and {*kinds.values()} <= {VALUE, REDUCER}

    def reads(self) -> Reads:
        return Reads(self.keys, self.model)


class Router:
    __slots__ = ("key", "schema", "shape", "extras", "table")

    def __init__(self, key: str, schema: Schema, shape: RouterShape) -> None:
        self.key = key
        self.schema = schema
        self.shape = shape
        self.extras = shape.extras
        # What each answer triggers. An answer that is not here takes the slow path.
        self.table: dict[Any, tuple[str, ...]] = {
            answer: () if target == END else (target,) for answer, target in shape.routes or ()
        }


class Wiring:
    apply: Callable[[dict[str, Any], dict[str, Any], dict[str, Any]], None]
    supersteps: Callable[[Run], Iterator[list[Task] | None]]

    def __init__(self, name: str, keys: dict[str, str]) -> None:
        self.name = name
        self.keys = keys
        self.functions: dict[str, Callable[..., Any]] = {}
        self.nodes: dict[str, NodeShape] = {}
        self.reads: dict[str, Schema] = {}
        self.edges: list[tuple[str, str]] = []
        self.joins: list[JoinShape] = []
        self.routers: dict[str, list[Router]] = {}
        self.error_handlers: dict[str, str] = {}
        self._shape: Shape | None = None

    def __call__(self, *schemas: Any, **keywords: Any) -> Binder:
        """Stands where `StateGraph(...)` stood, and takes the same arguments."""
        return Binder(self, *schemas, **keywords)

    def schema(self, *keys: str, model: bool = False) -> Schema:
        return Schema(keys, model, self.keys)

    def interface(self, *, state: Schema, input: Schema, output: Schema) -> None:
        self.state, self.input, self.output = state, input, output

    def join(self, sources: tuple[str, ...], target: str, channel: str | None = None) -> JoinShape:
        self.joins.append(JoinShape(sources, target, channel or join_channel(sources, target)))
        return self.joins[-1]

    def on_error(self, handlers: dict[str, str]) -> None:
        self.error_handlers = handlers

    def router(
        self,
        source: str,
        *,
        reads: Schema,
        kind: str = PLAIN,
        takes: tuple[str, ...] = (),
        extras: bool = False,
        routes: dict[RouteKey, str] | None = None,
        targets: tuple[str, ...] | None = None,
        by_hint: bool = False,
    ) -> Router:
        listed = None
        if routes is not None:
            listed, targets = tuple(routes.items()), tuple(sorted(set(routes.values())))
        siblings = self.routers.setdefault(source, [])
        shape = RouterShape(reads.reads(), kind, takes, extras, targets, listed, by_hint)
        siblings.append(Router(router_key(source, len(siblings)), reads, shape))
        return siblings[-1]

    def node(
        self,
        name: str,
        *,
        reads: Schema,
        edges: tuple[str, ...] = (),
        kind: str = PLAIN,
        takes: tuple[str, ...] = (),
        defer: bool = False,
        is_handler: bool = False,
        label: str | None = None,
    ) -> Callable[[F], F]:
        def declare(function: F) -> F:
            self.functions[name] = function
            self.reads[name] = reads
            self.edges += [(name, target) for target in edges]
            if name != START:
                self.nodes[name] = NodeShape(name, label or name, reads.reads(), kind, takes, defer, is_handler)
            return function

        return declare

    def writer(self, function: F) -> F:
        self.apply = function
        return function

    def loop(self, function: F) -> F:
        """The last declaration: the wiring is whole, and the stand-in may use it."""
        self.supersteps = function
        if not self.state.is_whole_state:
            # Another schema may list every key, but the run keeps them in the order of their declaration.
            for schema in (*self.reads.values(), *(r.schema for found in self.routers.values() for r in found)):
                schema.is_whole_state = False
        REGISTERED.append(self)
        return function

    def shape(self) -> Shape:
        if self._shape is None:
            self._shape = Shape(
                keys=tuple(self.keys.items()),
                state=self.state.reads(),
                input=self.input.reads(),
                output=self.output.reads(),
                nodes=tuple(sorted(self.nodes.values())),
                edges=tuple(sorted(self.edges)),
                joins=tuple(sorted(self.joins)),
                routers=tuple(sorted((node, tuple(r.shape for r in found)) for node, found in self.routers.items())),
            )
        return self._shape
