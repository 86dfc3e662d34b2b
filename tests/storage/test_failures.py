"""Runs whose saver cannot save, or holds a damaged record."""

import asyncio
import operator
import sqlite3
from contextlib import closing
from datetime import date
from random import Random
from typing import Annotated, TypedDict

import msgpack
import pytest

from graphgen import START, StateGraph
from graphgen_runtime.cache.memory import InMemoryCache
from graphgen_runtime.checkpoint.serde.format import StoredDataError
from graphgen_runtime.checkpoint.serde.jsonplus import JsonPlusSerializer
from graphgen_runtime.checkpoint.sqlite import SqliteSaver
from graphgen_runtime.checkpoint.sqlite.aio import AsyncSqliteSaver
from graphgen_runtime.engine.durable import saving as writer
from graphgen_runtime.types import CachePolicy, Command, interrupt
from tests.storage.samples import Spot

THREAD = {"configurable": {"thread_id": "order-7"}}
STEPS = 100


class State(TypedDict):
    count: Annotated[int, operator.add]
    page: str | Spot


def counting(on_step):
    def step(state):
        on_step(state["count"])
        return {"count": 1, "page": "x" * 5000}

    builder = StateGraph(State).add_node(step).add_edge(START, "step")
    return builder.add_conditional_edges("step", lambda state: "step" if state["count"] < STEPS else []).compile()


def invoke(graph, path, mode, pragma, given, durability):
    async def run_async():
        async with AsyncSqliteSaver.from_conn_string(path) as graph.checkpointer:
            await graph.checkpointer.conn.executescript(f"PRAGMA synchronous = OFF; PRAGMA {pragma}")
            return await graph.ainvoke(given, THREAD, durability=durability)

    if mode == "async":
        return asyncio.run(run_async())
    with SqliteSaver.from_conn_string(path) as graph.checkpointer:
        graph.checkpointer.conn.executescript(f"PRAGMA synchronous = OFF; PRAGMA {pragma}")
        return graph.invoke(given, THREAD, durability=durability)


@pytest.mark.parametrize("durability", ["sync", "async"])
@pytest.mark.parametrize("mode", ["sync", "async"])
class TestAFailedSaveStopsTheRunAndLosesNothingSaved:
    @pytest.fixture(autouse=True)
    def short_backlog(self, monkeypatch):
        monkeypatch.setattr(writer, "LONGEST_BACKLOG", 32)

    def test_full_disk(self, tmp_path, mode, durability):
        ran, path = [], str(tmp_path / "threads.db")
        graph = counting(ran.append)
        with pytest.raises(sqlite3.OperationalError, match="disk is full"):
            invoke(graph, path, mode, "max_page_count = 30", {"count": 0}, durability)
        stopped_at = ran.pop()
        assert stopped_at < STEPS / 2
        ran.clear()
        assert invoke(graph, path, mode, "max_page_count = 100000", None, durability)["count"] == STEPS
        assert ran == list(range(ran[0], STEPS))
        assert (stopped_at if durability == "sync" else 1) <= ran[0] <= stopped_at + 1

    def test_locked_database(self, tmp_path, mode, durability):
        ran, path = [], str(tmp_path / "threads.db")
        with closing(sqlite3.connect(path, check_same_thread=False)) as other:
            graph = counting(lambda count: ran.append(count) or count == 40 and other.execute("BEGIN IMMEDIATE"))
            with pytest.raises(sqlite3.OperationalError, match="locked"):
                invoke(graph, path, mode, "busy_timeout = 20", {"count": 0}, durability)
        assert ran[-1] == 40 if durability == "sync" else ran[-1] < 80
        again = []
        assert invoke(counting(again.append), path, mode, "busy_timeout = 0", None, durability)["count"] == STEPS
        assert again[0] == 40 if durability == "sync" else 0 < again[0] <= 40


def test_a_value_that_cannot_be_stored_stops_the_run():
    builder = StateGraph(State).add_sequence([("bad", lambda state: {"page": object()}), ("next", pytest.fail)])
    with SqliteSaver.from_conn_string(":memory:") as saver, pytest.raises(TypeError, match="serializable: object"):
        builder.add_edge(START, "bad").compile(checkpointer=saver).invoke({"count": 0}, THREAD)


@pytest.fixture
def paused():
    builder = StateGraph(State).add_node("ask", lambda state: {"page": interrupt(date.max)}).add_edge(START, "ask")
    with SqliteSaver.from_conn_string(":memory:") as saver:
        graph = builder.compile(checkpointer=saver)
        graph.invoke({"count": 1}, THREAD)
        yield graph


USES = [
    lambda graph: graph.invoke(Command(resume="yes"), THREAD),
    lambda graph: graph.invoke({"count": 1}, THREAD),
    lambda graph: graph.get_state(THREAD),
    lambda graph: list(graph.get_state_history(THREAD)),
    lambda graph: graph.update_state(THREAD, {"count": 1}, as_node="ask"),
]
DAMAGE = {
    "cut": lambda record: msgpack.packb(record)[:-1],
    "no values": lambda record: msgpack.packb({**record, "channel_values": None}),
    "no format version": lambda record: msgpack.packb({key: record[key] for key in record if key != "v"}),
    "a list among versions": lambda record: msgpack.packb({**record, "versions_seen": {"ask": {"count": [5]}}}),
    "seen versions are text": lambda record: msgpack.packb({**record, "versions_seen": {"ask": "x"}}),
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_every_use_of_a_damaged_thread_names_it_and_writes_nothing(paused, damage):
    conn = paused.checkpointer.conn
    conn.create_function("damaged", 1, lambda data: damage(msgpack.unpackb(data)))
    conn.executescript("UPDATE checkpoints SET checkpoint = damaged(checkpoint)")
    changes = conn.total_changes
    for use in USES:
        with pytest.raises(StoredDataError, match="of thread 'order-7'"):
            use(paused)
    assert conn.total_changes == changes


@pytest.mark.parametrize("column", ["checkpoints.checkpoint", "checkpoints.metadata", "writes.value"])
def test_random_damage_that_stops_a_run_names_the_thread(paused, column):
    (table, name), random, refused = column.split("."), Random(column), 0
    sound = paused.checkpointer.conn
    row, data = sound.execute(f"SELECT rowid, {name} FROM {table} ORDER BY rowid DESC").fetchone()
    for _ in range(400):
        at = random.randrange(len(data))
        with SqliteSaver.from_conn_string(":memory:") as saver:
            sound.backup(saver.conn)
            damaged = data[:at] + random.randbytes(1) + data[at + 1 :]
            saver.conn.execute(f"UPDATE {table} SET {name} = ? WHERE rowid = ?", [damaged, row])
            try:
                paused.copy({"checkpointer": saver}).invoke(Command(resume="yes"), THREAD)
            except StoredDataError as error:
                assert "of thread 'order-7'" in str(error)
                refused += 1
    assert refused > 100


def test_under_strict_msgpack_a_cache_rebuilds_the_classes_of_the_schema(monkeypatch):
    monkeypatch.setenv("LANGGRAPH_STRICT_MSGPACK", "true")
    spots = iter([Spot(1)])
    builder = StateGraph(State).add_node("find", lambda state: {"page": next(spots)}, cache_policy=CachePolicy())
    graph = builder.add_edge(START, "find").compile(cache=InMemoryCache(serde=JsonPlusSerializer()))
    assert [graph.invoke({"count": 0})["page"] for _ in range(2)] == [Spot(1)] * 2
