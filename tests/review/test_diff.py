"""`graphgen diff`, on each kind of OLD and NEW."""

import json
from pathlib import Path
from unittest import mock

import pytest

from graphgen import limits
from graphgen.review import revision
from graphgen.review.hazards import Hazard
from tests.review.tools import commit, git
from tests.review.versions import source
from tests.support.workspace import contents

APP = """
    class Item(BaseModel):
        name: str

    class Order(TypedDict):
        items: Annotated[list[Item], {reducer}]

    inner = StateGraph(State)
    inner.add_node("{inner}", ask)
    inner.add_edge(START, "{inner}")

    builder = StateGraph(Order)
    builder.add_node("sub", inner.compile())
    builder.add_edge(START, "sub")
    graph = builder.compile()
"""
OLD, NEW = (
    source(APP.format(reducer="operator.add", inner="ask")),
    source(APP.format(reducer="operator.concat", inner="confirm")),
)
REPORT = """\
graph
  ~ key "items" has the reducer concat, not add

graph > sub
  ~ node "ask" is renamed to "confirm"
      ! can break stored threads: a thread that waits at this node ends the subgraph early, and goes on without its answer

2 changes, of which 1 can break stored threads.
"""  # noqa: E501
GRAPH = {
    "langgraph.json": json.dumps({"graphs": {"desk": "./src/desk/graph.py:make"}, "env": ".env"}),
    "src/desk/__init__.py": "",
    "src/desk/graph.py": source(
        """
        import os
        from desk.steps import PATH
        KEY, PROMPT = os.environ["DESK_KEY"], open("local/prompt.txt").read()
        def make(config):
            return build(PATH).compile()
        """
    ),
    "src/desk/steps.py": "PATH = 'START a'",
    ".env": "DESK_KEY=placeholder",
    "local/prompt.txt": "Be brief.",
    ".gitignore": ".env\nlocal/\ncompiled/",
    ".gitattributes": "src/desk/steps.py export-ignore",
}


def test_two_targets(graphgen, project):
    project.write({"old.py": OLD, "new.py": NEW})
    assert graphgen("diff", "old.py", "new.py") == (1, REPORT, "")
    assert graphgen("diff", "old.py", "old.py:graph") == (0, "No changes.\n", "")


@pytest.mark.parametrize("output", ["{}", pytest.param("{}/app.py", marks=pytest.mark.slow)])
def test_two_compiled_outputs_need_no_source(graphgen, project, output):
    for name, text in (("old", OLD), ("new", NEW)):
        project.write({"app.py": text})
        project.compile("app.py", output.format(name))
    assert graphgen("diff", output.format("new"), "app.py").out == "No changes.\n"
    (project.source / "app.py").unlink()
    assert graphgen("diff", output.format("old"), output.format("new")) == (1, REPORT, "")


@pytest.mark.slow
def test_a_compiled_shape_that_no_import_builds_is_compared_by_its_wiring(graphgen, project):
    project.write({"run.py": "import app\napp.make()"})
    for name, path in (("old", "START a"), ("new", "START a b")):
        project.write({"app.py": source(f"def make():\n    return build({path!r}).compile()")})
        project.compile("app.py", name, exercise="run.py")
    assert graphgen("diff", "old", "new").out == 'build\n  + node "b"\n  + edge "a" -> "b"\n\n2 changes.\n'


@pytest.mark.slow
def test_an_output_that_keeps_its_folders_is_found_behind_its_forwarders(graphgen, project):
    climbing = (
        'import pathlib\nPATH = (pathlib.Path(__file__).parents[2] / "path.txt").read_text()\ngraph = build(PATH)'
    )
    project.write({"src/desk/__init__.py": "", "src/desk/graph.py": source(climbing), "pyproject.toml": ""})
    for name, path in (("old", "START a"), ("new", "START a END")):
        project.write({"path.txt": path})
        assert "desk.py" in project.compile("desk.graph:graph", name).files
    assert graphgen("diff", "old", "new").out == 'graph\n  + edge "a" -> END\n\n1 change.\n'


def test_base_checks_out_only_the_project_of_a_large_repository(graphgen, project, monkeypatch):
    monkeypatch.setattr(revision, "_WHOLE_REPOSITORY", 2)
    app = source('import os\ngraph = build("START a" + " END" * os.path.exists("other/big.txt"))')
    project.write({"service/app.py": app, "service/setup.py": "", "other/big.txt": ""})
    commit(project.source)
    assert '+ edge "a" -> END' in graphgen("diff", "--base", "HEAD", "service/app.py").out


def test_graphs_are_paired_by_name_and_then_by_their_nodes(graphgen, project):
    old = 'kept = build("START a")\nwas = build("START p q r")\ngone = build("START x")'
    new = 'now = build("START p q r END")\nkept = build("START a END")\nfresh = build("START y z")'
    project.write({"old.py": source(old), "new.py": source(new)})
    assert set(graphgen("diff", "old.py", "new.py").out.split("\n\n")[:-1]) == {
        'kept\n  + edge "a" -> END',
        'now\n  + edge "r" -> END',
        f'gone\n  - graph with the node "x"\n      ! can break stored threads: {Hazard.GRAPH_GONE}',
        'fresh\n  + graph with the nodes "y", "z"',
    }


def test_fail_on_chooses_what_is_a_failure(graphgen, project):
    project.write({"app.py": source('a, b, c = map(build, ("START a", "START a END", "START b"))')})
    assert graphgen("diff", "app.py:a", "app.py:b", "--fail-on", "breaking").status == 0
    assert graphgen("diff", "app.py:a", "app.py:c", "--fail-on", "breaking").status == 1


def test_base_reads_the_revision_and_leaves_the_repository_alone(graphgen, project):
    project.write(GRAPH)
    commit(project.source)
    project.write({"src/desk/steps.py": "PATH = 'START a END'"})
    before = contents(project.source)
    assert graphgen("diff", "--base", "main", "langgraph.json") == (1, 'desk\n  + edge "a" -> END\n\n1 change.\n', "")
    assert contents(project.source) == before


@pytest.mark.slow
def test_base_takes_other_folders_of_the_repository_from_the_revision(graphgen, project, monkeypatch):
    project.write({"services/a/app.py": source("import paths\ngraph = build(paths.PATH)"), "services/a/setup.py": ""})
    project.write({"libs/paths.py": "PATH = 'START a'"})
    commit(project.source)
    project.write({"libs/paths.py": "PATH = 'START a END'"})
    monkeypatch.syspath_prepend(project.source / "libs")
    monkeypatch.setenv("PYTHONPATH", str(project.source / "libs"))
    assert '+ edge "a" -> END' in graphgen("diff", "--base", "HEAD", f"{project.source}/services/a/app.py:graph").out


@pytest.mark.slow
def test_base_takes_a_submodule_at_its_pinned_commit(graphgen, project):
    project.write({"app.py": source("from parts.paths import PATH\ngraph = build(PATH)")})
    project.write({"parts/paths.py": "PATH = 'START a'"})
    commit(project.source / "parts")
    commit(project.source)
    project.write({"parts/paths.py": "PATH = 'START a END'"})
    commit(project.source / "parts")
    assert '+ edge "a" -> END' in graphgen("diff", "--base", "HEAD", "app.py").out


def test_base_copies_what_git_ignores_where_it_may_not_link(graphgen, project, monkeypatch):
    project.write(GRAPH)
    commit(project.source)
    project.write({"src/desk/steps.py": "PATH = 'START a END'"})
    monkeypatch.setattr(Path, "symlink_to", mock.Mock(side_effect=OSError(22, "links are not allowed")))
    assert graphgen("diff", "--base", "main", "langgraph.json") == (1, 'desk\n  + edge "a" -> END\n\n1 change.\n', "")
    monkeypatch.setattr(limits, "COPIED_BYTES", 1)
    status, _, err = graphgen("diff", "--base", "main", "langgraph.json")
    assert status == 2 and "too large to copy" in err and "Developer Mode" in err


def test_a_revision_that_cannot_be_loaded_is_named(graphgen, project):
    project.write({"app.py": "1 / 0\n"})
    commit(project.source)
    git(project.source, "tag", "v1")
    project.write({"app.py": OLD, "added.py": OLD})
    status, _, err = graphgen("diff", "--base", "v1", "app.py")
    assert status == 2 and "v1:app.py:1: error: ZeroDivisionError" in err and "1 / 0" in err
    status, _, err = graphgen("diff", "--base", "v1", "added.py")
    assert status == 2 and "as it was at v1" in err and "added.py does not exist" in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["app.py"], "Give OLD and NEW"),
        (["app.py", "missing.py"], "missing.py does not exist"),
        (["--base", "nowhere", "app.py"], 'git has no commit named "nowhere"'),
        (["--base=--output=x", "app.py"], 'git has no commit named "--output=x"'),
        (["--base", "HEAD", "../outside.py"], "needs a git repository"),
        (["app.py", "app.py", "--threads", "missing.db"], "missing.db: error: this file does not exist"),
        (["app.py", "app.py", "--threads", "app.py"], "file is not a database"),
        (["app.py", "app.py", "--threads", "empty.db"], "no such table"),
        (["app.py", "app.py", "--fail-on", "stranded"], "Add --threads"),
        (["broken", "app.py"], "damaged or incomplete"),
    ],
)
def test_what_is_missing_is_a_clear_error(graphgen, project, arguments, message):
    project.write({"app.py": OLD, "../outside.py": OLD, "empty.db": b"", "broken/graphgen-manifest.json": "[]"})
    commit(project.source)
    before = contents(project.top)
    status, out, err = graphgen("diff", *arguments)
    assert (status, out) == (2, "") and message in err
    assert contents(project.top) == before


def test_base_without_git_is_a_clear_error(graphgen, project, monkeypatch):
    project.write({"app.py": OLD})
    commit(project.source)
    monkeypatch.setenv("PATH", "")
    status, _, err = graphgen("diff", "--base", "HEAD", "app.py")
    assert status == 2 and "needs git" in err
