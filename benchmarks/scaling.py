"""How compile time, output size, load time and run time grow with a graph's nodes, and run time with its Sends.

    python benchmarks/scaling.py [--nodes 100 1000 10000] [--sends 1000 100000] [--max-growth 3]

Each figure is divided by the size, so linear growth shows as a column that stays level. Times are CPU time.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

HEADER = """\
import operator
from typing import Annotated, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.types import Send


class State(TypedDict):
    count: Annotated[int, operator.add]
    items: Annotated[list, operator.add]


def work(state):
    return {"count": 1}


def route(state):
    return "on"


builder = StateGraph(State)
"""
SENDS = """\
builder.add_node("each", lambda item: {"count": 1, "items": [item]})
builder.add_conditional_edges(START, lambda state: [Send("each", item) for item in range(SIZE)])
"""
MEASURE = """\
import asyncio, json, sys
from time import process_time
from graphgen_runtime.checkpoint.memory import InMemorySaver
import graphgen_runtime.pregel, graphgen_runtime.v1

size, config = int(sys.argv[1]), {"recursion_limit": 10**6, "configurable": {"thread_id": "1"}}
started = process_time()
from program import graph
times = {"load": process_time() - started}
calls = {"invoke": lambda: graph.invoke({}, config), "ainvoke": lambda: asyncio.run(graph.ainvoke({}, config))}
if sys.argv[2] == "sends":
    calls["saved"] = lambda: graph.copy({"checkpointer": InMemorySaver()}).invoke({}, config)
for name, call in calls.items():
    for _ in range(3):
        started = process_time()
        assert call()["count"] == size
        times[name] = min(times.get(name, 1e9), process_time() - started)
print(json.dumps(times))
"""
UNITS = {"compile": ("ms", 1e3), "output": ("bytes", 1)}  # the others are in microseconds


def source(shape: str, size: int) -> str:
    """A program with one line for each node and each edge, as a person or a code generator would write it."""
    if shape == "sends":
        return f"{HEADER}{SENDS.replace('SIZE', str(size))}graph = builder.compile()\n"
    names = [f'"n{number}"' for number in range(size)]
    lines = [f"builder.add_node({name}, work)" for name in names]
    if shape == "fan":
        lines += [f"builder.add_edge(START, {name})" for name in names]
        lines += ['builder.add_node("last", lambda state: None)', f'builder.add_edge([{", ".join(names)}], "last")']
    else:
        for at, (start, end) in enumerate(zip(["START", *names], [*names, "END"], strict=True)):
            routed = f'builder.add_conditional_edges({start}, route, {{"on": {end}, "off": END}})'
            lines.append(routed if at % 4 == 3 else f"builder.add_edge({start}, {end})")
    return HEADER + "\n".join([*lines, "graph = builder.compile()\n"])


def python(*arguments: str, folder: Path) -> tuple[str, float]:
    """What it prints, and the CPU time that it and its own children took."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    result = subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stderr)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return result.stdout, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure(shape: str, size: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as name:
        folder, output = Path(name), Path(name, "out")
        (folder / "program.py").write_text(source(shape, size))
        _, seconds = python("-m", "graphgen", "compile", "program.py", "-o", "out/program.py", folder=folder)
        python("-m", "compileall", "program.py", folder=output)
        times = json.loads(python("-c", MEASURE, str(size), shape, folder=output)[0])
        if shape == "sends":
            return {name: time for name, time in times.items() if name != "load"}
        return {"compile": seconds, "output": (output / "program.py").stat().st_size, **times}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--nodes", type=int, nargs="+", default=[100, 1000, 10_000])
    parser.add_argument("--sends", type=int, nargs="+", default=[1000, 100_000])
    parser.add_argument("--max-growth", type=float, default=3, help="of a figure per unit, from one size to the next")
    options = parser.parse_args()
    too_steep = []
    for shape, sizes in (("chain", options.nodes), ("fan", options.nodes), ("sends", options.sends)):
        previous: dict[str, float] = {}
        for size in sizes:
            figures = {name: total / size for name, total in measure(shape, size).items()}
            units = {name: UNITS.get(name, ("us", 1e6)) for name in figures}
            shown = (f"{name} {figures[name] * factor:7.1f} {unit}" for name, (unit, factor) in units.items())
            print(f"{shape:5} {size:7,}  each:", *shown, sep="  ", flush=True)
            steep = (name for name in previous if figures[name] > options.max_growth * previous[name])
            too_steep += [f"{name} of {shape} at {size:,}" for name in steep]
            previous = figures
    if too_steep:
        print("Not linear:", ", ".join(too_steep))
    return bool(too_steep)


if __name__ == "__main__":
    sys.exit(main())
