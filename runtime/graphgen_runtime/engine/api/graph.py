"""The compiled graph: the object that programs call. Each feature's code loads when it is first used."""

from __future__ import annotations

import sys
from collections.abc import AsyncIterator, Iterator, Sequence
from types import GenericAlias
from typing import TYPE_CHECKING, Any, Generic, Self

from graphgen_runtime.engine.api.fixed import FixedDict, fixed_keys
from graphgen_runtime.engine.api.launch import start_run
from graphgen_runtime.engine.core.config import LANGCHAIN_CONFIG, Config, merge_configs
from graphgen_runtime.engine.core.program import CompiledGraph, Program
from graphgen_runtime.engine.core.task import finish_inline
from graphgen_runtime.engine.drivers import sync
from graphgen_runtime.engine.names import NS_SEP, START
from graphgen_runtime.typing import ContextT, InputT, OutputT, StateT

if TYPE_CHECKING:
    from graphgen_runtime.engine.api.nodes import PregelNode
    from graphgen_runtime.engine.core.wiring import Wiring
    from graphgen_runtime.engine.drivers.batch import Batch
    from graphgen_runtime.values.snapshots import StateSnapshot

_STREAM_ONLY_OPTIONS = ("print_mode", "debug", "subgraphs")
# What the program bakes in. A subclass sets each of the first three once, and the others are made when asked for.
_DESCRIPTIONS = frozenset(("output_channels", "stream_channels", "node_error_handler_map"))
_VIEWS = frozenset(("nodes", "channels", "trigger_to_nodes"))
_BAKED_IN = _DESCRIPTIONS | _VIEWS | {"input_channels", "retry_policy", "cache_policy"}


class Typed(Generic[StateT, ContextT, InputT, OutputT]):
    """Takes any number of type arguments, as its variables' defaults allow from Python 3.13 on."""

    if not TYPE_CHECKING:
        __class_getitem__ = classmethod(GenericAlias)


class Pregel(CompiledGraph, Typed[StateT, ContextT, InputT, OutputT]):
    """A graph that is ready to run. One serves any number of threads and tasks at once.

    `invoke`, `stream` and their async forms take LangGraph's keywords: `context`, `stream_mode`, `print_mode`,
    `output_keys`, `interrupt_before`, `interrupt_after`, `durability`, `control`, `subgraphs`, `debug`, `version`.
    """

    input_channels = START
    output_channels: str | list[str]
    stream_channels: str | list[str]
    retry_policy: Any = ()  # for the nodes that have none, as is `cache_policy`
    cache_policy: Any = None
    stream_eager = False  # chunks come as soon as they can either way
    if TYPE_CHECKING:
        nodes: dict[str, PregelNode]
        channels: dict[str, Any]
    # Runs read these each time, so a program may set them after `compile()`.
    name: str
    interrupt_before_nodes: Sequence[str]
    interrupt_after_nodes: Sequence[str]
    step_timeout: float | None
    stream_mode: str | Sequence[str]
    stream_transformers: tuple[Any, ...]
    debug: bool

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        raise NotImplementedError("graphgen cannot compile a Pregel that is built by hand. Build a StateGraph instead.")

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        # `isinstance(graph, Runnable)` reads this first, so a graph that is older than the import still passes.
        if LANGCHAIN_CONFIG in sys.modules:
            import graphgen_runtime.engine.bridge.tracing as tracing

            tracing.adopt()
        return type(self)

    # On LangGraph `invoke` is a loop over `stream`, and wrappers of `stream` count on that. Here it is one only if
    # there is such a wrapper, or an option that needs chunks.

    def invoke(self, input: Any, config: Any = None, **options: Any) -> Any:
        is_wrapped = type(self).stream is not _STREAM or "stream" in self.__dict__
        if is_wrapped or (options or self.debug) and self._needs_chunks(options):
            from graphgen_runtime.engine.api.result import Result

            result = Result(self.output_channels, options)
            for chunk in self.stream(input, config, **result.stream_options):
                result.add(chunk)
            return result.value()
        run = start_run(self, input, config, options)
        for _ in sync.drive(run):
            pass
        return run.result()

    async def ainvoke(self, input: Any, config: Any = None, **options: Any) -> Any:
        is_wrapped = type(self).astream is not _ASTREAM or "astream" in self.__dict__
        if is_wrapped or (options or self.debug) and self._needs_chunks(options):
            from graphgen_runtime.engine.api.result import Result

            result = Result(self.output_channels, options)
            async for chunk in self.astream(input, config, **result.stream_options):
                result.add(chunk)
            return result.value()
        import graphgen_runtime.engine.drivers.aio as aio

        run = start_run(self, input, config, options, aio.asyncio.get_running_loop())
        async for _ in aio.drive(lambda _: run):
            pass
        return run.result()

    def stream(self, input: Any, config: Any = None, **options: Any) -> Iterator[Any]:
        yield from sync.drive(start_run(self, input, config, options, streams=True))

    async def astream(self, input: Any, config: Any = None, **options: Any) -> AsyncIterator[Any]:
        import graphgen_runtime.engine.drivers.aio as aio

        run = start_run(self, input, config, options, aio.asyncio.get_running_loop(), streams=True)
        chunks: Any = aio.drive(lambda _: run)
        # The event loop must not learn of the inner generator: at shutdown it would close both at once.
        hooks = sys.get_asyncgen_hooks()
        sys.set_asyncgen_hooks(None, lambda _: None)
        pending = anext(chunks)
        sys.set_asyncgen_hooks(*hooks)
        try:
            while True:
                chunk = await pending
                try:
                    yield chunk
                except BaseException as thrown:
                    pending = chunks.athrow(thrown)
                else:
                    pending = anext(chunks)
        except StopAsyncIteration:
            return

    def _needs_chunks(self, options: dict[str, Any]) -> bool:
        is_plain = options.get("stream_mode", "values") == "values" and options.get("version") != "v2"
        return not is_plain or self.debug or any(map(options.get, _STREAM_ONLY_OPTIONS))

    def _batch(self, inputs: Sequence[Any], config: Any, return_exceptions: bool, options: Any) -> Batch:
        from graphgen_runtime.engine.drivers.batch import Batch

        return Batch(self, inputs, config, return_exceptions, options)

    def batch(
        self, inputs: Sequence[Any], config: Any = None, *, return_exceptions: bool = False, **options: Any
    ) -> list[Any]:
        return self._batch(inputs, config, return_exceptions, options).in_order()

    def batch_as_completed(
        self, inputs: Sequence[Any], config: Any = None, *, return_exceptions: bool = False, **options: Any
    ) -> Iterator[tuple[int, Any]]:
        return self._batch(inputs, config, return_exceptions, options).as_completed()

    async def abatch(
        self, inputs: Sequence[Any], config: Any = None, *, return_exceptions: bool = False, **options: Any
    ) -> list[Any]:
        return await self._batch(inputs, config, return_exceptions, options).in_order_async()

    def abatch_as_completed(
        self, inputs: Sequence[Any], config: Any = None, *, return_exceptions: bool = False, **options: Any
    ) -> AsyncIterator[tuple[int, Any]]:
        return self._batch(inputs, config, return_exceptions, options).as_completed_async()

    def get_state(self, config: Any, *, subgraphs: bool = False) -> StateSnapshot:
        from graphgen_runtime.engine.durable.snapshots import get_state

        return finish_inline(get_state(self, config, subgraphs, is_async=False))

    async def aget_state(self, config: Any, *, subgraphs: bool = False) -> StateSnapshot:
        from graphgen_runtime.engine.durable.snapshots import get_state

        return await get_state(self, config, subgraphs, is_async=True)

    def get_state_history(
        self, config: Any, *, filter: Any = None, before: Any = None, limit: int | None = None
    ) -> Iterator[StateSnapshot]:
        from graphgen_runtime.engine.durable.snapshots import history

        query = {"filter": filter, "before": before, "limit": limit}
        for snapshot in finish_inline(history(self, config, query, is_async=False)):
            yield finish_inline(snapshot)

    async def aget_state_history(
        self, config: Any, *, filter: Any = None, before: Any = None, limit: int | None = None
    ) -> AsyncIterator[StateSnapshot]:
        from graphgen_runtime.engine.durable.snapshots import history

        query = {"filter": filter, "before": before, "limit": limit}
        for snapshot in await history(self, config, query, is_async=True):
            yield await snapshot

    def update_state(self, config: Any, values: Any, as_node: str | None = None, task_id: str | None = None) -> Config:
        from graphgen_runtime.values.snapshots import StateUpdate

        return self.bulk_update_state(config, [[StateUpdate(values, as_node, task_id)]])

    async def aupdate_state(
        self, config: Any, values: Any, as_node: str | None = None, task_id: str | None = None
    ) -> Config:
        from graphgen_runtime.values.snapshots import StateUpdate

        return await self.abulk_update_state(config, [[StateUpdate(values, as_node, task_id)]])

    def bulk_update_state(self, config: Any, supersteps: Sequence[Sequence[Any]]) -> Config:
        from graphgen_runtime.engine.durable.edits import update_state

        return finish_inline(update_state(self, config, supersteps, is_async=False))

    async def abulk_update_state(self, config: Any, supersteps: Sequence[Sequence[Any]]) -> Config:
        from graphgen_runtime.engine.durable.edits import update_state

        return await update_state(self, config, supersteps, is_async=True)

    def clear_cache(self, nodes: Sequence[str] | None = None) -> None:
        namespaces = self._cached_namespaces(nodes)
        self.cache.clear(namespaces)

    async def aclear_cache(self, nodes: Sequence[str] | None = None) -> None:
        namespaces = self._cached_namespaces(nodes)
        await self.cache.aclear(namespaces)

    def _cached_namespaces(self, nodes: Sequence[str] | None) -> list[tuple[str, ...]]:
        from graphgen_runtime.engine.durable.caching import namespaces_to_clear

        return namespaces_to_clear(self, nodes)

    def get_subgraphs(self, *, namespace: str | None = None, recurse: bool = False) -> Iterator[tuple[str, Any]]:
        from graphgen_runtime.engine.bridge.subgraphs import children_of, is_remote

        first, _, rest = (namespace or "").partition(NS_SEP)
        for name, child in children_of(self.program).items():
            if namespace is None or (first in (name, format(name)) and not rest):
                yield name, child
            if recurse and not is_remote(child) and (namespace is None or (first in (name, format(name)) and rest)):
                found = child.get_subgraphs(namespace=rest or None, recurse=True)
                yield from ((f"{name}{NS_SEP}{inner}", graph) for inner, graph in found)

    async def aget_subgraphs(self, *, namespace: str | None = None, recurse: bool = False) -> AsyncIterator[Any]:
        for found in self.get_subgraphs(namespace=namespace, recurse=recurse):
            yield found

    def get_graph(self, config: Any = None, *, xray: int | bool = False) -> Any:
        from graphgen_runtime.engine.drawing.graph import drawable

        return drawable(self, config, xray)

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
        copied = object.__new__(type(self))
        vars(copied).update(self.__getstate__())
        for name in _METHODS.intersection(vars(copied)):  # a wrapper on this graph's method would go on calling it
            del vars(copied)[name]
        for name, value in update.items() if update else ():
            if name not in vars(self) and name not in _BAKED_IN and name != "stream_eager":
                raise TypeError(f"A compiled graph has no attribute {name!r} for copy() to set")
            setattr(copied, name, value)
        return copied

    def __getstate__(self) -> dict[str, Any]:
        """A copy makes its own `nodes` and `channels`."""
        state = vars(self).copy()
        state.pop("_views", None)
        return state

    def with_config(self, config: Any = None, **entries: Any) -> Self:
        return self.copy({"config": merge_configs(self.config, config, entries)})

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if name in _VIEWS:
            from graphgen_runtime.engine.api.attributes import read

            return read(self, name)
        return self._from_langchain(name)

    if not TYPE_CHECKING:

        def __setattr__(self, name: str, value: Any) -> None:
            if name in _BAKED_IN and (name not in _DESCRIPTIONS or name in vars(self)):
                from graphgen_runtime.engine.api.attributes import write

                write(self, name, value)
            else:
                object.__setattr__(self, name, value)

        def __delattr__(self, name: str) -> None:
            if name in ("retry_policy", "cache_policy"):  # as `mock.patch.object` ends
                setattr(self, name, getattr(Pregel, name))
            object.__delattr__(self, name)

    def __or__(self, other: Any) -> Any:
        return self._from_langchain("__or__")(other)

    def __ror__(self, other: Any) -> Any:
        return self._from_langchain("__ror__")(other)

    def _from_langchain(self, name: str) -> Any:
        from graphgen_runtime.engine.bridge.runnable import runnable_attribute

        return runnable_attribute(self, name)


_STREAM, _ASTREAM = Pregel.stream, Pregel.astream
_METHODS = frozenset(name for name, member in vars(Pregel).items() if callable(member)) | {
    "stream_events",
    "astream_events",
}


class CompiledStateGraph(Pregel[StateT, ContextT, InputT, OutputT]):
    builder: Any
    wiring: Wiring
    node_error_handler_map: dict[str, str]

    def __init__(self, builder: Any, program: Program) -> None:
        handlers = {name: node.handler.name for name, node in program.nodes.items() if node.handler}
        vars(self).update(  # in one call, since `__setattr__` is slow and servers compile for each request
            builder=builder,
            program=program,
            wiring=program.wiring,
            context_schema=builder.context_schema,
            output_channels=fixed_keys(program.output_channels, "graph.output_channels in place"),
            stream_channels=fixed_keys(program.stream_channels, "graph.stream_channels"),
            node_error_handler_map=FixedDict(handlers, "graph.node_error_handler_map"),
            name="LangGraph",
            stream_mode="updates",
            stream_transformers=(),
            debug=False,
            interrupt_before_nodes=[],
            interrupt_after_nodes=[],
            **dict.fromkeys(("config", "checkpointer", "store", "cache", "step_timeout")),
        )
