"""Tools look for LangGraph before the program loads, and before the runtime answers to that name."""

import importlib.metadata
import subprocess
import sys

import pytest

INSTALL = "import graphgen_runtime.compat; graphgen_runtime.compat.install()\n"
METADATA = """
from importlib import metadata, util
print(metadata.version("LangGraph"), [each.version for each in metadata.distributions() if each.name == "langgraph"])
print(bool(util.find_spec("langgraph")), bool(util.find_spec("langgraph.pregel")), util.find_spec("langgraph.absent"))
print(list(metadata.distributions(name="langgraph", path=["elsewhere"])), bool(metadata.entry_points()))
"""


def test_the_runtime_is_found_as_langgraph(deployed):
    assert deployed("-c", INSTALL + METADATA).splitlines() == ["1.2.9 ['1.2.9']", "True True None", "[] True"]


def test_an_installed_langgraph_is_listed_once():
    printed, version = subprocess.check_output([sys.executable, "-c", INSTALL + METADATA]), importlib.metadata.version
    assert printed.decode().startswith(f"{version('langgraph')} ['{version('langgraph')}']")


@pytest.mark.parametrize(
    "probe",
    [
        "import langgraph",
        "import langgraph.pregel",
        "import langgraph.checkpoint",
        "importlib.util.find_spec('langgraph.errors')",
        "sys.modules['langgraph'] = None",
        pytest.param("from langgraph.prebuilt import ToolNode", marks=pytest.mark.slow),
    ],
)
def test_a_probe_that_found_no_engine_is_no_obstacle(deployed, probe):
    before = f"import contextlib, importlib.util, sys\nwith contextlib.suppress(ImportError): {probe}\n"
    after = "import langgraph.checkpoint.memory, langgraph.types\n"
    after += "print(langgraph.types.__name__, langgraph.checkpoint.memory.__name__)"
    assert deployed("-c", before + INSTALL + after) == "graphgen_runtime.types graphgen_runtime.checkpoint.memory"


def test_a_name_that_the_probe_bound_leads_to_the_runtime(deployed):
    code = f"import langgraph\n{INSTALL}from langgraph.types import Send\nprint(langgraph.types.Send is Send)"
    assert deployed("-c", code) == "True"


@pytest.mark.slow
def test_storage_of_another_distribution_that_came_first_stays(deployed):
    after = "import langgraph.store.memory as memory, langgraph\n"
    after += "print(langgraph.store.base.BaseStore is BaseStore, issubclass(memory.InMemoryStore, BaseStore))"
    assert deployed("-c", f"from langgraph.store.base import BaseStore\n{INSTALL}{after}") == "True True"
