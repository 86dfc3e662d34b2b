"""What the Postgres backend promises the server, with several workers' backends in one process."""

import asyncio
import functools
import math
from contextlib import AsyncExitStack, asynccontextmanager

import psycopg
import pytest
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver

from graphgen_server.backend import Lease, Turn
from graphgen_server.errors import Refusal, StartupError, Superseded
from graphgen_server.postgres import heartbeat, open_backend, queue
from graphgen_server.settings import Settings

pytestmark = pytest.mark.slow

THREAD = {"configurable": {"thread_id": "t", "checkpoint_ns": ""}}


def on_a_loop(test):
    return functools.wraps(test)(lambda **fixtures: asyncio.run(asyncio.wait_for(test(**fixtures), 90)))


@asynccontextmanager
async def workers(url, count=1, **store):
    async with AsyncExitStack() as stack:
        opening = (stack.enter_async_context(open_backend(Settings("", url), store)) for _ in range(count))
        backends = await asyncio.gather(*opening)
        for each in backends:
            stack.push_async_callback(each.scheduler.stop)
        yield backends


async def until(check):
    while not check():
        await asyncio.sleep(0.01)


async def enqueue(backend, thread, run, delay=0):
    async with backend.database.transaction() as tx:
        await backend.scheduler.enqueue(tx, thread, run, delay)


async def saver_of(backend, run):
    await backend.database.execute(
        """INSERT INTO threads (thread_id, status, outcome, holder, created_at, updated_at, state_updated_at,
            metadata, config, interrupts) VALUES ('t', 'busy', 'idle', ?, '', '', '', '{}', '{}', '{}')
        ON CONFLICT (thread_id) DO UPDATE SET holder = excluded.holder""",
        [run],
    )
    return backend.checkpoints.saver(Lease("t", run, 0, run))


async def put(saver, config, **values):
    versions = {name: saver.get_next_version(None, None) for name in values}
    checkpoint = {**empty_checkpoint(), "channel_values": values, "channel_versions": versions}
    return await saver.aput(config, checkpoint, {"run_id": saver.lease.run_id, "step": 0}, versions)


async def dump(backend):
    tables = ("checkpoints", "checkpoint_blobs", "checkpoint_writes")
    return [sorted(map(str, await backend.database.all(f"SELECT * FROM {table}"))) for table in tables]


@on_a_loop
async def test_workers_that_start_together_migrate_once_and_keep_to_their_schema(cluster):
    async with workers(cluster.new_database(), 4) as (backend, *_):
        tables = await backend.database.all("SELECT schemaname, tablename FROM pg_tables")
        assert {row["schemaname"] for row in tables} == {"graphgen", "pg_catalog", "information_schema"}
        assert {"runs", "checkpoints", "store", "procrastinate_jobs"} <= {row["tablename"] for row in tables}


@pytest.mark.parametrize("rest, words", [("127.0.0.1:{port}/absent", "does not exist"), ("[x/%zz", "is not a URL")])
@on_a_loop
async def test_a_bad_url_is_explained_without_its_password(cluster, rest, words):
    with pytest.raises(StartupError, match=words) as caught:
        async with workers(f"postgresql://postgres:hunter2@{rest.format(port=cluster.port)}"):
            pass
    assert "hunter2" not in str(caught.value)


@on_a_loop
async def test_values_come_back_as_they_went_in_also_to_langgraphs_saver(cluster):
    values = {"nul": "a\0b", "big": 1e20, "inf": math.inf, "none": None, "n": 3, "text": "é", "list": [1.0, b"x"]}
    url = cluster.new_database()
    async with workers(url) as (backend,):
        saver = await saver_of(backend, "a")
        saved = await put(saver, THREAD, **values)
        await saver.aput_writes(saved, [("x", 1), ("y", [2])], "task")
        async with AsyncPostgresSaver.from_conn_string(f"{url}?options=-csearch_path%3Dgraphgen") as theirs:
            for reader in (saver, theirs):
                found = await reader.aget_tuple(THREAD)
                assert repr(sorted(found.checkpoint["channel_values"].items())) == repr(sorted(values.items()))
                assert found.pending_writes == [("task", "x", 1), ("task", "y", [2])]


@on_a_loop
async def test_a_lease_that_has_ended_writes_nothing_and_a_rollback_leaves_nothing(cluster):
    async with workers(cluster.new_database()) as (backend,):
        first = await saver_of(backend, "a")
        paused = await put(first, THREAD, log=["a"])
        await first.aput_writes(paused, [("__interrupt__", "first question")], "task")
        before = await dump(backend)

        second = await saver_of(backend, "b")
        for write in (put(first, paused, log=["late"]), first.aput_writes(paused, [("log", ["late"])], "other")):
            with pytest.raises(Superseded):
                await write
        assert await dump(backend) == before

        await second.aput_writes(paused, [("__interrupt__", "second question"), ("__resume__", "yes")], "task")
        await put(second, paused, log=["a", "b"])
        assert all(now != then for now, then in zip(await dump(backend), before, strict=True))
        async with backend.database.transaction() as tx:
            await backend.checkpoints.delete_run(tx, "t", "b")
        assert await dump(backend) == before


@on_a_loop
async def test_a_threads_runs_go_in_order_and_a_delayed_one_holds_up_none(cluster):
    events = []

    async def execute(thread, run):
        events.append(f"+{run}")
        await asyncio.sleep(0.01)
        events.append(f"-{run}")
        return Turn.AGAIN if events.count("+2") == 1 and run == "2" else Turn.OVER

    async with workers(cluster.new_database(), 2) as backends:
        await enqueue(backends[0], "t", "never", delay=3600)
        for number in range(5):
            await enqueue(backends[number % 2], "t", str(number))
        await enqueue(backends[0], "t", "soon", delay=0.2)
        for each in backends:
            await each.scheduler.start(execute)
        await until(lambda: "-soon" in events)
    assert events == [sign + run for run in (*"012234", "soon") for sign in "+-"]


@on_a_loop
async def test_a_delayed_run_is_not_overtaken_while_a_slower_worker_has_it(cluster):
    events = []

    async def execute(thread, run):
        events.append(run)
        return Turn.OVER

    async with workers(cluster.new_database(), 2) as (slow, quick):
        for run in ("first", "second", "third"):
            await enqueue(quick, "t", run, delay=0.001)
        await asyncio.sleep(0.01)
        taken = await slow.database.one(queue._FETCH, [await slow.scheduler._register()])
        assert taken["run_id"] == "first"
        await quick.scheduler.start(execute)
        await until(lambda: len(events) == 3)
    assert events == ["first", "second", "third"]


@on_a_loop
async def test_a_stalled_workers_run_is_taken_over_and_it_cannot_write_or_end_the_job(cluster, monkeypatch):
    monkeypatch.setattr(heartbeat, "BEAT_SECONDS", 0.2)
    monkeypatch.setattr(queue, "STALLED_SECONDS", 1)
    events, wake, finish = [], asyncio.Event(), asyncio.Event()

    async def frozen(thread, run):
        await one.store.aput(("notes",), "early", {})
        events.append("frozen")
        await wake.wait()
        try:
            await asyncio.to_thread(one.store.put, ("notes",), "late", {})
        except Superseded:
            events.append("fenced")
        return Turn.TAKEN

    async def replacement(thread, run):
        events.append(run)
        await finish.wait()
        return Turn.OVER

    async with workers(cluster.new_database(), 2) as (one, two):
        await one.scheduler.start(frozen)
        await enqueue(one, "t", "first")
        await enqueue(one, "t", "second")
        await until(lambda: events)
        one.scheduler._heartbeat.stopped.set()
        stopping = asyncio.create_task(one.scheduler.stop())
        await two.scheduler.start(replacement)
        await until(lambda: "first" in events)
        wake.set()
        await stopping
        jobs = await two.database.all("SELECT status::text, attempts FROM procrastinate_jobs ORDER BY id")
        finish.set()
        await until(lambda: "second" in events)
        assert [tuple(job.values()) for job in jobs] == [("doing", 1), ("todo", 0)]
        assert events == ["frozen", "first", "fenced", "second"]
        assert [item.key for item in await two.store.asearch(("notes",))] == ["early"]


@on_a_loop
async def test_signals_reach_only_the_others_and_all_works_again_after_a_restart(cluster):
    heard = ([], [])
    async with workers(cluster.new_database(), 2) as backends:
        for backend, notes in zip(backends, heard, strict=True):
            backend.signals.subscribe(lambda *signal, notes=notes: notes.append(signal))
        await asyncio.to_thread(lambda: (cluster.stop(), cluster.start()))
        await until(lambda: all(heard))
        for backend, thread in zip(backends, ("a b", "c"), strict=True):
            async with backend.database.transaction() as tx:
                await backend.signals.send(tx, "cancel", thread)
        await until(lambda: all(len(notes) > 1 for notes in heard))
    assert heard == ([("missed", ""), ("cancel", "c")], [("missed", ""), ("cancel", "a b")])


@on_a_loop
async def test_the_store_searches_by_meaning_and_one_bad_value_fails_alone(cluster):
    def embed(texts):
        return [[text.count("cat"), text.count("dog") + 0.0] for text in texts]

    async with workers(cluster.new_database(), index={"dims": 2, "embed": embed, "fields": ["text"]}) as (backend,):
        texts = ("cat", "cat dog", "dog", "neither", "a\0")
        puts = (backend.store.aput(("pets",), str(key), {"text": text}) for key, text in enumerate(texts))
        *fine, failure = await asyncio.gather(*puts, return_exceptions=True)
        assert fine == [None] * 4 and isinstance(failure, Refusal) and failure.status == 422
        found = await backend.store.asearch(("pets",), query="dog", limit=2)
        assert [(item.value["text"], round(item.score, 3)) for item in found] == [("dog", 1), ("cat dog", 0.707)]


@on_a_loop
async def test_a_cancel_is_not_lost_to_a_failing_query_or_to_a_connection_that_comes_with_it(cluster):
    async with workers(cluster.new_database()) as (backend,):
        database, began = backend.database, asyncio.Event()

        async def fails_on_cancel():
            async with database.connection():
                try:
                    began.set()
                    await asyncio.Future()
                except asyncio.CancelledError:
                    raise psycopg.OperationalError("as psycopg does if Postgres has gone") from None

        tasks = [asyncio.create_task(fails_on_cancel())]
        await began.wait()
        tasks[0].cancel()
        for turns in range(6):
            held = [await database.pool.getconn() for _ in range(database.pool.max_size)]
            tasks.append(asyncio.create_task(database.all("SELECT pg_sleep(0.2)")))
            await until(lambda: database.pool.get_stats()["requests_waiting"])
            await database.pool.putconn(held.pop())
            for _ in range(turns):
                await asyncio.sleep(0)
            tasks[-1].cancel()
            await asyncio.wait(tasks)
            for connection in held:
                await database.pool.putconn(connection)
        assert [task.cancelled() for task in tasks] == [True] * 7
