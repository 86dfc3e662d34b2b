"""A builder that the compiler rewrote, in the hands of code that the compiler never saw."""

import pytest

from tests.support.workspace import PRELUDE, Workspace

APP = """\
builder = StateGraph(State)
builder.add_node("a", say("a"))
builder.add_sequence([("b", say("b")), ("c", say("c"))])
builder.add_node("d", say("d"))
builder.add_edge(START, "a")
builder.add_conditional_edges("a", lambda state: "on", {"on": "b", "off": END})
builder.add_edge(["a", "c"], "d")
graph = builder.compile()
"""
PATCH = """\
from graphgen_runtime.graph import StateGraph
plain = StateGraph.{0}
StateGraph.{0} = lambda self, *args, **options: {1}
"""
SHOW = "\nimport app\nprint(*app.builder.compile().invoke({'log': []})['log'])"
STUB = "lambda state, config: {'log': ['stub']}"
GATE = PATCH.format("compile", "plain(self, interrupt_before=['c'])")

CASES = {
    "compile": (GATE, "a b"),
    "compile, once built": ("import app\n" + GATE, "a b"),
    "add_node": (PATCH.format("add_node", f"plain(self, args[0], {STUB})"), "stub stub stub stub"),
    "add_edge": (PATCH.format("add_edge", "self if args[1] == 'd' else plain(self, *args)"), "a b c"),
    "add_conditional_edges": (
        PATCH.format("add_conditional_edges", "plain(self, args[0], lambda state: 'off', args[2])"),
        "a",
    ),
    "__init__": (PATCH.format("__init__", "print('made', end=' ') or plain(self, *args, **options)"), "made a b c d"),
    "validate": (PATCH.format("validate", "print('checked', end=' ')"), "checked checked a b c d"),
    "branches": ("import app\napp.builder.branches['a']['condition'].ends['on'] = 'c'", "a c d"),
    "runnable": (f"import app\napp.builder.nodes['b'].runnable = {STUB}", "a stub c d"),
}


@pytest.fixture(scope="module")
def space(tmp_path_factory):
    made = Workspace(tmp_path_factory.mktemp("rewritten"), {"app.py": PRELUDE + APP})
    assert not made.compile().stayed
    return made


@pytest.mark.parametrize(("change", "log"), CASES.values(), ids=CASES)
def test_a_change_applies(space, change, log):
    assert space.run(change + SHOW).strip() == log


def test_a_patch_that_cannot_be_called_is_warned_of(space):
    result = space.attempt(PATCH.format("set_entry_point", "self") + SHOW)
    assert "StateGraph.set_entry_point was replaced" in result.stderr


def test_a_builder_stays_as_written_if_the_program_patches_a_call_that_would_be_deleted(tmp_path):
    source = PRELUDE + "StateGraph.add_edge = StateGraph.add_edge\n" + APP
    assert "may replace a method" in Workspace(tmp_path, {"app.py": source}).compile().stayed[0].reason


def test_nodes_run_alone_without_langchain(space):
    code = f"""
import app, asyncio
node = app.graph.nodes["a"]
print(node.invoke({{}}), node.bound({{}}), asyncio.run(node.ainvoke({{}})))
node.bound = {STUB}
print(node.invoke({{}}), app.graph.invoke({{"log": []}})["log"][0])
"""
    shown = space.run(code, blocked=("langgraph", "graphgen", "langchain_core"))
    assert shown.split() == ("{'log': ['a']} " * 3 + "{'log': ['stub']} stub").split()
