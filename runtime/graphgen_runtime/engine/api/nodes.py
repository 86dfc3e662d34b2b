"""`graph.nodes`: the nodes as programs see them. The core's `Node` stays behind each."""

from __future__ import annotations

import copy
from collections.abc import AsyncIterator, Iterator
from typing import Any

from graphgen_runtime.engine.api.actions import check_replaceable, replacement, rewire, runnable_of
from graphgen_runtime.engine.api.fixed import FixedDict, FixedList, fixed_keys, refuse_change
from graphgen_runtime.engine.core.config import Config, merge_configs
from graphgen_runtime.engine.core.program import PROGRAMS, CompiledGraph, Node, Program
from graphgen_runtime.engine.core.signatures import Action
from graphgen_runtime.engine.core.specs import NodeSpec
from graphgen_runtime.engine.names import ROOT, START, TAG_HIDDEN


def _pass_on(input: Any) -> Any:
    return input


class PregelNode:
    """Its `bound` and its options can be set, and a run takes them as they are then."""

    __slots__ = ("_graph", "_name", "_own")
    _graph: CompiledGraph
    _name: str
    _own: Node | None  # for one that is not in `graph.nodes`, and so has no effect on runs

    def __init__(self, graph: CompiledGraph, name: str, own: Node | None = None) -> None:
        for slot, value in zip(self.__slots__, (graph, name, own), strict=True):
            object.__setattr__(self, slot, value)

    def __reduce__(self) -> Any:
        return PregelNode, (self._graph, self._name, self._own)

    @property
    def _program(self) -> Program:
        return self._graph.program

    @property
    def _node(self) -> Node:
        return self._own or self._program.nodes[self._name]

    @property
    def name(self) -> str:
        return self._node.name

    @property
    def bound(self) -> Any:
        if self.name == START:
            return runnable_of(Action(_pass_on, None), None)
        return runnable_of(self._node.options.action, self.name)

    @property
    def triggers(self) -> list[str]:
        return FixedList(self._node.triggers, "a node's triggers")

    @property
    def channels(self) -> str | list[str]:
        reads = self._node.reads
        keys = START if self.name == START else ROOT if reads.is_root else list(reads.keys)
        return fixed_keys(keys, "a node's channels")

    @property
    def mapper(self) -> Any:
        model = self._node.model
        return model and (lambda values: model(**values))

    @property
    def tags(self) -> list[str] | None:
        return FixedList([TAG_HIDDEN], "a node's tags") if self.name == START else None

    @property
    def is_error_handler(self) -> bool:
        return self._node.options.is_error_handler

    @property
    def error_handler_node(self) -> str | None:
        return self._node.handler.name if self._node.handler else None

    @property
    def subgraphs(self) -> list[Any]:
        from graphgen_runtime.engine.bridge.subgraphs import children_of

        children = children_of(self._program)
        return FixedList([children[self.name]] if self.name in children else [], "a node's subgraphs")

    def __getattr__(self, name: str) -> Any:
        if name not in NodeSpec.OPTIONS:
            raise AttributeError(f"'PregelNode' object has no attribute {name!r}", name=name, obj=self)
        options = self._node.options
        if name in options.inherited:
            return None
        return options.retry_policies() or None if name == "retry_policy" else getattr(options, name)

    def __setattr__(self, name: str, value: Any) -> None:
        node, options = self._node, self._node.options
        if name == "bound" and self.name != START:
            check_replaceable(self._program)
            options.action = replacement(value, self.name)
            if self._own is None:
                rewire(self._program, node)
        elif name in NodeSpec.OPTIONS:
            options.set_option(name, value)
            options.inherited -= {name}
            options.inherit(self._program.policies)
            node.set_timeout(options.timeout)
        elif not hasattr(self, name) or value != getattr(self, name):
            refuse_change(f"graph.nodes[{node.key!r}].{name}")

    @property
    def __dict__(self) -> dict[str, Any]:  # type: ignore[override]
        """`mock.patch.object` puts back by assignment only what it finds here."""
        return FixedDict({name: getattr(self, name) for name in ("bound", *NodeSpec.OPTIONS)}, "vars() of a node")

    def copy(self, update: dict[str, Any]) -> PregelNode:
        copied = PregelNode(self._graph, self._name, _detached(self._node))
        for name, value in update.items():
            setattr(copied, name, value)
        return copied

    def _config(self, given: Any) -> Config:
        return merge_configs({"metadata": self.metadata, "tags": self.tags}, given)

    def invoke(self, input: Any, config: Any = None, **keywords: Any) -> Any:
        """Call the node alone, and return what it returns. Nothing is written, routed, retried or saved."""
        return self.bound.invoke(input, self._config(config), **keywords)

    async def ainvoke(self, input: Any, config: Any = None, **keywords: Any) -> Any:
        return await self.bound.ainvoke(input, self._config(config), **keywords)

    def stream(self, input: Any, config: Any = None, **keywords: Any) -> Iterator[Any]:
        yield from self.bound.stream(input, self._config(config), **keywords)

    async def astream(self, input: Any, config: Any = None, **keywords: Any) -> AsyncIterator[Any]:
        async for chunk in self.bound.astream(input, self._config(config), **keywords):
            yield chunk


def _detached(node: Node) -> Node:
    copied = copy.copy(node)
    copied.options = node.options.copy()
    return copied


class Nodes(FixedDict):
    """A node can be replaced by a copy of itself. None can be added or removed."""

    def __init__(self, graph: CompiledGraph) -> None:
        super().__init__({name: PregelNode(graph, name) for name in graph.program.nodes}, "graph.nodes")
        self.graph = graph
        PROGRAMS.add(graph.program)  # it may have come from a pickle

    def __setitem__(self, name: str, given: Any) -> None:  # type: ignore[override]
        graph = self.graph
        if not (isinstance(given, PregelNode) and given._program.serial == graph.program.serial and given.name == name):
            refuse_change(f"graph.nodes[{name!r}], other than to a copy() of that node")
        present, options = self[name], given._node.options
        if options is present._node.options:
            return
        check_replaceable(graph.program)
        PregelNode.__init__(present, graph, name, _detached(present._node))
        if given._own is not None:
            PregelNode.__init__(given, graph, name)
        dict.__setitem__(self, name, given if given._graph is graph else PregelNode(graph, name))
        node = own_program(graph).nodes[name]
        node.options, node.timeout = options.copy(), options.timeout
        node.options.inherit(graph.program.policies)
        rewire(graph.program, node)


def own_program(graph: CompiledGraph) -> Program:
    """Graphs that `with_config` or `copy` made share a program, so one that is to differ takes its own."""
    shared = graph.program
    twins = {node: _detached(node) for node in shared.nodes.values()}
    for node in twins.values():
        node.handler = node.handler and twins[node.handler]
    program = copy.copy(shared)
    for name, table in vars(shared).items():
        if isinstance(table, Node):
            setattr(program, name, twins[table])
        elif type(table) is dict and isinstance(next(iter(table.values()), None), Node):
            setattr(program, name, {key: twins[node] for key, node in table.items()})
    program.fingerprints = {}
    PROGRAMS.add(program)
    graph.program = program
    return program
