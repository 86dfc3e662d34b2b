"""A projection: a queue with one reader, which advances the run whenever it finds the queue empty."""

from __future__ import annotations

from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from itertools import tee
from typing import Generic, NoReturn, TypeVar

from graphgen_runtime.engine.unsupported import UnsupportedError

T = TypeVar("T")


class StreamChannel(Generic[T]):
    """Items pushed before anyone iterates are not kept. Those of a named channel are also events of the run."""

    # langgraph-prebuilt and langchain use the private names.
    def __init__(self, name: str | None = None, *, maxlen: int | None = None) -> None:
        if maxlen is not None and maxlen <= 0:  # as in LangGraph, it limits nothing: the reader sets the pace
            raise ValueError("maxlen must be greater than 0")
        self.name = name
        self._items: deque[T] = deque()
        self._subscribed = self._closed = False
        self._error: BaseException | None = None
        self._is_async: bool | None = None
        self._request_more: Callable[[], bool] | None = None
        self._arequest_more: Callable[[], Awaitable[bool]] | None = None
        self._listeners: list[Callable[[T], None]] = []

    def _bind(self, *, is_async: bool) -> None:
        if self._is_async is not None:
            raise RuntimeError("This StreamChannel belongs to another run. Make it in the transformer's __init__.")
        self._is_async = is_async

    def push(self, item: T) -> None:
        if self._subscribed:
            if self._closed:
                raise RuntimeError("Cannot push to a StreamChannel that is closed")
            self._items.append(item)
        for listener in self._listeners:
            listener(item)

    def close(self) -> None:
        self._closed = True

    def fail(self, err: BaseException) -> None:
        self._error = err
        self._closed = True

    def _subscribe(self, is_async: bool) -> None:
        if self._is_async is None:
            raise TypeError("This StreamChannel is in no run. Return it from a transformer's init().")
        if self._is_async != is_async:
            raise TypeError(f"Read this run's projections with {'`async for`' if self._is_async else '`for`'}")
        if self._subscribed:
            raise RuntimeError("This StreamChannel already has a subscriber. Use tee() for several.")
        self._subscribed = True

    def __iter__(self) -> Iterator[T]:
        self._subscribe(is_async=False)
        return self._pull()

    def _pull(self) -> Iterator[T]:
        more = True
        while more:
            more = bool(self._items) or not self._closed and bool(self._request_more and self._request_more())
            while self._items:
                yield self._items.popleft()
        if self._error is not None:
            raise self._error

    def __aiter__(self) -> AsyncIterator[T]:
        self._subscribe(is_async=True)
        return self._apull()

    async def _apull(self) -> AsyncIterator[T]:
        more = True
        while more:
            more = bool(self._items) or not self._closed and bool(self._arequest_more and await self._arequest_more())
            while self._items:
                yield self._items.popleft()
        if self._error is not None:
            raise self._error

    def tee(self, n: int = 2) -> tuple[Iterator[T], ...]:
        return tee(self, n)

    def atee(self, n: int = 2) -> NoReturn:
        raise UnsupportedError("StreamChannel.atee", "Read the channel once, and pass each item on.")
