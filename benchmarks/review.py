"""The time of `diff` and `draw`, as a ratio to that of `compile` on the same target.

python benchmarks/review.py
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = 3
AGENT = Path(__file__).resolve().parents[1] / "examples" / "approval_agent.py"
CHAIN = """\
from typing import TypedDict
from langgraph.graph import START, StateGraph

class State(TypedDict):
    n: int

builder = StateGraph(State)
builder.add_sequence([(f"node_{{i}}", lambda state: None) for i in range({size})])
builder.add_edge(START, "node_0")
graph = builder.compile()
"""
COMMANDS = {
    "compile": ["compile", "app.py", "-o", "out"],
    "diff": ["diff", "--base", "HEAD", "app.py", "--format", "markdown"],
    "draw": ["draw", "app.py"],
}


def measure(arguments: list[str], folder: Path) -> tuple[float, float]:
    """Seconds on the clock, and of CPU in all processes."""
    shutil.rmtree(folder / "out", ignore_errors=True)
    start, before = time.perf_counter(), os.times()
    done = subprocess.run([sys.executable, "-m", "graphgen", *arguments], cwd=folder, capture_output=True, text=True)
    if done.returncode > 1:
        sys.exit(done.stderr)
    return time.perf_counter() - start, sum(os.times()[2:4]) - sum(before[2:4])


def compare(name: str, old: str, new: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "app.py").write_text(old)
        git = ["git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
        for arguments in (["init"], ["add", "."], ["commit", "-m", "old"]):
            subprocess.run([*git, *arguments], cwd=folder, check=True, capture_output=True)
        (folder / "app.py").write_text(new)
        rounds = [[measure(arguments, folder) for arguments in COMMANDS.values()] for _ in range(ROUNDS)]
    (clock, cpu), *others = (tuple(map(min, zip(*times, strict=True))) for times in zip(*rounds, strict=True))
    ratios = " | ".join(f"{each[0] / clock:.2f} ({each[1] / cpu:.2f})" for each in others)
    print(f"| {name} | {clock:.2f} s ({cpu:.2f} s) | {ratios} |", flush=True)


def main() -> None:
    print(f"Best of {ROUNDS}, on the clock (and in CPU time)\n\n| Program | {' | '.join(COMMANDS)} |\n{'| --- ' * 4}|")
    for size in (5, 1_000):
        compare(f"chain of {size:,} nodes", CHAIN.format(size=size), CHAIN.format(size=size + 1))
    compare(AGENT.name, AGENT.read_text(), AGENT.read_text().replace('"tools"', '"act"'))


if __name__ == "__main__":
    main()
