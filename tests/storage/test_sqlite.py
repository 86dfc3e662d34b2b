"""What is particular to the SQLite savers: the file, the program's own connection, and damage."""

import asyncio
import sqlite3
from contextlib import closing

import aiosqlite
import pytest
from langgraph.checkpoint import sqlite as real_sqlite

from graphgen_runtime.checkpoint.serde.format import StoredDataError
from graphgen_runtime.checkpoint.sqlite import SqliteSaver
from graphgen_runtime.checkpoint.sqlite.aio import AsyncSqliteSaver
from tests.storage.samples import Box, checkpoint, config, save

MANY_WRITES = [("send", number) for number in range(600)]  # too many for one statement


@pytest.fixture
def path(tmp_path):
    return str(tmp_path / "threads.db")


@pytest.fixture
def saver(path):
    with SqliteSaver.from_conn_string(path) as saver:
        yield saver


def fill(saver, thread="t"):
    metadata = {"step": 0, "source": "loop", "parents": {}, "user": {"name": "é\"'", "tags": [1.5, None]}}
    saved = save(saver, save(saver, config(thread), "1"), "2", metadata, a=Box(1))
    saver.put_writes(saved, [("a", Box(2)), ("b", None)], "task", "~path")


def test_the_tables_and_rows_are_langgraphs(saver):
    def contents(saver):
        fill(saver)
        save(saver, config(), "3", {"source": "loop", "step": 1, "parents": {}})
        queries = ["PRAGMA table_info({})", "SELECT * FROM {}"]
        with saver.cursor() as cursor:
            return [
                cursor.execute(sql.format(name)).fetchall() for sql in queries for name in ("checkpoints", "writes")
            ]

    with real_sqlite.SqliteSaver.from_conn_string(":memory:") as real:
        assert contents(saver) == contents(real)


@pytest.mark.parametrize("mode", ["rw", "ro"])
def test_a_file_from_before_task_paths_opens(saver, path, mode):
    fill(saver)
    expected = saver.get_tuple(config())
    saver.conn.execute("ALTER TABLE writes DROP COLUMN task_path")
    with closing(sqlite3.connect(f"file:{path}?mode={mode}", uri=True)) as conn:
        assert SqliteSaver(conn).get_tuple(config()) == expected
        if mode == "rw":
            fill(SqliteSaver(conn), "another")


@pytest.mark.parametrize("isolation_level", ["", None, "IMMEDIATE"])
@pytest.mark.parametrize("left_open", [False, True])
def test_a_save_is_committed_whole_or_not_at_all(saver, path, isolation_level, left_open):
    saved = save(saver, config(), "1")
    saver.conn.execute(
        "CREATE TRIGGER full BEFORE INSERT ON writes WHEN new.task_id = 'bad' AND new.idx = 599 "
        "BEGIN SELECT RAISE(ABORT, 'no room'); END"
    )
    with closing(sqlite3.connect(path, isolation_level=isolation_level)) as conn:
        conn.row_factory = sqlite3.Row
        writer = SqliteSaver(conn)
        writer.setup()
        for task, writes in {"one": MANY_WRITES[:1], "bad": MANY_WRITES, "many": MANY_WRITES}.items():
            if left_open:
                conn.execute("BEGIN")
            try:
                writer.put_writes(saved, writes, task)
            except sqlite3.IntegrityError:
                assert task == "bad"
            assert not conn.in_transaction
        assert writer.get_tuple(saved) == saver.get_tuple(saved)
    assert [task for task, _, _ in saver.get_tuple(saved).pending_writes] == ["many"] * 600 + ["one"]


def test_filters_and_limits_stay_data(saver):
    fill(saver)
    assert len(list(saver.list(None, filter={"user.name": "é\"'"}))) == 1
    assert list(saver.list(None, filter={"source": "x' OR '1'='1"})) == []
    assert list(saver.list(None, filter={"step": {"$gte": 0}})) == []
    assert list(saver.list(config("t' OR '1'='1"))) == list(saver.list(config("_"))) == []
    with pytest.raises(ValueError, match="Invalid filter key"):
        list(saver.list(None, filter={"x') OR 1=1 --": 1}))
    with pytest.raises(ValueError, match="1; DROP"):
        list(saver.list(None, limit="1; DROP TABLE writes"))


@pytest.mark.parametrize(
    "damage",
    [
        "checkpoints SET checkpoint = substr(checkpoint, 1, 40)",
        "checkpoints SET checkpoint = NULL",
        "checkpoints SET checkpoint = x'90'",
        "checkpoints SET checkpoint = x'', type = 'null'",
        "checkpoints SET checkpoint = (SELECT checkpoint FROM checkpoints WHERE checkpoint_id = '1')",
        "checkpoints SET type = 'pickle'",
        "checkpoints SET type = CAST(x'ff' AS TEXT)",
        "checkpoints SET metadata = substr(metadata, 1, 5)",
        "checkpoints SET metadata = '[]'",
        "writes SET value = substr(value, 1, 5)",
        "writes SET type = 'yaml'",
    ],
)
def test_a_damaged_row_is_an_error_that_names_its_thread(saver, damage):
    fill(saver, "order-7"), fill(saver, "sound")
    saver.conn.execute(f"UPDATE {damage} WHERE thread_id = 'order-7' AND checkpoint_id = '2'")
    for read in (saver.get_tuple, lambda where: list(saver.list(where, filter={"step": 0}))):
        with pytest.raises((StoredDataError, sqlite3.DatabaseError), match="of thread 'order-7'"):
            read(config("order-7"))
    assert saver.get(config("order-7", checkpoint="1")) == checkpoint("1")
    assert saver.get(config("sound")) == checkpoint("2", a=Box(1))


def test_a_damaged_file_is_an_error_that_names_the_thread(path):
    with SqliteSaver.from_conn_string(path) as saver:
        fill(saver, "order-7")
    with open(path, "r+b") as file:
        file.seek(4096)
        file.write(b"\xaa" * 4096)
    with (
        SqliteSaver.from_conn_string(path) as saver,
        pytest.raises(sqlite3.DatabaseError, match="'order-7'.*malformed"),
    ):
        saver.get_tuple(config("order-7"))


def test_the_sync_saver_points_async_callers_to_the_async_one(saver):
    with pytest.raises(NotImplementedError, match="use AsyncSqliteSaver"):
        asyncio.run(saver.aget_tuple(config()))


def test_the_async_saver_serves_sync_calls_from_other_threads_only(path):
    def use(saver):
        fill(saver), fill(saver, "gone")
        saver.delete_thread("gone")
        history = saver.get_delta_channel_history(config=config(), channels=["a"])
        return [saved.checkpoint["id"] for saved in saver.list(None)], saver.get(config()), history

    async def main():
        async with AsyncSqliteSaver.from_conn_string(path) as saver:
            with pytest.raises(asyncio.InvalidStateError, match="ainvoke"):
                saver.get_tuple(config())
            return await asyncio.to_thread(use, saver)

    assert asyncio.run(main()) == (["2", "1"], checkpoint("2", a=Box(1)), {"a": {"writes": []}})


def test_the_async_savers_own_connection_runs_sql_as_aiosqlite_does(path):
    async def main():
        async with AsyncSqliteSaver.from_conn_string(path) as saver:
            await saver.aput(config(), checkpoint("1"), {}, {})
            await saver.conn.execute("UPDATE checkpoints SET thread_id = ?", ["moved"])
            await saver.conn.commit()
            async with saver.conn.execute("SELECT thread_id FROM checkpoints") as cursor:
                return [row async for row in cursor]

    assert asyncio.run(main()) == [("moved",)]


def test_the_async_saver_opens_a_connection_that_was_not_awaited(path):
    async def main():
        saver = AsyncSqliteSaver(aiosqlite.connect(path))
        try:
            return await saver.aget(await saver.aput(config(), checkpoint("1"), {}, {}))
        finally:
            await saver.conn.close()

    assert asyncio.run(main()) == checkpoint("1")
    with pytest.raises(TypeError, match="from_conn_string"):
        AsyncSqliteSaver(path)


def test_a_cancelled_save_is_whole_or_absent(path):
    async def main():
        async with AsyncSqliteSaver.from_conn_string(path) as saver:
            saved = await saver.aput(config(), checkpoint("1"), {}, {})
            saving = asyncio.create_task(saver.aput_writes(saved, MANY_WRITES, "task"))
            await asyncio.sleep(0)
            saving.cancel()
            return len((await saver.aget_tuple(saved)).pending_writes)

    assert asyncio.run(main()) in (0, 600)
