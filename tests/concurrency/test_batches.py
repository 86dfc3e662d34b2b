"""`batch` and its kin with several inputs: their threads and tasks, their limits, and what a failure does."""

import asyncio
import threading

from tests.concurrency.kit import (
    ENGINES,
    PATIENCE,
    POOL,
    UNDER_GEVENT,
    Crowd,
    aoutcome,
    as_coroutine,
    chain,
    gives,
    linger,
    outcome,
    wait,
    ways,
)
from tests.support.graphs import fail, thread

BATCHES = ways("batch", "batch_as_completed")
ASYNC_BATCHES = ways("abatch", "abatch_as_completed")


def start(way, node, count, limit=None, **options):
    """A batch of `count` runs of one node, which finds its run's number with `number(state)`."""
    inputs = [{"log": [n]} for n in range(count)]
    configs = [{**thread(str(n)), "max_concurrency": limit} for n in range(count)]
    return getattr(way.compile(chain(node=node)), way.method)(inputs, configs, **options)


def number(state):
    return state["log"][0]


async def astart(way, *arguments, **options):
    started = start(way, *arguments, **options)
    return await started if way.method == "abatch" else [pair async for pair in started]


def finish(way, *arguments, **options):
    """The results, in the order of the inputs."""
    is_async = way.method.startswith("a")
    found = asyncio.run(astart(way, *arguments, **options)) if is_async else list(start(way, *arguments, **options))
    return [result for _, result in sorted(found)] if "as_completed" in way.method else found


@gives({"runs": 3, "on the caller": False, "daemons": False, "alive": False}, way=BATCHES)
def test_inputs_run_on_threads_that_end_with_the_batch(way):
    threads = []
    finish(way, lambda state: threads.append(threading.current_thread()), 3)
    return {
        "runs": len(threads),
        "on the caller": threading.current_thread() in threads,
        "daemons": any(each.daemon for each in threads),
        "alive": any(each.is_alive() for each in threads),
    }


@gives(0, way=BATCHES, limit=[None, 1, 3], engines=[*ENGINES, *UNDER_GEVENT])
def test_as_many_inputs_overlap_as_max_concurrency_or_a_default_pool_allows(way, limit):
    crowd = Crowd(limit or POOL)
    finish(way, crowd.plain, crowd.size + 2, limit)
    return crowd.most - crowd.size


@gives(0, way=ASYNC_BATCHES, limit=[None, 3])
def test_all_async_inputs_overlap_unless_max_concurrency_limits_them(way, limit):
    crowd = Crowd(limit or 34)
    finish(way, crowd.coroutine, 6 if limit else 34, limit)
    return crowd.most - crowd.size


@gives(["dict", "ConnectionError", "dict"], way=[*BATCHES, *ASYNC_BATCHES])
def test_with_return_exceptions_a_failure_takes_its_inputs_place(way):
    results = finish(way, lambda state: fail(state) if number(state) == 1 else None, 3, return_exceptions=True)
    return [type(result).__name__ for result in results]


@gives(["slow ended", "ConnectionError"], way=BATCHES)
def test_a_failed_batch_waits_for_the_inputs_that_are_running(way):
    events, both = [], threading.Barrier(2)

    def node(state):
        wait(both)
        linger() if number(state) else fail(state)
        events.append("slow ended")

    events.append(outcome(finish, way, node, 2))
    return events


@gives(("ConnectionError", True), way=BATCHES)
def test_a_failed_batch_drops_the_inputs_that_wait_their_turn(way):
    started = []

    def node(state):
        started.append(state)
        linger() if number(state) else fail(state)

    return outcome(finish, way, node, 100, 1), len(started) < 100


@gives("KeyError", way=ways("batch"))
def test_batch_raises_the_error_of_its_first_input_that_fails_not_the_earliest(way):
    has_failed = threading.Event()

    def node(state):
        if number(state):
            has_failed.set()
            fail(state)
        wait(has_failed)
        linger()
        raise KeyError

    return outcome(finish, way, node, 2)


@gives([2, 1, 0], way=ways("batch_as_completed"))
def test_each_result_is_delivered_while_the_others_run(way):
    may_end, order = [threading.Event() for _ in range(3)], []
    may_end[2].set()
    for at, _ in start(way, lambda state: wait(may_end[number(state)]), 3):
        order.append(at)
        may_end[at - 1].set()
    return order


@gives((True, True), way=ways("batch_as_completed"))
def test_closing_the_results_waits_for_the_running_inputs_and_drops_the_others(way):
    started, ended = [], []

    def node(state):
        started.append(state)
        linger()
        ended.append(state)

    results = start(way, node, 100, 2)
    next(results)
    results.close()
    return len(ended) == len(started), len(started) < 100


@gives(["ConnectionError", "the other went on"], way=ASYNC_BATCHES)
def test_a_failed_async_batch_raises_at_once_and_leaves_its_other_inputs_running(way):
    async def main():
        events, has_raised = [], asyncio.Event()

        async def node(state):
            await asyncio.wait_for(has_raised.wait(), PATIENCE) if number(state) else fail(state)
            events.append("the other went on")

        events.append(await aoutcome(astart(way, node, 2)))
        has_raised.set()
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()}, return_exceptions=True)
        return events

    return asyncio.run(main())


@gives(("CancelledError", [0, 1]), way=ways("abatch"))
def test_cancelling_abatch_cancels_every_input(way):
    async def main():
        cancelled, everyone = [], asyncio.Barrier(3)

        async def node(state):
            try:
                await everyone.wait()
                await asyncio.sleep(PATIENCE)
            except asyncio.CancelledError:
                cancelled.append(number(state))
                raise

        batch = asyncio.create_task(astart(way, node, 2))
        await everyone.wait()
        batch.cancel()
        found = await aoutcome(batch)
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()}, return_exceptions=True)
        return found, sorted(cancelled)

    return asyncio.run(main())


@gives(3, way=ASYNC_BATCHES)
def test_each_input_of_an_async_batch_has_tasks_of_its_own(way):
    tasks = set()
    finish(way, as_coroutine(lambda state: tasks.add(asyncio.current_task())), 3)
    return len(tasks)
