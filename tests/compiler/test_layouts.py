"""How a target's import root is found, and what is local to a project."""

import json

import pytest

from graphgen.project import discover
from tests.support.workspace import SMALL, Workspace

pytestmark = pytest.mark.slow


def settings(*paths, **more):
    return json.dumps({"graphs": {str(number): f"{path}:graph" for number, path in enumerate(paths)}, **more})


def saying(word, imports=""):
    return f"{imports}\n" + SMALL.replace('say("a")', f"say({word})")


@pytest.mark.parametrize("through_json", [False, True])
@pytest.mark.parametrize(
    "path, imports, others, module",
    [
        # A package holds a namesake.
        ("src/bot/flow.py", "from bot.rates import x", "src/bot/bot.py src/bot/rates.py", "bot.flow"),
        ("bot/flow.py", "from bot import rates", "bot/bot.py bot/rates.py", "bot.flow"),
        ("bot/flow.py", "from bot.bot import x", "bot/bot.py bot/__init__.py", "bot.flow"),
        ("bot/bot.py", "import bot.rates", "bot/rates.py", "bot.bot"),
        ("bot/bot/flow.py", "from bot.rates import x", "bot/__init__.py bot/bot/rates.py", "bot.flow"),
        ("bot/bot/flow.py", "from bot.bot.rates import x", "bot/bot/rates.py", "bot.bot.flow"),
        ("bot/main.py", "from bot import x", "bot/bot.py", "main"),
        # A folder is named like a library.
        ("pydantic/app.py", "from pydantic import BaseModel", "", "app"),
        ("pydantic/app.py", "from pydantic import BaseModel", "pydantic/__init__.py", "app"),
        ("msgpack/app.py", "", "msgpack/__init__.py", "app"),
        ("email/app.py", "", "", "app"),
        ("langgraph/app.py", "from tools import x", "tools.py", "app"),
        ("demos/black/app.py", "import black\nfrom .tools import x", "demos/black/tools.py", "demos.black.app"),
        ("project/app.py", "from project import x", "project/project.py", "app"),
        # Only a module further on says what the package is called.
        ("a/bot/flow.py", "from .uses import x", "a/__init__.py a/bot/rates.py a/bot/uses.py", "bot.flow"),
    ],
)
def test_the_root_is_where_the_imports_resolve(tmp_path, monkeypatch, through_json, path, imports, others, module):
    files = {name: "from bot.rates import x" if name.endswith("uses.py") else "x = 1" for name in others.split()}
    space = Workspace(tmp_path, {**files, path: imports, "langgraph.json": settings(path)})
    monkeypatch.chdir(space.source)
    assert discover("langgraph.json" if through_json else path).targets[0].module == module


@pytest.mark.parametrize(
    "table",
    [
        '[tool.setuptools.packages.find]\nwhere = ["lib"]',
        '[tool.poetry]\npackages = [{include = "bot", from = "lib"}]',
        '[tool.hatch.build]\nsources = ["lib"]',
        '[tool.uv.build-backend]\nmodule-root = "lib"',
        '[tool.pdm.build]\npackage-dir = "lib"',
    ],
)
def test_build_settings_name_a_root(tmp_path, table):
    space = Workspace(tmp_path, {"pyproject.toml": table, "lib/bot/flow.py": ""})
    assert discover(space.source / "lib/bot/flow.py").targets[0].module == "bot.flow"


def test_a_folder_beside_the_script_s_does_not_hide_a_library(tmp_path):
    files = {"msgpack/__init__.py": "", "tools/run.py": saying("packb(1)", "from msgpack import packb")}
    space = Workspace(tmp_path, files)
    space.compile("tools/run.py")
    assert space.log_of("run") == r"b'\x01'"


def test_a_script_imports_from_a_folder_above_it(tmp_path):
    files = {
        "backend/core/words.py": "word = 'found'",
        "backend/bin/run.py": saying("word", "from core.words import word"),
    }
    space = Workspace(tmp_path, files)
    space.compile("backend/bin/run.py")
    assert space.log_of("run") == "found"


@pytest.mark.parametrize("folders", [("01-a", "02-b"), ("a/src/bot", "b/src/bot"), ("v1.0", "v2.0")])
def test_two_graphs_in_files_of_one_name(tmp_path, folders):
    files = {f"{folder}/agent.py": saying(repr(folder)) for folder in folders}
    marks = {"a/pyproject.toml": "", "b/pyproject.toml": ""}
    space = Workspace(tmp_path, {**files, **marks, "langgraph.json": settings(*files, dependencies=["./a", "./b"])})
    space.compile("langgraph.json")
    code = f"import runpy; print(*(runpy.run_path(file)['graph'].invoke({{}})['log'][0] for file in {[*files]}))"
    assert space.run(code) == " ".join(folders)


def test_two_modules_that_need_one_name_are_refused(tmp_path):
    files = {f"{each}/tools.py": f"word = {each!r}" for each in "ab"}
    files |= {f"{each}/agent.py": saying("word", "from tools import word") for each in "ab"}
    text = Workspace(tmp_path, files).refusal(["a/agent.py", "b/agent.py"])
    assert 'b/tools.py: error: this file and a/tools.py are both imported as "tools"' in text


LIBRARIES = {
    "libs/words/pyproject.toml": '[project]\nname = "Words"\ndependencies = ["letters>=1", "msgpack"]\n',
    "libs/words/src/words/__init__.py": "from letters import letter as word\n",
    "libs/letters/pyproject.toml": '[project]\nname = "letters"\n',
    "libs/letters/letters.py": "letter = 'local'\n",
    "apps/bot/app.py": saying("word", "from words import word"),
}
NEEDS_WORDS = '[project]\nname = "bot"\ndependencies = ["langgraph", "words"]\n'
WORKSPACE = {"pyproject.toml": '[tool.uv.workspace]\nmembers = ["apps/*", "libs/*"]\n'}
BY_PATH = '[tool.uv.sources]\nwords = {path = "../../libs/words"}\n'
BOTH = "langgraph\n-e ../../libs/words\n..\\..\\libs\\letters  # ours\n"


@pytest.mark.parametrize(
    "files, more",
    [
        (WORKSPACE | {"apps/bot/pyproject.toml": NEEDS_WORDS}, {"source": {"kind": "uv", "root": "../.."}}),
        (WORKSPACE | {"apps/bot/pyproject.toml": NEEDS_WORDS}, None),
        ({"apps/bot/pyproject.toml": NEEDS_WORDS + BY_PATH}, {"dependencies": [".", "..\\..\\libs\\letters"]}),
        ({"apps/bot/requirements.txt": BOTH}, None),
    ],
    ids=["source", "workspace", "path", "requirements"],
)
def test_a_local_dependency_is_copied_and_never_asked_for_by_name(tmp_path, files, more):
    space = Workspace(tmp_path, {**LIBRARIES, **files, "apps/bot/langgraph.json": settings("app.py", **(more or {}))})
    needs = space.compile("apps/bot/langgraph.json" if more else "apps/bot/app.py").requirements
    assert not needs.distributions and not needs.not_installed
    assert [each.partition("==")[0] for each in needs.only_declared] == ["msgpack"]
    assert space.log_of() == "local"


@pytest.mark.parametrize("lists_its_modules", [True, False])
def test_an_editable_install_in_its_own_checkout_is_advised_by_its_folder(tmp_path, monkeypatch, lists_its_modules):
    library = tmp_path / "project/agentkit/libs/agentkit"
    files = {
        "agentkit/libs/agentkit/agentkit/__init__.py": "word = 'editable'",
        "agentkit/examples/demo/langgraph.json": settings("agent.py"),
        "agentkit/examples/demo/agent.py": saying("word", "from agentkit import word"),
        "site/agentkit-1.0.dist-info/METADATA": "Name: agentkit\nVersion: 1.0\n",
        "site/agentkit-1.0.dist-info/top_level.txt": "agentkit" * lists_its_modules,
        "site/agentkit-1.0.dist-info/direct_url.json": json.dumps({"url": library.as_uri(), "dir_info": {}}),
    }
    space = Workspace(tmp_path, files)
    monkeypatch.syspath_prepend(library)
    monkeypatch.syspath_prepend(space.source / "site")
    monkeypatch.setenv("PYTHONPATH", str(library))
    build = space.compile("agentkit/examples/demo/langgraph.json")
    assert build.requirements.commands[0][1:] == (f"agentkit @ {library.as_uri()}",)
    assert space.log_of("agent") == "editable"


def test_reading_a_copied_package_s_own_version_is_warned_of(tmp_path):
    source = "from importlib.metadata import version\nours = lambda: version('My_Bot')\ntheirs = version('msgpack')\n"
    space = Workspace(tmp_path, {"pyproject.toml": '[project]\nname = "my-bot"', "app.py": source + SMALL})
    assert [each.site.line for each in space.compile().warnings] == [2]


def notebook(*cells, **fields):
    code = [{"cell_type": "code", "source": each.splitlines(True), "metadata": {}, "outputs": []} for each in cells]
    title = {"cell_type": "markdown", "source": "# A lesson", "metadata": {}}
    return json.dumps({"cells": [title, *code], "metadata": {}, "nbformat": 4, "nbformat_minor": 4, **fields})


@pytest.mark.parametrize("output", ["", "lesson.py"])
def test_a_notebook_becomes_a_module(tmp_path, output):
    cells = [
        "%%capture --no-stderr\n%pip install -U \\\n  langgraph\n%env MODE=test",
        "%%bash\necho 'not Python",
        "from __future__ import annotations\ntext = '''\n%d and\n!more'''\nif text:\n    !ls\nlen?",
        SMALL,
        "%time print(graph.invoke({}))",
        "result: dict = await graph.ainvoke({})\nasync for chunk in graph.astream({}):\n    pass",
        "print(result, chunk, text.split())",
    ]
    space = Workspace(tmp_path, {"lesson.ipynb": notebook(*cells)})
    build = space.compile("lesson.ipynb:graph", space.out / output)
    left_out = ["cell 2 has %env", "cell 3 has %%bash", "cell 4 has !ls"]
    assert [each.message.partition(",")[0] for each in build.warnings] == left_out and not build.stayed
    assert space.run("import lesson") == "{'log': ['a']}\n{'log': ['a']} {'a': {'log': ['a']}} ['%d', 'and', '!more']"


@pytest.mark.parametrize(
    "text, words",
    [
        ("{", "not a notebook"),
        ("[]", "not a notebook"),
        (notebook(cells=[{"cell_type": "code"}]), "not a notebook"),
        (notebook("1", metadata={"language_info": {"name": "R"}}), "written in R"),
        (notebook("x = 1", "files = !ls"), "\n    files = !ls\n"),
        (notebook("x = 1", "x.missing"), "\n    x.missing\n"),
    ],
)
def test_a_faulty_notebook(tmp_path, text, words):
    assert words in Workspace(tmp_path, {"lesson.ipynb": text}).refusal("lesson.ipynb")


@pytest.mark.parametrize("comment, status", [("", 1), ("  # graphgen: ignore[unknown-target]", 0)])
def test_the_checks_read_a_notebook_s_code_and_its_comments(tmp_path, capsys, comment, status):
    route = f'def route(state):\n    return "nowhere"{comment}'
    build = SMALL.replace('builder.add_edge("a", END)', 'builder.add_conditional_edges("a", route)')
    assert Workspace(tmp_path, {"lesson.ipynb": notebook(route, build)}).command("check", "lesson.ipynb") == status
    assert ("lesson.ipynb:3: warning" if status else "No findings in 1 graph") in capsys.readouterr().out
