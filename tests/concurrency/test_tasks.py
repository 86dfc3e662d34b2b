"""Under the async calls: each node's asyncio task, the loop's turns, cancellation and deadlines."""

import asyncio
import functools
import threading
import time
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from types import MethodType
from unittest import mock

from langgraph.types import RetryPolicy

from tests.concurrency.kit import (
    ASYNC,
    AT_THE_ROOT,
    IN_CALLERS_TASK,
    MOMENT,
    PATIENCE,
    Crowd,
    aoutcome,
    as_coroutine,
    chain,
    fan,
    gives,
    sends,
    wait,
    ways,
)
from tests.support.graphs import fail, say, thread

KINDS = {"plain": lambda function: function, "async": as_coroutine}


@gives({"tasks": 6, "the caller's": False, "unfinished": 0}, way=ASYNC)
def test_each_async_node_attempt_and_handler_has_a_task_of_its_own(way):
    tasks = []

    async def note(state):
        tasks.append(asyncio.current_task())

    async def flaky(state):
        await note(state)
        fail(state)

    async def main():
        options = {"retry_policy": RetryPolicy(0, max_attempts=2, jitter=False), "error_handler": note}
        builder = chain(first=note, left=note, last=(flaky, options)).add_node("right", note).add_edge("first", "right")
        # LangGraph raises an error that was handled if the stream is live, which is not the subject here.
        await aoutcome(way.arun(way.compile(builder)))
        unfinished = sum(not task.done() for task in tasks)
        return {"tasks": len(set(tasks)), "the caller's": asyncio.current_task() in tasks, "unfinished": unfinished}

    return asyncio.run(main())


@gives(["a", "a ended", "b", "b ended"], way=ASYNC)
def test_a_nodes_task_has_ended_before_the_next_node_starts(way):
    events = []

    def session(name):
        async def node(state):
            events.append(name)
            asyncio.current_task().add_done_callback(lambda task: events.append(f"{name} ended"))

        return node

    way.run(way.compile(chain(a=session("a"), b=session("b"))))
    return events


@gives(["a", "turn", "b", "turn", "c", "turn"], way=ASYNC)
def test_the_loop_gets_a_turn_between_nodes_that_never_suspend(way):
    events = []

    def blocking(name):
        async def node(state):
            events.append(name)
            asyncio.get_running_loop().call_soon(events.append, "turn")

        return node

    way.run(way.compile(chain(**{name: blocking(name) for name in "abc"})))
    return events


@gives("returned", way=ASYNC, role=["node", "router", "handler"])
def test_the_loop_runs_on_while_a_plain_function_blocks(way, role):
    async def main():
        loop, turned = asyncio.get_running_loop(), threading.Event()

        def block(state):
            loop.call_soon_threadsafe(turned.set)
            wait(turned)
            return [] if role == "router" else None

        builder = {
            "node": lambda: chain(a=block),
            "router": lambda: chain(a=as_coroutine(say("a"))).add_conditional_edges("a", block),
            "handler": lambda: chain(a=(as_coroutine(fail), {"error_handler": block})),
        }[role]()
        found = await aoutcome(way.arun(way.compile(builder)))
        assert turned.is_set()
        return "returned" if (role, way.method, found) == ("handler", "alive", "ConnectionError") else found

    return asyncio.run(main())


@gives(True, way=ASYNC)
def test_plain_nodes_run_on_the_loops_default_executor(way):
    names = []

    def note(state):
        names.append(threading.current_thread().name)

    async def main():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(thread_name_prefix="mine"))
        await way.arun(way.compile(chain(a=note, b=note).add_node("c", note).add_edge("a", "c")))

    asyncio.run(main())
    return [name[:4] for name in names] == ["mine"] * 3


@gives(3, way=ASYNC, patched=["loop", "class"])
def test_plain_nodes_go_through_a_wrapper_of_run_in_executor(way, patched):
    marks, found = threading.local(), []
    stock = asyncio.BaseEventLoop.run_in_executor

    @functools.wraps(stock)
    def wrapper(loop, executor, function, *arguments):
        def marked():
            marks.is_wrapped = True
            try:
                return function(*arguments)
            finally:
                marks.is_wrapped = False

        return stock(loop, executor, marked)

    def note(state):
        found.append(getattr(marks, "is_wrapped", False))

    async def main():
        loop = asyncio.get_running_loop()
        owner, method = (loop, MethodType(wrapper, loop)) if patched == "loop" else (asyncio.BaseEventLoop, wrapper)
        with mock.patch.object(owner, "run_in_executor", method):
            await way.arun(way.compile(chain(a=note, b=note, c=note)))

    asyncio.run(main())
    return sum(found)


@gives(["CancelledError", "first"], way=ASYNC)
def test_a_cancelled_run_never_starts_a_plain_node_that_waits_for_a_thread(way):
    events, has_stopped = [], threading.Event()
    pool = ThreadPoolExecutor(1)

    def first(state):
        pool.submit(wait, has_stopped)
        events.append("first")

    async def main():
        asyncio.get_running_loop().set_default_executor(pool)
        run = asyncio.create_task(way.arun(way.compile(chain(a=first, b=lambda state: events.append("second")))))
        while not (events and pool._work_queue.qsize()):
            await asyncio.sleep(MOMENT)
        run.cancel()
        events.insert(0, await aoutcome(run))
        has_stopped.set()

    asyncio.run(main())
    return events


@gives("NodeCancelledError", way=ASYNC)
def test_a_plain_node_that_meets_a_cancelled_future_has_failed(way):
    def node(state):
        raise CancelledError

    return asyncio.run(aoutcome(way.arun(way.compile(chain(a=say("a"), b=node)))))


@gives(0, way=ASYNC, limit=[None, 1, 3])
def test_all_async_tasks_overlap_unless_max_concurrency_limits_them(way, limit):
    crowd = Crowd(limit or 40)
    way.run(way.compile(sends(crowd.coroutine, 6 if limit else 40)), max_concurrency=limit)
    return crowd.most - crowd.size


@gives(["a"], way=IN_CALLERS_TASK, stop=["timeout", "cancel"], first=KINDS, second=KINDS)
def test_a_run_that_is_stopped_during_a_node_starts_no_other(way, stop, first, second):
    ran = []

    async def main():
        loop, caller = asyncio.get_running_loop(), asyncio.current_task()

        async def cancel():
            caller.cancel()

        def a(state):
            ran.append("a")
            if first == "async":
                deadline.reschedule(0) if stop == "timeout" else loop.create_task(cancel())
            elif stop == "timeout":
                asyncio.run_coroutine_threadsafe(as_coroutine(deadline.reschedule)(0), loop).result()
            else:
                asyncio.run_coroutine_threadsafe(cancel(), loop).result()

        graph = way.compile(chain(a=KINDS[first](a), b=KINDS[second](lambda state: ran.append("b"))))
        deadline = asyncio.timeout(None)

        async def run():
            async with deadline:
                await way.arun(graph)

        assert await aoutcome(run()) == {"timeout": "TimeoutError", "cancel": "CancelledError"}[stop]

    asyncio.run(main())  # which waits for the plain nodes
    return ran


@gives(("TimeoutError", False), way=ASYNC, kind=KINDS)
def test_wait_for_stops_a_run_whose_nodes_only_block(way, kind):
    ran, has_stopped = [], threading.Event()

    def step(name):
        def node(state):
            ran.append(name)
            wait(has_stopped) if kind == "plain" else time.sleep(MOMENT)  # past the deadline

        return KINDS[kind](node)

    async def main():
        graph = way.compile(chain(**{name: step(name) for name in ("quote", "reserve", "charge")}))
        found = await aoutcome(asyncio.wait_for(way.arun(graph), MOMENT / 2))
        has_stopped.set()
        return found

    return asyncio.run(main()), "charge" in ran


class Sleeper:
    """An async node that sleeps until it is cancelled, and then takes a few turns of the loop to clean up."""

    def __init__(self):
        self.has_started, self.events = asyncio.Event(), []

    async def node(self, state):
        self.has_started.set()
        try:
            await asyncio.sleep(PATIENCE)
        except asyncio.CancelledError:
            for _ in range(3):
                with suppress(asyncio.CancelledError):  # LangGraph may cancel it twice
                    await asyncio.sleep(0)
            self.events.append("cleaned up")
            raise

    async def fail_beside(self, state):
        await self.has_started.wait()
        fail(state)


@gives({"outcome": "CancelledError", "cleaned up": True, "tasks left": 0}, way=ASYNC, width=[1, 3])
def test_a_cancelled_run_cancels_its_async_nodes_and_waits_for_them(way, width):
    async def main():
        sleeper = Sleeper()
        run = asyncio.create_task(way.arun(way.compile(sends(sleeper.node, width))))
        await sleeper.has_started.wait()
        await asyncio.sleep(MOMENT)
        run.cancel()
        found = await aoutcome(run)
        left = len(asyncio.all_tasks()) - 1
        return {"outcome": found, "cleaned up": sleeper.events == ["cleaned up"] * width, "tasks left": left}

    return asyncio.run(main())


@gives(["cleaned up", "ConnectionError"], way=ASYNC)
def test_a_failure_cancels_the_async_nodes_beside_it_and_waits_for_them(way):
    async def main():
        sleeper = Sleeper()
        found = await aoutcome(way.arun(way.compile(fan(slow=sleeper.node, bad=sleeper.fail_beside))))
        return [*sleeper.events, found]

    return asyncio.run(main())


@gives(["cleaned up", "TimeoutError"], way=ASYNC)
def test_a_step_timeout_cancels_an_async_node(way):
    async def main():
        sleeper = Sleeper()
        graph = way.compile(chain(slow=sleeper.node), step_timeout=MOMENT)
        # On a busy machine, the step before the node can be the one that is late.
        while not sleeper.has_started.is_set():
            found = await aoutcome(way.arun(graph))
        return [*sleeper.events, found]

    return asyncio.run(main())


@gives(["stopped", "slow ended"], way=ASYNC, stop=["failure", "cancel", "step_timeout"])
def test_a_run_that_stops_does_not_wait_for_a_plain_node_and_drops_its_result(way, stop):
    events, has_stopped = [], threading.Event()

    async def main():
        loop, has_started = asyncio.get_running_loop(), asyncio.Event()

        def slow(state):
            loop.call_soon_threadsafe(has_started.set)
            wait(has_stopped)
            events.append("slow ended")
            return {"log": ["slow"]}

        async def beside(state):
            await has_started.wait()
            if stop == "failure":
                fail(state)
            if stop == "cancel":
                run.cancel()

        builder = fan(slow=slow, beside=beside).add_conditional_edges("slow", lambda state: events.append("router"))
        graph = way.compile(builder, step_timeout=5 * MOMENT if stop == "step_timeout" else None)
        while not has_started.is_set():
            run = asyncio.create_task(way.arun(graph))
            found = await aoutcome(run)
        assert found == {"failure": "ConnectionError", "cancel": "CancelledError", "step_timeout": "TimeoutError"}[stop]
        events.append("stopped")
        has_stopped.set()
        await loop.shutdown_default_executor()
        return graph

    graph = asyncio.run(main())
    assert not graph.checkpointer or graph.get_state(thread()).values == {"log": []}
    return events


@gives(True, way=ASYNC)
def test_a_failure_drops_the_async_tasks_that_wait_their_turn(way):
    started = []

    async def node(n):
        started.append(n)
        await asyncio.sleep(PATIENCE) if n else fail(n)

    found = asyncio.run(aoutcome(way.arun(way.compile(sends(node, 6)), max_concurrency=1)))
    assert found == "ConnectionError"
    return started in ([0], [0, 1])


@gives({"cleaned up": True, "dropped": True}, way=ways("astream", "alive", around=AT_THE_ROOT))
def test_closing_an_async_stream_cancels_its_running_and_waiting_tasks(way):
    async def main():
        sleeper, started = Sleeper(), []

        async def node(n):
            started.append(n)
            await (sleeper.node(n) if n else sleeper.has_started.wait())

        stream = way.start(way.compile(sends(node, 6)), max_concurrency=2)
        await anext(stream)
        await stream.aclose()
        return {"cleaned up": len(sleeper.events) == len(started) - 1, "dropped": len(started) <= 3}

    return asyncio.run(main())
