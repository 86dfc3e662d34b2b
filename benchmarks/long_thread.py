"""The cost of a step early and late in one long thread, with state of constant size.

    python benchmarks/long_thread.py [--late 10000] [--max-growth 1.5]

Two threads are grown, one to step 100 and one to step --late, each in a saver of its own. Short runs are then
timed in turn, so that a busy machine slows both alike. LangGraph is timed in the same way, if it is installed.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from importlib.util import find_spec
from time import process_time
from typing import Any, TypedDict

EARLY, ROUNDS = 100, 15
CONFIG = {"configurable": {"thread_id": "long"}, "recursion_limit": 10**9}


class State(TypedDict):
    left: int
    text: str


@contextmanager
def open_saver(package: str, kind: str) -> Iterator[Any]:
    if kind == "memory":
        yield import_module(f"{package}.checkpoint.memory").InMemorySaver()
        return
    sqlite_saver = import_module(f"{package}.checkpoint.sqlite").SqliteSaver
    with tempfile.TemporaryDirectory() as folder, sqlite_saver.from_conn_string(f"{folder}/threads.db") as saver:
        saver.conn.execute("PRAGMA synchronous = OFF")  # waiting for the disk would hide any growth
        yield saver


def thread_at(package: str, saver: Any, step: int) -> Any:
    graphs = import_module(f"{package}.graph")
    builder = graphs.StateGraph(State).add_node("count", lambda state: {"left": state["left"] - 1, "text": "x" * 200})
    builder.add_edge(graphs.START, "count")
    builder.add_conditional_edges("count", lambda state: "count" if state["left"] else graphs.END)
    graph = builder.compile(checkpointer=saver)
    graph.invoke({"left": step}, CONFIG)
    return graph


# What is timed, and how many of the unit one call holds.
OPERATIONS: dict[str, tuple[Callable[[Any], Any], int]] = {
    "step": (lambda graph: graph.invoke({"left": 10}, CONFIG), 10),
    "invoke": (lambda graph: graph.invoke({"left": 1}, CONFIG), 1),
    "get_state": (lambda graph: graph.get_state(CONFIG), 1),
    "last 3 states": (lambda graph: list(graph.get_state_history(CONFIG, limit=3)), 1),
}


def microseconds(package: str, kind: str, late: int) -> dict[str, list[float]]:
    """The least CPU time of each operation, early and late."""
    with ExitStack() as stack:
        graphs = [thread_at(package, stack.enter_context(open_saver(package, kind)), step) for step in (EARLY, late)]
        best = {name: [float("inf")] * 2 for name in OPERATIONS}
        for name, (operation, units) in OPERATIONS.items():
            for _ in range(ROUNDS):
                for index, graph in enumerate(graphs):
                    began = process_time()
                    operation(graph)
                    best[name][index] = min(best[name][index], (process_time() - began) * 1e6 / units)
        return best


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--late", type=int, default=10_000, metavar="STEP", help="the length of the long thread")
    parser.add_argument("--max-growth", type=float, metavar="X", help="fail if anything costs X times more when late")
    args = parser.parse_args()
    if args.late < 1:
        parser.error("--late must be at least 1")
    worst = 0.0
    print(f"{'CPU microseconds':<22}{f'step {EARLY}':>10}{f'step {args.late}':>12}{'growth':>8}   LangGraph's")
    for kind in ("memory", "sqlite"):
        ours = microseconds("graphgen", kind, args.late)
        theirs = microseconds("langgraph", kind, args.late) if find_spec("langgraph") else {}
        for name, (early, late) in ours.items():
            worst = max(worst, late / early)
            beside = "{:.0f} -> {:.0f}".format(*theirs[name]) if theirs else "not installed"
            print(f"{kind:<8}{name:<14}{early:>10.0f}{late:>12.0f}{late / early:>7.2f}x   {beside}", flush=True)
    return 1 if args.max_growth and worst > args.max_growth else 0


if __name__ == "__main__":
    sys.exit(main())
