"""Projects as people lay them out: targets, layouts, data, secrets, and builders that an import does not reach."""

import json
import shutil

import pytest

from graphgen import limits
from graphgen.project import discover
from tests.support.workspace import PRELUDE, SMALL, Workspace, contents, line_of, program

KEY = "sk-only-for-the-build"


def settings(**graphs):
    return json.dumps({"dependencies": ["."], "graphs": graphs, "env": ".env"})


def one_node(word):
    return SMALL.replace('say("a")', f"say({word})")


def deploy(space, *targets, **options):
    """Compile, and take the source away."""
    build = space.compile(*targets, **options)
    shutil.rmtree(space.source)
    space.source.mkdir()
    return build


def test_a_src_layout_with_several_graphs_data_and_secrets(tmp_path):
    files = {
        "langgraph.json": settings(chat="./src/desk/chat/graph.py:graph", index={"path": "desk.index.graph:graph"}),
        "pyproject.toml": '[project]\nname = "desk"\ndependencies = ["langgraph", "msgpack>=1", "pytest"]\n',
        ".env": f"DESK_API_KEY={KEY}\n",
        "src/desk/__init__.py": "import os\nimport msgpack\nkey = os.environ['DESK_API_KEY']\n",
        "src/desk/chat/graph.py": "from ..words import greeting\n" + one_node("greeting()"),
        "src/desk/index/graph.py": one_node("'indexed'"),
        "src/desk/words.py": """
            from importlib.resources import files

            def greeting():
                return files("desk").joinpath("prompts/hello.txt").read_text()

            def later():
                from shared.retry import Command
                return Command.__module__
        """,
        "src/desk/prompts/hello.txt": "hello",
        "src/desk/prod.env": f"A={KEY}",
        "src/desk/credentials.json": KEY,
        "src/shared/retry.py": "from langgraph.types import Command\n",
        "tests/test_desk.py": "",
    }
    space = Workspace(tmp_path, files)
    build = deploy(space, "langgraph.json")
    assert sorted(build.files) == [
        *"desk/__init__.py desk/chat/graph.py desk/desk_wiring.py desk/index/graph.py desk/prompts/hello.txt".split(),
        *"desk/words.py graphgen-manifest.json shared/retry.py".split(),
    ]
    assert [plan.name for plan in build.plans] == ["chat_graph", "index_graph"]
    assert not any(text.encode() in data for data in contents(space.out).values() for text in (KEY, str(tmp_path)))
    assert "credentials.json: warning: not copied" in space.warnings(build)
    assert [each.name for each in build.requirements.distributions] == ["msgpack"]
    assert [each.partition("==")[0] for each in build.requirements.only_declared] == ["pytest"]
    env = {"DESK_API_KEY": "real"}
    assert space.log_of("desk.chat.graph", env=env) == "hello"
    assert space.log_of("desk.index.graph", env=env) == "indexed"
    assert space.run("import desk.words; print(desk.words.later(), desk.key)", env=env).endswith(".types real")


@pytest.mark.parametrize(
    "path, imports, helper, module",
    [
        ("src/main.py", "from src.tools import word", "src/tools.py", "src.main"),
        ("backend/agent.py", "from tools import word", "backend/tools.py", "agent"),
        ("app/core/langgraph/graph.py", "from app.tools import word", "app/tools.py", "app.core.langgraph.graph"),
        ("my-bot/bot/graph.py", "from .tools import word", "my-bot/bot/tools.py", "bot.graph"),
        ("demos/01-first.py", "from tools import word", "tools.py", "01-first"),
    ],
)
def test_a_module_keeps_the_name_that_its_imports_imply(tmp_path, path, imports, helper, module):
    space = Workspace(tmp_path, {path: f"{imports}\n{one_node('word')}", helper: "word = 'found'"})
    deploy(space, path)
    code = f"import importlib; print(*importlib.import_module({module!r}).graph.invoke({{'log': []}})['log'])"
    assert space.run(code) == "found"


@pytest.mark.parametrize("target, module", [("lib/desk/graph.py", "desk.graph"), ("examples/demo.py", "demo")])
def test_pyproject_says_where_packages_are_and_a_script_stays_a_script(tmp_path, target, module):
    places = '[tool.setuptools.package-dir]\ndesk = "lib/desk"\ntools = "tools"\n'
    space = Workspace(tmp_path, {"pyproject.toml": places, target: ""})
    assert discover(space.source / target).targets[0].module == module


def test_data_above_the_import_root_is_still_found_from_the_module_s_file(tmp_path):
    top = "from pathlib import Path\nROOT = Path(__file__).parents[2]\nlate = ROOT / 'faq'\n"
    source = top + one_node("(ROOT / 'config' / 'word.txt').read_text()")
    space = Workspace(tmp_path, {"src/bot/graph.py": source, "config/word.txt": "found", "faq/a.md": "answer"})
    assert "add --include faq" in space.warnings(space.compile("bot.graph:graph"))
    assert not deploy(space, "bot.graph:graph", include="faq/*.md").warnings
    assert space.log_of("bot.graph") == "found"
    assert space.run("from bot.graph import late; print((late / 'a.md').read_text())") == "answer"


def test_a_script_that_extends_sys_path_finds_the_output_and_not_the_source(tmp_path):
    hack = "import pathlib, sys\nsys.path.insert(0, str(pathlib.Path(__file__).parents[1]))\n"
    script = hack + "from lib.flow import graph\nprint(type(graph).__module__.partition('.')[0])\n"
    space = Workspace(tmp_path, {"demos/run.py": script, "lib/flow.py": SMALL})
    space.out = space.source / "build"
    space.compile("demos/run.py")
    assert space.run("import run") == "graphgen_runtime"


def test_what_the_program_wrote_is_not_copied_but_its_folder_is_there(tmp_path):
    source = "import sqlite3\nopen('pkg/run.log', 'a')\nsqlite3.connect('state/threads.db')\n" + SMALL
    space = Workspace(tmp_path, {"pkg/__init__.py": source, "state/.keep": ""})
    first = space.compile("pkg:graph")
    assert sorted(first.files) == ["graphgen-manifest.json", "pkg/__init__.py", "pkg/pkg_wiring.py", "state/.gitkeep"]
    assert not space.compile("pkg:graph", check=True).diff
    assert space.log_of("pkg") == "a" and not list(space.source.rglob("__pycache__"))


def test_listed_folders_and_modules_named_in_strings_are_copied(tmp_path):
    source = """
        import importlib, pathlib
        SKILLS = [file.name for file in pathlib.Path("skills").glob("*.md")]
        SERVER = "api:app"

        def plugin(name):
            return importlib.import_module(f"plugins.{name}")

        def make():
            from flow import graph
            return graph, SKILLS
    """
    plugin = "from langgraph.types import Send"
    files = {"app.py": source, "flow.py": SMALL, "skills/a.md": "", "plugins/a.py": plugin, "api.py": "", "no.py": ""}
    space = Workspace(tmp_path, files)
    assert files.keys() - deploy(space, "app.py:make").files.keys() == {"no.py"}
    assert space.run("import app; print(app.SKILLS, app.plugin('a').Send.__name__)") == "['a.md'] Send"


FACTORIES = program("""
    from contextlib import asynccontextmanager, contextmanager

    def chain(*names):
        builder = StateGraph(State)
        builder.add_sequence([(name, say(name)) for name in names])
        return builder.add_edge(START, names[0])

    def configured(config):
        return chain(config["configurable"].get("first", "plain")).compile()

    async def awaited():
        return chain("awaited")

    @contextmanager
    def entered(config):
        yield chain("entered").compile()

    @asynccontextmanager
    async def entered_async():
        yield chain("entered", "async").compile()
""")


def test_factories_of_every_kind_give_several_shapes_to_one_line(tmp_path):
    space = Workspace(tmp_path, {"app.py": FACTORIES, "variants.py": "import app\napp.chain('x', 'y', 'z')\n"})
    names = ("configured", "awaited", "entered", "entered_async")
    build = deploy(space, [*(f"app.py:{name}" for name in names), "variants.py"])
    assert len(build.plans) == 5 and len(build.stayed) == 1
    code = """
        import app
        for names in ("plain", "awaited", "entered", "entered async", "x y z"):
            print(*app.chain(*names.split()).compile().invoke({"log": []})["log"], end=";")
    """
    assert space.run(code) == "plain;awaited;entered;entered async;x y z;"


LIBRARY = PRELUDE + (
    "def _wire(word):\n    return StateGraph(State).add_node(word, say(word)).add_edge(START, word)\n\n"
    "class Helper:\n    def ask(self):\n        return _wire('asked').compile().invoke({'log': []})\n\n"
    "def make_helper():\n    return Helper()\n\n"
    "def shout(text):\n    return text.upper()\n"
)
USES_LIBRARY = program("""
    from agentkit import make_helper, shout

    def node(state):
        return {"log": [shout(word) for word in make_helper().ask()["log"]]}

    graph = StateGraph(State).add_node(node).add_edge(START, "node").compile()
""")


def test_a_graph_that_a_library_builds_inside_a_node_is_listed_and_exercised(tmp_path, monkeypatch):
    files = {
        "app.py": USES_LIBRARY,
        ".venv/lib/agentkit.py": LIBRARY,
        "tests/smoke.py": "import app, fakes\napp.graph.invoke(fakes.EMPTY)\n",
        "tests/fakes.py": "EMPTY = {'log': []}",
    }
    space = Workspace(tmp_path, files)
    monkeypatch.setenv("PYTHONPATH", str(space.source / ".venv/lib"))
    (late,) = space.compile().late
    assert late.site.line == line_of(USES_LIBRARY, "ask()") and "make_helper(...)" in late.message
    assert space.log_of() == "ASKED"
    build = space.compile(exercise="tests/smoke.py")
    assert not build.late and sorted(build.files) == ["app.py", "app_wiring.py", "graphgen-manifest.json"]
    assert space.log_of() == "ASKED"


def test_branches_subclasses_and_unsupported_names_are_named(tmp_path):
    source = program("""
        from importlib.metadata import version
        from langgraph.pregel import NodeBuilder

        class Pipeline(StateGraph):
            pass

        def build(review=False):
            builder = StateGraph(State).add_node("a", say("a")).add_edge(START, "a")
            if review:
                builder.add_node("review", say("review"))
            return builder.compile()

        def on_request():
            from langgraph.pregel._algo import apply_writes
            return Pipeline(State)

        def about():
            return version("langgraph")

        def by_hand():
            return NodeBuilder()

        graph = build()
    """)
    space = Workspace(tmp_path, {"app.py": source})
    build = space.compile()
    lines = sorted(each.site.line for each in build.warnings if not each.name)
    assert lines == [line_of(source, text) for text in ("import NodeBuilder", "_algo", "return version")]
    assert [each.site.line for each in build.late] == [line_of(source, '"review"'), line_of(source, "return Pipeline")]
    assert "does not support langgraph.pregel.NodeBuilder" in space.attempt("import app; app.by_hand()").stderr


SHAPED_BY_ARGUMENTS = program("""
    def team(names, word="hello"):
        builder, members = StateGraph(State), sorted(names)
        for name in members:
            builder.add_node(name, say(word)).add_edge(START, name)
        return builder.compile()

    def fixed(word):
        builder = StateGraph(State)
        for name in ("a", "b"):
            builder.add_node(name, say(word)).add_edge(START, name)
        return builder.compile()

    class Desk:
        def __init__(self, checks):
            self.checks = checks
            builder = StateGraph(State).add_node("a", say("a")).add_edge(START, "a")
            if self.checks:
                builder.add_node("check", say("check")).add_edge("a", "check")
            self.graph = builder.compile()

    graphs = team(["news"]), fixed("hi"), Desk(True)
""")
SERVER = """\
import app
from app import Desk, fixed
from json import loads as team

def chosen(request): return app.team(request)
def unchecked(request): return Desk(False)
def same_shapes(request): return app.team(["news"]), fixed(request), Desk(True), team("1")
"""


def test_a_call_whose_arguments_may_give_a_new_shape_is_listed(tmp_path):
    space = Workspace(tmp_path, {"app.py": SHAPED_BY_ARGUMENTS, "server.py": SERVER})
    late = space.compile(["app.py", "server.py"]).late
    assert [each.site.line for each in late] == [line_of(SERVER, "chosen"), line_of(SERVER, "unchecked")]
    assert space.run("import server; print(server.chosen(['market']).invoke({}))") == "{'log': ['hello']}"


@pytest.mark.parametrize("limit, value", [("FILES", 3), ("COPIED_BYTES", 2000)])
def test_a_program_with_too_much_to_copy_is_refused(tmp_path, monkeypatch, limit, value):
    data = {f"shop/data/{number}.txt": "x" * 1000 for number in range(3)}
    space = Workspace(tmp_path, {"shop/__init__.py": "", "shop/app.py": SMALL, **data})
    monkeypatch.setattr(limits, limit, value)
    assert "over the limit" in space.refusal("shop/app.py")


def test_a_graph_built_under_main_is_late_until_the_script_is_exercised(tmp_path):
    body = 'if __name__ == "__main__":\n    graph = StateGraph(State).add_node("a", say("a")).add_edge(START, "a")\n'
    space = Workspace(tmp_path, {"app.py": PRELUDE + body + "    print(graph.compile().invoke({}))\n"})
    build = space.compile()
    assert not build.plans and [each.site.line for each in build.late] == [line_of(PRELUDE + body, "graph = ")]
    assert space.run("import runpy; runpy.run_module('app', run_name='__main__')") == "{'log': ['a']}"
    assert "--exercise app.py" in space.refusal(strict=True)
    assert not space.compile(exercise="app.py").late
    assert space.run("import runpy; runpy.run_module('app', run_name='__main__')") == "{'log': ['a']}"


def test_a_secret_cannot_become_a_node_s_name(tmp_path):
    source = "import os\n" + SMALL.replace('"a"', "os.environ['MY_TOKEN']")
    space = Workspace(tmp_path, {"app.py": source, "keys": f"MY_TOKEN={KEY}"})
    text = space.refusal(env_file="keys")
    assert "the value of MY_TOKEN" in text and KEY not in text


def test_two_compiled_programs_share_a_process(tmp_path):
    space = Workspace(tmp_path, {"one.py": one_node("1"), "two.py": one_node("2")})
    for name in ("one", "two"):
        space.compile(f"{name}.py", space.out / f"{name}_out")
    code = """
        sys.path += ["one_out", "two_out"]
        import one, two
        print(one.graph.invoke({}), two.graph.invoke({}))
    """
    assert space.run(code) == "{'log': [1]} {'log': [2]}"


@pytest.mark.parametrize(
    "text, words",
    [
        ('{"graphs": {"a": "app.py:graph",}}', "langgraph.json:1: error: this is not JSON"),
        ("[]", 'lists no "graphs"'),
        ('{"graphs": {"a": 1}}', 'the graph "a" has no path'),
        ('{"graphs": {"a": "./ap.py:graph"}}', 'Did you mean "app.py"?'),
        ('{"graphs": {"a": "./a.ts:graph"}}', "no graph that is written in Python"),
        ('{"graphs": {"a": "app.py:graph"}, "env": "bad.env"}', "bad.env:2: error: this line is not NAME=value"),
        ("{}".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_faulty_langgraph_json(tmp_path, text, words):
    space = Workspace(tmp_path, {"langgraph.json": text, "app.py": SMALL, "bad.env": "A=1\nmy secret\n"})
    assert words in space.refusal("langgraph.json")


def test_every_key_of_langgraph_json_is_used_or_warned_of(tmp_path):
    unused = "checkpointer encryption ui priority python_version dockerfile_lines grahps".split()
    used = {"graphs": {"a": {"path": "app.py:graph", "colour": "A"}}, "env": "config\\local.env", "$schema": "x"}
    text = json.dumps({**used, **dict.fromkeys(unused, "set"), "dependencies": [".", "../gone"]})
    files = {
        "langgraph.json": text,
        "config/local.env": "WORD=set",
        "app.py": "import os\nos.environ['WORD']\n" + SMALL,
    }
    space = Workspace(tmp_path, files)
    warnings = space.warnings(space.compile("langgraph.json"))
    assert [key for key in (*unused, "colour", "gone") if f'"{key}"' not in warnings] == []
    assert 'Did you mean "graphs"?' in warnings and "schema" not in warnings and '"env"' not in warnings


SERVED = program("""
    from langgraph_sdk.runtime import ServerRuntime

    def chain(name):
        return StateGraph(State).add_node(name, say(name)).add_edge(START, name)

    def both(context: ServerRuntime[dict], config):
        assert context.execution_runtime is None and context.store.search(("memories",)) == []
        return chain(context.access_context)

    async def quoted(server: "ServerRuntime"):
        return chain(type(server.ensure_user().identity).__name__)

    def lone(settings):
        return chain(settings.get("first", "lone"))

    def for_a_tenant(config):
        return chain(config["configurable"]["tenant"])
""")


def test_factories_get_what_a_server_would_pass(tmp_path):
    graphs = {name: f"app.py:{name}" for name in ("both", "quoted", "lone", "for_a_tenant")}
    space = Workspace(tmp_path, {"langgraph.json": json.dumps({"graphs": graphs}), "app.py": SERVED})
    build = space.compile("langgraph.json")
    assert {node.name for graph in build.trace.graphs for node in graph.shape.nodes} == {
        "assistants.read",
        "str",
        "lone",
    }
    (stop,) = build.trace.stops
    assert stop.site.line == line_of(SERVED, '["tenant"]') and "'tenant', which only a request has" in stop.message
