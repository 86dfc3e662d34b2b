"""The command: what it writes, and what it refuses."""

import json
import os
import sys
import zipfile
from contextlib import chdir

import pytest

from graphgen.bundle import bundle_program
from graphgen.diagnostics import CompileError
from tests.deploy.tools import PROGRAMS, attempt, importing, isolated, run
from tests.support.workspace import SMALL, Workspace, contents, line_of

PLAIN_RESULT = "{'number': 3, 'messages': ['read', 'double 6', 'inverse 0.5']}"
SCRIPT = SMALL + 'if __name__ == "__main__":\n    print(graph.invoke({"log": []}))\n'


def bundled(workspace, name, targets="app.py", **options):
    with chdir(workspace.source):
        return bundle_program(targets, workspace.top / name, **options)


def refusal(workspace, name, **options):
    before = contents(workspace.top)
    with pytest.raises(CompileError) as refused:
        bundled(workspace, name, **options)
    assert contents(workspace.top) == before
    return str(refused.value)


def test_a_plain_bundle_is_small_and_has_no_optional_layer(bundle_of):
    bundle = bundle_of("plain.pyz")
    assert bundle.output.stat().st_size == bundle.size < 165_000
    assert bundle.layers == () and not [name for name in bundle.files if "msgpack" in name]
    assert run(*isolated(), bundle.output) == PLAIN_RESULT
    assert run(bundle.output, env={"PATH": os.path.dirname(sys.executable)}) == PLAIN_RESULT


def test_a_durable_bundle_is_small_and_has_msgpack_with_its_licence(bundle_of):
    bundle = bundle_of("orders.pyz")
    assert bundle.size < 380_000
    with zipfile.ZipFile(bundle.output) as archive:
        assert b"Apache License" in archive.read("graphgen_vendor/msgpack/COPYING")
        assert not [name for name in archive.namelist() if name.endswith(".so")]
    code = "import orders, msgpack; print(msgpack.Packer.__module__)"
    assert run(*isolated(), *importing(bundle.output, code)) == "msgpack.fallback"
    assert run(sys.executable, *importing(bundle.output, code)) == "msgpack._cmsgpack"


@pytest.mark.parametrize("form", ["plain.pyz", "plain"])
def test_a_first_run_compiles_no_source(bundle_of, form):
    code = """
compiled = []
sys.addaudithook(lambda event, details: event == "compile" and compiled.append(str(details[1])))
import plain
plain.graph.invoke({"number": 3})
print([name for name in compiled if "plain" in name or "graphgen" in name])
"""
    assert run(*isolated(), *importing(bundle_of(form).output, code)) == "[]"


def test_a_traceback_shows_the_lines_of_the_program_and_of_the_runtime(bundle_of):
    code = "import plain, traceback\ntry: plain.graph.invoke({'number': 1})\nexcept Exception: traceback.print_exc()"
    lines = attempt(*isolated(), *importing(bundle_of("plain.pyz").output, code)).stderr.splitlines()
    places = [number for number, line in enumerate(lines) if line.startswith("  File") and "<string>" not in line]
    assert any("graphgen_runtime" in lines[number] for number in places)
    assert all(lines[number + 1].startswith("    ") for number in places)
    assert 'builder.bind("invert"' in lines[places[-1] + 1]


@pytest.mark.slow
def test_another_process_in_another_folder_writes_the_same_bytes(bundle_of, tmp_path):
    workspace = Workspace(tmp_path, {"orders.py": (PROGRAMS / "orders.py").read_bytes()})
    env = {"PYTHONHASHSEED": "7", "TZ": "Asia/Tokyo", "PYTHONOPTIMIZE": "2"}
    for name in ("other.pyz", "other"):
        run(
            sys.executable,
            "-m",
            "graphgen",
            "bundle",
            "orders.py",
            "-o",
            tmp_path / name,
            cwd=workspace.source,
            env=env,
        )
    assert (tmp_path / "other.pyz").read_bytes() == bundle_of("orders.pyz").output.read_bytes()
    assert contents(tmp_path / "other") == bundle_of("orders").files


def test_the_command_lists_the_programs_own_libraries(tmp_path, capsys):
    workspace = Workspace(tmp_path, {"app.py": "import packaging\n" + SCRIPT})
    assert workspace.command("bundle", "app.py", "-o", tmp_path / "app.zip", "--with", "store,drawing") == 0
    printed = capsys.readouterr().out
    assert "Runtime layers: core, store, subgraphs, drawing" in printed and "  pip install packaging==" in printed
    with zipfile.ZipFile(tmp_path / "app.zip") as archive:
        (requirement,) = json.loads(archive.read("graphgen-manifest.json"))["requirements"]
    assert requirement.startswith("packaging==")
    assert run(sys.executable, tmp_path / "app.zip") == "{'log': ['a']}"


def test_the_command_lists_what_is_wired_late_and_the_bundle_can_wire_it(tmp_path, capsys):
    later = 'def later():\n    return StateGraph(State).add_node("z", say("z")).add_edge(START, "z").compile()\n'
    workspace = Workspace(tmp_path, {"app.py": SMALL + later})
    assert workspace.command("bundle", "app.py", "-o", tmp_path / "app.pyz") == 0
    assert f"app.py:{line_of(SMALL + later, 'return StateGraph')}: this StateGraph(...)" in capsys.readouterr().out
    code = "import app; print(app.later().invoke({'log': []}))"
    assert run(*isolated(), *importing(tmp_path / "app.pyz", code)) == "{'log': ['z']}"


def test_packages_and_their_resources_work_from_an_archive(tmp_path):
    files = {
        "pyproject.toml": "",
        "shop/__init__.py": "",
        "shop/word.txt": "héllo",
        "shop/parts/words.py": "from importlib.resources import files\n"
        'WORD = files("shop").joinpath("word.txt").read_text("utf-8")',
        "shop/app.py": ("\ufefffrom .parts.words import WORD\n" + SCRIPT.replace('say("a")', "say(WORD)"))
        .replace("\n", "\r\n")
        .encode(),
    }
    bundle = bundled(Workspace(tmp_path, files), "shop.pyz", "shop.app:graph")
    assert run(*isolated(), "-X", "utf8", bundle.output) == "{'log': ['héllo']}"


def test_spawned_workers_load_their_nodes_from_the_archive(tmp_path):
    source = """
        import multiprocessing, os
        from concurrent.futures import ProcessPoolExecutor
        from langgraph.graph import StateGraph

        def where(state):
            return {"pid": os.getpid()}

        graph = StateGraph(dict).add_node(where).set_entry_point("where").compile()
        if __name__ == "__main__":
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                print(graph.invoke({}, {"configurable": {"graphgen_executors": {"where": pool}}}) != where({}))
    """
    assert run(*isolated(), bundled(Workspace(tmp_path, {"app.py": source}), "app.pyz").output) == "True"


def test_data_that_is_opened_by_path_needs_a_folder(tmp_path):
    opening = 'import pathlib\nWORD = (pathlib.Path(__file__).parent / "word.txt").read_text()\n'
    workspace = Workspace(tmp_path, {"app.py": opening + SCRIPT.replace('say("a")', "say(WORD)"), "word.txt": "hi"})
    assert "word.txt: error: the program opens this file by its path" in refusal(workspace, "app.pyz")
    assert run(*isolated(), bundled(workspace, "out").output) == "{'log': ['hi']}"


def test_data_in_the_working_folder_gets_a_warning(tmp_path):
    workspace = Workspace(tmp_path, {"app.py": 'open("word.txt").close()\n' + SCRIPT, "word.txt": "hi"})
    (warning,) = bundled(workspace, "app.pyz").warnings
    assert "will not see the copy in the archive" in warning.message


def test_bundling_again_replaces_only_a_bundle(tmp_path):
    workspace = Workspace(tmp_path, {"app.py": SCRIPT})
    with zipfile.ZipFile(tmp_path / "mine.pyz", "w") as archive:
        archive.writestr("__main__.py", "")
    assert "graphgen did not write it" in refusal(workspace, "mine.pyz")
    bundled(workspace, "app.pyz")
    workspace.write({"app.py": SCRIPT.replace('say("a")', 'say("b")')})
    assert run(*isolated(), bundled(workspace, "app.pyz").output) == "{'log': ['b']}"


def test_bundling_into_a_folder_again_drops_old_layers_and_keeps_other_files(tmp_path):
    workspace = Workspace(tmp_path, {"app.py": SCRIPT})
    bundled(workspace, "out", layers=["store"])
    (workspace.out / "notes.txt").write_text("mine")
    bundle = bundled(workspace, "out")
    assert contents(workspace.out) == {**bundle.files, "notes.txt": b"mine"}
    assert not (workspace.out / "graphgen_runtime" / "store").exists()

    program = workspace.out / "app.py"
    program.write_text(program.read_text().replace('say("a")', 'say("z")'))
    assert run(*isolated(), workspace.out) == "{'log': ['z']}"  # not the stale bytecode


@pytest.mark.parametrize(
    "name, options, message",
    [
        ("out.py", {}, "a bundle is an archive or a folder"),
        ("project", {}, "the folder of the source"),
        ("project/app.py/app.pyz", {}, "cannot write the output"),
        ("app.pyz", {"layers": ["durabel"]}, 'Did you mean "durable"?'),
    ],
)
def test_bad_arguments_are_refused(tmp_path, name, options, message):
    assert message in refusal(Workspace(tmp_path, {"app.py": SCRIPT}), name, **options)


def test_bundling_to_a_folder_again_says_which_changed_files_it_kept(tmp_path):
    space = Workspace(tmp_path, {"app.py": SMALL, "counts.txt": "0"})
    with chdir(space.source):
        bundle_program("app.py", space.out, include="counts.txt")
        (space.out / "counts.txt").write_text("7")
        (warning,) = bundle_program("app.py", space.out, include="counts.txt").warnings
    assert "counts.txt" in str(warning) and "so it is kept" in warning.message
    assert (space.out / "counts.txt").read_text() == "7"
