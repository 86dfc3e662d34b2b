"""A node as a tracer runs it: a chain of Runnables, then the wiring's writes, then each router as a run of its own."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from langchain_core.runnables import RunnableSequence

from graphgen_runtime.engine.bridge.callable import RunnableCallable, coerce_to_runnable
from graphgen_runtime.engine.core.attempts import Overlay, replacing
from graphgen_runtime.engine.core.task import finish_inline, write_choice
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
            action = coerce_to_runnable(node.options.runnable, name=node.name, trace=False)
            self.chain = action.steps if isinstance(action, RunnableSequence) else [action]
        self.routers = [coerce_to_runnable(each.spec.action.target, name=None, trace=True) for each in node.routers]
        # A trace numbers a node's steps, among which LangGraph counts its update and each of its edges.
        edges = sum(label != END for label in program.edges[node.key])
        joins = sum(node.key in join.sources for join in program.joins.values())
        self.first_router = len(self.chain) + edges + joins + 2

    def shown_input(self, task: Task) -> Any:
        return task.input

    def chain_for(self, task: Task) -> list[Any]:
        """The node's own chain, unless the run has put another function in its place, as it does for an executor."""
        live, node = task.run.live, task.node
        if not isinstance(live, Overlay) or (function := vars(live).get(node.live_name)) is None:
            return self.chain
        if node.awaits:
            step = RunnableCallable(
                lambda state, **given: finish_inline(function(state, **given)), function, trace=False
            )
        else:
            step = coerce_to_runnable(function, name=None, trace=False)
        step.takes = node.options.action.takes
        return [step]

    async def write(self, task: Task, result: Any) -> list[Route]:
        """Run the generated function as if the node had returned `result`, and return the routers' calls unmade.

        A function that does not await has no way to wait for async handlers, so its routers cannot be traced inside it.
        """
        node, states = task.node, []

        def postpone(state: Any, **injected: Any) -> tuple[()]:
            states.append(state)
            return ()

        given = {node.live_name: lambda *_, **__: result} | {router.live_name: postpone for router in node.routers}
        running = node.function(task, replacing(task, given))
        if node.awaits:
            await running
        calls = enumerate(zip(node.routers, self.routers, states, strict=True), self.first_router)
        return [
            (number, runnable, state, partial(write_choice, task, path_map=router.path_map))
            for number, (router, runnable, state) in calls
        ]


class CallSteps(Steps):
    """Those of a `@task` function, whose input is its arguments and keywords."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.routers, self.first_router = function, [], 0

    def shown_input(self, task: Task) -> Any:
        arguments, keywords = task.input
        bound = inspect.signature(self.function).bind_partial(*arguments, **keywords)
        bound.apply_defaults()
        shown = {name: value for name, value in bound.arguments.items() if name not in ("self", "cls")}
        for name, parameter in bound.signature.parameters.items():
            if parameter.kind == parameter.VAR_KEYWORD:
                shown |= shown.pop(name)
        return shown

    def chain_for(self, task: Task) -> list[Any]:
        arguments, keywords = task.input

        def call(_: Any, **injected: Any) -> Any:
            return self.function(*arguments, **(injected | keywords))

        if task.node.awaits:
            step = RunnableCallable(None, call, trace=False, recurse=False)
        else:
            step = coerce_to_runnable(call, name=None, trace=False)
        step.takes, step.recurse = task.node.options.action.takes, False
        return [step]
