"""`--requirements FILE`. tests/deploy/test_pages.py installs such files in clean environments."""

from importlib.metadata import version
from types import SimpleNamespace

import pytest

from graphgen.diagnostics import CompileError
from graphgen.emit import pinned
from graphgen.emit.requirements import Requirements
from tests.support.environment import ROOT
from tests.support.workspace import SMALL, Workspace, contents

SAVING = "from langgraph.checkpoint.memory import InMemorySaver\n" + SMALL.replace(
    ".compile()", ".compile(checkpointer=InMemorySaver())"
)
MSGPACK = f"msgpack=={version('msgpack')}"


def traced(loaded=()):
    return SimpleNamespace(libraries=loaded, modules={}, imports=())


def pin(*libraries, loaded=(), **facts):
    needs = Requirements(commands=(("runtime", *libraries),), **facts)
    return pinned.pin(needs, traced(loaded), saves_state=False)


def names(found):
    return {line.partition("==")[0] for line in found.lines}


def listed(file):
    return [line for line in file.read_text().splitlines() if not line.startswith("#")]


def test_all_that_is_required_is_pinned_but_langgraph_and_what_only_it_needs():
    found = pin("langchain")
    assert {f"{name}=={version(name)}" for name in ("langchain", "langgraph-prebuilt", "idna")} <= set(found.lines)
    assert names(found).isdisjoint({"langgraph", "langgraph-sdk", "graphgen", "msgpack"}) and not found.absent


def test_an_extra_counts_if_it_is_asked_for_or_was_loaded():
    assert "psycopg-binary" not in names(pin("psycopg", loaded=["psycopg"]))
    assert "psycopg-binary" in names(pin("psycopg[binary]"))
    assert "psycopg-binary" in names(pin("psycopg", loaded=["psycopg", "psycopg_binary"]))


def test_a_declared_dependency_is_listed_and_one_that_is_not_installed_is_named():
    found = pin(only_declared=("idna", "not-here>=1"), not_installed=("nor_this",))
    assert (names(found), found.absent) == ({"idna"}, ("nor_this", "not-here"))


def test_the_runtime_is_never_a_bare_name(monkeypatch):
    monkeypatch.setattr(pinned, "own_source", lambda: "GRAPHGEN_CHECKOUT/runtime")
    with pytest.raises(CompileError, match="origin is not recorded"):
        pinned.pin(Requirements(), traced(), saves_state=True, with_runtime=True)


def test_compile_lists_the_runtime_and_check_minds_the_file(tmp_path, capsys):
    computed = "import importlib\nimportlib.import_module('ID'.lower() + 'na')\n"
    space, file = Workspace(tmp_path, {"app.py": SMALL + computed}), tmp_path / "new" / "pinned.txt"
    command = ("compile", "app.py", "-o", space.out, "--requirements", file)
    assert space.command(*command) == 0
    assert listed(file) == [f"graphgen-runtime @ {(ROOT / 'runtime').as_uri()}", f"idna=={version('idna')}", MSGPACK]
    file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    pinned.check_replaceable(file)
    assert space.command(*command, "--check") == 0
    file.unlink()
    assert space.command(*command, "--check") == 1
    assert "pinned.txt is stale" in capsys.readouterr().err and not file.exists()


@pytest.mark.parametrize(("source", "expected"), [(SMALL, []), (SAVING, [MSGPACK])], ids=["plain", "saving"])
def test_a_bundle_asks_for_msgpack_if_it_saves_state(tmp_path, capsys, source, expected):
    space = Workspace(tmp_path, {"app.py": source})
    assert space.command("bundle", "app.py", "-o", "app.pyz", "--requirements", "pinned.txt") == 0
    assert listed(space.source / "pinned.txt") == expected
    assert (f"pip install {MSGPACK}" in capsys.readouterr().out) == bool(expected)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("requirements.txt", "graphgen did not write it"),
        ("edited.txt", "has changed since graphgen wrote it"),
        ("folder", "this is not one"),
        ("out", "apart from the output"),
    ],
)
def test_a_file_of_the_users_is_never_replaced(tmp_path, capsys, name, expected):
    edited = pinned.Pinned(("idna==1",), ()).text + b"mine\n"
    space = Workspace(tmp_path, {"app.py": SMALL, "requirements.txt": "idna\n", "edited.txt": edited, "folder/a": ""})
    before = contents(tmp_path)
    for command in ("compile", "bundle"):
        assert space.command(command, "app.py", "-o", "out", "--requirements", name) == 2
        assert expected in capsys.readouterr().err and contents(tmp_path) == before
