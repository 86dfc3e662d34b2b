"""A graph on LangGraph's Postgres saver and store. `ledger.py URI COMMAND [ARGUMENT...]` runs one function below."""

import asyncio
import json
import operator
import sys
import time
from contextlib import contextmanager
from typing import Annotated, TypedDict

import psycopg
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.graph import START, StateGraph
from langgraph.store.base import BaseStore
from langgraph.store.postgres import AsyncPostgresStore, PostgresStore
from langgraph.types import Command, Send, interrupt

stall_at = None  # the worker that is to be killed stops in the middle of this many-th thread
started = []


def extend(notes, batches):
    return [*notes, *(note for batch in batches for note in batch)]


class Account(TypedDict):
    number: int
    parts: Annotated[list[int], operator.add]
    notes: Annotated[list[str], DeltaChannel(extend, snapshot_frequency=3)]
    total: int


def open_account(account):
    started.append(account["number"])
    return {"notes": ["opened"]}


def part(piece):
    if len(started) == stall_at and piece["factor"] == 3:
        print("stalled", piece["number"], flush=True)
        time.sleep(600)
    return {"parts": [piece["number"] * piece["factor"]]}


def approve(account):
    return {"notes": [interrupt(sum(account["parts"])) if account["number"] % 2 else "needs no approval"]}


def close(account, *, store: BaseStore):
    store.put(("totals",), str(account["number"]), {"total": sum(account["parts"])})
    return {"total": sum(account["parts"]), "notes": ["closed"]}


def split(account):
    return [Send("part", {"number": account["number"], "factor": factor}) for factor in (1, 2, 3)]


builder = StateGraph(Account)
builder.add_node(open_account)
builder.add_node(part)
builder.add_node(approve)
builder.add_node(close)
builder.add_edge(START, "open_account")
builder.add_conditional_edges("open_account", split, ["part"])
builder.add_edge("part", "approve")
builder.add_edge("approve", "close")


def thread(number):
    return {"configurable": {"thread_id": f"account-{number}"}}


@contextmanager
def connected(uri):
    with PostgresSaver.from_conn_string(uri) as saver, PostgresStore.from_conn_string(uri) as store:
        yield builder.compile(checkpointer=saver, store=store)


def set_up(uri):
    with connected(uri) as graph:
        graph.checkpointer.setup()
        graph.store.setup()


def given_for(action, number):
    return {"number": int(number)} if action == "start" else Command(resume="approved")


def show(chunks, history, item):
    steps = [(past.metadata["step"], past.next, past.values, [i.value for i in past.interrupts]) for past in history]
    print(
        json.dumps({"chunks": chunks[-1], "history": steps, "stored": item and item.value}, default=lambda i: i.value)
    )


def in_sync(uri, action, number):
    with connected(uri) as graph:
        chunks = list(graph.stream(given_for(action, number), thread(number)))
        show(chunks, graph.get_state_history(thread(number)), graph.store.get(("totals",), number))


def in_async(uri, action, number):
    async def main():
        async with AsyncPostgresSaver.from_conn_string(uri) as saver, AsyncPostgresStore.from_conn_string(uri) as store:
            graph = builder.compile(checkpointer=saver, store=store)
            chunks = [chunk async for chunk in graph.astream(given_for(action, number), thread(number))]
            history = [past async for past in graph.aget_state_history(thread(number))]
            show(chunks, history, await store.aget(("totals",), number))

    asyncio.run(main())


def finish(graph, number):
    """Take a thread to its end from wherever it is."""
    saved = graph.get_state(thread(number))
    if not saved.interrupts:
        graph.invoke(None if saved.created_at else {"number": number}, thread(number), durability="sync")
    if graph.get_state(thread(number)).interrupts:
        graph.invoke(Command(resume="approved"), thread(number), durability="sync")


def serve(uri, first, last, stall=0):
    """Postgres frees a session's advisory locks when its process dies, so another worker can then take the thread."""
    global stall_at
    stall_at = int(stall) or None
    with connected(uri) as graph, psycopg.connect(uri, autocommit=True) as locks:
        for number in range(int(first), int(last)):
            locks.execute("SELECT pg_advisory_lock(%s)", [number])
            finish(graph, number)
            locks.execute("SELECT pg_advisory_unlock(%s)", [number])
    print(json.dumps(started))


def report(uri, count):
    with connected(uri) as graph:
        stored = {item.key: item.value["total"] for item in graph.store.search(("totals",), limit=int(count) + 1)}
        states = [graph.get_state(thread(number)) for number in range(int(count))]
        print(json.dumps({"stored": stored, "states": [[state.values, state.next] for state in states]}))


def collide(uri, number):
    """Two workers with no lock answer one paused thread, the second while the first is in the middle of its run."""
    with connected(uri) as one, connected(uri) as other:
        one.invoke({"number": int(number)}, thread(number))
        slower = one.stream(Command(resume="one"), thread(number), stream_mode="values", durability="sync")
        next(slower)
        results = [other.invoke(Command(resume="other"), thread(number)), list(slower)[-1]]
        history = [past.values["notes"] for past in one.get_state_history(thread(number), limit=4)]
        print(json.dumps({"returned": [result["notes"] for result in results], "history": history}))


if __name__ == "__main__":
    globals()[sys.argv[2]](sys.argv[1], *sys.argv[3:])
