"""What each way of running a graph must keep, whichever fast path it takes."""

import asyncio
import threading
import time
from contextvars import ContextVar
from typing import TypedDict

import pytest

from graphgen import (
    END,
    START,
    Command,
    GraphDrained,
    GraphRecursionError,
    InvalidUpdateError,
    RetryPolicy,
    RunControl,
    Send,
    get_config,
    interrupt,
)
from tests.support.graphs import chain, fail, fan, say

mark = ContextVar("mark", default="unset")


def as_async(node):
    async def call(state):
        await asyncio.sleep(0)
        return node(state)

    return call


def endless(node):
    return chain(again=node).add_edge("again", "again").compile()


def test_parallel_nodes_overlap_and_their_writes_apply_by_name(finish):
    all_started = threading.Barrier(3, timeout=10)

    def waiter(word):
        return lambda state: (all_started.wait(), {"log": [word]})[1]

    assert finish(fan(c=waiter("c"), a=waiter("a"), b=waiter("b")).compile(), {"log": []}) == {"log": ["a", "b", "c"]}


def test_sends_apply_after_nodes_and_in_their_own_order(finish):
    builder = fan(z=say("z")).add_node("echo", lambda word: {"log": [word]})
    builder.add_conditional_edges(START, lambda state: [Send("echo", word) for word in "cab"])
    assert finish(builder.compile(), {"log": []}) == {"log": ["z", "c", "a", "b"]}


def test_two_writes_to_a_plain_key_conflict_even_if_equal(finish):
    graph = fan(state=TypedDict("State", {"n": int}), a=lambda state: {"n": 1}, b=lambda state: {"n": 1}).compile()
    with pytest.raises(InvalidUpdateError, match="At key 'n'"):
        finish(graph, {"n": 0})


def test_each_task_has_its_own_context_and_config(finish):
    def node(state):
        seen = mark.get()
        mark.set("set by a node")
        metadata = get_config()["metadata"]
        return {"log": [(metadata["langgraph_node"], metadata["langgraph_step"], seen)]}

    token = mark.set("the caller's")
    log = finish(chain(a=node, b=node, c=node).compile(), {"log": []})["log"]
    assert log == [(name, step, "the caller's") for step, name in enumerate("abc", 1)]
    assert mark.get() == "the caller's"
    mark.reset(token)


def test_nodes_see_the_keys_in_the_order_of_their_declaration(finish):
    class State(TypedDict):
        first: int
        second: int
        order: list

    graph = chain(state=State, a=lambda state: {"first": 1}, b=lambda state: {"order": list(state)}).compile()
    result = finish(graph, {"second": 2, "unknown": 3})
    assert list(result.items()) == [("first", 1), ("second", 2), ("order", ["first", "second"])]


def test_a_goto_that_no_edge_declares_leaves_a_straight_line(finish):
    graph = chain(a=say("a"), b=lambda state: Command(goto="aside"), c=say("c")).add_node("aside", say("aside"))
    assert finish(graph.compile(), {"log": []}) == {"log": ["a", "aside", "c"]}


def test_a_failure_in_the_middle_of_a_run_is_retried_and_then_handled(finish):
    attempts = []
    options = {
        "retry_policy": RetryPolicy(max_attempts=3, initial_interval=0, jitter=False),
        "error_handler": lambda state: Command(update={"log": ["handled"]}, goto="c"),
    }
    graph = chain(a=say("a"), b=(lambda state: fail(attempts.append(1)), options), c=say("c")).compile()
    assert finish(graph, {"log": []}) == {"log": ["a", "handled", "c"]}
    assert len(attempts) == 3


def test_a_run_of_k_steps_needs_a_limit_of_k_plus_one(finish):
    graph = chain(a=say("a"), b=say("b"), c=say("c")).compile()
    assert finish(graph, {"log": []}, {"recursion_limit": 4}) == {"log": ["a", "b", "c"]}
    with pytest.raises(GraphRecursionError):
        finish(graph, {"log": []}, {"recursion_limit": 3})


def test_interrupt_stops_a_run_that_has_no_saver(finish):
    result = finish(chain(a=say("a"), b=lambda state: interrupt("go on?"), c=say("c")).compile(), {"log": []})
    assert (result["log"], [pause.value for pause in result["__interrupt__"]]) == (["a"], ["go on?"])


def test_a_bad_result_is_an_error(finish):
    with pytest.raises(InvalidUpdateError, match="Expected dict, got 7"):
        finish(chain(a=say("a"), b=lambda state: 7).compile(), {"log": []})


def test_max_concurrency_limits_a_step(finish):
    running, peaks = [], []

    def node(state):
        running.append(1)
        time.sleep(0.005)
        peaks.append(len(running))
        running.pop()

    finish(fan(**dict.fromkeys("abcdef", node)).compile(), {"log": []}, {"max_concurrency": 2})
    assert len(peaks) == 6 and max(peaks) <= 2


def test_under_ainvoke_plain_nodes_leave_the_loop_and_coroutines_stay_on_it():
    def where(state):
        return {"log": [threading.current_thread() is threading.main_thread()]}

    graph = chain(a=where, b=where, c=as_async(where), d=where).compile()
    assert asyncio.run(graph.ainvoke({"log": []})) == {"log": [False, False, True, False]}


def test_under_ainvoke_a_stop_iteration_from_a_plain_node_is_an_error_and_no_hang():
    with pytest.raises(RuntimeError, match="StopIteration"):
        asyncio.run(chain(a=say("a"), b=lambda state: next(iter(()))).compile().ainvoke({"log": []}))


def test_cancelling_ainvoke_makes_the_running_plain_node_the_last():
    entered, cancelled, ran = threading.Event(), threading.Event(), []

    async def scenario():
        graph = chain(a=lambda state: (entered.set(), cancelled.wait(10), None)[2], b=ran.append).compile()
        job = asyncio.ensure_future(graph.ainvoke({"log": []}))
        await asyncio.to_thread(entered.wait, 10)
        job.cancel()
        await asyncio.wait([job])
        cancelled.set()
        return job.cancelled()

    assert asyncio.run(scenario()) and not ran


def test_a_run_whose_coroutines_never_suspend_can_be_cancelled():
    async def spin(state):
        return None

    async def scenario():
        job = asyncio.ensure_future(endless(spin).ainvoke({"log": []}))
        await asyncio.sleep(0)
        job.cancel()
        await asyncio.wait([job])
        return job.cancelled()

    assert asyncio.run(scenario())


@pytest.mark.parametrize("is_async", [False, True])
def test_a_drain_stops_the_run_after_the_step_that_asked_for_it(is_async):
    control, ran = RunControl(), []
    graph = chain(a=say("a"), b=lambda state: control.request_drain("deploy"), c=ran.append).compile()
    with pytest.raises(GraphDrained, match="deploy"):
        if is_async:
            asyncio.run(graph.ainvoke({"log": []}, control=control))
        else:
            graph.invoke({"log": []}, control=control)
    assert not ran


def test_a_failed_coroutine_cancels_its_siblings():
    ended = []

    async def slow(state):
        try:
            await asyncio.sleep(30)
        finally:
            ended.append("slow")

    with pytest.raises(ConnectionError):
        asyncio.run(fan(slow=slow, broken=as_async(fail)).compile().ainvoke({"log": []}))
    assert ended == ["slow"]


def test_parallel_coroutines_go_through_the_loops_task_factory():
    made = []

    async def scenario():
        asyncio.get_running_loop().set_task_factory(
            lambda loop, job, **more: made.append(1) or asyncio.Task(job, **more)
        )
        result = await fan(a=as_async(say("a")), b=as_async(say("b"))).compile().ainvoke({"log": []})
        return result["log"], len(made)

    assert asyncio.run(scenario()) == (["a", "b"], 3)  # START has one too


def test_a_stream_runs_only_as_it_is_pulled():
    ran = []
    builder = chain(a=ran.append).add_conditional_edges("a", lambda state: "a" if len(ran) < 5 else END)
    chunks = builder.compile().stream({"log": []})
    assert not ran
    assert (next(chunks), len(ran)) == ({"a": None}, 1)
