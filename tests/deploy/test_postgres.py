"""LangGraph's own Postgres saver and store under compiled code, on a server that these tests start."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack, chdir
from importlib import metadata

import pytest

from graphgen.build import compile_program
from tests.deploy.tools import ENV, PROGRAMS, oldest, run
from tests.support.environment import require
from tests.support.postgres import postgres
from tests.support.workspace import Workspace, program

pytestmark = pytest.mark.slow

ON_LANGGRAPH = (sys.executable, PROGRAMS / "ledger.py")
# Runs the compiled program, and fails if any file of LangGraph's engine or of the compiler was loaded.
LAUNCHER = """
import runpy, sys
sys.path.insert(0, sys.argv.pop(1))
runpy.run_module("ledger", run_name="__main__", alter_sys=True)
files = [getattr(module, "__file__", None) or "" for module in list(sys.modules.values())]
assert "graphgen" not in sys.modules and not [file for file in files if "/langgraph/pregel/" in file]
assert [file for file in files if "/langgraph/checkpoint/postgres/" in file]
"""


@pytest.fixture(scope="module")
def empty_database():
    require(any(metadata.distributions(name="langgraph-checkpoint-postgres")), "langgraph-checkpoint-postgres")
    import psycopg

    with postgres() as cluster:
        uri = cluster.url()

        def emptied():
            with psycopg.connect(uri, autocommit=True) as connection:
                connection.execute("TRUNCATE checkpoints, checkpoint_blobs, checkpoint_writes, store")
            return uri

        run(*ON_LANGGRAPH, uri, "set_up")
        yield emptied


@pytest.fixture(scope="module")
def compiled(empty_database, tmp_path_factory):
    with chdir(PROGRAMS):
        build = compile_program("ledger.py", tmp_path_factory.mktemp("ledger") / "out", strict=True)
    return sys.executable, "-c", LAUNCHER, str(build.output)


def start_and_resume(starter, resumer, uri, form):
    return [
        json.loads(run(*command, uri, form, action, 7)) for command, action in ((starter, "start"), (resumer, "resume"))
    ]


@pytest.fixture(scope="module")
def expected(empty_database):
    paused, finished = start_and_resume(ON_LANGGRAPH, ON_LANGGRAPH, empty_database(), "in_sync")
    assert paused["chunks"] == {"__interrupt__": [42]} and finished["stored"] == {"total": 42}
    return [paused, finished]


@pytest.mark.parametrize("form", ["in_sync", "in_async"])
def test_the_saver_and_store_give_what_they_give_on_langgraph(compiled, empty_database, expected, form):
    assert start_and_resume(compiled, compiled, empty_database(), form) == expected


def test_a_thread_moves_both_ways_and_from_a_bundle(compiled, empty_database, expected, bundle_of):
    bundled = (*compiled[:-1], bundle_of("ledger.pyz").output)
    assert start_and_resume(ON_LANGGRAPH, compiled, empty_database(), "in_async") == expected
    assert start_and_resume(bundled, ON_LANGGRAPH, empty_database(), "in_sync") == expected


def test_four_workers_serve_200_threads_and_one_is_killed(compiled, empty_database):
    uri = empty_database()
    with ExitStack() as stack:

        def worker(*arguments):
            command = [*compiled, uri, "serve", *map(str, arguments)]
            process = stack.enter_context(subprocess.Popen(command, env=ENV, stdout=subprocess.PIPE, text=True))
            stack.callback(process.kill)
            return process

        victim, *others = worker(0, 50, 20), worker(50, 100), worker(100, 150), worker(150, 200)
        assert victim.stdout.readline() == "stalled 19\n"
        wait_for_saved_parts(uri, "account-19", 2)
        victim.kill()
        opened = [json.loads(each.communicate(timeout=120)[0]) for each in (*others, worker(0, 50))]
    assert opened == [list(range(first, last)) for first, last in ((50, 100), (100, 150), (150, 200), (20, 50))]

    found = json.loads(run(*compiled, uri, "report", 200))
    assert found["stored"] == {str(number): 6 * number for number in range(200)}
    for number, state in enumerate(found["states"]):
        notes = ["opened", "approved" if number % 2 else "needs no approval", "closed"]
        parts = [number, 2 * number, 3 * number]
        assert state == [{"number": number, "parts": parts, "notes": notes, "total": 6 * number}, []]


def wait_for_saved_parts(uri, thread, count):
    """So that the kill falls inside a step, with some of its tasks saved and one not."""
    import psycopg

    query = "SELECT count(*) FROM checkpoint_writes WHERE thread_id = %s AND channel = 'parts'"
    with psycopg.connect(uri, autocommit=True) as connection:
        for _ in range(600):
            if connection.execute(query, [thread]).fetchone() == (count,):
                return
            time.sleep(0.05)
    pytest.fail(f"{thread} never had {count} saved parts")


def test_two_workers_on_one_thread_fork_it_as_on_langgraph(compiled, empty_database):
    ours, theirs = (json.loads(run(*command, empty_database(), "collide", 7)) for command in (compiled, ON_LANGGRAPH))
    assert ours == theirs
    ends = [["opened", "other", "closed"], ["opened", "one", "closed"]]
    assert ours["returned"] == ends
    # Newest first. A DeltaChannel is rebuilt from saved writes, and the slower worker's first write was not kept.
    assert ours["history"] == [ends[1], ["opened", "other"], ends[0], ["opened", "other"]]


ASKING = program("""
    import sys
    from langgraph.checkpoint.postgres import PostgresSaver
    from langgraph.types import Command, Send, interrupt

    builder = StateGraph(State).add_node("ask", lambda word: {"log": [word, interrupt("?")]})
    builder.add_conditional_edges(START, lambda _: Send("ask", "sent"), ["ask"])

    if __name__ == "__main__":
        with PostgresSaver.from_conn_string(sys.argv[1]) as saver:
            given = Command(resume=sys.argv[2]) if sys.argv[2:] else {"log": ["given"]}
            print(*builder.compile(saver).invoke(given, {"configurable": {"thread_id": "1"}})["log"])
""")


def test_the_oldest_supported_saver_pauses_and_resumes(empty_database, tmp_path):
    space, python, uri = Workspace(tmp_path, {"app.py": ASKING}), oldest("0.3"), empty_database()
    run(python, "-m", "graphgen", "compile", "app.py", "-o", space.out, cwd=space.source)
    assert run(python, space.out / "app.py", uri) == "given"
    assert run(python, space.out / "app.py", uri, "answered") == "given sent answered"
