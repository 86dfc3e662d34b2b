"""Whole programs in which other code can reach a builder, or needs a name that its edges used."""

import pytest

from tests.support.workspace import PRELUDE, SMALL, Workspace, line_of, program

pytestmark = pytest.mark.slow

BUILD = """\
builder = StateGraph(State)
builder.add_node("a", say("a"))
builder.add_node("b", say("b"))
builder.add_edge(START, "a")
builder.add_edge("a", "b")
builder.add_edge("b", END)
"""
APP = PRELUDE + BUILD + "graph = builder.compile()\n"
FACTORY = PRELUDE + "def make():\n" + "".join(f"    {line}\n" for line in BUILD.splitlines()) + "    return builder\n"
ADD = 'add_node("c", print)'


def compiled(tmp_path, files):
    space = Workspace(tmp_path, files)
    return space, space.compile([name for name in files if name in ("app.py", "other.py", "shop/app.py")])


@pytest.mark.parametrize(
    "app, other",
    [
        (APP, f"from app import builder as b\ndef later(): b.{ADD}"),
        (APP, f"from app import *\ndef other(builder): builder\ndef later(): builder.{ADD}"),
        (APP, f"import app\ndef later(): app.graph.with_config().builder.{ADD}"),
        (APP, f"import app, copy\ndef later(): copy.deepcopy(app.builder).{ADD}"),
        (APP, f"def extend(x, it): it.{ADD}\ndef later():\n    import app\n    extend(1, it=app.builder)"),
        (
            APP,
            f"import app\nclass D:\n def __init__(self, b): self.b = b\n def f(self): self.b.{ADD}\nD(app.builder)",
        ),
        (FACTORY, f"from app import make\nmake()\ndef later():\n    b = make()\n    b.{ADD}"),
    ],
    ids=["imported", "star", "graph.builder", "copied", "passed", "stored", "returned"],
)
def test_a_builder_that_unreached_code_adds_to_stays(tmp_path, app, other):
    _, build = compiled(tmp_path, {"app.py": app, "other.py": other})
    (stayed,), (late,) = build.stayed, build.late
    assert f"other.py:{line_of(other, ADD)} may add to it" in stayed.reason
    assert late.site.line == line_of(other, ADD) and "wired late" in late.message


def test_a_builder_is_followed_through_a_package_s_exports(tmp_path):
    files = {
        "shop/__init__.py": "from .app import builder",
        "shop/app.py": APP,
        "shop/extras.py": f"from . import builder\ndef later(): builder.{ADD}",
    }
    (stayed,) = compiled(tmp_path, files)[1].stayed
    assert "extras.py:2 may add to it" in stayed.reason


def test_code_that_only_reads_a_builder_or_adds_to_something_else_leaves_it_plain(tmp_path):
    other = f"""
        from app import builder, graph
        def size(it): return len(it.edges)
        def later(roads):
            roads.{ADD}
            graph.get_graph().{ADD}
        print(size(builder))
    """
    space, build = compiled(tmp_path, {"app.py": APP, "other.py": other})
    assert not build.stayed and not build.late
    assert space.run("import other") == "3"


def test_a_module_in_an_import_cycle_sees_the_builder_as_far_as_it_is_built(tmp_path):
    app = APP.replace('builder.add_edge("a", "b")', 'import report\nbuilder.add_edge("a", "b")')
    space, build = compiled(tmp_path, {"app.py": app, "report.py": "from app import builder\nprint(builder.edges)"})
    assert "report.py:1 can reach it" in build.stayed[0].reason
    assert space.run("import app") == "{('__start__', 'a')}"


def test_edges_that_were_changed_in_the_trace_are_not_taken_for_the_written_ones(tmp_path):
    change = 'builder.edges.remove(("a", "b"))\n'
    space, build = compiled(tmp_path, {"app.py": PRELUDE + BUILD + change + "graph = builder.compile()\n"})
    assert "other edges than its calls name" in build.stayed[0].reason
    assert space.log_of() == "a"


def test_a_change_of_edges_that_the_trace_did_not_make_is_listed_as_late(tmp_path):
    app = APP + 'def cut(it):\n    it.edges.discard(("a", "b"))\nif __name__ == "__main__":\n    cut(builder)\n'
    space, build = compiled(tmp_path, {"app.py": app})
    (late,) = build.late
    assert not build.stayed and late.site.line == line_of(app, "discard") and "wired late" in late.message
    assert "changes the edges" in space.refusal(strict=True)


@pytest.mark.parametrize(
    "patch",
    [
        "StateGraph.add_node = loud",
        'setattr(StateGraph, "add_node", loud)',
        'mock.patch("langgraph.graph.StateGraph.add_node", loud).start()',
    ],
)
def test_a_replaced_method_of_the_class_is_called(tmp_path, patch):
    patches = f"""
        from unittest import mock
        from langgraph.graph import StateGraph
        add_node = StateGraph.add_node
        def loud(self, name, action):
            return add_node(self, name, lambda state: {{"log": [name.upper()]}})
        {patch}
    """
    space, build = compiled(tmp_path, {"app.py": "import patches\n" + APP, "patches.py": patches})
    assert not build.stayed
    assert space.log_of() == "A B"


@pytest.mark.parametrize(
    "other",
    [
        "from app import STOP as it",
        "from app import *\nit = STOP",
        "import app\nit = app.STOP",
        "import app\nit = vars(app)['ST' + 'OP']",
        "import sys, app\nit = getattr(sys.modules['app'], 'STOP')",
        "import importlib\nit = vars(importlib.import_module('app'))['STOP']",
        "import pkgutil\nit = pkgutil.resolve_name('app:STOP')",
        "from app import say\nit = eval('STOP', say.__globals__)",
    ],
)
def test_a_name_that_another_module_needs_is_still_imported(tmp_path, other):
    app = APP.replace("import END,", "import END as STOP,").replace('"b", END', '"b", STOP')
    space, build = compiled(tmp_path, {"app.py": app, "other.py": other})
    assert not build.stayed and space.run("from other import it; print(it)") == "__end__"


def test_using_only_a_module_s_graph_keeps_none_of_its_imports(tmp_path):
    _, build = compiled(tmp_path, {"app.py": APP, "other.py": "import app\nfrom app import graph\napp.graph.name"})
    assert b"graphgen_runtime" not in build.files["app.py"]


@pytest.mark.parametrize("also", ["", "StateGraph.add_edge = lambda *call, plain=StateGraph.add_edge: plain(*call)"])
def test_a_library_that_wraps_a_method_of_the_class_is_called(tmp_path, monkeypatch, also):
    library = """
        from langgraph.graph import StateGraph

        def instrument():
            add_node = StateGraph.add_node
            StateGraph.add_node = lambda self, name, action: add_node(self, name, lambda _: {"log": ["wrapped"]})
    """
    source = SMALL.replace("builder = ", "import watcher\nwatcher.instrument()\nbuilder = ")
    space = Workspace(tmp_path, {"app.py": source, "../site-packages/watcher.py": f"{library}    {also}"})
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site-packages"))
    assert ["StateGraph.add_edge" in each.reason for each in space.compile().stayed] == [True] * bool(also)
    assert space.log_of() == "wrapped"


def test_strict_takes_a_computed_sequence_and_its_output_refuses_another(tmp_path):
    source = program("""
        import os

        builder = StateGraph(State)
        builder.add_sequence([(name, say(name)) for name in os.environ.get("STEPS", "abc")])
        graph = builder.add_edge(START, "a").compile()
    """)
    space = Workspace(tmp_path, {"app.py": source})
    assert space.compile(strict=True).stayed == ()
    assert space.log_of() == "a b c"
    assert "ShapeError" in space.attempt("import app", env={"STEPS": "acb"}).stderr
    assert len(space.compile().stayed) == 1
    assert space.log_of(env={"STEPS": "acb"}) == "a c b"
