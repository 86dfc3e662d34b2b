"""`stream_events(version="v3")` of a remote graph: the SDK's stream of a thread, in the shape of a local run's."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AsyncExitStack, ExitStack, suppress
from functools import cached_property
from typing import Any, Self

from graphgen_runtime.values.control import Command

_OF_THE_SDK = ("values", "messages", "tool_calls", "subgraphs")
_MODES = ("updates", "checkpoints", "tasks", "custom")


class _Mode:
    """The data of one stream mode, for which the SDK has no projection."""

    def __init__(self, thread: Any, mode: str) -> None:
        from langgraph_sdk.stream.decoders import DataDecoder

        self.thread, self.mode, self.decode = thread, mode, DataDecoder(mode).feed

    def __iter__(self) -> Iterator[Any]:
        for event in self.thread.subscribe([self.mode]):
            yield from self.decode(event)

    async def __aiter__(self) -> AsyncIterator[Any]:
        async for event in self.thread.subscribe([self.mode]):
            for item in self.decode(event):
                yield item


class _Projections(Mapping[str, Any]):
    """Any other name is that of a transformer on the server."""

    def __init__(self, thread: Any) -> None:
        self.thread = thread

    def __getitem__(self, name: str) -> Any:
        if name in _OF_THE_SDK:
            return getattr(self.thread, name)
        return _Mode(self.thread, name) if name in _MODES else self.thread.extensions[name]

    def __iter__(self) -> Iterator[str]:
        return iter(_OF_THE_SDK + _MODES)

    def __len__(self) -> int:
        return len(_OF_THE_SDK + _MODES)


class _RemoteEvents:
    """The run starts when its `with` block is entered."""

    def __init__(self, client: Any, thread: Any, input: Any, **start: Any) -> None:
        if isinstance(input, Command) and (input.goto or input.update):
            raise NotImplementedError(
                "A remote run under version='v3' takes a Command only to resume. For goto or update, use stream()."
            )
        self._client, self._thread = client, thread
        self._start = {"input": input.resume if isinstance(input, Command) else input, **start}
        self._run_id: str | None = None
        self._is_closed = False
        self.extensions = _Projections(thread)

    def __getattr__(self, name: str) -> Any:
        if name not in _OF_THE_SDK:
            raise AttributeError(f"A remote run has no attribute {name!r}. Other projections are in `extensions`.")
        return self.extensions[name]

    def _check_open(self) -> None:
        if self._is_closed:
            raise RuntimeError("This remote run is already closed. Call stream_events() again.")

    def _closes_now(self) -> bool:
        was_closed, self._is_closed = self._is_closed, True
        return not was_closed


class RemoteEvents(_RemoteEvents):
    def __enter__(self) -> Self:
        self._check_open()
        with ExitStack() as on_failure:
            on_failure.enter_context(self._thread)
            self._run_id = self._thread.run.start(**self._start)["run_id"]
            on_failure.pop_all()
        return self

    def __exit__(self, *failure: Any) -> None:
        if self._closes_now():
            self._thread.__exit__(*failure)

    @property
    def output(self) -> Any:
        return self._thread.output

    @property
    def interrupted(self) -> bool:
        return self._thread.interrupted

    @property
    def interrupts(self) -> list[Any]:
        return list(self._thread.interrupts)

    @cached_property
    def _events(self) -> Iterator[Any]:
        return iter(self._thread.events)

    def __iter__(self) -> Iterator[Any]:
        return self._events

    def interleave(self, *names: str) -> Iterator[tuple[str, Any]]:
        yield from self._thread.interleave_projections(list(names))

    def abort(self) -> None:
        """Cancel the run on the server. As for a local run, this never raises."""
        if self._closes_now():
            with suppress(Exception), ExitStack() as at_last:
                at_last.callback(self._thread.close)
                if self._run_id is not None:
                    self._client.runs.cancel(self._thread.thread_id, self._run_id)


class AsyncRemoteEvents(_RemoteEvents):
    async def __aenter__(self) -> Self:
        self._check_open()
        async with AsyncExitStack() as on_failure:
            await on_failure.enter_async_context(self._thread)
            self._run_id = (await self._thread.run.start(**self._start))["run_id"]
            on_failure.pop_all()
        return self

    async def __aexit__(self, *failure: Any) -> None:
        if self._closes_now():
            await self._thread.__aexit__(*failure)

    async def output(self) -> Any:
        return await self._thread.output

    async def interrupted(self) -> bool:
        return self._thread.interrupted

    async def interrupts(self) -> list[Any]:
        return list(self._thread.interrupts)

    @cached_property
    def _events(self) -> AsyncIterator[Any]:
        return aiter(self._thread.events)

    def __aiter__(self) -> AsyncIterator[Any]:
        return self._events

    async def abort(self) -> None:
        if self._closes_now():
            with suppress(Exception):
                async with AsyncExitStack() as at_last:
                    at_last.push_async_callback(self._thread.close)
                    if self._run_id is not None:
                        await self._client.runs.cancel(self._thread.thread_id, self._run_id)
