"""`graph.nodes[name]`: a node as programs see it. The core's `Node` stays behind it."""

from __future__ import annotations

from typing import Any, NoReturn

from graphgen_runtime.engine.core.program import Node
from graphgen_runtime.engine.core.specs import NodeSpec
from graphgen_runtime.engine.names import START
from graphgen_runtime.engine.unsupported import UnsupportedError


class PregelNode:
    """Its options can be read and set, and a run takes them as they are then."""

    __slots__ = ("_node",)
    _node: Node

    def __init__(self, node: Node) -> None:
        object.__setattr__(self, "_node", node)

    @property
    def name(self) -> str:
        return self._node.name

    @property
    def bound(self) -> Any:
        return None if self.name == START else self._node.options.runnable

    @property
    def triggers(self) -> tuple[str, ...]:
        return self._node.triggers

    def __getattr__(self, name: str) -> Any:
        if name not in NodeSpec.OPTIONS:
            raise AttributeError(f"'PregelNode' object has no attribute {name!r}", name=name, obj=self)
        return self._node.options.retry_policies() if name == "retry_policy" else getattr(self._node.options, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in NodeSpec.OPTIONS:
            raise UnsupportedError(f"setting graph.nodes[...].{name}", "Give it to add_node(), and compile again.")
        self._node.options.set_option(name, value)
        self._node.set_timeout(self._node.options.timeout)

    def invoke(self, *arguments: Any, **keywords: Any) -> NoReturn:
        remedy = "Call the node's own function, which is `.bound`."
        raise UnsupportedError(f"running graph.nodes[{self._node.key!r}] by itself", remedy)

    ainvoke = invoke
