"""The state keys that name a channel class. The channel objects decide, and the state dict mirrors their values."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from graphgen_runtime.engine.core.updates import Update, writes_by_key
from graphgen_runtime.engine.names import MISSING

if TYPE_CHECKING:
    from graphgen_runtime.engine.core.run import Run
    from graphgen_runtime.engine.core.task import Task


class ChannelSet:
    def __init__(self, run: Run) -> None:
        self.by_key = {key: spec.from_checkpoint(MISSING) for key, spec in run.program.channels.items()}
        self.changed: list[str] = []  # by the last `settle`
        self.mirror(run)

    def settle(self, run: Run, tasks: list[Task], ends_step: bool) -> None:
        writes = writes_by_key(update for task in tasks for update in task.updates())
        is_idle = run.barriers.was_idle if run.barriers else run.nodes.keys().isdisjoint(run.ready)
        self.changed = []
        for key, channel in self.by_key.items():
            changed = key in writes and channel.update(writes[key])
            if ends_step and not changed and channel.is_available():
                changed = channel.update(())  # what lasts one step ends here
            if (ends_step and is_idle and channel.finish()) or changed:
                self.changed.append(key)
        self.mirror(run)
        if any(key in run.output_set and key in run.state for key in self.changed):
            run.silent = False

    def restore(self, values: dict[str, Any]) -> None:
        for key in self.by_key.keys() & values.keys():
            self.by_key[key] = self.by_key[key].from_checkpoint(values[key])

    def mirror(self, run: Run) -> None:
        for key, channel in self.by_key.items():
            _show(run.state, key, channel)
        run.restore_order()

    def preview(self, state: dict[str, Any], updates: Iterable[Update], keys: frozenset[str]) -> None:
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
