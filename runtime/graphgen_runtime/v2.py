"""Version 2 of the surface that generated code uses. Every later runtime keeps it working.

Generated code imports the names in `__all__`, and uses only these members. docs/wiring.md describes each.

    Wiring  __call__, join, node, handler, loop
    Binder  bind, bind_sequence, bind_router, bind_defaults, compile
    Run     state, plan, merge, completed_joins, trigger, defer, update_channels
    Step    is_simple, update
    Task    input, write, write_root, write_input, next, trigger, end, arrive, view, route,
            config, runtime, writer, store, previous, node_error

A change that would break a module generated against it goes into a `v3` beside this file.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from graphgen_runtime.engine.api.builders import Binder
from graphgen_runtime.engine.core import wiring
from graphgen_runtime.engine.core.readback import read_back
from graphgen_runtime.engine.core.run import Run
from graphgen_runtime.engine.core.shape import MANAGED, NodeShape, Reads, Shape
from graphgen_runtime.engine.core.task import Task
from graphgen_runtime.engine.core.wiring import Join, Live, Steps, forbid_late_wiring
from graphgen_runtime.engine.names import END, MISSING, START

if TYPE_CHECKING:
    from graphgen_runtime.engine.api.stand_in import PlainBuilder
    from graphgen_runtime.typing import ContextT, InputT, OutputT, StateT

__all__ = [
    "END",
    "START",
    "UNSET",
    "Live",
    "Run",
    "Steps",
    "Task",
    "Wiring",
    "answer_to_langgraph",
    "forbid_late_wiring",
    "schema",
]

UNSET = MISSING
F = TypeVar("F", bound=Callable[..., Any])


def schema(*keys: str, model: bool = False) -> Reads:
    return Reads(keys, model)


def answer_to_langgraph(*, real_storage: bool = False) -> None:
    from graphgen_runtime.aliases import install

    install(real_storage=real_storage)


class Wiring(wiring.Wiring):
    def __init__(
        self,
        name: str,
        state: Reads,
        *,
        input: Reads | None = None,
        output: Reads | None = None,
        other_keys: tuple[str, ...] = (),
        checksum: str | None = None,
    ) -> None:
        super().__init__(name)
        self.checksum = checksum
        keys = tuple((key, MANAGED) for key in (*state.keys, *other_keys))  # until the loop is seen to write them
        self._outline = Shape(keys, state, input or state, output or state, (), (), (), ())
        self._headings: dict[str, NodeShape] = {}

    def __call__(
        self,
        state_schema: type[StateT],
        context_schema: type[ContextT] | None = None,
        *,
        input_schema: type[InputT] | None = None,
        output_schema: type[OutputT] | None = None,
        **old_keywords: Any,
    ) -> PlainBuilder[StateT, ContextT, InputT, OutputT]:
        """Stands where `StateGraph(...)` stood."""
        schemas = {"input_schema": input_schema, "output_schema": output_schema}
        return Binder(self, state_schema, context_schema, **schemas, **old_keywords)  # type: ignore[return-value]

    def join(self, *sources: str) -> Join:
        self.joins.append(Join(sources))
        return self.joins[-1]

    def node(
        self, name: str, *, reads: Reads | None = None, on_error: str | None = None, label: str | None = None
    ) -> Callable[[F], F]:
        if on_error is not None:
            self.handlers[name] = on_error
        return self._declare(NodeShape(name, label or name, reads or self._outline.state))

    def handler(self, name: str, *, reads: Reads | None = None) -> Callable[[F], F]:
        return self._declare(NodeShape(name, name, reads or self._outline.state, is_handler=True))

    def loop(self, function: F) -> F:
        """The last declaration: the wiring is whole, and the stand-in may use it."""
        self.supersteps = function
        if self.joins:  # they learn their targets, also where a graph arrives by pickle and is never compiled
            self.shape()
        wiring.REGISTERED.append(self)
        return function

    def _declare(self, heading: NodeShape) -> Callable[[F], F]:
        def declare(function: F) -> F:
            self._headings[heading.name], self.functions[heading.name] = heading, function
            return function

        return declare

    def _read_shape(self) -> Shape:
        return read_back(self, self._outline, self._headings)
