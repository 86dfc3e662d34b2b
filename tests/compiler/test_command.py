"""The command on one module: what it writes and prints, and what it refuses."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from graphgen import limits
from graphgen.cli import progress
from tests.support.environment import ROOT
from tests.support.workspace import SMALL, Workspace, contents, line_of, program

GOLDEN = Path(__file__).with_name("golden")


def test_a_readable_program_gives_the_golden_output(tmp_path, capsys):
    """To renew it: graphgen compile helpdesk.py -o want/helpdesk.py, in tests/compiler/golden."""
    space = Workspace(tmp_path, {"helpdesk.py": (GOLDEN / "helpdesk.py").read_bytes()})
    assert space.command("compile", "helpdesk.py", "-o", "../out/helpdesk.py") == 0
    assert (space.out / "helpdesk.py").read_text() == (GOLDEN / "want" / "helpdesk.py").read_text()
    assert capsys.readouterr().out.startswith(f"Compiled 1 graph: graph (5 nodes)\nWrote {space.out / 'helpdesk.py'}\n")
    printed = space.run("import runpy; runpy.run_module('helpdesk', run_name='__main__')")
    assert printed == "['read', 'drafted', 'no order found', 'sent']\n['read']"


def test_the_manual_shows_what_the_command_writes(tmp_path):
    page = (ROOT / "docs" / "compile.md").read_text(encoding="utf-8")
    source, linked, wiring = re.findall(r"^```py(?:thon)?\n(.*?)^```", page, re.M | re.S)[:3]
    files = Workspace(tmp_path, {"helpdesk.py": source}).compile("helpdesk.py").files
    assert files["helpdesk.py"].decode().endswith(linked) and files["helpdesk_wiring.py"].decode() == wiring


def test_generated_code_passes_ruff_and_black(tmp_path):
    source = (GOLDEN / "helpdesk.py").read_text()
    aliased = source.replace("import operator\n", "import importlib\nimport operator\n")
    aliased += '\nimportlib.import_module("langgraph.types")\n'
    space = Workspace(tmp_path, {"app.py": aliased})
    assert space.compile(output=space.out / "app.py").setup.alias
    space.compile(output=space.out / "folder", jit=True)
    files = [GOLDEN / "want" / "helpdesk.py", space.out / "app.py", space.out / "folder" / "app_wiring.py"]
    for tool in ("ruff check --isolated --no-cache", "black --diff --check"):
        command = [sys.executable, "-m", *tool.split(), *files]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout


LOOP = program("""
    import os

    builder = StateGraph(State)
    for name in os.environ.get("STEPS", "a b").split():
        builder.add_node(name, say(name))
        builder.add_edge(START, name)
    graph = builder.compile()

    def unused():
        return StateGraph(State)
""")


def test_it_says_which_builders_stayed_and_which_never_ran(tmp_path, capsys):
    space = Workspace(tmp_path, {"app.py": LOOP})
    assert space.command("compile", "app.py", "-o", space.out) == 0
    printed = capsys.readouterr()
    stayed = f"app.py:{line_of(LOOP, 'builder =')}: this builder stays on the stand-in: add_node on line"
    assert stayed in printed.out and "Wrote 3 files" in printed.out
    late = f"app.py:{line_of(LOOP, 'return StateGraph')}: "
    assert [line for line in printed.out.splitlines() if line.startswith(late) and "wired late" in line]
    assert not printed.err and space.log_of() == "a b" and space.log_of(env={"STEPS": "a c"}) == "a c"


def test_strict_refuses_both(tmp_path):
    text = Workspace(tmp_path, {"app.py": LOOP}).refusal(strict=True)
    assert f"app.py:{line_of(LOOP, 'builder =')}: error: this builder stays on the stand-in" in text
    assert f"app.py:{line_of(LOOP, 'return StateGraph')}: error: this StateGraph(...)" in text


def test_jit_keeps_every_builder_on_the_stand_in(tmp_path):
    space = Workspace(tmp_path, {"app.py": SMALL})
    build = space.compile(jit=True)
    assert b"add_edge" in build.files["app.py"] and not build.warnings
    assert build.requirements.commands[0][0].endswith("runtime")
    assert space.log_of() == "a"
    assert (
        space.run("import app; print(app.builder.add_node('b', app.say('b')).add_edge('a', 'b').compile().invoke({}))")
        == "{'log': ['a', 'b']}"
    )


def test_strict_output_wires_nothing_late(tmp_path):
    space = Workspace(tmp_path, {"app.py": SMALL})
    space.compile(strict=True)
    late = "StateGraph(app.State).add_node('b', len).set_entry_point('b').compile()"
    assert "ShapeError" in space.attempt(f"import app\nfrom graphgen_runtime.graph import StateGraph\n{late}").stderr


def test_a_terminal_is_shown_what_takes_long(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_UPDATES", 0.01)
    space = Workspace(tmp_path, {"app.py": SMALL})
    assert space.command("compile", "app.py", "-o", space.out) == 0 and not capsys.readouterr().err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert space.command("compile", "app.py", "-o", space.out) == 0
    shown = capsys.readouterr().err
    assert shown.startswith("\rImporting the program: ") and shown.endswith(" \r") and "\n" not in shown


def test_a_rewritten_builder_is_still_a_state_graph(tmp_path):
    space = Workspace(tmp_path, {"app.py": SMALL + "print(isinstance(builder, StateGraph))\n"})
    assert not space.compile().stayed
    assert space.run("import app") == "True"


@pytest.mark.parametrize(
    "body, words",
    [
        ('StateGraph(State).add_node("publish", say(1)).add_edge(START, "pubish").compile()', ['mean "publish"']),
        ("def broken(:", ["SyntaxError"]),
        ("import not_installed_anywhere", ["not_installed_anywhere", "Install the project's dependencies"]),
        ("from langgraph.pregel._loop import PregelLoop", ["langgraph.pregel._loop", "not its internals"]),
        ("import os; os.environ['NO_SUCH_API_KEY']", ["KeyError", "a placeholder will do"]),
        ("print('usage: app FILE'); raise SystemExit(1)", ["exit(1)", "| usage: app FILE"]),
        ("import os; os._exit(3)", ["os._exit(3)"]),
        ("import os, signal; os.kill(os.getpid(), signal.SIGSEGV)", ["killed by signal"]),
    ],
)
def test_a_refusal_has_the_line_and_a_remedy(tmp_path, body, words):
    source = program(body + "\n")
    text = Workspace(tmp_path, {"app.py": source}).refusal()
    assert text.startswith(f"app.py:{line_of(source, body)}: error: ")
    assert f"\n    {body}\n" in text and "Traceback" not in text
    assert [word for word in words if word not in text] == []


def test_all_the_faults_of_a_graph_come_together_with_status_2(tmp_path, capsys):
    source = program("""
        builder = StateGraph(State)
        builder.add_edge("a", "b")
        builder.compile()
    """)
    space = Workspace(tmp_path, {"app.py": source})
    assert space.command("compile", "app.py", "-o", space.out) == 2
    assert capsys.readouterr().err.count(": error: ") == 3 and not space.out.exists()


def test_a_hang_is_refused_at_its_line(tmp_path):
    source = SMALL + "import time\ntime.sleep(600)\n"
    text = Workspace(tmp_path, {"app.py": source}).refusal(timeout=1)
    assert text.startswith(f"app.py:{line_of(source, 'sleep')}: error: the program was still running")


def test_the_program_s_threads_and_prints_do_not_hold_the_trace_up(tmp_path):
    noisy = "import threading, time\nthreading.Thread(target=time.sleep, args=[600]).start()\nprint('x' * 10**7)\n"
    assert Workspace(tmp_path, {"app.py": SMALL + noisy}).compile().plans


@pytest.mark.parametrize(
    "target, output, words",
    [
        ("ap.py", "out", 'Did you mean "app.py"?'),
        (".", "out", "this is a folder"),
        ("app.py:1st", "out", "not a Python name"),
        ("no.such:graph", "out", 'no module "no.such"'),
        ("notes.txt", "out", "not a .py file"),
        ("app.py", "app.py", "the source itself"),
        ("app.py", ".", "the folder of the source"),
        ("app.py", "notes.txt", "not a folder"),
        ("app.py", "mine.py", "graphgen did not write it"),
        ("app.py", "notes.txt/out", "cannot write the output"),
        ("app.py:grph", "out", 'Did you mean "graph"?'),
        ("app.py:say", "out", "the factory say needs word"),
    ],
)
def test_bad_arguments(tmp_path, target, output, words):
    space = Workspace(tmp_path, {"app.py": SMALL, "notes.txt": "", "mine.py": "precious = 1"})
    assert words in space.refusal(target, output)


def test_compiling_again_removes_what_is_stale_and_keeps_the_user_s_files(tmp_path):
    space = Workspace(tmp_path, {"app.py": "import old.part\n" + SMALL, "old/part.py": ""})
    space.compile()
    (space.out / "threads.db").write_text("mine")
    space.write({"app.py": SMALL})
    assert space.compile().removed == ("old/part.py",)
    assert sorted(contents(space.out)) == ["app.py", "app_wiring.py", "graphgen-manifest.json", "threads.db"]
    assert not (space.out / "old").exists()


def test_one_file_cannot_hold_a_project(tmp_path):
    space = Workspace(tmp_path, {"app.py": "import helper\n" + SMALL, "helper.py": ""})
    assert space.refusal(output=space.out / "app.py").startswith("app.py:1: error: helper is another module")


def test_renaming_the_module_warns(tmp_path):
    space = Workspace(tmp_path, {"app.py": SMALL})
    assert "renames the module app to other" in space.warnings(space.compile(output=space.out / "other.py"))
    assert space.log_of("other") == "a"


ENDLESS = "builder = StateGraph(State)\nfor n in range(10**9):\n    builder.{}\n"


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is Linux's")
@pytest.mark.parametrize(
    "body, words",
    [
        (ENDLESS.format("add_node(str(n), len)"), f"limit of {limits.NODES:,} nodes"),
        (ENDLESS.format("add_edge(str(n), END)"), f"limit of {limits.EDGES:,} edges"),
        ("x = 1\n" * (limits.SOURCE_BYTES // 6), "over the limit of 5 MB"),
        ("x = " + "(" * 5000 + ")" * 5000, "too many nested"),
        ("x = 1" + " + 1" * 100_000, "too deeply nested"),
    ],
    ids=["nodes", "edges", "source", "brackets", "operators"],
)
def test_past_a_limit_it_refuses_under_a_memory_cap(tmp_path, body, words):
    space = Workspace(tmp_path, {"app.py": program(body)})
    command = ["sh", "-c", 'ulimit -v 2000000; exec "$0" -m graphgen compile app.py -o ../out', sys.executable]
    result = subprocess.run(command, cwd=space.source, capture_output=True, text=True)
    assert (result.returncode, space.out.exists()) == (2, False)
    assert words in result.stderr and "Traceback" not in result.stderr


def test_a_fault_far_down_a_long_module_has_its_line(tmp_path):
    nodes = "".join(f'builder.add_node("n{number}", say({number}))\n' for number in range(300))
    source = SMALL.replace("graph = ", f'{nodes}builder.add_edge("a", "nowhere")\n\ngraph = ')
    assert Workspace(tmp_path, {"app.py": source}).refusal().startswith(f"app.py:{line_of(source, 'nowhere')}: error")
