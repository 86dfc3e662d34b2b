import json
import subprocess
from xml.etree import ElementTree

import pytest

from graphgen.diagnostics import CompileError
from graphgen.review.graphviz import dot, image
from graphgen.review.mermaid import mermaid
from graphgen.review.outline import printable
from graphgen.review.picture import draw_survey
from tests.review import hostile, tools
from tests.review.versions import source, surveyed
from tests.support.workspace import SMALL

DESK = tools.HERE / "support_desk.py"


def drawn(folder, body, depth=None):
    survey = surveyed(folder, body)
    return draw_survey(survey, survey.roots, depth)


def arrows_of(picture):
    names = {box.id: box.lines[0] for box in picture.boxes()} | {frame.id: frame.title for frame in picture.top.walk()}
    return {(names[arrow.source], arrow.kind, arrow.label, names[arrow.target]) for arrow in picture.arrows}


def test_mermaid_tells_joins_routes_handlers_and_subgraphs_apart(graphgen):
    status, out, _ = graphgen("draw", DESK)
    assert status == 0
    assert {
        'n_start_router{{"needs_research"}}',
        'n_start_router -.->|"new"| n_research',
        'subgraph n_research ["research"]',
        'n_join_rank(("all"))',
        "n_docs ==> n_join_rank",
        'n_error_handler_draft[/"use_template"/]',
        'n_draft -.-x|"error"| n_error_handler_draft',
        'n_approve("approve<br>interrupt()")',
        'n_approve -.->|"goto"| n_send',
        "n_draft --> n_approve",
    } <= {line.strip() for line in out.splitlines()}


def test_routes_and_gotos_are_read_from_the_code_where_nothing_declares_them(tmp_path):
    body = """
        import enum
        class Step(enum.StrEnum):
            C = "c"
        def choose(state):
            def helper():
                return "d"
            if state["log"]:
                return [Send("b", item) for item in state["log"]]
            return Step.C if helper() else END
        def jump(state):
            return Command(goto=["a", "nowhere"]) if state else Command(goto="b", graph=Command.PARENT)
        graph = build("START a, b, c, d", c=jump).add_conditional_edges("a", choose)
    """
    assert arrows_of(drawn(tmp_path, body)) == {
        ("START", "edge", "", "a"),
        ("a", "edge", "", "choose"),
        *(("choose", "route", "", target) for target in ("b", "c", "END")),
        ("c", "goto", "goto", "a"),
    }


def test_a_router_that_cannot_be_read_says_so(tmp_path):
    picture = drawn(tmp_path, 'graph = build("a b").add_conditional_edges(START, lambda state: state["log"][0])')
    assert ["lambda", "to any node"] in [box.lines for box in picture.boxes()]
    assert {arrow for arrow in arrows_of(picture) if arrow[0] == "lambda"} == {("lambda", "route", "?", "a")}


def test_a_path_map_key_from_the_environment_is_not_shown(tmp_path, monkeypatch):
    monkeypatch.setenv("ADMIN_TOKEN", "s3cr3t-s3cr3t-s3cr3t")
    body = 'import os\ngraph = build("a").add_conditional_edges(START, say(""), {os.environ["ADMIN_TOKEN"]: "a"})'
    assert ("lambda", "route", "$ADMIN_TOKEN", "a") in arrows_of(drawn(tmp_path, body))


@pytest.mark.parametrize(("depth", "frames"), [(0, []), (1, ["called", "held"]), (None, ["called", "held", "leaf"])])
def test_depth_limits_the_subgraphs_that_are_opened(tmp_path, depth, frames):
    body = """
        leaf = build("START x").compile()
        middle = build("START leaf", leaf=leaf).compile()
        graph = build("START held called", held=middle, called=lambda state: leaf.invoke(state))
    """
    assert [frame.title for frame in drawn(tmp_path, body, depth).top.walk()][1:] == frames


def test_subgraphs_that_multiply_are_refused_before_they_are_drawn(tmp_path):
    body = """
        graph = build("START a").compile()
        for _ in range(30):
            graph = build("START a b", a=graph, b=graph).compile()
    """
    with pytest.raises(CompileError, match="--depth"):
        drawn(tmp_path, body)


def test_the_real_mermaid_reads_hostile_names_as_text(tmp_path):
    picture = drawn(tmp_path, hostile.program(hostile.NAMES))
    (parsed,) = tools.parse_mermaid(mermaid(picture))
    seen = ["".join(box.split()) for box in parsed["boxes"]]  # a label is wrapped at its spaces
    assert [name for name in hostile.NAMES if "".join(printable(name).split()) not in seen] == []
    assert len(parsed["boxes"]) == len(picture.boxes())
    assert parsed["arrows"] == len(picture.arrows)
    assert set(hostile.ANSWERS) <= set(parsed["labels"])
    assert parsed["frames"] == ['in "a" <frame>']


def test_graphviz_shows_hostile_names_as_text(tmp_path):
    picture = drawn(tmp_path, hostile.program(hostile.NAMES))
    done = subprocess.run([tools.graphviz(), "-Tjson"], input=dot(picture).encode(), capture_output=True, check=True)
    laid_out = json.loads(done.stdout)
    texts = {step["text"] for each in laid_out["objects"] for step in each.get("_ldraw_", ()) if step["op"] == "T"}
    assert {printable(name) for name in hostile.NAMES} <= texts
    assert (len(laid_out["edges"]), done.stderr) == (len(picture.arrows), b"")
    assert not ElementTree.fromstring(image(picture, "svg")).findall(".//{*}script")


def test_an_image_is_written_in_the_format_of_its_suffix(graphgen, project):
    tools.graphviz()
    assert graphgen("draw", DESK, "-o", "pictures/desk.png", "--horizontal").status == 0
    assert [file.name for file in (project.source / "pictures").iterdir()] == ["desk.png"]
    assert (project.source / "pictures" / "desk.png").read_bytes().startswith(b"\x89PNG")


def test_each_graph_of_a_langgraph_json_is_drawn_under_its_id(graphgen, project):
    graphs = {"first": "./app.py:graph", "second": "./app.py:make"}
    app = source('graph = build("START a").compile()\ndef make(config):\n    return build("START b")')
    project.write({"app.py": app, "langgraph.json": json.dumps({"graphs": graphs})})
    everything = graphgen("draw", "langgraph.json", "--format", "dot").out
    assert 'label="first"' in everything and 'label="second"' in everything
    second = graphgen("draw", "langgraph.json", "--graph", "second").out
    assert '"b"' in second and '"a"' not in second
    assert graphgen("draw", "langgraph.json", "--graph", "third")[::2] == (
        2,
        'graphgen: error: there is no graph named "third"\n  Choose from: first, second, graph, build.\n',
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.py"], "missing.py does not exist"),
        (["app.py", "-o", "app.py"], "does not fit the format"),
        (["app.py", "-o", "a.png", "--format", "svg"], "End it in one of .svg"),
        (["app.py", "-o", "app.py/a.dot"], "cannot write the picture"),
        (["app.py", "-o", "a.svg"], "need Graphviz"),
        (["app.py", "--depth", "-1"], "0 or more"),
        (["empty.py"], "no graph was built"),
    ],
)
def test_what_cannot_be_drawn_is_a_clear_error(graphgen, project, monkeypatch, arguments, message):
    project.write({"app.py": source('graph = build("START a")'), "empty.py": "x = 1"})
    monkeypatch.setenv("PATH", "")
    status, out, err = graphgen("draw", *arguments)
    assert (status, out) == (2, "")
    assert message in err
    assert sorted(file.name for file in project.source.iterdir()) == ["app.py", "empty.py"]


def test_a_target_whose_trace_ended_before_its_graph_is_named(project, graphgen):
    project.write({"app.py": SMALL, "asks.py": f"input()\n{SMALL}"})
    result = graphgen("draw", "app.py", "asks.py")
    assert result.status == 0
    assert "asks.py:1: note: the trace ends here" in result.err
