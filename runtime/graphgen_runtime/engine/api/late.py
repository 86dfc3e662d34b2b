"""Late wiring: for a shape that the build never saw, functions that do what the generated ones would.

They call the same `Task` and `Run`, so the graph runs on the same stepper, and only its speed differs.
"""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.core.shape import RouterShape, Shape, router_key
from graphgen_runtime.engine.core.task import SUPPLIERS
from graphgen_runtime.engine.core.wiring import Join, Live, Wiring
from graphgen_runtime.engine.names import END, ROOT, START

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.task import Task

_MOST_NAMED = 5
_has_logged = False


# Agent libraries build the same shape for each request.
@lru_cache(maxsize=256)
def wire_late(shape: Shape) -> Wiring:
    global _has_logged
    if not _has_logged:
        _has_logged = True
        names = [repr(node.name) for node in shape.nodes[:_MOST_NAMED]] + ["..."] * (len(shape.nodes) > _MOST_NAMED)
        logging.getLogger("graphgen").warning(
            "The graph with the nodes %s was not compiled ahead, so it is wired now. To compile it, "
            "give graphgen a target that builds it, or run a script that does with --exercise.",
            ", ".join(names),
        )
    return LateWiring(shape)


class LateWiring(Wiring):
    def __init__(self, shape: Shape) -> None:
        super().__init__("late")
        self._shape, self.handlers = shape, shape.handlers()
        labels = {node.name: node.label for node in shape.nodes} | {END: END}
        self.joins = [
            Join(each.sources).lead_to(each.target, labels[each.target], each.channel) for each in shape.joins
        ]
        triggered, arrivals = defaultdict[str, list[str]](list), defaultdict[str, list[Join]](list)
        for source, label in shape.edges:
            triggered[source] += [label] if label != END else []
        for join in self.joins:
            for source in dict.fromkeys(join.sources) if join.target != END else ():
                arrivals[source].append(join)
        routers, awaiting = dict(shape.routers), shape.awaiting()
        is_root = [key for key, _ in shape.keys] == [ROOT]
        for name, takes in ((START, ()), *((node.name, node.takes) for node in shape.nodes)):
            node = _Node(name, takes, is_root, triggered[name], arrivals[name], routers.get(name, ()))
            self.functions[name] = node.awaiting if name in awaiting else node.plain


class _Node:
    def __init__(
        self,
        name: str,
        takes: tuple[str, ...],
        is_root: bool,
        labels: list[str],
        joins: list[Join],
        routers: Sequence[RouterShape],
    ) -> None:
        self.call = None if name == START else _caller(name, takes)
        self.is_root, self.labels, self.joins = is_root, labels, joins
        self.routers = [
            (_caller(router_key(name, index), router.takes), None if router.extras else router.reads)
            for index, router in enumerate(routers)
        ]

    def plain(self, task: Task, live: Live) -> None:
        self._write(task, self.call and self.call(task, live, task.input))
        for call, reads in self.routers:
            task.route(call(task, live, task.view(reads)))

    async def awaiting(self, task: Task, live: Live) -> None:
        self._write(task, self.call and await self.call(task, live, task.input))
        for call, reads in self.routers:
            task.route(await call(task, live, task.view(reads)))

    def _write(self, task: Task, result: Any) -> None:
        if self.call is None:
            task.write_input()
        elif self.is_root:
            task.write_root(result)
        else:
            task.write(result)
        task.trigger(*self.labels)
        for join in self.joins:
            task.arrive(join)


def _caller(name: str, takes: tuple[str, ...]) -> Callable[[Task, Live, Any], Any]:
    if not takes:
        return lambda task, live, state: getattr(live, name)(state)
    return lambda task, live, state: getattr(live, name)(
        state, **{each: getattr(task, SUPPLIERS.get(each, each))() for each in takes}
    )
