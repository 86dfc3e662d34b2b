"""Where langchain-core is not installed, graphs run, and what needs it says so."""

import json
import subprocess
import sys

import pytest

SCRIPT = """
import json, os, sys, warnings
sys.modules["langchain_core"] = None
from typing import TypedDict
import graphgen

def build(node=lambda state: {"n": 1}):
    return graphgen.StateGraph(TypedDict("State", {"n": int})).add_node("a", node).set_entry_point("a").compile()

def traced():
    os.environ["LANGSMITH_TRACING"] = "true"
    with warnings.catch_warnings(record=True) as caught:
        return build().invoke({"n": 0}), [str(warning.message) for warning in caught]

USES = {
    "messages": lambda: list(build().stream({"n": 0}, stream_mode=["messages", "updates"])),
    "v3": lambda: build().stream_events({"n": 0}, version="v3").output,
    "mermaid": lambda: build().get_graph().draw_mermaid(with_styles=False),
    "hasattr": lambda: hasattr(build(), "anything"),
    "callbacks": lambda: build().invoke({"n": 0}, {"callbacks": [object()]}),
    "add_messages": lambda: graphgen.add_messages,
    "chain": lambda: build() | dict,
    "with_retry": lambda: build().with_retry(),
    "astream_events": lambda: build().astream_events({"n": 0}),
    "dict node": lambda: build({"n": len}),
    "ascii": lambda: build().get_graph().draw_ascii(),
    "tracing": traced,
}
report = {}
for name, use in USES.items():
    try:
        report[name] = use()
    except ModuleNotFoundError as error:
        report[name] = str(error)
print(json.dumps(report))
"""


@pytest.fixture(scope="module")
def report():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_what_works(report):
    assert report["messages"] == [["updates", {"a": {"n": 1}}]]
    assert report["v3"] == {"n": 1}
    assert report["mermaid"] == "graph TD;\n\t__start__ --> a;\n\ta --> __end__;\n"
    assert report["hasattr"] is False


@pytest.mark.parametrize(
    "use", ["callbacks", "add_messages", "chain", "with_retry", "astream_events", "dict node", "ascii"]
)
def test_what_needs_it(report, use):
    assert report[use].endswith("needs langchain-core. Install it with: pip install langchain-core")


def test_tracing_that_cannot_happen_warns(report):
    result, (warning,) = report["tracing"]
    assert result == {"n": 1}
    assert "nothing is traced without langchain-core" in warning
