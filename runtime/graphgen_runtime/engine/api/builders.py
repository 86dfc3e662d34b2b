"""`compile()`, and the `Binder` that a plain builder becomes."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from graphgen_runtime.engine.api.graph import CompiledStateGraph, Typed
from graphgen_runtime.engine.core.attempts import sync_timeout_error
from graphgen_runtime.engine.core.bind import Collector
from graphgen_runtime.engine.core.program import Program
from graphgen_runtime.engine.core.shape import PLAIN, RUNNABLE, Shape, fits
from graphgen_runtime.engine.core.signatures import Action
from graphgen_runtime.engine.core.specs import NodeSpec, text
from graphgen_runtime.engine.core.wiring import Wiring
from graphgen_runtime.errors import ShapeError
from graphgen_runtime.typing import ContextT, InputT, OutputT, StateT

_STAND_IN = "graphgen_runtime.engine.api.stand_in"


class StateNodeSpec(NodeSpec):
    """What `builder.nodes` holds."""

    _earlier: Sequence[Action] = ()

    @property
    def runnable(self) -> Any:
        from graphgen_runtime.engine.api.actions import runnable_of

        return runnable_of(self.action, self.name)

    @runnable.setter
    def runnable(self, given: Any) -> None:
        from graphgen_runtime.engine.api.actions import replacement

        before, self.action = self.action, replacement(given, self.name)
        self._earlier = (*self._earlier, before)

    @runnable.deleter
    def runnable(self) -> None:
        """This is how `mock.patch.object` undoes what it has set."""
        *self._earlier, self.action = self._earlier

    @property
    def error_handler_node(self) -> str | None:
        return self.handler_name


class Builder(Collector, Typed[StateT, ContextT, InputT, OutputT]):
    _spec_class = StateNodeSpec
    compiled = False

    @property
    def channels(self) -> dict[str, Any]:
        from graphgen_runtime.engine.api.channel_views import of_builder

        return of_builder(self.fields, "channels")

    @property
    def managed(self) -> dict[str, Any]:
        from graphgen_runtime.engine.api.channel_views import of_builder

        return of_builder(self.fields, "managed")

    def _wiring(self, interrupts: list[str]) -> Wiring:
        raise NotImplementedError

    def compile(
        self,
        checkpointer: Any = None,
        *,
        cache: Any = None,
        store: Any = None,
        interrupt_before: Any = None,
        interrupt_after: Any = None,
        debug: bool = False,
        name: str | None = None,
        transformers: Any = None,
    ) -> CompiledStateGraph[StateT, ContextT, InputT, OutputT]:
        ensure_valid_checkpointer(checkpointer)
        before, after = (_breakpoints(given) for given in (interrupt_before, interrupt_after))
        interrupts = [node for given in (before, after) if given != "*" for node in given]
        wiring = self._wiring(interrupts)
        nodes = self.all_nodes()
        self._apply_defaults(nodes)
        _check_breakpoints(interrupts, nodes)
        for spec in nodes.values():
            if spec.timeout is not None and not _can_be_cancelled(spec.action):
                raise sync_timeout_error(spec.name)
        graph: CompiledStateGraph[StateT, ContextT, InputT, OutputT] = CompiledStateGraph(
            self, Program(wiring, self, nodes)
        )
        vars(graph).update(
            checkpointer=checkpointer,
            cache=cache,
            store=store,
            interrupt_before_nodes=before,
            interrupt_after_nodes=after,
            debug=debug,
            name=name or "LangGraph",
            stream_transformers=tuple(transformers or ()),
        )
        if checkpointer is not None and not isinstance(checkpointer, bool):
            from graphgen_runtime.engine.durable.saving import allowing_schemas

            graph.checkpointer = allowing_schemas(checkpointer, graph)
        self.compiled = True
        return graph.validate()


class Binder(Builder[StateT, ContextT, InputT, OutputT]):
    """What a plain builder becomes: it binds callables to a wiring that already has the edges."""

    def __init__(self, wiring: Wiring, *schemas: Any, **keywords: Any) -> None:
        self.wiring = wiring
        self.sequence_edges: list[tuple[str, str]] = []
        if self._follows_patch():
            type(self).__init__(self, *schemas, **keywords)
        else:
            super().__init__(*schemas, **keywords)

    def _follows_patch(self) -> bool:
        """If a method of `StateGraph` has been replaced, this becomes a builder that calls it."""
        patched = getattr(sys.modules.get(_STAND_IN), "PatchedBuilder", None)
        return patched is not None and patched.takes_over(self)

    def bind(self, *arguments: Any, **options: Any) -> Self:
        if self._follows_patch():
            return self.bind(*arguments, **options)
        self._add_node(*arguments, **options)
        return self

    def bind_sequence(self, nodes: Sequence[Any]) -> Self:
        if self._follows_patch():
            return self.bind_sequence(nodes)
        self.sequence_edges += self._add_sequence(nodes, self._add_node)
        return self

    def bind_router(self, source: str, path: Any, path_map: Any = None) -> Self:
        if self._follows_patch():
            return self.bind_router(source, path, path_map)
        self._add_router(source, path, path_map)
        return self

    def bind_defaults(self, **defaults: Any) -> Self:
        if self._follows_patch():
            return self.bind_defaults(**defaults)
        self._set_defaults(**defaults)
        return self

    if not TYPE_CHECKING:

        def compile(self, *arguments: Any, **options: Any) -> Any:
            return (self if self._follows_patch() else super()).compile(*arguments, **options)

    @cached_property
    def edges(self) -> set[tuple[str, str]]:
        return self._wired_edges()

    @cached_property
    def waiting_edges(self) -> set[tuple[tuple[str, ...], str]]:
        return self._wired_joins()

    def _wired_edges(self) -> set[tuple[str, str]]:
        names = {format(name): name for name in self.nodes}
        return {*((start, names.get(end, end)) for start, end in self.wiring.shape().edges), *self.sequence_edges}

    def _wired_joins(self) -> set[tuple[tuple[str, ...], str]]:
        return {(join.sources, join.target) for join in self.wiring.shape().joins}

    def validate(self, interrupt: Sequence[str] | None = None) -> Self:
        """Only a valid graph has a wiring, and `compile` checks that this is that graph."""
        if self._follows_patch():
            return self.validate(interrupt)
        _check_breakpoints(interrupt or (), self.all_nodes())
        self.compiled = True
        return self

    def shape(self) -> Shape:
        """The bound values' shape, with the edges and path maps that the rewrite moved into the wiring."""
        bound, wired = super().shape(), self.wiring.shape()
        routers = []
        wired_routers = dict(wired.routers)
        for source, found in bound.routers:
            merged = list(found)
            for index, (spec, known) in enumerate(
                zip(self.routers[source], wired_routers.get(source, ()), strict=False)
            ):
                if spec.by_hint and known.routes and not known.by_hint:
                    merged[index] = found[index]._replace(targets=known.targets, routes=known.routes, by_hint=False)
            routers.append((source, tuple(merged)))
        edges = wired.edges
        if self.sequence_edges:
            edges = tuple(sorted({*edges, *((text(start), format(end)) for start, end in self.sequence_edges)}))
        return bound._replace(edges=edges, joins=wired.joins, routers=tuple(routers))

    def _wiring(self, interrupts: list[str]) -> Wiring:
        touched = vars(self).keys() & {"edges", "waiting_edges"}
        if touched and (self.edges, self.waiting_edges) != (self._wired_edges(), self._wired_joins()):
            return self._reopened("The edges were changed")._wiring(interrupts)
        if "branches" in vars(self):
            return self._reopened("`branches` was set")._wiring(interrupts)
        if not fits(shape := self.shape(), self.wiring.shape()):
            if any(spec.action.is_replacement for spec in self.nodes.values()):
                return self._reopened("A node's runnable was replaced")._wiring(interrupts)
            from graphgen_runtime.engine.core.mismatch import shape_error

            raise shape_error(shape, [self.wiring])
        return self.wiring

    def __getattr__(self, name: str) -> Any:
        if name.startswith(("add_", "set_")):
            return getattr(self._reopened(f"{name}() was called"), name)
        if name == "branches":  # whoever has them can edit them
            return self._as_stand_in().branches
        raise AttributeError(f"a compiled builder has no attribute {name!r}")

    def _reopened(self, why: str) -> Any:
        """Code that compile did not see is changing this builder, so it becomes the stand-in, with its edges back."""
        if not Wiring.may_be_late:
            raise ShapeError(
                f"{why} on a builder that was compiled as complete, with --strict. "
                "Compile again with this code reached: name it as a target, or run it with --exercise."
            )
        return self._as_stand_in()

    def _as_stand_in(self) -> Any:
        from importlib import import_module

        # By its public name, as the program would: the stand-in is built on this module.
        return import_module("graphgen_runtime.graph.state").StateGraph._take_over(self)


def _breakpoints(given: Any) -> Any:
    if isinstance(given, str) and given not in ("", "*"):
        raise TypeError(f'interrupt_before and interrupt_after take "*" or a list of nodes: write [{given!r}]')
    return "*" if given == "*" else list(given or ())


def _check_breakpoints(names: Sequence[str], nodes: dict[str, NodeSpec]) -> None:
    for name in names:
        if name not in nodes:
            raise ValueError(f"Interrupt node `{name}` not found")


def _can_be_cancelled(action: Action) -> bool:
    if action.kind == RUNNABLE and not getattr(type(action.target), "is_compiled_graph", False):
        from graphgen_runtime.engine.bridge.callable import has_native_async

        return has_native_async(action.target)
    return action.kind != PLAIN


def ensure_valid_checkpointer(checkpointer: Any) -> Any:
    """Savers are accepted by their methods, so that those of LangGraph's own packages plug in."""
    is_saver = not isinstance(checkpointer, type) and all(hasattr(checkpointer, name) for name in ("get_tuple", "put"))
    if not (is_saver or checkpointer is None or isinstance(checkpointer, bool)):
        raise TypeError(
            f"Invalid checkpointer provided: got {type(checkpointer).__name__}. "
            "Pass a saver, such as InMemorySaver(), or True, False or None."
        )
    return checkpointer
