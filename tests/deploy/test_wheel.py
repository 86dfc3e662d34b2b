"""`graphgen wheel`, with the backends that are installed here. test_pages.py builds in isolation."""

import os
import sys
import zipfile
from contextlib import chdir
from email import message_from_bytes

import pytest
from installer.sources import WheelFile

from graphgen.diagnostics import CompileError
from graphgen.wheel import build_wheel
from graphgen.wheel.imports import with_first_import
from graphgen_runtime import __version__
from tests.deploy.tools import attempt, isolated, run
from tests.review.tools import commit
from tests.support.environment import ROOT
from tests.support.workspace import SMALL, Workspace, contents

BACKENDS = {"setuptools": "setuptools.build_meta", "hatchling": "hatchling.build"}
ANSWER = "print(*graph.invoke({'log': []})['log'])"


def pyproject(backend, name, project='version = "1.0"', tools="", plugins=()):
    system = f'[build-system]\nrequires = {[backend, *plugins]}\nbuild-backend = "{BACKENDS[backend]}"\n'
    return f'{system}[project]\nname = "{name}"\n{project}\n{tools}\n'


def built(space, targets, **options):
    before = contents(space.source)
    with chdir(space.source):
        wheel = build_wheel(targets, space.out, isolated=False, **options)
    assert contents(space.source) == before
    with WheelFile.open(wheel.output) as source:
        source.validate_record()
    return wheel


def refusal(space, targets):
    with chdir(space.source):
        with pytest.raises(CompileError) as refused:
            build_wheel(targets, space.out, isolated=False)
        return str(refused.value)


def members(wheel):
    with zipfile.ZipFile(wheel.output) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def own_members(wheel):
    return {name for name in members(wheel) if not name.startswith("_graphgen_") and ".dist-info/" not in name}


def metadata(wheel):
    return message_from_bytes(next(data for name, data in members(wheel).items() if name.endswith("/METADATA")))


def unpacked(folder, *wheels):
    for wheel in wheels:
        with zipfile.ZipFile(wheel.output) as archive:
            archive.extractall(folder)
    return folder


def alone(code, *folders, how=run):
    """On a Python that has nothing else."""
    return how(*isolated(), "-c", f"import sys; sys.path += {list(map(str, folders))}\n{code}")


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """setuptools, a src layout, a version from the code, and settings that leave some of the package out."""
    project = """dynamic = ["version"]
readme = "README.md"
requires-python = ">=3.9"
dependencies = ["LangGraph>=0.2", "graphgen", "langgraph-cli[inmem]", "idna>=3; os_name == 'posix'"]
optional-dependencies.dev = ["graphgen_runtime", "langgraph"]
"""
    tools = """[tool.setuptools]
packages = ["shop"]
package-dir = { "" = "src" }
package-data = { shop = [".env"] }
script-files = ["bin/tool"]
dynamic.version.attr = "shop.VERSION"
"""
    graph = "from pathlib import Path\nfrom shop.parts import words\nimport packaging\n" + SMALL.replace(
        'say("a")', 'say((Path(__file__).parent / "prompt.txt").read_text() + words.LAST)'
    ).replace(".compile()", ".compile(checkpointer=None)\nopen('top.txt').close()")
    files = {
        "pyproject.toml": pyproject("setuptools", "My.Shop", project, tools),
        "README.md": "Caf\u00e9\n\nRequires-Dist: langgraph\n",
        "top.txt": "",
        "build/lib/shop/stale.py": "",
        "src/shop/__init__.py": 'VERSION = ".".join("12")\n',
        "src/shop/graph.py": graph,
        "src/shop/prompt.txt": "hello ",
        "src/shop/later.txt": "",
        "src/shop/lazy.py": "def read(folder):\n    from .parts import lazy\n    return folder / 'named.txt'\n",
        "src/shop/named.txt": "",
        "src/shop/parts/lazy.py": "",
        "src/shop/parts/unused.py": "",
        "bin/tool": "#!python\nimport langgraph\n",
        "src/shop/asked.txt": "",
        "src/shop/.env": "KEY=secret",
        "src/shop/parts/words.py": 'LAST = "shop"\n',
    }
    space = Workspace(tmp_path_factory.mktemp("shop"), files)
    return built(space, "src/shop/graph.py", include="src/shop/asked.txt")


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """hatchling, a flat layout below the repository's top, a version from git, and a local dependency."""
    project = 'dynamic = ["version"]\ndependencies = ["langgraph", "kit"]\nscripts.desk = "desk.graph:graph"'
    tools = """[tool.uv.sources]
kit = { path = "../kit" }
[tool.hatch]
version = { source = "vcs", raw-options.root = "../.." }
build.hooks.vcs.version-file = "desk/_version.py"
build.targets.wheel = { packages = ["desk", "extras"], force-include."../NOTICE" = "desk/NOTICE" }
"""
    files = {
        "apps/NOTICE": "",
        "apps/desk/pyproject.toml": pyproject("hatchling", "desk", project, tools, ["hatch-vcs"]),
        "apps/desk/desk/__init__.py": "",
        "apps/desk/desk/graph.py": '"""It imports no LangGraph."""\nfrom kit import graph\n',
        "apps/desk/extras/other.py": SMALL.replace('say("a")', 'say("extra")'),
        "apps/kit/pyproject.toml": pyproject("hatchling", "kit", 'version = "1"\ndependencies = ["idna"]'),
        "apps/kit/kit/__init__.py": SMALL.replace('say("a")', 'say("desk")'),
    }
    space = Workspace(tmp_path_factory.mktemp("desk"), files)
    commit(space.source)
    run("git", "tag", "v2.5", cwd=space.source)
    return built(space, "apps/desk/desk/graph.py")


@pytest.mark.slow
def test_the_wheel_has_the_backends_files_and_what_the_program_is_known_to_need(shop, tmp_path):
    assert shop.output.name == "my_shop-1.2-py3-none-any.whl"
    names = "__init__.py graph.py shop_wiring.py prompt.txt asked.txt parts/words.py lazy.py named.txt parts/lazy.py"
    assert own_members(shop) == {"my_shop-1.2.data/scripts/tool", *(f"shop/{name}" for name in names.split())}
    said = "\n".join(each.message for each in shop.warnings)
    assert "out of the wheel: " in said and "later.txt" in said and "shop/.env is an env file" in said
    assert "in no package of the wheel: " in said and "top.txt" in said
    assert "they still need LangGraph: tool\n" in said and "added to the backend's: src/shop/named.txt" in said


@pytest.mark.slow
def test_it_requires_what_the_program_imports_and_nothing_of_ours_or_langgraphs(shop, desk):
    found = metadata(shop)
    kept, of_extra, imported, saving = found.get_all("Requires-Dist")
    assert (kept, of_extra, saving) == ('idna>=3; os_name == "posix"', 'langgraph; extra == "dev"', "msgpack>=1.0")
    assert imported.startswith("packaging>=") and found["Requires-Python"] == ">=3.9,>=3.11"
    assert found.get_payload(decode=True).decode() == "Caf\u00e9\n\nRequires-Dist: langgraph\n"
    assert [each.partition(">")[0] for each in metadata(desk).get_all("Requires-Dist")] == ["idna"]


@pytest.mark.slow
def test_compiling_does_not_make_git_see_a_changed_tree(desk):
    assert desk.output.name.startswith("desk-2.5-")
    assert {"desk/_version.py", "desk/NOTICE"} <= own_members(desk)


@pytest.mark.slow
def test_a_local_dependency_is_held_apart_and_a_module_beyond_the_targets_is_compiled(desk, tmp_path):
    assert not any(name.startswith("kit") for name in members(desk))
    assert alone(f"from desk.graph import graph; {ANSWER}", unpacked(tmp_path, desk)) == "desk"
    assert alone(f"from extras.other import graph; {ANSWER}", tmp_path) == "extra" and not desk.warnings


def with_version(folder, version):
    (top,) = folder.glob("**/graphgen_runtime/__init__.py")
    top.write_text(top.read_text().replace(f'"{__version__}"', f'"{version}"'))


@pytest.mark.slow
def test_two_wheels_share_no_file_and_run_on_the_newest_runtime(shop, desk, tmp_path, monkeypatch):
    assert members(shop).keys().isdisjoint(members(desk))
    site = unpacked(tmp_path / "site", shop, desk)
    (site / "packaging.py").touch()
    (tmp_path / "top.txt").touch()
    monkeypatch.chdir(tmp_path)
    both = f"from desk.graph import graph; {ANSWER}\nfrom shop.graph import graph; {ANSWER}\n"
    which = "import graphgen_runtime as found; print(found.__file__)"

    def runtime_of(code, *folders):
        *answers, file = alone(code + which, *folders).splitlines()
        assert answers == ["desk", "hello shop"]
        return file

    assert "_graphgen_desk" in runtime_of(both, site)
    assert runtime_of(both, site, ROOT / "runtime").startswith(str(ROOT / "runtime"))
    with_version(site / "_graphgen_my_shop", "10.0.0")
    assert "_graphgen_my_shop" in runtime_of(both, ROOT / "runtime", site)
    error = alone(f"import graphgen_runtime\n{both}", site, ROOT / "runtime", how=attempt).stderr
    assert f"compiled by graphgen 10.0.0, and the runtime of {__version__} is already loaded" in error


@pytest.mark.slow
def test_the_launcher_runs_a_host_that_imports_langgraph_first(desk, tmp_path):
    site = unpacked(tmp_path, desk)
    (site / "host.py").write_text(f"import langgraph.types\nfrom desk.graph import graph\n{ANSWER}")
    assert run(sys.executable, "-S", "-m", "_graphgen_desk", "-m", "host", cwd=site) == "desk"


@pytest.mark.slow
def test_a_lone_module_and_what_is_refused(tmp_path):
    space = Workspace(tmp_path, {"app.py": SMALL, "pyproject.toml": pyproject("setuptools", "app")})
    wheel = built(space, "app.py")
    assert own_members(wheel) == {"app.py", "app_wiring.py"} and not wheel.requires
    assert alone(f"from app import graph; {ANSWER}", wheel.output) == "a"

    with zipfile.ZipFile(wheel.output, "w") as plain:
        plain.writestr("app.py", SMALL)
    assert "graphgen did not write it" in refusal(space, "app.py") and own_members(wheel) == {"app.py"}
    os.remove(wheel.output)
    modules = '[tool.hatch.build]\nonly-include = ["app.py"]'
    space.write(
        {"app.py": f"import util\n{SMALL}", "util.py": "", "pyproject.toml": pyproject("hatchling", "a", tools=modules)}
    )
    assert refusal(space, "app.py").startswith("util.py: error: the program imports this file as util")
    space.write({"pyproject.toml": pyproject("hatchling", "a", "version = 1")})
    assert "build backend failed" in (error := refusal(space, "app.py")) and "project.version" in error
    assert not list(space.out.iterdir())


def test_a_project_that_is_not_packaged_is_refused(tmp_path):
    space = Workspace(tmp_path, {"app.py": SMALL, ".git/HEAD": ""})
    assert "no folder above this file has one" in refusal(space, "app.py")
    space.write({"a/pyproject.toml": "", "a/one.py": "", "b/pyproject.toml": "", "b/two.py": ""})
    assert refusal(space, ["a/one.py", "b/two.py"]).startswith("b/two.py: error: a wheel is of one project")
    space.out.write_text("mine")
    assert "the output is not a folder" in refusal(space, "app.py")


@pytest.mark.parametrize(
    "expected",
    [
        b"import first\nimport a\n",
        b'"""Doc."""\r\nfrom __future__ import annotations\r\n\r\nimport first\r\n@a\r\ndef f():\r\n\timport b',
        b"#!/bin/python\n# coding: latin-1\nimport first\nx = '\xe9'\n",
        b'\xef\xbb\xbf"Doc."; import first; import a\n',
        b"import first\nif a:\n    import b\n",
    ],
)
def test_the_loaders_import_goes_after_what_must_be_first(expected):
    source = expected.replace(b"import first; ", b"").replace(b"import first\r\n", b"").replace(b"import first\n", b"")
    assert with_first_import(source, "first") == expected
