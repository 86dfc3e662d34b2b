"""Where a stored thread stands in the graph that wrote it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from graphgen.review.database import Checkpoint
from graphgen.review.kinds import StoredObject
from graphgen.review.outline import Outline
from graphgen_runtime.engine import names
from graphgen_runtime.engine.names import ERROR, ERROR_SOURCE_NODE, INTERRUPT, NS_SEP, RESUME, TASKS

_UNFINISHED = (ERROR, ERROR_SOURCE_NODE, INTERRUPT, RESUME)


@dataclass(frozen=True)
class Task:
    node: str
    id: str
    writes: list[tuple[str, Any]]
    is_sent: bool = False
    is_held: bool = False  # it is deferred, and other nodes still have to run

    @property
    def is_done(self) -> bool:
        """It finished beside a task that paused or failed. Its writes are applied when the step is repeated."""
        return any(channel not in _UNFINISHED for channel, _ in self.writes)

    @property
    def question(self) -> int | None:
        """The position of the interrupt() call that it is paused in."""
        written = dict(self.writes)
        answers = written.get(RESUME)
        return (
            (len(answers) if isinstance(answers, tuple) else 0) if INTERRUPT in written and not self.is_done else None
        )


class Chart:
    """A graph's channels, as its checkpoints name them."""

    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        self.joins = {join.channel: join for join in outline.joins if join.target in outline.by_name}
        self.starts = {channel: node for node in outline.nodes for channel in names.node_triggers(node.label)}
        joined: dict[str, list[str]] = {}
        for channel, join in self.joins.items():
            joined.setdefault(join.target, []).append(channel)
        self.triggers = {
            node.name: names.node_triggers(node.label, joined.get(node.name, ())) for node in outline.nodes
        }
        self.keys = {key.name: key for key in outline.keys}
        stored_keys = (key.name for key in outline.keys if key.holder != "managed")
        self.channels = {TASKS, *self.starts, *self.joins, *stored_keys}
        self.pauses_before = {node.name for node in outline.nodes if node.pauses_before}


class Position:
    def __init__(self, chart: Chart, checkpoint: Checkpoint, namespace: str) -> None:
        self.chart, self.checkpoint, self.namespace = chart, checkpoint, namespace

    def scope(self, node: str) -> str:
        return f"{self.namespace}{NS_SEP}{node}" if self.namespace else node

    @cached_property
    def tasks(self) -> list[Task]:
        """What runs when the thread is continued. A finished thread has none."""
        tasks = {}
        for node, is_held in self._triggered():
            id = self.checkpoint.task_id(self.scope(node), node, names.by_triggers(self.chart.triggers[node]))
            tasks[id] = Task(node, id, self.checkpoint.writes.get(id, []), is_held=is_held)
        for index, node in enumerate(map(_sent_to, self.checkpoint.values.get(TASKS, ()))):
            if node in self.chart.outline.by_name:
                id = self.checkpoint.task_id(self.scope(node), node, names.by_send(index))
                tasks[id] = Task(node, id, self.checkpoint.writes.get(id, []), is_sent=True)
        return list(tasks.values())

    @cached_property
    def waiting(self) -> set[str]:
        """The nodes that have yet to run: those of unfinished tasks, and those that finished tasks have chosen."""
        nodes = {task.node for task in self.tasks if not task.is_done}
        for channel, value in (write for task in self.tasks for write in task.writes):
            if channel in self.chart.starts:
                nodes.add(self.chart.starts[channel].name)
            elif channel == TASKS:
                nodes.add(_sent_to(value))
        return nodes & self.chart.outline.by_name.keys()

    def arrivals(self, channel: str) -> set[str]:
        stored = self.checkpoint.values.get(channel)
        stored = stored[0] if isinstance(stored, tuple) else stored  # a deferred join adds whether it is released
        arrived = {_name(each) for each in stored.fields} if isinstance(stored, StoredObject) else set()
        return arrived | {task.node for task in self.tasks if any(written == channel for written, _ in task.writes)}

    def _triggered(self) -> Iterator[tuple[str, bool]]:
        for channel, stored in self.checkpoint.values.items():
            if channel in self.chart.starts:
                node = self.chart.starts[channel]
            elif join := self.chart.joins.get(channel):
                node = self.chart.outline.by_name[join.target]
                arrived = stored[0] if isinstance(stored, tuple) else stored
                if not isinstance(arrived, StoredObject) or len(arrived.fields) < len(set(join.sources)):
                    continue
            else:
                continue
            if self.is_unseen(channel, node.name):
                yield node.name, node.defer and isinstance(stored, tuple) and stored[-1] is False

    def is_unseen(self, channel: str, reader: str) -> bool:
        version, seen = self.checkpoint.versions.get(channel), self.checkpoint.seen.get(reader, {}).get(channel)
        return version is not None and (seen is None or version > seen)


def _sent_to(send: Any) -> str:
    return _name(send.fields[0]) if isinstance(send, StoredObject) and isinstance(send.fields, tuple) else ""


def _name(stored: Any) -> str:
    return str(stored.fields if isinstance(stored, StoredObject) else stored)  # a member of a string enum
