"""Processes that run programs/threads.py, on LangGraph or compiled, and take turns on one file."""

import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.support.workspace import BLOCKER, Workspace

PROGRAMS = Path(__file__).parent / "programs"
SCENARIOS = (
    "parallel two_questions sends join defer breakpoints failure subgraphs sent_subgraphs remembering_subgraph "
    "messages delta channels values"
).split()
TURNS = range(3)


def compiled(folder, name):
    workspace = Workspace(folder, {name: (PROGRAMS / name).read_bytes()})
    workspace.compile(name)
    return workspace


@contextmanager
def player(python, folder, blocked=()):
    code = BLOCKER.format(blocked=blocked) + "import runpy; runpy.run_path('threads.py', run_name='__main__')"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([python, "-B", "-c", code], cwd=folder, text=True, **pipes) as process:

        def take_turn(file, scenario, turn, durability="sync"):
            print(json.dumps([str(file), scenario, turn, durability]), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield take_turn


def compiled_player(folder):
    return player(sys.executable, compiled(folder, "threads.py").out, blocked=("langgraph", "graphgen"))
