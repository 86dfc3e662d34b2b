"""`[tool.graphgen]`. Most tests stop at the arguments that a command is given, since a real run costs a trace."""

import json
from contextlib import chdir
from importlib import import_module

import pytest

from graphgen import cli
from tests.review.tools import commit
from tests.support.workspace import SMALL, Workspace

LANGGRAPH_JSON = '{"graphs": {"agent": "./app.py:graph"}}'


@pytest.fixture
def given(tmp_path, monkeypatch, capsys):
    """The arguments that a command gets, or else its error."""
    space, seen = Workspace(tmp_path, {"src/app.py": ""}), []
    for name in cli.COMMANDS:
        monkeypatch.setattr(import_module(f"graphgen.cli.{name}"), "run", lambda arguments: seen.append(arguments) or 0)

    def run(settings, command, folder="."):
        space.write(settings if isinstance(settings, dict) else {"pyproject.toml": f"[tool.graphgen]\n{settings}"})
        with chdir(space.source / folder):
            status = cli.main(command.split())
        assert status in (0, 2)
        return capsys.readouterr().err if status else seen.pop()

    run.source = space.source
    return run


SETTINGS = """
targets = ["app.py", "pkg.other:graph"]
output = "build"
strict = true
timeout = 5
include = "prompts"
[tool.graphgen.bundle]
output = "app.pyz"
with = ["drawing"]
strict = false
[tool.graphgen.check]
format = "json"
[tool.graphgen.verify]
script = "try.py"
[tool.graphgen.serve]
port = 8000
"""


def test_a_key_goes_to_each_command_that_has_the_option_and_a_commands_own_table_wins(given):
    compiling, bundling = given(SETTINGS, "compile"), given(SETTINGS, "bundle")
    assert (compiling.targets, compiling.output) == (["app.py", "pkg.other:graph"], "build")
    assert (compiling.strict, compiling.timeout, compiling.include, compiling.jit) == (True, 5.0, ["prompts"], False)
    assert (bundling.output, bundling.layers, bundling.strict) == ("app.pyz", ["drawing"], False)
    assert given(SETTINGS, "check").format == "json"
    assert (given(SETTINGS, "draw").output, given(SETTINGS, "draw").format) == (None, None)
    assert given(SETTINGS, "diff").programs == compiling.targets
    assert given(SETTINGS, "verify").script == "try.py"
    assert given(SETTINGS, "serve").port == "8000"


def test_the_command_line_wins_even_with_a_default_value(given):
    found = given(SETTINGS, "compile -o out --timeout 60 --include a --include b --no-strict one.py")
    assert (found.targets, found.output, found.timeout) == (["one.py"], "out", 60)
    assert (found.include, found.strict) == (["a", "b"], False)
    assert given(SETTINGS, "check --format text").format == "text"
    assert given(SETTINGS + "nonsense", "check one.py --no-config").timeout == 60


@pytest.mark.parametrize(
    ("output", "takers"), [("build", "compile bundle"), ("app.py", "compile"), ("dist/app.zip", "bundle")]
)
def test_the_shared_output_goes_to_the_commands_that_can_write_it(given, output, takers):
    for command in ("compile", "bundle"):
        found = given(f'targets = "a.py"\noutput = "{output}"', command)
        assert found.output == output if command in takers else f"{command} needs --output" in found


def test_only_a_bare_command_has_a_default_output(given):
    assert given({"langgraph.json": LANGGRAPH_JSON}, "compile").output == "build/compiled"
    assert given('targets = "a.py"', "bundle", "src").output == str(given.source / "build/bundle")
    assert "compile needs --output" in given("", "compile app.py")


def test_paths_are_from_the_files_folder(given):
    found = given(SETTINGS.replace("strict = true", r"env-file = 'keys\trace.env'"), "compile --exercise e.py", "src")
    assert found.targets == [str(given.source / "app.py"), "pkg.other:graph"]
    assert (found.output, found.env_file) == (str(given.source / "build"), str(given.source / "keys/trace.env"))
    assert found.exercise == ["e.py"]


def test_with_no_target_anywhere_langgraph_json_is_it(given):
    assert "no target was given, and there is no langgraph.json here" in given({}, "check")
    assert given({"langgraph.json": LANGGRAPH_JSON}, "check").targets == ["langgraph.json"]
    assert given("strict = true", "draw", "src").targets == [str(given.source / "langgraph.json")]
    assert given('targets = ["app.py"]', "check").targets == ["app.py"]
    assert given('targets = ["app.py"]', "serve").project == "langgraph.json"
    assert given('targets = ["api/langgraph.json"]', "serve").project == "api/langgraph.json"


@pytest.mark.parametrize(
    ("settings", "line", "expected"),
    [
        ('target = ["a.py"]', 2, 'has no key "target"\n  Did you mean "targets"?'),
        ('env_file = ".env"', 2, 'Did you mean "env-file"?'),
        ('strict = "yes"', 2, "is not true or false\n  Write it as: strict = true"),
        ("timeout = true", 2, "is not a number"),
        ("timeout = nan", 2, "is not a number"),
        ("targets = []", 2, "is not a list with a target in it"),
        ('include = ["a", 1]', 2, "is not a list of strings"),
        ('output = ["a"]', 2, "is not a string"),
        ("output = {}", 2, "is not a string"),
        ('format = "json"', 2, "Move it to [tool.graphgen.check]"),
        ("check = true", 2, "Write [tool.graphgen.check]"),
        ("[tool.graphgen.draw]\ndepth = 1.5", 3, "is not a whole number"),
        ('[tool.graphgen.draw]\nformat = ["json"]', 3, "is not one of mermaid, dot"),
        ("[tool.graphgen.draw]\njit = true", 3, "It is an option of compile."),
        ("[tool.graphgen.bundel]", 2, 'Did you mean "bundle"?'),
        ("strict = yes", 2, "this is not TOML"),
    ],
)
def test_a_slip_is_an_error_at_its_line_whichever_command_is_run(given, settings, line, expected):
    error = given(settings + "\n", "check app.py")
    assert error.startswith(f"pyproject.toml:{line}: error: ") and expected in error


def test_files_as_they_are_saved(given):
    text = '[tool.graphgen]\r\ntargets = ["caf\u00e9.py"]\r\n'
    assert given({"pyproject.toml": text.encode("utf-8-sig")}, "check").targets == ["caf\u00e9.py"]
    assert "Save it as UTF-8" in given({"pyproject.toml": text.encode("utf-16")}, "check app.py")
    assert given({"pyproject.toml": b"[project\nname = \xff"}, "check app.py").targets == ["app.py"]


def test_commands_run_bare(tmp_path, capsys):
    settings = '[tool.graphgen]\noutput = "build"\n[tool.graphgen.diff]\nfail-on = "change"\n'
    space = Workspace(tmp_path, {"app.py": SMALL, "langgraph.json": LANGGRAPH_JSON, "pyproject.toml": settings})
    commit(space.source)
    space.write({"app.py": SMALL.replace('"a"', '"b"')})
    assert (space.command("compile"), space.command("diff")) == (0, 1)
    assert json.loads((space.source / "build/graphgen-manifest.json").read_text())["targets"] == {"agent": "app:graph"}
    assert '"b"' in capsys.readouterr().out.partition("pip install")[2]
