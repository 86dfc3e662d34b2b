"""Which state keys a node always writes, counting those that it only hands back."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from graphgen.analysis import paths
from graphgen.analysis.reading.outcomes import Keys
from graphgen_runtime.engine.core.shape import VALUE
from graphgen_runtime.engine.names import ROOT, START
from graphgen_runtime.values.fields import is_model_class, is_pydantic_class

if TYPE_CHECKING:
    from graphgen.analysis.graph import Graph, Node


class Writes:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._keys = list(graph.kinds)
        self._bit = {key: 1 << position for position, key in enumerate(self._keys)}

    def always(self, node: Node, given: Keys) -> Keys:
        """The keys that the node always writes, when its input surely has the keys `given`."""
        outcome, inner = node.outcome, node.subgraph
        if self.graph.is_bare:
            return frozenset((ROOT,) if outcome.updates_always else ())
        if inner:
            shape = inner.shape
            handed_back = (given | inner.writes.needed).intersection(shape.input.keys, shape.output.keys)
            return self.own(node) | (frozenset() if inner.may_leave else handed_back)
        if outcome.returns_state and node.code.reading:
            return self.own(node) | given | node.code.reading.keys_needed | _model_keys(node.spec.input_schema)
        return self.own(node)

    def own(self, node: Node, filled: bool = False) -> Keys:
        """The keys that it gives a value of its own. With `filled`, only those that are not known to be empty."""
        if inner := node.subgraph:
            return frozenset() if inner.may_leave else inner.writes.results[filled]
        return node.outcome.filled_keys if filled else node.outcome.keys

    @cached_property
    def results(self) -> dict[bool, Keys]:
        """The output keys that every run of the graph writes, by `filled`."""
        graph = self.graph
        nodes = [graph.nodes[name] for name in paths.reach([START], graph.schedule.sure_successors) if name != START]
        output = frozenset(graph.shape.output.keys)
        return {filled: output & {key for node in nodes for key in self.own(node, filled)} for filled in (False, True)}

    @cached_property
    def needed(self) -> Keys:
        """The keys without which the graph's first step fails, so that its input must have them."""
        graph = self.graph
        readings = (graph.nodes[name].code.reading for name in graph.edges[START] if not graph.nodes[name].spec.defer)
        keys = (key for reading in readings if reading for key in reading.keys_needed)
        return frozenset(key for key in keys if graph.kinds.get(key) == VALUE)

    def set_before(self, node: Node) -> Keys:
        """The keys of its input that surely have a value when an edge or a choice starts it."""
        if not (node.subgraph or node.outcome.returns_state):  # no other node's writes depend on them
            return frozenset()
        keys = (self._keys[position] for position in paths.positions(self._set.get(node.name, 0)))
        return frozenset(keys).intersection(self.graph.builder.schemas[node.spec.input_schema])

    def is_filled_before(self, node: Node, key: str) -> bool:
        return bool(self._filled.get(node.name, 0) & self._bit[key])

    @cached_property
    def overwritten(self) -> Keys:
        """The keys that a node may reset with `Overwrite`."""
        updates = (update for node in self.graph.nodes.values() for update in node.outcome.updates)
        return frozenset(key for update in updates for key, entry in update.record.entries.items() if entry.overwrites)

    @cached_property
    def _set(self) -> dict[str, int]:
        def known_after(node: Node) -> Iterable[str]:
            # A node that reads `state[key]` and does not fail has shown that the key is set.
            reading = None if node.name in self.graph.sent_to else node.code.reading
            return self.own(node) | (reading.keys_needed if reading else set())

        return self._before(known_after)

    @cached_property
    def _filled(self) -> dict[str, int]:
        return self._before(lambda node: self.own(node, filled=True))

    def _before(self, keys_of: Callable[[Node], Iterable[str]]) -> dict[str, int]:
        def bits(name: str) -> int:
            return 0 if name == START else sum(self._bit.get(key, 0) for key in keys_of(self.graph.nodes[name]))

        return self.graph.schedule.always_before(bits, lambda link: 0)


def _model_keys(schema: type) -> Keys:
    """The fields that a returned model always writes. Pydantic leaves out one that is still at a default of None."""
    if is_pydantic_class(schema):
        return frozenset(key for key, field in getattr(schema, "model_fields", {}).items() if field.default is not None)
    return frozenset(getattr(schema, "__dataclass_fields__", ()) if is_model_class(schema) else ())
