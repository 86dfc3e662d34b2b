"""The compiled graph: the object that programs call. Each feature's code loads when it is first used."""

from __future__ import annotations

import sys
from collections.abc import AsyncIterator, Iterator, Sequence
from types import GenericAlias
from typing import TYPE_CHECKING, Any, Self

from graphgen_runtime.engine.core.attempts import finish_inline
from graphgen_runtime.engine.core.context import LANGCHAIN_CONFIG
from graphgen_runtime.engine.core.start import start_run
from graphgen_runtime.engine.drivers import sync
from graphgen_runtime.engine.lazy import layer, lazy_exports
from graphgen_runtime.engine.names import NS_SEP, START

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.binder import Collector
    from graphgen_runtime.engine.core.configs import Config
    from graphgen_runtime.engine.core.program import Program
    from graphgen_runtime.values.snapshots import StateSnapshot

_STREAM_ONLY_OPTIONS = ("print_mode", "debug", "subgraphs")


class Pregel:
    """The base of every compiled graph. Libraries test for it with `isinstance`."""

    __class_getitem__ = classmethod(GenericAlias)  # type: ignore[var-annotated]
    is_compiled_graph = True

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        raise NotImplementedError("graphgen cannot compile a Pregel that is built by hand. Build a StateGraph instead.")

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        # `isinstance(graph, Runnable)` reads this first, so a graph that is older than the import still passes.
        if LANGCHAIN_CONFIG in sys.modules:
            layer("engine.bridge.runnable").adopt()
        return type(self)


class CompiledStateGraph(Pregel):
    """A graph that is ready to run. One serves any number of threads and tasks at once.

    `invoke`, `stream` and their async forms take LangGraph's keywords: `context`, `stream_mode`, `print_mode`,
    `output_keys`, `interrupt_before`, `interrupt_after`, `durability`, `control`, `subgraphs`, `debug`, `version`.
    """

    input_channels = START

    def __init__(self, builder: Collector, program: Program) -> None:
        self.builder = builder
        self.program = program
        self.wiring = program.wiring
        self.nodes = dict(program.nodes)
        self.context_schema = builder.context_schema
        self.output_channels, self.stream_channels = program.output_channels, program.stream_channels
        handlers = ((name, node.handler) for name, node in program.nodes.items())
        self.node_error_handler_map = {name: handler.name for name, handler in handlers if handler}
        # Runs read these each time, so a program may set them after `compile()`.
        self.name = "LangGraph"
        self.config: Config | None = None
        self.checkpointer: Any = None
        self.store: Any = None
        self.cache: Any = None
        self.interrupt_before_nodes: Sequence[str] = []
        self.interrupt_after_nodes: Sequence[str] = []
        self.step_timeout: float | None = None
        self.stream_mode: str | Sequence[str] = "updates"
        self.stream_transformers: tuple[Any, ...] = ()
        self.debug = False

    def invoke(self, input: Any, config: Any = None, **options: Any) -> Any:
        if (options or self.debug) and (streamed := self._as_stream(options)):
            return self._fold(list(self.stream(input, config, **streamed)), options)
        return sync.invoke(start_run(self, input, config, options))

    async def ainvoke(self, input: Any, config: Any = None, **options: Any) -> Any:
        if (options or self.debug) and (streamed := self._as_stream(options)):
            return self._fold([chunk async for chunk in self.astream(input, config, **streamed)], options)
        aio = layer("engine.drivers.aio")
        return await aio.ainvoke(start_run(self, input, config, options, aio.asyncio.get_running_loop()))

    def stream(self, input: Any, config: Any = None, **options: Any) -> Iterator[Any]:
        return sync.stream(lambda: start_run(self, input, config, options, streams=True))

    def astream(self, input: Any, config: Any = None, **options: Any) -> AsyncIterator[Any]:
        return layer("engine.drivers.aio").astream(
            lambda loop: start_run(self, input, config, options, loop, streams=True)
        )

    def _as_stream(self, options: dict[str, Any]) -> dict[str, Any] | None:
        """The options of the stream that has to stand in for this `invoke`, if it needs chunks."""
        mode, is_typed = options.get("stream_mode", "values"), options.get("version") == "v2"
        if mode == "values" and not (is_typed or self.debug or any(map(options.get, _STREAM_ONLY_OPTIONS))):
            return None
        keys = self.output_channels if options.get("output_keys") is None else options["output_keys"]
        both = mode == "values" and not is_typed
        return {**options, "output_keys": keys, "stream_mode": ["updates", "values"] if both else mode}

    def _fold(self, chunks: list[Any], options: dict[str, Any]) -> Any:
        if options.get("stream_mode", "values") != "values":
            return chunks
        return layer("engine.core.stream").fold_chunks(chunks, options.get("version", "v1"))

    def batch(
        self, inputs: Sequence[Any], config: Any = None, *, return_exceptions: bool = False, **options: Any
    ) -> Any:
        batches = layer("engine.drivers.batches")
        return batches.in_order(list(batches.as_completed(self, inputs, config, options)), return_exceptions)

    def batch_as_completed(
        self, inputs: Sequence[Any], config: Any = None, *, return_exceptions: bool = False, **options: Any
    ) -> Iterator[tuple[int, Any]]:
        batches = layer("engine.drivers.batches")
        return (batches.each(one, return_exceptions) for one in batches.as_completed(self, inputs, config, options))

    async def abatch(
        self, inputs: Sequence[Any], config: Any = None, *, return_exceptions: bool = False, **options: Any
    ) -> Any:
        batches = layer("engine.drivers.batches")
        ended = [one async for one in batches.as_completed_async(self, inputs, config, options)]
        return batches.in_order(ended, return_exceptions)

    async def abatch_as_completed(
        self, inputs: Sequence[Any], config: Any = None, *, return_exceptions: bool = False, **options: Any
    ) -> AsyncIterator[tuple[int, Any]]:
        batches = layer("engine.drivers.batches")
        async for one in batches.as_completed_async(self, inputs, config, options):
            yield batches.each(one, return_exceptions)

    def get_state(self, config: Any, *, subgraphs: bool = False) -> StateSnapshot:
        return finish_inline(layer("engine.durable.snapshots").get_state(self, config, subgraphs, is_async=False))

    async def aget_state(self, config: Any, *, subgraphs: bool = False) -> StateSnapshot:
        return await layer("engine.durable.snapshots").get_state(self, config, subgraphs, is_async=True)

    def get_state_history(
        self, config: Any, *, filter: Any = None, before: Any = None, limit: int | None = None
    ) -> Iterator[StateSnapshot]:
        query = {"filter": filter, "before": before, "limit": limit}
        for snapshot in finish_inline(layer("engine.durable.snapshots").history(self, config, query, is_async=False)):
            yield finish_inline(snapshot)

    async def aget_state_history(
        self, config: Any, *, filter: Any = None, before: Any = None, limit: int | None = None
    ) -> AsyncIterator[StateSnapshot]:
        query = {"filter": filter, "before": before, "limit": limit}
        for snapshot in await layer("engine.durable.snapshots").history(self, config, query, is_async=True):
            yield await snapshot

    def update_state(self, config: Any, values: Any, as_node: str | None = None, task_id: str | None = None) -> Config:
        return self.bulk_update_state(config, [[(values, as_node, task_id)]])

    async def aupdate_state(
        self, config: Any, values: Any, as_node: str | None = None, task_id: str | None = None
    ) -> Config:
        return await self.abulk_update_state(config, [[(values, as_node, task_id)]])

    def bulk_update_state(self, config: Any, supersteps: Sequence[Sequence[Any]]) -> Config:
        return finish_inline(layer("engine.durable.edits").update_state(self, config, supersteps, is_async=False))

    async def abulk_update_state(self, config: Any, supersteps: Sequence[Sequence[Any]]) -> Config:
        return await layer("engine.durable.edits").update_state(self, config, supersteps, is_async=True)

    def clear_cache(self, nodes: Sequence[str] | None = None) -> None:
        namespaces = layer("engine.durable.caching").namespaces_to_clear(self, nodes)
        self.cache.clear(namespaces)

    async def aclear_cache(self, nodes: Sequence[str] | None = None) -> None:
        namespaces = layer("engine.durable.caching").namespaces_to_clear(self, nodes)
        await self.cache.aclear(namespaces)

    def get_subgraphs(self, *, namespace: str | None = None, recurse: bool = False) -> Iterator[tuple[str, Any]]:
        first, _, rest = (namespace or "").partition(NS_SEP)
        for name, child in layer("engine.bridge.subgraphs").children_of(self.program).items():
            if namespace is None or (first in (name, format(name)) and not rest):
                yield name, child
            if recurse and (namespace is None or (first in (name, format(name)) and rest)):
                found = child.get_subgraphs(namespace=rest or None, recurse=True)
                yield from ((f"{name}{NS_SEP}{inner}", graph) for inner, graph in found)

    async def aget_subgraphs(self, *, namespace: str | None = None, recurse: bool = False) -> AsyncIterator[Any]:
        for found in self.get_subgraphs(namespace=namespace, recurse=recurse):
            yield found

    def get_graph(self, config: Any = None, *, xray: int | bool = False) -> Any:
        return layer("engine.drawing.graph").drawable(self, config, xray)

    async def aget_graph(self, config: Any = None, *, xray: int | bool = False) -> Any:
        return self.get_graph(config, xray=xray)

    def get_name(self, suffix: str | None = None, *, name: str | None = None) -> str:
        name = name or self.name
        return name if not suffix else name + suffix.title() if name[0].isupper() else f"{name}_{suffix.lower()}"

    def validate(self) -> Self:
        """Only a valid graph has a wiring."""
        return self

    @property
    def stream_channels_asis(self) -> str | list[str]:
        return self.stream_channels

    @property
    def stream_channels_list(self) -> list[str]:
        return [self.stream_channels] if isinstance(self.stream_channels, str) else self.stream_channels

    def copy(self, update: dict[str, Any] | None = None) -> Self:
        if unknown := [name for name in update or () if name not in vars(self)]:
            raise TypeError(f"A compiled graph has no attribute {unknown[0]!r} for copy() to set")
        copied = object.__new__(type(self))
        vars(copied).update(vars(self), **(update or {}))
        return copied

    def with_config(self, config: Any = None, **entries: Any) -> Self:
        return self.copy({"config": layer("engine.core.configs").merge_configs(self.config, config, entries)})

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return layer("engine.bridge.runnable").runnable_attribute(self, name)

    def __or__(self, other: Any) -> Any:
        return layer("engine.bridge.runnable").runnable_attribute(self, "__or__")(other)

    def __ror__(self, other: Any) -> Any:
        return layer("engine.bridge.runnable").runnable_attribute(self, "__ror__")(other)


__getattr__ = lazy_exports(__name__, {"pregel.main": "NodeBuilder"})
