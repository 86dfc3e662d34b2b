import asyncio
import multiprocessing
import operator
import os
import sys
import threading
import traceback
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Annotated, TypedDict

import pytest

from graphgen import (
    START,
    Command,
    GraphDrained,
    InMemorySaver,
    InMemoryStore,
    NodeTimeoutError,
    RetryPolicy,
    Send,
    StateGraph,
    TimeoutPolicy,
)
from graphgen_runtime.executors import ExecutorError
from tests.deploy import nodes
from tests.support.environment import require

RETRY = RetryPolicy(initial_interval=0, jitter=False)


class State(TypedDict):
    log: Annotated[list, operator.add]
    pids: Annotated[list, operator.add]


def process_pool():
    return ProcessPoolExecutor(2, multiprocessing.get_context("spawn"))


@contextmanager
def dask_pool():
    require(find_spec("distributed"), "dask[distributed]")
    from distributed import Client, LocalCluster

    options = {"processes": True, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        yield client.get_executor(pure=False)


@pytest.fixture(scope="module", params=[process_pool, pytest.param(dask_pool, marks=pytest.mark.slow)])
def pool(request):
    with request.param() as executor:
        yield executor


@pytest.fixture(params=["invoke", "ainvoke"])
def call(request):
    if request.param == "invoke":
        return lambda graph, *arguments, **options: graph.invoke(*arguments, **options)
    return lambda graph, *arguments, **options: asyncio.run(graph.ainvoke(*arguments, **options))


def one(node, **options):
    return StateGraph(State).add_node("work", node, **options).add_edge(START, "work")


def fan_out(node, items):
    builder = StateGraph(State).add_node("work", node)
    return builder.add_conditional_edges(START, lambda state: [Send("work", item) for item in items], ["work"])


def on(pool, *names, **entries):
    executors = dict.fromkeys(names or ["work"], pool)
    return {"configurable": {"graphgen_executors": executors, "thread_id": "t", **entries}}


def ran_away(result):
    return bool(result["pids"]) and os.getpid() not in result["pids"]


def test_the_config_alone_moves_a_node(pool, call):
    graph = fan_out(nodes.square, [1, 2, 2, 2, 3]).add_node(nodes.where).add_edge("work", "where").compile()
    moved, local = call(graph, {}, on(pool)), call(graph, {})
    assert moved["log"] == local["log"] == [1, 4, 4, 4, 9]
    assert [pid == os.getpid() for pid in moved["pids"]] == [False] * 5 + [True]
    assert set(local["pids"]) == {os.getpid()}


def test_an_async_node_gets_a_loop_in_the_worker(pool):
    graph = fan_out(nodes.square_later, [2, 3]).compile()
    result = asyncio.run(graph.ainvoke({}, on(pool)))
    assert result["log"] == [4, 9] and ran_away(result)
    with pytest.raises(TypeError, match="No synchronous function"):
        graph.invoke({}, on(pool))


def test_retries_cross(pool, call):
    result = call(one(nodes.fail_twice, retry_policy=RETRY).compile(), {}, on(pool))
    assert result["log"] == [3] and ran_away(result)


def test_an_error_keeps_its_class_message_and_traceback(pool, call):
    with pytest.raises(nodes.QuotaError) as raised:
        call(one(nodes.fail).compile(), {}, on(pool))
    assert (str(raised.value), raised.value.limit) == ("11 of 10", 10)
    assert "raise QuotaError(11, 10)" in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize("names", [["work"], ["work", "__error_handler__work"]])
def test_an_error_handler_runs_on_either_side(pool, call, names):
    result = call(one(nodes.fail, error_handler=nodes.handle).compile(), {}, on(pool, *names))
    assert result["log"] == [("work", nodes.QuotaError, 10)]
    assert ran_away(result) == (len(names) == 2)


def test_config_and_context_cross(pool, call):
    result = call(one(nodes.read_config).compile(), {}, {**on(pool, user="ada"), "tags": ["a"]}, context={"n": 1})
    assert result["log"] == ["ada", "work", ["a"], {"n": 1}] and ran_away(result)


def test_interrupts_cross_and_each_resume_starts_the_node_once(pool, call, tmp_path):
    graph, starts = one(nodes.ask_twice).compile(InMemorySaver()), tmp_path / "starts"
    (first,) = call(graph, {"log": [str(starts)]}, on(pool))["__interrupt__"]
    assert first.value == "first?" and graph.get_state(on(pool)).interrupts == (first,)
    assert call(graph, Command(resume="a"), on(pool))["__interrupt__"][0].value == "second?"
    result = call(graph, Command(resume="b"), on(pool))
    assert result["log"][1:] == ["a", "b"] and ran_away(result)
    assert starts.read_text() == "xxx"


def test_a_node_paused_in_a_worker_resumes_at_home_and_back(pool):
    graph, at_home = one(nodes.ask_twice).compile(InMemorySaver()), {"configurable": {"thread_id": "t"}}
    (first,) = graph.invoke({}, on(pool))["__interrupt__"]
    (second,) = graph.invoke(Command(resume={first.id: "a"}), at_home)["__interrupt__"]
    assert graph.invoke(Command(resume={second.id: "b"}), on(pool))["log"] == ["a", "b"]


def test_parallel_interrupts_are_answered_by_id(pool, call):
    graph = fan_out(nodes.ask, "xy").compile(InMemorySaver())
    pauses = call(graph, {}, on(pool))["__interrupt__"]
    assert [pause.response_schema for pause in pauses] == [{"type": "string"}] * 2
    answers = {pause.id: pause.value.upper() for pause in pauses}
    assert call(graph, Command(resume=answers), on(pool))["log"] == [("x", "X"), ("y", "Y")]


def test_only_one_of_two_workers_keeps_a_bare_answer(pool, tmp_path):
    graph = fan_out(nodes.ask_once_there, [str(tmp_path), str(tmp_path / "late")]).compile(InMemorySaver())
    with pytest.raises(FileNotFoundError):
        graph.invoke({}, on(pool))
    (tmp_path / "late").touch()
    result = graph.invoke(Command(resume="mine"), on(pool))
    assert result["log"] == ["mine"] and len(result["__interrupt__"]) == 1


def test_an_answer_that_fails_its_schema_can_be_given_again(pool):
    graph = one(nodes.ask_number, error_handler=nodes.where).compile(InMemorySaver())
    graph.invoke({}, on(pool))
    with pytest.raises(ValueError, match="valid integer"):
        graph.invoke(Command(resume="many"), on(pool))
    assert graph.invoke(Command(resume="7"), on(pool))["log"] == [7]


def test_commands_sends_and_routers_work(pool, call):
    builder = one(nodes.steer, destinations=("square",)).add_node(nodes.square).add_node(nodes.where)
    graph = builder.add_conditional_edges("square", lambda state: "where", ["where"]).compile()
    result = call(graph, {}, on(pool, "work", "square"))
    assert result["log"] == ["steered", 9]
    assert [pid == os.getpid() for pid in result["pids"]] == [False, True]


def test_a_subgraphs_node_is_named_by_its_path(pool, call):
    graph = one(one(nodes.where).compile()).add_node("other", one(nodes.where).compile()).add_edge(START, "other")
    result = call(graph.compile(), {}, on(pool, "work|work"))
    assert [pid == os.getpid() for pid in result["pids"]] == [True, False]
    assert call(one(one(nodes.leave).compile()).compile(), {}, on(pool, "work|work"))["log"] == ["left"]


def test_custom_chunks_and_a_drain_come_back(pool):
    chunks = one(nodes.narrate).compile().stream({}, on(pool), stream_mode=["custom", "updates"])
    assert list(chunks) == [("custom", "one"), ("custom", "two"), ("updates", {"work": None})]
    with pytest.raises(GraphDrained, match="tired"):
        one(nodes.drain).add_node(nodes.where).add_edge("work", "where").compile().invoke({}, on(pool))


def test_a_graph_called_in_a_worker_streams_but_cannot_save(pool):
    chunks = one(nodes.call_graph).compile().stream({"log": [None]}, on(pool), subgraphs=True)
    assert [chunk for _, chunk in chunks] == [{"inner": {"word": "inside"}}, {"work": {"log": ["inside"]}}]
    assert one(nodes.call_graph).compile(InMemorySaver()).invoke({"log": [False]}, on(pool))["log"][1] == "inside"
    with pytest.raises(ExecutorError, match="'work' runs in another process.*checkpointer=False"):
        one(nodes.call_graph).compile(InMemorySaver()).invoke({"log": [None]}, on(pool))


def test_a_run_timeout_applies_and_an_idle_timeout_is_refused(pool):
    with pytest.raises(NodeTimeoutError):
        asyncio.run(one(nodes.dawdle, timeout=0.05).compile().ainvoke({}, on(pool)))
    with pytest.raises(ExecutorError, match="idle_timeout"):
        asyncio.run(one(nodes.dawdle, timeout=TimeoutPolicy(idle_timeout=30)).compile().ainvoke({}, on(pool)))


def test_a_runnable_crosses_and_callbacks_see_it_end(pool, call):
    from langchain_core.callbacks import BaseCallbackHandler
    from langchain_core.runnables import RunnableLambda

    class Listener(BaseCallbackHandler):
        def on_chain_end(self, outputs, *, tags=(), **_):
            if "graph:step:1" in tags:
                heard.append(outputs)

    heard = []
    with pytest.warns(RuntimeWarning, match="not its own calls"):
        result = call(one(RunnableLambda(nodes.where)).compile(), {}, {**on(pool), "callbacks": [Listener()]})
    assert ran_away(result) and heard == [{"pids": result["pids"]}]


@pytest.mark.parametrize(
    "node, log, entries, message",
    [
        (nodes.where, [threading.Lock()], {}, "'work' cannot go to another process: its input cannot be pickled"),
        (nodes.where, [], {"client": threading.Lock()}, "its config entry 'client' cannot be pickled"),
        (nodes.where, [nodes.Fragile()], {}, "function or input cannot be unpickled.*not a number"),
        (nodes.make_lock, [], {}, "The result of node 'work' cannot be pickled"),
        (nodes.raise_lock, [], {}, "The error, QuotaError.* of node 'work' cannot be pickled"),
        (nodes.remember, [], {}, "'work' runs in another process, where it cannot use the run's store"),
    ],
)
def test_what_cannot_cross_is_named_and_spares_the_pool(pool, node, log, entries, message):
    with pytest.raises(ExecutorError, match=message):
        one(node, retry_policy=RETRY).compile(store=InMemoryStore()).invoke({"log": log}, on(pool, **entries))
    assert ran_away(one(nodes.where).compile().invoke({}, on(pool)))


def test_a_lambda_travels_only_where_the_executor_uses_cloudpickle(pool):
    kind = Command
    graph = one(lambda state: kind(update={"pids": [os.getpid()]})).compile()
    if isinstance(pool, ProcessPoolExecutor):
        with pytest.raises(ExecutorError, match="its function cannot be pickled.*top level of a module"):
            graph.invoke({}, on(pool))
    else:
        assert ran_away(graph.invoke({}, on(pool)))


def test_a_run_whose_worker_died_resumes_on_a_new_pool(tmp_path):
    graph = one(nodes.die_once).compile(InMemorySaver())
    with process_pool() as broken, pytest.raises(BrokenExecutor):
        graph.invoke({"log": [str(tmp_path / "died")]}, on(broken))
    with process_pool() as fresh:
        assert graph.invoke(None, on(fresh))["log"][1:] == ["survived"]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_worker_does_not_stay_in_the_task_that_forked_it():
    require(sys.platform == "linux", "fork")
    graph = one(nodes.read_config).compile()
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as forked:
        assert [graph.invoke({}, on(forked, user=user))["log"][0] for user in "ab"] == ["a", "b"]


def test_an_executor_in_this_process_pickles_nothing(call):
    def node(state, store):
        store.put(("notes",), "thread", {"name": threading.current_thread().name})
        return nodes.ask_twice({"log": []})

    graph = one(node).compile(InMemorySaver(), store=InMemoryStore())
    with ThreadPoolExecutor(1, "chosen") as threads:
        results = [call(graph, given, on(threads)) for given in ({}, Command(resume="a"), Command(resume="b"))]
    assert results[-1]["log"] == ["a", "b"]
    assert graph.store.get(("notes",), "thread").value["name"].startswith("chosen")


@pytest.mark.parametrize(
    "executors, error, message",
    [
        ({"wrok": ThreadPoolExecutor()}, ValueError, r"'wrok' is not among the nodes \['work'\]"),
        ({"work|wrok": ThreadPoolExecutor()}, ValueError, r"names 'work\|wrok', and 'wrok' is not among"),
        ({"work": ThreadPoolExecutor()}, ValueError, r"is a subgraph.*work\|node"),
        ({"work": ThreadPoolExecutor}, TypeError, "must be a concurrent.futures.Executor"),
        (ThreadPoolExecutor(), TypeError, "must map node names to executors"),
    ],
)
def test_a_wrong_choice_is_refused(executors, error, message):
    with pytest.raises(error, match=message):
        one(one(nodes.where).compile()).compile().invoke({}, {"configurable": {"graphgen_executors": executors}})
