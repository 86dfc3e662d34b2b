"""The stand-in for `StateGraph`. It collects a builder's calls, and looks up their compiled wiring or wires them late.

It cannot lower or render. The compiler adds those by giving it another toolchain.
"""

from __future__ import annotations

from abc import ABCMeta
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

from graphgen_runtime.engine.api.builders import Binder, Builder
from graphgen_runtime.engine.core.shape import JoinShape, Shape, checksum
from graphgen_runtime.engine.core.specs import Site, text
from graphgen_runtime.engine.core.wiring import REGISTERED, Wiring, find_wiring
from graphgen_runtime.engine.names import END, START, join_channel
from graphgen_runtime.errors import ShapeError
from graphgen_runtime.typing import ContextT, InputT, OutputT, StateT

_INTERNALS = ("channels", "managed", "branches")


class Toolchain:
    """What a builder asks of its surroundings. This one is a deployment's: it has no compiler."""

    def locate(self) -> Site:
        """The file and line of the builder call that is being made."""
        return None

    def record(self, builder: StateGraph, method: str) -> None:
        """Told once of each call that the program makes on a builder."""

    def check_schema(self, builder: StateGraph, schema: Any) -> None:
        """Raise if a schema that was just added is malformed."""

    def validate(self, builder: StateGraph, interrupts: Sequence[str]) -> None:
        """Raise if the graph is invalid."""
        from graphgen_runtime.engine.api.validate import check_builder

        check_builder(builder, interrupts)

    def wiring_for(self, builder: StateGraph, interrupts: Sequence[str]) -> Wiring:
        try:
            shape = builder.shape()
        except TypeError:  # something that is not a name stands for a node
            self.validate(builder, interrupts)
            raise
        if wiring := find_wiring(shape, REGISTERED):
            return wiring  # only valid graphs were compiled
        # To wire the shape late would pass over an edit to its wiring in silence.
        own = {checksum(shape), checksum(shape.with_live_routes())}
        alike = (each for each in REGISTERED if each.checksum in own)
        if edited := [each for each in alike if checksum(each.shape()) != each.checksum]:
            raise ShapeError(f"The edges in the wiring of {edited[0].name!r} were edited. Compile the program again.")
        if not Wiring.may_be_late:
            from graphgen_runtime.engine.core.mismatch import shape_error

            raise shape_error(shape, REGISTERED)
        from graphgen_runtime.engine.api.late import wire_late

        self.validate(builder, interrupts)
        return wire_late(shape)


class StateGraph(Builder[StateT, ContextT, InputT, OutputT], metaclass=ABCMeta):
    """A graph of nodes that read and write a shared state."""

    toolchain = Toolchain()

    def __init__(
        self,
        state_schema: type[StateT],
        context_schema: type[ContextT] | None = None,
        *,
        input_schema: type[InputT] | None = None,
        output_schema: type[OutputT] | None = None,
        **old_keywords: Any,
    ) -> None:
        self.compiled = False
        self.edges: set[tuple[str, str]] = set()
        self.waiting_edges: set[tuple[tuple[str, ...], str]] = set()
        self.edge_sites: dict[tuple[Any, str], Site] = {}
        super().__init__(
            state_schema, context_schema, input_schema=input_schema, output_schema=output_schema, **old_keywords
        )
        self.toolchain.record(self, "__init__")

    @staticmethod
    def _take_over(binder: Binder) -> StateGraph:
        edges, joins = binder.edges, binder.waiting_edges
        for source, routers in binder.shape().routers:
            for spec, router in zip(binder.routers[source], routers, strict=True):
                if spec.by_hint and router.routes and not router.by_hint:  # the rewrite moved its map into the wiring
                    spec.ends, spec.by_hint = dict(router.routes), False
        builder: Any = binder
        builder.__class__, builder.compiled, builder.edge_sites = StateGraph, False, dict.fromkeys((*edges, *joins))
        return builder

    def _locate(self) -> Site:
        return self.toolchain.locate()

    def _add_schema(self, schema: Any, managed_allowed: bool = True) -> None:
        if schema not in self.schemas:
            super()._add_schema(schema, managed_allowed)
            self.toolchain.check_schema(self, schema)

    def _changing(self, method: str) -> None:
        self.toolchain.record(self, method)
        if self.compiled:
            from graphgen_runtime.engine.logs import WARNING, log

            message = "%s() on a graph that has already been compiled: the compiled graph does not change."
            log("langgraph.graph.state", WARNING, message, method)

    def add_node(self, node: Any, action: Any = None, **options: Any) -> Self:
        """Options: `defer`, `metadata`, `input_schema`, `destinations`, `retry_policy`, `cache_policy`, `timeout`,
        `error_handler` and `trace_policy`."""
        self._changing("add_node")
        self._add_node(node, action, **options)
        return self

    def add_sequence(self, nodes: Sequence[Any]) -> Self:
        self._changing("add_sequence")
        for start, end in self._add_sequence(nodes):
            self._add_edge(start, end)
        return self

    def add_edge(self, start_key: str | Sequence[str], end_key: str) -> Self:
        """A list of starts is a join: `end_key` runs once they all have."""
        self._changing("add_edge")
        return self._add_edge(start_key, end_key)

    def set_entry_point(self, key: str) -> Self:
        self._changing("set_entry_point")
        return self._add_edge(START, key)

    def set_finish_point(self, key: str) -> Self:
        self._changing("set_finish_point")
        return self._add_edge(key, END)

    def _add_edge(self, start: Any, end: str) -> Self:
        start = start if isinstance(start, str) else tuple(start)
        if END in ((start,) if isinstance(start, str) else start):
            raise ValueError("END cannot be a start node")
        if end == START:
            raise ValueError("START cannot be an end node")
        (self.edges if isinstance(start, str) else self.waiting_edges).add((start, end))
        self.edge_sites.setdefault((start, end), self._locate())
        return self

    def add_conditional_edges(self, source: str, path: Any, path_map: Any = None) -> Self:
        self._changing("add_conditional_edges")
        self._add_router(source, path, path_map)
        return self

    def set_conditional_entry_point(self, path: Any, path_map: Any = None) -> Self:
        self._changing("set_conditional_entry_point")
        self._add_router(START, path, path_map)
        return self

    def set_node_defaults(self, **defaults: Any) -> Self:
        """Defaults: `retry_policy`, `cache_policy`, `timeout`, `error_handler` and `trace_policy`."""
        self.toolchain.record(self, "set_node_defaults")
        self._set_defaults(**defaults)
        return self

    def validate(self, interrupt: Sequence[str] | None = None) -> Self:
        self.toolchain.record(self, "validate")
        self.toolchain.validate(self, interrupt or ())
        self.compiled = True
        return self

    def __getattr__(self, name: str) -> Any:
        hint = ": it is part of LangGraph's engine. Use the schemas, or compile().get_graph()" * (name in _INTERNALS)
        raise AttributeError(f"'StateGraph' object has no attribute {name!r}{hint}", name=name, obj=self)

    def shape(self) -> Shape:
        joins = (
            JoinShape(tuple(map(text, starts)), text(end), join_channel(starts, format(end)))
            for starts, end in self.waiting_edges
        )
        edges = ((text(start), format(end)) for start, end in self.edges)
        return super().shape()._replace(edges=tuple(sorted(edges)), joins=tuple(sorted(joins)))

    def _wiring(self, interrupts: list[str]) -> Wiring:
        self.toolchain.record(self, "compile")
        wiring = self.toolchain.wiring_for(self, interrupts)
        self.compiled = True
        return wiring


# Loaders ask `isinstance(graph, StateGraph)` before they call `compile()`, also of a builder that was rewritten.
StateGraph.register(Binder)

if TYPE_CHECKING:

    class PlainBuilder(Binder[StateT, ContextT, InputT, OutputT], StateGraph[StateT, ContextT, InputT, OutputT]):  # type: ignore[override]
        """A `Binder` as type checkers have to see it."""
