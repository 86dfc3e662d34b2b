"""A CPU-bound `Send` fan-out on two worker processes, beside the same graph in one process and on LangGraph.

    python benchmarks/executors.py [--tasks 8] [--rounds 5] [--min-speedup 1.5]

It needs two idle cores. The sides take turns, and the best round counts, so starting the workers is left out.
"""

import argparse
import multiprocessing
import operator
import sys
from collections.abc import Callable
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from time import perf_counter
from typing import Annotated, Any, TypedDict

WORKERS, ITERATIONS, IDLE_TASKS = 2, 2_000_000, 100


class State(TypedDict):
    sizes: list[int]
    sums: Annotated[list[int], operator.add]


def crunch(size: int) -> dict[str, list[int]]:
    return {"sums": [sum(number * number % 7 for number in range(size))]}


def fan_out(package: str) -> Any:
    graphs, send = import_module(f"{package}.graph"), import_module(f"{package}.types").Send
    builder = graphs.StateGraph(State).add_node(crunch)
    builder.add_conditional_edges(graphs.START, lambda state: [send("crunch", size) for size in state["sizes"]])
    return builder.compile()


def start_executors(stack: ExitStack) -> dict[str, Executor]:
    pool = ProcessPoolExecutor(WORKERS, multiprocessing.get_context("spawn"))
    executors: dict[str, Executor] = {"process pool": stack.enter_context(pool)}
    if find_spec("distributed"):
        from distributed import Client, LocalCluster

        on_loopback: dict[str, Any] = {"processes": True, "host": "127.0.0.1", "dashboard_address": None}
        cluster = stack.enter_context(LocalCluster(n_workers=WORKERS, threads_per_worker=1, **on_loopback))
        executors["Dask"] = stack.enter_context(Client(cluster)).get_executor(pure=False)
    return executors


def best_seconds(sides: dict[str, Callable[[Any], Any]], sizes: list[int], rounds: int) -> dict[str, float]:
    expected = [crunch(size)["sums"][0] for size in sizes]
    best = dict.fromkeys(sides, float("inf"))
    for _ in range(rounds):
        for name, invoke in sides.items():
            began = perf_counter()
            result = invoke({"sizes": sizes})
            best[name] = min(best[name], perf_counter() - began)
            if result["sums"] != expected:
                sys.exit(f"{name} gave a wrong result")
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tasks", type=int, default=8)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--min-speedup", type=float, default=0, help="exit 1 if an executor gains less than this")
    arguments = parser.parse_args()

    graph = fan_out("graphgen")
    sides = {"LangGraph": fan_out("langgraph").invoke} if find_spec("langgraph") else {}
    sides["one process"] = graph.invoke
    with ExitStack() as stack:
        executors = start_executors(stack)
        for name, executor in executors.items():
            sides[name] = partial(graph.invoke, config={"configurable": {"graphgen_executors": {"crunch": executor}}})
        idle = best_seconds(sides, [0] * IDLE_TASKS, arguments.rounds)
        busy = best_seconds(sides, [ITERATIONS + task for task in range(arguments.tasks)], arguments.rounds)

    speedups = {name: busy["one process"] / seconds for name, seconds in busy.items()}
    print(f"{'':14}{'seconds':>8}{'speed-up':>10}{'ms per empty task':>19}")
    for name in sides:
        print(f"{name:14}{busy[name]:8.2f}{speedups[name]:9.2f}x{idle[name] * 1000 / IDLE_TASKS:19.3f}")
    if slow := [name for name in executors if speedups[name] < arguments.min_speedup]:
        sys.exit(f"Less than {arguments.min_speedup}x: {', '.join(slow)}")


if __name__ == "__main__":
    main()
