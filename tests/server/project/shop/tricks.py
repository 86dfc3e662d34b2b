"""Nodes that do what a server would rather they did not."""

import asyncio
import os
import signal
import sys
import time
from pathlib import Path
from typing import Any

from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime
from langgraph_sdk import get_client
from typing_extensions import TypedDict

from shop.plain import upper

EARLY_CLIENT = get_client(api_key=None)
child = upper.compile()


class Trick(TypedDict, total=False):
    do: str
    given: Any
    result: Any


def keep(state: Trick, runtime: Runtime):
    runtime.store.put(("tricks", state["given"]), runtime.execution_info.task_id, {"text": "cat"})


def count(state: Trick, runtime: Runtime):
    return {"result": len(runtime.store.search(("tricks", state["given"]), query="cat"))}


side_by_side = StateGraph(Trick).add_node(count)
for name in "abcde":
    side_by_side.add_node(name, keep).add_edge(START, name).add_edge(name, "count")
side_by_side = side_by_side.compile()


async def on_the_loop(state: Trick, runtime: Runtime):
    given = state.get("given")
    match state["do"]:
        case "sync store":
            runtime.store.put(("tricks", given), "key", {"text": "cat"})
            return {"result": [item.value for item in runtime.store.search(("tricks", given), query="cat")]}
        case "sync subgraph":
            return {"result": child.invoke({"text": given})["text"]}
        case "sync threads":
            return {"result": side_by_side.invoke({"given": given})["result"]}
        case "call back":
            parts = EARLY_CLIENT.runs.stream(None, "upper", input={"text": given})
            return {"result": [part.data["text"] async for part in parts if part.event == "values"]}
        case "flood":
            for number in range(given):
                runtime.stream_writer([number, "x" * 2**16])
                await asyncio.sleep(0)
        case "exit":
            sys.exit("leaving")
        case "cancel itself":
            raise asyncio.CancelledError
        case "kill":
            os.kill(os.getpid(), signal.SIGKILL)


def in_a_thread(state: Trick, runtime: Runtime):
    given = state.get("given")
    match state["do"]:
        case "block":
            Path(f"{given}.waiting").touch()
            while not os.path.exists(given):
                time.sleep(0.02)
            Path(f"{given}.passed").touch()
            return {"result": "late"}
        case "call back from a thread":
            return {"result": asyncio.run(get_client(api_key=None).runs.wait(None, "upper", input={"text": given}))}
        case "a loop of its own":
            return {"result": asyncio.run(side_by_side.ainvoke({"given": given}))["result"]}
        case "subgraph from a thread":
            runtime.store.put(("tricks", given), "key", {"text": child.invoke({"text": "dog"})["text"]})
            return {"result": runtime.store.get(("tricks", given), "key").value}


trick = StateGraph(Trick).add_sequence([on_the_loop, in_a_thread]).add_edge(START, "on_the_loop").compile()


@task
def double(number):
    return 2 * number


@entrypoint()
def workflow(number, *, previous=None):
    return double(number).result() + (previous or 0)
