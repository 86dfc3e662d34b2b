"""`graphgen check` and the warnings of `compile`, through a real trace."""

import json

import pytest

from graphgen.checks.rules import RULES
from graphgen.checks.silence import is_silenced, read_silences
from graphgen.cli.check import _github
from graphgen.diagnostics import Diagnostic, Site
from tests.checks.harness import PRELUDE, check_in_process
from tests.support.environment import ROOT
from tests.support.workspace import SMALL, Workspace, line_of, program

TYPO = program("""
    def count(state):
        return {"lgo": ["counted"]}

    graph = StateGraph(State).add_node(count).add_edge(START, "count").compile()
""")
LINE = line_of(TYPO, "lgo")
MESSAGE = '"count" writes "lgo", which is in no schema: the value is dropped'
REPORT = f'app.py:{LINE}: warning: {MESSAGE} [unknown-key]\n    return {{"lgo": ["counted"]}}\n  Did you mean "log"?'


@pytest.fixture
def check(tmp_path, capsys):
    def check(files, *arguments):
        status = Workspace(tmp_path, files).command("check", *(arguments or ["app.py"]))
        return status, *capsys.readouterr()

    return check


def found(output):
    return [(each["name"], each["file"], each["source"]) for each in json.loads(output)]


def test_a_clean_program(check):
    assert check({"app.py": SMALL}) == (0, "No findings in 1 graph.\n", "")


@pytest.mark.parametrize(
    "saved", [TYPO.encode(), b"\xef\xbb\xbf" + TYPO.replace("\n", "\r\n").encode()], ids=["LF", "BOM"]
)
def test_a_finding_has_a_name_a_place_the_line_and_a_remedy(check, saved):
    hint = "To silence one, end its line with: # graphgen: ignore[unknown-key]"
    assert check({"app.py": saved}) == (1, f"{REPORT}\n1 finding in 1 graph.\n{hint}\n", "")


def test_json_is_all_that_is_printed(check):
    status, output, _ = check({"app.py": TYPO + 'print("noise")\n'}, "app.py", "--format", "json")
    fields = {"name": "unknown-key", "file": "app.py", "line": LINE, "source": 'return {"lgo": ["counted"]}'}
    assert (status, json.loads(output)) == (1, [{**fields, "message": MESSAGE, "remedy": 'Did you mean "log"?'}])


def test_names_stay_text_in_a_github_annotation(check):
    source = TYPO.replace('"lgo"', r'"5%\n::error::"')
    status, output, _ = check({"a,b/app.py": source}, "a,b/app.py", "--format", "github")
    annotation, summary = output.splitlines()
    assert (status, summary) == (1, "1 finding in 1 graph.")
    assert annotation.startswith(
        f'::warning file=a%2Cb/app.py,line={LINE},title=unknown-key::"count" writes "5%25\\n::'
    )
    assert annotation.endswith("dropped%0AAdd the key to the state schema, or do not return it.")


@pytest.mark.parametrize(("files", "reason"), [({}, "app.py"), ({"app.py": "x = 1\n"}, "no graph was built")])
def test_it_could_not_run(check, files, reason):
    status, output, errors = check(files)
    assert (status, output) == (2, "") and reason in errors


def test_compile_warns_and_goes_on(tmp_path):
    workspace = Workspace(tmp_path, {"app.py": TYPO})
    assert workspace.warnings(workspace.compile()) == REPORT
    assert workspace.run("from app import graph; print(graph.invoke({'log': []}))") == "{'log': []}"


def test_a_fault_in_a_check_stops_neither_compile_nor_the_other_checks(tmp_path, capsys):
    breaks = 'import sys\nsys.modules["graphgen.checks.rules"].RULES["no-exit"] = lambda graph: 1 / 0\n'
    workspace = Workspace(tmp_path, {"app.py": TYPO + breaks, "clean.py": SMALL + breaks})
    warnings = workspace.warnings(workspace.compile())
    assert REPORT in warnings and "note: the check no-exit could not finish (ZeroDivisionError" in warnings
    assert workspace.command("check", "clean.py") == 2


def test_a_comment_silences_a_finding(check):
    assert check({"app.py": TYPO.replace('["counted"]}', '["counted"]}  # graphgen: ignore[unknown-key]')})[0] == 0


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("\nx = 1  # graphgen: ignore[no-exit]", True),
        ("\nx = 1  # noqa  # graphgen: ignore[dead-join, no-exit] it is a server", True),
        ("\nx = 1  # graphgen: ignore", True),
        ("  # graphgen: ignore[no-exit]\nx = 1", True),
        ("y = 1  # graphgen: ignore[no-exit]\nx = 1", False),
        ("\nx = 1  # graphgen: ignore[dead-join]", False),
        ("\nx = 1  # graphgen: ignore[dead-join", False),
        ("\nx = 1  # graphgen: ignored", False),
        ("\nx = '# graphgen: ignore[no-exit]'", False),
    ],
)
def test_what_silences_line_two(tmp_path, text, expected):
    (tmp_path / "app.py").write_text(text + "\n")
    assert is_silenced(read_silences(str(tmp_path / "app.py")), 2, "no-exit") == expected


PACKAGE = {
    "langgraph.json": '{"dependencies": ["."], "graphs": {"shop": "./shop/graph.py:graph"}}',
    "shop/__init__.py": "",
    "shop/names.py": 'import os\nPAY, SHIP = "pay", "shpi"\nAFTER = os.getenv("AFTER", "nowhere")\n',
    "shop/state.py": """
        import operator
        from typing import Annotated, TypedDict

        class Base(TypedDict):
            log: Annotated[list, operator.add, "steps"]
    """,
    "shop/nodes.py": """
        from langgraph.types import interrupt
        from . import names

        def pay(state):
            return {"log": [interrupt("pay?")]}

        def route(state):
            from .names import AFTER
            if state["log"]:
                return names.SHIP
            return AFTER
    """,
    "shop/graph.py": """
        from langgraph.graph import START, StateGraph
        from shop import nodes
        from shop.names import PAY
        from shop.state import Base

        class State(Base):
            total: int

        builder = StateGraph(State).add_node(PAY, nodes.pay).add_node("ship", print)
        builder.add_edge(START, PAY).add_conditional_edges(PAY, nodes.route)
        graph = builder.compile()
    """,
}
IN_PACKAGE = [
    ("unknown-target", "shop/nodes.py", "return names.SHIP"),
    ("ignored-reducer", "shop/state.py", 'log: Annotated[list, operator.add, "steps"]'),
]


def test_findings_are_in_the_modules_that_have_them(check):
    _, output, _ = check(PACKAGE, "shop.graph:graph", "--format", "json")
    assert found(output) == [("no-checkpointer", "shop/graph.py", "graph = builder.compile()"), *IN_PACKAGE]


def test_a_server_supplies_the_checkpointer(check):
    assert found(check(PACKAGE, "langgraph.json", "--format", "json")[1]) == IN_PACKAGE


AGENT = """
    from langchain_core.tools import tool
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition
    from langgraph.types import interrupt

    @tool
    def ask(question: str) -> str:
        "Ask the user."
        try:
            return interrupt(question)
        except Exception:
            return "no answer"

    builder = StateGraph(MessagesState).add_node("model", lambda state: {"messages": []})
    builder.add_node("tools", ToolNode([ask]))
    builder.add_node("summary", lambda state: None)
    builder.add_edge(START, "model").add_edge("tools", "model")
    builder.add_conditional_edges("model", tools_condition, ["tools"])
    graph = builder.compile(InMemorySaver())
"""


def test_an_agent_with_prebuilt_parts(check):
    names = [each[0] for each in found(check({"app.py": AGENT}, "app.py", "--format", "json")[1])]
    assert names == ["caught-interrupt", "unreachable", "unknown-target"]


def test_a_library_may_steer_and_its_own_graphs_are_left_alone(check, tmp_path, monkeypatch):
    library = program("""
        from langgraph.types import Command

        def hand_to(name):
            return lambda state: Command(goto=name)

        def agent():
            return StateGraph(State).add_node("a", say("a")).add_node("b", say("b")).add_edge(START, "a").compile()
    """)
    (tmp_path / "site-packages").mkdir()
    (tmp_path / "site-packages" / "handoffs.py").write_text(library)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site-packages"))
    source = program("""
        import handoffs
        builder = StateGraph(State).add_node("first", handoffs.hand_to("last")).add_node("last", handoffs.agent())
        graph = builder.add_edge(START, "first").compile()
    """)
    status, output, _ = check({"app.py": source})
    assert status == 0 and output.endswith("2 graphs could not be read in full. What was read has 0 findings.\n")
    assert "is not checked: handoffs builds it" in output
    assert 'the graph "graph" is checked in part: the code of "first" cannot be read' in output


UNREAD = program("""
    def later():
        return StateGraph(State)

    graph = StateGraph(State).add_node("a", say("a")).add_conditional_edges(START, repr).compile()
""")


def test_each_format_says_which_graphs_were_not_read(tmp_path, capsys):
    notes = [
        (line_of(UNREAD, "return StateGraph"), "this graph is not checked: the import did not build it"),
        (line_of(UNREAD, "repr"), 'the graph "graph" is checked in part: the code of the router after START cannot be'),
    ]
    workspace = Workspace(tmp_path, {"app.py": UNREAD})
    text, github, as_json = (
        (workspace.command("check", "app.py", "--format", name), *capsys.readouterr())
        for name in ("text", "github", "json")
    )
    assert "No findings" not in text[1] + github[1] and as_json[:2] == (0, "[]\n")
    for line, note in notes:
        assert f"app.py:{line}: note: {note}" in text[1] and f"app.py:{line}: note: {note}" in as_json[2]
        assert f"::notice file=app.py,line={line},title=not read::{note}" in github[1]


@pytest.mark.parametrize(
    ("marks", "workspace", "expected"),
    [
        (["top/.git/HEAD"], None, "backend/app.py"),
        (["top/.git"], None, "backend/app.py"),  # a worktree
        (["top/.git/HEAD", "top/backend/.git"], None, "backend/app.py"),  # a submodule
        (["top/.git/HEAD"], ".", "backend/app.py"),  # checked out with `path:`
        ([".git/HEAD"], "top", "backend/app.py"),  # checked out without git
        ([], "elsewhere", "app.py"),
    ],
)
def test_an_annotation_names_its_file_from_the_repositorys_top(tmp_path, monkeypatch, marks, workspace, expected):
    for mark in (*marks, "top/backend/app.py"):
        (tmp_path / mark).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / mark).touch()
    monkeypatch.chdir(tmp_path / "top" / "backend")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path / workspace) if workspace else "")
    finding = Diagnostic("wrong", Site(str(tmp_path / "top/backend/app.py"), 1), name="no-exit")
    assert _github([finding], [], 1).startswith(f"::warning file={expected},line=1,")


def test_a_graph_deeper_than_the_recursion_limit(tmp_path):
    source = (
        PRELUDE + "b = StateGraph(State).add_sequence([(str(n), say(n)) for n in range(1200)])\n"
        'graph = b.add_edge(START, "0").add_edge("1199", "0")\n'
    )
    [finding] = check_in_process(source, tmp_path)
    assert '"0", "1", "10" and 1,197 more form a cycle' in finding["message"]


def test_the_manual_lists_every_check():
    rows = [line for line in (ROOT / "docs" / "checks.md").read_text().splitlines() if line.startswith("| `")]
    assert set(RULES) <= {row.split("`")[1] for row in rows}
