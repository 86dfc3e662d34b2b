"""Where and when a run's saves happen. A test that takes `side` holds for LangGraph too."""

import asyncio
import contextvars
import importlib
import importlib.util
import pickle
import sqlite3
import threading
from contextlib import closing, contextmanager
from types import SimpleNamespace
from unittest import mock

import pytest

from graphgen_runtime.checkpoint.base import empty_checkpoint
from graphgen_runtime.engine.durable import saving as writer
from tests.support.environment import ROOT, require
from tests.support.graphs import Log, chain, say, thread
from tests.support.workspace import printed, python

PATIENCE = 20  # seconds, which only a failing test uses up
tenant = contextvars.ContextVar("tenant", default=None)


def engine(package):
    homes = {
        "graph": "StateGraph",
        "checkpoint.memory": "InMemorySaver",
        "checkpoint.sqlite": "SqliteSaver",
        "checkpoint.sqlite.aio": "AsyncSqliteSaver",
        "checkpoint.serde.encrypted": "EncryptedSerializer",
    }
    return SimpleNamespace(
        **{name: getattr(importlib.import_module(f"{package}.{home}"), name) for home, name in homes.items()}
    )


OURS = engine("graphgen")


@pytest.fixture(params=["langgraph", "graphgen"])
def side(request):
    return engine(request.param)


@pytest.fixture
def path(tmp_path):
    return str(tmp_path / "threads.db")


@pytest.fixture
def conn(path):
    with closing(sqlite3.connect(path, check_same_thread=False)) as conn:
        conn.execute("PRAGMA synchronous = OFF")
        yield conn


def loop(side, steps, on_step=lambda count: None):
    def step(state):
        on_step(len(state["log"]))
        return {"log": [len(state["log"])]}

    builder = chain(side, Log, step=step)
    return builder.add_conditional_edges("step", lambda state: [] if len(state["log"]) == steps else "step")


def committed_steps(path):
    with closing(sqlite3.connect(path)) as other:
        return other.execute("SELECT count(*) - 2 FROM checkpoints").fetchone()[0]


def until(condition):
    for _ in range(PATIENCE * 500):
        if condition():
            return
        threading.Event().wait(0.002)
    pytest.fail("it never happened")


class Spy:
    """A serializer or cipher that calls `hook` whenever it is used."""

    def __init__(self, hook):
        self.hook = hook

    def dumps_typed(self, value):
        self.hook()
        return "pickle", pickle.dumps(value)

    def loads_typed(self, data):
        self.hook()
        return pickle.loads(data[1])

    def encrypt(self, plaintext):
        self.hook()
        return "none", plaintext

    def decrypt(self, name, ciphertext):
        return ciphertext


def with_put(cls, hook):
    class Hooked(cls):
        def put(self, *arguments):
            hook()
            return super().put(*arguments)

    return Hooked


def with_cursor(cls, hook):
    class Hooked(cls):
        @contextmanager
        def cursor(self, transaction=True):
            if transaction:
                hook()
            with super().cursor(transaction) as cursor:
                yield cursor

    return Hooked


def with_trigger(saver, hook):
    saver.setup()
    saver.conn.create_function("hook", 0, hook)
    saver.conn.execute("CREATE TRIGGER hooked BEFORE INSERT ON checkpoints BEGIN SELECT hook(); END")
    return saver


def with_commit(hook):
    class Hooked(sqlite3.Connection):
        def commit(self):
            hook()
            super().commit()

    return sqlite3.connect(":memory:", check_same_thread=False, factory=Hooked)


HOOKED = {
    "a connection's commit": lambda side, conn, hook: side.SqliteSaver(with_commit(hook)),
    "a subclass's put": lambda side, conn, hook: with_put(side.InMemorySaver, hook)(),
    "a subclass's cursor": lambda side, conn, hook: with_cursor(side.SqliteSaver, hook)(conn),
    "a serializer in memory": lambda side, conn, hook: side.InMemorySaver(serde=Spy(hook)),
    "a serializer in SQLite": lambda side, conn, hook: side.SqliteSaver(conn, serde=Spy(hook)),
    "a cipher": lambda side, conn, hook: side.InMemorySaver(serde=side.EncryptedSerializer(Spy(hook))),
    "the database": lambda side, conn, hook: with_trigger(side.SqliteSaver(conn), hook),
}


@pytest.mark.parametrize("place", HOOKED)
def test_a_save_that_waits_for_the_last_node_does_not_hold_it_up(side, conn, place):
    reached, waits = threading.Event(), []

    def hook():
        waits.append(reached.wait(PATIENCE))
        reached.set()

    saver = HOOKED[place](side, conn, hook)
    loop(side, 28, lambda count: count == 27 and reached.set()).compile(saver).invoke({"log": []}, thread())
    assert waits and all(waits)
    assert len(list(saver.list(thread()))) == 30


@pytest.mark.parametrize("held", ["the database", "the saver's lock"])
def test_one_node_takes_a_lock_and_a_much_later_one_gives_it_back(side, conn, path, held):
    saver = side.SqliteSaver(conn)
    with closing(sqlite3.connect(path)) as own:
        take, give = (lambda: own.execute("BEGIN IMMEDIATE")), own.commit
        if held == "the saver's lock":
            take, give = (lambda: saver.lock.acquire(timeout=PATIENCE)), saver.lock.release
        graph = loop(side, 50, lambda count: {1: take, 45: give}.get(count, int)()).compile(saver)
        graph.invoke({"log": []}, thread())
    assert committed_steps(path) == 50


def test_a_locked_database_holds_up_neither_async_nodes_nor_the_event_loop(side, path):
    async def take(state):
        await asyncio.to_thread(own.execute, "BEGIN IMMEDIATE")

    async def give(state):
        await asyncio.sleep(0.01)
        own.commit()

    async def main():
        async with side.AsyncSqliteSaver.from_conn_string(path) as saver:
            nodes = {"take": take, **{f"n{number}": say(number) for number in range(20)}, "give": give}
            await chain(side, **nodes).compile(saver).ainvoke({"log": []}, thread())

    with closing(sqlite3.connect(path, check_same_thread=False)) as own:
        asyncio.run(main())
    assert committed_steps(path) == 22


@pytest.mark.parametrize("durability", ["sync", "async", "exit"])
@pytest.mark.parametrize("place", ["a subclass's put", "a serializer in SQLite"])
def test_saves_leave_the_callers_thread_with_its_context_and_their_threads_end(side, conn, place, durability):
    seen = set()
    saver = HOOKED[place](side, conn, lambda: seen.add((threading.current_thread(), tenant.get())))
    context = contextvars.copy_context()
    context.run(tenant.set, "ada")
    context.run(loop(side, 5).compile(saver).invoke, {"log": []}, thread(), durability=durability)
    assert {(worker.is_alive(), worker.daemon, name) for worker, name in seen} == {(False, False, "ada")}
    assert len(seen) == 1 or side != OURS


def test_a_save_has_the_context_that_the_reader_of_the_stream_had_then(side):
    seen = []
    graph = loop(side, 3).compile(with_put(side.InMemorySaver, lambda: seen.append(tenant.get()))())

    def read():
        for number, _ in enumerate(graph.stream({"log": []}, thread("sync"))):
            tenant.set(number)

    async def read_async():
        number = 0
        async for _ in graph.astream({"log": []}, thread("async")):
            tenant.set(number)
            number += 1

    contextvars.copy_context().run(read)
    asyncio.run(read_async())
    assert seen == [None, None, None, 0, 1] * 2


def test_the_async_saver_calls_its_serializer_in_the_callers_thread_and_context(side, path):
    seen = set()

    async def main():
        tenant.set("ada")
        async with side.AsyncSqliteSaver.from_conn_string(path) as saver:
            saver.serde = Spy(lambda: seen.add((threading.current_thread(), tenant.get())))
            graph = chain(side, a=say("a")).compile(saver)
            await graph.ainvoke({"log": []}, thread())
            return (await graph.aget_state(thread())).values, len([_ async for _ in saver.alist(thread())])

    assert asyncio.run(main()) == ({"log": ["a"]}, 3)
    assert seen == {(threading.current_thread(), "ada")}


def test_the_async_savers_thread_ends_with_its_connection(path):
    async def main():
        before = set(threading.enumerate())
        async with OURS.AsyncSqliteSaver.from_conn_string(path):
            (own,) = set(threading.enumerate()) - before
        return own.daemon, own.is_alive()

    assert asyncio.run(main()) == (False, False)


def test_finished_steps_reach_other_connections_while_a_node_runs(side, conn, path):
    graph = loop(side, 30, lambda count: count in (3, 25) and until(lambda: committed_steps(path) == count))
    assert len(graph.compile(side.SqliteSaver(conn)).invoke({"log": []}, thread())["log"]) == 30


@pytest.fixture
def in_memory(side):
    with side.SqliteSaver.from_conn_string(":memory:") as saver:
        yield saver


def test_finished_steps_reach_a_database_in_memory_while_a_node_runs(side, in_memory):
    def stored_steps():
        with in_memory.lock:
            return in_memory.conn.execute("SELECT count(*) - 2 FROM checkpoints").fetchone()[0]

    graph = loop(side, 30, lambda count: count in (3, 25) and until(lambda: stored_steps() == count))
    graph.compile(in_memory).invoke({"log": []}, thread())
    assert stored_steps() == 30


@pytest.mark.parametrize("obstacle", ["a trigger", "the saver's lock"])
def test_a_database_in_memory_that_has_to_wait_does_not_hold_up_the_nodes(side, in_memory, obstacle):
    reached, waits = threading.Event(), []
    actions = {1: in_memory.lock.acquire, 27: in_memory.lock.release}
    if obstacle == "a trigger":
        with_trigger(in_memory, lambda: waits.append(reached.wait(PATIENCE)) or reached.set())
        actions = {27: reached.set}
    loop(side, 28, lambda count: actions.get(count, int)()).compile(in_memory).invoke({"log": []}, thread())
    assert all(waits) and len(list(in_memory.list(thread()))) == 30


@pytest.mark.parametrize("other_version", [2, 2.5, f"{2:032}.0.5"])
def test_a_thread_with_numbers_and_text_as_versions_goes_on(conn, other_version):
    saver, versions = OURS.SqliteSaver(conn), {"log": 1, "__start__": other_version}
    seed = {**empty_checkpoint(), "channel_values": {"log": [0]}, "channel_versions": versions}
    saver.put({"configurable": {**thread()["configurable"], "checkpoint_ns": ""}}, seed, {"step": 1}, versions)
    graph = loop(OURS, 3).compile(saver, interrupt_before=["step"])
    assert graph.get_state(thread()).values == {"log": [0]}
    assert [graph.invoke(given, thread())["log"] for given in ({"log": []}, None, None)] == [[0], [0, 1], [0, 1, 2]]


def test_a_transaction_that_a_node_leaves_open_on_the_savers_connection_is_committed(side, conn, path):
    conn.execute("CREATE TABLE orders (item)")
    saver = side.SqliteSaver(conn)

    def order(count):
        with saver.lock:
            conn.execute("INSERT INTO orders VALUES (?)", [count])

    loop(side, 2, order).compile(saver).invoke({"log": []}, thread())
    with closing(sqlite3.connect(path)) as other:
        assert other.execute("SELECT * FROM orders").fetchall() == [(0,), (1,)]
    assert committed_steps(path) == 2


def test_a_save_that_fails_leaves_the_programs_transaction_whole(side, conn):
    saver = with_trigger(side.SqliteSaver(conn), lambda: 1 / 0)
    conn.execute("CREATE TABLE orders (item)")
    conn.execute("INSERT INTO orders VALUES ('lamp')")
    with pytest.raises(sqlite3.OperationalError):
        loop(side, 1).compile(saver).invoke({"log": []}, thread())
    assert conn.execute("SELECT * FROM orders").fetchall() == [("lamp",)]


def test_a_subclass_whose_cursor_does_not_commit_keeps_the_saves_in_its_transaction(side, conn):
    class Joining(side.SqliteSaver):
        def cursor(self, transaction=True):
            return super().cursor(False)

    loop(side, 2).compile(saver := Joining(conn)).invoke({"log": []}, thread())
    assert len(list(saver.list(None))) == 4
    conn.rollback()
    assert list(saver.list(None)) == []


def test_nodes_can_run_transactions_on_the_savers_connection(conn, path):
    def order(count):
        with conn:
            conn.execute("INSERT INTO orders VALUES (?)", [count])

    conn.execute("CREATE TABLE orders (item)")
    with mock.patch("graphgen_runtime.engine.storage.sqlite.batch._GRACE_MILLISECONDS", PATIENCE * 1000):
        loop(OURS, 200, order).compile(OURS.SqliteSaver(conn)).invoke({"log": []}, thread())
    assert conn.execute("SELECT count(*) FROM orders").fetchone() == (200,)
    assert committed_steps(path) == 200


def test_the_saves_before_one_that_fails_in_a_group_are_kept(conn, path):
    saver = OURS.SqliteSaver(conn)
    saver.setup()
    conn.execute(
        "CREATE TRIGGER refuse BEFORE INSERT ON checkpoints WHEN CAST(new.metadata AS TEXT) LIKE '%\"step\": 8,%' "
        "BEGIN SELECT RAISE(ABORT, 'no room'); END"
    )
    graph = loop(OURS, 12, lambda count: {0: saver.lock.acquire, 11: saver.lock.release}.get(count, int)())
    with pytest.raises(sqlite3.IntegrityError, match="no room"):
        graph.compile(saver).invoke({"log": []}, thread())
    assert committed_steps(path) == 7


def test_under_sync_durability_each_step_is_committed_before_the_next(side, conn, path):
    lags = []
    graph = loop(side, 20, lambda count: lags.append(count - committed_steps(path))).compile(side.SqliteSaver(conn))
    graph.invoke({"log": []}, thread(), durability="sync")
    assert lags == [0] * 20


def test_the_saver_itself_shows_the_saves_that_are_queued(conn, path):
    graph = loop(OURS, 40).compile(OURS.SqliteSaver(conn))
    for values in graph.stream({"log": []}, thread(), stream_mode="values"):
        assert graph.get_state(thread()).values == values
        if len(values["log"]) == 30:
            break
    assert committed_steps(path) == 30


def test_queued_saves_are_kept_when_a_node_fails(side, conn, path):
    with pytest.raises(ZeroDivisionError):
        loop(side, 40, lambda count: 1 / (count - 30)).compile(side.SqliteSaver(conn)).invoke({"log": []}, thread())
    assert committed_steps(path) == 30


@pytest.mark.parametrize("place", ["a subclass's put", "the database"])
def test_a_run_that_is_far_ahead_of_its_saver_waits(conn, monkeypatch, place):
    monkeypatch.setattr(writer, "LONGEST_BACKLOG", 20)
    saved, lags = [], []
    saver = HOOKED[place](OURS, conn, lambda: threading.Event().wait(0.001) or saved.append(1))
    loop(OURS, 60, lambda count: lags.append(count + 2 - len(saved))).compile(saver).invoke({"log": []}, thread())
    assert max(lags) <= 10


@pytest.mark.parametrize("lack", ["a connection for all threads", "threads", "memory for threads"])
def test_without_the_thread_each_save_is_committed_at_once(path, monkeypatch, lack):
    if lack == "threads":
        monkeypatch.setattr(threading.Thread, "start", mock.Mock(side_effect=RuntimeError))
    if lack == "memory for threads":
        monkeypatch.setattr(writer, "thread_allowance", lambda: 2)
    lags = []
    with closing(sqlite3.connect(path, check_same_thread=lack == "a connection for all threads")) as conn:
        graph = loop(OURS, 20, lambda count: lags.append(count - committed_steps(path)))
        graph.compile(OURS.SqliteSaver(conn)).invoke({"log": []}, thread())
    assert lags == [0] * 20


def test_a_connection_for_one_thread_serves_nodes_that_run_on_others(path):
    both = threading.Barrier(2, timeout=PATIENCE)
    builder = OURS.StateGraph(Log)
    for name in "ab":
        builder.add_node(name, lambda state: {"log": [both.wait()]}).add_edge("__start__", name)
    with closing(sqlite3.connect(path)) as conn:
        builder.compile(saver := OURS.SqliteSaver(conn)).invoke({"log": []}, thread())
        assert [len(saved.pending_writes) for saved in saver.list(None)] == [0, 2, 3]


def test_the_async_saver_works_where_no_thread_can_start(monkeypatch):
    async def node(state):
        return {"log": ["a"]}

    async def main():
        async with OURS.AsyncSqliteSaver.from_conn_string(":memory:") as saver:
            await chain(OURS, a=node).compile(saver).ainvoke({"log": []}, thread())
            return len([_ async for _ in saver.alist(None)])

    monkeypatch.setattr(threading.Thread, "start", mock.Mock(side_effect=RuntimeError))
    assert asyncio.run(main()) == 3


PROGRAM = """
import sqlite3, time
from graphgen import SqliteSaver
from tests.support.graphs import chain, say, thread

class Slow(SqliteSaver):
    def put(self, *arguments):
        time.sleep(0.005)
        return super().put(*arguments)

saver = {saver}(sqlite3.connect({path!r}, check_same_thread=False))
graph = chain(**{{f"n{{number}}": say(number) for number in range(20)}}).compile(saver)
graph.invoke({{"log": []}}, thread("whole"))
saver.delete_thread("whole")
chunks = graph.stream({{"log": []}}, thread())
for _ in range(10):
    next(chunks)
"""
STARTS = {
    "is closed as Python exits": "",
    "is never closed": "import atexit, os; atexit.register(os._exit, 0)",
    "runs under gevent": "from gevent import monkey; monkey.patch_all()",
}


@pytest.mark.parametrize("saver", ["SqliteSaver", "Slow"])
@pytest.mark.parametrize("stream", STARTS)
def test_a_program_that_exits_in_the_middle_of_a_stream_has_its_saves_stored(path, saver, stream):
    require("gevent" not in stream or importlib.util.find_spec("gevent"), "gevent")
    result = python(STARTS[stream] + PROGRAM.format(saver=saver, path=path), ROOT)
    assert (printed(result), result.stderr) == ("", "")
    assert committed_steps(path) == 10
