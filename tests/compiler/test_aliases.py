"""The runtime under LangGraph's name, and what a program needs beside it."""

import importlib.util

import pytest

from tests.support.environment import require
from tests.support.workspace import SMALL, Workspace, printed, python


def test_install_runs_a_langgraph_program_uncompiled(tmp_path):
    after = (
        "import graphgen.types as ours, langgraph.types as theirs, sys\n"
        "print(graph.invoke({}), ours.Command is theirs.Command, {'black', 'libcst'} & {*sys.modules})"
    )
    code = f"import graphgen.compat\ngraphgen.compat.install()\n{SMALL}{after}"
    assert printed(python(code, tmp_path)) == "{'log': ['a']} True set()"


def test_it_is_too_late_once_langgraph_is_imported(tmp_path):
    result = python("import langgraph.constants, graphgen.compat; graphgen.compat.install()", tmp_path)
    assert "ImportError: LangGraph is already imported" in result.stderr


def test_langgraph_s_engine_never_loads_behind_the_alias(tmp_path):
    result = python("from graphgen_runtime.compat import install; install(); import langgraph.pregel._loop", tmp_path)
    assert "No module named 'langgraph.pregel._loop'" in result.stderr


def test_a_program_written_for_graphgen_compiles(tmp_path):
    source = "import graphgen.compat\ngraphgen.compat.install()\n" + SMALL.replace("langgraph.graph", "graphgen")
    space = Workspace(tmp_path, {"app.py": source})
    assert not space.compile().stayed
    assert space.log_of() == "a"


@pytest.mark.slow
@pytest.mark.parametrize("imports", ["{}", "def later(): {}"])
def test_another_distribution_s_saver_brings_its_own_base_classes(tmp_path, imports):
    require(importlib.util.find_spec("psycopg"), "langgraph-checkpoint-postgres")
    real = "from langgraph.checkpoint.postgres import PostgresSaver"
    top = f"from langgraph.checkpoint.base import BaseCheckpointSaver\n{imports.format(real)}\n"
    space = Workspace(tmp_path, {"app.py": top + SMALL})
    assert "langgraph-checkpoint-postgres" in [each.name for each in space.compile().requirements.distributions]
    code = f"import app\n{real}\nprint(issubclass(PostgresSaver, app.BaseCheckpointSaver))"
    assert space.run(code, blocked=("graphgen",)) == "True"


@pytest.mark.slow
def test_the_advice_has_a_provider_that_is_loaded_by_name_and_a_late_agent_is_listed(tmp_path):
    node = """
        def answer(state):
            from langchain.agents import create_agent
            return create_agent("openai:gpt-5").invoke(state)
    """
    space = Workspace(tmp_path, {"app.py": "import nodes\n" + SMALL, "nodes.py": node})
    build = space.compile()
    first, bare = build.requirements.commands
    assert any(each.startswith("langchain-openai==") for each in first) and bare[1].startswith("langchain==")
    assert not any(each.startswith("langgraph==") for each in (*first, *bare))
    assert build.setup.alias and [each.site for each in build.late] == [(str(space.source / "nodes.py"), 3)]
