"""Nodes for the executor tests, in a light module that a worker process can import."""

import os
import threading
import time
from pathlib import Path

from graphgen_runtime.config import get_config, get_store, get_stream_writer
from graphgen_runtime.errors import NodeError
from graphgen_runtime.types import Command, Send, interrupt


class QuotaError(Exception):
    """Plain pickle cannot rebuild it."""

    def __init__(self, used, limit):
        super().__init__(f"{used} of {limit}")
        self.limit = limit


def square(number):
    return {"log": [number * number], "pids": [os.getpid()]}


async def square_later(number):
    return square(number)


def where(state):
    return {"pids": [os.getpid()]}


def fail(state):
    raise QuotaError(11, 10)


def fail_twice(state, runtime):
    if runtime.execution_info.node_attempt < 3:
        raise QuotaError(11, 10)
    return {"log": [runtime.execution_info.node_attempt], "pids": [os.getpid()]}


def die_once(state):
    if not (mark := Path(state["log"][0])).exists():
        mark.touch()
        os._exit(1)
    return {"log": ["survived"]}


def handle(state, error: NodeError):
    return {"log": [(error.node, type(error.error), error.error.limit)], "pids": [os.getpid()]}


def read_config(state, config, runtime):
    seen = [
        config["configurable"]["user"],
        get_config()["metadata"]["langgraph_node"],
        config.get("tags"),
        runtime.context,
    ]
    return {"log": seen, "pids": [os.getpid()]}


def ask_twice(state):
    if state["log"]:
        with open(state["log"][0], "a") as starts:
            starts.write("x")
    return {"log": [interrupt("first?"), interrupt("second?")], "pids": [os.getpid()]}


def ask(item):
    return {"log": [(item, interrupt(item, response_schema={"type": "string"}))]}


def ask_once_there(path):
    if not os.path.exists(path):
        raise FileNotFoundError(path)
    time.sleep(0.05)
    return {"log": [interrupt(path)]}


def ask_number(state):
    return {"log": [interrupt("how many?", response_schema=int)]}


def steer(state):
    return Command(update={"log": ["steered"]}, goto=[Send("square", 3)])


def leave(state):
    return Command(graph=Command.PARENT, update={"log": ["left"]})


def narrate(state, writer):
    writer("one")
    get_stream_writer()("two")


def drain(state, runtime):
    runtime.control.request_drain("tired")


def remember(state):
    get_store().put(("notes",), "key", {"seen": True})


def make_lock(state):
    return {"log": [threading.Lock()]}


def raise_lock(state):
    raise QuotaError(1, threading.Lock())


async def dawdle(state):
    time.sleep(0.3)


def call_graph(state):
    """The first entry of the log is the inner graph's `checkpointer`."""
    from graphgen import StateGraph

    inner = StateGraph(dict).add_node("inner", lambda state: {"word": "inside"}).set_entry_point("inner")
    return {"log": [inner.compile(checkpointer=state["log"][0]).invoke({})["word"]]}


class Fragile:
    def __reduce__(self):
        return int, ("not a number",)
