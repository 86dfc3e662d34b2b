"""Reading a SQLite checkpoint file. Nothing is written, and nothing that the stored bytes name is imported."""

from __future__ import annotations

import json
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgpack

from graphgen.diagnostics import refusal
from graphgen.review.kinds import ClassName, StoredObject
from graphgen_runtime.engine import names
from graphgen_runtime.engine.storage import format as ext

_LATEST = "SELECT checkpoint_ns, max(checkpoint_id) FROM checkpoints WHERE thread_id = ? GROUP BY checkpoint_ns"
_WHERE = "WHERE thread_id = ? AND checkpoint_ns = ? AND checkpoint_id = ?"
_OLDEST_FORMAT = 3  # before it, nodes were triggered through other channels
_REMEDY = "--threads takes the file of a SqliteSaver or an AsyncSqliteSaver."


class Unreadable(Exception):
    """Why a thread cannot be judged."""


@dataclass
class Checkpoint:
    id: str
    step: int
    graph_id: Any  # LangGraph's server notes it
    values: dict[str, Any]
    versions: dict[str, Any]
    seen: dict[str, dict[str, Any]]  # by node, the versions that have triggered it
    writes: dict[str, list[tuple[str, Any]]] = field(default_factory=dict)  # by task id
    classes: set[ClassName] = field(default_factory=set)

    def task_id(self, scope: str, node: str, cause: str) -> str:
        return names.task_id(self.id, scope, self.step + 1, node, cause)


class Thread:
    def __init__(self, connection: sqlite3.Connection, id: str) -> None:
        self.connection, self.id = connection, id
        self.latest: dict[str, str] = dict(connection.execute(_LATEST, (id,)))  # checkpoint ids, by namespace

    def load(self, namespace: str) -> Checkpoint:
        key = (self.id, namespace, self.latest[namespace])
        row = self.connection.execute(f"SELECT type, checkpoint, metadata FROM checkpoints {_WHERE}", key).fetchone()
        writes = self.connection.execute(f"SELECT task_id, channel, type, value FROM writes {_WHERE} ORDER BY idx", key)
        reader = _Reader()
        try:
            stored, metadata = reader.load(*row[:2]), json.loads(row[2])
            if stored["v"] < _OLDEST_FORMAT:
                raise Unreadable(f"it has checkpoint format {stored['v']}, which is older than LangGraph 0.4")
            values, versions, seen = (dict(stored[f]) for f in ("channel_values", "channel_versions", "versions_seen"))
            versions = {str(channel): version for channel, version in versions.items()}
            id, step = str(uuid.UUID(stored["id"])), int(metadata["step"])
            found = Checkpoint(id, step, metadata.get("graph_id"), values, versions, seen)
            for task_id, channel, tag, data in writes:
                found.writes.setdefault(task_id, []).append((channel, reader.load(tag, data)))
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError, msgpack.UnpackException):
            raise Unreadable("its checkpoint is damaged") from None
        found.classes = reader.classes
        return found


@contextmanager
def open_threads(file: Path) -> Iterator[Iterator[Thread]]:
    if not file.is_file():
        raise refusal(
            "this is a folder, not a database" if file.is_dir() else "this file does not exist", file, _REMEDY
        )
    # Even a read-only connection makes -wal and -shm files. Where there is no log, no process has the file open.
    file = file.resolve()
    is_live = any(file.with_name(file.name + suffix).exists() for suffix in ("-wal", "-journal"))
    connection = None
    try:
        connection = sqlite3.connect(f"{file.as_uri()}?mode=ro{'' if is_live else '&immutable=1'}", uri=True)
        connection.execute("BEGIN")  # one snapshot, while the program goes on writing
        connection.execute("SELECT task_id FROM writes LIMIT 0")
        ids = connection.execute("SELECT DISTINCT thread_id FROM checkpoints ORDER BY thread_id")
        yield (Thread(connection, id) for (id,) in ids)
    except sqlite3.Error as error:
        raise refusal(f"cannot read checkpoints from this file: {error}", file, _REMEDY) from None
    finally:
        if connection:
            connection.close()


class _Reader:
    def __init__(self) -> None:
        self.classes: set[ClassName] = set()
        self.depth = 0

    def load(self, tag: str, data: bytes) -> Any:
        if tag == "msgpack":
            return self._unpack(data)
        if tag in ("null", "bytes", "bytearray"):
            return None if tag == "null" else data
        raise Unreadable("it is encrypted" if "+" in tag else f"it is stored as {tag!r}, not as msgpack")

    def _unpack(self, data: bytes) -> Any:
        self.depth += 1
        if self.depth > ext.MAX_TYPED_DEPTH:
            raise Unreadable(f"it nests more than {ext.MAX_TYPED_DEPTH} objects deep")
        value = msgpack.unpackb(data, ext_hook=self._typed, use_list=False, strict_map_key=False)
        self.depth -= 1
        return value

    def _typed(self, code: int, data: bytes) -> Any:
        if code == ext.EXT_DELTA_SNAPSHOT:
            return self._unpack(data)
        if code > ext.EXT_PYDANTIC_V2:
            return StoredObject(("", ""), data)
        module, name, fields, *_ = self._unpack(data)
        self.classes.add((module, name))
        return StoredObject((module, name), fields)
