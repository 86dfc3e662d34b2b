"""Versions of a small program, loaded in this process on LangGraph or on graphgen."""

import importlib.util
import itertools
import sqlite3
import sys
import textwrap
from contextlib import closing, contextmanager
from importlib import import_module
from pathlib import Path

from graphgen.project import Project, Target
from graphgen.review.changes import compare
from graphgen.review.outline import Survey
from graphgen.review.pairing import Pairing
from graphgen.review.survey import survey
from graphgen.trace.live import LiveProgram

PRELUDE = """\
import operator
from dataclasses import dataclass
from enum import Enum
from typing import Annotated, Any, Literal, TypedDict

from pydantic import BaseModel

from langgraph.channels import UntrackedValue
from langgraph.channels.delta import DeltaChannel
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, Send, interrupt

Log = Annotated[list, operator.add]


class State(TypedDict):
    log: Log


def say(word, **more):
    return lambda state: {"log": [word], **more}


def ask(state):
    return {"log": [interrupt("ok?")]}


def build(paths, state=None, defer=(), joins=(), **actions):
    '''`paths` is "START a b, a c". A node with no action logs its name.'''
    builder = StateGraph(state or State)
    paths = [[{"START": START, "END": END}.get(name, name) for name in path.split()] for path in paths.split(",")]
    for name in dict.fromkeys([*(name for path in paths for name in path), *(target for _, target in joins)]):
        if name not in (START, END):
            action = actions.get(name) or (ask if name.startswith("ask") else say(name))
            builder.add_node(name, action, defer=name in defer)
    for edge in (*(edge for path in paths for edge in zip(path, path[1:])), *joins):
        builder.add_edge(*edge)
    return builder


"""
MODULE = "reviewed_app"

_serials = itertools.count()


def source(body):
    return PRELUDE + textwrap.dedent(body).lstrip("\n") + "\n"


@contextmanager
def loaded(folder, body, engine):
    """Each version has the same module name, as it would from one deployment to the next."""
    file = folder / f"version_{next(_serials)}" / f"{MODULE}.py"
    file.parent.mkdir()
    file.write_text(source(body).replace("from langgraph.", f"from {engine}."), encoding="utf-8")
    spec = importlib.util.spec_from_file_location(MODULE, file)
    sys.modules[MODULE] = module = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
        yield module
    finally:
        sys.modules.pop(MODULE, None)


def surveyed(folder, body):
    """What a trace would find for `reviewed_app:graph`, without the child process."""
    with loaded(folder, body, "graphgen") as module:
        file = Path(module.__file__)
        target = Target(MODULE, file, file.parent, "graph")
        project = Project((target,), folder, folder, (), (folder,))
        return Survey.model_validate(survey(LiveProgram(project, (), {MODULE: file}, ((target, module.graph),))))


def paired(folder, old, new):
    return Pairing(surveyed(folder, old), surveyed(folder, new))


def changes_of(pairing):
    return [change for section in compare(pairing) for change in section.changes]


@contextmanager
def serving(folder, body, engine, database):
    """The version's graph with a SQLite saver, and the engine's Command."""
    with loaded(folder, body, engine) as module, closing(sqlite3.connect(database, check_same_thread=False)) as db:
        graph = module.graph.compile() if hasattr(module.graph, "add_node") else module.graph
        graph.checkpointer = import_module(f"{engine}.checkpoint.sqlite").SqliteSaver(db)
        yield graph, module.Command


def thread(name="t"):
    return {"configurable": {"thread_id": name}}
