"""Modules that a release generated are never written again here, and must run on every later runtime."""

import asyncio
import runpy

import pytest

from graphgen import Command, InMemorySaver, InMemoryStore
from tests.support.environment import ROOT
from tests.support.graphs import thread

RELEASED = sorted((ROOT / "tests" / "fixtures" / "generated").glob("v*/surface.py"))


@pytest.fixture(params=RELEASED, ids=lambda file: file.parent.name)
def module(request):
    return runpy.run_path(str(request.param))


def test_the_fixture_uses_all_that_v1_lists():
    import graphgen_runtime.v1

    listed = graphgen_runtime.v1.__doc__.partition("members:")[2].partition("A change")[0].replace(",", " ").split()
    code = RELEASED[0].read_text(encoding="utf-8")
    members = [name for name in listed if name.islower() and name != "__call__"]
    assert len(members) > 30
    assert [name for name in members if f".{name}" not in code] == []


def test_it_runs_pauses_and_resumes(module):
    graph = module["graph"].copy({"checkpointer": InMemorySaver(), "store": InMemoryStore()})
    paused = asyncio.run(graph.ainvoke({"log": []}, thread()))
    assert [pause.value for pause in paused["__interrupt__"]] == ["last word?"]
    log = asyncio.run(graph.ainvoke(Command(resume="bye"), thread()))["log"]
    assert log == ["first", "second", "handled risky", "thread 1", "echo", "joined", "bye"]


def test_its_bare_and_model_graphs_run(module):
    assert module["bare"].invoke("hello") == "HELLO"
    assert module["counter"].invoke({"n": 0}) == {"n": 3}
