"""The gotos that the wiring shows for each node."""

from unittest import mock

import pytest

from graphgen import checks
from graphgen.analysis.reading.statements import Reader
from graphgen.checks.run import analyse
from graphgen.project import discover
from graphgen.trace import trace
from tests.checks import forms
from tests.checks.harness import PRELUDE, on_langgraph, traced_in_process

EVERY_FORM = forms.GOTOS | forms.POSSIBLE_GOTOS


def gotos(source, folder):
    with traced_in_process(source, folder) as program:
        assert [each for each in analyse(program)["findings"] if not each["name"]] == []
        return program.graphs[-1].gotos


@pytest.mark.parametrize("form", EVERY_FORM.values(), ids=EVERY_FORM)
def test_a_goto_is_where_langgraph_goes(tmp_path, form):
    source = forms.program(form)
    assert set(on_langgraph(source, 'run({"text": "b"})["log"]', tmp_path)) == {"b"}
    assert gotos(source, tmp_path) == {"a": ("b", None) if 'state["text"]' in form else ("b",)}


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ('Command(goto="c" if state["n"] else ["b", END, "nowhere", 3])', ("__end__", "b", "c")),
        ('Command(goto="c" if state["n"] else state["text"])', ("c", None)),
        ('Command(goto=os.environ.get("NEXT", "b"))', (None,)),
        ('Send(state["text"], state)', (None,)),
        ('Send("b", state)', ("b",)),
        ('Command(update={"n": 1})', None),
        ('Command(goto="b", graph=Command.PARENT)', None),
        ('state["anything"]', None),
        ('"b"', None),
    ],
)
def test_only_a_goto_that_is_made_and_computed_is_unread(tmp_path, result, expected):
    assert gotos(forms.program(f"act = lambda state: {result}"), tmp_path).get("a") == expected


@pytest.mark.parametrize("form", forms.HELD_GOTOS.values(), ids=forms.HELD_GOTOS)
def test_what_a_variable_held_in_the_trace_stays_out_of_the_wiring(tmp_path, form):
    assert gotos(forms.program(form), tmp_path) == {"a": (None,)}


def test_handlers_have_gotos_and_enum_members_go_by_their_labels(tmp_path):
    source = """
class Step(str, enum.Enum):
    B = "b"
builder = StateGraph(State).set_node_defaults(error_handler=lambda state: Command(goto=END))
builder.add_node("a", say("a"), error_handler=lambda state: Command(goto=Step.B)).add_node(Step.B, say("b"))
graph = builder.add_edge(START, "a").compile()
"""
    expected = {"__default_error_handler__": ("__end__",), "__error_handler__a": ("Step.B",)}
    assert gotos(PRELUDE + source, tmp_path) == expected


def test_graphs_that_share_a_wiring_share_their_gotos(tmp_path):
    source = """
def make(to):
    builder = StateGraph(State).add_node("a", lambda state: Command(goto=to)).add_node("b", say("b"))
    return builder.add_edge(START, "a").compile()
first, second = make("b"), make(END)
"""
    assert gotos(PRELUDE + source, tmp_path) == {"a": ("__end__", "b")}


def test_a_fault_in_the_reader_is_only_a_note(tmp_path):
    with traced_in_process(forms.program(forms.GOTOS["a literal"]), tmp_path) as program:
        with mock.patch.object(Reader, "read", side_effect=ZeroDivisionError):
            assert {each["severity"] for each in analyse(program)["findings"]} == {"note"}
        assert program.graphs[0].gotos == {}


HANDOFF = """
from langchain_core.tools import tool
from langgraph.prebuilt import ToolNode

@tool
def hand_over():
    "Hand the talk over."
    return Command(goto="c", graph=Command.PARENT)

act = StateGraph(State).add_node("tools", ToolNode([hand_over])).add_edge(START, "tools").compile()
"""


def test_a_trace_has_the_gotos_of_a_subgraphs_tools(tmp_path):
    (tmp_path / "app.py").write_text(forms.program(HANDOFF))
    traced = trace(discover(tmp_path / "app.py"), analyses=[checks.ANALYSIS])
    assert [graph.gotos for graph in traced.graphs] == [(), (("a", ("c",)),)]
