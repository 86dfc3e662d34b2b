"""The stand-in for `StateGraph`. It collects a builder's calls, and looks up their compiled wiring or wires them late.

It cannot lower or render. The compiler adds those by giving it another toolchain.
"""

from __future__ import annotations

from abc import ABCMeta
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from types import FunctionType
from typing import TYPE_CHECKING, Any, Self

from graphgen_runtime.engine.api.builders import Binder, Builder
from graphgen_runtime.engine.core.shape import JoinShape, Shape, checksum
from graphgen_runtime.engine.core.specs import Site, text
from graphgen_runtime.engine.core.wiring import REGISTERED, Wiring, find_wiring
from graphgen_runtime.engine.names import END, START, join_channel
from graphgen_runtime.errors import ShapeError
from graphgen_runtime.typing import ContextT, InputT, OutputT, StateT

_BUILDER_METHODS = (
    "__init__ add_node add_sequence add_edge set_entry_point set_finish_point add_conditional_edges "
    "set_conditional_entry_point set_node_defaults validate compile"
).split()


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
    _is_delegating = False  # one builder method is calling another

    if TYPE_CHECKING:  # a rewritten builder's variable may be annotated as a StateGraph

        def bind(self, *arguments: Any, **options: Any) -> Self: ...
        def bind_sequence(self, *arguments: Any, **options: Any) -> Self: ...
        def bind_router(self, *arguments: Any, **options: Any) -> Self: ...
        def bind_defaults(self, *arguments: Any, **options: Any) -> Self: ...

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
        builder.__class__, builder.edge_sites = StateGraph, dict.fromkeys((*edges, *joins))
        return builder

    def _locate(self) -> Site:
        return self.toolchain.locate()

    def _add_schema(self, schema: Any, managed_allowed: bool = True) -> None:
        if schema not in self.schemas:
            super()._add_schema(schema, managed_allowed)
            self.toolchain.check_schema(self, schema)

    def _changing(self, method: str) -> None:
        if self._is_delegating:
            return
        self.toolchain.record(self, method)
        if self.compiled:
            from graphgen_runtime.engine.logs import WARNING, log

            message = "%s() on a graph that has already been compiled: the compiled graph does not change."
            log("langgraph.graph.state", WARNING, message, method)

    @contextmanager
    def _delegating(self, method: str) -> Iterator[None]:
        """As on LangGraph, a shorthand goes through the method that it is short for, which may be overridden."""
        self._changing(method)
        before, self._is_delegating = self._is_delegating, True
        try:
            yield
        finally:
            self._is_delegating = before

    @cached_property
    def branches(self) -> dict[str, dict[str, Any]]:
        from graphgen_runtime.engine.api.branches import branches_of

        return branches_of(self.routers)

    def _take_edited_branches(self) -> None:
        if "branches" in vars(self):
            from graphgen_runtime.engine.api.branches import routers_of

            before, self.routers = self.routers, routers_of(self.branches, self.routers)
            if self.routers != before:
                self.toolchain.record(self, "add_conditional_edges")  # so the builder is not taken for a plain one

    def add_node(self, node: Any, action: Any = None, **options: Any) -> Self:
        """Options: `defer`, `metadata`, `input_schema`, `destinations`, `retry_policy`, `cache_policy`, `timeout`,
        `error_handler` and `trace_policy`."""
        self._changing("add_node")
        self._add_node(node, action, **options)
        return self

    def add_sequence(self, nodes: Sequence[Any]) -> Self:
        with self._delegating("add_sequence"):
            for start, end in self._add_sequence(nodes, self.add_node):
                self.add_edge(start, end)
        return self

    def add_edge(self, start_key: str | Sequence[str], end_key: str) -> Self:
        """A list of starts is a join: `end_key` runs once they all have."""
        self._changing("add_edge")
        return self._add_edge(start_key, end_key)

    def set_entry_point(self, key: str) -> Self:
        with self._delegating("set_entry_point"):
            return self.add_edge(START, key)

    def set_finish_point(self, key: str) -> Self:
        with self._delegating("set_finish_point"):
            return self.add_edge(key, END)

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
        self._take_edited_branches()
        self._add_router(source, path, path_map)
        if "branches" in vars(self):
            from graphgen_runtime.engine.api.branches import branch_of

            added = self.routers[source][-1]
            self.branches.setdefault(source, {})[added.name] = branch_of(added)
        return self

    def set_conditional_entry_point(self, path: Any, path_map: Any = None) -> Self:
        with self._delegating("set_conditional_entry_point"):
            return self.add_conditional_edges(START, path, path_map)

    def set_node_defaults(self, **defaults: Any) -> Self:
        """Defaults: `retry_policy`, `cache_policy`, `timeout`, `error_handler` and `trace_policy`."""
        self.toolchain.record(self, "set_node_defaults")
        self._set_defaults(**defaults)
        return self

    def validate(self, interrupt: Sequence[str] | None = None) -> Self:
        self.toolchain.record(self, "validate")
        self._take_edited_branches()
        self.toolchain.validate(self, interrupt or ())
        self.compiled = True
        return self

    def shape(self) -> Shape:
        joins = (
            JoinShape(tuple(map(text, starts)), text(end), join_channel(starts, format(end)))
            for starts, end in self.waiting_edges
        )
        edges = ((text(start), format(end)) for start, end in self.edges)
        return super().shape()._replace(edges=tuple(sorted(edges)), joins=tuple(sorted(joins)))

    def _wiring(self, interrupts: list[str]) -> Wiring:
        if "validate" in vars(self) or not _is_ours(type(self).validate):
            self.validate(interrupt=interrupts)
        self.toolchain.record(self, "compile")
        self._take_edited_branches()
        wiring = self.toolchain.wiring_for(self, interrupts)
        self.compiled = True
        return wiring


def _is_ours(method: Any) -> bool:
    """A wrapper may copy a function's name and module, but not its globals."""
    home = method.__globals__.get("__name__", "") if type(method) is FunctionType else ""
    return home.startswith(("graphgen.", "graphgen_runtime."))


class PatchedBuilder(StateGraph):
    """What a rewritten builder becomes when a method of `StateGraph` is replaced: it makes the source's calls again.

    The rewrite deleted the calls that add edges, so each edge is added as soon as its nodes are there.
    """

    wiring: Wiring
    _unadded: dict[tuple[Any, str], None]
    _edges_at: dict[str, list[tuple[Any, str]]]

    @staticmethod
    def takes_over(binder: Binder) -> bool:
        replaced = [name for name in _BUILDER_METHODS if not _is_ours(getattr(StateGraph, name))]
        if not replaced:
            return False
        if "nodes" in vars(binder):
            StateGraph._take_over(binder)
        builder: Any = binder
        builder.__class__, builder._unadded, builder._edges_at = PatchedBuilder, {}, {}
        if "nodes" not in vars(builder):
            builder._expect_edges([name for name in replaced if name.endswith("_point")])
        return True

    def _expect_edges(self, unseen: list[str]) -> None:
        shape = self.wiring.shape()
        self._unadded = dict.fromkeys((*shape.edges, *((join.sources, join.target) for join in shape.joins)))
        for edge in self._unadded:
            for name in _nodes_of(edge):
                self._edges_at.setdefault(name, []).append(edge)
        if unseen:
            import warnings

            warnings.warn(
                f"StateGraph.{unseen[0]} was replaced, but the compiled builder {self.wiring.name!r} does not call it. "
                "Replace add_edge or add_conditional_edges, or replace it in the code that is compiled.",
                stacklevel=6,
            )

    def _add_expected(self, edges: Any) -> None:
        for edge in edges:
            if edge in self._unadded:
                del self._unadded[edge]
                if edge not in self.edges:  # `add_sequence` adds its own
                    self.add_edge(edge[0] if isinstance(edge[0], str) else list(edge[0]), edge[1])

    def _after_nodes(self, count_before: int) -> Self:
        for name in [*islice(reversed(self.nodes), len(self.nodes) - count_before)]:
            edges = self._edges_at.get(name, ())
            self._add_expected(edge for edge in edges if all(each in self.nodes for each in _nodes_of(edge)))
        return self

    def bind(self, *arguments: Any, **options: Any) -> Self:
        count = len(self.nodes)
        self.add_node(*arguments, **options)
        return self._after_nodes(count)

    def bind_sequence(self, nodes: Sequence[Any]) -> Self:
        count = len(self.nodes)
        self.add_sequence(nodes)
        return self._after_nodes(count)

    def bind_router(self, source: str, path: Any, path_map: Any = None) -> Self:
        wired = dict(self.wiring.shape().routers).get(source, ())[len(self.routers.get(source, ())) :]
        if path_map is None and wired and wired[0].routes and not wired[0].by_hint:
            path_map = dict(wired[0].routes)  # the rewrite moved it into the wiring
        self.add_conditional_edges(source, path, *([] if path_map is None else [path_map]))
        return self

    def bind_defaults(self, **defaults: Any) -> Self:
        self.set_node_defaults(**defaults)
        return self

    if not TYPE_CHECKING:

        def compile(self, *arguments: Any, **options: Any) -> Any:
            self._add_expected(list(self._unadded))
            return super().compile(*arguments, **options)


def _nodes_of(edge: tuple[Any, str]) -> set[str]:
    start, end = edge
    return {*((start,) if isinstance(start, str) else start), end} - {START, END}


# Loaders ask `isinstance(graph, StateGraph)` before they call `compile()`, also of a builder that was rewritten.
StateGraph.register(Binder)

if TYPE_CHECKING:

    class PlainBuilder(Binder[StateT, ContextT, InputT, OutputT], StateGraph[StateT, ContextT, InputT, OutputT]):  # type: ignore[override]
        """A `Binder` as type checkers have to see it."""
