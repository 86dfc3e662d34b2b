"""What listens to all runs counts from the next run on, however little of LangChain the program has imported."""

import pytest

from tests.support.chat import loopback_server

PLAIN = """
import sys
from graphgen_runtime import StateGraph

graph = StateGraph(dict).add_node("double", lambda state: {"n": state["n"] * 2}).set_entry_point("double").compile()
graph.invoke({"n": 1})
assert not [name for name in sys.modules if name.startswith(("langchain", "langsmith"))]
"""
RUN = '\ngraph.invoke({"n": 1})\n'
EVERY_MANAGER = """
from langchain_core.callbacks.base import BaseCallbackHandler, BaseCallbackManager

class Names(BaseCallbackHandler):
    def on_chain_start(self, serialized, inputs, **run):
        print(run["name"])

def with_handler(manager, *arguments, plain=BaseCallbackManager.__init__, handler=Names(), **keywords):
    plain(manager, *arguments, **keywords)
    manager.add_handler(handler)

BaseCallbackManager.__init__ = with_handler
"""
LANGSMITH = {
    "variable": "import os; os.environ['LANGSMITH_TRACING'] = 'true'" + RUN,
    "old variable": "import os; os.environ.update(LANGCHAIN_TRACING_V2='true')" + RUN,
    "configure": "import langsmith; langsmith.configure(enabled=True)" + RUN,
    "context": "import langsmith\nwith langsmith.tracing_context(enabled=True): graph.invoke({'n': 1})\n",
}


def test_a_switch_that_is_off_imports_nothing(deployed, monkeypatch):
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    assert deployed("-c", PLAIN + "print('graphgen_runtime.engine.bridge.tracing' in sys.modules)") == "False"


@pytest.mark.slow
def test_langsmith_that_is_off_loads_no_langchain(deployed):
    code = PLAIN + "from langsmith import traceable" + RUN + "print('langchain_core' in sys.modules)"
    assert deployed("-c", code) == "False"


def test_set_debug(deployed):
    printed = deployed("-c", PLAIN + "from langchain_core.globals import set_debug; set_debug(True)" + RUN)
    assert printed.count("chain/start") == 2


def test_a_handler_that_joins_every_manager(deployed):
    assert deployed("-c", PLAIN + EVERY_MANAGER + RUN).split() == ["LangGraph", "double"]


@pytest.mark.parametrize(
    "way", [pytest.param(way, marks=[pytest.mark.slow] * (way != "variable")) for way in LANGSMITH]
)
def test_langsmith_is_switched_on_between_two_runs(deployed, monkeypatch, way):
    bodies = []

    def record(path, body):
        bodies.append(body)
        return "application/json", "{}"

    wait = "from langchain_core.tracers.langchain import wait_for_all_tracers; wait_for_all_tracers()"
    with loopback_server(record) as url:
        for name, value in {"ENDPOINT": url, "API_KEY": "none", "DISABLE_RUN_COMPRESSION": "true"}.items():
            monkeypatch.setenv(f"LANGSMITH_{name}", value)
        deployed("-c", PLAIN + LANGSMITH[way] + wait)
    assert b'"name":"double"' in b"".join(bodies)
