"""What a run keeps besides its state: joins, the triggers of deferred nodes, and keys that name a channel class."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.core.updates import Update, writes_by_key
from graphgen_runtime.engine.names import CONF, MISSING, trigger_channel

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.program import Program
    from graphgen_runtime.engine.core.run import Run
    from graphgen_runtime.engine.core.task import Task
    from graphgen_runtime.engine.core.wiring import Join


class Barriers:
    """Each barrier goes by its channel name. It is empty, partly full, held (full but deferred) or open."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.arrived: dict[str, set[str]] = defaultdict(set)
        self.held: dict[str, str] = {}  # channel -> the label that it will trigger
        self.open: dict[str, str] = {}
        # What the last step did
        self.completed: dict[str, Join] = {}
        self.changed: set[str] = set()
        self.opened: set[str] = set()
        self.has_released = False

    def note(self, run: Run, tasks: Sequence[Task]) -> None:
        """Empty the barriers that started these tasks, and count their arrivals."""
        if self.changed:
            self.completed, self.changed, self.opened, self.has_released = {}, set(), set(), False
        if self.open:
            self._empty_those_that_fired(tasks)
            run.due = tuple(self.open.values())
        for task in tasks:
            for join in task.arrivals:
                channel, source = join.channel, task.node.key
                if source not in (arrived := self.arrived[channel]):
                    arrived.add(source)
                    self.changed.add(channel)
                    if len(arrived) == join.size:
                        self.completed[channel] = join

    def _empty_those_that_fired(self, tasks: Sequence[Task]) -> None:
        for task in tasks:
            for channel in task.triggers():
                if self.open.pop(channel, None) is not None:
                    self.arrived.pop(channel, None)
                    self.changed.add(channel)

    def open_for(self, run: Run, channel: str, label: str) -> None:
        self.open[channel] = label
        self.opened.add(channel)
        run.due += (label,)

    def defer(self, run: Run, labels: Collection[str]) -> None:
        """Hold back what this step triggered of `labels`. If it triggered nothing else, release all that is held."""
        for channel in [channel for channel in self.opened if self.open[channel] in labels]:
            self.opened.remove(channel)
            self.held[channel] = self.open.pop(channel)
        if triggered := [label for label in run.ready if label in labels]:
            for label in triggered:
                channel = trigger_channel(label)
                self.open.pop(channel, None)
                self.held[channel] = label
                self.changed.add(channel)
            run.ready = tuple(label for label in run.ready if label not in labels)
        if self.held and run.ends_step and is_idle(run):
            self.open |= self.held
            self.opened.update(self.held)
            self.changed.update(self.held)
            self.held, self.has_released = {}, True
        run.due = tuple(self.open.values())

    def stored_values(self, versions: Container[str]) -> dict[str, Any]:
        """Each barrier as a checkpoint holds it. A deferred one is paired with whether it has been released."""
        values: dict[str, Any] = {channel: (None, channel in self.open) for channel in (*self.held, *self.open)}
        for channel, join in self.program.joins.items():
            if channel in versions:
                arrived = set(self.arrived.get(channel, ()))
                values[channel] = (arrived, channel in self.open) if join.label in self.program.deferred else arrived
        return values

    def restore(self, run: Run, values: dict[str, Any], config: Any) -> None:
        for channel, value in values.items():
            join = self.program.joins.get(channel)
            node = self.program.nodes[join.target] if join else self.program.by_trigger.get(channel)
            if node is None or not (join or node.options.defer):
                continue
            is_pair = isinstance(value, (list, tuple)) and len(value) == 2 and isinstance(value[1], bool)
            if is_pair != node.options.defer:
                raise ValueError(
                    f"Thread {config[CONF]['thread_id']!r} was saved when node {node.name!r} had "
                    f"defer={is_pair}. Set it back to continue the thread."
                )
            content, is_released = value if is_pair else (value, True)
            if join:
                self.arrived[channel] = set(content)
            if not join or len(content) == join.size:
                (self.open if is_released else self.held)[channel] = node.label
        run.due = tuple(self.open.values())


def is_idle(run: Run) -> bool:
    """Whether the step triggered no node. Sends do not count, nor do the deferred nodes that this releases."""
    barriers = run.barriers
    if barriers and barriers.opened:
        return barriers.has_released
    return run.program.by_label.keys().isdisjoint(run.ready)


class Channels:
    """The channel objects decide, and the state dict mirrors their values."""

    def __init__(self, run: Run) -> None:
        self.by_key = {key: spec.from_checkpoint(MISSING) for key, spec in run.program.channels.items()}
        self.changed: list[str] = []  # by the last `update`
        self.mirror(run)

    def update(self, run: Run, tasks: Sequence[Task], keys: Iterable[str]) -> None:
        writes = writes_by_key(update for task in tasks for update in task.updates())
        finishes = run.ends_step and is_idle(run)
        self.changed = []
        for key in keys:
            channel = self.by_key[key]
            changed = key in writes and channel.update(writes[key])
            if run.ends_step and not changed and channel.is_available():
                changed = channel.update(())  # what lasts one step ends here
            if (finishes and channel.finish()) or changed:
                self.changed.append(key)
        self.mirror(run)
        if any(key in run.settings.output_set and key in run.state for key in self.changed):
            run.is_silent = False

    def restore(self, values: dict[str, Any]) -> None:
        for key in self.by_key.keys() & values.keys():
            self.by_key[key] = self.by_key[key].from_checkpoint(values[key])

    def mirror(self, run: Run) -> None:
        for key, channel in self.by_key.items():
            _show(run.state, key, channel)
        run.restore_order()

    def preview(self, state: dict[str, Any], updates: Iterable[Update], keys: Container[str]) -> None:
        """Show in `state` what the channels would hold after these updates alone."""
        writes = writes_by_key(updates)
        for key, channel in self.by_key.items():
            if key in keys:
                trial = channel.copy()
                trial.update(writes.get(key, []))
                _show(state, key, trial)


def _show(state: dict[str, Any], key: str, channel: Any) -> None:
    if channel.is_available():
        state[key] = channel.get()
    else:
        state.pop(key, None)
