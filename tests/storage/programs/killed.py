"""Runs a graph in forked processes that are killed, then resumes each. Prints one report a kill, as JSON."""

import asyncio
import itertools
import json
import operator
import os
import signal
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from typing import Annotated, TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.types import Send

NO_FSYNC = "PRAGMA synchronous = OFF"  # it guards against a loss of power, not against a kill
CONFIG = {"configurable": {"thread_id": "1"}}


class State(TypedDict):
    log: Annotated[list, operator.add]


class Inner(TypedDict):
    notes: Annotated[list, operator.add]


def record(name, key="log"):
    with open("ran.txt", "a") as file:
        file.write(f"{name}\n")
    return {key: [name]}


inner = StateGraph(Inner)
inner.add_sequence([(name, lambda state, name=name: record(name, "notes")) for name in ("in1", "in2")])
subgraph = inner.add_edge(START, "in1").compile()

builder = StateGraph(State)
for name in ("first", "left", "right", "joined"):
    builder.add_node(name, lambda state, name=name: record(name))
builder.add_node("nested", lambda state: {"log": subgraph.invoke({"notes": []})["notes"]})
builder.add_node("sent", lambda number: record(f"sent{number}"))
builder.add_node("last", lambda state: record("last"), defer=True)
builder.add_edge(START, "first").add_edge("first", "left").add_edge("first", "nested").add_edge("nested", "right")
builder.add_edge(["left", "right"], "joined").add_edge("left", "last")
builder.add_conditional_edges("joined", lambda state: [Send("sent", number) for number in range(3)])
graph = builder.compile()


def run(given, durability, mode, on_progress=None):
    async def run_async():
        async with AsyncSqliteSaver.from_conn_string("threads.db") as graph.checkpointer:
            await graph.checkpointer.conn.execute(NO_FSYNC)
            await graph.checkpointer.conn.set_progress_handler(on_progress, 1)
            return await graph.ainvoke(given, CONFIG, durability=durability)

    if mode == "async":
        return asyncio.run(run_async())
    with SqliteSaver.from_conn_string("threads.db") as graph.checkpointer:
        graph.checkpointer.conn.execute(NO_FSYNC)
        graph.checkpointer.conn.set_progress_handler(on_progress, 1)
        return graph.invoke(given, CONFIG, durability=durability)


def in_child(function, seconds=None):
    """Whether the child was killed, by itself or after `seconds`."""
    for file in Path().glob("*"):
        file.unlink()
    if not (pid := os.fork()):
        try:
            function()
            os._exit(0)
        finally:
            os._exit(1)
    if seconds is not None:
        time.sleep(seconds)
        os.kill(pid, signal.SIGKILL)
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert status in (0, -signal.SIGKILL), status
    return status != 0


def take_names_that_ran():
    file = Path("ran.txt")
    names = file.read_text().split() if file.exists() else []
    file.unlink(missing_ok=True)
    return names


def resume_and_report(durability, mode):
    before = take_names_that_ran()
    with closing(sqlite3.connect("threads.db")) as conn:
        conn.execute(NO_FSYNC)
        (integrity,) = conn.execute("PRAGMA integrity_check").fetchone()
        stored = list(SqliteSaver(conn).list(None))
    writes = [write for each in stored for write in each.pending_writes if write[1] in ("log", "notes")]
    saved = [name for _, _, names in writes for name in names]
    result = run(None if stored else {"log": []}, durability, mode)
    report = {"integrity": integrity, "before": before, "saved": saved, "after": take_names_that_ran()}
    print(json.dumps({**report, "log": result["log"]}), flush=True)


def kill_inside_sqlite(durability, mode, stride):
    """Kill after every `stride` of SQLite's instructions, until a run gets to its end."""
    for limit in itertools.count(1, stride):
        instructions = itertools.count()

        def on_progress(limit=limit, instructions=instructions):
            if next(instructions) == limit:
                os.kill(os.getpid(), signal.SIGKILL)

        if not in_child(lambda on_progress=on_progress: run({"log": []}, durability, mode, on_progress)):
            return
        resume_and_report(durability, mode)


def kill_by_the_clock(durability, mode, kills):
    began = time.perf_counter()
    in_child(lambda: run({"log": []}, durability, mode))
    seconds = time.perf_counter() - began
    for kill in range(kills):
        in_child(lambda: run({"log": []}, durability, mode), seconds * kill / kills)
        resume_and_report(durability, mode)


def main(durability, mode, stride, kills):
    os.mkdir(folder := f"{durability}-{mode}-{stride}")
    os.chdir(folder)
    kill_inside_sqlite(durability, mode, stride)
    kill_by_the_clock(durability, mode, kills)
