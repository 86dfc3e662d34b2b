"""One program for each check, and small edits to it.

A line that ends in `# <-` must be reported, and no other. `symptom` is an expression that is true when the program
goes wrong on LangGraph, so each warning and each harmless near miss is confirmed by a run.
"""

import importlib.util
import sys
import textwrap
import warnings
from contextlib import contextmanager
from dataclasses import dataclass, field
from unittest import mock

import pytest

from graphgen import builder
from graphgen.analysis.usage import Usage
from graphgen.checks.run import analyse
from graphgen.project import discover
from graphgen.trace.live import LiveProgram
from graphgen.trace.recorder import Recorder
from graphgen_runtime.graph.state import StateGraph

PRELUDE = """\
import asyncio, contextlib, dataclasses, enum, functools, logging, operator, os, subprocess, sys
from collections import Counter, defaultdict, deque
from typing import Annotated, Literal, NamedTuple, NotRequired, Optional, TypedDict
from pydantic import BaseModel, Field
from langgraph.cache.memory import InMemoryCache
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.errors import GraphInterrupt
from langgraph.graph import END, START, StateGraph
from langgraph.types import CachePolicy, Command, Overwrite, RetryPolicy, Send, interrupt

class State(TypedDict, total=False):
    n: int
    text: str
    log: Annotated[list, operator.add]

def say(word):
    return lambda state: {"log": [word]}

"""
THREAD = {"configurable": {"thread_id": "1"}, "recursion_limit": 12}


@dataclass
class Mistake:
    """Each edit is (old, new, old, new, ...)."""

    check: str
    program: str
    symptom: str
    warns: dict = field(default_factory=dict)  # it still goes wrong, and is reported
    harmless: dict = field(default_factory=dict)  # it works, and is not reported
    unsure: dict = field(default_factory=dict)  # it may go wrong, and is not reported
    header: str = ""

    def source(self, edit):
        text = textwrap.dedent(self.program)
        for old, new in zip(edit[::2], edit[1::2], strict=True):
            assert old in text, old
            text = text.replace(old, new)
        return self.header + PRELUDE + text

    def confirm(self, kind, edit, folder):
        source = self.source(edit)
        found = [each for each in check_in_process(source, folder) if each["name"] in (self.check, "")]
        marked = [number for number, line in enumerate(source.splitlines(), 1) if line.endswith("# <-")]
        assert [each["site"][1] for each in found] == (marked if kind == "warns" else []), found
        assert all(each["name"] and each["remedy"] for each in found), found
        assert marked or kind != "warns"
        if kind != "unsure":
            assert bool(on_langgraph(source, self.symptom, folder)) == (kind == "warns")


def each_edit(*mistakes):
    rows = [
        pytest.param(mistake, kind, edit, id=f"{mistake.check}-{kind}-{name}")
        for mistake in mistakes
        for kind in ("warns", "harmless", "unsure")
        for name, edit in ({"as written": ()} if kind == "warns" else {}).items() | getattr(mistake, kind).items()
    ]
    return pytest.mark.parametrize(("mistake", "kind", "edit"), sorted(rows, key=lambda row: row.id))


def check_in_process(source, folder):
    with traced_in_process(source, folder) as program:
        return analyse(program)["findings"]


@contextmanager
def traced_in_process(source, folder):
    """What the trace's child does, without the cost of a process."""
    file = folder / "checked.py"
    file.write_text(source.replace("from langgraph.", "from graphgen_runtime."), encoding="utf-8")
    project = discover(file)
    recorder = Recorder(project, (), pytest.fail)
    with (
        mock.patch.object(StateGraph, "compile", StateGraph.compile),
        mock.patch.object(StateGraph, "toolchain"),
        mock.patch.object(builder.StateGraph, "toolchain"),
        mock.patch.object(Usage, "_note_libraries"),  # here, it would take other tests for libraries
    ):
        recorder.install()
        with _loaded(file):
            recorder.keep_uncompiled()
            yield LiveProgram(
                project, tuple(recorder.graphs.values()), {file.stem: file}, ((project.targets[0], None),)
            )


def on_langgraph(source, expression, folder):
    import asyncio

    from langgraph.types import Command

    file = folder / "original.py"
    file.write_text(source, encoding="utf-8")
    with _loaded(file) as module:

        def run(state=None, graph=None):
            graph, state = graph or module.graph, {"n": 1} if state is None else state
            return asyncio.run(graph.ainvoke(state, THREAD))

        def error(action=run):
            try:
                action()
            except Exception as failure:
                return type(failure).__name__

        names = {"run": run, "error": error, "resume": lambda: run(Command(resume="yes")), "THREAD": THREAD}
        return eval(expression, vars(module) | names)


@contextmanager
def _loaded(file):
    spec = importlib.util.spec_from_file_location(file.stem, file)
    sys.modules[file.stem] = module = importlib.util.module_from_spec(spec)
    try:
        with warnings.catch_warnings(action="ignore"):
            # Not imported: cached bytecode passes for a file of the same size that was written in the same second.
            exec(compile(file.read_bytes(), file, "exec", dont_inherit=True), vars(module))
            yield module
    finally:
        del sys.modules[file.stem]
