"""Which thread a node runs on, how long that thread lives, and how many tasks overlap."""

import threading

from langgraph.config import get_stream_writer
from langgraph.types import Command, RetryPolicy

from tests.concurrency.kit import (
    ASYNC,
    AT_THE_ROOT,
    ENGINES,
    POOL,
    PULLED,
    SYNC,
    UNDER_GEVENT,
    Crowd,
    chain,
    fan,
    gives,
    outcome,
    sends,
    wait,
    ways,
)
from tests.support.graphs import fail


class Places(dict):
    """Where each of its functions ran, as seen from the thread that made it."""

    def __init__(self):
        self.caller = threading.current_thread()

    def of(self, name, then=lambda state: None):
        def function(state):
            self[name] = "caller" if threading.current_thread() is self.caller else "worker"
            return then(state)

        return function


def place_a_diamond(way, **attributes):
    places = Places()
    builder = chain(first=places.of("first"), left=places.of("left"), last=places.of("last"))
    builder.add_node("right", places.of("right")).add_edge("first", "right")
    for node in ("first", "left"):
        builder.add_conditional_edges(node, places.of(f"after {node}", lambda state: []))
    way.run(way.compile(builder, **attributes))
    return {place: sorted(name for name in places if places[name] == place) for place in places.values()}


ALL_ON_WORKERS = {"worker": ["after first", "after left", "first", "last", "left", "right"]}


@gives({"caller": ["after first", "first", "last"], "worker": ["after left", "left", "right"]}, way=PULLED)
def test_a_lone_task_runs_on_the_caller_and_parallel_tasks_do_not(way):
    return place_a_diamond(way)


@gives(ALL_ON_WORKERS, way=[*ways("live"), *ASYNC])
def test_under_a_live_stream_or_an_async_call_no_plain_function_runs_on_the_caller(way):
    return place_a_diamond(way)


@gives(ALL_ON_WORKERS, way=SYNC)
def test_with_a_step_timeout_no_task_runs_on_the_caller(way):
    return place_a_diamond(way, step_timeout=600)


@gives({"a": "worker", "b": "worker"}, way=PULLED)
def test_parallel_tasks_leave_the_caller_even_one_at_a_time(way):
    places = Places()
    way.run(way.compile(fan(a=places.of("a"), b=places.of("b"))), max_concurrency=1)
    return dict(places)


@gives({"attempt": "caller", "handler": "worker", "next": "caller"}, way=PULLED)
def test_a_retry_stays_on_the_caller_and_an_error_handler_leaves_it(way):
    places = Places()
    handler = places.of("handler", lambda state: Command(goto="next"))
    options = {"retry_policy": RetryPolicy(0, jitter=False), "error_handler": handler}
    way.run(way.compile(chain(a=(places.of("attempt", fail), options)).add_node("next", places.of("next"))))
    return dict(places)


@gives([None, None], way=SYNC)
def test_parallel_nodes_do_not_see_the_callers_thread_locals(way):
    local, seen = threading.local(), []
    local.transaction = "open"
    way.run(way.compile(sends(lambda n: seen.append(getattr(local, "transaction", None)), 2)))
    return seen


def on_workers(way, node):
    """A graph that runs the node off the caller's thread, in as few tasks as that takes."""
    return way.compile(sends(node, 1 if way.method == "live" else 2))


@gives({("north", "north"), ("south", "south"), ("west", "west")}, way=SYNC)
def test_a_workers_thread_locals_end_with_the_run(way):
    local, served = threading.local(), set()
    graph = on_workers(way, lambda n: served.add((customer, vars(local).setdefault("client", customer))))
    for customer in ("north", "south", "west"):  # noqa: B007
        way.run(graph)
    return served


@gives({False}, way=[*SYNC, *ASYNC])
def test_a_thread_that_a_node_starts_is_no_daemon(way):
    flags = set()
    way.run(on_workers(way, lambda n: flags.add(threading.Thread().daemon)))
    return flags


@gives([], way=SYNC, ending=["returned", "ConnectionError"])
def test_the_threads_of_a_run_end_with_it(way, ending):
    before, used = set(threading.enumerate()), set()

    def node(n):
        used.add(threading.current_thread())
        return None if ending == "returned" else fail(n)

    assert outcome(way.run, on_workers(way, node)) == ending
    return [thread.name for thread in {*used, *threading.enumerate()} - before if thread.is_alive()]


@gives(0, way=[*PULLED, *ASYNC])
def test_without_a_limit_as_many_plain_tasks_overlap_as_a_default_pool_has_threads(way):
    crowd = Crowd(POOL)
    way.run(way.compile(sends(crowd.plain, POOL + 3)))
    return crowd.most - POOL


@gives(True, way=ways("live", around=AT_THE_ROOT))
def test_a_live_stream_may_keep_one_thread_of_the_pool_for_itself(way):
    crowd = Crowd(POOL - 1)
    way.run(way.compile(sends(crowd.plain, POOL + 3)))
    return crowd.most <= POOL


@gives(0, way=[*PULLED, *ASYNC], limit=[1, 3])
def test_max_concurrency_is_how_many_plain_tasks_overlap(way, limit):
    crowd = Crowd(limit)
    way.run(way.compile(sends(crowd.plain, limit + 3)), max_concurrency=limit)
    return crowd.most - limit


@gives(40, way=ways("invoke", "stream"))
def test_max_concurrency_can_exceed_the_default(way):
    crowd = Crowd(40)
    way.run(way.compile(sends(crowd.plain, 42)), max_concurrency=40)
    return crowd.most


@gives(9, way=ways("invoke", "stream", around=AT_THE_ROOT), engines=[*ENGINES, *UNDER_GEVENT])
def test_each_subgraph_has_threads_of_its_own(way):
    crowd = Crowd(9)
    inner = sends(crowd.plain, 3).compile()
    way.run(way.compile(fan(a=inner, b=inner, c=inner)), max_concurrency=3)
    return crowd.most


@gives(3, way=SYNC, engines=UNDER_GEVENT)
def test_under_gevent_parallel_nodes_that_wait_overlap(way):
    crowd = Crowd(3)
    way.run(way.compile(sends(crowd.plain, 3)))
    return crowd.most


@gives(["started", {"node": None}], way=ways("live", around=AT_THE_ROOT), engines=[*ENGINES, *UNDER_GEVENT])
def test_a_live_stream_delivers_a_chunk_while_its_node_runs(way):
    was_read, chunks = threading.Event(), []

    def node(state):
        get_stream_writer()("started")
        wait(was_read)

    for _, chunk in way.start(way.compile(chain(node=node))):
        chunks.append(chunk)
        was_read.set()
    return chunks
