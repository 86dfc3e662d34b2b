"""Under load, kill one of three workers, freeze another, and crash Postgres. Then check every run.

python -m benchmarks.serving.chaos [--rounds 5] [--threads 30] [--seed 0]
"""

import argparse
import itertools
import json
import random
import re
import signal
import tempfile
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import psycopg

from graphgen import compile_program
from tests.support.postgres import postgres
from tests.support.served import SERVER, served, until

PROJECT = Path(__file__).parent / "project"
STEPS = 6
# Notes each time that a run is given a final status.
AUDIT = """
CREATE TABLE graphgen.endings (run_id TEXT);
CREATE FUNCTION note_ending() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN INSERT INTO graphgen.endings VALUES (new.run_id); RETURN NULL; END $$;
CREATE TRIGGER note_ending AFTER UPDATE OF status ON graphgen.runs FOR EACH ROW
    WHEN (new.status NOT IN ('pending', 'running')) EXECUTE FUNCTION note_ending();
"""


class Load:
    """A client for each thread, which keeps a few runs queued on it through any worker."""

    def __init__(self, workers, count, rng):
        self.workers, self.is_over, self.faults = workers, threading.Event(), []
        self.acknowledged = {str(uuid.UUID(int=rng.getrandbits(128))): {} for _ in range(count)}
        for thread in self.acknowledged:
            workers[0].http.post("/threads", json={"thread_id": thread}).raise_for_status()

    def drive(self, thread):
        choose, runs = random.Random(thread).choice, self.acknowledged[thread]
        for number in itertools.count():
            if self.is_over.is_set():
                return
            http = choose(self.workers).http
            body = {"assistant_id": "ticks", "input": {"text": str(number), "left": STEPS}}
            with suppress(httpx.TransportError):
                response = http.post(f"/threads/{thread}/runs", json=body, timeout=2)
                if response.is_success:
                    runs[response.json()["run_id"]] = str(number)
                    if len(runs) > 2:
                        response = http.get(f"/threads/{thread}/runs/{list(runs)[-3]}/join", timeout=2)
                if response.status_code not in (200, 503):
                    self.faults.append(f"{response.request.url.path} got {response.status_code}: {response.text}")
            time.sleep(0.3)


def query(url, sql):
    with psycopg.connect(url, autocommit=True, options="-c search_path=graphgen") as connection:
        cursor = connection.execute(sql)
        return cursor.fetchall() if cursor.description else None


def one_round(cluster, url, workers, rng):
    def holders():
        return query(url, "SELECT count(DISTINCT worker_id) FROM procrastinate_jobs WHERE status = 'doing'")[0][0]

    def stalled():
        sql = """SELECT 1 FROM procrastinate_jobs JOIN procrastinate_workers AS worker ON worker.id = worker_id
            WHERE status = 'doing' AND last_heartbeat < now() - interval '4 s'"""
        return query(url, sql)

    time.sleep(rng.random())
    until(lambda: holders() == 3)
    killed, frozen, _ = workers
    killed.signal(signal.SIGKILL)
    frozen.signal(signal.SIGSTOP)
    until(stalled)
    until(lambda: not stalled())
    frozen.signal(signal.SIGCONT)  # while the replacement is in the middle of its runs
    time.sleep(rng.uniform(0.2, 2))
    cluster.stop()
    time.sleep(rng.uniform(0, 2))
    cluster.start()
    time.sleep(2)


def faults_in(url, load, http):
    yield from load.faults
    statuses = dict(query(url, "SELECT run_id, status FROM runs"))
    endings = dict(query(url, "SELECT run_id, count(*) FROM endings GROUP BY 1"))
    for thread, runs in load.acknowledged.items():
        for run in runs:
            if (statuses.get(run), endings.get(run)) != ("success", 1):
                yield f"run {run} is {statuses.get(run)}, and ended {endings.get(run, 0)} times"
        log = http.get(f"/threads/{thread}/state").json()["values"].get("log", [])
        order = list(dict.fromkeys(entry.partition("/")[0] for entry in log))
        # A request that got no answer may still have made a run.
        if [name for name in order if name in runs.values()] != list(runs.values()):
            yield f"thread {thread} ran {order}, and was asked for {list(runs.values())}"
        if log != [f"{name}/{left}" for name in order for left in range(STEPS, 0, -1)]:
            yield f"thread {thread} lost, repeated or mixed steps: {log}"
    for (thread,) in query(
        url, "SELECT thread_id FROM checkpoints GROUP BY 1, parent_checkpoint_id HAVING count(*) > 1"
    ):
        yield f"thread {thread} has a fork: two workers wrote the same step"
    for thread, status in query(url, "SELECT thread_id, status FROM threads WHERE status != 'idle'"):
        yield f"thread {thread} is left {status}"


def chaos(rounds, threads, seed=0):
    rng = random.Random(seed)
    with ExitStack() as stack:
        output = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "build"
        compile_program(PROJECT / "langgraph.json", output)
        cluster = stack.enter_context(postgres())
        url, started = cluster.url(), []

        def start():
            started.append(stack.enter_context(served(*SERVER, output, "--database", url, wait=False)))
            return started[-1]

        workers = [start(), start(), start()]  # together, on an empty database
        until(lambda: all(each.is_up() for each in workers))
        query(url, AUDIT)
        load = Load(workers, threads, rng)
        with ThreadPoolExecutor(threads) as pool:
            clients = [pool.submit(load.drive, thread) for thread in load.acknowledged]
            try:
                for number in range(rounds):
                    if number:
                        workers[:] = [*workers[1:], start()]
                        until(workers[-1].is_up)
                    one_round(cluster, url, workers, rng)
            finally:
                load.is_over.set()
        for client in clients:
            client.result()
        until(lambda: not query(url, "SELECT 1 FROM procrastinate_jobs"), 180)
        faults = list(faults_in(url, load, workers[1].http))  # which also shows that the frozen one serves again
        for each in started:
            faults += re.findall(r"(?s)[^\n]*\nTraceback.{,2000}", each.output())[:3]
        return {
            "acknowledged": sum(map(len, load.acknowledged.values())),
            "taken_over": query(url, "SELECT count(*) FROM runs WHERE attempt > 1")[0][0],
            "faults": faults,
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--threads", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0, help="chooses each request's worker, and each failure's moment")
    report = chaos(**vars(parser.parse_args()))
    print(json.dumps(report, indent=2))
    raise SystemExit(bool(report["faults"]))
