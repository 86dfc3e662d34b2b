"""Triggers that wait: joins, and the triggers of deferred nodes."""

from __future__ import annotations

from collections.abc import Container
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.names import BRANCH

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.program import Program
    from graphgen_runtime.engine.core.run import Run
    from graphgen_runtime.engine.core.task import Task


class Barriers:
    """Each barrier goes by its channel name. It is empty, partly full, held (full but deferred) or open."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.arrived: dict[str, set[str]] = {}
        self.held: dict[str, str] = {}  # channel -> the label that it will trigger
        self.open: dict[str, str] = {}
        # What the last `settle` did, for the checkpoint's versions
        self.changed: set[str] = set()
        self.opened: set[str] = set()
        self.was_idle = False

    def settle(self, run: Run, tasks: list[Task], ends_step: bool) -> None:
        if self.changed:
            self.changed, self.opened = set(), set()
        if self.open:
            self._empty_those_that_fired(tasks)
        if (deferred := self.program.deferred) and not deferred.isdisjoint(run.ready):
            for label in deferred.intersection(run.ready):
                self.open.pop(BRANCH + label, None)
                self.held[BRANCH + label] = label
                self.changed.add(BRANCH + label)
            run.ready = tuple(label for label in run.ready if label not in deferred)
        last_join = None
        for task in tasks:
            for join in task.arrivals:
                if join is not last_join:
                    last_join, channel = join, join.channel
                    arrived, size = self.arrived.setdefault(channel, set()), self.program.join_sizes[channel]
                if task.node.key not in arrived:
                    arrived.add(task.node.key)
                    self.changed.add(channel)
                    if len(arrived) == size:
                        self.fill(channel, released=False)
        self.was_idle = not self.opened and run.nodes.keys().isdisjoint(run.ready)
        if self.held and ends_step and self.was_idle:
            self.open |= self.held
            self.opened.update(self.held)
            self.changed.update(self.held)
            self.held = {}
        if self.changed:
            run.due = tuple(self.open.values())

    def _empty_those_that_fired(self, tasks: list[Task]) -> None:
        for task in tasks:
            for channel in task.triggers():
                if self.open.pop(channel, None) is not None:
                    self.arrived.pop(channel, None)
                    self.changed.add(channel)

    def fill(self, channel: str, released: bool) -> None:
        """A join has all its sources."""
        target = self.program.nodes[self.program.joins[channel].target]
        if target.defer and not released:
            self.held[channel] = target.label
        else:
            self.open[channel] = target.label
            self.opened.add(channel)

    def stored_values(self, versions: Container[str]) -> dict[str, Any]:
        """Each barrier as a checkpoint holds it. A deferred one is paired with whether it has been released."""
        values: dict[str, Any] = {channel: (None, channel in self.open) for channel in (*self.held, *self.open)}
        for channel, join in self.program.joins.items():
            if channel in versions:
                arrived = set(self.arrived.get(channel, ()))
                values[channel] = (arrived, channel in self.open) if self.program.nodes[join.target].defer else arrived
        return values

    def restore(self, run: Run, values: dict[str, Any], config: Any) -> None:
        for channel, value in values.items():
            join = self.program.joins.get(channel)
            node = self.program.nodes[join.target] if join else self.program.by_trigger.get(channel)
            if node is None or not (join or node.defer):
                continue
            is_pair = isinstance(value, (list, tuple)) and len(value) == 2 and isinstance(value[1], bool)
            if is_pair != node.defer:
                raise ValueError(
                    f"Thread {config['configurable']['thread_id']!r} was saved when node {node.name!r} had "
                    f"defer={is_pair}. Set it back to continue the thread."
                )
            content, released = value if is_pair else (value, False)
            if join is None:
                (self.open if released else self.held)[channel] = node.label
            else:
                self.arrived[channel] = set(content)
                if len(content) == self.program.join_sizes[channel]:
                    self.fill(channel, released)
        run.due = tuple(self.open.values())
        self.opened.clear()
