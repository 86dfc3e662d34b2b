"""The compiler on the Pythons whose syntax, annotations and bytecode differ from those of 3.11."""

import json

import pytest

from tests.deploy.test_targets import pause_and_resume
from tests.deploy.tools import PROGRAMS, compiler_on, importing, isolated, run
from tests.support.workspace import BLOCKER, Workspace, contents

pytestmark = pytest.mark.slow
each_version = pytest.mark.parametrize("version", ["3.14", "3.15"])


@each_version
def test_an_archive_made_there_runs_from_its_bytecode_and_on_other_pythons(tmp_path, version):
    python, archive = compiler_on(version), tmp_path / "orders.pyz"
    run(python, "-m", "graphgen", "bundle", "orders.py", "-o", archive, cwd=PROGRAMS)
    for name, command in {"same": isolated(python), "other": isolated()}.items():
        (tmp_path / name).mkdir()
        pause_and_resume([*command, archive], tmp_path / name)
    code = """
sys.addaudithook(lambda event, given: event == "compile" and "graphgen_runtime" in str(given[1]) and print(given[1]))
import orders
print(orders.builder.compile().invoke({"counts": [1]})["prices"])
"""
    assert run(*isolated(python), *importing(archive, code)) == "[10]"


@each_version
def test_a_bundle_keeps_the_program_s_slices_and_lines_and_is_the_same_in_any_process(tmp_path, version):
    source = """
        from langgraph.graph import START, StateGraph

        graph = StateGraph(str).add_node("cut", lambda text: text[1:3]).add_edge(START, "cut").compile()
        print(graph.invoke("abcd"))
    """
    space, python = Workspace(tmp_path, {"app.py": source}), compiler_on(version)
    # The second process has interned, and holds on to, other objects than the first.
    used = "import sys, asyncio, decimal; kept = [sys.intern(each) for each in ('app.py', 'é', ' ', ', ')]"
    for name, before, seed in (("a", "", "1"), ("b", used, "2")):
        calls = f"for end in ('', '.pyz'): bundle_program('app.py', '../{name}' + end)"
        code = f"{before}\nfrom graphgen.bundle import bundle_program\n{calls}"
        run(python, "-c", code, cwd=space.source, env={"PYTHONHASHSEED": seed})
    assert (tmp_path / "a.pyz").read_bytes() == (tmp_path / "b.pyz").read_bytes()
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    assert run(*isolated(python), tmp_path / "a") == run(*isolated(python), tmp_path / "a.pyz") == "bc"
    code = """
import inspect
from graphgen.bundle.bytecode import without_columns
code = inspect.getclosurevars.__code__
print([each[0] for each in without_columns(code).co_positions()] == [each[0] for each in code.co_positions()])
"""
    assert run(python, "-c", code) == "True"


def compiled_output(tmp_path, version, source, output="out"):
    """What the program prints, compiled with --strict, where LangGraph and the compiler cannot be imported."""
    space, python = Workspace(tmp_path, {"app.py": source}), compiler_on(version)
    run(python, "-m", "graphgen", "compile", "app.py", "--strict", "-o", tmp_path / output, cwd=space.source)
    code = BLOCKER.format(blocked=("langgraph", "graphgen")) + "import app; app.main()"
    return run(python, "-c", code, cwd=space.out)


@pytest.mark.parametrize("output", ["out", "out/app.py"])
def test_lazy_imports_are_rewritten_and_stay_lazy(tmp_path, output):
    source = """
        import sys
        lazy import langgraph.types as types
        lazy from langgraph.graph import END, START, StateGraph
        lazy from langgraph.store.memory import InMemoryStore
        lazy from graphgen import Send

        def step(state):
            return types.Command(goto=[*sends for sends in [[Send("last", {"n": 2})]]])

        builder = StateGraph(dict).add_node(step).add_node("last", lambda state: {**each for each in [state]})
        graph = builder.add_edge(START, "step").add_edge("last", END).compile()

        def main():
            print(graph.invoke({"n": 1}), "graphgen_runtime.store.memory" in sys.modules, InMemoryStore.__name__)
    """
    assert compiled_output(tmp_path, "3.15", source, output) == "{'n': 2} False InMemoryStore"


def test_a_lazy_import_of_a_dotted_name_still_binds_langgraph(tmp_path):
    source = """
        lazy import langgraph.errors
        from langgraph.graph import START, StateGraph

        graph = StateGraph(dict).add_node("step", lambda state: state).add_edge(START, "step").compile()

        def main():
            print(langgraph.errors.GraphRecursionError.__name__)
    """
    assert compiled_output(tmp_path, "3.15", source) == "GraphRecursionError"


@each_version
def test_newer_syntax_beside_a_builder_and_annotations_that_name_later_classes(tmp_path, version):
    source = """
        import json, operator
        from typing import Annotated, Literal, TypedDict
        from langgraph.graph import END, START, StateGraph

        class State(TypedDict):
            log: Annotated[list[Entry], operator.add]
            secret: str

        def first(state: Narrow, config) -> Entry:
            return {"log": sorted(state)}

        def route(state) -> Literal["second", END]:
            return "second"

        class Narrow(TypedDict):
            log: Annotated[list[Entry], operator.add]

        type Entry = str

        def build[T = State]():
            try:
                word = t"{str(1)} {len('ab')}"
            except TypeError, ValueError:
                raise
            builder = StateGraph(State)
            builder.add_node(first).add_node("second", lambda s: {"log": [*t"{len(s)}".values]})
            builder.add_edge(START, "first")
            builder.add_conditional_edges("first", route)
            builder.add_edge("second", END)
            return builder.compile()

        graph = build()

        def main():
            print(json.dumps(graph.invoke({"log": ["given"], "secret": "x"})["log"]))
    """
    assert json.loads(compiled_output(tmp_path, version, source)) == ["given", "log", 2]
