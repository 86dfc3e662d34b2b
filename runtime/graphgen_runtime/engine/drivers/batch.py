"""`batch` and its forms: many inputs through one graph at the same time, as LangChain's `Runnable` runs them."""

from __future__ import annotations

from collections import deque
from collections.abc import AsyncIterator, Coroutine, Generator, Iterator, Sequence
from contextlib import closing
from contextvars import copy_context
from typing import Any

from graphgen_runtime.engine.drivers.pool import Workers

Ended = tuple[int, Any, bool]  # an input's position, its result or exception, and whether that is to be raised


class Batch:
    def __init__(self, graph: Any, inputs: Sequence[Any], config: Any, keeps_errors: bool, options: Any) -> None:
        self.graph, self.inputs, self.keeps_errors, self.options = graph, inputs, keeps_errors, options
        self.configs = _configs(config, len(inputs)) if inputs else []
        self.width = (self.configs[0] or {}).get("max_concurrency") if inputs else None

    def in_order(self) -> list[Any]:
        """The first input that fails, by position, ends the batch once those before it have their results."""
        results: list[Any] = []
        early: dict[int, Ended] = {}
        with closing(self._ended()) as endings:
            for ended in endings:
                early[ended[0]] = ended
                while len(results) in early:
                    results.append(_result(early.pop(len(results))))
        return results

    def as_completed(self) -> Iterator[tuple[int, Any]]:
        with closing(self._ended()) as endings:
            yield from ((ended[0], _result(ended)) for ended in endings)

    def _invoke(self, index: int) -> Ended:
        try:
            return index, self.graph.invoke(self.inputs[index], self.configs[index], **self.options), False
        except Exception as error:
            return index, error, not self.keeps_errors

    def _ended(self) -> Generator[Ended, None, None]:
        if len(self.inputs) < 2:
            yield from map(self._invoke, range(len(self.inputs)))
            return
        outer, endings, workers = copy_context(), deque[Ended](), Workers(self.width)

        def work(index: int) -> None:
            endings.append(outer.copy().run(self._invoke, index))
            workers.wake()

        try:
            workers.start(range(len(self.inputs)), work)
            while not workers.are_done() or endings:
                if not workers.are_done():
                    workers.wait()
                while endings:
                    yield endings.popleft()
        finally:
            workers.drop_queued()
            workers.close()

    async def in_order_async(self) -> list[Any]:
        """The first failure is raised at once, and the other inputs go on."""
        import asyncio

        return [result for _, result in await asyncio.gather(*self._coroutines())]

    async def as_completed_async(self) -> AsyncIterator[tuple[int, Any]]:
        import asyncio

        for job in asyncio.as_completed([asyncio.ensure_future(each) for each in self._coroutines()]):
            yield await job

    def _coroutines(self) -> list[Coroutine[Any, Any, tuple[int, Any]]]:
        import asyncio

        slots = asyncio.Semaphore(self.width or len(self.inputs))

        async def ainvoke(index: int) -> tuple[int, Any]:
            async with slots:
                try:
                    return index, await self.graph.ainvoke(self.inputs[index], self.configs[index], **self.options)
                except Exception as error:
                    return index, _result((index, error, not self.keeps_errors))

        return [ainvoke(index) for index in range(len(self.inputs))]


def _configs(config: Any, count: int) -> list[Any]:
    if isinstance(config, Sequence):
        if len(config) != count:
            raise ValueError(f"config must be a list of the same length as inputs: got {len(config)} for {count}")
        return list(config)
    # A run id names one run, so only the first input takes it.
    others = config and {key: value for key, value in config.items() if key != "run_id"}
    return [config, *[others] * (count - 1)]


def _result(ended: Ended) -> Any:
    if ended[2]:
        raise ended[1]
    return ended[1]
