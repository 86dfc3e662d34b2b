"""The real ToolNode, create_react_agent and create_agent do on graphgen what they do on LangGraph."""

import json
import sys
from functools import cache

import pytest

from tests.support.environment import ROOT, second_oracle
from tests.support.workspace import Workspace, printed, python

RUN = "import runpy; runpy.run_module('tests.chat.programs.agents', run_name='__main__', alter_sys=True)"
IN_PROCESS = f"""
import sys, graphgen.compat
graphgen.compat.install()
{RUN}
assert "langgraph.pregel._loop" not in sys.modules
"""
# Version 1.2.9 projects the summary, which is a human message, as a model's reply.
WRONG_IN_THE_FIRST_ORACLE = {"summary projections"}


@cache
def report(executable, code):
    return json.loads(printed(python(code, ROOT, executable=executable)))


def assert_same(found, expected, known=frozenset()):
    assert len(expected) == 42
    for scenario in sorted(expected.keys() - known):
        assert found[scenario] == expected[scenario], scenario


def test_in_process():
    assert_same(report(sys.executable, IN_PROCESS), report(sys.executable, RUN), WRONG_IN_THE_FIRST_ORACLE)


@pytest.mark.slow
def test_with_the_newer_libraries():
    assert_same(report(second_oracle(), IN_PROCESS), report(second_oracle(), RUN))


@pytest.mark.slow
def test_compiled(tmp_path):
    sources = {"app.py": "tests/chat/programs/agents.py", "tests/support/chat.py": "tests/support/chat.py"}
    workspace = Workspace(tmp_path, {name: (ROOT / path).read_bytes() for name, path in sources.items()})
    workspace.compile(exercise=["app.py"])
    found = json.loads(workspace.run("import runpy; runpy.run_path('app.py', run_name='__main__')"))
    assert_same(found, report(sys.executable, RUN), WRONG_IN_THE_FIRST_ORACLE)
