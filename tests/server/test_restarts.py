"""An acknowledged run is never lost: not to a kill, nor to SIGTERM."""

import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.served import until

pytestmark = pytest.mark.slow


def attempts(client, thread, run):
    parts = client.runs.join_stream(thread, run, last_event_id="-1")
    return [part.data["attempt"] for part in parts if part.event == "metadata"]


def test_a_kill_loses_and_repeats_nothing(start, build, new_database, hold, gate):
    database = new_database()
    with start(build, database) as server:
        client = server.connect("ada")
        thread, paused, later, updated, nested = (client.threads.create()["thread_id"] for _ in range(5))
        client.runs.wait(paused, "outer", input={"text": "a"})
        cut = hold(client, thread, stream_resumable=True, durability="sync")
        queued = [client.runs.create(thread, "steps", input={"text": name, "left": 1})["run_id"] for name in "bc"]
        last = client.runs.create(thread, "probe", input={})["run_id"]
        delayed = client.runs.create(later, "upper", input={"text": "a"}, after_seconds=2)["run_id"]
        client.store.put_item(["notes"], "key", {"n": 1})
        waiting = {"text": "a", "left": 2, "gate": str(gate)}
        client.runs.wait(updated, "steps", input=waiting, interrupt_before="*")
        updating = client.runs.create(updated, "steps", command={"update": {"log": ["once"]}})["run_id"]
        client.runs.wait(nested, "deep", input=waiting)
        answering = client.runs.create(nested, "deep", command={"resume": "b"})["run_id"]
        until(lambda: client.threads.get_state(updated)["values"]["log"] == ["once"])
        until(lambda: client.threads.get_state(nested, subgraphs=True)["tasks"][0]["state"]["next"] == ["step"])
    gate.touch()
    with start(build, database) as server:
        client = server.connect("ada")
        assert client.runs.join(thread, last)["team"] == "customers"
        assert client.runs.join(thread, queued[1])["log"] == ["a3", "a2", "a1", "b1", "c1"]
        assert attempts(client, thread, cut)[-1] == 2
        assert client.runs.join(later, delayed)["text"] == "A"
        assert client.runs.wait(paused, "outer", command={"resume": "b"})["text"] == "AB"
        assert client.runs.join(updated, updating)["log"] == ["once", "a2", "a1"]
        assert "__interrupt__" in client.runs.join(nested, answering)  # one answer does not serve two questions
        assert client.runs.wait(nested, "deep", command={"resume": "c"})["text"] == "abc"
        assert client.store.get_item(["notes"], "key")["value"] == {"n": 1}


def test_sigterm_ends_the_step_and_leaves_the_rest_queued(start, build, new_database, hold, gate):
    database = new_database()
    with start(build, database, "--drain-timeout", 90) as server:
        client = server.connect()
        thread = client.threads.create()["thread_id"]
        drained = hold(client, thread, stream_resumable=True)
        server.signal(signal.SIGTERM)
        until(lambda: server.http.get("/ok").status_code == 503)
        queued = client.runs.create(thread, "steps", input={"text": "b", "left": 1})["run_id"]
        gate.touch()
        assert server.process.wait(60) == 0 and "Traceback" not in server.output()
    gate.unlink()  # the step that waits for it must not run again
    with start(build, database) as server:
        client = server.connect()
        assert client.runs.join(thread, queued)["log"] == ["a3", "a2", "a1", "b1"]
        assert attempts(client, thread, drained) == [1, 2]


def test_sigterm_does_not_wait_for_ever_on_a_node_that_blocks(start, build, new_database, gate):
    database = new_database()
    with start(build, database, "--drain-timeout", 0) as server:
        run = server.connect().runs.create(None, "trick", input={"do": "block", "given": str(gate)})
        until(Path(f"{gate}.waiting").exists)
        server.signal(signal.SIGTERM)
        assert server.process.wait(60) == 0
    gate.touch()
    with start(build, database) as server:
        assert server.connect().runs.join(run["thread_id"], run["run_id"])["result"] == "late"


def test_a_run_that_kills_the_server_is_given_up_after_three_attempts(start, build, tmp_path):
    database = tmp_path / "server.db"
    with start(build, database) as server:
        thread = server.connect().threads.create()["thread_id"]
        server.connect().runs.create(thread, "trick", input={"do": "kill"}, after_seconds=0.5)
        assert server.process.wait(60) == -signal.SIGKILL
    for _ in range(2):
        with start(build, database, wait=False) as server:
            assert server.process.wait(60) == -signal.SIGKILL
    with start(build, database) as server:
        client = server.connect()
        assert client.runs.wait(thread, "upper", input={"text": "a"})["text"] == "A"
        given_up = client.runs.list(thread, status="error")[0]["run_id"]
        assert "stopped 3 times" in client.runs.join(thread, given_up)["__error__"]["message"]


def test_a_crash_just_after_a_pause_neither_passes_nor_answers_it(start, build, tmp_path):
    """The rows are put back to how they are between a run's last checkpoint and its end."""
    database = tmp_path / "server.db"
    pauses = [{"interrupt_before": ["shout"]}, {"interrupt_after": ["check"]}]
    with start(build, database) as server:
        client = server.connect()
        threads = [client.threads.create()["thread_id"] for _ in range(3)]
        for thread, pause in zip(threads, pauses, strict=False):
            client.runs.wait(thread, "upper", input={"text": "a"}, **pause)
        client.runs.wait(threads[2], "asks", input={"text": "a"})
        client.runs.wait(threads[2], "asks", command={"resume": "one"})
        runs = [client.runs.list(thread)[0]["run_id"] for thread in threads]
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("UPDATE runs SET status = 'running', output = NULL WHERE run_id IN (?, ?, ?)", runs)
    with start(build, database) as server:
        client = server.connect()
        *stopped, asking = map(client.runs.join, threads, runs)
        assert stopped == [{"text": "a", "log": ["check"]}] * 2
        assert asking["__interrupt__"][0]["value"] == "second?"
