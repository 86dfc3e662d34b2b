"""Hands each event of a run to the transformers of one graph, and keeps their projections."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, ExitStack, suppress
from functools import partial
from typing import Any

from graphgen_runtime.stream._types import ProtocolEvent, StreamTransformer, make_event, transformer_requires_async
from graphgen_runtime.stream.stream_channel import StreamChannel

TransformerFactory = Callable[[tuple[str, ...]], StreamTransformer]


class StreamMux:
    # langchain's SubagentTransformer uses the private names.
    def __init__(
        self, *, factories: Sequence[TransformerFactory], is_async: bool = False, scope: tuple[str, ...] = ()
    ) -> None:
        self.factories = factories
        self.is_async = is_async
        self.scope = scope
        self.extensions: dict[str, Any] = {}
        self.native_keys: set[str] = set()
        self.pump: Callable[[], Any] | None = None
        self._seq: int | None = 0  # only the root numbers the events
        self._events: StreamChannel[ProtocolEvent] = StreamChannel()
        self._events._bind(is_async=is_async)
        self._channels: list[StreamChannel[Any]] = [self._events]
        self.transformers = sorted(map(self._make, factories), key=lambda made: not made.before_builtins)
        for transformer in self.transformers:
            self._register(transformer)

    def _make(self, factory: TransformerFactory) -> StreamTransformer:
        if not callable(factory):
            raise TypeError(f"Pass a transformer's class, or a function of its scope, not a {type(factory).__name__}")
        made = factory(self.scope)
        if not self.is_async and transformer_requires_async(made):
            raise RuntimeError(f"{type(made).__name__} requires an async run, since it awaits. Use astream_events().")
        return made

    def _register(self, transformer: StreamTransformer) -> None:
        projections = transformer.init()
        if not isinstance(projections, dict):
            raise TypeError(f"{type(transformer).__name__}.init() must return a dict")
        if taken := sorted(projections.keys() & self.extensions.keys()):
            raise ValueError(f"The projections {taken} of {type(transformer).__name__} conflict with earlier ones")
        self.extensions.update(projections)
        if transformer._native:
            self.native_keys.update(projections)
        for channel in projections.values():
            if isinstance(channel, StreamChannel):
                channel._bind(is_async=self.is_async)
                self._channels.append(channel)
                if channel.name is not None:
                    method = channel.name if transformer._native else f"custom:{channel.name}"
                    channel._listeners.append(partial(self._log_item, method))
        transformer._on_register(self)

    def bind_pump(self, pump: Callable[[], Any]) -> None:
        """`pump` advances the run by one event, and says whether there was one. In an async run it is awaited."""
        self.pump = pump
        for channel in self._channels:
            setattr(channel, "_arequest_more" if self.is_async else "_request_more", pump)
        for transformer in self.transformers:
            if bind := getattr(transformer, "_bind_apump" if self.is_async else "_bind_pump", None):
                bind(pump)

    def _make_child(self, scope: tuple[str, ...]) -> StreamMux:
        child = StreamMux(factories=self.factories, is_async=self.is_async, scope=scope)
        child._seq = None
        if self.pump is not None:
            child.bind_pump(self.pump)
        return child

    def push(self, event: ProtocolEvent) -> None:
        verdicts = [transformer.process(event) for transformer in self.transformers]
        if all(verdicts):
            self._log(event)

    async def apush(self, event: ProtocolEvent) -> None:
        verdicts = [await transformer.aprocess(event) for transformer in self.transformers]
        if all(verdicts):
            self._log(event)

    def _log_item(self, method: str, item: Any) -> None:
        self._log(make_event(method, (), item))

    def _log(self, event: ProtocolEvent) -> None:
        if self._seq is not None:
            event["seq"] = self._seq = self._seq + 1
        self._events.push(event)

    def close(self) -> None:
        with ExitStack() as last_first:  # each is told, even if an earlier one raises
            last_first.callback(self._end_channels)
            for transformer in reversed(self.transformers):
                last_first.callback(transformer.finalize)

    async def aclose(self) -> None:
        async with AsyncExitStack() as last_first:
            last_first.callback(self._end_channels)
            for result in await asyncio.gather(*self._scheduled(), return_exceptions=True):
                if isinstance(result, Exception):
                    raise result
            for transformer in reversed(self.transformers):
                last_first.push_async_callback(transformer.afinalize)

    def fail(self, err: BaseException) -> None:
        for transformer in self.transformers:
            with suppress(Exception):  # readers must get the run's own error
                transformer.fail(err)
        self._end_channels(err)

    async def afail(self, err: BaseException) -> None:
        await asyncio.gather(*(task for task in self._scheduled() if task.cancel()), return_exceptions=True)
        for transformer in self.transformers:
            with suppress(Exception):
                await transformer.afail(err)
        self._end_channels(err)

    def _scheduled(self) -> list[asyncio.Task[Any]]:
        return [
            task
            for each in self.transformers
            for task in getattr(each, "_stream_scheduled_tasks", ())
            if not task.done()
        ]

    def _end_channels(self, err: BaseException | None = None) -> None:
        for channel in (each for each in self._channels if not each._closed):
            if err is None:
                channel.close()
            else:
                channel.fail(err)
