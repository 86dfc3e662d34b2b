"""The node cache: a finished task's writes, kept under its node and a hash of its input."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from types import CodeType
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.core.task import all_writes, restore_writes
from graphgen_runtime.engine.durable.saving import allowing_schemas
from graphgen_runtime.engine.names import CACHED_WRITES, NO_WRITES, START
from graphgen_runtime.engine.xxh3 import xxh3_128_hex

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.program import CompiledGraph, Node, Program
    from graphgen_runtime.engine.core.run import Run
    from graphgen_runtime.engine.core.task import Task


class NodeCache:
    def __init__(self, run: Run) -> None:
        self.run, self.cache = run, run.settings.cache
        self.fresh: dict[Any, tuple[Any, int | None]] = {}

    async def look_up(self, tasks: list[Task]) -> list[Task]:
        """Finish the tasks that are cached, and return the others."""
        run, asking = self.run, {}
        for task in tasks:
            if task.node.options.cache_policy and task.failed is None:
                task.cache_key = _key(run.program, task)
                asking[task.cache_key] = task
        if not asking:
            return tasks
        found = await self.cache.aget(tuple(asking)) if run.settings.loop else self.cache.get(tuple(asking))
        for key, writes in found.items():
            task = asking[key]
            restore_writes(task, writes)
            task.done = True
            if run.hooks.saver and run.program.delta_keys:
                run.hooks.saver.save_task(task)  # a delta channel is rebuilt from saved writes
            if run.hooks.emitter:
                run.hooks.emitter.show_update(task, is_cached=True)
        return [task for task in tasks if not task.done]

    def remember(self, task: Task) -> None:
        if task.cache_key and task.error is None and task.node.options.cache_policy:
            self.fresh[task.cache_key] = (all_writes(task) or [(NO_WRITES, None)], task.node.options.cache_policy.ttl)

    async def store(self) -> None:
        fresh, self.fresh = self.fresh, {}
        if fresh:
            await self.cache.aset(fresh) if self.run.settings.loop else self.cache.set(fresh)


def attach(run: Run, graph: CompiledGraph, cache: Any) -> None:
    run.settings.cache = allowing_schemas(cache, graph)
    if any(node.options.cache_policy for node in run.program.nodes.values()):
        run.hooks.cache = NodeCache(run)


def namespaces_to_clear(graph: CompiledGraph, names: Sequence[str] | None) -> list[tuple[str, ...]]:
    if graph.cache is None:
        raise ValueError("No cache is set for this graph. Cannot clear cache.")
    nodes = graph.program.nodes
    return [_namespace(nodes[name]) for name in names or nodes if name in nodes]


def _target(node: Node) -> Any:
    return None if node.key == START else node.options.runnable


def _namespace(node: Node) -> tuple[str, ...]:
    target = _target(node)
    named = hasattr(target, "__qualname__") and hasattr(target, "__module__")
    return CACHED_WRITES, f"{target.__module__}.{target.__qualname__}" if named else "__dynamic__", node.key


def _key(program: Program, task: Task) -> tuple[tuple[str, ...], str]:
    node = task.node
    assert node.options.cache_policy
    if node.key not in program.fingerprints:
        # Graphs may share a cache and a node's name. The writes are the same only if the code and the edges are.
        program.fingerprints[node.key] = xxh3_128_hex(ascii([*_node_facts(program, node)]).encode()).encode()
    given = node.options.cache_policy.key_func(task.input)
    return _namespace(node), xxh3_128_hex(
        program.fingerprints[node.key] + (given.encode() if isinstance(given, str) else given)
    )


def _node_facts(program: Program, node: Node) -> Iterator[Any]:
    yield from _callable_facts(_target(node))
    yield program.edges[node.key]
    yield sorted(channel for channel, join in program.joins.items() if node.key in join.sources)
    for router in node.routers:
        yield router.shape.routes
        yield from _callable_facts(router.spec.action.target)


def _callable_facts(target: Any) -> Iterator[Any]:
    if getattr(type(target), "is_compiled_graph", False):
        for node in target.program.nodes.values():
            yield node.key, [*_node_facts(target.program, node)]
        return
    target = getattr(target, "__wrapped__", None) or getattr(target, "func", None) or target
    function = target if hasattr(target, "__code__") else getattr(type(target), "__call__", None)  # noqa: B004
    yield getattr(target, "__qualname__", type(target).__qualname__)
    yield _code_facts(getattr(function, "__code__", None))


def _code_facts(code: Any) -> Any:
    if isinstance(code, CodeType):
        return code.co_code, code.co_names, [_code_facts(constant) for constant in code.co_consts]
    return sorted(map(ascii, code)) if isinstance(code, frozenset) else code
