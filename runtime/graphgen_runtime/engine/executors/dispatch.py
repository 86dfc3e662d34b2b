"""The run's side: putting a submitting function in the place of each chosen node's own."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.core.attempts import Overlay
from graphgen_runtime.engine.core.config import running_task, without_task_ids
from graphgen_runtime.engine.core.shape import ASYNC
from graphgen_runtime.engine.executors.call import AGAIN, Call
from graphgen_runtime.engine.names import CONFIG_KEY_EXECUTORS, NS_SEP, START

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.program import Node
    from graphgen_runtime.engine.core.run import Run


def attach(run: Run, executors: Any) -> None:
    """`executors` maps node names to executors. A subgraph's node is named by its path, as in "outer|inner"."""
    if not isinstance(executors, Mapping):
        raise TypeError(f"{CONFIG_KEY_EXECUTORS} must map node names to executors, not be a {type(executors).__name__}")
    parent, is_async = run.settings.parent, run.settings.loop is not None
    scope = without_task_ids(run.namespace()) + NS_SEP if parent else ""
    nodes = {node.label: node for node in run.program.nodes.values() if node.name != START}
    submitters = {}
    for path, executor in executors.items():
        if not callable(getattr(executor, "submit", None)) or isinstance(executor, type):
            raise TypeError(f"{CONFIG_KEY_EXECUTORS}[{path!r}] must be a concurrent.futures.Executor, not {executor!r}")
        if not format(path).startswith(scope):
            continue
        name, is_deeper, _ = format(path).removeprefix(scope).partition(NS_SEP)
        if name not in nodes:
            if scope and not getattr(type(parent and parent.node.options.runnable), "is_compiled_graph", False):
                continue  # a function may call several graphs, and the node may be another's
            raise ValueError(f"{CONFIG_KEY_EXECUTORS} names {path!r}, and {name!r} is not among the nodes {[*nodes]}")
        node = nodes[name]
        if is_deeper or (node.options.action.kind == ASYNC and not is_async):
            continue  # the subgraph will take it, or the node raises its usual error in a sync run
        if getattr(type(node.options.runnable), "is_compiled_graph", False):
            raise ValueError(f'{path!r} is a subgraph, which stays with its run. Name its nodes: "{path}{NS_SEP}node".')
        submitters[node.live_name] = _submitter(node, executor, is_async)
    run.live = Overlay(run.live, submitters)  # type: ignore[assignment]


def _submitter(node: Node, executor: Any, is_async: bool) -> Callable[..., Any]:
    def submit_and_wait(state: Any, **injected: Any) -> Any:
        call = Call(running_task("an executor"), executor, state, injected)
        future = executor.submit(call)
        try:
            result = call.conclude(future.result())
        finally:
            if not future.done():  # the wait was cut short, as by Ctrl-C
                future.cancel()
        return submit_and_wait(state, **injected) if result is AGAIN else result

    async def submit_and_await(state: Any, **injected: Any) -> Any:
        if not is_async:
            return submit_and_wait(state, **injected)
        call = Call(running_task("an executor"), executor, state, injected)
        result = call.conclude(await sys.modules["asyncio"].wrap_future(executor.submit(call)))
        return await submit_and_await(state, **injected) if result is AGAIN else result

    return submit_and_await if node.awaits else submit_and_wait
