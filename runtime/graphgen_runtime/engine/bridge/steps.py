"""A node as a tracer runs it: a chain of Runnables, then the wiring's writes, then each router as a run of its own."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from langchain_core.runnables import RunnableSequence

from graphgen_runtime._internal._runnable import RunnableCallable, coerce_to_runnable
from graphgen_runtime.engine.core.attempts import finish_inline
from graphgen_runtime.engine.names import END, START

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.program import Node, Program
    from graphgen_runtime.engine.core.task import Task

Route = tuple[int, Any, Any, Callable[[Any], None]]  # its number, the router, its input, and what takes its answer


def steps_of(task: Task) -> Steps:
    node = task.node
    if node.traced_steps is None:
        node.traced_steps = Steps(node, task.run.program)
    return node.traced_steps


class Steps:
    def __init__(self, node: Node, program: Program) -> None:
        self.chain: list[Any] = []
        if node.name != START:
            action = coerce_to_runnable(program.actions[node.key].target, name=node.name, trace=False)
            self.chain = action.steps if isinstance(action, RunnableSequence) else [action]
        self.routers = [
            (router, coerce_to_runnable(program.actions[router.key].target, name=None, trace=True))
            for router in program.wiring.routers.get(node.key, ())
        ]
        # A trace numbers a node's steps, among which LangGraph counts its update and each of its edges.
        edges = sum(source == node.key and target != END for source, target in program.wiring.edges)
        joins = sum(node.key in join.sources for join in program.joins.values())
        self.first_router = len(self.chain) + edges + joins + 2

    def chain_for(self, task: Task) -> list[Any]:
        """The node's own chain, unless the run has put another function in its place, as it does for an executor."""
        run, key = task.run, task.node.key
        function: Any = run.live.get(key)
        if function is run.program.live(run.loop is not None).get(key):
            return self.chain
        if task.node.awaits:
            step = RunnableCallable(
                lambda state, **given: finish_inline(function(state, **given)), function, trace=False
            )
        else:
            step = coerce_to_runnable(function, name=None, trace=False)
        step.takes = run.program.actions[key].takes
        return [step]

    async def write(self, task: Task, result: Any) -> list[Route]:
        """Run the generated function as if the node had returned `result`, and return the routers' calls unmade.

        A function that does not await has no way to wait for async handlers, so its routers cannot be traced inside it.
        """
        node, states = task.node, []

        def postpone(state: Any, **injected: Any) -> tuple[()]:
            states.append(state)
            return ()

        live = {node.key: lambda *_, **__: result} | {router.key: postpone for router, _ in self.routers}
        if node.awaits:
            await node.function(task, {key: partial(_awaitable, function) for key, function in live.items()})
        else:
            node.function(task, live)
        return [
            (
                number,
                runnable,
                state,
                task.route_anywhere if router.shape.targets is None else partial(task.route, router=router),
            )
            for number, ((router, runnable), state) in enumerate(
                zip(self.routers, states, strict=True), self.first_router
            )
        ]


async def _awaitable(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    return function(*arguments, **keywords)
