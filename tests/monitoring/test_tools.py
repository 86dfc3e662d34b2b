"""Real monitoring tools record the same spans on graphgen, with LangGraph not installed, as they do on LangGraph."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

PROGRAM = Path(__file__).parent / "programs" / "monitored.py"
# A span that each tool makes only once it has attached.
SIGNS = {
    "openllmetry": "goto work, work",
    "sentry": "invoke_agent Child",
    "openinference": "tools_condition",
    "langfuse": "tools_condition",
}


@pytest.mark.slow
@pytest.mark.parametrize("tool", SIGNS)
def test_span_for_span(tool, deployed):
    expected = json.loads(subprocess.check_output([sys.executable, PROGRAM, tool]))
    printed = deployed("-m", "graphgen_runtime", PROGRAM, tool)
    found = json.loads(printed)
    assert (expected["engine"], found["engine"]) == ("langgraph", "graphgen_runtime")
    assert found["spans"] == expected["spans"]
    assert f'"name": "{SIGNS[tool]}"' in printed
