"""LangGraph's two SQLite tables. The SQL is fixed text: whatever a caller supplies is a bound parameter."""

import json
import re
from collections.abc import Sequence
from functools import cache
from itertools import islice
from sqlite3 import Connection, OperationalError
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

Statement = tuple[str, Sequence[Any]]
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
# `sqlite3` opens a transaction before a statement that begins with INSERT. One statement is atomic by itself, and a
# third faster without BEGIN and COMMIT, so these begin with an unused WITH.
_INSERT = "WITH unused AS (SELECT 1) INSERT"
_PUT = (
    f"{_INSERT} OR REPLACE INTO checkpoints (thread_id, checkpoint_ns, checkpoint_id, parent_checkpoint_id, type, "
    "checkpoint, metadata) VALUES (?, ?, ?, ?, ?, ?, ?)"
)
_CHECKPOINTS = (
    "SELECT checkpoint_id, parent_checkpoint_id, type, checkpoint, metadata FROM checkpoints "
    "WHERE thread_id = ? AND checkpoint_ns = ?"
)
_ONE, _LATEST = f"{_CHECKPOINTS} AND checkpoint_id = ?", f"{_CHECKPOINTS} ORDER BY checkpoint_id DESC LIMIT 1"
_WRITES = (
    "SELECT task_id, channel, type, value FROM writes WHERE thread_id = ? AND checkpoint_ns = ? AND checkpoint_id = ?"
)
# Hopping from one namespace to the next lets a LIMIT read only the newest rows of each.
_ANY_NAMESPACE = """checkpoint_ns IN (WITH RECURSIVE found(ns) AS (
    SELECT min(checkpoint_ns) FROM checkpoints WHERE thread_id = :thread_id UNION ALL
    SELECT (SELECT min(checkpoint_ns) FROM checkpoints WHERE thread_id = :thread_id AND checkpoint_ns > ns)
    FROM found WHERE ns IS NOT NULL) SELECT ns FROM found)"""
_MOST_CELLS = 5 + 4 * 32  # one statement of several rows is faster than executemany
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


def commit(conn: Connection, statements: list[Statement]) -> None:
    """Run all of the statements or none, whatever the connection's own transaction settings are."""
    is_own = not conn.in_transaction
    if is_own and len(statements) == 1:
        sql, parameters = statements[0]
        conn.execute(sql, parameters)
        return
    with conn:  # ends a transaction that the program left open
        try:
            execute = conn.cursor().execute
            for sql, parameters in [("BEGIN", ()), *statements, ("COMMIT", ())] if is_own else statements:
                execute(sql, parameters)
        finally:
            if is_own and conn.in_transaction:
                conn.execute("ROLLBACK")


def place_of(config: Config) -> Place:
    conf = config["configurable"]
    return str(conf["thread_id"]), str(conf["checkpoint_ns"]), conf.get("checkpoint_id") and str(conf["checkpoint_id"])


def to_put(serde: SerializerProtocol, parent: Place, checkpoint: Any, metadata: bytes) -> list[Statement]:
    tag, data = serde.dumps_typed(checkpoint)
    return [(_PUT, (parent[0], parent[1], checkpoint["id"], parent[2], tag, data, bytearray(metadata)))]


def dump_metadata(config: Config, metadata: Any) -> bytes:
    return _to_json(get_checkpoint_metadata(config, metadata)).encode("utf-8", "ignore")


def saved_as(config: Config, checkpoint: Any) -> Any:
    return config_of(config["configurable"]["thread_id"], config["configurable"]["checkpoint_ns"], checkpoint["id"])


def to_put_writes(serde: SerializerProtocol, place: Place, writes: Writes, task: str, path: str) -> list[Statement]:
    dumps = serde.dumps_typed
    cells: list[Any] = [*place, task, path]
    replaces = True
    for index, (channel, value) in enumerate(writes):
        tag, data = dumps(value)
        if channel in WRITES_IDX_MAP:
            index = WRITES_IDX_MAP[channel]
        else:
            replaces = False
        # `sqlite3` looks for an adapter for each bytes object, and not for a bytearray.
        cells += index, channel, tag, bytearray(data) if type(data) is bytes else data
    if 5 < len(cells) <= _MOST_CELLS:
        return [(_insert_writes(replaces, len(cells) // 4 - 1), cells)]
    return [(_insert_writes(replaces, 1), cells[:5] + cells[at : at + 4]) for at in range(5, len(cells), 4)]


@cache
def _insert_writes(replaces: bool, count: int) -> str:
    # Not numbered parameters: Python 3.12.0 to 3.12.3 warn of them.
    rows = ", ".join(["(?, ?, ?, ?)"] * count)
    return (
        f"{_INSERT} OR {'REPLACE' if replaces else 'IGNORE'} INTO writes (thread_id, checkpoint_ns, checkpoint_id, "
        f"task_id, task_path, idx, channel, type, value) SELECT ?, ?, ?, ?, ?, * FROM (VALUES {rows})"
    )


def to_delete(thread_id: str) -> list[Statement]:
    return [(f"DELETE FROM {table} WHERE thread_id = ?", [str(thread_id)]) for table in ("checkpoints", "writes")]


def load(conn: Connection, serde: SerializerProtocol, has_task_path: bool, config: Config) -> CheckpointTuple | None:
    conf = config["configurable"]
    thread_id, namespace, wanted = str(conf["thread_id"]), conf.get("checkpoint_ns", ""), conf.get("checkpoint_id")
    key = thread_id, namespace, str(wanted or "")
    try:
        if not (rows := (conn.execute(_ONE, key) if wanted else conn.execute(_LATEST, key[:2])).fetchall()):
            return None
        checkpoint_id, parent_id, tag, data, metadata = rows[0]
        key = thread_id, namespace, checkpoint_id
        order = " ORDER BY task_path, task_id, idx" if has_task_path else " ORDER BY task_id, idx"
        writes = conn.execute(_WRITES + order, key).fetchall()
        return CheckpointTuple(
            config if wanted else config_of(*key),
            checked(serde.loads_typed((tag, data)), checkpoint_id),
            _load_metadata(metadata),
            config_of(thread_id, namespace, parent_id),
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


def search(conn: Connection, config: Config | None, filter: Filter, before: Config | None, limit: Any) -> list[Any]:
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
    cursor = conn.execute(
        f"SELECT thread_id, checkpoint_ns, checkpoint_id, {'metadata' if filter else 'NULL'} FROM checkpoints "
        f"WHERE {' AND '.join(conditions) or 1} ORDER BY checkpoint_id DESC LIMIT :limit",
        {**values, "before": before and get_checkpoint_id(before), "limit": -1 if filter or limit is None else limit},
    )
    try:
        found = (config_of(*key) for *key, metadata in cursor if not filter or _matches(key, metadata, filter))
        return list(islice(found, limit))
    finally:
        cursor.close()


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
