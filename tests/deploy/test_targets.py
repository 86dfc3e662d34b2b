"""One durable bundle on each real target: it starts in one process, and resumes in another."""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from tests.deploy.tools import HERE, PROGRAMS, attempt, importing, isolated, node_with, python_of, run
from tests.support.environment import require
from tests.support.workspace import contents

BEGUN = {"counts": [1, 2, 3], "prices": [10, 20, 30]}
PAUSED = {**BEGUN, "log": ["total 60", "reserved"], "__interrupt__": [60], "next": ["approve"]}
FINISHED = {**BEGUN, "log": ["total 60", "approved by Ada", "reserved", "shipped"], "__interrupt__": [], "next": []}
SMALL = {"counts": [1, 2], "prices": [10, 20], "log": ["total 30"], "__interrupt__": [], "next": []}
NOBODY = 65534


def pause_and_resume(command, folder, **options):
    database = folder / "state.sqlite"
    assert json.loads(run(*command, database, "start", **options)) == PAUSED
    resume(command, database, **options)


def resume(command, database, **options):
    resumed = attempt(*command, database, "resume", **options)
    assert resumed.stderr == ""  # so the finished sibling did not run again
    assert json.loads(resumed.stdout) == FINISHED


@pytest.mark.slow
def test_the_expected_results_are_langgraphs(tmp_path):
    command = [sys.executable, PROGRAMS / "orders.py"]
    pause_and_resume(command, tmp_path)
    assert json.loads(run(*command, ":memory:", "small")) == SMALL


@pytest.mark.parametrize("form", ["orders.pyz", "orders"])
def test_with_nothing_installed(bundle_of, tmp_path, form):
    command = [*isolated(), bundle_of(form).output]
    pause_and_resume(command, tmp_path)
    assert json.loads(run(*command, ":memory:", "small")) == SMALL


@pytest.mark.parametrize("version", ["3.11", "3.12", "3.13", "3.14", "3.15"])
def test_one_archive_serves_each_python(bundle_of, tmp_path, version):
    pause_and_resume([*isolated(python_of(version)), bundle_of("orders.pyz").output], tmp_path)


@pytest.mark.parametrize("form", ["orders.pyz", "orders"])
def test_in_a_read_only_folder(bundle_of, form):
    python, as_user = sys.executable, {}
    if os.geteuid() == 0:  # root may write anywhere, and another user may not reach root's own Python
        as_user = {"user": NOBODY, "group": NOBODY}
        check = "import sys, sqlite3; sys.exit(sys.version_info < (3, 11))"
        usable = (each for each in (python, "/usr/bin/python3") if _succeeds(*isolated(each), "-c", check, **as_user))
        python = require(next(usable, None), "a Python that another user than root can run")
    with tempfile.TemporaryDirectory() as name:
        top, source = Path(name), bundle_of(form).output
        (top / "app").mkdir()
        (shutil.copytree if source.is_dir() else shutil.copy)(source, top / "app" / form)
        for path in (top / "app", *(top / "app").rglob("*")):
            path.chmod(0o555)
        top.chmod(0o777)
        before, options = contents(top / "app"), {"cwd": top / "app", **as_user}
        assert "PermissionError" in attempt(*isolated(python), "-c", "open('new', 'w')", **options).stderr
        pause_and_resume([*isolated(python), form], top, **options)
        assert contents(top / "app") == before


def _succeeds(*command, **options):
    try:
        return attempt(*command, **options).returncode == 0
    except OSError:
        return False


def capped():
    return require(shutil.which("prlimit"), "prlimit"), f"--data={64 * 2**20}", *isolated()


def test_under_a_cap_of_64_mb_on_data(bundle_of, tmp_path):
    assert "MemoryError" in attempt(*capped(), "-c", "bytearray(64 * 2**20)").stderr
    pause_and_resume([*capped(), bundle_of("orders.pyz").output], tmp_path)


@pytest.mark.parametrize("call", ["graph.invoke(given)", "asyncio.run(graph.ainvoke(given))"])
def test_the_threads_of_a_wide_fan_out_leave_memory_under_the_cap(bundle_of, call):
    code = f"""
import asyncio, time, orders
class Slow(int):
    def __mul__(self, factor):
        time.sleep(0.005)
        return len(bytearray(5_000_000)) and int(self) * factor
graph, given = orders.builder.compile(), {{"counts": [Slow(n) for n in range(40)]}}
print(sum({call}["prices"]))
"""
    assert run(*capped(), *importing(bundle_of("orders.pyz").output, code)) == "7800"


def on_pyodide(bundle, folder, code):
    node = node_with("pyodide")
    shutil.copy(bundle.output, folder)
    return run(
        node, HERE / "pyodide.js", folder, f"import sys; sys.path.insert(0, '/app/{bundle.output.name}')\n{code}"
    )


@pytest.mark.slow
def test_a_thread_paused_on_pyodide_resumes_there_and_on_cpython(bundle_of, tmp_path):
    code = """
import orders, threading
try:
    threading.Thread(target=print).start()
except RuntimeError:
    print('"no threads"')
for database, action in [("a", "start"), ("a", "resume"), ("a", "small"), ("b", "start")]:
    orders.main(f"/app/{database}.sqlite", action)
"""
    printed = on_pyodide(bundle_of("orders.pyz"), tmp_path, code)
    assert [json.loads(line) for line in printed.splitlines()] == ["no threads", PAUSED, FINISHED, SMALL, PAUSED]
    resume([*isolated(), bundle_of("orders.pyz").output], tmp_path / "b.sqlite")


@pytest.mark.slow
def test_every_way_to_call_a_graph_works_without_threads(bundle_of, tmp_path):
    calls = """
from plain import graph
async def calls():
    given = {"number": 3}
    print(graph.invoke(given), graph.batch([given, {"number": 0}]), await graph.ainvoke(given))
    print(await graph.abatch([given, given]), graph.invoke(given, {"max_concurrency": 1}))
    for mode in ("values", "updates", ["custom", "values"]):
        print(sorted(map(str, graph.stream(given, stream_mode=mode))))
        print(sorted([str(chunk) async for chunk in graph.astream(given, stream_mode=mode)]))
    print(graph.batch([{"number": 1}, given], return_exceptions=True)[0].__class__)
"""
    bundle = bundle_of("plain.pyz")
    with_threads = run(*isolated(), *importing(bundle.output, f"{calls}\nimport asyncio; asyncio.run(calls())"))
    assert on_pyodide(bundle, tmp_path, f"{calls}\nawait calls()") == with_threads
