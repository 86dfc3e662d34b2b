"""`pytest --graphgen`."""

import os
import subprocess
import sys
import tomllib

import pytest

from tests.support.environment import ROOT

FILES = {
    "conftest.py": "from langgraph.graph import StateGraph\n",
    "eager.py": "import langgraph.constants\n",
    "test_graph.py": """
from langgraph.graph import StateGraph
from langgraph.store.base import BaseStore

def test_graph():
    graph = StateGraph(dict).add_node("a", lambda state: {"n": 2}).set_entry_point("a").compile()
    assert graph.invoke({"n": 1}) == {"n": 2}
    print("homes:", type(graph).__module__.split(".")[0], BaseStore.__module__.split(".")[0])
""",
}


@pytest.fixture
def run_pytest(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    (plugin,) = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]["pytest11"].values()

    def run(*options):
        command = [sys.executable, "-m", "pytest", "-s", "-p", plugin, *options]
        environment = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    return run


@pytest.mark.parametrize(
    ("options", "homes"),
    [
        (["--graphgen"], "graphgen_runtime graphgen_runtime"),
        pytest.param(["--graphgen-real-storage"], "graphgen_runtime langgraph", marks=pytest.mark.slow),
        pytest.param([], "langgraph langgraph", marks=pytest.mark.slow),
    ],
)
def test_the_option_decides_the_engine_before_conftest_loads(run_pytest, options, homes):
    ran = run_pytest(*options)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert f"homes: {homes}" in ran.stdout
    assert ("served by graphgen" in ran.stdout) == bool(options)


def test_a_plugin_that_imported_langgraph_is_a_usage_error(run_pytest):
    ran = run_pytest("-p", "eager", "--graphgen")
    assert ran.returncode == pytest.ExitCode.USAGE_ERROR
    assert "python -m graphgen_runtime -m pytest --graphgen" in ran.stderr
