"""`batch` and its forms: many inputs through one graph at the same time."""

from __future__ import annotations

from collections import deque
from collections.abc import AsyncIterator, Iterator, Sequence
from contextvars import copy_context
from typing import Any

from graphgen_runtime.engine.drivers.threads import Batch


def _configs(config: Any, count: int) -> list[Any]:
    if isinstance(config, Sequence):
        if len(config) != count:
            raise ValueError(f"config must be a list of the same length as inputs: got {len(config)} for {count}")
        return list(config)
    # A run id names one run, so only the first input takes it.
    others = config and {key: value for key, value in config.items() if key != "run_id"}
    return [config, *[others] * (count - 1)][:count]


def _limit(configs: list[Any]) -> int | None:
    return (configs[0] or {}).get("max_concurrency") if configs else None


def as_completed(
    graph: Any, inputs: Sequence[Any], config: Any, options: dict[str, Any]
) -> Iterator[tuple[int, Any, bool]]:
    """Each input's position, its result or exception, and whether it failed."""
    configs, outer = _configs(config, len(inputs)), copy_context()
    ended: deque[tuple[int, Any, bool]] = deque()

    def work(index: int) -> None:
        try:
            ended.append((index, outer.copy().run(graph.invoke, inputs[index], configs[index], **options), False))
        except Exception as error:
            ended.append((index, error, True))
        batch.wake()

    with Batch(range(len(inputs)), work, _limit(configs)) as batch:
        if inputs:
            batch.start(caller_works=len(inputs) == 1)
        while not batch.is_finished() or ended:
            if ended:
                yield ended.popleft()
            else:
                batch.wait(None)


async def as_completed_async(
    graph: Any, inputs: Sequence[Any], config: Any, options: dict[str, Any]
) -> AsyncIterator[tuple[int, Any, bool]]:
    import asyncio

    configs = _configs(config, len(inputs))
    slots = asyncio.Semaphore(_limit(configs) or len(inputs))

    async def work(index: int) -> tuple[int, Any, bool]:
        async with slots:
            try:
                return index, await graph.ainvoke(inputs[index], configs[index], **options), False
            except Exception as error:
                return index, error, True

    jobs = [asyncio.ensure_future(work(index)) for index in range(len(inputs))]
    try:
        for job in asyncio.as_completed(jobs):
            yield await job
    finally:
        for job in jobs:
            job.cancel()


def each(ended: tuple[int, Any, bool], return_exceptions: bool) -> tuple[int, Any]:
    index, result, failed = ended
    if failed and not return_exceptions:
        raise result
    return index, result


def in_order(ended: Sequence[tuple[int, Any, bool]], return_exceptions: bool) -> list[Any]:
    return [each(one, return_exceptions)[1] for one in sorted(ended, key=lambda one: one[0])]
