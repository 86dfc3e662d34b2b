"""Reading a graph's shape back from its generated functions, by calling each with stand-ins that only take notes.

So every edge, route and reducer stands once in a wiring, and the run, the picture and the cache key cannot disagree.
"""

from __future__ import annotations

from collections.abc import Collection, Generator, Iterable, Mapping
from typing import Any

from graphgen_runtime.engine.core.shape import (
    ASYNC,
    CHANNEL,
    MANAGED,
    PLAIN,
    REDUCER,
    VALUE,
    NodeShape,
    Reads,
    RouterShape,
    Shape,
    router_key,
)
from graphgen_runtime.engine.core.task import Crowd, finish_inline
from graphgen_runtime.engine.core.wiring import Join, Wiring
from graphgen_runtime.engine.names import END, START, join_channel
from graphgen_runtime.errors import ShapeError


def read_back(wiring: Wiring, outline: Shape, headings: Mapping[str, NodeShape]) -> Shape:
    """Complete the wiring, and return its shape. `outline` has its keys and schemas, and `headings` its nodes."""
    live = _Live()
    tasks = {name: _Task(headings[name].reads) for name in wiring.functions}
    arrivals: dict[Join, set[str]] = {join: set() for join in wiring.joins}
    for name, task in tasks.items():
        if (coroutine := wiring.functions[name](task, live)) is not None:  # type: ignore[arg-type]
            finish_inline(coroutine)
        for join in task.joins:
            arrivals[join].add(name)
    loop = _Run([key for key, _ in outline.keys], [join for join in wiring.joins if arrivals[join]])
    for _ in wiring.supersteps(loop, live):  # type: ignore[arg-type]
        pass
    wiring.reducer_names = {key: call.name for key, call in loop.state.items() if type(call) is _Call}

    nodes, edges, routers = [], [], []
    for name, task in tasks.items():
        heading = headings[name]
        if name != START:
            wiring.call_names[name], call = task.call.name, task.call
            is_deferred = heading.label in loop.deferred
            nodes.append(
                NodeShape(name, heading.label, heading.reads, call.kind, call.takes, is_deferred, heading.is_handler)
            )
        edges += [(name, label) for label in task.next]
        if task.routers:
            routers.append((name, tuple(router for _, router in task.routers)))
            wiring.call_names |= {router_key(name, at): called for at, (called, _) in enumerate(task.routers)}

    names = {node.label: node.name for node in nodes} | {END: END}
    targets = [label for _, found in routers for router in found for label in router.targets or ()]
    for label in (*(label for _, label in edges), *targets, *loop.targets.values(), *loop.deferred):
        _expect(label in names, wiring, f"it leads to {label!r}, which is not a node")
    for handler in wiring.handlers.values():
        _expect(handler in headings, wiring, f"it hands errors to {handler!r}, which is not a node")
    for join, sources in arrivals.items():
        label = loop.targets.get(join, END)
        expected = set(join.sources) if label != END else set()
        _expect(sources == expected, wiring, f"its functions and its loop disagree about the join of {join.sources}")
        join.lead_to(names[label], label, join_channel(join.sources, label))
    return outline._replace(
        keys=tuple((key, loop.kind_of(key)) for key, _ in outline.keys),
        nodes=tuple(sorted(nodes)),
        edges=tuple(sorted(set(edges))),
        joins=tuple(sorted(join.shape() for join in wiring.joins)),
        routers=tuple(sorted(routers)),
    )


def _expect(holds: bool, wiring: Wiring, fault: str) -> None:
    if not holds:
        raise ShapeError(f"The wiring of {wiring.name!r} was edited: {fault}. Change the source, and compile again.")


class _Call:
    """Stands for one of the program's callables, and for its result."""

    kind = PLAIN
    takes: tuple[str, ...] = ()

    def __init__(self, name: str) -> None:
        self.name = name

    def __call__(self, *_: Any, **injected: Any) -> _Call:
        self.takes = tuple(injected)
        return self

    def __await__(self) -> Generator[Any, None, _Call]:
        self.kind = ASYNC
        yield from ()
        return self


class _Live:
    def __getattr__(self, name: str) -> _Call:
        return _Call(name)


class _Task:
    input = None
    call: _Call

    def __init__(self, reads: Reads) -> None:
        self.reads = reads  # of a router that has no schema of its own
        self.next: tuple[str, ...] = ()
        self.joins: list[Join] = []
        self.routers: list[tuple[str, RouterShape]] = []

    def write(self, call: _Call) -> None:
        self.call = call

    write_root = write

    def trigger(self, *labels: str) -> None:
        self.next += labels

    def end(self) -> None:
        self.next += (END,)

    def arrive(self, join: Join) -> None:
        self.joins.append(join)

    def view(self, reads: Reads | None = None) -> None:
        self.viewed = reads

    def route(
        self, call: _Call, routes: Any = None, *, annotated: bool = False, targets: Collection[str] | None = None
    ) -> None:
        pairs = None
        if routes is not None:
            table = routes if isinstance(routes, dict) else {label: label for label in routes}
            pairs, targets = tuple(sorted(table.items(), key=ascii)), set(table.values())
        listed = None if targets is None else tuple(sorted(targets))
        reads = self.viewed or self.reads
        shape = RouterShape(reads, call.kind, call.takes, self.viewed is None, listed, pairs, annotated)
        self.routers.append((call.name, shape))

    def _nothing(self) -> None:
        pass

    write_input = config = runtime = writer = store = previous = node_error = _nothing


class _Run:
    """Takes the loop through one step that writes every key and completes every join."""

    def __init__(self, keys: Iterable[str], joins: list[Join]) -> None:
        self.state: dict[str, Any] = {}
        self.update = dict.fromkeys(keys)
        self.joins = joins
        self.targets: dict[Join, str] = {}
        self.deferred: Collection[str] = ()
        self.channels: Collection[str] = ()

    def kind_of(self, key: str) -> str:
        if key in self.state:
            return REDUCER if type(self.state[key]) is _Call else VALUE
        return CHANNEL if key in self.channels else MANAGED

    def plan(self) -> Any:
        return [Crowd()]

    def merge(self, step: Crowd) -> dict[str, None]:
        return self.update

    def completed_joins(self) -> list[Join]:
        return self.joins

    def trigger(self, label: str, *, when: Join) -> None:
        self.targets[when] = label

    def defer(self, labels: Collection[str]) -> None:
        self.deferred = labels

    def update_channels(self, keys: Collection[str]) -> None:
        self.channels = keys
