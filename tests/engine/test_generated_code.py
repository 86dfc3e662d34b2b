"""The generated module is the program: what it says is what runs."""

import ast
import sys
import traceback
from pathlib import Path

import pytest

from tests.support.graphs import chain, fail, say
from tests.support.workspace import Workspace, program

SOURCE = program("""
    def broken(state):
        raise ConnectionError("the line is down")

    builder = StateGraph(State)
    builder.add_node("a", say("a"))
    builder.add_node("b", say("b"))
    builder.add_node("risky", broken, error_handler=say("first aid"))
    builder.add_node("spare", broken, error_handler=say("second aid"))
    builder.add_edge(START, "a")
    builder.add_edge("a", "b")
    builder.add_edge("b", "risky")
    graph = builder.compile()
""")

FOOTPRINT = """
import sys
before = set(sys.modules)
from app import graph
assert graph.invoke({"log": []})["log"] == ["a", "b", "c", "a"]
loaded = {name: sys.modules[name] for name in set(sys.modules) - before - {"app"}}
print((sorted(loaded), [module.__file__ for name, module in loaded.items() if name.startswith("graphgen_runtime")]))
"""


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("generated"), {"app.py": SOURCE})
    workspace.compile(output=workspace.out / "app.py")
    return (workspace.out / "app.py").read_text()


def lines_of_code(file):
    source = Path(file).read_text(encoding="utf-8")
    statements = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Expr)]
    docstring_lines = sum(n.end_lineno - n.lineno + 1 for n in statements if isinstance(n.value, ast.Constant))
    return sum(1 for line in source.splitlines() if line.strip()[:1] not in ("", "#")) - docstring_lines


def log_of(code):
    namespace = {"__name__": "edited"}
    exec(compile(code, "edited.py", "exec"), namespace)
    return namespace["graph"].invoke({"log": ["in"]})["log"]


@pytest.mark.parametrize(
    ("old", "new", "log"),
    [
        ('task.trigger("b")', 'task.trigger("risky")', ["in", "a", "first aid"]),
        ('state["log"] = reduce["log"](', 'state["log"] = (lambda old, new: new)(', ["first aid"]),
        ('"risky": "__error_handler__risky"', '"risky": "__error_handler__spare"', ["in", "a", "b", "second aid"]),
    ],
    ids=["trigger", "reducer", "handler"],
)
def test_editing_one_generated_line_changes_the_run(compiled, old, new, log):
    assert compiled.count(old) == 1
    assert log_of(compiled) == ["in", "a", "b", "first aid"]
    assert log_of(compiled.replace(old, new)) == log


def test_a_plain_sync_graph_loads_a_small_part_of_the_runtime_and_only_the_standard_library(tmp_path):
    source = program("""
        builder = StateGraph(State)
        builder.add_node("a", say("a")).add_node("b", say("b")).add_node("c", say("c"))
        builder.add_edge(START, "a").add_edge(["b", "c"], "a")
        builder.add_conditional_edges("a", lambda state: ["b", "c"] if len(state["log"]) == 1 else END)
        graph = builder.compile()
    """)
    workspace = Workspace(tmp_path, {"app.py": source})
    workspace.compile(output=workspace.out / "app.py")
    modules, files = ast.literal_eval(workspace.run(FOOTPRINT))
    packages = {name.partition(".")[0] for name in modules}
    assert packages - {"graphgen_runtime"} <= sys.stdlib_module_names
    assert packages.isdisjoint({"asyncio", "concurrent", "uuid", "logging", "dataclasses", "inspect", "json"})
    layers = {name.split(".")[1] for name in modules if name.startswith("graphgen_runtime.")}
    assert layers.isdisjoint({"durable", "checkpoint", "bridge", "executors"})
    assert "graphgen_runtime.graph.state" not in modules, "the stand-in"
    assert sum(map(lines_of_code, files)) <= 2500


def test_a_traceback_leads_through_the_wiring_to_the_users_line(finish):
    with pytest.raises(ConnectionError) as raised:
        finish(chain(a=say("a"), b=fail).compile(), {"log": []})
    *_, generated, own = traceback.extract_tb(raised.value.__traceback__)
    assert generated.line == 'task.write(live["b"](task.input))'
    assert own.line == 'raise ConnectionError("the line is down")'
    assert "During task with name 'b'" in raised.value.__notes__[0]


def test_compiling_in_process_loads_neither_black_nor_libcst(tmp_path):
    workspace = Workspace(tmp_path)
    workspace.out.mkdir()
    code = """
        from graphgen import START, StateGraph
        print(StateGraph(list).add_node("a", sorted).add_edge(START, "a").compile().invoke([2, 1]))
    """
    assert workspace.run(code, blocked=("black", "libcst", "langgraph")) == "[1, 2]"
