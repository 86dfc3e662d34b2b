"""The runtime modules that a plain graph's first `invoke` loads, found by watching one in a new process."""

from __future__ import annotations

import operator
import os
import subprocess
import sys
import threading
from functools import cache
from typing import Annotated, TypedDict

from graphgen.diagnostics import refusal
from graphgen_runtime.aliases import RUNTIME

_CHILD = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import run_sample; run_sample()"
_SECONDS = 60


class _State(TypedDict):
    log: Annotated[list[int], operator.add]


@cache
def first_run_modules() -> frozenset[str]:
    # Tracing that is switched on would load more, and the bundle's bytes must not depend on that.
    env = {name: value for name, value in os.environ.items() if not name.startswith(("LANGSMITH_", "LANGCHAIN_"))}
    paths = [os.path.abspath(entry) for entry in sys.path if entry]
    child = subprocess.run([sys.executable, "-I", "-c", _CHILD, *paths], env=env, capture_output=True, text=True)
    if child.returncode:
        raise refusal(f"graphgen's own sample graph did not run:\n{child.stderr}")
    return frozenset(name.partition(".")[2] for name in child.stdout.split() if name.partition(".")[0] == RUNTIME)


def run_sample() -> None:
    """It branches, fans out to nodes that block, and joins."""
    from graphgen import START, StateGraph

    names = ["a", "b", "c"]
    together = threading.Barrier(len(names), timeout=_SECONDS)
    builder = StateGraph(_State).add_node("last", lambda state: {"log": []})
    for name in names:
        builder.add_node(name, lambda state: {"log": [together.wait()]})
    builder.add_conditional_edges(START, lambda state: names, names).add_edge(names, "last")
    builder.compile().invoke({"log": []})
    print(*sys.modules)
