"""One projection of a run. Nothing runs ahead of its reader, who advances the run when no item is waiting."""

from __future__ import annotations

import asyncio
import itertools
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import Generic, TypeVar

T = TypeVar("T")


class StreamChannel(Generic[T]):
    """Has one reader, who gets what is pushed after `iter()`. With a `name`, each item is also an event of the run."""

    # langgraph-prebuilt and langchain use these three, and `_bind`.
    _closed = False
    _request_more: Callable[[], bool] | None = None  # advances the run, and says whether it could
    _arequest_more: Callable[[], Awaitable[bool]] | None = None

    _loop_word: str | None = None  # how it has to be read, once it is in a run
    _unread: deque[T] | None = None  # until there is a reader
    _error: BaseException | None = None

    def __init__(self, name: str | None = None, *, maxlen: int | None = None) -> None:
        if maxlen is not None and maxlen <= 0:  # as in LangGraph, it limits nothing: the reader sets the pace
            raise ValueError("maxlen must be greater than 0")
        self.name = name
        self._listeners: list[Callable[[T], None]] = []

    def __iter__(self) -> Iterator[T]:
        unread = self._admit_reader("for")

        def read() -> Iterator[T]:
            while unread or not self._closed and self._request_more and (self._request_more() or unread):
                if unread:
                    yield unread.popleft()
            self._raise_failure()

        return read()

    def __aiter__(self) -> AsyncIterator[T]:
        unread = self._admit_reader("async for")

        async def read() -> AsyncIterator[T]:
            while unread or not self._closed and self._arequest_more and (await self._arequest_more() or unread):
                if unread:
                    yield unread.popleft()
            self._raise_failure()

        return read()

    def tee(self, n: int = 2) -> tuple[Iterator[T], ...]:
        if n < 1:
            raise ValueError(f"tee() makes one reader or more, not {n}")
        return itertools.tee(self, n)

    def atee(self, n: int = 2) -> tuple[AsyncIterator[T], ...]:
        if n < 1:
            raise ValueError(f"atee() makes one reader or more, not {n}")
        source, turn = aiter(self), asyncio.Lock()
        queues: list[deque[T]] = [deque() for _ in range(n)]

        async def fill(unread: deque[T]) -> bool:
            async with turn:
                if not unread:
                    async for item in source:
                        for each in queues:
                            each.append(item)
                        break
            return bool(unread)

        async def read(unread: deque[T]) -> AsyncIterator[T]:
            while unread or await fill(unread):
                yield unread.popleft()
            self._raise_failure()

        return tuple(map(read, queues))

    def push(self, item: T) -> None:
        receivers = self._listeners
        if self._unread is not None:
            if self._closed:
                raise RuntimeError("Cannot push to a StreamChannel that is closed")
            receivers = [self._unread.append, *receivers]
        for receive in receivers:
            receive(item)

    def fail(self, err: BaseException) -> None:
        """The reader gets `err` after the items that are waiting."""
        self._closed, self._error = True, err

    def close(self) -> None:
        self._closed = True

    def _bind(self, *, is_async: bool) -> None:
        if self._loop_word:
            raise RuntimeError("This StreamChannel belongs to another run. Make it in the transformer's __init__.")
        self._loop_word = "async for" if is_async else "for"

    def _admit_reader(self, loop_word: str) -> deque[T]:
        if loop_word != self._loop_word:
            raise TypeError(
                f"Read this run's projections with `{self._loop_word}`"
                if self._loop_word
                else "This StreamChannel is in no run. Return it from a transformer's init()."
            )
        if self._unread is not None:
            raise RuntimeError("This StreamChannel already has a subscriber. Use tee() for several.")
        self._unread = deque()
        return self._unread

    def _raise_failure(self) -> None:
        if self._error is not None:
            raise self._error
