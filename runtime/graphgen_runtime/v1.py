"""Version 1 of the surface that generated code uses, as an adapter: modules that graphgen 0.1.0 wrote run unchanged.

They import the names here, and use only these members:

    Wiring  __call__, schema, interface, join, on_error, router, node, writer, loop
    Binder  bind, bind_sequence, bind_router, bind_defaults, compile
    Task    input, write, write_root, write_input, trigger, arrive, view, view_as_model, route, route_anywhere,
            config, runtime, writer, store, previous, node_error

Their node functions run. Their loop and their `apply` had one text for all graphs, so the stock loop takes their place.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from graphgen_runtime.engine.api.builders import Binder
from graphgen_runtime.engine.core import wiring
from graphgen_runtime.engine.core.shape import PLAIN, NodeShape, Reads, RouteKey, RouterShape, Shape
from graphgen_runtime.engine.core.task import Task
from graphgen_runtime.engine.core.wiring import Join, Live
from graphgen_runtime.engine.names import END, MISSING, START, join_channel

__all__ = ["END", "START", "UNSET", "Wiring"]

UNSET = MISSING
F = TypeVar("F", bound=Callable[..., Any])

_CO_COROUTINE = 0x80


class Wiring(wiring.Wiring):
    def __init__(self, name: str, keys: dict[str, str]) -> None:
        super().__init__(name)
        self._keys = tuple(keys.items())
        self._nodes: dict[str, NodeShape] = {}
        self._edges: list[tuple[str, str]] = []
        self._routers: dict[str, tuple[RouterShape, ...]] = {}

    def __call__(self, *schemas: Any, **keywords: Any) -> Binder:
        return Binder(self, *schemas, **keywords)

    def schema(self, *keys: str, model: bool = False) -> Reads:
        return Reads(keys, model)

    def interface(self, *, state: Reads, input: Reads, output: Reads) -> None:
        self._schemas = state, input, output

    def join(self, sources: tuple[str, ...], target: str, channel: str | None = None) -> Join:
        channel = channel or join_channel(sources, target)
        self.joins.append(Join(sources).lead_to(target, channel.rpartition(":")[2], channel))
        return self.joins[-1]

    def on_error(self, handlers: dict[str, str]) -> None:
        self.handlers = handlers

    def router(
        self,
        source: str,
        *,
        reads: Reads,
        kind: str = PLAIN,
        takes: tuple[str, ...] = (),
        extras: bool = False,
        routes: dict[RouteKey, str] | None = None,
        targets: tuple[str, ...] | None = None,
        by_hint: bool = False,
    ) -> RouterShape:
        listed = None
        if routes is not None:
            listed, targets = tuple(routes.items()), tuple(sorted(set(routes.values())))
        shape = RouterShape(reads, kind, takes, extras, targets, listed, by_hint)
        self._routers[source] = (*self._routers.get(source, ()), shape)
        return shape

    def node(
        self,
        name: str,
        *,
        reads: Reads,
        edges: tuple[str, ...] = (),
        kind: str = PLAIN,
        takes: tuple[str, ...] = (),
        defer: bool = False,
        is_handler: bool = False,
        label: str | None = None,
    ) -> Callable[[F], F]:
        def declare(function: F) -> F:
            self.functions[name] = _adapted(function)
            self._edges += [(name, target) for target in edges]
            if name != START:
                self._nodes[name] = NodeShape(name, label or name, reads, kind, takes, defer, is_handler)
            return function

        return declare

    def writer(self, function: F) -> F:
        return function

    def loop(self, function: F) -> F:
        wiring.REGISTERED.append(self)
        return function

    def _read_shape(self) -> Shape:
        nodes, joins = sorted(self._nodes.values()), sorted(join.shape() for join in self.joins)
        edges, routers = sorted(self._edges), sorted(self._routers.items())
        return Shape(self._keys, *self._schemas, tuple(nodes), tuple(edges), tuple(joins), tuple(routers))


def _adapted(function: Callable[..., Any]) -> Callable[[Task, Live], Any]:
    def plain(task: Task, live: Live) -> None:
        function(_Task(task), _Live(live))

    async def awaiting(task: Task, live: Live) -> None:
        await function(_Task(task), _Live(live))

    return awaiting if function.__code__.co_flags & _CO_COROUTINE else plain


class _Live:
    def __init__(self, live: Live) -> None:
        self.live = live

    def __getitem__(self, name: str) -> Any:
        return getattr(self.live, name)


class _Task:
    def __init__(self, task: Task) -> None:
        self.task, self.input, self.write, self.trigger = task, task.input, task.write, task.trigger

    def __getattr__(self, name: str) -> Any:
        return getattr(self.task, name)

    def write_input(self, schema: Reads) -> None:
        self.task.write_input()

    def view(self, router: RouterShape) -> Any:
        return self.task.view(None if router.extras else router.reads)

    def route(self, answer: Any, router: RouterShape | None = None) -> None:
        self.task.route(answer)

    view_as_model, route_anywhere = view, route
