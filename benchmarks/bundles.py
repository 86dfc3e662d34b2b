"""The size, start time and memory of bundles, beside the same programs on LangGraph. Linux only.

    python benchmarks/bundles.py [--rounds 20] [--check]

Each program starts as a new process, with bytecode already written and without `site`. Time runs until it prints its
first result, and memory is its peak resident size at that moment. The sides take turns, and the best round counts.
"""

import argparse
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import chdir
from importlib import metadata
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from graphgen.bundle import bundle_program

OWN_IMPORTS = "import operator\nfrom typing import Annotated, TypedDict\n"
SHOW = "    print({}, flush=True)\n    input()\n"
GRAPH = """
from langgraph.graph import END, START, StateGraph

class State(TypedDict):
    number: int
    log: Annotated[list, operator.add]

builder = StateGraph(State)
builder.add_node("read", lambda state: {"log": ["read"]})
builder.add_node("double", lambda state: {"log": [state["number"] * 2]})
builder.add_node("square", lambda state: {"log": [state["number"] ** 2]})
builder.add_edge(START, "read")
builder.add_conditional_edges("read", lambda state: ["double", "square"] if state["number"] else END)
"""
PLAIN = "graph = builder.compile()\n"
DURABLE = """
import sqlite3
from langgraph.checkpoint.sqlite import SqliteSaver
graph = builder.compile(SqliteSaver(sqlite3.connect(":memory:", check_same_thread=False)))
graph = graph.with_config(thread_id="1")
"""
# Each program's last lines, and the distributions that it needs on LangGraph.
PROGRAMS = {"plain": (PLAIN, ["langgraph"]), "durable": (DURABLE, ["langgraph", "langgraph-checkpoint-sqlite"])}
MOST_BYTES = {"plain": 120_000, "durable": 350_000}
MOST_EXTRA_MS, MOST_EXTRA_MB = 15, 2


class Start(NamedTuple):
    ms: float
    mb: float
    result: str


def start(program: Path, env: dict[str, str]) -> Start:
    began = perf_counter()
    command = [sys.executable, "-S", str(program)]
    with subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        result = process.stdout.readline()
        ms = (perf_counter() - began) * 1000
        if not result:
            sys.exit(f"{program.name} failed")
        status = Path(f"/proc/{process.pid}/status").read_text()
        process.communicate("\n")
    return Start(ms, int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6, result)


def installed(names: list[str]) -> tuple[int, int]:
    """How many distributions these need in all, and their bytes without bytecode."""
    found: dict[str, metadata.Distribution] = {}
    for name in (pending := list(names)):
        if name not in found:
            found[name] = metadata.distribution(name)
            needs = map(Requirement, found[name].requires or ())
            pending += [canonicalize_name(n.name) for n in needs if not n.marker or n.marker.evaluate({"extra": ""})]
    files = (Path(file.locate()) for each in found.values() for file in each.files or () if file.suffix != ".pyc")
    return len(found), sum(file.stat().st_size for file in files if file.is_file())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--check", action="store_true", help="exit 1 if a bundle misses a target")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as name, chdir(name):
        Path("baseline.py").write_text(f"{OWN_IMPORTS}if True:\n{SHOW.format(0)}")
        sides, sizes, missed = {"own imports only": Path("baseline.py")}, {"own imports only": ""}, []
        for kind, (ending, distributions) in PROGRAMS.items():
            script = 'if __name__ == "__main__":\n' + SHOW.format('graph.invoke({"number": 3})')
            Path(f"{kind}.py").write_text(OWN_IMPORTS + GRAPH + ending + script)
            bundle, (count, size) = bundle_program(f"{kind}.py", f"{kind}.pyz"), installed(distributions)
            sides |= {f"{kind}, bundle": bundle.output, f"{kind}, LangGraph": Path(f"{kind}.py")}
            sizes[f"{kind}, bundle"] = f"{bundle.size / 1e3:.0f} KB"
            sizes[f"{kind}, LangGraph"] = f"{size / 1e6:.0f} MB in {count} packages"
            missed += [f"the {kind} bundle's size"] * (bundle.size >= MOST_BYTES[kind])
        env = {"PYTHONPYCACHEPREFIX": f"{name}/bytecode"}
        envs = {
            side: env | {"PYTHONPATH": sysconfig.get_path("purelib")} if "LangGraph" in side else env for side in sides
        }
        rounds = [{side: start(sides[side], envs[side]) for side in sides} for _ in range(1 + arguments.rounds)][1:]

    best = {side: Start(*map(min, zip(*(each[side] for each in rounds), strict=True))) for side in sides}
    print(f"{'':20}{'start ms':>9}{'peak MB':>9}  size")
    for side, (ms, mb, _) in best.items():
        print(f"{side:20}{ms:9.1f}{mb:9.1f}  {sizes[side]}")
    for kind in PROGRAMS:
        ours, theirs = best[f"{kind}, bundle"], best[f"{kind}, LangGraph"]
        if ours.result != theirs.result:
            sys.exit(f"the {kind} program gave {ours.result!r}, and on LangGraph {theirs.result!r}")
        print(f"{kind}: LangGraph takes {theirs.ms / ours.ms:.0f}x the time and {theirs.mb / ours.mb:.1f}x the memory")
    plain, base = best["plain, bundle"], best["own imports only"]
    print(f"plain: {plain.ms - base.ms:.1f} ms and {plain.mb - base.mb:.2f} MB over its own imports")
    missed += ["start time"] * (plain.ms - base.ms > MOST_EXTRA_MS) + ["memory"] * (plain.mb - base.mb > MOST_EXTRA_MB)
    if missed and arguments.check:
        sys.exit(f"Missed: {', '.join(missed)}")


if __name__ == "__main__":
    main()
