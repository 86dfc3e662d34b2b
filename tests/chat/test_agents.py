"""The real ToolNode, create_react_agent and create_agent do on graphgen what they do on LangGraph."""

import json
import subprocess
import sys

import pytest

from tests.support.environment import ROOT, second_oracle

RUN = "import runpy; runpy.run_module('tests.chat.programs.agents', run_name='__main__')"
ON_GRAPHGEN = f"""
import sys, graphgen.compat
graphgen.compat.install()
{RUN}
assert "langgraph.pregel._loop" not in sys.modules
"""
# It projects the summary, which is a human message, as a model's reply.
WRONG_IN_1_2_9 = {"summary projections"}


def report(python, code):
    done = subprocess.run([python, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("oracle", ["1.2.9", pytest.param("1.3.6", marks=pytest.mark.slow)])
def test_prebuilt_agents(oracle):
    python = sys.executable if oracle == "1.2.9" else second_oracle()
    expected, found = report(python, RUN), report(python, ON_GRAPHGEN)
    assert len(expected) == 42
    for scenario in expected.keys() - (WRONG_IN_1_2_9 if oracle == "1.2.9" else set()):
        assert found[scenario] == expected[scenario], scenario
