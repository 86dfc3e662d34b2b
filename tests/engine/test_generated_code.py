"""The generated module is the program: what it says is what runs."""

import ast
import os
import subprocess
import sys
import traceback
from itertools import groupby

import pytest

from graphgen import END, InMemorySaver, ShapeError
from tests.support.environment import ROOT
from tests.support.graphs import chain, fail, say, thread
from tests.support.workspace import Workspace, program, python

SOURCE = program("""
    def broken(state):
        raise ConnectionError("the line is down")

    def pick(state):
        return "on"

    builder = StateGraph(State)
    builder.add_node("a", say("a")).add_node("b", say("b")).add_node("c", say("c")).add_node("d", say("d"))
    builder.add_node("last", say("last"), defer=True).add_node("aside", say("aside"))
    builder.add_node("risky", broken, error_handler=say("first aid"))
    builder.add_node("spare", broken, error_handler=say("second aid"))
    builder.add_edge(START, "a").add_edge("a", "b").add_edge("a", "c").add_edge(["b", "c"], "d").add_edge("b", "last")
    builder.add_conditional_edges("d", pick, {"on": "risky", "off": END})
    graph = builder.compile()
""")
LOG = ["in", "a", "b", "c", "d", "first aid", "last"]

FOOTPRINT = """
import sys
before = set(sys.modules)
from app import graph
assert graph.invoke({"log": []})["log"] == ["a", "b", "c", "a"]
loaded = {name: sys.modules[name] for name in set(sys.modules) - before - {"app"}}
print(sorted(loaded))
"""


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("generated"), {"app.py": SOURCE})
    workspace.compile(output=workspace.out / "app.py")
    return (workspace.out / "app.py").read_text()


def load(code):
    namespace = {"__name__": "edited"}
    exec(compile(code, "edited.py", "exec"), namespace)
    return namespace["graph"]


def edited(code, old, new):
    assert code.count(old) == 1
    return code.replace(old, new)


def log_of(graph):
    return graph.invoke({"log": ["in"]})["log"]


@pytest.mark.parametrize(
    ("old", "new", "log"),
    [
        ('task.next += ("a",)', 'task.next += ("aside",)', ["in", "aside"]),
        ('task.next += ("b", "c")', 'task.next += ("b",)', ["in", "a", "b", "last"]),
        ('task.next += ("last",)', 'task.next += ("aside",)', ["in", "a", "b", "c", "aside", "d", "first aid"]),
        ('"on": "risky"', '"on": "aside"', ["in", "a", "b", "c", "d", "aside", "last"]),
        ('run.trigger("d", when', 'run.trigger("aside", when', ["in", "a", "b", "c", "aside", "last"]),
    ],
    ids=["entry", "dropped edge", "edge", "route", "join"],
)
def test_editing_an_edge_changes_both_the_run_and_the_picture(compiled, old, new, log):
    before, after = load(compiled), load(edited(compiled, old, new))
    assert (log_of(before), log_of(after)) == (LOG, log)
    assert after.get_graph().draw_mermaid() != before.get_graph().draw_mermaid()


def test_an_edited_edge_fails_at_load_where_the_stand_in_would_pass_over_it(tmp_path):
    source = program("""
        builder = StateGraph(State)
        for name in "ab":
            builder.add_node(name, say(name)).add_edge(START, name)
        graph = builder.compile()
    """)
    workspace = Workspace(tmp_path, {"app.py": source})
    wiring = workspace.out / workspace.compile().wiring_file
    wiring.write_text(edited(wiring.read_text(), 'task.next += ("a", "b")', 'task.next += ("a",)'))
    assert "ShapeError: The edges in the wiring of 'graph' were edited" in python("import app", workspace.out).stderr


def test_editing_the_handler_map_changes_the_run(compiled):
    graph = load(edited(compiled, 'on_error="__error_handler__risky"', 'on_error="__error_handler__spare"'))
    assert log_of(graph) == [*LOG[:5], "second aid", "last"]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('task.next += ("a",)', 'task.next += ("ghost",)', "'ghost', which is not a node"),
        ('"on": "risky"', '"on": "ghost"', "'ghost', which is not a node"),
        ('on_error="__error_handler__risky"', 'on_error="ghost"', "'ghost', which is not a node"),
        ('.join("b", "c")', '.join("b", "aside")', "disagree about the join"),
        ('run.trigger("d", when=_GRAPH_JOIN_D)', "pass", "disagree about the join"),
        ('run.defer({"last"})', "pass", "node 'last' has defer=True"),
        ('live.add(state.get("log", _UNSET), update["log"])', 'update["log"]', "key 'log' is a reducer"),
    ],
)
def test_an_edit_that_the_rest_contradicts_fails_at_load(compiled, old, new, words):
    with pytest.raises(ShapeError, match=words):
        load(edited(compiled, old, new))


@pytest.mark.parametrize("saver", [None, InMemorySaver()], ids=["unsaved", "saved"])
def test_the_generated_loop_runs_between_any_two_steps(finish, saver, tmp_path):
    events = []

    def count(state):
        events.append("node")
        return {"log": ["count"]}

    async def count_later(state):
        return count(state)

    builder = chain(a=count, b=count_later if finish.is_async else count, c=count)
    graph = builder.add_conditional_edges("c", lambda state: "a" if len(state["log"]) < 9 else END).compile(saver)
    loop = graph.wiring.supersteps.__code__

    def watch(frame, event, _):
        if event == "call" and frame.f_code is loop:
            events.append("loop")

    sys.setprofile(watch)
    try:
        finish(graph, {"log": []}, thread(str(tmp_path)))
    finally:
        sys.setprofile(None)
    assert loop.co_filename.startswith("<graphgen wiring")
    assert [event for event, _ in groupby(events)] == ["loop", *["node", "loop"] * 9]


@pytest.mark.slow
def test_the_output_passes_mypy_strict(tmp_path):
    source = """
        import operator
        from typing import Annotated, Literal, TypedDict

        from langgraph.graph import END, START, StateGraph
        from langgraph.graph.state import CompiledStateGraph
        from langgraph.runtime import Runtime
        from langgraph.types import Command

        class State(TypedDict):
            log: Annotated[list[str], operator.add]

        async def ask(state: State, runtime: Runtime[None]) -> Command[Literal["done"]]:
            return Command(goto="done")

        def done(state: State) -> State:
            return {"log": ["done"]}

        def pick(state: State) -> bool:
            return True

        def build() -> CompiledStateGraph[State, None, State, State]:
            builder: StateGraph[State] = StateGraph(State)
            builder.add_node(ask, error_handler=done).add_node("done", done, defer=True).add_node("other", done)
            builder.add_conditional_edges(START, pick, {True: "ask", False: END})
            builder.add_edge(["ask", "other"], "done").add_edge("done", END)
            return builder.compile()

        def wide() -> CompiledStateGraph[State]:
            builder = StateGraph(State)
            names = [f"n{number}" for number in range(10)]
            for name in names:
                builder.add_node(name, done, defer=True).add_edge(["n0", "n1"], name)
            return builder.add_conditional_edges(START, pick, names).compile()

        graphs = build(), wide()
        wrong: CompiledStateGraph[int] = build()
    """
    workspace = Workspace(tmp_path, {"app.py": source})
    workspace.compile()
    command = [
        sys.executable,
        "-m",
        "mypy",
        "--strict",
        "--follow-imports=silent",
        "--cache-dir",
        str(tmp_path / "cache"),
    ]
    files = sorted(file.name for file in workspace.out.glob("*.py"))
    env = {**os.environ, "MYPYPATH": str(ROOT / "runtime")}
    ran = subprocess.run([*command, *files], cwd=workspace.out, env=env, capture_output=True, text=True)
    errors = [line for line in ran.stdout.splitlines() if "error:" in line]
    assert len(files) == 2 and len(errors) == 1 and "CompiledStateGraph[int" in errors[0], ran.stdout


def test_a_plain_sync_graph_loads_no_optional_layer_and_only_the_standard_library(tmp_path):
    source = program("""
        builder = StateGraph(State)
        builder.add_node("a", say("a")).add_node("b", say("b")).add_node("c", say("c"))
        builder.add_edge(START, "a").add_edge(["b", "c"], "a")
        builder.add_conditional_edges("a", lambda state: ["b", "c"] if len(state["log"]) == 1 else END)
        graph = builder.compile()
    """)
    workspace = Workspace(tmp_path, {"app.py": source})
    workspace.compile(output=workspace.out / "app.py")
    modules = ast.literal_eval(workspace.run(FOOTPRINT))
    packages = {name.partition(".")[0] for name in modules}
    assert packages - {"graphgen_runtime"} <= sys.stdlib_module_names
    assert packages.isdisjoint({"asyncio", "concurrent", "uuid", "logging", "dataclasses", "inspect", "json"})
    parts = {part for name in modules if name.startswith("graphgen_runtime.") for part in name.split(".")}
    assert "pool" in parts
    assert parts.isdisjoint({"durable", "storage", "checkpoint", "bridge", "executors", "stand_in", "late", "validate"})


def test_a_traceback_leads_through_the_wiring_to_the_users_line(finish):
    with pytest.raises(ConnectionError) as raised:
        finish(chain(a=say("a"), b=fail).compile(), {"log": []})
    *_, generated, own = traceback.extract_tb(raised.value.__traceback__)
    assert generated.line == "task.write(live.b(task.input))"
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
