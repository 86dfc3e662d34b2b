"""functional: an async entrypoint that awaits 10 tasks in turn and then 40 at once, with no saver."""

import asyncio

from langgraph.func import entrypoint, task

loop = asyncio.new_event_loop()


@task
async def refine(n):
    return n * 3 % 101


@task
async def score(n, weight):
    return n * weight


@entrypoint()
async def review(n):
    for _ in range(10):
        n = await refine(n)
    return sum(await asyncio.gather(*(score(n, weight) for weight in range(40))))


def run():
    return loop.run_until_complete(review.ainvoke(7))
