"""A function that does what a node's generated one would, for a node that has none that suits it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from graphgen_runtime.engine.core.shape import RouterShape
from graphgen_runtime.engine.core.task import Task
from graphgen_runtime.engine.core.wiring import Join, Live


class NodeFunction:
    """Each callable is given by its name in `Live`. `call` also has what the node takes, and is None for START."""

    def __init__(
        self,
        call: tuple[str, tuple[str, ...]] | None,
        is_root: bool,
        labels: list[str],
        joins: list[Join],
        routers: Sequence[tuple[str, RouterShape]],
    ) -> None:
        self.call = None if call is None else _caller(*call)
        self.is_root, self.labels, self.joins = is_root, tuple(labels), joins
        self.routers = [
            (_caller(name, router.takes), None if router.extras else router.reads) for name, router in routers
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
        task.next += self.labels
        for join in self.joins:
            task.arrive(join)


def _caller(name: str, takes: tuple[str, ...]) -> Callable[[Task, Live, Any], Any]:
    if not takes:
        return lambda task, live, state: getattr(live, name)(state)
    return lambda task, live, state: getattr(live, name)(state, **task.injected(takes))
