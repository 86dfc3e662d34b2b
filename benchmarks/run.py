#!/usr/bin/env python3
"""Time each workload on LangGraph and compiled by graphgen, side by side.

Run it with the Python that has graphgen installed. docs/benchmarks.md describes the method.
"""

from __future__ import annotations

import argparse
import ast
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import geometric_mean

import floors

HERE = Path(__file__).resolve().parent
STARTS, ROUNDS, PATIENCE = 3, 5, 300
COLUMNS = {"wall": "time", "cpu": "cpu", "cold": "cold", "rss": "memory"}
BESIDE = {"second": "second LangGraph", "late": "wired late", "floor": "plain Python"}
ENV = {k: v for k, v in os.environ.items() if not k.startswith(("LANGSMITH_", "LANGCHAIN_", "PYTHONDONTWRITE"))}


class Failure(Exception):
    """Why a workload has no figures."""


class Worker:
    """One process that has imported a workload and given its first result."""

    def __init__(self, scratch: Path, python: str, program: Path, *flags: str) -> None:
        self.log = tempfile.TemporaryFile("w+", dir=scratch)
        began = time.perf_counter()
        self.process = subprocess.Popen(
            [python, str(HERE / "worker.py"), str(program), *flags],
            cwd=scratch, env=ENV, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self.log, text=True,
        )  # fmt: skip
        self.watchdog = threading.Timer(PATIENCE, self.process.kill)
        self.watchdog.start()
        try:
            self.result, self.rss, self.uses_langgraph = self.read()
        except BaseException:
            self.close()
            raise
        self.cold = time.perf_counter() - began

    def read(self) -> tuple:
        line = self.process.stdout.readline()
        if not line:
            self.log.seek(0)
            raise Failure(f"the program stopped:\n{self.log.read()[-1500:]}")
        try:
            return ast.literal_eval(line)
        except (ValueError, SyntaxError):
            raise Failure(f"the result is not plain data: {line[:300]}") from None

    def batch(self) -> tuple[float, float]:
        print(file=self.process.stdin, flush=True)
        result, wall, cpu = self.read()
        if result != self.result:
            raise Failure("a later run() gave another result than the first")
        return wall, cpu

    def close(self) -> None:
        self.watchdog.cancel()
        self.process.kill()
        self.process.communicate()
        self.log.close()


def compile_workload(source: Path, out: Path) -> float:
    began = time.perf_counter()
    command = [sys.executable, "-m", "graphgen", "compile", source.name, "-o", str(out)]
    try:
        built = subprocess.run(command, cwd=source.parent, env=ENV, capture_output=True, text=True, timeout=PATIENCE)
    except subprocess.TimeoutExpired:
        raise Failure(f"compile gave no answer in {PATIENCE} s") from None
    if built.returncode:
        raise Failure(f"compile failed:\n{built.stderr[-1500:]}")
    return time.perf_counter() - began


def measure(workload: Path, args: argparse.Namespace) -> dict:
    row: dict = {"name": workload.stem, "kind": kind_of(workload)}
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        scratch = Path(folder)
        source = scratch / "src" / workload.name
        source.parent.mkdir()
        source.write_bytes(workload.read_bytes())
        row["compile"] = compile_workload(source, scratch / "out")
        compiled = (sys.executable, scratch / "out" / workload.name)
        sides: dict[str, tuple] = {"langgraph": (args.langgraph_python, source), "compiled": compiled}
        if args.second_python:
            sides["second"] = (args.second_python, source)
        if args.late:
            sides["late"] = (sys.executable, source, "--late")
        if hasattr(floors, workload.stem):
            sides["floor"] = (*compiled, "--floor")

        workers: dict[str, list[Worker]] = {side: [] for side in sides}
        for _ in range(STARTS):
            for side, command in sides.items():
                workers[side].append(Worker(scratch, *command))
                stack.callback(workers[side][-1].close)
        if any(worker.uses_langgraph for worker in workers["compiled"]):
            raise Failure("the compiled program imports LangGraph's engine or graphgen")
        want = workers["langgraph"][0].result
        for side, started in workers.items():
            for worker in started:
                if worker.result != want:
                    raise Failure(f"results differ:\n  langgraph {want!r:.300}\n  {side} {worker.result!r:.300}")

        rounds = [{side: workers[side][-1].batch() for side in sides} for _ in range(ROUNDS)]
    for side, started in workers.items():
        wall, cpu = (min(one[side][i] for one in rounds) for i in (0, 1))
        row[side] = {"wall": wall, "cpu": cpu, "cold": min(w.cold for w in started), "rss": min(w.rss for w in started)}
    row["ratio"] = {key: row["langgraph"][key] / row["compiled"][key] for key in COLUMNS}
    row["ratio"] |= {side: row["langgraph"]["wall"] / row[side]["wall"] for side in BESIDE if side in row}
    return row


def kind_of(workload: Path) -> str:
    return ast.get_docstring(ast.parse(workload.read_bytes())).partition(":")[0]


def describe(row: dict) -> str:
    """Every ratio is the first LangGraph's figure over the other side's, so higher is better."""
    ratio = row["ratio"]
    cells = [f"{row['name']:<20}", *(f"{label} {ratio[key]:6.1f}x" for key, label in COLUMNS.items())]
    if "compile" in row:
        cells.append("({:.2f} -> {:.3f} ms)".format(*(row[side]["wall"] * 1e3 for side in ("langgraph", "compiled"))))
    return "   ".join(cells + [f"{label} {ratio[side]:.1f}x" for side, label in BESIDE.items() if side in ratio])


def means(rows: list[dict]) -> dict[str, dict[str, float]]:
    """Geometric means by kind, then over all but those that time a sleep, or have no generated code."""
    groups = {kind: [r for r in rows if r["kind"] == kind] for kind in sorted({r["kind"] for r in rows})}
    groups["all"] = [r for r in rows if r["kind"] not in ("blocking", "functional")] or rows
    keys = [key for key in (*COLUMNS, "second", "late") if key in rows[0]["ratio"]]
    return {name: {k: geometric_mean(r["ratio"][k] for r in group) for k in keys} for name, group in groups.items()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", metavar="NAMES", nargs="+", help="workloads or kinds, split by spaces or commas")
    parser.add_argument("--langgraph-python", metavar="PATH", default=sys.executable, help="the Python with LangGraph")
    parser.add_argument("--json", action="store_true", help="print the figures as JSON (seconds and MB)")
    parser.add_argument("--second-python", metavar="PATH", help="a Python with another LangGraph, to show beside")
    parser.add_argument("--late", action="store_true", help="also run each workload uncompiled, on the runtime alone")
    args = parser.parse_args()
    for option in ("langgraph_python", "second_python"):
        if python := getattr(args, option):
            if not os.path.isfile(python):
                parser.error(f"no such file: {python}")
            setattr(args, option, os.path.abspath(python))

    workloads = sorted((HERE / "workloads").glob("*.py"), key=lambda w: (kind_of(w), w.stem))
    if args.only:
        wanted = set(",".join(args.only).split(","))
        if unknown := wanted - {name for w in workloads for name in (w.stem, kind_of(w))}:
            parser.error(f"no such workload or kind: {', '.join(sorted(unknown))}")
        workloads = [w for w in workloads if wanted & {w.stem, kind_of(w)}]

    report = sys.stderr if args.json else sys.stdout
    rows, failures = [], {}
    for workload in workloads:
        try:
            rows.append(measure(workload, args))
            print(describe(rows[-1]), file=report, flush=True)
        except Failure as why:
            failures[workload.stem] = str(why)
            print(f"FAIL {workload.stem}: {why}", file=report, flush=True)
    summary = means(rows) if rows else {}
    for name, ratio in summary.items():
        print(describe({"name": f"mean of {name}", "ratio": ratio}), file=report)
    if args.json:
        print(json.dumps({"workloads": rows, "means": summary, "failures": failures}, indent=2))
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
