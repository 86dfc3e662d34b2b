"""What `stream_events(version="v3")` returns. The graph runs only as far as its projections are read."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Generator, Iterator
from contextlib import suppress
from types import MappingProxyType
from typing import Any, Self

from graphgen_runtime.stream._mux import StreamMux
from graphgen_runtime.stream._types import ProtocolEvent, make_event


class _RunStream:
    def __init__(self, mux: StreamMux) -> None:
        self._mux = mux
        self._latest: Any = None
        self._interrupts: list[Any] = []
        self.extensions = MappingProxyType(mux.extensions)
        for key in mux.native_keys:
            setattr(self, key, mux.extensions[key])

    @property
    def _over(self) -> bool:
        return self._mux._events._closed

    def _observe_event(self, event: ProtocolEvent) -> None:
        params = event["params"]
        if event["method"] == "values" and tuple(params["namespace"]) == self._mux.scope:
            self._latest = params["data"]
            self._interrupts += params.get("interrupts", ())

    def _event_of(self, part: dict[str, Any]) -> ProtocolEvent:
        more = {"interrupts": part["interrupts"]} if "interrupts" in part else {}
        event = make_event(part["type"], part["ns"], part["data"], **more)
        self._observe_event(event)
        return event

    def _raise_failure(self) -> None:
        if self._mux._events._error is not None:
            raise self._mux._events._error


class GraphRunStream(_RunStream):
    _parts: Generator[Any, None, None] | None = None

    def start(self, parts: Generator[Any, None, None]) -> Self:
        self._parts = parts
        self._mux.bind_pump(self._pump)
        return self

    def _pump(self) -> bool:
        if self._parts is not None and not self._over:
            try:
                if (part := next(self._parts, None)) is None:
                    self._mux.close()
                else:
                    self._mux.push(self._event_of(part))
            except Exception as error:
                self._parts.close()
                if self._over:  # a transformer's finalize() raised
                    raise
                self._mux.fail(error)
        return not self._over

    def _finished(self) -> Self:
        while not self._over and self._mux.pump and self._mux.pump():
            pass
        self._raise_failure()
        return self

    @property
    def output(self) -> Any:
        return self._finished()._latest

    @property
    def interrupts(self) -> list[Any]:
        return self._finished()._interrupts

    @property
    def interrupted(self) -> bool:
        return bool(self.interrupts)

    def __iter__(self) -> Iterator[ProtocolEvent]:
        return iter(self._mux._events)

    def interleave(self, *names: str) -> Iterator[tuple[str, Any]]:
        """The items of several projections, each with its projection's name, in the order that they arise."""
        items: deque[tuple[str, Any]] = deque()
        for name in names:
            self.extensions[name]._listeners.append(lambda item, name=name: items.append((name, item)))
        while items or not self._over and self._mux.pump and self._mux.pump() or items:
            while items:
                yield items.popleft()
        self._raise_failure()

    def abort(self) -> None:
        """Stop the run. For a subgraph's handle, stop only its projections: the run goes on."""
        if self._parts is not None:
            with suppress(Exception):  # as in LangGraph, leaving a stream never raises
                self._parts.close()
        if not self._over:
            with suppress(Exception):
                self._mux.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self.abort()


class AsyncGraphRunStream(_RunStream):
    _parts: AsyncGenerator[Any, None] | None = None
    _pulling: asyncio.Task[None] | None = None
    _is_ending = False  # the run gives no more parts, though the transformers may still be at work

    def start(self, parts: AsyncGenerator[Any, None]) -> Self:
        self._parts = parts
        self._mux.bind_pump(self._pump)
        return self

    async def _pump(self) -> bool:
        """Several readers may wait at once. They share one pull, which only its first reader may cancel."""
        if self._pulling is not None and not self._pulling.done():
            await asyncio.wait([self._pulling])
        elif self._parts is None or self._is_ending:
            return False
        else:
            self._pulling = asyncio.create_task(self._pull(self._parts))
            try:
                await self._pulling
            except asyncio.CancelledError:  # abort() may have come before the pull began
                if not self._is_ending or (reader := asyncio.current_task()) and reader.cancelling():
                    raise
        return not self._over

    async def _pull(self, parts: AsyncGenerator[Any, None]) -> None:
        try:
            if (part := await anext(parts, None)) is not None:
                return await self._mux.apush(self._event_of(part))
        except asyncio.CancelledError:
            if not self._is_ending:  # otherwise abort() asked for this
                raise
        except Exception as error:
            self._is_ending = True
            await parts.aclose()
            await self._mux.afail(error)
        if not self._is_ending:
            self._is_ending = True
            await self._mux.aclose()

    async def _finished(self) -> Self:
        while not self._over and self._mux.pump and await self._mux.pump():
            pass
        self._raise_failure()
        return self

    async def output(self) -> Any:
        return (await self._finished())._latest

    async def interrupts(self) -> list[Any]:
        return (await self._finished())._interrupts

    async def interrupted(self) -> bool:
        return bool(await self.interrupts())

    def __aiter__(self) -> AsyncIterator[ProtocolEvent]:
        return aiter(self._mux._events)

    async def abort(self) -> None:
        if self._is_ending or self._over:
            return
        self._is_ending, pulling = True, self._pulling
        self._pulling = asyncio.create_task(self._stop(pulling))  # readers wait for it, and get the last items
        await self._pulling

    async def _stop(self, pulling: asyncio.Task[None] | None) -> None:
        if pulling is not None and pulling.cancel():
            await asyncio.wait([pulling])
        if self._parts is not None:
            with suppress(Exception):
                await self._parts.aclose()
        with suppress(Exception):
            await self._mux.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *failure: object) -> None:
        await self.abort()


class _Subgraph(_RunStream):
    """One call of a child graph. Reading it advances the root's run."""

    def __init__(
        self, mux: StreamMux, *, path: tuple[str, ...], graph_name: str | None, trigger_call_id: str | None
    ) -> None:
        super().__init__(mux)
        self.path = path
        self.graph_name = graph_name
        self.trigger_call_id = trigger_call_id
        self.status = "started"
        self.error: str | None = None
        self._seen_terminal = False  # langchain's SubagentTransformer keeps this


class SubgraphRunStream(_Subgraph, GraphRunStream):
    pass


class AsyncSubgraphRunStream(_Subgraph, AsyncGraphRunStream):
    pass
