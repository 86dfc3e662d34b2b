"""LangGraph's two SQLite tables. The SQL is fixed text: whatever a caller supplies is a bound parameter."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import islice
from sqlite3 import Connection, Cursor, OperationalError, sqlite_version_info
from typing import Any

from graphgen_runtime.checkpoint.base import CheckpointTuple, SerializerProtocol
from graphgen_runtime.engine.storage.format import StoredDataError, naming
from graphgen_runtime.engine.storage.records import (
    WRITES_IDX_MAP,
    Config,
    Filter,
    Writes,
    checked,
    config_of,
    get_checkpoint_id,
    get_checkpoint_metadata,
    record_name,
)

Target = tuple[str, int]  # how an INSERT begins, and its number of columns
Rows = tuple[Target, list[Any]]  # their cells, one row after another
Place = tuple[str, str, str | None]  # thread id, namespace, checkpoint id

_SCHEMA = """
PRAGMA journal_mode=WAL;
CREATE TABLE IF NOT EXISTS checkpoints (
    thread_id TEXT NOT NULL, checkpoint_ns TEXT NOT NULL DEFAULT '', checkpoint_id TEXT NOT NULL,
    parent_checkpoint_id TEXT, type TEXT, checkpoint BLOB, metadata BLOB,
    PRIMARY KEY (thread_id, checkpoint_ns, checkpoint_id)
);
CREATE TABLE IF NOT EXISTS writes (
    thread_id TEXT NOT NULL, checkpoint_ns TEXT NOT NULL DEFAULT '', checkpoint_id TEXT NOT NULL,
    task_id TEXT NOT NULL, task_path TEXT NOT NULL DEFAULT '', idx INTEGER NOT NULL,
    channel TEXT NOT NULL, type TEXT, value BLOB,
    PRIMARY KEY (thread_id, checkpoint_ns, checkpoint_id, task_id, idx)
);
"""
_CHECKPOINT_COLUMNS = "thread_id, checkpoint_ns, checkpoint_id, parent_checkpoint_id, type, checkpoint, metadata"
_WRITE_COLUMNS = "thread_id, checkpoint_ns, checkpoint_id, task_id, task_path, idx, channel, type, value"
CHECKPOINTS = f"INSERT OR REPLACE INTO checkpoints ({_CHECKPOINT_COLUMNS})", 7
_NEW_WRITES = f"INSERT OR IGNORE INTO writes ({_WRITE_COLUMNS})", 9
_REPLACING_WRITES = f"INSERT OR REPLACE INTO writes ({_WRITE_COLUMNS})", 9
_THREAD = (
    "SELECT checkpoint_id, parent_checkpoint_id, type, checkpoint, metadata FROM checkpoints "
    "WHERE thread_id = ? AND checkpoint_ns = ?"
)
_ONE, _LATEST = f"{_THREAD} AND checkpoint_id = ?", f"{_THREAD} ORDER BY checkpoint_id DESC LIMIT 1"
_WRITES = (
    "SELECT task_id, channel, type, value FROM writes WHERE thread_id = ? AND checkpoint_ns = ? AND checkpoint_id = ?"
)
# Hopping from one namespace to the next lets a LIMIT read only the newest rows of each.
_ANY_NAMESPACE = """checkpoint_ns IN (WITH RECURSIVE found(ns) AS (
    SELECT min(checkpoint_ns) FROM checkpoints WHERE thread_id = :thread_id UNION ALL
    SELECT (SELECT min(checkpoint_ns) FROM checkpoints WHERE thread_id = :thread_id AND checkpoint_ns > ns)
    FROM found WHERE ns IS NOT NULL) SELECT ns FROM found)"""
_MOST_CELLS = 4500 if sqlite_version_info >= (3, 32) else 999  # in one statement, which the connection then caches
_to_json = json.JSONEncoder(ensure_ascii=False).encode


def create(conn: Connection) -> bool:
    """Make the tables, or bring older ones up to date. False for a read-only file that has no `task_path`."""
    conn.executescript(_SCHEMA)
    try:
        if "task_path" not in [column[1] for column in conn.execute("PRAGMA table_info(writes)")]:
            conn.execute("ALTER TABLE writes ADD COLUMN task_path TEXT NOT NULL DEFAULT ''")
    except OperationalError as error:
        if error.sqlite_errorname.startswith("SQLITE_READONLY"):
            return False
        if "duplicate column" not in str(error):  # another process has just added it
            raise
    return True


def insert(cursor: Cursor, rows: Rows, by_itself: bool = False) -> None:
    """Insert all of the rows or none. `by_itself` commits them too, unless a transaction is open."""
    target, cells = rows
    width = target[1]
    if len(cells) > _MOST_CELLS:
        with _whole(cursor):
            cursor.executemany(_insertion(target, 1), (cells[at : at + width] for at in range(0, len(cells), width)))
    elif cells:
        cursor.execute(_insertion(target, len(cells) // width, by_itself), cells)


@lru_cache(maxsize=128)
def _insertion(target: Target, count: int, by_itself: bool = False) -> str:
    row = f"({', '.join('?' * target[1])})"
    # `sqlite3` opens a transaction before a statement that begins with INSERT.
    return f"{'WITH unused AS (SELECT 1) ' * by_itself}{target[0]} VALUES {', '.join([row] * count)}"


def delete(cursor: Cursor, thread_id: str) -> None:
    with _whole(cursor):
        for table in ("checkpoints", "writes"):
            cursor.execute(f"DELETE FROM {table} WHERE thread_id = ?", [str(thread_id)])


@contextmanager
def _whole(cursor: Cursor) -> Iterator[None]:
    """All or nothing, whatever the connection's settings are, and with no harm to the program's own transaction."""
    cursor.execute("SAVEPOINT graphgen")
    try:
        yield
    except BaseException:
        _leave_savepoint(cursor, "ROLLBACK TO")
        raise
    finally:
        _leave_savepoint(cursor, "RELEASE")


def _leave_savepoint(cursor: Cursor, verb: str) -> None:
    try:
        cursor.execute(f"{verb} graphgen")
    except OperationalError as error:
        if "no such savepoint" not in str(error):  # a full disk, or a commit on another thread, has ended it
            raise


def place_of(config: Config) -> Place:
    conf = config["configurable"]
    return str(conf["thread_id"]), str(conf["checkpoint_ns"]), conf.get("checkpoint_id") and str(conf["checkpoint_id"])


def checkpoint_row(serde: SerializerProtocol, parent: Place, checkpoint: Any, metadata: bytes) -> Rows:
    tag, data = serde.dumps_typed(checkpoint)
    return CHECKPOINTS, [parent[0], parent[1], checkpoint["id"], parent[2], tag, data, bytearray(metadata)]


def dump_metadata(config: Config, metadata: Any) -> bytes:
    return _to_json(get_checkpoint_metadata(config, metadata)).encode("utf-8", "ignore")


def saved_as(config: Config, checkpoint: Any) -> Any:
    return config_of(config["configurable"]["thread_id"], config["configurable"]["checkpoint_ns"], checkpoint["id"])


def write_rows(serde: SerializerProtocol, place: Place, writes: Writes, task: str, path: str) -> Rows:
    dumps = serde.dumps_typed
    thread_id, namespace, checkpoint_id = place
    cells: list[Any] = []
    target = _REPLACING_WRITES
    for index, (channel, value) in enumerate(writes):
        tag, data = dumps(value)
        if channel in WRITES_IDX_MAP:
            index = WRITES_IDX_MAP[channel]
        else:
            target = _NEW_WRITES
        # `sqlite3` looks for an adapter for each bytes object, and not for a bytearray.
        blob = bytearray(data) if type(data) is bytes else data
        cells += thread_id, namespace, checkpoint_id, task, path, index, channel, tag, blob
    return target, cells


def fetch(cursor: Cursor, has_task_path: bool, config: Config) -> Any:
    """The rows of the checkpoint that `config` names, for `decode`."""
    conf = config["configurable"]
    thread_id, namespace, wanted = str(conf["thread_id"]), conf.get("checkpoint_ns", ""), conf.get("checkpoint_id")
    key = thread_id, namespace, str(wanted or "")
    try:
        if not (rows := (cursor.execute(_ONE, key) if wanted else cursor.execute(_LATEST, key[:2])).fetchall()):
            return None
        key = thread_id, namespace, rows[0][0]
        order = " ORDER BY task_path, task_id, idx" if has_task_path else " ORDER BY task_id, idx"
        return config if wanted else config_of(*key), key, rows[0], cursor.execute(_WRITES + order, key).fetchall()
    except Exception as error:
        raise naming(record_name(*key), error)  # noqa: B904


def decode(serde: SerializerProtocol, fetched: Any) -> CheckpointTuple | None:
    if fetched is None:
        return None
    config, key, (checkpoint_id, parent_id, tag, data, metadata), writes = fetched
    try:
        return CheckpointTuple(
            config,
            checked(serde.loads_typed((tag, data)), checkpoint_id),
            _load_metadata(metadata),
            config_of(key[0], key[1], parent_id),
            [(task_id, channel, serde.loads_typed((tag, data))) for task_id, channel, tag, data in writes],
        )
    except Exception as error:
        raise naming(record_name(*key), error)  # noqa: B904


def _load_metadata(text: Any) -> Any:
    try:
        metadata = {} if text is None else json.loads(text)
    except (ValueError, TypeError, RecursionError):
        metadata = None
    if not isinstance(metadata, dict):
        raise StoredDataError("its metadata is not a JSON object")
    return metadata


def search(cursor: Cursor, config: Config | None, filter: Filter, before: Config | None, limit: Any) -> list[Any]:
    """The configs of the matching checkpoints, newest first. Each is loaded when the caller reaches it."""
    for name in filter or ():
        if not re.fullmatch(r"[\w.-]+", name, re.ASCII):
            raise ValueError(f"Invalid filter key {name!r}: use letters, digits, '_' and '-', and '.' between levels")
    limit = None if limit is None or int(limit) < 0 else int(limit)
    conf = config["configurable"] if config else {}
    values = {
        "thread_id": str(conf["thread_id"]) if config else None,
        "checkpoint_ns": conf.get("checkpoint_ns"),
        "checkpoint_id": conf.get("checkpoint_id") or None,
    }
    conditions = [f"{column} = :{column}" for column, value in values.items() if value is not None]
    if config and values["checkpoint_ns"] is None:
        conditions.append(_ANY_NAMESPACE)
    if before is not None:
        conditions.append("checkpoint_id < :before")
    cursor.execute(
        f"SELECT thread_id, checkpoint_ns, checkpoint_id, {'metadata' if filter else 'NULL'} FROM checkpoints "
        f"WHERE {' AND '.join(conditions) or 1} ORDER BY checkpoint_id DESC LIMIT :limit",
        {**values, "before": before and get_checkpoint_id(before), "limit": -1 if filter or limit is None else limit},
    )
    found = (config_of(*key) for *key, metadata in cursor if not filter or _matches(key, metadata, filter))
    return list(islice(found, limit))


def _matches(key: list[str], text: Any, filter: dict[str, Any]) -> bool:
    try:
        metadata = _load_metadata(text)
    except StoredDataError as error:
        raise naming(record_name(*key), error) from error
    for path, wanted in filter.items():
        found = metadata
        for name in path.split("."):
            found = found.get(name) if isinstance(found, dict) else None
        if found != (wanted if isinstance(wanted, (str, int, float, dict, list, type(None))) else str(wanted)):
            return False
    return True
