"""LangGraph's two tables, on the server's own connection. Each row also names the run that wrote it."""

from collections.abc import AsyncIterator, Iterator
from typing import Any

from graphgen_runtime.checkpoint.base import BaseCheckpointSaver
from graphgen_runtime.engine.storage.records import Config, Filter, Writes, next_text_version, stock
from graphgen_runtime.engine.storage.serializer import JsonPlusSerializer
from graphgen_runtime.engine.storage.sqlite import tables
from graphgen_server.backend import Checkpoints, Lease
from graphgen_server.errors import Superseded
from graphgen_server.sqlite.database import SqliteDatabase
from graphgen_server.storage.database import Transaction

_CHECKPOINT = "checkpoint_ns, checkpoint_id, parent_checkpoint_id, type, checkpoint, metadata"
_WRITE = "checkpoint_ns, checkpoint_id, task_id, task_path, idx, channel, type, value"

_FIRST = (
    """CREATE TABLE checkpoints (
        thread_id TEXT NOT NULL, checkpoint_ns TEXT NOT NULL DEFAULT '', checkpoint_id TEXT NOT NULL, run_id TEXT,
        parent_checkpoint_id TEXT, type TEXT, metadata BLOB, checkpoint BLOB,
        PRIMARY KEY (thread_id, checkpoint_ns, checkpoint_id)
    )""",
    """CREATE TABLE writes (
        thread_id TEXT NOT NULL, checkpoint_ns TEXT NOT NULL DEFAULT '', checkpoint_id TEXT NOT NULL, run_id TEXT,
        task_id TEXT NOT NULL, task_path TEXT NOT NULL DEFAULT '', idx INTEGER NOT NULL,
        channel TEXT NOT NULL, type TEXT, value BLOB,
        PRIMARY KEY (thread_id, checkpoint_ns, checkpoint_id, task_id, idx)
    )""",
    # A run that resumes a task replaces that task's question and answers. Rolling it back restores them from here.
    """CREATE TABLE replaced_writes (
        replaced_by TEXT, thread_id TEXT, run_id TEXT, checkpoint_ns TEXT, checkpoint_id TEXT, task_id TEXT,
        task_path TEXT, idx INTEGER, channel TEXT, type TEXT, value BLOB
    )""",
    "CREATE INDEX replaced_writes_by_thread ON replaced_writes (thread_id)",
    """CREATE TRIGGER keep_replaced_write AFTER UPDATE ON writes WHEN new.run_id IS NOT old.run_id BEGIN
        INSERT INTO replaced_writes VALUES (
            new.run_id, old.thread_id, old.run_id, old.checkpoint_ns, old.checkpoint_id, old.task_id, old.task_path,
            old.idx, old.channel, old.type, old.value
        );
    END""",
)
MIGRATIONS = (_FIRST,)

_PUT = f"INSERT OR REPLACE INTO checkpoints (run_id, thread_id, {_CHECKPOINT}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
_PUT_WRITE = f"""INSERT INTO writes (run_id, thread_id, {_WRITE}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
    ON CONFLICT (thread_id, checkpoint_ns, checkpoint_id, task_id, idx) DO UPDATE SET run_id = excluded.run_id,
    task_path = excluded.task_path, channel = excluded.channel, type = excluded.type, value = excluded.value WHERE ?"""


class SqliteCheckpoints(Checkpoints):
    def __init__(self, database: SqliteDatabase) -> None:
        self.database = database
        self.serde = JsonPlusSerializer()

    def saver(self, lease: Lease | None) -> Any:
        return Saver(self.database, self.serde, lease)

    async def delete_run(self, tx: Transaction, thread_id: str, run_id: str) -> None:
        key, replaced = [thread_id, run_id], "FROM replaced_writes WHERE thread_id = ? AND replaced_by = ?"
        await tx.execute("DELETE FROM checkpoints WHERE thread_id = ? AND run_id = ?", key)
        await tx.execute("DELETE FROM writes WHERE thread_id = ? AND run_id = ?", key)
        columns = f"run_id, thread_id, {_WRITE}"
        await tx.execute(f"INSERT OR IGNORE INTO writes ({columns}) SELECT {columns} {replaced}", key)
        await tx.execute(f"DELETE {replaced}", key)

    async def delete_thread(self, tx: Transaction, thread_id: str) -> None:
        for table in ("checkpoints", "writes", "replaced_writes"):
            await tx.execute(f"DELETE FROM {table} WHERE thread_id = ?", [thread_id])

    async def copy_thread(self, tx: Transaction, source: str, target: str) -> None:
        for table, columns in (("checkpoints", _CHECKPOINT), ("writes", _WRITE)):
            sql = f"INSERT INTO {table} (thread_id, {columns}) SELECT ?, {columns} FROM {table} WHERE thread_id = ?"
            await tx.execute(sql, [target, source])


class _InPlace:
    """Lets a run store each save as it makes it, with no asyncio task for each."""

    may_wait = False

    def __init__(self, saver: "Saver", config: Config) -> None:
        self.saver, self.config, self.place = saver, config, tables.place_of(config)

    def put(self, checkpoint: Any, metadata: Any, new_versions: Any) -> None:
        self.saver.store_checkpoint(self.place, checkpoint, tables.dump_metadata(self.config, metadata))
        self.place = *self.place[:2], checkpoint["id"]

    def put_writes(self, writes: Writes, task_id: str, task_path: str) -> None:
        self.saver.store_writes(self.place, writes, task_id, task_path)


class Saver(BaseCheckpointSaver[str]):
    get_next_version = next_text_version

    def __init__(self, database: SqliteDatabase, serde: Any, lease: Lease | None) -> None:
        self.database, self.serde, self.lease = database, serde, lease

    def with_allowlist(self, extra_allowlist: Any) -> "Saver":
        serde: Any = self.serde
        return Saver(self.database, serde.with_msgpack_allowlist(extra_allowlist), self.lease)

    def _way_to_save_runs(self) -> type[_InPlace]:
        return _InPlace

    def store_checkpoint(self, parent: tables.Place, checkpoint: Any, metadata: bytes) -> None:
        self._store(_PUT, [tables.checkpoint_row(self.serde, parent, checkpoint, metadata)[1]])

    def store_writes(self, place: tables.Place, writes: Writes, task_id: str, task_path: str) -> None:
        (statement, width), cells = tables.write_rows(self.serde, place, writes, task_id, task_path)
        replaces = "REPLACE" in statement
        self._store(_PUT_WRITE, [[*cells[at : at + width], replaces] for at in range(0, len(cells), width)])

    def _store(self, sql: str, rows: list[Any]) -> None:
        if (lease := self.lease) is None:
            raise Superseded
        with self.database.writing() as connection:
            is_held = "SELECT 1 FROM threads WHERE thread_id = ? AND holder = ?"
            if not connection.execute(is_held, lease[:2]).fetchall():
                raise Superseded
            connection.executemany(sql, [(lease.run_id, *row) for row in rows])

    @stock
    def put(self, config: Config, checkpoint: Any, metadata: Any, new_versions: Any) -> Any:
        self.store_checkpoint(tables.place_of(config), checkpoint, tables.dump_metadata(config, metadata))
        return tables.saved_as(config, checkpoint)

    @stock
    def put_writes(self, config: Config, writes: Writes, task_id: str, task_path: str = "") -> None:
        self.store_writes(tables.place_of(config), writes, task_id, task_path)

    def get_tuple(self, config: Config) -> Any:
        with self.database.reading() as connection:
            rows = tables.fetch(connection.cursor(), True, config)
        return tables.decode(self.serde, rows)

    def list(
        self, config: Config | None, *, filter: Filter = None, before: Config | None = None, limit: int | None = None
    ) -> Iterator[Any]:
        with self.database.reading() as connection:
            cursor = connection.cursor()
            matches = tables.search(cursor, config, filter, before, limit)
            cursor.close()
        return (saved for match in matches if (saved := self.get_tuple(match)))

    @stock
    async def aput(self, config: Config, checkpoint: Any, metadata: Any, new_versions: Any) -> Any:
        return self.put(config, checkpoint, metadata, new_versions)

    @stock
    async def aput_writes(self, config: Config, writes: Writes, task_id: str, task_path: str = "") -> None:
        self.put_writes(config, writes, task_id, task_path)

    async def aget_tuple(self, config: Config) -> Any:
        return self.get_tuple(config)

    async def alist(self, config: Config | None, **query: Any) -> AsyncIterator[Any]:
        for saved in self.list(config, **query):
            yield saved
